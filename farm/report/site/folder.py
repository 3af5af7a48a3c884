"""A folder of the site, which remembers what farm wrote in it and touches nothing else."""

import fcntl
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from farm.model.digest import digest
from farm.model.errors import HostError, InputError
from farm.report.text import scrub

STATE = ".farm.json"
GENERATOR = b'<meta name="generator" content="farm">'

_SLUG = re.compile(r"[A-Za-z0-9][\w-]{0,79}", re.ASCII)  # no dot, so never the name of a file at the top
_OWN_FILE = re.compile(r"(?:runs/|locks/)?\.?\w[\w.-]*", re.ASCII)


class _State(msgspec.Struct):
    version: str = ""
    files: dict[str, str] = {}  # name to a fingerprint of what it was made from
    children: list[str] = []
    summary: msgspec.Raw = msgspec.Raw(b"null")


def slug(name: str) -> str:
    """A name that is safe in a path and an address. Different names get different slugs."""
    public = scrub(name)
    if public == name and _SLUG.fullmatch(name):
        return name
    stem = re.sub(r"[^A-Za-z0-9]+", "-", public).strip("-")[:40] or "scenario"
    return f"{stem}-{digest(name.encode(errors='replace'))[:8]}"


def run_page(run: str) -> str:
    return f"runs/{run if _SLUG.fullmatch(run) else digest(run)}.html"


@contextmanager
def held(out: Path) -> Iterator[None]:
    """One writer at a time, across processes."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        handle = os.open(out, os.O_RDONLY | os.O_DIRECTORY)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{out} is not a folder: name a folder for the site with --out") from None
    except OSError as error:
        raise _unwritable(out, error) from error
    try:
        with suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    except OSError as error:
        raise _unwritable(out, error) from error
    finally:
        os.close(handle)


def _unwritable(out: Path, error: OSError) -> HostError:
    return HostError(
        f"cannot write the site in {out} ({error.strerror or error}): "
        "check the disk's free space and the folder's permissions"
    )


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            state = msgspec.json.decode((path / STATE).read_bytes(), type=_State)
        except (OSError, msgspec.DecodeError):
            state = _State()
        self.version, self.summary = state.version, bytes(state.summary)
        # The state is a file like any other, and what it names may get deleted: it can name nothing outside.
        self.files = {name: mark for name, mark in state.files.items() if _OWN_FILE.fullmatch(name)}
        self.children = [name for name in state.children if _SLUG.fullmatch(name)]
        self._written: dict[str, str] = {}

    def is_whole(self) -> bool:
        names = (*self.files, *(f"{child}/index.html" for child in self.children))
        return all(os.path.exists(f"{self.path}/{name}") for name in names)

    def refuse_if_foreign(self, names: Iterable[str] | None = None) -> None:
        """Of these names, or of any if none are given, a folder that farm has not written must hold none."""
        with suppress(OSError), (self.path / "index.html").open("rb") as page:
            if GENERATOR in page.read(1000):
                return
            names = ["index.html"]
        if (self.path / STATE).exists() and names != ["index.html"]:
            return
        if self.path.is_dir():
            found = [self.path / name for name in (os.listdir(self.path) if names is None else names)]
        else:
            found = [self.path]
        if foreign := next(filter(os.path.lexists, found), None):
            raise InputError(
                f"{foreign} is in the way, and farm did not write it: "
                "move it, or choose another folder with farm report --out"
            )

    def begin(self) -> None:
        """Claims the folder. If the writing is then cut short, the next one trusts none of its files."""
        self.path.mkdir(exist_ok=True)
        self._save(_State("", dict.fromkeys(self.files, ""), self.children))

    def fresh(self, name: str, fingerprint: str) -> bool:
        """Whether this file was already made from the same things. If so it is kept."""
        if self.files.get(name) == fingerprint and os.path.exists(f"{self.path}/{name}"):
            self._written[name] = fingerprint
            return True
        return False

    def write(self, name: str, content: str | bytes, fingerprint: str = "") -> None:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        fingerprint = fingerprint or digest(data)
        if not self.fresh(name, fingerprint):
            with self.open(name, "wb", fingerprint) as file:
                file.write(data)

    @contextmanager
    def open(self, name: str, mode: str, fingerprint: str = "-") -> Iterator[IO[Any]]:
        """A reader sees the old file or the new one, and never half of either."""
        draft = f"{self.path}/.farm.tmp"
        text: dict[str, Any] = (
            {} if "b" in mode else {"encoding": "utf-8", "errors": "replace", "newline": ""}
        )
        with open(draft, mode, **text) as file:
            yield file
        try:
            os.replace(draft, f"{self.path}/{name}")
        except FileNotFoundError:
            (self.path / name).parent.mkdir()
            os.replace(draft, f"{self.path}/{name}")
        self._written[name] = fingerprint

    def finish(self, version: str, summary: object = None, children: Iterable[str] = ()) -> None:
        """Removes what farm wrote before and did not write or keep this time."""
        kept = sorted(children)
        for child in set(self.children) - set(kept):
            Folder(self.path / child).remove()
        self._delete(self.files.keys() - self._written.keys())
        self._save(_State(version, dict(self._written), kept, msgspec.Raw(msgspec.json.encode(summary))))

    def remove(self) -> None:
        self._delete([*self.files, STATE])
        for folder in (self.path / "runs", self.path / "locks", self.path):
            with suppress(OSError):
                folder.rmdir()

    def _delete(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                (self.path / name).unlink()

    def _save(self, state: _State) -> None:
        with self.open(STATE, "wb") as file:
            file.write(msgspec.json.encode(state))
        del self._written[STATE]

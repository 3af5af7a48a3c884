"""Reads the files of a project's folder, as git would see them. Nothing here writes to that folder."""

import gzip
import io
import os
import shutil
import stat
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from farm.model.errors import HostError, InputError
from farm.model.run import MAX_BUILT
from farm.model.units import format_size
from farm.system.git import git

UNPACKED = 946684800  # the modification time of every file, by which a run tells them from what it wrote
MOST_FILES = 100_000
_NEVER = frozenset(
    (".git", ".hg", ".tox", ".nox", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
)


@dataclass(frozen=True)
class Member:
    content: bytes = b""
    is_executable: bool = False
    link: str | None = None


def read_project(folder: Path, left_out: Collection[Path], say: Callable[[str], None]) -> dict[str, Member]:
    """`folder` and `left_out` are real paths. A link is kept only if it leads to something in the folder."""
    members: dict[str, Member] = {}
    room = MAX_BUILT
    for path in _paths(folder, left_out):
        name = str(path.relative_to(folder))
        try:
            status = path.lstat()
            if stat.S_ISLNK(status.st_mode):
                if (target := Path(os.path.realpath(path))).is_relative_to(folder):
                    members[name] = Member(link=os.path.relpath(target, path.parent))
                else:
                    say(f"{name} links to a place outside the project, so it is left out. --data can add it.")
            elif stat.S_ISREG(status.st_mode):
                if (room := room - status.st_size) < 0 or len(members) >= MOST_FILES:
                    raise InputError(
                        f"with {name}, the project is over {format_size(MAX_BUILT)} or {MOST_FILES:,} files",
                        "pass its large files with --data, or list them in .gitignore",
                    )
                members[name] = Member(path.read_bytes(), bool(status.st_mode & 0o100))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
    return members


def _paths(top: Path, left_out: Collection[Path]) -> Iterator[Path]:
    ignored = _ignored(top)
    for parent, folders, files in os.walk(top):
        if Path(parent) != top and ".git" in (*folders, *files):  # a submodule has its own rules
            ignored |= _ignored(Path(parent))
        paths = (Path(parent, name) for name in sorted((*folders, *files)) if name not in _NEVER)
        wanted = [path for path in paths if path not in ignored and path not in left_out]
        inner = [path for path in wanted if path.is_dir() and not path.is_symlink()]
        folders[:] = [path.name for path in inner if not _is_an_environment(path)]
        yield from (path for path in wanted if path not in inner)


def _is_an_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def _ignored(folder: Path) -> set[Path]:
    """A source distribution holds nothing but the project, although its .gitignore may name some of it."""
    if (folder / "PKG-INFO").exists() and not (folder / ".git").exists():
        return set()
    if not shutil.which("git"):
        raise HostError("--project needs the git program, to apply .gitignore", "install git")
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    done = git(folder, *listing)
    if done.returncode or git(folder, "check-ignore", "--quiet", ".").returncode == 0:
        done = _outside_a_clone(folder, listing)
    return {folder / os.fsdecode(name) for name in done.stdout.split(b"\0") if name}


def _outside_a_clone(folder: Path, listing: tuple[str, ...]) -> subprocess.CompletedProcess[bytes]:
    with tempfile.TemporaryDirectory(prefix="farm-git-") as empty:
        git(Path(empty), "init", "--quiet", "--bare")
        done = git(folder, f"--git-dir={empty}", f"--work-tree={folder}", *listing)
    if done.returncode:
        raise HostError(
            f"git cannot list the files of {folder} ({done.stderr.decode(errors='replace').strip()})"
        )
    return done


def archive_of(members: Mapping[str, Member]) -> bytes:
    """A .tar.gz file."""
    packed = io.BytesIO()
    with gzip.GzipFile("", "wb", 1, packed, 0) as stream, tarfile.open(fileobj=stream, mode="w") as archive:
        for name, member in members.items():
            info = tarfile.TarInfo(name)
            info.size, info.mtime, info.mode = (
                len(member.content),
                UNPACKED,
                0o755 if member.is_executable else 0o644,
            )
            if member.link is not None:
                info.type, info.linkname = tarfile.SYMTYPE, member.link
            archive.addfile(info, io.BytesIO(member.content))
    return packed.getvalue()

"""Reads the files of a project's folder, as git would see them. Nothing here writes to that folder."""

import gzip
import io
import os
import shutil
import stat
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from farm.model.errors import HostError, InputError
from farm.model.run import MAX_BUILT
from farm.model.text import decode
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
    is_folder: bool = False


@dataclass(frozen=True)
class ProjectTree:
    folder: Path
    members: dict[str, Member] = field(default_factory=dict)  # the files that git sees
    empty_folders: dict[str, Member] = field(default_factory=dict)
    ignored: list[Path] = field(default_factory=list)  # files, and whole folders
    links_out: list[str] = field(default_factory=list)  # the links that lead out of the folder


def read_project(folder: Path, is_left_out: Callable[[Path], bool]) -> ProjectTree:
    """`folder` is a real path."""
    tree, room = ProjectTree(folder), MAX_BUILT
    with reading_errors():
        for path, is_ignored in _paths(folder, is_left_out):
            if is_ignored:
                tree.ignored.append(path)
                continue
            name = str(path.relative_to(folder))
            room -= path.lstat().st_size
            if room < 0 or len(tree.members) >= MOST_FILES:
                raise InputError(
                    f"with {name}, the project is over {format_size(MAX_BUILT)} or {MOST_FILES:,} files",
                    "pass its large files with --data, or list them in .gitignore",
                )
            if member := member_at(path, folder):
                (tree.empty_folders if member.is_folder else tree.members)[name] = member
            elif path.is_symlink():
                tree.links_out.append(name)
    return tree


@contextmanager
def reading_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


def member_at(path: Path, top: Path) -> Member | None:
    """None for a special file, and for a link that leads out of `top`."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        target = Path(os.path.realpath(path))
        return Member(link=os.path.relpath(target, path.parent)) if target.is_relative_to(top) else None
    if stat.S_ISDIR(mode):
        return Member(is_folder=True)
    return Member(path.read_bytes(), bool(mode & 0o100)) if stat.S_ISREG(mode) else None


def place_of(path: Path) -> Path:
    """The real path of where something is. If it is a link itself, that link is not followed."""
    path = Path(os.path.abspath(path))
    return path.parent.resolve() / path.name


def text_of(members: Mapping[str, Member], name: str) -> str | None:
    member = members.get(name)
    if member and member.link:
        member = members.get(os.path.normpath(os.path.join(os.path.dirname(name), member.link)))
    return decode(member.content, name) if member else None


def _paths(top: Path, is_left_out: Callable[[Path], bool]) -> Iterator[tuple[Path, bool]]:
    """Each file and each empty folder, and whether git ignores it. An ignored folder is not entered."""
    ignored = _ignored(top)
    for parent, folders, files in os.walk(top):
        if Path(parent) != top and ".git" in (*folders, *files):  # a submodule has its own rules
            ignored |= _ignored(Path(parent))
        if Path(parent) != top and not folders and not files:
            yield Path(parent), False
        paths = (Path(parent, name) for name in sorted((*folders, *files)))
        wanted = [path for path in paths if not is_made_by_a_tool(path) and not is_left_out(path)]
        inner = {path for path in wanted if path not in ignored and path.is_dir() and not path.is_symlink()}
        folders[:] = sorted(path.name for path in inner)
        yield from ((path, path in ignored) for path in wanted if path not in inner)


def is_made_by_a_tool(path: Path) -> bool:
    """Whether it belongs to version control, one of the usual caches, or a virtual environment."""
    return path.name in _NEVER or os.path.exists(path / "pyvenv.cfg") or os.path.exists(path / "conda-meta")


def is_ignored(path: Path) -> bool:
    return path in _ignored(path.parent)


def _ignored(folder: Path) -> set[Path]:
    """The files and whole folders that git ignores."""
    # A source distribution holds nothing but the project, although its .gitignore may name some of it.
    if (folder / "PKG-INFO").exists() and not (folder / ".git").exists():
        return set()
    if not shutil.which("git"):
        raise HostError("--project needs the git program, to apply .gitignore", "install git")
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    done = git(folder, *listing)
    if done.returncode or git(folder, "check-ignore", "--quiet", ".").returncode == 0:
        # It is not in a clone, or that clone ignores it. An empty repository then applies its own rules.
        with tempfile.TemporaryDirectory(prefix="farm-git-") as empty:
            git(Path(empty), "init", "--quiet", "--bare")
            done = git(folder, f"--git-dir={empty}", f"--work-tree={folder}", *listing)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        raise HostError(f"git cannot list the files of {folder} ({complaint})")
    return {folder / os.fsdecode(name) for name in done.stdout.split(b"\0") if name}


def archive_of(members: Mapping[str, Member]) -> bytes:
    """The bytes of a .tar.gz file, which are the same for the same members."""
    packed = io.BytesIO()
    with gzip.GzipFile("", "wb", 1, packed, 0) as stream, tarfile.open(fileobj=stream, mode="w") as archive:
        for name, member in members.items():
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(member.content), UNPACKED
            info.mode = 0o755 if member.is_executable or member.is_folder else 0o644
            if member.link is not None:
                info.type, info.linkname = tarfile.SYMTYPE, member.link
            elif member.is_folder:
                info.type = tarfile.DIRTYPE
            archive.addfile(info, io.BytesIO(member.content))
    return packed.getvalue()

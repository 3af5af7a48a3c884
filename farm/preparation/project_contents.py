"""All that a run gets of a project's folder, and of the folders above it."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

from farm.cache.entries import FOLDERS
from farm.config.settings import Settings
from farm.model.digest import digest
from farm.model.errors import InputError
from farm.model.text import decode
from farm.preparation.parent_folders import Parents, read_parents, settings_for
from farm.scenario.pytest_settings import FILES, PytestSettings
from farm.store import stamp
from farm.store.database import FILE_NAME
from farm.system.control import Progress
from farm.system.ignored_files import read_ignored
from farm.system.project_files import Member, archive_of, read_project, reading_errors

MOST_LEFT_OUT = 1000  # of the names that are stored


@dataclass(frozen=True)
class Contents:
    members: dict[str, Member]  # what git sees. Only these are built
    ignored: dict[str, Member]  # what git ignores and a test may read, and the empty folders
    parents: Parents
    left_out: tuple[str, ...]
    pytest_settings: PytestSettings
    code: str

    def read(self, name: str) -> str | None:
        return _text_of(self.members, name)

    @property
    def digest(self) -> str:
        if not self.ignored and not self.parents.place:
            return digest_of(self.members)
        parts = (self.members, self.ignored, self.parents.members)
        return digest([*map(digest_of, parts)], os.fsencode(self.parents.place))

    def archives(self) -> dict[str, bytes]:
        """For `sandbox/guest/_farm_project.py`."""
        files = {"source.tar.gz": archive_of(self.members), "ignored.tar.gz": archive_of(self.ignored)}
        if self.parents.place:
            files["parents.tar.gz"] = archive_of(self.parents.members)
            files["place"] = os.fsencode(self.parents.place)
        return files


def digest_of(members: Mapping[str, Member]) -> str:
    return digest(
        [
            (os.fsencode(name), sha256(each.content).hexdigest(), each.is_executable, each.link)
            for name, each in members.items()
        ]
    )


def read_contents(folder: Path, settings: Settings, progress: Progress) -> Contents:
    is_farms = _farms_own(settings)
    tree = read_project(folder, is_farms)
    if not tree.members:
        raise InputError(f"{settings.project} has no files that git would not ignore")
    for name in tree.links_out:
        progress.say(f"{name} links to a place outside the project, so it is left out. --data can add it.")
    arguments = (*settings.pytest_args, *settings.test)
    code = _joined(tree.members, (".py",))
    with reading_errors():
        texts = [code, _joined(tree.members, FILES), settings.command or "", *arguments]
        ignored, left_out = read_ignored(tree, "\n".join(texts), is_farms)
        found = settings_for(folder, partial(_text_of, tree.members | ignored), arguments)
        data = [_place_of(path) for path in settings.data]
        parents = read_parents(folder, found, code, data, settings.subject.modules, is_farms)
    if found.file and found.file.startswith("../"):
        progress.say(f"pytest gets its settings from {found.file}.")
    names = tuple(sorted((*tree.links_out, *left_out), key=lambda name: name.count("/"))[:MOST_LEFT_OUT])
    return Contents(tree.members, tree.empty_folders | ignored, parents, names, found, code)


def _text_of(members: Mapping[str, Member], name: str) -> str | None:
    member = members.get(name)
    if member and member.link:
        member = members.get(os.path.normpath(os.path.join(os.path.dirname(name), member.link)))
    return decode(member.content, name) if member else None


def _joined(members: Mapping[str, Member], endings: tuple[str, ...]) -> str:
    contents = (each.content for name, each in members.items() if name.endswith(endings))
    return b"\n".join(contents).decode("utf-8", "replace")


def _place_of(path: Path) -> Path:
    """Where a path is, although it may be a link itself."""
    path = Path(os.path.abspath(path))
    return path.parent.resolve() / path.name


def _farms_own(settings: Settings) -> Callable[[Path], bool]:
    """farm's results, cache and kept files may share their folders with the project's own files."""
    results, cache = settings.results.resolve(), settings.cache.resolve()
    paths = {results / (FILE_NAME + ending) for ending in ("", "-wal", "-shm", "-journal")}
    paths |= {cache / name for name in FOLDERS}
    paths |= {form for path in settings.data for form in (path.resolve(), _place_of(path))}  # it is mounted
    if stamp.read(results / FILE_NAME):
        paths.add(results / stamp.FILE_NAME)
    if os.path.exists(results / "site" / ".farm.json"):
        paths.add(results / "site")
    assert settings.project
    if settings.keep:
        kept = settings.keep.resolve().glob("*/*")
        paths |= {path for path in kept if _is_kept(path, settings.project.resolve().name)}
    # A link to one of farm's folders is no part of the project.
    folders = (settings.results, settings.cache)
    return (paths | {_place_of(path) for path in folders if path.is_symlink()}).__contains__


def _is_kept(path: Path, project: str) -> bool:
    """--keep makes SCENARIO/VERSION, and the scenario is named after the project."""
    is_for_the_project = re.sub(r"[\W_]", "", path.parent.name).startswith(re.sub(r"[\W_]", "", project))
    return is_for_the_project and path.is_dir() and bool(re.match(r"\d+\.\d", path.name))

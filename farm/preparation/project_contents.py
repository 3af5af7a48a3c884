"""All that a run gets of a project's folder, and of the folders above it."""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path

from farm.cache.entries import FOLDERS
from farm.config.settings import Settings
from farm.model.digest import digest
from farm.model.errors import InputError
from farm.preparation.parent_folders import read_parents, settings_for
from farm.scenario.pytest_settings import FILES
from farm.store import stamp
from farm.store.database import FILE_NAME
from farm.system.control import Progress
from farm.system.ignored_files import read_ignored
from farm.system.project_files import Member, archive_of, place_of, read_project, reading_errors, text_of

MOST_LEFT_OUT = 1000  # of the names that are stored


class Contents:
    def __init__(self, folder: Path, settings: Settings, progress: Progress) -> None:
        """`folder` is the real path of the project."""
        is_farms = _farms_own(folder, settings)
        tree = read_project(folder, is_farms)
        if not tree.members:
            raise InputError(f"{settings.project} has no files that git would not ignore")
        for name in tree.links_out:
            progress.say(
                f"{name} links to a place outside the project, so it is left out. --data can add it."
            )
        self.members = tree.members  # the files that git sees. Only these are built
        self.code = _joined(tree.members, (".py",))
        arguments = (*settings.pytest_args, *settings.test)
        with reading_errors():
            texts = [self.code, _joined(tree.members, FILES), settings.command or "", *arguments]
            ignored, left_out = read_ignored(tree, "\n".join(texts), is_farms)
            found = settings_for(folder, partial(text_of, tree.members | ignored), arguments)
            # `_place` is that of the project, below the highest folder that matters.
            self._place, self._above = read_parents(folder, found, self.code, settings, is_farms)
        if found.file and found.file.startswith("../"):
            progress.say(f"pytest gets its settings from {found.file}.")
        self.pytest_settings, self._ignored = found, tree.empty_folders | ignored
        left_out = sorted((*tree.links_out, *left_out), key=lambda name: name.count("/"))
        self.left_out = tuple(left_out[:MOST_LEFT_OUT])

    @property
    def from_above(self) -> tuple[str, ...]:
        """The paths from the project's folder to each file above it, and from there back to the project."""
        parts = Path(self._place).parts
        back = [os.path.join(*[".."] * up, *parts[-up:]) for up in range(1, len(parts) + 1)]
        return (*(os.path.relpath(f"/{name}", f"/{self._place}") for name in self._above), *back)

    @property
    def digest(self) -> str:
        if not self._ignored and not self._place:
            return digest_of(self.members)
        return digest([*map(digest_of, (self.members, self._ignored, self._above))], os.fsencode(self._place))

    def archives(self) -> dict[str, bytes]:
        """The files that `sandbox/guest/_farm_project.py` unpacks."""
        files = {"source.tar.gz": archive_of(self.members), "ignored.tar.gz": archive_of(self._ignored)}
        if self._place:
            files |= {"parents.tar.gz": archive_of(self._above), "place": os.fsencode(self._place)}
        return files


def digest_of(members: Mapping[str, Member]) -> str:
    facts = [
        (os.fsencode(name), sha256(each.content).hexdigest(), each.is_executable, each.link)
        for name, each in members.items()
    ]
    return digest(facts)


def _joined(members: Mapping[str, Member], endings: tuple[str, ...]) -> str:
    contents = (each.content for name, each in members.items() if name.endswith(endings))
    return b"\n".join(contents).decode("utf-8", "replace")


def _farms_own(project: Path, settings: Settings) -> Callable[[Path], bool]:
    """farm's results, cache and kept files may share their folders with the project's own files."""
    results, cache = settings.results.resolve(), settings.cache.resolve()
    paths = {results / (FILE_NAME + ending) for ending in ("", "-wal", "-shm", "-journal")}
    paths |= {cache / name for name in FOLDERS}
    paths |= {form for path in settings.data for form in (path.resolve(), place_of(path))}  # it is mounted
    if stamp.read(results / FILE_NAME):
        paths.add(results / stamp.FILE_NAME)
    if os.path.exists(results / "site" / ".farm.json"):
        paths.add(results / "site")
    if settings.keep:
        paths |= {path for path in settings.keep.resolve().glob("*/*") if _is_kept(path, project.name)}
    # A link to one of farm's folders is no part of the project.
    folders = (settings.results, settings.cache)
    return (paths | {place_of(path) for path in folders if path.is_symlink()}).__contains__


def _is_kept(path: Path, project: str) -> bool:
    """--keep makes SCENARIO/VERSION, and the scenario is named after the project."""
    is_for_the_project = re.sub(r"[\W_]", "", path.parent.name).startswith(re.sub(r"[\W_]", "", project))
    return is_for_the_project and path.is_dir() and bool(re.match(r"\d+\.\d", path.name))

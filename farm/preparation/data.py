"""--data: files of the host that runs can read."""

import os
import shutil
import stat
from contextlib import ExitStack
from pathlib import Path

from farm.cache.entries import Cache, walk
from farm.config.settings import Settings
from farm.model.digest import digest
from farm.model.errors import InputError
from farm.model.project import Data
from farm.model.scenario import Scenario
from farm.model.units import MIB, format_size
from farm.sandbox.interface import SCRIPT
from farm.system.control import Control, Progress
from farm.system.own_files import checksum_of
from farm.system.project_files import place_of

MOST_HASHED = 256 * MIB  # larger data is told apart by the sizes and the times of its files


def open_data(given: Path, settings: Settings, progress: Progress, stack: ExitStack) -> Data:
    """The data stays readable until `stack` closes."""
    path = given.resolve()
    try:
        items = {path: path.stat()}
        if path.is_dir():
            items |= {Path(each): each.stat(follow_symlinks=False) for each in walk(path)}
        size = sum(status.st_size for status in items.values())
        facts = [(os.fsencode(at.relative_to(path)), _fingerprint(at, items[at], size)) for at in items]
    except OSError as error:
        raise InputError(f"--data {given}: cannot read {error.filename} ({error.strerror})") from None
    if not place_of(given).name or not (path.is_dir() or path.is_file()):
        raise InputError(f"--data {given} is not a named file or folder")
    if any(each.resolve().is_relative_to(path) for each in (settings.results, settings.cache)):
        raise InputError(f"--data {given} holds farm's results or its cache", "name a folder inside it")
    for link, status in items.items():
        if stat.S_ISLNK(status.st_mode) and not _stays_inside(link, path):
            progress.say(
                f"{link} is a link that runs cannot follow: it is absolute, or leads out of {given}."
            )
            break
    if not all(map(_is_readable_by_all, items.values())):
        path = _readable_copy(path, size, settings, progress, stack)
    return Data(_names(given, settings.project), str(path), digest(facts))


def check_names(scenario: Scenario) -> None:
    taken = {SCRIPT, *(name.partition("/")[0] for name in scenario.files)}
    for name in (data.names[0] for data in scenario.data):
        if name in taken:
            raise InputError(f"--data: the working folder would have two things named {name}", "rename one")
        taken.add(name)


def _names(given: Path, project: Path | None) -> tuple[str, ...]:
    """Data has its own name. Inside the project it is also at its usual place, where tests look for it."""
    path = place_of(given)
    if not project:
        return (path.name,)
    project = project.resolve()
    names = [] if os.path.lexists(project / path.name) else [path.name]
    if project in path.parents:
        names.append(str(path.relative_to(project)))
    if not names:
        raise InputError(f"--data {given}: the project has something named {path.name} too", "rename one")
    return tuple(names)


def _fingerprint(path: Path, status: os.stat_result, size_of_all: int) -> object:
    if stat.S_ISLNK(status.st_mode):
        return os.fsencode(os.readlink(path))
    if not stat.S_ISREG(status.st_mode):
        return None
    if size_of_all > MOST_HASHED:
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return checksum_of(path)


def _stays_inside(link: Path, top: Path) -> bool:
    return not os.path.isabs(os.readlink(link)) and Path(os.path.realpath(link)).is_relative_to(top)


def _is_readable_by_all(status: os.stat_result) -> bool:
    needed = stat.S_IROTH | (stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else 0)
    return status.st_mode & needed == needed


def _readable_copy(path: Path, size: int, settings: Settings, progress: Progress, stack: ExitStack) -> Path:
    """A run is another user. The copy lies in a folder that only its owner can enter."""
    remedy = f"`chmod -R o+rX {path}` avoids the copy"
    folder = stack.enter_context(Cache(settings.cache, settings.cache_size, Control(progress)).workspace())
    if size > shutil.disk_usage(folder).free // 2:
        cause = f"only its owner can read {path}, and there is no room for a copy of {format_size(size)}"
        raise InputError(cause, remedy)
    if size > MOST_HASHED:
        progress.say(f"Only its owner can read {path}, so farm copies {format_size(size)}: {remedy}.")
    copy = folder / path.name
    if path.is_dir():
        shutil.copytree(path, copy, symlinks=True)
    else:
        shutil.copy2(path, copy)
    for each in (copy, *map(Path, walk(copy) if copy.is_dir() else ())):
        if not each.is_symlink():
            each.chmod(0o755 if each.stat().st_mode & 0o100 else 0o644)
    return copy

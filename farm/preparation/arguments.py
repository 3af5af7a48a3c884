"""The script's own arguments, and the files of the host that they name."""

import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from farm.config.settings import Settings
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.model.units import format_size, listing
from farm.sandbox.interface import SCRIPT
from farm.scenario.header import MAX_FILES
from farm.system.control import Progress

_FLAG_AND_VALUE = re.compile(r"(?s)(-{0,2}[A-Za-z_][\w.-]*=|)(.*)")
_OF_EVERY_SYSTEM = ("/dev", "/proc", "/sys")  # the sandbox has its own
_MOST_FILES = 2000


def with_arguments(scenario: Scenario, settings: Settings, progress: Progress) -> Scenario:
    """Call this when the scenario has its data. A run gets copies, so it may also overwrite them."""
    if scenario.project or not settings.pytest_args:
        return scenario
    if scenario.bench:
        raise InputError(f"{scenario.name} is run by pytest, so it has no arguments", "use `farm bench`")
    files, argv, copied = dict(scenario.files), [], []
    for number, word in enumerate(settings.pytest_args, start=1):
        [(flag, typed)] = _FLAG_AND_VALUE.findall(word)[:1]
        path = _host_path(typed, scenario)
        if path and (in_the_data := _place_in_the_data(path, scenario, settings)):
            word = flag + in_the_data
        elif path:
            place = os.path.normpath(typed)
            if os.path.isabs(place) or ".." in Path(typed).parts or place.startswith("~") or place == SCRIPT:
                place = f"argument{number}/{Path(os.path.abspath(path)).name}"
                word = flag + place + ("/" if typed.endswith("/") else "")
            _copy(path, place, files, settings)
            copied += [typed] if os.path.exists(path) else []
        argv.append(word)
    if copied:
        progress.say(f"Each run of {scenario.name} gets a copy of {listing(copied, 3)}.")
    return replace(scenario, arguments=settings.pytest_args, argv=tuple(argv), files=files)


def _host_path(typed: str, scenario: Scenario) -> Path | None:
    """What the text names from here or from the script's folder: a file, a folder, or a new file in one."""
    of_the_data = {name for data in scenario.data for name in data.names}
    if not typed or typed.startswith("-") or os.path.normpath(typed).partition("/")[0] in of_the_data:
        return None
    folders = [Path.cwd(), *([Path(scenario.path).absolute().parent] if scenario.path else [])]
    paths = [folder / os.path.expanduser(typed) for folder in folders]
    if any(map(paths[0].is_relative_to, _OF_EVERY_SYSTEM)):
        return None
    general = {
        *Path.cwd().parents,
        Path.cwd(),
        Path.home(),
        *Path.home().parents,
        Path(tempfile.gettempdir()),
        Path("/tmp"),
    }
    for path in paths:
        if os.path.isfile(path) or os.path.isdir(path):
            return None if path.resolve() in general else path
    if os.path.dirname(os.path.normpath(typed)) in ("", "/", "/tmp"):  # the sandbox has these folders too
        return None
    return next((path for path in paths if os.path.isdir(path.parent)), None)


def _place_in_the_data(path: Path, scenario: Scenario, settings: Settings) -> str | None:
    for given, data in zip(dict.fromkeys(settings.data), scenario.data, strict=True):
        if path.resolve().is_relative_to(given.resolve()):
            return str(data.names[0] / path.resolve().relative_to(given.resolve()))
    return None


def _copy(path: Path, place: str, files: dict[str, bytes], settings: Settings) -> None:
    """Add to `files`. A name that ends with a slash is an empty folder."""
    if not os.path.exists(path):
        files[f"{os.path.dirname(place)}/"] = b""
        return
    size = sum(map(len, files.values()))
    try:
        for each in _files_and_empty_folders(path, settings):
            name = os.path.normpath(place / each.relative_to(path))
            if each.is_dir():
                files[f"{name}/"] = b""
                continue
            size += each.stat().st_size
            if size > MAX_FILES or len(files) > _MOST_FILES:
                limit = f"{format_size(MAX_FILES)} or {_MOST_FILES:,} files"
                raise InputError(f"an argument names {path}, which is over {limit}", f"add --data {path}")
            files[name.encode(errors="replace").decode()] = each.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {error.filename}, which an argument names: {error.strerror}") from None


def _files_and_empty_folders(path: Path, settings: Settings) -> Iterator[Path]:
    """Hidden files and links to folders are left out, and farm's own folders count as empty."""
    inside = []
    if path.is_dir() and path.resolve() not in (settings.results.resolve(), settings.cache.resolve()):
        wanted = (each for each in sorted(path.iterdir()) if not each.name.startswith((".", "__pycache__")))
        inside = [each for each in wanted if each.is_file() or (each.is_dir() and not each.is_symlink())]
    if not inside:
        yield path
    for each in inside:
        yield from _files_and_empty_folders(each, settings)

"""What pytest would take from the folders above a project: settings, conftest.py, and what those import."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from farm.config.settings import Settings
from farm.model.errors import InputError
from farm.model.project import NEAR
from farm.scenario.pytest_settings import PytestSettings, find_settings
from farm.scenario.requirements import ReadText, read_from_the_host
from farm.system.project_files import Member, is_ignored, place_of, read_project

_IMPORT = re.compile(r"(?m)^[ \t]*(?:from[ \t]+\.*(\w+)|(?:from[ \t]+\.+[ \t]+)?import[ \t]+(.*))")
_PLUGINS = re.compile(r"""pytest_plugins\b[^=\n]*=\s*(\[[^\]]*\]|\([^)]*\)|.*)""")


def settings_for(folder: Path, read: ReadText, arguments: Sequence[str]) -> PytestSettings:
    """The settings that pytest finds when it starts in `folder`. `read` gives the project's own files."""
    chosen = None
    for flag, value in pairwise(word for each in arguments for word in each.split("=", 1)):
        if flag in ("-c", "--config-file"):
            chosen = os.path.relpath(folder / value, folder)
    paths = [Path(os.path.normpath(folder / each.partition("::")[0])) for each in arguments]
    inside = [path for path in paths if path.is_relative_to(folder) and os.path.exists(path)]
    start = Path(os.path.commonpath(inside or [folder]))

    def read_any(name: str) -> str | None:
        if not name.startswith("../"):
            return read(name)
        path = os.path.normpath(folder / name)
        return read_from_the_host(path) if os.access(path, os.R_OK) else None

    folders = [os.path.relpath(each, folder) for each in (start, *start.parents)]
    return find_settings(read_any, folders, chosen)


def read_parents(
    folder: Path, pytest: PytestSettings, code: str, settings: Settings, is_farms: Callable[[Path], bool]
) -> tuple[str, dict[str, Member]]:
    """The path from the highest folder that matters to the project, and the files by their paths from there.

    `code` is the project's own. The paths of --data keep their places too.
    """
    settings_file = Path(os.path.normpath(folder / pytest.file)) if pytest.file else None
    root = settings_file.parent if settings_file else _root_without_settings(folder)
    chain = [each for each in folder.parents if each.is_relative_to(root)]
    conftests = [each / "conftest.py" for each in chain if (each / "conftest.py").is_file()]
    files = list(conftests)
    if settings_file and not settings_file.is_relative_to(folder):
        files.append(settings_file)
    if files:
        files += [each / "__init__.py" for each in chain if (each / "__init__.py").is_file()]
    near = [path for path in map(place_of, settings.data) if _is_near(path, folder)]
    top = Path(os.path.commonpath([folder, *files, *near]))
    if top == folder:
        return "", {}
    members = {path: _member(path, top) for path in files}
    if conftests and not settings_file:  # so that every version of pytest takes the same root
        top = Path(os.path.commonpath([top, root]))
        members[root / "pytest.ini"] = Member()
    on_the_path = [Path(os.path.realpath(root / each)) for each in pytest.words("pythonpath")]
    on_the_path += [each.parent for each in conftests]
    places = [each for each in on_the_path if each.is_relative_to(top) and not each.is_relative_to(folder)]
    texts = [code, *(each.content.decode(errors="replace") for each in members.values())]
    texts += [f"import {name}" for flag, name in pairwise(pytest.words("addopts")) if flag == "-p"]
    members |= _imported(
        texts, places, settings.subject.modules, lambda path: path == folder or is_farms(path)
    )
    members |= {path: Member(link=os.path.relpath(folder / path.name, path.parent)) for path in near}
    named = {str(path.relative_to(top)): members[path] for path in sorted(members)}
    return str(folder.relative_to(top)), named


def _root_without_settings(folder: Path) -> Path:
    for name in ("pyproject.toml", "setup.py"):
        for each in (folder, *folder.parents):
            if os.path.isfile(each / name):
                return each
    return folder


def _is_near(path: Path, folder: Path) -> bool:
    """Whether a test could reach it with ../, without the name of the home folder in the way."""
    shared = Path(os.path.commonpath([path, folder]))
    return shared in folder.parents[:NEAR] and shared not in (path, *Path.home().parents)


def _member(path: Path, top: Path) -> Member:
    if not path.resolve().is_relative_to(top):
        cause = f"pytest would use {path}, which links to a place outside its folder"
        raise InputError(cause, "put a copy in its place")
    try:
        return Member(path.read_bytes())
    except OSError as error:
        raise InputError(f"pytest would use {path}, and farm cannot read it ({error.strerror})") from None


def _imported(
    texts: list[str],
    places: Sequence[Path],
    subject_modules: Collection[str],
    is_left_out: Callable[[Path], bool],
) -> dict[Path, Member]:
    """The modules and packages in `places` that the texts import, directly or through each other."""
    members: dict[Path, Member] = {}
    seen = set(subject_modules)  # a copy of the subject would hide the release under test
    while texts and places:
        names = set(_imports_in(texts.pop())) - seen
        seen |= names
        for path in (place / name for place in places for name in names):
            found = _module_at(path, is_left_out)
            members |= found
            texts += [found[at].content.decode(errors="replace") for at in found if at.suffix == ".py"]
    return members


def _module_at(path: Path, is_left_out: Callable[[Path], bool]) -> dict[Path, Member]:
    """The files of a module or a package. One that git ignores may be private, so it stays out."""
    file = path.with_suffix(".py")
    if file.is_file() and not file.is_symlink() and not is_ignored(file):
        return {file: _member(file, file.parent)}
    if not path.is_dir() or path.is_symlink() or is_left_out(path) or is_ignored(path):
        return {}
    members = read_project(path, is_left_out).members
    if not any(name.endswith(".py") for name in members):
        return {}
    return {path / name: member for name, member in members.items()}


def _imports_in(code: str) -> Iterator[str]:
    for package, modules in _IMPORT.findall(code):
        yield from [package] if package else re.findall(r"(?:^|,)[\s(]*(\w+)", modules)
    for plugins in _PLUGINS.findall(code):
        yield from re.findall(r"""["'](\w+)""", plugins)

"""What a command is about when its flags do not say: the project in this folder, and its dependencies."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from farm.config.option import flag_of
from farm.config.settings import Settings, ends_in
from farm.model.errors import InputError
from farm.preparation.project_contents import Contents
from farm.preparation.projects import check_uses_the_default, names_the_default
from farm.scenario.requirements import read_from_the_host
from farm.subjects import DEFAULT_SUBJECT
from farm.system.control import Progress

# A folder of scripts may have these files too, for the settings of a linter. So each must also declare a
# package or its tests, or else the folder must have tests.
_MARKS = {
    "pyproject.toml": r"(?m)^\s*\[\s*(?:project|build-system|dependency-groups|tool\.(?:poetry|tox))\b",
    "setup.py": r"\b(?:setuptools|distutils|skbuild)\b",
    "setup.cfg": r"(?m)^\[(?:options|metadata)\]",
    "tox.ini": r"(?m)^\[testenv",
}
_WITH_TESTS = (*_MARKS, "*requirements*.txt", "requirements/*.txt")
_TESTS = ("test_*.py", "*_test.py", "test*/**/test*.py", "test*/**/*_test.py", "*/test*/test*.py")
_SELECT_A_PACKAGE = ("package", "tf", "versions")
_NEED_A_PACKAGE = (
    *("cuda", "cudnn", "here", "good", "bad", "good_env", "bad_env", "axis", "baseline"),
    *("commits", "repo", "nightlies", "survey", "explain", "values", "metric"),
)


def with_what_is_meant(settings: Settings, flags: Mapping[str, object], progress: Progress) -> Settings:
    """Fill in the project and the subject, and say what was assumed."""
    if "bench" in flags or "out" in flags or "reader" in flags:  # bench, shrink and exchange need a path
        return settings
    mark = None
    if not (settings.project or settings.lists_scenarios or flags["scenarios"]) and flags.get("code") is None:
        mark = mark_of_a_project(Path.cwd())
        settings = replace(settings, project=Path() if mark else None)
    if flags.get("since") is not None:
        for name in filter(flags.get, (*_SELECT_A_PACKAGE, *_NEED_A_PACKAGE)):
            raise InputError(f"--since searches all the dependencies, so it takes no {flag_of(name)}")
        settings = settings.of_all_dependencies()
    elif asks_about_all_dependencies(settings, flags, is_assumed=bool(mark)):
        settings = settings.of_all_dependencies()
    elif _selects_an_end(settings, flags):
        raise _needs_a_package(settings, flags)
    elif mark and flags.get("versions") and not flags.get("package") and settings.subject is DEFAULT_SUBJECT:
        check_uses_the_default(Contents(Path.cwd(), settings, Progress()).members)
    if mark:
        progress.say(f"This folder has {mark}, so farm takes it as the project.")
    return settings


def is_a_home(folder: Path) -> bool:
    """Whether it is the user's home folder, or one above that."""
    return Path(os.path.expanduser("~")).resolve().is_relative_to(folder.resolve())


def mark_of_a_project(folder: Path) -> str | None:
    """What shows that the folder is a project, such as "setup.py". A home folder never is one."""
    if is_a_home(folder):
        return None
    for name, pattern in _MARKS.items():
        with suppress(InputError, OSError):
            if re.search(pattern, read_from_the_host(str(folder / name)) or ""):
                return name
    settings = next(chain.from_iterable(map(folder.glob, _WITH_TESTS)), None)
    if settings and any(chain.from_iterable(map(folder.glob, _TESTS))):
        return f"{settings.relative_to(folder)} and tests"
    return None


def asks_about_all_dependencies(settings: Settings, flags: Mapping[str, object], *, is_assumed: bool) -> bool:
    """Whether the command is about a project, and about no single package.

    `is_assumed`: neither a flag nor the settings name the project.
    """
    if not settings.project or any(map(flags.get, _NEED_A_PACKAGE)):
        return False
    if _selects_an_end(settings, flags):
        return True
    if "good" in flags:  # a blame with no two sides asks what broke, whichever package the settings have
        return not any(map(flags.get, _SELECT_A_PACKAGE))
    if settings.names_a_package or {"cuda", "cudnn"} & {*settings.select, *settings.file_select}:
        return False
    if is_assumed or settings.file_ends or not settings.project.is_dir():
        return True
    return not names_the_default(Contents(settings.project.resolve(), settings, Progress()).members)


def _selects_an_end(settings: Settings, flags: Mapping[str, object]) -> bool:
    return not flags.get("package") and bool(ends_in(settings.select.get(settings.package, ())))


def _needs_a_package(settings: Settings, flags: Mapping[str, object]) -> InputError:
    if not settings.project:
        return InputError("oldest and newest are for the dependencies of a project", "add --project DIR")
    flag = flag_of(next(filter(flags.get, _NEED_A_PACKAGE)))
    return InputError(f"{flag} is about the releases of one package", "name it, as in --package numpy")

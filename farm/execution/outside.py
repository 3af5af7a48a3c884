"""The gaps of a run that asked for a file, a folder or a variable which exists only outside the sandbox."""

import glob
import os
import re
import shlex
import stat
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from farm.config.settings import Settings
from farm.model.gaps import Gap, distinct
from farm.model.project import NEAR
from farm.model.run import AskedPath, Outcome
from farm.model.scenario import Scenario
from farm.model.source import source_of
from farm.model.units import listing
from farm.sandbox.asked import ALWAYS_SET, is_an_output, reads_standard_input, starts_of_variables

MOST_GAPS = 10  # of each kind, for one run
MOST_NAMED = 3  # files in one gap
# These describe a login or a terminal, and say nothing about what a script tests.
_OF_THE_SESSION = re.compile(
    r"_|SHELL|SHLVL|(OLD)?PWD|LOGNAME|USERNAME|HOSTNAME|TE?MP|(COLOR)?TERM|TERM_\w+|COLUMNS|LINES|DISPLAY"
    r"|EDITOR|PAGER|LANGUAGE|LC_\w+|XDG_\w+|SSH_\w+|VIRTUAL_ENV|CONDA_(PREFIX|DEFAULT_ENV)|FARM_\w+"
    r"|PYTEST_(CURRENT_TEST|VERSION|XDIST_\w+)"
)
_NEVER_INPUT = re.compile(r"__pycache__|\.git|.*\.egg-info")
_STDIN_GAP = Gap(
    "file",
    "The script reads its standard input, which is empty in the sandbox."
    " Put the input in a file, bring it in with `--data FILE`, and read that file.",
)


class Outside:
    """Finds those gaps. It remembers what it saw at each path, so make a new one for each command."""

    def __init__(self, settings: Settings) -> None:
        self._farms_own = [
            each.resolve() for each in (settings.results, settings.cache, settings.keep) if each
        ]
        self._known: dict[tuple[str, str | None, AskedPath], Gap | None] = {}

    def gaps(self, scenario: Scenario, outcome: Outcome) -> tuple[Gap, ...]:
        if scenario.imported:  # or a stranger could learn from the answer what this host has
            return ()
        source = source_of(scenario.code)
        starts = tuple(_starts_of_variables(scenario))
        sought = {each for each in os.environ if each.startswith(starts)} - {*scenario.variables, *ALWAYS_SET}
        names = sorted(sought.union(each for each in outcome.asked.variables if each in os.environ))
        variables = [_variable_gap(scenario, each) for each in names if not _OF_THE_SESSION.fullmatch(each)]
        paths = outcome.asked.paths
        if outcome.exit_code != 0:  # it may have ended before it wrote the file that it had checked for
            paths = tuple(each for each in paths if each.pattern or not is_an_output(each.path, source))
        files = distinct(filter(None, (self._gap(scenario, each) for each in paths)))
        piped = [_STDIN_GAP] if _is_given_input() and reads_standard_input(source) else []
        return (*variables[:MOST_GAPS], *files[:MOST_GAPS], *piped)

    def _gap(self, scenario: Scenario, asked: AskedPath) -> Gap | None:
        key = (scenario.digest, scenario.path, asked)
        if key not in self._known:
            self._known[key] = self._look(scenario, asked)
        return self._known[key]

    def _look(self, scenario: Scenario, asked: AskedPath) -> Gap | None:
        if asked.absolute and self._absent(scenario, asked, Path(asked.absolute)):
            return _absolute_gap(scenario, Path(asked.absolute))
        for folder, typed in _folders(scenario, asked):
            place = Path(os.path.normpath(folder / asked.path))
            if not (names := self._absent(scenario, asked, place)):
                continue
            wanted = [os.path.normpath(f"{asked.path}/{name}") for name in names]
            if asked.missing and typed != "~":  # the whole folder that is missing
                parts = PurePosixPath(asked.path).parts
                wanted = ["/".join(parts[: max(len(parts) - asked.missing, parts.count("..")) + 1])]
            elif asked.missing:
                wanted = [asked.path]
            return _file_gap(scenario, folder, typed, wanted)
        return None

    def _absent(self, scenario: Scenario, asked: AskedPath, place: Path) -> list[str]:
        """Some of what the script would have found there, by its path from `place`."""
        if not os.path.exists(place):
            return []
        names = glob.iglob(asked.pattern, root_dir=place, recursive=True) if asked.pattern else iter(["."])
        absent = (
            name
            for name in names
            if self._may_be_input(scenario, place / name, asked)
            and not _came_along(scenario, os.path.normpath(f"{asked.path}/{name}"), asked)
        )
        return sorted(islice(absent, 100))

    def _may_be_input(self, scenario: Scenario, path: Path, asked: AskedPath) -> bool:
        real = Path(os.path.realpath(path))
        if any(map(_NEVER_INPUT.fullmatch, path.parts)):
            return False
        if scenario.path and real == Path(scenario.path).resolve():
            return False
        if scenario.project and scenario.path:
            top = Path(scenario.path).resolve()
            if any(path.is_relative_to(top / each) for each in scenario.project.left_out):
                return True
        if any(real.is_relative_to(each) for each in self._farms_own):
            return False
        if asked.missing:
            return True
        if asked.pattern == "*" and (path.suffix == ".py" or path.name == "farm.toml"):
            return False  # other scripts lie beside this one
        return not any(os.path.exists(each / "pyvenv.cfg") for each in (path, *path.parents))


def _starts_of_variables(scenario: Scenario) -> Iterator[str]:
    """The prefixes of variables that the script, or a module beside it, looks for."""
    modules = (code.decode(errors="replace") for name, code in scenario.files.items() if name.endswith(".py"))
    for code in (scenario.code, *modules):
        if "environ" in code:
            yield from starts_of_variables(source_of(code))


def _is_given_input() -> bool:
    """Whether farm's own standard input is a pipe or a file."""
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def _folders(scenario: Scenario, asked: AskedPath) -> Iterator[tuple[Path, str | None]]:
    """The host's folders that the script may have meant, each with how to type it unless that is private."""
    if scenario.path:
        own = Path(scenario.path) if scenario.project else Path(scenario.path).parent
        if own.resolve() == Path.cwd():
            own = Path()
        yield own.resolve(), None if own.is_absolute() else str(own)
    if not scenario.project:
        yield Path.cwd(), "."
    if asked.may_be_in_home and (asked.missing or not scenario.project):
        yield Path.home(), "~"


def _came_along(scenario: Scenario, name: str, asked: AskedPath) -> bool:
    if asked.missing:
        return False
    path = PurePosixPath(name)
    if any(path.is_relative_to(each) for data in scenario.data for each in data.names):
        return True
    if scenario.project and name.startswith("../"):
        given = map(PurePosixPath, scenario.project.from_above)
        return any(path.is_relative_to(each) or each.is_relative_to(path) for each in given)
    if scenario.project:
        return not any(map(path.is_relative_to, scenario.project.left_out))
    return any(PurePosixPath(each).is_relative_to(path) for each in scenario.files)


def _who(scenario: Scenario) -> str:
    return "The project" if scenario.project else "The script"


def _variable_gap(scenario: Scenario, name: str) -> Gap:
    return Gap(
        "variable",
        f"{_who(scenario)} reads the variable {name}, which is set here but not in the sandbox."
        f" Bring it in with `--env {name}`.",
    )


def _file_gap(scenario: Scenario, folder: Path, typed: str | None, wanted: list[str]) -> Gap:
    """`wanted` are paths from `folder`."""
    prefix = "~/" if typed == "~" else ""
    shown = [f"{prefix}{name}/" if os.path.isdir(folder / name) else prefix + name for name in wanted]
    first = wanted[0]
    path = "PATH"
    if typed:
        path = prefix + shlex.quote(first if prefix else os.path.normpath(f"{typed}/{first}"))
    keeps_its_place = scenario.project and not prefix and first.count("../") <= NEAR
    remedy = f"Bring {'it' if len(wanted) == 1 else 'each'} in with `--data {path}`"
    if "/" in first and not keeps_its_place:  # --data puts it into the working folder under its own name
        remedy += f", and read it as {PurePosixPath(first).name} in the working folder"
    return _gap_for(scenario, shown, remedy)


def _absolute_gap(scenario: Scenario, path: Path) -> Gap:
    """The gap names only the last part of the path, since the folders above it may be private."""
    remedy = f"Bring it in with `--data PATH`, and read it as {path.name} in the working folder"
    return _gap_for(scenario, [f".../{path.name}/" if path.is_dir() else f".../{path.name}"], remedy)


def _gap_for(scenario: Scenario, shown: list[str], remedy: str) -> Gap:
    verb = "exists" if len(shown) == 1 else "exist"
    return Gap(
        "file",
        f"{_who(scenario)} asks for {listing(shown, MOST_NAMED)}, which {verb} here but not in the sandbox."
        f" {remedy}.",
    )

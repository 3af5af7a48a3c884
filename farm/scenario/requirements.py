"""A list of packages, whatever file it came from, and the reader of pip's requirements files."""

import posixpath
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from farm.model.errors import InputError
from farm.model.requirements import ARCHIVE, applies_to, name_of, plain_requirement
from farm.model.text import decode, without_credentials
from farm.model.units import MIB

ReadText = Callable[[str], str | None]  # gives the text of a file, or None if there is no such file
NOT_FROM_AN_INDEX = "it does not come from an index"
ALWAYS, NEVER = 'python_version >= "0"', 'python_version < "0"'  # markers have no "true" and no "false"
_INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[\s=]*(.+)")
_INDEX = re.compile(r"-i|-f|--(?:extra-)?index-url|--find-links")
_EDITABLE = re.compile(r"^(?:-e|--editable)[\s=]*")
_THIS_PROJECT = re.compile(r"\./?(?:\[([^\]]*)\])?")
_NAME_AT_THE_START = re.compile(r"([\w.-]+)\s*(?:\[[^\]]*\]\s*)?(?:@(?!\S+:[^/])|[=<>~!])")
_NAME_IN_A_PLACE = re.compile(r"[#&]egg=([\w.-]+)|(?:^|/)([\w.]+)-\d[^/]*\.whl\b")
_EXTRA = re.compile(r"""extra ([=!]=) ["']([\w.-]*)["']""")


@dataclass(eq=False)
class PackageLine:
    """One package of a list, or a line that farm cannot install."""

    # What to install. If the line is `unusable`, its name, version and marker, as far as they are known.
    requirement: Requirement | None
    unusable: str = ""  # the line, with the reason why it cannot be installed
    origin: str = ""  # what tells two builds of one version apart, such as a commit. It is never shown
    is_a_place: bool = False  # it is a folder, an address or a file, which may hold any package
    is_the_project: bool = False  # it is the project that the list was made for
    extras: Collection[str] = ()  # the project's extras, from a line such as `-e .[test]`
    # In a lock that has a graph, it is installed only if one of these applies. None means always.
    needed_by: "list[Dependency] | None" = None

    @cached_property
    def name(self) -> str:
        """The canonical name, which is empty if it is not known."""
        return name_of(self.requirement) if self.requirement else ""


@dataclass(frozen=True)
class Dependency:
    """An edge in the graph of a lock."""

    parent: PackageLine
    requirement: Requirement  # its marker is the condition, and its extras are those that it asks for
    extra: str = ""  # the parent's extra that it belongs to


def parse_line(text: str) -> PackageLine | None:
    """Read a line of a requirements file. An option that says nothing about the packages gives None."""
    if _INDEX.match(text):
        option = text.split()[0].partition("=")[0]
        return PackageLine(None, f"{option} (only farm's own settings name an index)")
    is_editable = bool(_EDITABLE.match(text))
    if text.startswith("--") and not is_editable:
        return None
    text = re.sub(r"\s+--[a-z-]+[= ].*", "", text)  # such as --hash
    if requirement := plain_requirement(text):
        return PackageLine(requirement)
    place, _, marker = _EDITABLE.sub("", text).partition("; ")
    if own := _THIS_PROJECT.fullmatch(_EDITABLE.sub("", text)):
        extras = re.findall(r"[\w.-]+", own[1] or "")
        return PackageLine(
            None, f"{text} ({NOT_FROM_AN_INDEX})", is_a_place=True, is_the_project=True, extras=extras
        )
    is_a_place = is_editable or bool(re.search(r"[/\\]", place) or ARCHIVE.search(place))
    why = NOT_FROM_AN_INDEX if is_a_place else "it is not a requirement"
    found = _NAME_AT_THE_START.match(place) or _NAME_IN_A_PLACE.search(place)
    name = "".join(found.groups("")) if found else ""
    requirement = plain_requirement(f"{name} ; {marker}") or plain_requirement(name)
    return PackageLine(requirement, f"{_without_secrets(text)} ({why})", place, is_a_place)


@dataclass
class PackageList:
    lines: list[PackageLine] = field(default_factory=list)
    constraints: list[PackageLine] = field(default_factory=list)  # they hold only for what gets installed
    python: SpecifierSet = field(default_factory=SpecifierSet)

    @property
    def wanted(self) -> list[Requirement]:
        return [line.requirement for line in self.lines if line.requirement and not line.unusable]

    @property
    def names(self) -> set[str]:
        """The canonical names of the wanted packages."""
        return set(map(name_of, self.wanted))

    def add(self, *texts: str) -> None:
        self.lines += filter(None, map(parse_line, texts))

    def add_file(
        self,
        name: str,
        read: ReadText,
        parse: Callable[[str], PackageLine | None] = parse_line,
        above: tuple[str, ...] = (),
        is_constraint: bool = False,
    ) -> None:
        """Add a requirements file, and the files that it includes. `above` has those that include it."""
        content = read(name)
        if content is None:
            raise InputError(f"there is no file {name}")
        content = re.sub(r"(?m)(?:^|\s)#.*", "", content.replace("\u00a0", " ")).replace("\\\n", " ")
        for text in filter(None, map(str.strip, content.split("\n"))):
            if included := _INCLUDE.fullmatch(text):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(name), included[2].strip("'\"")))
                if read(other) is None:
                    unusable = f"{_without_secrets(text)} (farm cannot read that file)"
                    self.lines.append(PackageLine(None, unusable, is_a_place=True))
                elif other not in (*above, name):
                    self.add_file(other, read, parse, (*above, name), is_constraint or "-c" in included[1])
            elif line := parse(text):
                (self.constraints if is_constraint and line.name else self.lines).append(line)

    def constrained(self, installed: Collection[str]) -> "PackageList":
        """A copy in which the constraints on these packages have become lines."""
        due = [line for line in self.constraints if line.name in installed]
        waiting = [line for line in self.constraints if line not in due]
        return PackageList(self.lines + due, waiting, self.python)

    def lines_on(self, python: str) -> list[PackageLine]:
        """The lines whose markers hold, on the line itself and on some path to it through a lock's graph."""
        lines = [line for line in self.lines if not line.requirement or applies_to(line.requirement, python)]
        starts = {line for line in lines if line.needed_by is None}
        edges = [(line, edge) for line in lines for edge in line.needed_by or ()]
        edges = [(line, edge) for line, edge in edges if applies_to(edge.requirement, python)]
        reached = {(line, "") for line in starts}  # each with an extra that is asked of it
        while True:
            found = {
                (line, extra)
                for line, edge in edges
                if edge.parent in starts or (edge.parent, edge.extra) in reached
                for extra in ("", *edge.requirement.extras)
            }
            if found <= reached:
                return [line for line in lines if (line, "") in reached]
            reached |= found


def extras_in(marker: str) -> set[str]:
    """The extras that a marker asks for."""
    return {canonicalize_name(name) for operator, name in _EXTRA.findall(marker) if operator == "=="}


def with_extra(marker: str, extra: str) -> str:
    """The marker as it is when only this extra is installed."""

    def decide(clause: re.Match[str]) -> str:
        is_installed = canonicalize_name(clause[2]) == extra
        return ALWAYS if is_installed == (clause[1] == "==") else NEVER

    return _EXTRA.sub(decide, marker)


def _without_secrets(text: str) -> str:
    return re.sub(r"\?[^\s#]*", "", without_credentials(text))


def read_from_the_host(name: str) -> str | None:
    path = Path(name)
    if not path.is_file():
        return None
    if path.stat().st_size > 16 * MIB:
        raise InputError(f"{name} is over 16 MiB, the limit for a requirements file")
    return decode(path.read_bytes(), name)

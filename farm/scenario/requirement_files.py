"""Reads requirements files, as pip does."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from farm.model.errors import InputError
from farm.model.text import decode
from farm.model.units import MIB

Reader = Callable[[str], str | None]  # the text of a file, or None if there is none
_INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[\s=]*(.+)")
_THIS_PROJECT = re.compile(r"(?:(?:-e|--editable)[\s=]*)?\./?(?:\[([^\]]*)\])?")
_INDEX = re.compile(r"-i|-f|--(?:extra-)?index-url|--find-links")


@dataclass
class Requirements:
    wanted: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)  # from a line such as `-e .[test]`
    unusable: list[str] = field(default_factory=list)  # each line that cannot be installed, with the reason

    def add(self, line: str, *, is_constraint: bool = False) -> None:
        if own := _THIS_PROJECT.fullmatch(line):
            self.extras += re.findall(r"[\w.-]+", own[1] or "")
        elif _INDEX.match(line):
            self.unusable.append(
                f"{line.split()[0].partition('=')[0]} (only farm's own settings name an index)"
            )
        elif not line.startswith("--") or line.startswith("--editable"):
            self._add_requirement(re.sub(r"\s+--[a-z-]+[= ].*", "", line), is_constraint)

    def _add_requirement(self, line: str, is_constraint: bool) -> None:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            requirement = None
        if requirement and not requirement.url and not line.endswith((".whl", ".tar.gz")):
            (self.constraints if is_constraint else self.wanted).append(requirement)
        else:
            is_a_place = "/" in line or line.startswith("-e") or line.endswith((".whl", ".tar.gz"))
            why = "it does not come from an index" if is_a_place else "it is not a requirement"
            self.unusable.append(f"{_without_secrets(line)} ({why})")

    def add_file(
        self, name: str, read: Reader, above: tuple[str, ...] = (), *, is_constraint: bool = False
    ) -> None:
        if (text := read(name)) is None:
            raise InputError(f"there is no file {name}" + (f", which {above[-1]} includes" if above else ""))
        for line in lines_of(text):
            if not (included := _INCLUDE.fullmatch(line)):
                self.add(line, is_constraint=is_constraint)
                continue
            other = posixpath.normpath(posixpath.join(posixpath.dirname(name), included[2].strip("'\"")))
            if read(other) is None:
                self.unusable.append(f"{_without_secrets(line)} (farm cannot read that file)")
            elif other not in (*above, name):
                self.add_file(other, read, (*above, name), is_constraint=is_constraint or "-c" in included[1])


def _without_secrets(line: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s#]*", "", line)


def lines_of(text: str) -> Iterator[str]:
    """Without comments and empty lines, and with continued lines joined."""
    without_comments = re.sub(r"(?m)(?:^|\s)#.*", "", text.replace("\u00a0", " "))
    return filter(None, map(str.strip, re.sub(r"\\\n", " ", without_comments).split("\n")))


def read_from_the_host(name: str) -> str | None:
    path = Path(name)
    if not path.is_file():
        return None
    if path.stat().st_size > 16 * MIB:
        raise InputError(f"{name} is over 16 MiB, the limit for a requirements file")
    return decode(path.read_bytes(), name)

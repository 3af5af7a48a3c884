"""An environment as it is asked for (a cell), and the exact files that it resolves to (a lock)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

from farm.model.answers import CellJson, json_of
from farm.model.digest import digest

_AXIS_FIELDS = {"python": "python", "cuda": "cuda", "cudnn": "cudnn", "date": "as_of"}
BUILT_IN_AXES = tuple(_AXIS_FIELDS)
FIRST_PACKAGE = "tensorflow"  # it has a JSON key of its own, and a record that names no package means it
# In place of a package, for all of a project's dependencies. A normalised name never has an underscore.
NO_PACKAGE = "all_dependencies"


@dataclass(frozen=True)
class Cell:
    """One environment to try. In a lock or a result, `python`, `cuda` and `cudnn` are filled in."""

    version: str
    package: str = FIRST_PACKAGE
    python: str | None = None  # a minor, such as 3.11. None: the release's own
    cuda: str | None = None  # a stack's name, "auto" for the release's own, or None for no CUDA
    cudnn: str | None = None  # None: the stack's own
    pins: tuple[tuple[str, str], ...] = ()  # (package, version), sorted
    as_of: str | None = None  # ISO date of the dependencies. None: release day
    here: str | None = None  # the interpreter of an existing environment, used in place of an image
    gpu_type: str | None = None
    own_python: bool = True  # whether `python` is the one that farm picks for this release
    mixed: bool = False  # a search made it, as from the packages of two locks. No grid shows it
    forked: bool = False  # its runs were forked after the imports. It is then `mixed` too

    def on(self, axis: str) -> str | None:
        if axis == self.package:
            return self.version
        if axis in _AXIS_FIELDS:
            value: str | None = getattr(self, _AXIS_FIELDS[axis])
            return value
        return dict(self.pins).get(axis)

    def at(self, axis: str, value: str) -> Self:
        """A copy with another value on one axis."""
        if axis == self.package:
            return replace(self, version=value)
        if axis in _AXIS_FIELDS:
            change: dict[str, Any] = {_AXIS_FIELDS[axis]: value}
            return replace(self, **change)
        return self.with_pins({axis: value})

    def with_pins(self, pins: Mapping[str, str]) -> Self:
        return replace(self, pins=tuple(sorted({**dict(self.pins), **pins}.items())))

    @property
    def shown_package(self) -> str:
        return "dependencies" if self.package == NO_PACKAGE else self.package

    @property
    def stack(self) -> str:
        """The CUDA stack in words, or "" without one."""
        parts = (("CUDA", self.cuda), ("cuDNN", self.cudnn))
        return ", ".join(f"{name} {value}" for name, value in parts if value and value != "auto")

    @property
    def variant(self) -> str:
        """What sets this cell apart from the plain release, or "" if nothing does."""
        pins = [f"{name} {version}" for name, version in self.pins]
        long_mix = self.mixed and len(pins) > 3
        parts = [
            "here" if self.here else "",
            "" if self.own_python or self.here else f"Python {self.python}",
            self.stack,
            *(pins[:2] if long_mix else pins),
            f"{len(pins) - 2} more swaps" if long_mix else "",
            f"as of {self.as_of}" if self.as_of else "",
            self.gpu_type or "",
            "forked" if self.forked else "",
        ]
        return ", ".join(filter(None, parts))

    @property
    def label(self) -> str:
        return f"{self.version} ({self.variant})" if self.variant else self.version

    def to_json(self) -> CellJson:
        """The public form. It leaves out the path in `here`, so it is safe to publish."""
        return json_of(
            self,
            CellJson,
            tensorflow=self.version if self.package == FIRST_PACKAGE else None,
            package=None if self.package == NO_PACKAGE else self.package,
            cuda=None if self.cuda == "auto" else self.cuda,
            here=self.here is not None,
            **{"with": dict(self.pins)},
        )


Role = Literal["python", "compiler", "cuda", "behind", "dependency", "subject"]


@dataclass(frozen=True)
class File:
    """One archive of a lock. `url` may name a private index: never publish it."""

    name: str
    version: str
    role: Role
    format: Literal["wheel", "sdist", "conda", "installed"]
    sha256: str = ""
    size: int = 0
    url: str = ""
    filename: str = ""

    @property
    def is_own_build(self) -> bool:
        """Whether it is a wheel on this host, and not a release from an index."""
        return self.url.startswith("file:")


@dataclass(frozen=True)
class Edit:
    """`text` takes the place of the lines from `start` up to `end`, counted from 0."""

    file: str  # the path below site-packages. A file that does not exist is created
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Overlay:
    """Changes that one run sees in the Python files of its image. The image itself stays as it is."""

    edits: tuple[Edit, ...] = ()  # in the order of their lines, and none overlaps another
    traces: bool = False  # the run records which code of the installed packages it used
    profiles: bool = False  # the run records where its benchmark spends its time


@dataclass(frozen=True)
class Lock:
    """A cell resolved to exact files. Cells that resolve to the same files share a digest."""

    cell: Cell
    files: tuple[File, ...]
    cutoff: str | None = None  # no dependency is newer than this ISO time, pins apart
    requested: tuple[str, ...] = ()  # the packages that the scenario or the cell names
    overlay: Overlay | None = None
    supplied: File | None = None  # the setuptools among `files`, if it is there only because `venv` has one

    @cached_property
    def digest(self) -> str:
        files = sorted((f.role, f.name, f.version, f.sha256) for f in self.files)
        return digest(files, *filter(None, [self.overlay]))

    def with_overlay(self, overlay: Overlay) -> Self:
        """Its cell is marked, so that its results cannot be taken for those of the release."""
        mark = "trace" if overlay.traces else digest(overlay)[:8]
        cell = replace(self.cell.with_pins({"overlay": mark}), mixed=True)
        return replace(self, cell=cell, overlay=overlay)

    def supplying(self, file: File | None) -> Self:
        """A copy with another supplied setuptools, or with none."""
        others = tuple(each for each in self.files if each != self.supplied)
        return replace(self, files=(*others, file) if file else others, supplied=file)

    def having(self, *roles: Role) -> tuple[File, ...]:
        return tuple(file for file in self.files if file.role in roles)

    @cached_property
    def packages(self) -> dict[str, str]:
        """Name to version for what a person would compare: Python, CUDA and every distribution."""
        return {
            (f"{file.name} (behind)" if file.role == "behind" else file.name): file.version
            for file in sorted(self.files, key=lambda file: file.name)
            if file.role != "python" or file.name == "python"
        }


def differences(old: dict[str, str], new: dict[str, str]) -> dict[str, tuple[str | None, str | None]]:
    """The names whose versions differ, with None for a side that lacks one."""
    pairs = {name: (old.get(name), new.get(name)) for name in sorted({*old, *new})}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

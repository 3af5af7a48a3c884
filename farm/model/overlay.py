"""Changes that one run sees in the Python files of its image. The image itself stays as it is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    """`text` takes the place of the lines from `start` up to `end`, counted from 0."""

    file: str  # the path below site-packages. A file that does not exist is created
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Overlay:
    edits: tuple[Edit, ...] = ()  # in the order of their lines, and none overlaps another
    traces: bool = False  # the run records which code of the installed packages it used

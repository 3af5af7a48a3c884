"""A script and what its header says."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from farm.model.digest import digest
from farm.model.verdict import Rule

_BENCHMARK = re.compile(r"^def ((?:time|peakmem|track)_\w+)\(\s*\)", re.MULTILINE)


@dataclass(frozen=True)
class Scenario:
    name: str
    code: str
    title: str = ""
    source: str | None = None  # the report that it was written from. Any text: not always a URL
    dependencies: tuple[str, ...] = ()  # plain requirements
    requires_python: str | None = None
    reported: dict[str, str] = field(default_factory=dict)  # axis to version
    applies: dict[str, str] = field(default_factory=dict)  # axis to specifier
    rule: Rule = field(default_factory=Rule)
    gpu: Literal["no", "prefer", "require"] = "no"
    reduction: str | None = None  # what the script does in place of the reported op when it has no GPU
    limits: dict[str, float] = field(default_factory=dict)
    axis: str | None = None
    select: dict[str, tuple[str, ...]] = field(default_factory=dict)  # axis to selector terms
    behind: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)  # put beside the script
    metric: str | None = None  # what a timing search and the charts look at by default
    higher_is_better: bool = False
    imported: bool = False  # made from a stranger's report
    path: str | None = None  # as the user would type it. None: shipped, or given with -c

    @cached_property
    def digest(self) -> str:
        """Changes with anything that the script can see of itself."""
        return digest(self.code, self.files, self.env)

    @property
    def benchmarks(self) -> list[str]:
        """The asv-style functions. One that the script names again is its own helper, not a benchmark."""
        names = _BENCHMARK.findall(self.code)
        return [
            name for name in names if len(re.findall(rf"^[^#\n]*\b{name}\(", self.code, re.MULTILINE)) == 1
        ]

    @property
    def timed(self) -> bool:
        """Whether its runs are measurements, which need the machine to themselves."""
        return bool(self.metric or self.benchmarks)

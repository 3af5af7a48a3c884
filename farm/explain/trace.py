"""What a traced run used of the installed packages. `farm.sandbox.guest._farm_trace` writes the record."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property

from farm.explain.units import Unit
from farm.model.source import find_all
from farm.oracles.logs import frames_in

_LAST_DUMP = re.compile(r"Timeout \(|Fatal Python error")


class Trace:
    """Each table is by path, and then by line."""

    def __init__(self, files: Mapping[str, bytes], *, was_cut_off: bool = False) -> None:
        """`was_cut_off`: the run crashed or hung, so the last stack that was written is its failure."""
        self.imported: set[str] = set()
        self.read: set[str] = set()  # the files other than Python's that it opened
        self.knows_reads = False  # only Python 3.8 and later can report them
        self.calls: dict[str, dict[int, float]] = defaultdict(dict)  # the depth below the script
        self.seconds: dict[str, dict[int, float]] = defaultdict(dict)
        self.lines: dict[str, set[int]] = defaultdict(set)
        self.stack: dict[str, set[int]] = defaultdict(set)  # what an exception or a crash went through
        for line in files.get("run.trace", b"").decode(errors="replace").splitlines():
            with suppress(ValueError, IndexError):  # the script can write there too
                self._add(*line.split("\t"))
        last = _LAST_DUMP.split(files.get("stacks.trace", b"").decode(errors="replace"))[-1]
        for frame in frames_in(last) if was_cut_off else ():
            if "/site-packages/" in frame.path:
                self.stack[frame.path.rpartition("/site-packages/")[2]].add(frame.line)

    def _add(self, kind: str = "", path: str = "", *numbers: str) -> None:
        if kind == "audited":
            self.knows_reads = True
        elif kind in ("import", "read"):
            (self.imported if kind == "import" else self.read).add(path)
        elif kind in ("line", "stack"):
            (self.lines if kind == "line" else self.stack)[path].add(int(numbers[0]))
        elif kind in ("call", "time"):
            (self.calls if kind == "call" else self.seconds)[path][int(numbers[0])] = float(numbers[1])

    @cached_property
    def longest_call(self) -> float:
        return max((each for lines in self.seconds.values() for each in lines.values()), default=0)

    @property
    def used_files(self) -> set[str]:
        return {path for table in (self.calls, self.stack) for path, lines in table.items() if lines}

    def depth(self, path: str, unit: Unit) -> float | None:
        """None if it did not run."""
        depths = [depth for line, depth in self.calls[path].items() if unit.holds(line)]
        return min(depths, default=0 if self.failed_in(path, unit) else None)

    def failed_in(self, path: str, unit: Unit) -> bool:
        return any(map(unit.holds, self.stack[path]))

    def seconds_in(self, path: str, unit: Unit) -> float:
        return max((each for line, each in self.seconds[path].items() if unit.holds(line)), default=0)

    def branches(self, path: str, units: Iterable[Unit]) -> dict[tuple[str, str], set[bool]]:
        """By function, and by each attribute that an `if` in it tested: whether the body of that `if` ran."""

        def ran(node: ast.expr | ast.stmt) -> bool:
            return not self.lines[path].isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))

        found = defaultdict(set)
        for unit in (each for each in units if each.kind == "function"):
            for branch in find_all(ast.If, *filter(ran, unit.nodes)):
                for attribute in find_all(ast.Attribute, branch.test) if ran(branch.test) else ():
                    found[unit.name, attribute.attr].add(ran(branch.body[0]))
        return found

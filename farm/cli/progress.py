"""Progress on stderr: live on a terminal, plain lines otherwise."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import typer

from farm.model.finding import Finding, Phase
from farm.model.verdict import Result, Verdict
from farm.report.text import one_line
from farm.system.control import Progress

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

MOST_ACTIVITIES = 8
_FEWEST_TO_TIME = 3  # runs


@dataclass
class Estimate:
    """How far one piece of work has come, such as a search. A matrix has no phase, and its total is exact."""

    phase: Phase | None = None
    guess: int = 0  # how many runs it will probably take
    done: int = 0
    begun: int = 0  # this includes the runs that are done
    started: float = field(default_factory=time.monotonic)

    def __str__(self) -> str:
        if not self.phase:
            return f"{self.done}/{self.begun}"
        if self.begun > self.guess:
            return f"{self.phase}, run {self.done}"
        words = f"{self.phase}, run {self.done} of about {self.guess}"
        if not _FEWEST_TO_TIME <= self.done < self.guess:
            return words
        left = (time.monotonic() - self.started) / self.done * (self.guess - self.done)
        rounded = f"{round(left / 60)} min" if left > 90 else f"{max(5, 5 * round(left / 5))} s"
        return f"{words}, {rounded} left"


class PlainProgress(Progress):
    def __init__(self) -> None:
        self._printing = threading.RLock()
        # Each thread has its own pieces of work, unless it runs in a copy of another one's context.
        self._estimates: ContextVar[tuple[Estimate, ...]] = ContextVar("estimates", default=())
        self._environments: dict[tuple[str, str], list[str | None]] = {}  # the locks that have each label

    @property
    def _under_way(self) -> tuple[Estimate, ...]:
        if not self._estimates.get():
            self._estimates.set((Estimate(),))
        return self._estimates.get()

    @contextmanager
    def phase(self, phase: Phase, runs: int) -> Iterator[None]:
        outer = self._estimates.set((*self._under_way, Estimate(phase, runs)))
        try:
            yield
        finally:
            self._estimates.reset(outer)

    @property
    def _is_in_a_search(self) -> bool:
        """Blame, explain and a remedy make searches of their own, which are part of their phase."""
        return self._under_way[-1].phase not in (None, "blame", "explain", "remedy")

    def foresee(self, phase: Phase) -> None:
        if self._is_in_a_search:
            self._under_way[-1].phase = phase

    def settled(self, finding: Finding) -> None:
        from farm.report.answer import headline

        if not self.announces_fixes:
            finding = finding.without_fixes()
        message = f"So far, {finding.scenario}: {headline(finding)}. farm goes on to check the rest."
        if self._is_in_a_search and message not in self.said:
            self.said.add(message)
            self.say(message)

    def say(self, message: str) -> None:
        with self._printing:
            print(one_line(message, 1000), file=sys.stderr, flush=True)

    def expect(self, runs: int) -> None:
        with self._printing:
            self._under_way[-1].begun += runs

    def finished(self, result: Result) -> None:
        with self._printing:
            self._under_way[-1].done += 1
            self._show(self._under_way[-1], self._summary(result))

    def _show(self, estimate: Estimate, summary: str) -> None:
        self.say(f"[{estimate}] {summary}")

    def _summary(self, result: Result) -> str:
        label, wall = result.cell.label, result.run.outcome.wall_s
        locks = self._environments.setdefault((result.scenario, label), [])
        if result.run.lock not in locks:
            locks.append(result.run.lock)
        place = locks.index(result.run.lock)
        number = f", environment {place + 1}" if place else ""
        took = "" if wall is None else f" in {wall:.1f} s"
        why = f": {one_line(result.detail, 120)}" if result.detail else ""
        return f"{result.scenario} on {label}{number}: {result.verdict}{took}{why}"


class LiveProgress(PlainProgress):
    def __init__(self) -> None:
        super().__init__()
        self._activities: dict[object, tuple[str, float]] = {}
        self._status: RenderableType = ""
        self._last = ""
        self._shown = Estimate()
        self._live: Live | None = None
        self._closed = False

    def _start(self) -> None:
        """Called only when there is something to show, because rich is slow to import."""
        with self._printing:
            if self._live is None and not self._closed:
                from rich.console import Console
                from rich.live import Live

                console = Console(stderr=True)
                self._live = Live(
                    console=console, get_renderable=self._render, transient=True, redirect_stdout=False
                )
                self._live.start()

    def _render(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        now, parts = time.monotonic(), list["RenderableType"]()
        if self._status:
            parts.append(self._status)
        shown = self._shown
        if shown.begun:
            bar = Table.grid(padding=(0, 1))
            counted = Text(str(shown) if shown.phase else f"{shown} runs", no_wrap=True)
            bar.add_row(ProgressBar(max(shown.begun, shown.guess), shown.done, width=24), counted)
            parts += [bar, Text(self._last, "dim", no_wrap=True, overflow="ellipsis")]
        spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(now * 4) % 10]
        for activity, since in list(self._activities.values())[:MOST_ACTIVITIES]:
            line = Text.assemble((f"{spinner} ", "cyan"), activity, (f" {now - since:.0f} s", "dim"))
            line.no_wrap, line.overflow = True, "ellipsis"
            parts.append(line)
        return Group(*parts)

    @contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        self._start()
        token = object()
        self._activities[token] = one_line(activity, 200), time.monotonic()
        try:
            with super().doing(activity):
                yield
        finally:
            del self._activities[token]

    def expect(self, runs: int) -> None:
        super().expect(runs)
        self._shown = self._under_way[-1]

    def _show(self, estimate: Estimate, summary: str) -> None:
        self._last = one_line(summary, 200)

    def searching(self, lines: Mapping[str, Sequence[str]], verdicts: Mapping[str, Verdict]) -> None:
        from farm.cli.strip import strip

        self._status = strip(lines, verdicts)
        self._start()

    def confirm(self, question: str) -> bool:
        if not sys.stdin.isatty():
            return False
        self.close()
        self._closed, self._live = False, None
        return typer.confirm(question, err=True)

    def close(self) -> None:
        self._closed = True
        if self._live:
            self._live.stop()

"""What triage knows after it has run a report's script."""

from dataclasses import dataclass, replace
from itertools import groupby

from farm.execution.runner import Runner
from farm.model.run import Outcome
from farm.model.triage import Trial
from farm.model.values import Tolerance
from farm.model.verdict import Result
from farm.oracles.logs import printed_tracebacks
from farm.oracles.values.history import Observed, apart, observe
from farm.oracles.values.printed import lines_of
from farm.oracles.values.reported import shows_the_expected, times_printed
from farm.sandbox.interface import SCRIPT
from farm.search.readings import RUNS
from farm.triage.environment import asked_for
from farm.triage.reading import Imported
from farm.triage.reading.syntax import parse

_SHOWN = 140  # characters of a line


@dataclass(frozen=True)
class PrintedPair:
    """For a report about a wrong value: what two releases print. A text is empty if one printed nothing."""

    reported: str  # the first line that differs. If none does, the last line
    newest: str
    differ: bool
    is_steady: bool  # each side printed the same in two runs
    is_right: bool  # the newest release prints the value that the report expects
    is_partly_wrong: bool  # it prints the wrong value, but in fewer places
    was_only_right: bool  # the reported release prints the expected value, and nothing else
    expected: str


def outputs_of(runner: Runner, reported: Trial, newest: Trial) -> PrintedPair:
    old, new = (_two_runs(runner, trial) for trial in (reported, newest))
    before, after = (observe("", runs, runner.scenario.code, Tolerance()) for runs in (old, new))
    found = apart(before.values, after.values, Tolerance()) if before.values and after.values else []
    rule, wrong, now = runner.scenario.rule, old[0].run.outcome, new[0].run.outcome
    then, still = (sum(times_printed(value, each) for value in rule.wrong_values) for each in (wrong, now))
    return PrintedPair(
        found[0].before if found else _last_line(before),
        found[0].after if found else _last_line(after),
        differ=bool(found),
        is_steady="unstable" not in (before.summary.state, after.summary.state),
        is_right=shows_the_expected(rule, now, wrong),
        is_partly_wrong=0 < still < then,
        was_only_right=_prints_only(rule.expected or "", wrong, before),
        expected=" ".join((rule.expected or "").split())[:_SHOWN],
    )


def _two_runs(runner: Runner, trial: Trial) -> list[Result]:
    """Two runs with their output. The first is the one that decided the trial."""
    [results] = runner.results([asked_for(trial)], RUNS)
    others = (result for result in results if result.run.id != trial.result.run.id)
    chosen = [trial.result, *others][:RUNS]
    return [replace(result, run=runner.store.with_output(result.run)) for result in chosen]


def _last_line(seen: Observed) -> str:
    lines = seen.values.printed.get("stdout") if seen.values else None
    return " ".join(lines[-1].text.split())[:_SHOWN] if lines else ""


def _prints_only(expected: str, outcome: Outcome, seen: Observed) -> bool:
    """Among other lines, the expected value may come from a library that is there for comparison."""
    printed = sum(map(len, seen.values.printed.values())) if seen.values else 0
    return 0 < printed <= times_printed(expected, outcome) * len(lines_of(expected))


@dataclass(frozen=True)
class TwoWays:
    """For a report such as "eager mode rejects this input, and XLA accepts it".

    The pasted error may be the right behaviour, and stay after the fix. So it alone does not show the bug.
    """

    both_ran: bool  # on the reported release, the script also ran the way that gives a result
    same_places: bool  # the newest release raises its errors in the same places, and as often


def two_ways_of(runner: Runner, reported: Trial, newest: Trial) -> TwoWays:
    old, new = (runner.store.with_output(trial.result.run).outcome for trial in (reported, newest))
    places, statements = _places_of_errors(old), parse(runner.scenario.code) or []
    reached_the_end = bool(places and statements) and places[-1][0] >= statements[-1].lineno
    return TwoWays(reached_the_end and bool(old.stdout.strip()), places == _places_of_errors(new))


def _places_of_errors(outcome: Outcome) -> list[tuple[int, ...]]:
    """The script's lines in each traceback, up to a library, whose frames differ between releases."""
    places = []
    for printed in printed_tracebacks(outcome.stderr):
        runs = groupby(printed.frames, key=lambda frame: frame[0].endswith(SCRIPT))
        own = next((frames for is_own, frames in runs if is_own), ())
        places.append(tuple(frame[1] for frame in own))
    return list(filter(None, places))


@dataclass(frozen=True)
class Facts:
    account: Imported
    named: bool  # the symptom came from the report or from --match, and was not learned
    reported: Trial | None  # None: the report names no version
    newest: Trial
    is_latest: bool  # False: the range ends before the latest release
    subject: str  # its title
    today: Trial | None = None  # the reported release with today's dependencies
    swallowed: str | None = None  # a line that the passing script printed, which matches SWALLOWED
    also: tuple[Trial, ...] = ()  # the other releases that the report names or may mean
    unpinned: Trial | None = None  # the reported release without the package versions that the report names
    python: str | None = None  # the report's Python, if the symptom showed on it and not on the usual one
    outputs: PrintedPair | None = None  # for a report about a wrong value
    two_ways: TwoWays | None = None  # for a report whose error may be the right behaviour
    # How the runs differ from the report, each as "what farm used (what the report has)":
    stand_in: tuple[str, ...] = ()  # the release
    unmatched: tuple[str, ...] = ()  # Python and packages
    machine: tuple[str, ...] = ()  # system, processor and GPU

    @property
    def differences(self) -> tuple[str, ...]:
        return *self.stand_in, *self.unmatched, *self.machine

    @property
    def the_newest(self) -> str:
        return "the newest release" if self.is_latest else "the newest in the range asked for"

    @property
    def first(self) -> Trial:
        """The trial that stands for the report."""
        return self.reported or self.newest

    @property
    def may_need_a_gpu(self) -> bool:
        """Whether farm used the CPU although the reporter's script probably used a GPU."""
        return self.lacked_a_gpu and not self.account.only_owns_gpu

    @property
    def lacked_a_gpu(self) -> bool:
        """Whether farm used the CPU although the reporter may have used a GPU."""
        return self.account.gpu != "no" and self.first.result.run.device == "cpu"

"""For a report about a wrong value: what the reported release prints, beside what the newest prints."""

from dataclasses import dataclass, replace

from farm.execution.runner import Runner
from farm.model.run import Outcome
from farm.model.triage import Trial
from farm.model.values import Tolerance
from farm.model.verdict import Result
from farm.oracles.values.history import Observed, apart, observe
from farm.oracles.values.printed import lines_of
from farm.oracles.values.reported import shows_the_expected, times_printed
from farm.search.readings import RUNS
from farm.triage.environment import asked_for

_SHOWN = 140  # characters of a line


@dataclass(frozen=True)
class Outputs:
    """A text is empty where that side printed nothing."""

    reported: str  # the first line that differs. If none does, the last line
    newest: str
    differ: bool
    is_steady: bool  # each side printed the same in two runs
    is_right: bool = False  # the newest release prints the value that the report expects
    is_partly_wrong: bool = False  # it prints the wrong value, but in fewer places
    was_only_right: bool = False  # the reported release prints the expected value, and nothing else
    expected: str = ""


def outputs_of(runner: Runner, reported: Trial, newest: Trial) -> Outputs:
    old, new = (_two_runs(runner, trial) for trial in (reported, newest))
    before, after = (observe("", runs, runner.scenario.code, Tolerance()) for runs in (old, new))
    outputs = Outputs(
        _last_line(before),
        _last_line(after),
        differ=False,
        is_steady="unstable" not in (before.summary.state, after.summary.state),
    )
    if before.values and after.values and (found := apart(before.values, after.values, Tolerance())):
        outputs = replace(outputs, reported=found[0].before, newest=found[0].after, differ=True)
    rule, wrong, now = runner.scenario.rule, old[0].run.outcome, new[0].run.outcome
    return replace(
        outputs,
        expected=" ".join((rule.expected or "").split())[:_SHOWN],
        was_only_right=_prints_only(rule.expected or "", wrong, before),
        is_right=shows_the_expected(rule, now, wrong),
        is_partly_wrong=0 < _places(rule.wrong_values, now) < _places(rule.wrong_values, wrong),
    )


def _two_runs(runner: Runner, trial: Trial) -> list[Result]:
    """With their output. The first is the one that decided the trial."""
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


def _places(wrong_values: list[str], outcome: Outcome) -> int:
    return sum(times_printed(value, outcome) for value in wrong_values)

"""For a report that one way to run some code raises an error, and another way does not.

The pasted error may be the right behaviour, as in "eager mode rejects this input, and XLA accepts it".
It then stays after the fix, so it alone does not show that the bug is still there.
"""

from dataclasses import dataclass
from itertools import dropwhile, takewhile

from farm.execution.runner import Runner
from farm.model.run import Outcome
from farm.model.triage import Trial
from farm.oracles.tracebacks import printed_tracebacks
from farm.sandbox.interface import SCRIPT
from farm.triage.reading.syntax import parse

_Place = tuple[int, ...]  # lines of the script, outermost first


@dataclass(frozen=True)
class TwoWays:
    both_ran: bool  # on the reported release, the script also ran the way that gives a result
    same_places: bool  # the newest release raises its errors in the same places, and as often


def two_ways_of(runner: Runner, reported: Trial, newest: Trial) -> TwoWays:
    old, new = (runner.store.with_output(trial.result.run).outcome for trial in (reported, newest))
    places, statements = _places_of_errors(old), parse(runner.scenario.code) or []
    reached_the_end = bool(places and statements) and places[-1][0] >= statements[-1].lineno
    return TwoWays(reached_the_end and bool(old.stdout.strip()), places == _places_of_errors(new))


def _places_of_errors(outcome: Outcome) -> list[_Place]:
    """Frames below the first call into a library are left out, because releases hide different ones."""

    def is_own(frame: tuple[str, int]) -> bool:
        return frame[0].endswith(SCRIPT)

    places = []
    for printed in printed_tracebacks(outcome.stderr):
        frames = dropwhile(lambda frame: not is_own(frame), printed.frames)
        places.append(tuple(line for _, line in takewhile(is_own, frames)))
    return list(filter(None, places))

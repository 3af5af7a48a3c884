"""Choosing the symptom, when neither the user nor the script's header has named one."""

from collections.abc import Sequence

from farm.model.signature import Signature
from farm.oracles.same_failure import same_failure

Failures = Sequence[Signature]  # those of one run
MOST_CANDIDATES = 20  # of one run


def learn_symptom(failing: Sequence[Failures], elsewhere: Sequence[Failures] = ()) -> Signature:
    """The first of the commonest failures in the `failing` runs, which are of one environment.

    A failure that all the runs `elsewhere` have too is taken last, because it explains no change.
    """
    candidates = {(each, each.path): each for run in failing for each in run[:MOST_CANDIDATES]}

    def rank(candidate: Signature) -> tuple[int, bool]:
        is_everywhere = all(shows(run, candidate) for run in elsewhere)
        return sum(shows(run, candidate) for run in failing), not is_everywhere

    return max(candidates.values(), key=rank)


def shows(failures: Failures, symptom: Signature) -> bool:
    return any(same_failure(symptom, each) for each in failures)

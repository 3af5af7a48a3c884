"""Where the results change along one line of versions, and how certain that is."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from farm.model.finding import Change
from farm.oracles.same_failure import same_failure
from farm.search.verdicts.evidence import DECISIVE, State, View

_CHANGES: dict[tuple[State | None, State | None], Change] = {
    ("pass", "fail"): "introduced",
    ("fail", "pass"): "fixed",
}


@dataclass(frozen=True)
class Boundary:
    """Two indexes of a line whose results differ, with no decisive result between them."""

    low: int
    high: int
    change: Change


def boundaries(line: Sequence[str], view: View) -> list[Boundary]:
    """Unrelated failures are ignored, unless they come after the last decisive result."""
    states = [view.state(version) for version in line]
    places = [place for place, state in enumerate(states) if state in DECISIVE]
    if places and "other" in states[places[-1] :]:
        places.append(states.index("other", places[-1]))
    return [
        Boundary(low, high, _CHANGES.get((states[low], states[high]), "changed"))
        for low, high in pairwise(places)
        if states[low] != states[high]
    ]


def alike(one: str, other: str, view: View) -> bool:
    """Whether two tested versions give no reason to look between them."""
    first, second = view.seen[one], view.seen[other]
    if first.state == second.state and first.state in ("other", "variant"):
        return same_failure(first.shown.signature, second.shown.signature)
    return first.state == second.state


def inferred(line: Sequence[str], view: View) -> dict[str, State]:
    """The untested versions whose nearest tested neighbours agree. A skip says nothing of its neighbours."""
    tested = [place for place, version in enumerate(line) if version in view.seen]
    return {
        version: view.seen[line[low]].state
        for low, high in pairwise(tested)
        if view.state(line[low]) not in ("skip", "absent") and alike(line[low], line[high], view)
        for version in line[low + 1 : high]
    }


def outward(line: Sequence[str], boundary: Boundary, view: View) -> dict[str, float]:
    """The chance that each version on the passing side is affected after all, nearest first."""
    side = line[boundary.low + 1 :] if boundary.change == "fixed" else line[: boundary.high][::-1]
    stretch, enclosed = [], False
    for version in side:
        state = view.state(version)
        if state in ("fail", "variant"):
            enclosed = state == "fail"
            break
        if state in ("pass", None):
            stretch.append(version)
    while stretch[-1] not in view.seen:
        stretch.pop()
    passes = [view.passes(version) for version in stretch]
    return dict(zip(stretch, view.odds.affected(passes, enclosed=enclosed), strict=True))


def confidence(line: Sequence[str], boundary: Boundary, view: View) -> float | None:
    """The chance that flakiness has not misplaced a boundary."""
    if boundary.change == "changed":
        return None
    passing = line[boundary.high if boundary.change == "fixed" else boundary.low]
    return 1 - outward(line, boundary, view)[passing]

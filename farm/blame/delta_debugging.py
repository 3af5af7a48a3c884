"""Delta debugging over the packages that differ between a good and a bad environment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from farm.blame.mixes import Mix, Swaps
from farm.model.verdict import Likeness

Oracle = Callable[[Mix], Likeness]

_MOST_CAUSES = 4


@dataclass(frozen=True)
class Suspects:
    names: tuple[str, ...]
    tied: frozenset[str]  # among `names`: cannot be installed separately from another one
    reverted: Likeness  # the bad environment without them. Only "pass" verifies the result
    together: bool  # False if there is more than one cause
    unproven: tuple[str, ...]  # among `names` only because the mix without it could not be tested


def find_culprits(swaps: Swaps, oracle: Oracle, subject: str) -> Suspects:
    """The good environment must pass and the bad one fail. Neither is asked about again."""
    everything = frozenset(swaps.changed)

    @cache
    def ask(mix: Mix) -> Likeness:
        return "fail" if mix == everything else oracle(mix) if mix else "pass"

    names: list[str] = []
    tied: set[str] = set()
    unproven: set[str] = set()
    left, causes = everything, 0
    while ask(left) == "fail" and causes < _MOST_CAUSES:
        causes += 1
        enough = _smallest(swaps, ask, left, subject)
        named = _drop_unneeded(swaps, ask, enough, subject)
        tied |= {name for name in named - {subject} if swaps.dragged_back([name]) & (named - {name})}
        if len(named) > 1:
            unproven |= {name for name in named if ask(enough - swaps.dragged_back([name])) == "skip"}
        names += sorted(named, key=lambda name: (name != subject, name))
        left = swaps.reverting(names)
    distinct = tuple(dict.fromkeys(names))
    return Suspects(distinct, frozenset(tied), ask(left), causes == 1, tuple(sorted(unproven)))


def _smallest(swaps: Swaps, ask: Oracle, failing: Mix, subject: str) -> Mix:
    """An installable part of `failing` that fails too, and from which nothing can be removed."""
    # The subject is the usual cause, and one run shows it.
    if subject in failing and ask(swaps.applying([subject])) == "fail":
        needed = swaps.applying([subject])
    else:
        needed = _reduce(ask, swaps.steps(failing))
    # Above, a mix that gave no answer was taken for a pass, which may have kept too much.
    passing: list[Mix] = []
    for step in reversed(swaps.steps(needed)):
        last = {name for name in step if swaps.applying([name]) == step}
        fewer = needed - swaps.dragged_back(last)
        if last <= needed and not any(fewer <= mix for mix in passing):
            if ask(fewer) == "fail":
                needed = fewer
            elif ask(fewer) == "pass":
                passing.append(fewer)
    return needed


def _reduce(ask: Oracle, steps: Sequence[Mix]) -> Mix:
    """Finds the shortest failing prefix of the steps, keeps its last step, and repeats on those before it."""
    needed: Mix = frozenset()
    while steps and ask(needed) != "fail":
        low, high = 0, len(steps)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if ask(needed.union(*steps[:middle])) == "fail" else (middle, high)
        needed |= steps[high - 1]
        steps = [step for step in steps[: high - 1] if not step <= needed]
    return needed


def _drop_unneeded(swaps: Swaps, ask: Oracle, enough: Mix, subject: str) -> Mix:
    """Drops each package that is not needed to cause the failure, even if the pins require it.

    A mix that breaks pins can fail for other reasons. So only the same failure counts, and the subject is
    dropped only if the others can be put back without it.
    """
    brought = {name for name in enough if _only_brought(swaps, name, enough)}
    kept = enough
    for name in sorted(enough - brought - {subject}):
        if ask(kept - {name}) == "fail":
            kept -= {name}
    others = kept - brought - {subject}
    if others and subject not in swaps.dragged_back(others) and ask(kept - {subject}) == "fail":
        kept -= {subject}
    return kept - brought


def _only_brought(swaps: Swaps, name: str, enough: Mix) -> bool:
    """Whether a package is new, and installed only because a package that changed its version requires it."""
    if swaps.changed[name][0] is not None:
        return False
    return any(swaps.changed[other][0] is not None for other in swaps.dragged_back([name]) & enough)

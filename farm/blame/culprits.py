"""Finds the packages that cause a symptom, among those that differ between a good and a bad environment."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from farm.blame.mixes import Mix, Swaps
from farm.model.verdict import Likeness
from farm.search.minimise import Answers, minimise

_MOST_CAUSES = 4
_MOST_SUSPECTS = 2  # that are tried alone, since each wrong guess costs a run
_MOST_AT_ONCE = 4  # each mix needs an image


@dataclass(frozen=True)
class Accused:
    names: tuple[str, ...]
    tied: frozenset[str]  # among `names`: cannot be installed separately from another one
    reverted: Likeness  # the bad environment without them. Only "pass" verifies the result
    together: bool  # False if there is more than one cause
    unproven: tuple[str, ...]  # among `names` only because the mix without it could not be tested


def find_culprits(
    swaps: Swaps,
    try_all: Callable[[Sequence[Mix]], Iterable[Likeness]],
    subject: str,
    width: int = 1,
    suspects: Sequence[str] = (),
) -> Accused:
    """The good environment must pass and the bad one fail. Neither is tried again.

    `suspects` are the likeliest causes after the subject, the likeliest first.
    """
    left = frozenset(swaps.changed)
    ask = Answers(try_all, "fail", min(width, _MOST_AT_ONCE))
    ask.known |= {frozenset(): "pass", left: "fail"}
    names: list[str] = []
    tied: set[str] = set()
    unproven: set[str] = set()
    causes = 0
    while ask(left) == "fail" and causes < _MOST_CAUSES:
        causes += 1
        enough = _smallest(swaps, ask, left, subject, suspects)
        named = _drop_unneeded(swaps, ask, enough, subject, suspects)
        tied |= {name for name in named - {subject} if swaps.dragged_back([name]) & (named - {name})}
        if len(named) > 1:
            unproven |= {name for name in named if ask(enough - swaps.dragged_back([name])) == "skip"}
        names += sorted(named, key=lambda name: (name != subject, name))
        left = swaps.reverting(names)
    distinct = tuple(dict.fromkeys(names))
    return Accused(distinct, frozenset(tied), ask(left), causes == 1, tuple(sorted(unproven)))


def _smallest(swaps: Swaps, ask: Answers[str], failing: Mix, subject: str, suspects: Sequence[str]) -> Mix:
    """An installable part of `failing` that fails too, and from which nothing can be removed."""
    if subject in failing:
        # The subject is the usual cause, and one run shows it. A free core tries all the rest meanwhile.
        subject_and_rest = [swaps.applying([subject]), failing - swaps.dragged_back([subject])]
        if ask.first(subject_and_rest[: ask.width]) == subject_and_rest[0]:
            only_brought = swaps.applying([subject]) - swaps.dragged_back([subject])
            failing = ask.first([only_brought]) or swaps.applying([subject])
            if ask(only_brought) == "pass":
                return failing
    alone = [swaps.applying([name]) for name in suspects if name in failing]
    failing = ask.first(mix for mix in alone[:_MOST_SUSPECTS] if mix < failing) or failing
    needed = swaps.applying(minimise(swaps.in_order(failing), ask, swaps.applying))
    # After a mix that gave no answer, the cause may still be a package that one of these only brings along.
    passing: list[Mix] = []
    for name in reversed(swaps.in_order(needed)):
        fewer = needed - swaps.dragged_back([name])
        if not any(fewer <= mix for mix in passing):
            if ask(fewer) == "fail":
                needed = fewer
            elif ask(fewer) == "pass":
                passing.append(fewer)
    return needed


def _drop_unneeded(
    swaps: Swaps, ask: Answers[str], enough: Mix, subject: str, suspects: Sequence[str]
) -> Mix:
    """Drops each package that is not needed to cause the failure, even if the pins require it.

    A mix that breaks pins can fail for other reasons. So only the same failure counts, and the subject is
    dropped only for others that can be put back without it. What its pins require goes with it.
    """
    brought = {name for name in enough if _only_brought(swaps, name, enough)}
    fixed = enough & {subject, *brought}
    if likeliest := [name for name in suspects if name in enough - fixed][:1]:
        enough = ask.first([fixed, fixed.union(likeliest)]) or enough
    others = minimise(sorted(enough - fixed, reverse=True), ask, fixed.union)
    kept = fixed.union(others)
    free = frozenset(name for name in others if subject not in swaps.dragged_back([name]))
    if free and subject in kept and ask((free | brought) - {subject}) == "fail":
        return free
    return kept - brought


def _only_brought(swaps: Swaps, name: str, enough: Mix) -> bool:
    """Whether a package is new, and installed only because a package that changed its version requires it."""
    if swaps.changed[name][0] is not None:
        return False
    return any(swaps.changed[other][0] is not None for other in swaps.dragged_back([name]) & enough)

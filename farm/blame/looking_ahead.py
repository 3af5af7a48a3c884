"""Gives idle cores the mixes that blame will probably ask about next. A guess is never an answer."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from farm.blame.delta_debugging import Oracle, find_culprits
from farm.blame.mixes import Mix, Swaps
from farm.model.verdict import Likeness

_MOST_AT_ONCE = 4  # each mix needs an image, and each further guess is less likely to be right


class _Enough(Exception):
    pass


def looking_ahead(
    swaps: Swaps, oracle: Oracle, subject: str, prepare: Callable[[Sequence[Mix]], object], width: int
) -> Oracle:
    """The same oracle for `find_culprits`. It first lets `prepare` run up to `width` mixes side by side."""
    answers: dict[Mix, Likeness] = {}
    prepared: set[Mix] = set()

    def ask(mix: Mix) -> Likeness:
        if width > 1 and mix not in prepared:
            batch = _next_mixes(swaps, subject, answers, prepared, min(width, _MOST_AT_ONCE))
            prepared.update(batch)
            prepare(batch)
        answers[mix] = oracle(mix)
        return answers[mix]

    return ask


def _next_mixes(
    swaps: Swaps, subject: str, answers: Mapping[Mix, Likeness], prepared: set[Mix], most: int
) -> list[Mix]:
    """Repeats the search with the known answers, and goes on as if the likeliest suspect were the cause."""
    failing = [frozenset(swaps.changed), *(mix for mix in answers if answers[mix] == "fail")]
    cleared = {name for mix in answers if answers[mix] == "pass" for name in mix}
    smallest = min(failing, key=len)
    suspects = sorted(smallest - cleared, key=lambda name: (name != subject, name))
    cause = frozenset(suspects[:1]) or smallest
    found: list[Mix] = []

    def guess(mix: Mix) -> Likeness:
        if mix in answers:
            return answers[mix]
        if mix not in prepared:
            found.append(mix)
        if len(found) == most:
            raise _Enough
        return "fail" if cause <= mix else "pass"

    with suppress(_Enough):
        find_culprits(swaps, guess, subject)
    return found

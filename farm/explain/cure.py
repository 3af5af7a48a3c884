"""The search for a smallest set of changes that turns the bad side good.

Most swaps that break something are irrelevant, and such a run is neither a pass nor the symptom. So groups
are tried apart, the likeliest first, and a group that breaks is split.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Generic

from farm.model.verdict import Likeness
from farm.search.minimise import Answers, OutOfTrials, T, minimise

_TRIALS_TO_MINIMISE = 60
_MOST_AT_ONCE = 4
_FEW_CHANGES = 8


class CureSearch(Generic[T]):
    def __init__(
        self,
        try_all: Callable[[Sequence[frozenset[T]]], Iterable[Likeness]],
        related: Callable[[T, Collection[T]], Iterable[frozenset[T]]],
        width: int,
    ) -> None:
        """`try_all` is as in `Answers`, and `related` as in `Suspects`."""
        self.ask, self._related = Answers(try_all, "pass", min(width, _MOST_AT_ONCE)), related
        self.ask.known[frozenset()] = "fail"

    @property
    def harmless(self) -> set[T]:
        """The changes with which the script ran, and the symptom stayed."""
        return {each for swapped, answer in self.ask.known.items() if answer == "fail" for each in swapped}

    def find(self, suspects: Sequence[T], trials: int, first: Sequence[frozenset[T]] = ()) -> list[T] | None:
        """A set that cures and from which nothing can be removed, or None. It may raise OutOfTrials.

        The sets in `first` are tried before any other.
        """
        ask, cure = self.ask, None
        ask.most = len(ask.known) + trials
        with suppress(OutOfTrials):
            cure = ask.first(first) or self._by_groups(suspects) or self._in_company(suspects)
        cures = (each for each, answer in ask.known.items() if answer == "pass")
        cure = cure or min(cures, key=len, default=None)
        if not cure:
            return None
        ranked = [each for each in suspects if each in cure]
        return self.smallest([*ranked, *sorted(cure - {*ranked}, key=repr)])

    def _by_groups(self, suspects: Sequence[T]) -> frozenset[T] | None:
        ask, whole, harmless = self.ask, frozenset(suspects), self.harmless
        new = [each for each in suspects if each not in harmless]
        if ask.first([new[:1], whole]) == frozenset(new[:1]):
            return frozenset(new[:1])
        if ask(whole) == "fail":
            return None
        # The less likely the suspects are, the larger their group is.
        groups = [new[2**power : 2 ** (power + 1)] for power in range(len(new).bit_length())]
        while groups:
            batch, groups = groups[: ask.width], groups[ask.width :]
            if cure := ask.first(batch):
                return cure
            for group in reversed(batch):
                # If the whole cures, it is quicker to minimise that.
                if len(group) > 1 and ask(group) != "fail" and ask(whole) != "pass":
                    groups[:0] = group[: len(group) // 2], group[len(group) // 2 :]
        return ask.first([whole])

    def _in_company(self, suspects: Sequence[T]) -> frozenset[T] | None:
        """The cause may be several changes, or one that cannot run without others."""
        ask = self.ask
        if ask(suspects) == "fail":
            return None
        base = frozenset(self.harmless & {*suspects})
        if ask(base) == "pass":
            return base
        if ask(base) != "fail":
            base = frozenset()
        for broken in suspects:
            if broken in self.harmless:
                continue
            trials = [base | {broken}, *(group | base for group in self._related(broken, suspects))]
            for start in range(0, len(trials), ask.width):
                if broken not in self.harmless and (cure := ask.first(trials[start : start + ask.width])):
                    return cure
        return ask.first([self.harmless & {*suspects}])

    def smallest(self, cure: list[T]) -> list[T]:
        """The likeliest changes come first, so they are the ones that stay."""
        self.ask.most = len(self.ask.known) + _TRIALS_TO_MINIMISE
        cure = minimise(cure, self.ask, frozenset)
        # A change that breaks alone can hide in a set whose other changes only undo each other.
        single = self.ask.first([each] for each in cure) if len(cure) <= _FEW_CHANGES else None
        return list(single or cure)

"""The search for a smallest set of changes that turns the bad side good.

Most swaps that break something are irrelevant, and such a run is neither a pass nor the symptom. So groups
are tried apart, the likeliest first, and a group that breaks is split.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from farm.model.verdict import Likeness

T = TypeVar("T", bound=Hashable)
TRIALS_TO_MINIMISE = 60


class OutOfTrials(Exception):
    pass


class CureSearch(Generic[T]):
    def __init__(
        self,
        ask: Callable[[Sequence[frozenset[T]]], Sequence[Likeness]],
        related: Callable[[T, Collection[T]], Iterable[frozenset[T]]],
        width: int,
    ) -> None:
        """`ask` tries several sets side by side. `related` is as in `Suspects`."""
        self._ask, self._related, self._width = ask, related, max(1, min(width, 4))
        self.answers: dict[frozenset[T], Likeness] = {frozenset(): "fail"}
        self.harmless: set[T] = set()  # with these swapped, the script ran and the symptom stayed
        self._most = 0

    def find(self, suspects: Sequence[T], trials: int, first: Sequence[frozenset[T]] = ()) -> list[T] | None:
        """A set that cures and from which nothing can be removed, or None. It may raise OutOfTrials.

        The sets in `first` are tried before any other.
        """
        self._most = len(self.answers) + trials
        try:
            cure = self._first_cure(first) or self._by_groups(suspects) or self._in_company(suspects)
        except OutOfTrials:
            cure = None
        passing = [cure] if cure else [each for each, answer in self.answers.items() if answer == "pass"]
        if not passing:
            return None
        smallest = min(passing, key=len)
        return self.minimise(
            [*(each for each in suspects if each in smallest), *sorted(smallest - {*suspects}, key=repr)]
        )

    def _first_cure(self, sets: Iterable[Iterable[T]]) -> frozenset[T] | None:
        wanted = list(dict.fromkeys(map(frozenset, sets)))
        while not (cure := next((each for each in wanted if self.answers.get(each) == "pass"), None)):
            if not (new := [each for each in wanted if each not in self.answers][: self._width]):
                return None
            if len(self.answers) >= self._most:
                raise OutOfTrials
            for each, answer in zip(new, self._ask(new), strict=True):
                self.answers[each] = answer
                self.harmless |= each if answer == "fail" else set()
        return cure

    def _by_groups(self, suspects: Sequence[T]) -> frozenset[T] | None:
        whole, new = frozenset(suspects), [each for each in suspects if each not in self.harmless]
        if self._first_cure([new[:1], whole]) == frozenset(new[:1]):
            return frozenset(new[:1])
        if self.answers[whole] == "fail":
            return None
        groups = [new[size : 2 * size] for size in (1 << power for power in range(len(new).bit_length()))]
        while groups := [group for group in groups if group]:
            batch, groups = groups[: self._width], groups[self._width :]
            if cure := self._first_cure(batch):
                return cure
            broken = [group for group in batch if len(group) > 1 and self.answers[frozenset(group)] != "fail"]
            if self.answers[whole] != "pass":  # or else it is quicker to minimise the whole
                groups[:0] = [half for group in broken for half in _halves(group)]
        return whole if self.answers[whole] == "pass" else None

    def _in_company(self, suspects: Sequence[T]) -> frozenset[T] | None:
        """The cause may be several changes, or one that cannot run without others."""
        if self.answers[frozenset(suspects)] == "fail":
            return None
        base = frozenset(self.harmless & {*suspects})
        if cure := self._first_cure([base]):
            return cure
        base = base if self.answers[base] == "fail" else frozenset()
        for broken in suspects:
            trials = [base | {broken}, *(group | base for group in self._related(broken, suspects))]
            for start in range(0, len(trials), self._width):
                if broken not in self.harmless and (
                    cure := self._first_cure(trials[start : start + self._width])
                ):
                    return cure
        return self._first_cure([self.harmless & {*suspects}])

    def stays_with(self, suspects: Collection[T]) -> bool:
        """Whether the symptom stayed in one run in which all of these were swapped."""
        return any(answer == "fail" and each.issuperset(suspects) for each, answer in self.answers.items())

    def minimise(self, cure: list[T]) -> list[T]:
        """By delta debugging. The likeliest changes come first, so they are the ones that stay."""
        self._most, parts = len(self.answers) + TRIALS_TO_MINIMISE, 2
        while len(cure) > 1:
            size = -(-len(cure) // parts)
            chunks = [cure[start : start + size] for start in range(0, len(cure), size)]
            rests = [[each for each in cure if each not in chunk] for chunk in reversed(chunks)]
            if smaller := self._first_cure([*chunks, *rests] if parts == 2 else rests):
                cure, parts = [each for each in cure if each in smaller], max(2, parts - 1)
            elif size == 1:
                break
            else:
                parts *= 2
        # A change that breaks alone can hide in a set whose other changes only undo each other.
        single = self._first_cure([each] for each in cure) if 2 < len(cure) <= 8 else None
        return list(single or cure)


def _halves(group: list[T]) -> tuple[list[T], list[T]]:
    return group[: len(group) // 2], group[len(group) // 2 :]

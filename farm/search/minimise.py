"""The search for the fewest items that are enough: packages for blame, changes for explain, lines for shrink.

It knows nothing of what the items are. The caller orders them, and says how a set of them is tried.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from farm.model.verdict import Likeness

T = TypeVar("T", bound=Hashable)
_Item = TypeVar("_Item")


class OutOfTrials(Exception):
    pass


class Answers(Generic[T]):
    """Tries sets side by side, and remembers each answer, so that no set is tried twice."""

    def __init__(
        self, try_all: Callable[[Sequence[frozenset[T]]], Iterable[Likeness]], wanted: Likeness, width: int
    ) -> None:
        """A set is enough if its answer is `wanted`, which is "pass" or "fail".

        `try_all` is given up to `width` sets. Its answers are read only up to the first set that is enough.
        """
        self._try_all, self._wanted, self.width = try_all, wanted, max(1, width)
        self.known: dict[frozenset[T], Likeness] = {}
        self.most: int | None = None  # with so many answers known, a further trial raises OutOfTrials

    def __call__(self, items: Iterable[T]) -> Likeness:
        chosen = frozenset(items)
        self.first([chosen])
        return self.known[chosen]

    def first(self, sets: Iterable[Iterable[T]]) -> frozenset[T] | None:
        """The first set that is enough, or None."""
        waiting = list(dict.fromkeys(map(frozenset, sets)))
        for place, each in enumerate(waiting):
            if each not in self.known:
                self._try([other for other in waiting[place:] if other not in self.known][: self.width])
            if self.known[each] == self._wanted:
                return each
        return None

    def _try(self, batch: Sequence[frozenset[T]]) -> None:
        if self.most is not None and len(self.known) >= self.most:
            raise OutOfTrials
        for each, answer in zip(batch, self._try_all(batch), strict=True):
            self.known[each] = answer
            if answer == self._wanted:
                break

    def rules_out(self, items: frozenset[T]) -> bool:
        """Whether these and more were plainly not enough. A trial that broke says nothing of its parts."""
        opposite = "pass" if self._wanted == "fail" else "fail"
        return any(answer == opposite and items <= each for each, answer in self.known.items())


def minimise(
    items: Sequence[_Item], ask: Answers[T], as_set: Callable[[list[_Item]], frozenset[T]]
) -> list[_Item]:
    """Some of the items that are enough, and of which none can be left out. All together must be enough.

    It finds the shortest start of the list that is enough, keeps its last item, and repeats on those before
    that. So the likeliest items should come first. `as_set` turns some items into the set that is tried.
    """
    needed: list[_Item] = []
    low, high = -1, len(items)  # beside `needed`, the first `low` items are too few, and `high` are enough
    while high > 0:
        if high - low == 1:
            needed.insert(0, items[low])
            low, high = -1, low
            continue
        start = low
        if len(needed) > 1:  # where many are needed, the next one is probably not far from the last
            usual_gap = (len(items) - high) / (len(needed) - 1)
            start = max(low, high - int(2 * usual_gap))
        if start >= 0:
            cuts = _cuts(start, high, ask.width)
        elif as_set(needed) in ask.known:
            cuts = [0, *_cuts(0, high, ask.width)]
        else:
            cuts = [0, *_cuts(0, high, ask.width - 1)]
        sets = [as_set([*items[:cut], *needed]) for cut in cuts]
        found = ask.first(sets)
        place = len(cuts) if found is None else sets.index(found)
        low, high = [low, *cuts, high][place : place + 2]

    # A trial that broke has counted as not enough, which may have kept too much.
    while True:
        rests = (needed[:place] + needed[place + 1 :] for place in reversed(range(len(needed))))
        fewer = {as_set(rest): rest for rest in rests}
        found = ask.first(each for each in fewer if not ask.rules_out(each))
        if found is None:
            return needed
        needed = fewer[found]


def _cuts(low: int, high: int, most: int) -> list[int]:
    """Up to `most` numbers between the two, evenly spaced."""
    return sorted({low + (high - low) * part // (most + 1) for part in range(1, most + 1)} - {low})

"""Shrinks a script in few runs: by what the failing statement needs first, and by single steps last.

General reducers need hundreds of runs for a script of 100 lines, and a run of TensorFlow takes seconds.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from farm.shrink import rewrites
from farm.shrink.literals import describing, literals_in
from farm.shrink.pruning import effects, pruned, unused
from farm.shrink.rewrites import Step
from farm.shrink.script import Script

T = TypeVar("T")
Offer = Callable[[Script, Collection[int]], Iterable[Step]]


class Trials(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def failing(self) -> Collection[int]:
        """The statements that led to the symptom in the last script that was accepted."""

    def first_accepted(self, scripts: Sequence[Script]) -> Script | None:
        """Runs them side by side. The one that is returned is the new best."""

    def output_of(self, script: Script) -> str: ...


class Reducer:
    def __init__(self, script: Script, trials: Trials, *, has_own_check: bool, careful: bool) -> None:
        """`has_own_check`: the failing statement is the script's own check, so it stays as it is.

        With `careful`, only code that the check does not depend on is removed.
        """
        self.best, self._trials, self._careful = script, trials, careful
        self._protected = tuple(trials.failing)[-1:] if has_own_check else ()
        self._undefined, self._seen = script.undefined, {script.code}
        self._failed: set[tuple[object, ...]] = set()
        self._idle = set(unused(script))  # definitions that stay, although nothing uses them

    def shrink(self) -> Script:
        self._drop_effects()
        before = None
        while not self._careful and self.best is not before:
            is_first, before = before is None, self.best
            self._in_groups(rewrites.unwrappings)
            self._one_by_one(rewrites.inlined_calls, must_shrink=False)
            if self.best is not before or is_first:
                self._use_literals()
            self._one_by_one(
                lambda *given: [*rewrites.deletions(*given), *rewrites.parts_in_place_of_wholes(*given)]
            )
            self._in_groups(rewrites.fewer_arguments)
        if not self._careful:
            self._in_groups(rewrites.smaller_numbers)
            self._one_by_one(rewrites.halved_numbers, must_shrink=False)
            self._inline_variables()
        return self.best

    def _is_worth_a_run(self, script: Script) -> bool:
        has_failure = all(each in script.nodes for each in tuple(self._trials.failing)[-1:])
        return (
            script.code not in self._seen
            and has_failure
            and script.undefined <= self._undefined
            and script.compiles
        )

    def _first(self, scripts: Sequence[Script]) -> Script | None:
        codes = [each.code for each in scripts]
        worthy = [
            each
            for place, each in enumerate(scripts)
            if codes.index(each.code) == place and self._is_worth_a_run(each)
        ]
        accepted = self._trials.first_accepted(worthy) if worthy else None
        self._seen |= {each.code for each in worthy}
        self.best = accepted or self.best
        return accepted

    def _tidied(self, script: Script) -> Script:
        return pruned(script, [*effects(script), *self._idle], self._trials.failing)

    def _applied(self, steps: Iterable[Step]) -> Script:
        changes = {node: rewrite for step in steps for node, rewrite in step.rewrites.items()}
        return self._tidied(self.best.rewritten(changes))

    def _drop_effects(self) -> None:
        """Most scripts need none of them, or only a few, which halving finds."""
        start, failing = self.best, self._trials.failing
        kept = sorted({*effects(start), *self._idle} - {*failing}, key=_order(start))

        def without(group: Collection[int]) -> Script:
            return pruned(start, [each for each in kept if each not in group], failing, careful=self._careful)

        groups = [list(kept)]
        while groups:
            batch, groups = groups[: self._trials.width], groups[self._trials.width :]
            scripts = list(map(without, batch))
            accepted = self._first(scripts)
            for place, (group, script) in enumerate(zip(batch, scripts, strict=True)):
                if script is accepted or script.code == self.best.code:
                    kept = [each for each in kept if each not in group]
                    if script is accepted:
                        groups[:0] = batch[place + 1 :]
                        break
                else:
                    groups += _halves(group)[::-1]
        self._idle &= {*kept}

    def _in_groups(self, offer: Offer) -> None:
        """For steps of which most succeed. All are tried at once, and a group that fails is split."""
        steps = self._fresh(offer(self.best, self._protected))
        groups = [steps] if steps else []
        while groups := [
            kept
            for group in groups
            if (kept := [s for s in group if s.rewrites.keys() <= self.best.nodes.keys()])
        ]:
            if len(groups) == 1 and self._trials.width > 1:  # a free core may as well start on the first half
                batch, groups = [groups[0], *_halves(groups[0])[:1]], []
                overlaps = True
            else:
                batch, groups, overlaps = groups[: self._trials.width], groups[self._trials.width :], False
            scripts = list(map(self._applied, batch))
            accepted = self._first(scripts)
            for place, (group, script) in enumerate(zip(batch, scripts, strict=True)):
                if script is accepted:
                    self._failed |= {step.key for step in group}
                    groups[:0] = [] if overlaps else batch[place + 1 :]
                    break
                self._failed |= {group[0].key} if len(group) == 1 else set()
                groups += _halves(group)[1:] if overlaps and not place else _halves(group)

    def _one_by_one(self, offer: Offer, *, must_shrink: bool = True) -> None:
        """For steps of which most fail. The one that would save the most is tried first."""
        while batch := list(self._promising(offer, must_shrink))[: self._trials.width]:
            accepted = self._first([script for _, script in batch])
            for step, script in batch:
                self._failed.add(step.key)
                if script is accepted:
                    break

    def _promising(self, offer: Offer, must_shrink: bool) -> Iterator[tuple[Step, Script]]:
        results = [(step, self._applied([step])) for step in self._fresh(offer(self.best, self._protected))]
        for step, script in sorted(results, key=lambda pair: pair[1].size):
            if self._is_worth_a_run(script) and (script.size < self.best.size or not must_shrink):
                yield step, script

    def _fresh(self, steps: Iterable[Step]) -> list[Step]:
        return [step for step in steps if step.key not in self._failed]

    def _use_literals(self) -> None:
        if probe := describing(self.best):
            values = literals_in(self._trials.output_of(probe), self.best)
            self._one_by_one(lambda script, _: rewrites.literal_values(script, values))

    def _inline_variables(self) -> None:
        """These seldom fail, and each changes the others, so they are made in turn and run together."""
        script, failing = self.best, tuple(self._trials.failing)[-1:]
        while steps := [
            step
            for step in rewrites.inlined_variables(script, ())
            if all(each in script.rewritten(step.rewrites).nodes for each in failing)
        ]:
            script = script.rewritten(steps[0].rewrites)
        if script is not self.best and not self._first([script]):
            self._one_by_one(rewrites.inlined_variables)


def _order(script: Script) -> Callable[[int], int]:
    places = {id(node): place for place, node in enumerate(script.statements)}
    return lambda number: places[id(script.nodes[number])]


def _halves(group: list[T]) -> list[list[T]]:
    middle = len(group) // 2
    return [group[:middle], group[middle:]] if middle else []

"""Shrinks a script in few runs: by what the failing statement needs first, and by single steps last.

General reducers need hundreds of runs for a script of 100 lines, and a run of TensorFlow takes seconds.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import takewhile

from farm.model.verdict import Likeness
from farm.search.minimise import Answers, minimise
from farm.shrink import rewrites
from farm.shrink.literals import describing, literal_values, literals_in
from farm.shrink.pruning import effects, pruned, unused
from farm.shrink.rewrites import Simplification
from farm.shrink.script import ScriptDraft, identity
from farm.shrink.trials import ShrinkTrials

_Offer = Callable[[ScriptDraft], Iterable[Simplification]]
_LONG_SCRIPT = 30  # statements
_MOST_RANKED = 8


class Reducer:
    def __init__(self, script: ScriptDraft, trials: ShrinkTrials) -> None:
        own_check = trials.failing[-1:] if trials.has_own_check else ()  # it stays as it is
        self.best, self._trials = ScriptDraft(script.tree, own_check), trials
        self._undefined, self._seen = script.undefined, {script.code}
        self._tried: set[tuple[object, ...]] = set()
        self._put_off: set[tuple[object, ...]] = set()  # steps that did not apply in this round
        self._idle = set(unused(script))  # definitions that stay, although nothing uses them

    def shrink(self) -> None:
        # With no release that must pass, a plain mistake could take the place of what the check depends on.
        careful = self._trials.has_own_check and not self._trials.good
        self._drop_effects(careful)
        if careful:
            return
        before = None
        while self.best is not before:
            is_first, before = before is None, self.best
            self._put_off.clear()
            self._in_groups(rewrites.unwrappings)
            self._one_by_one(rewrites.inlined_calls, must_shrink=False)
            if self.best is not before or is_first:
                self._use_literals()
            self._one_by_one(rewrites.removals)
            self._in_groups(rewrites.fewer_arguments)
        self._in_groups(rewrites.smaller_numbers)
        self._one_by_one(partial(rewrites.smaller_numbers, halved=True), must_shrink=False)
        self._inline_variables()

    def _has_failing_statement(self, script: ScriptDraft) -> bool:
        return all(each in script.nodes for each in self._trials.failing[-1:])

    def _is_worth_a_run(self, script: ScriptDraft) -> bool:
        is_new = script.code not in self._seen and self._has_failing_statement(script)
        return is_new and script.undefined <= self._undefined and script.compiles

    def _first(self, scripts: Iterable[ScriptDraft]) -> ScriptDraft | None:
        """Runs them side by side. The first that still shows the symptom is the new best."""
        worthy = []
        for script in filter(self._is_worth_a_run, scripts):
            self._seen.add(script.code)
            worthy.append(script)
        accepted = self._trials.first_accepted(worthy)
        self.best = accepted or self.best
        return accepted

    def _fewest(
        self, items: Sequence[int], script_with: Callable[[Collection[int]], ScriptDraft]
    ) -> list[int]:
        """The items that the symptom needs. The script with only these becomes the best."""

        def try_all(sets: Sequence[frozenset[int]]) -> list[Likeness]:
            scripts = [script_with(each) for each in sets]
            self._first(takewhile(lambda script: script.code != self.best.code, scripts))
            return ["fail" if script.code == self.best.code else "pass" for script in scripts]

        return minimise(items, Answers(try_all, "fail", self._trials.width), frozenset)

    def _applied(self, script: ScriptDraft, steps: Iterable[Simplification]) -> ScriptDraft:
        script = script.rewritten({node: each for step in steps for node, each in step.rewrites.items()})
        return pruned(script, [*effects(script), *self._idle], self._trials.failing)

    def _drop_effects(self, careful: bool) -> None:
        """Most scripts need none of them, or only a few."""
        start, failing = self.best, self._trials.failing
        optional = {*effects(start), *self._idle} - {*failing}
        in_order = [each for each in map(identity, start.statements) if each in optional]
        script_with = partial(pruned, start, failing=failing, careful=careful)
        needed = self._fewest(in_order, script_with)
        self._first([script_with(needed)])  # even if all are needed, it may lack unused names and docstrings
        self._idle &= {*needed}

    def _in_groups(self, offer: _Offer) -> None:
        """For steps of which most succeed. It looks for the few that must be left out."""
        start = self.best
        steps = [step for step in offer(start) if step.key not in self._tried]

        def without(left_out: Collection[int]) -> ScriptDraft:
            return self._applied(start, (step for place, step in enumerate(steps) if place not in left_out))

        self._fewest(range(len(steps)), without)
        self._tried |= {step.key for step in steps}

    def _one_by_one(self, offer: _Offer, *, must_shrink: bool = True) -> None:
        """For steps of which most fail. The one that would save the most is tried first."""
        while batch := self._promising(offer, must_shrink):
            accepted = self._first(script for _, script in batch)
            for step, script in batch:
                self._tried.add(step.key)
                if script is accepted:
                    break

    def _promising(self, offer: _Offer, must_shrink: bool) -> list[tuple[Simplification, ScriptDraft]]:
        """The next batch. To rank a step means to apply it, so a long script gets only some of them ranked.

        Those are the last ones: they are the nearest to the failure, and can make the most lines needless.
        """
        is_long = len(self.best.statements) > _LONG_SCRIPT
        left_out = self._tried | self._put_off if is_long else self._tried
        steps = [step for step in offer(self.best) if step.key not in left_out]
        if is_long:
            places = {each: place for place, each in enumerate(self.best.in_order)}
            steps.sort(key=lambda step: -max(places.get(each, 0) for each in step.rewrites))
        found = []
        for step in steps:
            script = self._applied(self.best, [step])
            if (script.size < self.best.size or not must_shrink) and self._is_worth_a_run(script):
                found.append((step, script))
            elif is_long:
                self._put_off.add(step.key)
            if is_long and len(found) >= max(_MOST_RANKED, self._trials.width):
                break
        return sorted(found, key=lambda pair: pair[1].size)[: self._trials.width]

    def _use_literals(self) -> None:
        if printing := describing(self.best):
            literals = literals_in(self._trials.output_of(printing), self.best)
            self._one_by_one(partial(literal_values, literals))

    def _inline_variables(self) -> None:
        """These seldom fail, and each changes the others, so they are made in turn and run together."""
        script = self.best
        while True:
            results = (script.rewritten(step.rewrites) for step in rewrites.inlined_variables(script))
            simpler = next(filter(self._has_failing_statement, results), None)
            if simpler is None:
                break
            script = simpler
        if script is not self.best and not self._first([script]):
            self._one_by_one(rewrites.inlined_variables)

"""Finds where a symptom appears or disappears. It turns what each step needs into runs."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from farm.model.errors import SetupError
from farm.model.finding import Finding, Phase
from farm.search.axis import Lines
from farm.search.forecast import Guess
from farm.search.planner import Wanted
from farm.search.probe import Probe
from farm.search.step import Need, Question, Stage, Step
from farm.search.verdicts.absence import spread
from farm.search.verdicts.boundaries import outward
from farm.search.verdicts.evidence import DECISIVE, Evidence, View
from farm.search.verdicts.finding import conclude
from farm.search.verdicts.forks import Order
from farm.search.verdicts.odds import DOUBT, MOST_RUNS

_PHASES: dict[Stage, Phase] = {
    Stage.NARROWING: "searching",
    Stage.CONFIRMING: "confirming",
    Stage.FURTHER: "searching",
    Stage.PATCHES: "patches",
    Stage.NIGHTLIES: "nightlies",
    Stage.RULING_OUT: "confirming",
}
_MOST_GUESSED_STEPS = 16
_IDLE_TO_SURVEY = 4  # cores
_EARLY_RUNS = 4  # on both sides, they confirm a steady exception


@dataclass(frozen=True)
class Standing:
    """Where a search is, before its next runs."""

    view: View
    phase: Phase
    so_far: Finding  # of the main line
    is_settled: bool  # whether it has transitions, and all are confirmed
    forecast: Wanted  # how many more runs each version will probably get, after the next ones
    to_build: list[str]  # versions that are needed later, one for each core that the next runs leave idle
    # To be called when some of the next runs have ended: the versions that follow however the others end.
    needed_anyway: Callable[[], list[str]]


def search(
    blank: Finding,
    lines: Lines,
    probe: Probe,
    question: Question,
    watch: Callable[[Standing], None] | None = None,
) -> Finding:
    """Fills in `blank`, which names the scenario, the axis and the device."""
    question = replace(question, reported=question.reported if question.reported in lines.versions else None)
    evidence = Evidence(probe, lines, learn=question.learn, reported=question.reported)
    while (step := Step(lines, probe, question, evidence)).need:
        turn = _Turn(step, step.need)
        fresh, forks = turn.orders()
        if watch:
            so_far = conclude(blank, lines, [("main", step.main)], step.view, evidence.order)
            is_settled = step.need.stage >= Stage.FURTHER and so_far.conclusion == "changes"
            now, phase = turn.added_by(fresh, forks), _PHASES[step.need.stage]
            ahead = turn.to_build(now), partial(_needed_anyway, step, evidence)
            watch(Standing(step.view, phase, so_far, is_settled, turn.later(now), *ahead))
        evidence.gather(fresh, forks)
    return conclude(blank, lines, list(step.searched()), step.view, evidence.order)


def _needed_anyway(step: Step, evidence: Evidence) -> list[str]:
    """Gaps are narrowed side by side, and the next version in one does not depend on the runs in another."""
    if not step.need or step.need.stage != Stage.NARROWING:
        return []
    try:
        partly = Step(step.lines, step.probe, step.question, evidence.with_stored(step.need.more))
    except SetupError:  # the other runs may still show that the script can pass
        return []
    running = step.need.more.keys() - partly.view.seen.keys()
    if not (running and partly.need and running <= partly.need.more.keys()):
        return []
    return [version for version in partly.need.more if version not in running]


class _Turn:
    """The runs that go side by side."""

    def __init__(self, step: Step, need: Need) -> None:
        self._step, self._need, self._view = step, need, step.view
        self._width, self._ready = step.probe.width, cache(step.probe.ready)

    @cached_property
    def forecast(self) -> list[Need]:
        """The needs from this one on, if each run ends as its neighbours suggest."""
        step, needs = self._step, [self._need]
        if not self._view.seen:
            return needs
        guess, question = (
            Guess.after(self._view, step.lines, self._ready),
            replace(step.question, thrifty=True),
        )
        evidence = Evidence(guess, step.lines, learn=question.learn, reported=question.reported)
        with suppress(SetupError):
            while len(needs) < _MOST_GUESSED_STEPS:
                evidence.gather(
                    {each: len(guess.known(each)) + runs for each, runs in needs[-1].more.items()}
                )
                if not (need := Step(step.lines, guess, question, evidence).need):
                    break
                needs.append(need)
        return needs

    @cached_property
    def more(self) -> Wanted:
        """What is needed now, and for the cores that this leaves idle, what will be needed later."""
        more = Counter(self._need.more) | Counter(dict.fromkeys(self._sure_sides(), 2))
        if more.total() < self._width and not self._forks(more):
            fill = self._against_luck if self._view.odds.flaky else self._for_idle_cores
            for version, runs in fill(self._width - more.total()):
                more[version] += min(runs, self._width - more.total())
        return +more

    def _sure_sides(self) -> list[str]:
        """The last version in a gap is a side of the change whatever it shows, and so will be repeated."""
        step, odds = self._step, self._view.odds
        if self._width == 1 or odds.flaky or odds.highest_rate < 1:  # forked runs may repeat a crash
            return []
        last = (step.main[each.low + 1] for each in step.changes if each.high - each.low == 2)
        return [version for version in last if version in self._need.more and version not in self._view.seen]

    def _against_luck(self, idle: int) -> Iterator[tuple[str, int]]:
        """Beside each change of a flaky symptom, the first versions that may still be affected."""
        step = self._step
        if idle < _IDLE_TO_SURVEY:
            return
        chances = (outward(step.main, each, self._view) for each in step.changes if each.change != "changed")
        doubtful = (
            [v for v, chance in each.items() if chance > DOUBT and self._ready(v)][:3] for each in chances
        )
        versions = [version for each in doubtful for version in each if self._view.runs(version) < MOST_RUNS]
        yield from ((version, math.ceil(idle / len(versions))) for version in versions)

    def _for_idle_cores(self, idle: int) -> Iterator[tuple[str, int]]:
        step, stage = self._step, self._need.stage
        landmarks, tried = step.lines.landmarks, {*self._view.seen, *self._need.more}
        if stage > Stage.NARROWING:
            for need in self.forecast[1:]:
                for version, runs in need.more.items():
                    # A build would delay the main line's answer.
                    if (stage > Stage.CONFIRMING or self._ready(version)) and not self._forks(
                        {version: runs}
                    ):
                        tried.add(version)
                        yield version, runs
        if idle >= _IDLE_TO_SURVEY and stage <= Stage.FURTHER:
            built = [each for each in spread(landmarks) if each in tried or self._ready(each)]
            # A few neighbours would only take the place of the checks that are far from each other.
            if 2 * len(built) >= len(landmarks):
                yield from ((version, step.question.repeat) for version in built if version not in tried)
                tried.update(built)
        if idle >= _IDLE_TO_SURVEY and stage == Stage.NARROWING:
            yield from self._early_repeats(tried)

    def _early_repeats(self, tried: set[str]) -> Iterator[tuple[str, int]]:
        """If these runs close a gap, repeat each version that may turn out to be a side of its change."""
        view, gaps = self._view, (self._step.main[each.low : each.high + 1] for each in self._step.changes)
        sides = dict.fromkeys(version for gap in gaps if tried.issuperset(gap) for version in gap)
        usable = [each for each in sides if each in self._need.more or self._ready(each)]
        for runs in range(1, _EARLY_RUNS):
            for version in usable:
                if view.state(version) in (None, *DECISIVE) and view.runs(version) <= runs:
                    yield version, 1

    def orders(self) -> tuple[Wanted, dict[str, Order]]:
        """The total of fresh runs for each version, and the forked runs."""
        forks = self._forks(self._need.more)
        # While forks are calibrated, the repeats that they may replace have to wait.
        replaced = forks if self._view.forks.are_calibrated or not forks else self._repeats(self._need.more)
        fresh = (version for version in self.more if version not in replaced)
        return {version: self._step.fresh(version) + self.more[version] for version in fresh}, forks

    def added_by(self, fresh: Wanted, forks: dict[str, Order]) -> Counter[str]:
        now = Counter({version: total - self._step.fresh(version) for version, total in fresh.items()})
        now.update(
            {each: order.total - len(self._view.seen[each].tally.forks) for each, order in forks.items()}
        )
        return now

    def later(self, now: Counter[str]) -> Wanted:
        """The runs that will probably follow these."""
        return sum((Counter(need.more) for need in self.forecast), Counter[str]()) - now

    def to_build(self, now: Counter[str]) -> list[str]:
        """Only while a steady symptom is confirmed: before, it is not known what comes next."""
        if self._need.stage != Stage.CONFIRMING or self._view.odds.flaky:
            return []
        unbuilt = [version for version in self.later(now) if version not in now and not self._ready(version)]
        return unbuilt[: max(0, self._width - now.total())]

    def _repeats(self, more: Wanted) -> list[str]:
        step = self._step
        if self._need.must_be_fresh or not step.question.forks:
            return []
        states = {version: self._view.state(version) for version in more}
        return [v for v in more if states[v] in ("pass", "fail") and step.fresh(v) >= step.question.repeat]

    def _forks(self, more: Wanted) -> dict[str, Order]:
        seen, forks, repeats = self._view.seen, self._view.forks, self._repeats(more)
        failing = [version for version in seen if seen[version].tally.failures]
        if not repeats or not failing:
            return {}
        if forks.are_calibrated:
            orders = {each: forks.in_place_of(more[each], seen[each].tally, self._width) for each in repeats}
        else:
            place = self._step.lines.versions.index
            nearest = min(failing, key=lambda each: abs(place(each) - place(repeats[0])))
            orders = {nearest: forks.calibration(seen[nearest].tally, self._width)}
        return {version: order for version, order in orders.items() if order}

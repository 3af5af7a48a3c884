"""The judge that tells environments apart by a measurement."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from farm.execution.plans import Request
from farm.model.cell import Lock
from farm.model.digest import digest
from farm.model.errors import could_not_run
from farm.model.finding import Finding
from farm.model.units import count
from farm.model.verdict import Likeness
from farm.oracles.timing import Metric
from farm.search.axis import Axis
from farm.search.evidence import Boundary, Evidence, Line, Need, State
from farm.search.judge import Difference, Judge, NoDifference, TimedDifference
from farm.search.timings.finding import direction, fill, in_words, with_interval
from farm.search.timings.rounds import (
    Budget,
    Rounds,
    Sample,
    are_far_apart,
    likeness,
    nearest_end,
    quick_likeness,
    settle,
)
from farm.search.timings.sampler import START_SECONDS, Sampler, interrupted_series, new_series
from farm.search.timings.statistics import FEWEST_ROUNDS, ROUNDS_WITHIN_LOAD
from farm.search.timings.steps import Shape, is_answered, next_round, required_versions, shape_of, spaced

_ENDS = ("good", "bad")


def _rough_answer(rounds: Rounds, sample: Sample) -> Likeness | None:
    if sample.value is None and sample.signature and sample.signature.kind == "exception":
        return "other"
    return nearest_end(rounds, _ENDS, sample.value)


@dataclass(frozen=True)
class TimingJudge(Judge):
    metric: Metric
    threshold: float
    budget: Budget

    def evidence(self, axis: Axis) -> Evidence:
        runner = self.runner
        key = digest(self.metric.name, self.threshold, axis.name, axis.base, axis.versions, axis.survey)
        kind = f"bisect-{key[:8]}"
        series = None if runner.environments.settings.rerun else interrupted_series(runner, kind)
        sampler = Sampler(runner, axis.target, series or new_series(kind))
        return TimingEvidence(self, axis, sampler)

    def compare(self, good: Lock, bad: Lock, *, any_failure: bool = False) -> Difference | NoDifference:
        locks = {"good": good, "bad": bad}
        sampler, rounds = self._start_comparing(locks)

        def more() -> bool:
            return self.budget.allows(sampler.seconds, rounds.total, answered=False)

        (seen,) = settle([rounds], [_ENDS], more)[0].values()

        def check(name: str) -> None:
            if rounds.untestable(name) and (last := rounds.failures(name)[-1]).verdict == "error":
                raise could_not_run(locks[name].cell.label, last.reason)

        counted: set[str] = set()  # against the budget

        def side_by_side(once: Sequence[Lock], repeatedly: Sequence[Lock]) -> set[Likeness | None]:
            """The answers of runs that are not timed alone, where the ends are far enough apart for that."""
            if not (are_far_apart(rounds, _ENDS) and more()):
                return {None}
            wanted = [*((mix, 1) for mix in once), *((mix, FEWEST_ROUNDS) for mix in repeatedly)]
            found = self.runner.run([Request(self.runner.scenario, *each) for each in wanted])
            made = (each.run.outcome.wall_s for own in found for each in own if each.run.id not in counted)
            sampler.seconds += sum(wall + START_SECONDS for wall in made if wall)
            counted.update(each.run.id for own in found for each in own)
            return {_rough_answer(rounds, sampler.sample(each, self.metric)) for own in found for each in own}

        def like(mix: Lock, quickly: bool = False) -> Likeness:
            rough, *others = side_by_side([mix], ()) if quickly else side_by_side((), [mix])
            if rough and not others:
                return rough
            locks[mix.digest] = mix
            answer = (quick_likeness if quickly else likeness)(rounds, _ENDS, mix.digest, more)
            check(mix.digest)
            return answer

        for side in filter(rounds.untestable, _ENDS):
            check(side)
            return NoDifference(f"the {side} environment has no value: {rounds.failures(side)[-1].reason}")
        if seen.answer == "same":
            return NoDifference(f"the two are within {self.threshold * 100:g}% of each other", proven=True)
        if seen.answer == "unknown":
            so_far = f"{in_words(seen, self.metric)} in {count(seen.rounds, 'round')}"
            return NoDifference(f"the bad environment was {so_far}, which needs more samples: raise --budget")
        return Difference(
            f"{self.symptom}: {with_interval(seen, self.metric)}",
            like,
            like,
            graded=True,
            cured="performs like the good one",
            prepare=side_by_side,
            width=self.runner.width,
            quickly_like=partial(like, quickly=True),
            timed=TimedDifference(self.runner, self.metric, (seen.ratio, *(seen.interval or ()))),
        )

    def _start_comparing(self, locks: Mapping[str, Lock]) -> tuple[Sampler, Rounds]:
        sampler = Sampler(self.runner, locks.__getitem__, new_series("blame"))
        return sampler, Rounds(sampler.take(self.metric), self.threshold, comparisons=1)

    def measured_beside(self, good: Lock, other: Lock) -> str:
        _, rounds = self._start_comparing({"good": good, "bad": other})
        (seen,) = settle([rounds], [_ENDS], lambda: rounds.total < 2 * ROUNDS_WITHIN_LOAD)[0].values()
        if seen.rounds < FEWEST_ROUNDS:
            return ""
        if seen.answer == "same":
            return f"the same to within {self.threshold * 100:g}%"
        return with_interval(seen, self.metric)

    @property
    def symptom(self) -> str:
        return f"{self.metric.name}{', where higher is better' if self.metric.higher_is_better else ''}"


class TimingEvidence(Evidence):
    """A need is one round: one more sample of each of its versions."""

    goes_in_rounds = True

    def __init__(self, judge: TimingJudge, axis: Axis, sampler: Sampler) -> None:
        super().__init__(judge.runner, axis, judge.symptom)
        self._judge, self._sampler, self.fewest_runs = judge, sampler, 1
        self._rounds = Rounds(sampler.take(judge.metric), judge.threshold, len(axis.versions) - 1)
        self._shapes: dict[tuple[str, ...], Shape] = {}  # of the lines, since the last round
        self._required = required_versions(axis)

    def gather(self, need: Need) -> None:
        versions = sorted(need.runs, key=self.axis.place.__getitem__)
        with self.runner.progress.doing(
            f"timing {', '.join(versions)} ({self._sampler.seconds:.0f} s so far)"
        ):
            self._rounds.play(versions)
        self._shapes.clear()

    def runs(self, version: str) -> int:
        return len(self._rounds.samples.get(version, ()))

    def state(self, version: str) -> State | None:
        if not self.runs(version):
            return None
        return "pass" if self._rounds.values(version) and not self._rounds.untestable(version) else "skip"

    def _shape(self, line: Sequence[str]) -> Shape:
        if tuple(line) not in self._shapes:
            self._shapes[tuple(line)] = shape_of(line, self._rounds)
        return self._shapes[tuple(line)]

    def boundaries(self, line: Sequence[str]) -> list[Boundary]:
        return [
            Boundary(line.index(before), line.index(after), direction(seen, self._judge.metric))
            for (before, after), seen in self._shape(line).steps.items()
        ]

    def must_search(self, branch: Sequence[str]) -> bool:
        return not self._required.isdisjoint(branch)

    def first_needs(self) -> Iterator[Need]:
        """Two versions are compared only within a round, so each line makes its own start."""
        yield from ()

    def needs(self, line: Line) -> Iterator[Need]:
        versions, shape = line.versions, self._shape(line.versions)
        first = {versions[0], versions[-1], *self._required.intersection(versions)}
        if line.landmarks:
            first.update(spaced(versions))
        if all(map(self.runs, first)) or (line.name == "main" and shape.tested):
            wanted, is_required = next_round(shape, self._rounds), False
        else:
            wanted = first
            is_required = not all(map(self.runs, first & self._required))
        if is_required or self._can_afford(len(wanted)):
            yield Need("narrowing", {version: self.runs(version) + 1 for version in wanted})

    def _can_afford(self, samples: int) -> bool:
        """A round can take a minute, so it is counted in advance."""
        total = self._rounds.total
        seconds = self._sampler.seconds * (1 + samples / max(total, 1))
        return self._judge.budget.allows(seconds, total, answered=is_answered(list(self._shapes.values())))

    def finding(self, lines: Sequence[Line]) -> Finding:
        shapes = [(line.name, self._shape(line.versions)) for line in lines]
        finding = fill(self.blank, self._judge.metric, self._rounds, shapes)
        for point in finding.points:
            if point.verdict == "error":
                raise could_not_run(point.version, point.reason)
        untimed = [line.versions[-1] for line in lines if not self.runs(line.versions[-1])]
        if untimed and finding.conclusion == "never":
            finding = replace(finding, conclusion="inconclusive")
        notes = (f"The budget ended before {version} was timed: raise --budget." for version in untimed)
        return replace(finding, notes=(*finding.notes, *notes))

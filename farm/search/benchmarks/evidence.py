"""The samples of all the benchmarks of a suite. One run gives a sample of each that still needs one."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from farm.execution.runner import Runner
from farm.model.bench import BENCH_SERIES, BenchChange
from farm.model.digest import digest
from farm.model.finding import Finding
from farm.model.units import count
from farm.oracles.timing import Metric
from farm.search.axis import Axis
from farm.search.benchmarks.gaps import gaps_of
from farm.search.benchmarks.history import BenchHistory
from farm.search.benchmarks.rounds import FIRST_ROUNDS, ROUNDS_FOR_A_CHANGE, Patience, SuiteNoise, SuiteRounds
from farm.search.benchmarks.runs import SuiteRuns
from farm.search.evidence import Boundary, Evidence, Line, Need, State
from farm.search.timings.finding import fill
from farm.search.timings.sampler import interrupted_series, new_series
from farm.search.timings.steps import required_versions, spaced

MOST_IN_A_RUN = 250  # so that the runs of one round are close in time, and an interruption loses little
# The default budget has two parts. Each ends after so many seconds or, for a large suite, after so many
# times as long as the first rounds took.
_DEFAULT_BUDGET: tuple[tuple[Patience, float, float], ...] = (("by size", 360, 2.4), ("large", 600, 6))
TURNS_WHEN_NOISY = 12
_MOST_NOTES = 10


@dataclass(frozen=True)
class BenchRules:
    threshold: float
    seconds: float | None = None  # from --budget
    higher_is_better: bool = False
    lines: int = 1  # how many searches share the error rate


class BenchEvidence(Evidence):
    """A need is one round, with the benchmarks that each version is to measure."""

    goes_in_rounds = True

    def __init__(self, runner: Runner, axis: Axis, rules: BenchRules) -> None:
        super().__init__(runner, axis, "a change of a benchmark")
        self._rules, self._fewest, self.fewest_runs = rules, max(runner.repeat, FIRST_ROUNDS), 1
        key = digest(
            runner.scenario.choice, rules.threshold, axis.name, axis.base, axis.versions, axis.survey
        )
        kind = BENCH_SERIES + key[:8]
        series = None if runner.environments.settings.rerun else interrupted_series(runner, kind)
        self.suite = SuiteRuns(runner, axis.target, series or new_series(kind))
        self.histories: dict[str, BenchHistory] = {}
        self._noise = SuiteNoise()
        self._turns: dict[str, int] = {}
        self._first_seconds = 0.0  # what the rounds took that no budget limits, once they are done
        self._random = random.Random(0)
        self._required = required_versions(axis)

    def runs(self, version: str) -> int:
        return self._turns.get(version, 0)

    def state(self, version: str) -> State | None:
        if version not in self.suite.listings:
            return None
        return "pass" if self.suite.listings[version].benchmarks else "skip"

    def must_search(self, branch: Sequence[str]) -> bool:
        return not self._required.isdisjoint(branch)

    def first_needs(self) -> Iterator[Need]:
        yield from ()

    def boundaries(self, line: Sequence[str]) -> list[Boundary]:
        if self.axis.survey == "all" and not self.axis.patches:  # there is no other line to choose
            return []
        places = {(each.before, each.after): each.change for each in self.changes(line)}
        return [
            Boundary(line.index(before), line.index(after), "introduced" if change == "fails" else change)
            for (before, after), change in places.items()
        ]

    def changes(self, line: Sequence[str]) -> list[BenchChange]:
        """The regressions first, and the largest first."""
        found = (change for history in self.histories.values() for change in history.changes(line))
        return sorted(found, key=lambda each: each.rank)

    def needs(self, line: Line) -> Iterator[Need]:
        versions = line.versions
        first = {versions[0], versions[-1], *self._required.intersection(versions)}
        first.update(spaced(versions) if line.landmarks else ())
        if unlisted := first - self.suite.listings.keys():
            yield Need("narrowing", {version: self.runs(version) + 1 for version in unlisted})
            return
        wanted = {name: own.unsampled(versions, first, self._fewest) for name, own in self.histories.items()}
        if any(wanted.values()):
            self._first_seconds = 0
        elif patience := self._patience():
            wanted = {name: own.undecided(versions, patience) for name, own in self.histories.items()}
        names = sorted(filter(wanted.get, wanted), key=lambda name: self.histories[name].most_rounds)
        only: dict[str, set[str]] = {}
        for name in names[:MOST_IN_A_RUN]:
            for version in wanted[name]:
                only.setdefault(version, set()).add(name)
        if only:
            runs = {version: self.runs(version) + 1 for version in only}
            yield Need("narrowing", runs, {version: frozenset(own) for version, own in only.items()})

    def _patience(self) -> Patience | None:
        """None once the budget is spent. A user who gives a budget wants it used on whatever is undecided."""
        spent = self.suite.seconds
        if self._rules.seconds:
            return "all" if spent < self._rules.seconds else None
        self._first_seconds = self._first_seconds or spent
        for patience, seconds, times in _DEFAULT_BUDGET:
            if spent < max(seconds, times * self._first_seconds):
                return patience
        return None

    def gather(self, need: Need) -> None:
        versions = sorted(need.runs, key=self.axis.place.__getitem__)
        self._turns |= need.runs
        if unlisted := [version for version in versions if version not in self.suite.listings]:
            with self.runner.progress.doing("finding the benchmarks"):
                self._list(unlisted)
        if self._random.random() < 0.5:
            versions.reverse()
        samples, present = {}, {}
        for version in filter(need.only.get, versions):
            listing = self.suite.listings[version]
            wanted = [own.measured for name, own in self.histories.items() if name in need.only[version]]
            samples[version] = {
                each.name: listing.without(each) for each in wanted if each.name not in listing.benchmarks
            }
            if own := [each for each in wanted if each.name in listing.benchmarks]:
                present[version] = own
        names = {name for own in need.only.values() for name in own}
        rounds = min((self.histories[name].most_rounds for name in names), default=0)
        turns = TURNS_WHEN_NOISY if rounds >= ROUNDS_FOR_A_CHANGE else 1
        is_a_first_look = rounds < FIRST_ROUNDS  # a change is confirmed only with the whole warm-up
        if present:
            with self.runner.progress.doing(
                f"timing {count(len(names), 'benchmark')} on {', '.join(present)}"
            ):
                for version, taken in self.suite.take(present, turns, is_a_first_look).items():
                    samples[version] |= taken
        for name in names:
            self.histories[name].add({version: own[name] for version, own in samples.items() if name in own})
        self._noise.learn(each.rounds for each in self.histories.values())

    def _list(self, versions: Sequence[str]) -> None:
        self.suite.list_benchmarks(versions)
        listings = (self.suite.listings[version] for version in reversed(versions))
        new = {
            name: each
            for own in listings
            for name, each in own.benchmarks.items()
            if name not in self.histories
        }
        pairs = max(1, len(self.axis.versions) - 1) * self._rules.lines
        self._noise.comparisons = len(self.histories.keys() | new) * pairs
        for name, measured in new.items():
            rounds = SuiteRounds(self._rules.threshold, self._noise, measured.unit)
            self.histories[name] = BenchHistory(
                measured, Metric.of(measured, self._rules.higher_is_better), rounds
            )

    def worst(self, lines: Sequence[Line]) -> BenchHistory | None:
        """The benchmark with the largest slowdown, else with the largest gain, else the first."""
        changes = [each for line in lines for each in self.changes(line.versions) if each.ratio]
        changes.sort(key=lambda each: each.rank)
        if changes:
            return self.histories[changes[0].name]
        return next(iter(self.histories.values()), None)

    def finding(self, lines: Sequence[Line]) -> Finding:
        """For `farm bisect`, which follows one metric. The changes of the other benchmarks are notes."""
        gaps = [gap for line in lines for gap in gaps_of(self.histories, self.suite, line.versions)]
        worst = self.worst(lines)
        if worst is None:
            return self.blank.with_gaps(gaps)
        shapes = [(line.name, worst.shape(line.versions)) for line in lines]
        finding = fill(replace(self.blank, symptom=worst.metric.name), worst.metric, worst.rounds, shapes)
        changes = [each for line in lines for each in self.changes(line.versions)]
        others = [each for each in changes if each.name != worst.metric.name or not each.ratio]
        notes = [each.in_brief for each in others[:_MOST_NOTES]]
        if len(self.histories) > 1:
            every = f"This is one of {len(self.histories)} benchmarks, all of which were searched."
            notes.append(f"{every} `farm bench` shows them all." if changes else every)
        if others and finding.conclusion == "never":
            finding = replace(finding, conclusion="inconclusive", notes=())
        return replace(finding, notes=(*notes, *finding.notes)).with_gaps(gaps)

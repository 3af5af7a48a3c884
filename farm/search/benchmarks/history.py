"""One benchmark along the versions: which of them it still needs, and what its samples show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

from farm.model.bench import BenchChange, Benchmark, Timing
from farm.model.run import Measured
from farm.oracles.timing import Metric
from farm.search.benchmarks.rounds import Patience, SuiteRounds
from farm.search.benchmarks.runs import BenchSample
from farm.search.timings.finding import direction
from farm.search.timings.rounds import Compared, Pair
from farm.search.timings.statistics import FEWEST_ROUNDS, summarize
from farm.search.timings.steps import Shape, next_round, shape_of

_TRIMMED_FROM = 5  # samples. With fewer, one outlier would move the trimmed mean, so the median is shown


class BenchHistory:
    def __init__(self, measured: Measured, metric: Metric, rounds: SuiteRounds) -> None:
        self.measured, self.metric, self.rounds = measured, metric, rounds
        self._samples: dict[str, list[BenchSample]] = {}
        self._shapes: dict[tuple[str, ...], Shape] = {}
        self._has_ratios = True  # False once a value is zero or less, as a count of errors can be

    def add(self, samples: Mapping[str, BenchSample]) -> None:
        """One round."""
        for version, sample in samples.items():
            self._samples.setdefault(version, []).append(sample)
            self._has_ratios &= sample.value is None or 1e-100 < sample.value < 1e100
        # Without ratios, the rounds only keep track of which versions have a value.
        flat = {v: each if each.value is None else replace(each, value=1) for v, each in samples.items()}
        self.rounds.add(samples if self._has_ratios else flat)
        self._shapes.clear()

    def count(self, version: str) -> int:
        return len(self._samples.get(version, ()))

    @property
    def most_rounds(self) -> int:
        return max(map(len, self._samples.values()), default=0)

    def shape(self, line: Sequence[str]) -> Shape:
        if tuple(line) not in self._shapes:
            shape = shape_of(line, self.rounds)
            if not self._has_ratios:
                shape = replace(shape, pairs={}, spans={})
            self._shapes[tuple(line)] = shape
        return self._shapes[tuple(line)]

    def unsampled(self, line: Sequence[str], first: set[str], fewest: int) -> set[str]:
        """The versions that it needs whatever the budget is."""
        shape = self.shape(line)
        if not all(map(self.count, first)):
            return {each for each in first if not self.count(each) or each in shape.usable}
        if not self._has_ratios or len(shape.usable) == 1:
            fewest = max(fewest, FEWEST_ROUNDS)
        wanted = {version for version in shape.usable if self.count(version) < fewest}
        for version in set(shape.tested) - set(shape.usable):
            has_run = self._samples[version][-1].verdict == "fail" and self.count(version) == 1
            if has_run or not self.rounds.untestable(version):  # one failure may be bad luck
                wanted.add(version)
        return wanted

    def undecided(self, line: Sequence[str], patience: Patience) -> set[str]:
        """The versions that would decide what is still open, or locate a change."""
        shape = self.shape(line)
        compared = (shape.pairs | shape.spans).items()
        pairs = (pair for pair, seen in compared if self.rounds.is_worth_a_round(seen, patience))
        wanted = {version for pair in pairs for version in pair}
        if len(shape.tested) < len(line):
            further = next_round(shape, self.rounds)
            return further if not further.issubset(shape.tested) else wanted
        return wanted

    def benchmark(self, line: Sequence[str]) -> Benchmark:
        name, timings = self.measured.name, tuple(map(self.timing, line))
        function = name.partition("[" if "::" in name or name.startswith("test") else "(")[0]
        benchmark = Benchmark(name, function, self.metric.unit, timings, self.metric.higher_is_better)
        return replace(benchmark, undecided=tuple(self.open_pairs(line)))

    def timing(self, version: str) -> Timing:
        samples, values = self._samples.get(version, []), self._values(version)
        if not samples:
            return Timing(version, "untestable", reason="it was not run")
        last = next((each for each in reversed(samples) if each.value is None), None)
        often = f"in {len(samples) - len(values)} of {len(samples)} runs: " if values else ""
        reason = often + last.reason if last else ""
        if last and (not values or self.rounds.untestable(version)):
            timing = Timing(
                version, "skipped" if last.verdict == "skip" else "fails", reason=reason, run=last.run
            )
            if last.is_untestable or last.is_absent:
                return replace(timing, state="absent" if last.is_absent else "untestable")
            return timing
        value, interval = median(values), None
        if self._has_ratios and len(set(values)) > 1:
            typical, interval = summarize(values)
            value = typical if len(values) >= _TRIMMED_FROM else value
        return Timing(version, "measured", value, interval, len(values), reason, samples[0].run)

    def _values(self, version: str) -> list[float]:
        return [each.value for each in self._samples.get(version, ()) if each.value is not None]

    def changes(self, line: Sequence[str]) -> list[BenchChange]:
        shape = self.shape(line)
        found = list(self._failures(line))
        if not self._has_ratios:
            return found + list(self._exact_changes(shape))
        for pair, seen in (shape.steps | shape.drifts).items():
            if self._why_not_alike(pair):
                continue
            change = BenchChange(
                self.measured.name, direction(seen, self.metric), *pair, seen.ratio, seen.interval
            )
            change = replace(change, is_drift=pair in shape.drifts, untestable=self._untestable(shape, pair))
            if change.is_regression:
                change = replace(change, recovered_in=self._recovery(shape, pair, seen.change))
            found.append(change)
        return found

    def open_pairs(self, line: Sequence[str]) -> Compared:
        return self.shape(line).undecided

    def incomparable(self, line: Sequence[str]) -> Iterator[tuple[Pair, str]]:
        shape = self.shape(line)
        for pair in pairwise(shape.usable):
            if not self._has_ratios and any(len(set(self._values(version))) > 1 for version in pair):
                yield pair, "the value varies, and is not always above zero"
            elif why := self._why_not_alike(pair):
                yield pair, why

    def _why_not_alike(self, pair: Pair) -> str:
        old, new = ([each.measured for each in self._samples[version] if each.measured] for version in pair)
        if len({each.unit for each in (*old, *new)}) > 1:
            return "its unit changes"
        if self.metric.unit != "B":
            return ""
        if len({each.is_forked for each in (*old, *new)}) > 1:
            return "only one of the two can be forked after its import, which changes the peak"
        # The same TensorFlow had 58 or 106 MiB of them, by how its files had come into the page cache.
        mapped = median(each.mapped for each in new) - median(each.mapped for each in old)
        before, after = (median(self._values(version)) for version in pair)
        if (
            abs(after - before) > self.rounds.threshold * abs(min(before, after))
            and mapped / (after - before) > 1 / 2
        ):
            return "most of the difference is in mapped files, whose share depends on the system's cache"
        return ""

    def _untestable(self, shape: Shape, pair: Pair) -> tuple[str, ...]:
        return tuple(version for version in shape.between(pair) if version not in shape.usable)

    def _recovery(self, shape: Shape, pair: Pair, size: float) -> str | None:
        """A small gain after a large loss is no recovery. The value must come back to its earlier level."""
        sign, left = math.copysign(1, size), abs(size)
        gains = {after for (_, after), seen in (shape.steps | shape.drifts).items() if sign * seen.change < 0}
        for later in pairwise(shape.usable[shape.usable.index(pair[1]) :]):
            left += sign * shape.pairs[later].change
            if later[1] in gains and left < min(math.log1p(self.rounds.threshold), abs(size) / 2):
                return later[1]
        return None

    def _failures(self, line: Sequence[str]) -> Iterator[BenchChange]:
        ran = [each for each in map(self.timing, line) if each.state in ("measured", "fails")]
        for place, (before, after) in enumerate(pairwise(ran), 1):
            if (before.state, after.state) == ("measured", "fails"):
                pair = before.version, after.version
                recovered = next((each.version for each in ran[place:] if each.state == "measured"), None)
                change = BenchChange(self.measured.name, "fails", *pair, recovered_in=recovered)
                yield replace(
                    change, reason=after.reason, untestable=self._untestable(self.shape(line), pair)
                )

    def _exact_changes(self, shape: Shape) -> Iterator[BenchChange]:
        levels = [(version, set(self._values(version))) for version in shape.usable]
        steady = [(version, min(values)) for version, values in levels if len(values) == 1]
        sign = -1 if self.metric.higher_is_better else 1
        for place, ((before, old), (after, new)) in enumerate(pairwise(steady), 1):
            differs = abs(new - old) > self.rounds.threshold * min(abs(old), abs(new))
            if differs and not self._why_not_alike((before, after)):
                change = BenchChange(self.measured.name, "faster", before, after)
                change = replace(change, ratio=new / old if min(old, new) > 0 else None)
                if sign * (new - old) > 0:
                    back = (version for version, value in steady[place:] if sign * (value - old) <= 0)
                    change = replace(change, change="slower", recovered_in=next(back, None))
                yield change

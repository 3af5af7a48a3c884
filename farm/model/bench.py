"""The answer of `farm bench`: each benchmark on each version, and where it changes."""

import math
from dataclasses import dataclass
from typing import Literal

from farm.model.answers import BenchJson, json_of
from farm.model.explanation import Explanation
from farm.model.finding import Blame
from farm.model.gaps import Gap
from farm.model.run import Device, Place
from farm.model.units import factor

BENCH_SERIES = "bench-"  # starts the series of its timed runs
# "absent": the suite does not define it there. "untestable": the version could not be installed or run.
TimingState = Literal["measured", "fails", "skipped", "absent", "untestable"]


@dataclass(frozen=True)
class Timing:
    """One benchmark on one version."""

    version: str
    state: TimingState
    value: float | None = None  # the typical one of its samples
    interval: tuple[float, float] | None = None  # 95%, from three samples on
    samples: int = 0
    reason: str = ""  # why there is no value
    run: str = ""  # the id of a run that shows the state


@dataclass(frozen=True)
class Benchmark:
    """One function with one set of parameters, along the versions."""

    name: str  # such as "bench_core.Core.time_sum(size=1000)"
    function: str  # the same without its parameters
    unit: str  # "s", "B", or the text that a track_ function gives as its unit
    timings: tuple[Timing, ...]  # one for each version, in order
    higher_is_better: bool = False
    variant: str = ""  # the label of a `Variant`
    undecided: tuple[tuple[str, str], ...] = ()  # the pairs of versions whose timings vary too much


@dataclass(frozen=True)
class BenchChange:
    name: str  # of the benchmark
    change: Literal["slower", "faster", "fails"]  # "slower" is worse, for memory and scores too
    before: str
    after: str
    ratio: float | None = None  # after divided by before. None for a failure, or for a value of zero or less
    interval: tuple[float, float] | None = None  # 95%
    variant: str = ""
    recovered_in: str | None = None  # the version from which a slowdown or a failure is gone
    is_drift: bool = False  # it adds up over the versions between the two, with no single step
    untestable: tuple[str, ...] = ()  # between the two: the change is in one of these or in `after`
    reason: str = ""  # how it fails
    confounders: tuple[str, ...] = ()  # the other packages, and "python", that change here too
    blame: Blame | None = None
    explain: Explanation | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_regression(self) -> bool:
        return self.change != "faster"

    @property
    def rank(self) -> tuple[bool, float]:
        """Sorts the regressions first, and the largest first."""
        return not self.is_regression, -self.size

    @property
    def in_brief(self) -> str:
        """A sentence."""
        if self.change == "fails":
            return f"{self.name} fails from {self.after}: {self.reason.rstrip('.')}."
        times = f"{factor(math.exp(self.size))} times " if self.ratio else ""
        return f"{self.name} is {times}{'worse' if self.is_regression else 'better'} from {self.after}."

    @property
    def size(self) -> float:
        """For sorting. A change that has no ratio is the largest."""
        return abs(math.log(self.ratio)) if self.ratio else math.inf


@dataclass(frozen=True)
class Variant:
    """What stays fixed along one line of versions. There are several if other selectors name several."""

    label: str = ""  # such as "CUDA 12.2". Empty if it is the only one
    python: str | None = None  # each is None unless a selector chose it
    cuda: str | None = None


@dataclass(frozen=True)
class Conditions:
    cores: int  # that each run had
    device: Device
    place: Place | None  # None if nothing ran
    gpu: str | None = None
    pythons: tuple[str, ...] = ()
    host: str = ""  # from `host_token`. Empty if it is not known, and then no history joins these timings


@dataclass(frozen=True)
class BenchReport:
    scenario: str
    package: str
    axis: str  # what `versions` are of: the package, a dependency, or one of BUILT_IN_AXES
    versions: tuple[str, ...]
    # "never": no benchmark changes. "measured": there is one version, so nothing was compared.
    conclusion: Literal["changes", "never", "inconclusive", "measured"]
    benchmarks: tuple[Benchmark, ...]
    changes: tuple[BenchChange, ...]  # the regressions first, and the largest first
    conditions: Conditions
    threshold: float
    variants: tuple[Variant, ...] = (Variant(),)
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()
    command: str = ""  # the farm command that repeats it
    executed: int = 0
    runs: tuple[str, ...] = ()  # the ids of its timed runs, and of all others that it made

    @property
    def regressions(self) -> list[BenchChange]:
        return [each for each in self.changes if each.is_regression]

    def to_json(self) -> BenchJson:
        benchmarks = [
            {
                "name": each.name,
                "unit": each.unit,
                "variant": each.variant,
                "higher_is_better": each.higher_is_better,
                "values": {one.version: one.value for one in each.timings},
                "intervals": {one.version: one.interval for one in each.timings},
                "undecided": [list(pair) for pair in each.undecided],
                "problems": {one.version: one.reason for one in each.timings if one.reason},
            }
            for each in self.benchmarks
        ]
        place = self.conditions.place
        conditions = {**vars(self.conditions), "place": place and list(place.description)}
        return json_of(self, BenchJson, schema=1, benchmarks=benchmarks, conditions=conditions)

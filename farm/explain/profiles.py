"""Makes profiled runs of one benchmark on both sides, until they show where the new time is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

import msgspec

from farm.execution.plans import Request
from farm.execution.runner import Runner
from farm.explain.new_time import NewShares, NewTime, Recorded
from farm.model.cell import Lock, Overlay
from farm.model.explanation import Profile
from farm.model.verdict import Result
from farm.oracles.timing import BUILT_IN, Metric
from farm.search.timings.sampler import new_series

_ROUNDS = (3, 6)  # the fewest, and the most if those name no function
_FEWEST_SAMPLES = 20  # in each run


@dataclass(frozen=True)
class Profiled:
    profile: Profile
    suspects: NewShares = field(default_factory=dict)


def can_be_profiled(runner: Runner, metric: Metric) -> bool:
    is_a_benchmark = not (metric.printed or metric.name in BUILT_IN or metric.name.endswith(".warmup"))
    return runner.scenario.has_benchmarks and is_a_benchmark and metric.unit == "s"


def compare_profiles(
    runner: Runner, metric: Metric, good: Lock, bad: Lock, ratios: Sequence[float]
) -> Profiled:
    """`ratios` are as in `NewTime`."""
    locks = [lock.with_overlay(Overlay(profiles=True)) for lock in (good, bad)]
    sides: tuple[list[Recorded], list[Recorded]] = [], []
    fewest, most = _ROUNDS
    for number in range(1, most + 1):
        for label, lock, runs in zip((good.cell.label, bad.cell.label), locks, sides, strict=True):
            series, only = new_series("bench-profile"), (metric.name,)
            with runner.progress.doing(f"profiling {metric.name} on {label}"):
                ((result,),) = runner.run([Request(runner.scenario, lock, 1, series, only, is_stored=False)])
            recorded = _recorded(result, metric, lock)
            if isinstance(recorded, str):
                return Profiled(Profile("not seen", reason=f"on {label}, {recorded}"))
            runs.append(recorded)
        if number == fewest and (found := compared(*sides, ratios)).profile.conclusion != "spread":
            return found
    return compared(*sides, ratios)


def _recorded(result: Result, metric: Metric, lock: Lock) -> Recorded | str:
    """The profile, or why there is none."""
    result.raise_if_error()
    try:
        recorded = msgspec.json.decode(result.run.outcome.saved.get("run.profile", b""), type=Recorded)
    except msgspec.DecodeError:
        if problem := metric.read(result.run.outcome).reason:
            return f"the benchmark could not be repeated for a profile: {problem}"
        return "the run gave no profile. Only time_ functions and pytest-benchmark's tests have one"
    if recorded.samples < _FEWEST_SAMPLES:
        return "the benchmark is too short beside its `setup` to give enough samples"
    names = {file.name: lock.cell.package for file in lock.having("subject")}  # such as tensorflow-cpu
    for _, frames in recorded.stacks:
        for place, each in enumerate(frames):
            package = each.package.lower().replace("_", "-")
            frames[place] = each._replace(package=names.get(package, package))
    return recorded


def compared(good: Sequence[Recorded], bad: Sequence[Recorded], ratios: Sequence[float]) -> Profiled:
    runs = [*good, *bad]
    blank = Profile("not seen", runs[0].profiler, samples=sum(each.samples for each in runs))
    blank = replace(blank, skips_setup=any(each.skips_setup for each in runs))
    if len({each.profiler for each in runs}) > 1:
        return Profiled(replace(blank, reason="py-spy gave samples in only some of the runs"))
    before, after = (median(each.seconds for each in side) for side in (good, bad))
    if blank.skips_setup and after < before * ratios[0] ** 0.5:
        reason = "one call after `setup` is too short to sample, and further calls do not show the slowdown"
        return Profiled(replace(blank, reason=reason))
    new = NewTime(good, bad, ratios)
    functions = tuple(new.functions())
    profile = replace(blank, functions=functions, packages=tuple(new.packages()))
    return Profiled(replace(profile, conclusion="found" if functions else "spread"), new.suspects())

"""Compares the profiles of two sides, and finds the functions that take the new time.

A profile gives only shares of its own side's time, since the profiler slows the code down. So the ratio of
the two sides comes from the timed runs.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, variance
from typing import NamedTuple

from farm.model.explanation import HotFunction, PackageShare

LEAST_SHARE = 0.2  # of the new time, for a function to be named
_ERRORS = 3.5  # so many standard errors are the margin. It is wide, since hundreds of functions are compared
_MOST_NAMED = 3
_NEARLY_ALL = 0.9
_FEW_SAMPLES = 3
_WAITING = re.compile(
    r"nsync_\w*(?:wait|semaphore_p)|[Ff]utex|pthread_(?:cond_\w*wait|join)|sem_\w*wait|thread_join"
    r"|Waiter::Wait|condition_variable.*::wait|gomp_\w*wait|^(?:Condition\.wait|Thread\.join)$"
)
_WRAPPER = re.compile(r"<locals>|<lambda>|<\w+comp>|<genexpr>|wrappe[rd]|decorated|dispatcher|_handler$")
_NATIVE_FILE = re.compile(r"\.(?:so(?:\.[\d.]+)?|c|cc|cpp|h|hpp|pyx|pxd|rs|src)$")
_BUILD_DETAILS = re.compile(r"\.(?:isra|part|constprop|cold|lto_priv|llvm)\b.*| \[clone .*|lts_\d+::")

NewShares = dict[tuple[str, str], float]  # of each function with its calls, by its file and its plain name


class Function(NamedTuple):
    name: str
    package: str  # empty for the user's code, and "?" if it is not known
    file: str  # empty for a library of the system

    @property
    def is_native(self) -> bool:
        return bool(_NATIVE_FILE.search(self.file))


@dataclass(frozen=True)
class Recorded:
    """The profile of one run, as `farm.sandbox.guest._farm_profile` writes it."""

    profiler: str
    seconds: float  # of one call, without the profiler
    stacks: list[tuple[int, list[Function]]]  # each with its samples. The outermost function is first
    skips_setup: bool = False
    has_class_names: bool = True

    @property
    def samples(self) -> int:
        return sum(samples for samples, _ in self.stacks)


@dataclass(frozen=True)
class _CallStack:
    functions: tuple[Function, ...]  # under the names that both sides share
    waits: bool

    @cached_property
    def members(self) -> frozenset[Function]:
        return frozenset(self.functions)

    @cached_property
    def owner(self) -> Function | None:
        """The innermost function, if the standard library's time counts for whoever called it."""
        return next((each for each in reversed(self.functions) if each.package != "python"), None)


_Runs = list[Counter[_CallStack]]
_Test = Callable[[_CallStack], bool]


def _tidied(frames: Sequence[Function]) -> tuple[list[Function], bool]:
    """The system's libraries count for their caller, as does a wait. Also returns whether it waits."""
    kept: list[Function] = []
    for each in frames:
        if _WAITING.search(each.name) and (each.is_native or not each.file or each.package == "python"):
            return kept, True
        if not each.file:
            continue
        name = _BUILD_DETAILS.sub("", each.name) if each.is_native else each.name
        while each.is_native and (shorter := re.sub(r"(?<!operator)<[^<>]*>", "", name)) != name:
            name = shorter
        name = "code without a name" if name.startswith("0x") else name
        package = kept[-1].package if each.package == "?" and kept and not each.is_native else each.package
        kept.append(Function(name, package, each.file))
    return kept, False


class NewTime:
    def __init__(self, good: Sequence[Recorded], bad: Sequence[Recorded], ratios: Sequence[float]) -> None:
        """`ratios` are the bad side's time over the good side's: the estimate, and then its interval."""
        self._ratios = [each for each in ratios if each > 1]
        self._has_class_names = all(each.has_class_names for each in (*good, *bad))
        sides = [[[(n, *_tidied(frames)) for n, frames in run.stacks] for run in own] for own in (good, bad)]
        seen = [{each for run in own for _, frames, _ in run for each in frames} for own in sides]
        # A function may have moved to another file, so the file counts only where it tells namesakes apart.
        files = (Counter(key[:2] for key in {self._key(each) for each in own}) for own in seen)
        namesakes = {key for own in files for key, number in own.items() if number > 1}
        shared = {}
        for each in (*sorted(seen[0]), *sorted(seen[1])):
            key = self._key(each)
            shared[each] = key if key[:2] in namesakes else key._replace(file="")
        self._shown = {shared[each]: each for each in (*sorted(seen[0]), *sorted(seen[1]))}
        self._good: _Runs = [Counter() for _ in good]
        self._bad: _Runs = [Counter() for _ in bad]
        for counters, runs in zip((self._good, self._bad), sides, strict=True):
            for counter, run in zip(counters, runs, strict=True):
                for samples, frames, waits in run:
                    counter[_CallStack(tuple(shared[each] for each in frames), waits)] += samples
        self._before, self._after = _shares(self._good), _shares(self._bad)
        least = _FEW_SAMPLES / sum(run.total() for run in self._good)
        self._gone = {
            each
            for each, share in self._before.items()
            if share >= least and ratios[0] * self._after[each] < share / 2
        }

    def _key(self, function: Function) -> Function:
        name, package, path = function
        file = path.rpartition("/")[2]
        if function.is_native:
            return Function(name, package, re.split("[.-]", file)[0] if " " in name else "native")
        name = name if self._has_class_names else name.rpartition(".")[2]
        return Function(name, package, file.lstrip("_").replace("_impl.", "."))

    def _share(self, has: _Test) -> tuple[float, float]:
        """The part of the new time that these stacks take, and its margin."""
        (before, noise_before), (after, noise_after) = _mean(self._good, has), _mean(self._bad, has)
        shares = [(ratio * after - before) / (ratio - 1) for ratio in self._ratios]
        ratio = self._ratios[0]
        error = math.sqrt(ratio**2 * noise_after + noise_before) / (ratio - 1)
        return shares[0], math.hypot(_ERRORS * error, shares[0] - min(shares))

    def _stacks_of(self, function: Function, named: set[Function]) -> _Test:
        before, after = self._before[function], self._after[function]
        # That the time is somewhere below the benchmark's entry, or below a decorator, says nothing.
        only_itself = min(before, after) > _NEARLY_ALL or _WRAPPER.search(self._shown[function].name)
        # A function that is new may only have taken over the work of those that are gone.
        gone = self._gone if self._ratios[0] * after > 10 * before else set()

        def has(stack: _CallStack) -> bool:
            if not named.isdisjoint(stack.members):
                return False
            if only_itself:
                return stack.functions[-1:] == (function,)
            return function in stack.members or not gone.isdisjoint(stack.members)

        return has

    def functions(self) -> list[HotFunction]:
        """Each is the innermost function that has most of what is left of the new time."""
        found: list[HotFunction] = []
        named: set[Function] = set()
        ratio = self._ratios[0]
        large = [each for each, share in self._after.items() if ratio * share >= LEAST_SHARE * (ratio - 1)]
        while len(found) < _MOST_NAMED and 1 - sum(each.share for each in found) >= LEAST_SHARE:
            shares = {each: self._share(self._stacks_of(each, named)) for each in large}
            sure = {each: pair for each, pair in shares.items() if pair[0] >= max(LEAST_SHARE, pair[1])}
            if not sure:
                break
            most = min(1.0, max(share for share, _ in sure.values()))
            chosen = max((each for each in sure if sure[each][0] >= 0.6 * most), key=self._depth)
            found.append(self._described(chosen, self._stacks_of(chosen, named), *sure[chosen]))
            named.add(chosen)
        return sorted(found, key=lambda each: -each.share)

    def _bad_stacks(self, function: Function) -> Iterator[tuple[_CallStack, int]]:
        return (pair for run in self._bad for pair in run.items() if function in pair[0].members)

    def _depth(self, function: Function) -> float:
        stacks, samples = zip(*self._bad_stacks(function), strict=True)
        return fmean([stack.functions.index(function) for stack in stacks], samples)

    def _described(self, function: Function, has: _Test, share: float, margin: float) -> HotFunction:
        shown, callers, spent = self._shown[function], Counter[str](), Counter[str]()
        for stack, samples in self._bad_stacks(function):
            if not has(stack):
                continue
            spent["waits" if stack.waits else "itself"] += samples * (
                stack.waits or stack.functions[-1] == function
            )
            spent["all"] += samples
            above = (self._shown[each] for each in stack.functions[: stack.functions.index(function)])
            names = [each.name for each in above if not each.is_native and each.package != "python"]
            callers["".join(names[-1:])] += samples
        hot = HotFunction(
            shown.name,
            shown.package.strip("?"),
            shown.file,
            round(share, 3),
            round(margin, 3),
            shown.is_native,
        )
        caller, samples = callers.most_common(1)[0]
        if (shown.is_native or shown.package == "python") and 2 * samples > spent["all"]:
            hot = replace(hot, caller=caller)
        if 2 * spent["waits"] > spent["all"]:
            return replace(hot, spent="waits")
        return hot if 2 * spent["itself"] > spent["all"] else replace(hot, spent="calls")

    def packages(self) -> list[PackageShare]:
        """By the package of the innermost function. If work moved between packages, there is no answer."""
        shares = {}
        for name in {each.package for each in (*self._before, *self._after)} - {"python", "?"}:
            shares[name] = self._share(lambda stack: bool(stack.owner and stack.owner.package == name))  # noqa: B023
        if any(share < -max(margin, LEAST_SHARE) for share, margin in shares.values()):
            return []
        sure = {name: share for name, (share, margin) in shares.items() if share >= max(LEAST_SHARE, margin)}
        return [
            PackageShare(name, round(sure[name], 3)) for name in sorted(sure, key=lambda each: -sure[each])
        ]

    def suspects(self) -> NewShares:
        """The callers are among them, since the change is often in one of those."""
        ratio, found = self._ratios[0], {}
        for each, after in self._after.items():
            share, shown = (ratio * after - self._before[each]) / (ratio - 1), self._shown[each]
            if share >= LEAST_SHARE:
                found[shown.file, shown.name.split(".<locals>")[0].rpartition(".")[2]] = min(1.0, share)
        return found


def _shares(runs: _Runs) -> dict[Function, float]:
    """Of one side's time, the share of each function with its calls."""
    found: dict[Function, float] = defaultdict(float)
    for run in runs:
        total = run.total() * len(runs)
        for stack, samples in run.items():
            for each in dict.fromkeys(stack.functions):
                found[each] += samples / total
    return found


def _mean(runs: _Runs, has: _Test) -> tuple[float, float]:
    """A share of one side's time, and its variance: that between runs, and at least that of sampling."""
    shares = [sum(samples for stack, samples in run.items() if has(stack)) / run.total() for run in runs]
    mean, total = fmean(shares), sum(run.total() for run in runs)
    uncertain = (mean * total + 1) / (total + 2)
    return mean, max(variance(shares) / len(runs), uncertain * (1 - uncertain) / total)

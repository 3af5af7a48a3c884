"""From the trials of one dependency to its bound, and to what could not be seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from farm.bounds.declared import DirectDependency
from farm.bounds.trials import Trials
from farm.model.bounds import Bound, Problem, TriedRelease
from farm.model.cell import Lock
from farm.model.gaps import Gap
from farm.model.units import count
from farm.model.versions import in_order, version_key
from farm.oracles.lost_tests import Loss, gap_of
from farm.search.suites.finding import specifier_for

_MOST_TESTS = 10  # that are named for one release


def as_declared(dependency: DirectDependency) -> Bound:
    lines = tuple(map(str, dependency.lines))
    return Bound(dependency.name, dependency.declared, str(dependency.specifiers[0]), lines)


class RangeReader:
    def __init__(self, trials: Trials, dependency: DirectDependency) -> None:
        self._trials, self._suite, self._dependency = trials, trials.suite, dependency
        self._standings = {
            v: each for v, each in trials.standings(dependency).items() if each != "unfinished"
        }
        self._passing = trials.passing_releases(dependency) if dependency in trials.searched else []

    def bound(self, *, is_complete: bool) -> Bound:
        """An incomplete one has no specifier of its own, and names only the problems that were confirmed."""
        dependency, passing = self._dependency, self._passing
        if not passing:
            return as_declared(dependency)
        bound = replace(
            as_declared(dependency),
            lowest=passing[0],
            highest=passing[-1],
            problems=tuple(self._problems()),
            releases=tuple(self._releases.values()),
        )
        if not is_complete:
            return bound
        specifier = self._specifier()
        if len(dependency.specifiers) == 1 and list(SpecifierSet(specifier).filter(self._every)) == list(
            dependency.specifiers[0].filter(self._every)
        ):
            specifier = dependency.declared if dependency.has_lower_bound else specifier  # it needs no change
        inferred = tuple(each for each in self._inside if each not in passing)
        return replace(bound, specifier=specifier, lines=self._lines(specifier), inferred=inferred)

    @cached_property
    def _every(self) -> list[str]:
        return in_order([*self._dependency.versions, *self._dependency.left_out])

    @cached_property
    def _releases(self) -> dict[str, TriedRelease]:
        return {version: self._tried(version) for version in self._standings}

    def _lock_of(self, version: str) -> Lock | None:
        """The environment that shows its standing best."""
        trials, name, standing = self._trials, self._dependency.name, self._standings[version]
        if standing == "pass":
            passing = (lock for lock in trials.passing if lock.packages.get(name) == version)
            return min(passing, key=lambda lock: len(self._suite.reading(lock)[1]))
        locks = trials.having(standing, name, version)
        return min(locks, key=lambda lock: len(trials.outside_their_ranges(lock, name)), default=None)

    def _tried(self, version: str) -> TriedRelease:
        trials, suite, name = self._trials, self._suite, self._dependency.name
        standing, lock = self._standings[version], self._lock_of(version)
        if standing == "skip" or not lock:
            reasons = map(suite.reason, trials.attempts.get((name, version), {}).values())
            return TriedRelease(
                version, "skip", reason=trials.obstacles.get((name, version)) or next(reasons)
            )
        installed = {each.name: each.version for each in lock.having("dependency")}
        tried = TriedRelease(version, standing, lock.cell.python, installed=installed)
        if standing == "pass":
            return tried
        is_confirmed = any(each.digest in suite.confirmed for each in trials.having("fail", name, version))
        needs = self._needs(lock) if is_confirmed else None
        tests = tuple(suite.reading(lock)[0])[:_MOST_TESTS]
        return replace(tried, reason=suite.reason(lock), tests=tests, is_confirmed=is_confirmed, needs=needs)

    def _needs(self, lock: Lock) -> str | None:
        """A release of another direct dependency that this one requires, and that fails by itself."""
        trials = self._trials
        outside = trials.outside_their_ranges(lock, self._dependency.name)
        for other in (each for each in trials.dependencies if each.name in outside):
            for tried in trials.standings(other):
                failing = trials.having("fail", other.name, tried)
                is_its_own = any(not trials.outside_their_ranges(each, other.name) for each in failing)
                ends = sorted(map(version_key, (trials.passing_releases(other)[0], outside[other.name])))
                if is_its_own and ends[0] <= version_key(tried) <= ends[1]:
                    return f"{other.name} {outside[other.name]}"
        return None

    @cached_property
    def _stretches(self) -> list[list[str]]:
        """The releases between those that pass, and beyond them, where one of them does not pass."""
        versions = self._dependency.versions
        cuts = [-1, *map(versions.index, self._passing), len(versions)]
        stretches = (versions[low + 1 : high] for low, high in pairwise(cuts))
        return [each for each in stretches if any(self._standings.get(v) in ("fail", "lost") for v in each)]

    @cached_property
    def _inside(self) -> list[str]:
        """The releases that pass, and those that are inferred to."""
        versions, outside = self._dependency.versions, {each for part in self._stretches for each in part}
        span = versions[versions.index(self._passing[0]) : versions.index(self._passing[-1]) + 1]
        return [each for each in span if each not in outside]

    def _is_false_in(self, stretch: Sequence[str]) -> bool:
        """Whether the project allows a release that fails, in a stretch whose failure is its own."""
        failing = [self._releases[each] for each in stretch if self._standings.get(each) == "fail"]
        is_real = any(each.is_confirmed and not each.needs for each in failing)
        return is_real and any(self._dependency.allows(each.version) for each in failing)

    def _problems(self) -> Iterator[Problem]:
        dependency = self._dependency
        lowest, highest = map(version_key, (self._passing[0], self._passing[-1]))
        false = list(filter(self._is_false_in, self._stretches))
        if any(version_key(each[0]) < lowest for each in false) and dependency.has_lower_bound:
            yield "false_lower"
        if any(version_key(each[0]) > highest for each in false):
            yield "high_cap" if dependency.has_cap else "missing_cap"
        if any(lowest < version_key(each[0]) < highest for each in false):
            yield "broken_release"
        if not dependency.has_lower_bound:
            yield "missing_lower"
        elif dependency.allowed and lowest < version_key(dependency.allowed[0]):
            yield "high_lower"
        if dependency.allowed and highest > version_key(dependency.allowed[-1]):
            yield "needless_cap" if self._passing[-1] == dependency.versions[-1] else "low_cap"

    def _specifier(self) -> str:
        """It keeps the project's own exclusions, and a cap that no release has shown to be wrong."""
        dependency, versions = self._dependency, self._dependency.versions
        later = versions[versions.index(self._passing[-1]) + 1 :]
        is_capped = any(self._standings.get(each) in ("fail", "lost") for each in later)
        found = specifier_for(versions if is_capped else versions[: len(versions) - len(later)], self._inside)
        own = [each for limits in dependency.specifiers for each in limits]
        kept = [str(each) for each in own if each.operator == "!="]
        if not is_capped and len(dependency.specifiers) == 1 and dependency.allows(self._passing[-1]):
            kept += [str(each) for each in own if each.operator[0] == "<"]
        return ",".join(
            sorted(dict.fromkeys([*found.split(","), *kept]), key=lambda each: ">!<".index(each[0]))
        )

    def _lines(self, specifier: str) -> tuple[str, ...]:
        """One line, which applies wherever one of the declared ones does."""
        lines = self._dependency.lines
        extras = sorted({extra for each in lines for extra in each.extras})
        markers = dict.fromkeys(str(each.marker) for each in lines if each.marker)
        marker = " or ".join(markers) if all(each.marker for each in lines) else ""
        name = str(Requirement(f"{lines[0].name}[{','.join(extras)}]"))
        return (f"{name}{specifier}; {marker}" if marker else f"{name}{specifier}",)

    def gaps(self, told: set[tuple[Loss, ...]]) -> Iterator[Gap]:
        """`told` has the lost tests that the gaps of other dependencies name, and gets those of these."""
        dependency, name = self._dependency, self._dependency.name
        if not self._passing:
            yield Gap(
                "dependency", f"No release of {name} has been shown to work: {self._why_none_passes()}."
            )
            return
        ends = (self._passing[0], self._passing[-1])
        tested = [version for version, standing in self._standings.items() if standing != "skip"]
        edges = (pair for pair in pairwise(tested) if {*map(self._standings.get, pair)} == {"pass", "lost"})
        lost = [version for pair in edges for version in pair if self._standings[version] == "lost"]
        for version in dict.fromkeys([*lost, *ends]):
            lock = self._lock_of(version)
            losses = tuple(self._suite.reading(lock)[1]) if lock else ()
            if losses and (version in lost or losses not in told):
                told.add(losses)
                yield gap_of(losses, self._suite.size, f"{name} {version}")
        lowest, highest = map(version_key, ends)
        every = self._every
        failing = {each for part in self._stretches for each in part}
        sides = [[each for each in every if version_key(each) > highest]]
        sides += (
            [[each for each in every if version_key(each) < lowest]] if dependency.has_lower_bound else []
        )
        for side in sides:
            if (unknown := list(filter(dependency.allows, side))) and failing.isdisjoint(side):
                yield self._untested(unknown)

    def _untested(self, versions: Sequence[str]) -> Gap:
        tried = [self._releases[each].reason for each in versions if each in self._releases]
        why = tried[-1] if tried else "no wheel suits a Python that both the project and farm can use"
        span = versions[0] if len(versions) == 1 else f"{versions[0]} to {versions[-1]}"
        some = "" if len(versions) == 1 else f" ({count(len(versions), 'release')})"
        text = f"The project allows {self._dependency.name} {span}{some}, which could not be tested: {why}"
        return Gap("dependency", f"{text.rstrip('.')}.")

    def _why_none_passes(self) -> str:
        dependency = self._dependency
        if not dependency.pythons:
            return "its marker rules out Linux, or each Python that farm can use"
        if not dependency.releases:
            return "the index has none that farm can install"
        if self._trials.is_unused(dependency):
            return "the suite never imports it"
        reasons = (each.reason.rstrip(".") for each in reversed(self._releases.values()))
        return next(reasons, "none was tried")

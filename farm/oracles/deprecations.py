"""Follows each deprecation through the runs of one scenario: where it starts, and where its line fails."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import product
from typing import Any

from farm.model.cell import NO_PACKAGE, Lock
from farm.model.deprecations import Deprecation, DeprecationHistory, Onset
from farm.model.project import with_its_groups
from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.model.verdict import Result
from farm.model.versions import normal_version, version_key
from farm.oracles.signatures import normalise, signatures_of
from farm.subjects import subject_named

_STATEMENT = re.compile(r"(?s)(.*):(-?\d+)(?:;\d+)?")


def without_values(message: str) -> str:
    return re.sub(r"(?<![\w.])-?\d[\d.e+-]*", "N", normalise(message))


def _lines_in(path: Iterable[str]) -> list[tuple[str, int]]:
    return [(found[1], int(found[2])) for found in map(_STATEMENT.fullmatch, path) if found]


@dataclass(frozen=True, eq=False)
class SeenRun:
    """A run, with the versions that it had."""

    outcome: Outcome
    subject: str
    versions: Mapping[str, str]

    @cached_property
    def failures(self) -> list[Signature]:
        return signatures_of(self.outcome)

    @cached_property
    def passed(self) -> set[str]:
        return {group for test in self.outcome.passed_tests for group in with_its_groups(test)}

    def package_of(self, deprecation: Deprecation) -> str:
        """A nightly or a GPU build may have a name of its own."""
        if deprecation.package in subject_named(self.subject).aliases:
            return self.subject
        return deprecation.package.removesuffix("-nightly")

    def got_past(self, deprecation: Deprecation) -> bool:
        """Whether it would have the deprecation, if these versions raised it."""
        outcome, own = self.outcome, _lines_in(deprecation.path)
        if not outcome.has_all_deprecations or self.failure_at(deprecation):
            return False
        if deprecation.test:
            return deprecation.test in self.passed
        if not self.failures:
            return outcome.only is None and not (outcome.skip or outcome.limit)
        # A script that fails further down has run the line.
        paths = [_lines_in(each.path) if each.origin == "main" else [] for each in self.failures]
        return all(len({file for file, _ in (*path, *own)}) == 1 and path > own for path in paths)

    @cached_property
    def _by_line(self) -> dict[tuple[str, int], Signature]:
        return {line: each for each in reversed(self.failures) for line in _lines_in(each.path)[-1:]}

    def failure_at(self, deprecation: Deprecation) -> Signature | None:
        return self._by_line.get(_lines_in(deprecation.path)[-1])


def seen_runs(results: Iterable[Result], lock_of: Callable[[str], Lock | None]) -> list[SeenRun]:
    runs = []
    for result in results:
        cell, outcome = result.cell, result.run.outcome
        lock = lock_of(result.run.lock) if result.run.lock and outcome.wall_s is not None else None
        if lock and not lock.overlay:
            versions = {name.removesuffix("-nightly"): version for name, version in lock.packages.items()}
            versions |= {"python": lock.cell.python or "", cell.package: cell.version}
            runs.append(SeenRun(outcome, cell.package, versions))
    return runs


@dataclass
class _Sightings:
    """The runs that have one deprecation, however each words it."""

    package: str
    by_run: dict[SeenRun, Deprecation] = field(default_factory=dict)

    def likeness(self, other: Deprecation) -> float:
        return SequenceMatcher(None, next(reversed(self.by_run.values())).message, other.message).ratio()


def _grouped(runs: Sequence[SeenRun]) -> list[list[_Sightings]]:
    """A list for each line and package. Two warnings there are different only if one run has both."""
    by_line = defaultdict[object, list[_Sightings]](list)
    for run in runs:
        own = defaultdict[tuple[tuple[str, int], str], list[Deprecation]](list)
        for each in run.outcome.deprecations:
            own[_lines_in(each.path)[-1], run.package_of(each)].append(each)
        for key, left in own.items():
            pairs = list(product(by_line[key], left))
            if len(pairs) > 1:
                pairs.sort(key=lambda pair: -pair[0].likeness(pair[1]))
            for known, each in pairs:
                if run not in known.by_run and each in left:
                    known.by_run[run] = each
                    left.remove(each)
            by_line[key] += [_Sightings(key[1], {run: each}) for each in left]
    return list(by_line.values())


@dataclass(frozen=True)
class _Versions:
    """The versions of one package."""

    name: str
    releases: Sequence[str] | None  # all of them in order, if they are known
    are_commits: bool = False

    def key(self, version: str) -> Any:
        return (self.releases or ()).index(version) if self.are_commits else version_key(version)

    def of(self, runs: Iterable[SeenRun]) -> list[tuple[str, SeenRun]]:
        found = [(run.versions[self.name], run) for run in runs if self.name in run.versions]
        return sorted(found, key=lambda pair: self.key(pair[0]))

    def onset(self, version: str, without: Iterable[SeenRun]) -> Onset:
        older = [each for each, _ in self.of(without) if self.key(each) < self.key(version)]
        if not older or not self.releases:
            return Onset(version, older[-1] if older else None)
        between = (self.key(older[-1]) < self.key(each) < self.key(version) for each in self.releases)
        is_listed = self.key(older[-1]) <= self.key(self.releases[-1])  # a stored list may be out of date
        return Onset(version, older[-1], is_listed and not any(between))


def histories_of(
    scenario: str, runs: Sequence[SeenRun], releases: Mapping[str, Sequence[str]], commits_of: str = ""
) -> list[DeprecationHistory]:
    """`releases` has the packages whose releases are known. The versions of `commits_of` are commits.

    Those whose lines fail come first, and then the new ones.
    """
    histories = []
    for on_a_line in _grouped(runs):
        for seen in on_a_line:
            subject = next(iter(seen.by_run)).subject
            names = [name for name in (seen.package, subject, "python") if name != NO_PACKAGE]
            scales = [_Versions(name, releases.get(name), name == commits_of) for name in names]
            others = [each for each in on_a_line if each is not seen]
            histories.append(_history(scenario, seen, others, runs, scales))
    return sorted(histories, key=lambda each: (not each.fails, not each.is_new, _lines_in([each.where])))


def _history(
    scenario: str,
    seen: _Sightings,
    others: list[_Sightings],
    runs: Sequence[SeenRun],
    scales: list[_Versions],
) -> DeprecationHistory:
    forms = {(each.path, each.test): each for each in seen.by_run.values()}.values()
    quiet = [run for run in runs if run not in seen.by_run and any(map(run.got_past, forms))]

    def explains(scale: _Versions) -> bool:
        """Whether no version both warns and does not."""
        return {each for each, _ in scale.of(seen.by_run)}.isdisjoint(each for each, _ in scale.of(quiet))

    usable = [each for each in scales if each.of(seen.by_run)]
    scale = next(filter(explains, usable), usable[0])
    warning = scale.of(seen.by_run)
    (first, _), (last, newest) = warning[0], warning[-1]
    shown = seen.by_run[newest]

    failing = [(version, _removal(run, seen, others)) for version, run in scale.of(runs)]
    working = [run for run in (*seen.by_run, *quiet) if not run.failure_at(shown)]
    # A line that works again on a later version did not fail for its deprecation.
    worked = max((each for each, _ in scale.of(working)), key=scale.key, default=first)
    failures = [(each, error) for each, error in failing if error and scale.key(each) > scale.key(worked)]
    return DeprecationHistory(
        scenario,
        shown.category,
        shown.message,
        seen.package,
        shown.where,
        scale.name,
        scale.onset(first, quiet),
        last,
        fails=scale.onset(failures[0][0], working) if failures else None,
        error=failures[0][1].text if failures else None,
        has_ended=any(scale.key(each) > scale.key(last) for each, _ in scale.of(quiet)),
        is_new=any(_is_new(each, seen, quiet) for each in usable),
    )


def _removal(run: SeenRun, seen: _Sightings, others: list[_Sightings]) -> Signature | None:
    """The failure of the deprecated line in this run, unless it is seen to have another cause."""
    first = next(iter(seen.by_run.values()))
    failure, still = run.failure_at(first), seen.by_run.get(run)
    if not failure or (still and still.category == first.category):
        return None
    names = set(re.findall(r"""['"`](\w+)['"`](?! (?:has|object))""", failure.text))

    def is_named(sightings: _Sightings) -> bool:
        return any(names.intersection(re.findall(r"\w+", each.message)) for each in sightings.by_run.values())

    return None if any(map(is_named, others)) and not is_named(seen) else failure


def _is_new(scale: _Versions, seen: _Sightings, quiet: Sequence[SeenRun]) -> bool:
    versions = [each for each, _ in scale.of(seen.by_run)]
    if scale.are_commits or not all(normal_version(v) and version_key(v)[0].is_prerelease for v in versions):
        return False
    return scale.onset(versions[0], quiet).is_first

"""What the stored answers of `farm bench` for one suite say together.

Each answer may cover only some benchmarks and versions, so the newest one does not replace the others.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from farm.model.bench import BenchChange, Benchmark, BenchReport, Conditions, Timing
from farm.model.digest import digest
from farm.model.versions import in_order, is_nightly, version_key
from farm.report.bench import conditions_in_words
from farm.report.public import Public
from farm.store.database import Stored

MOST_RANGES = 3  # ranges of versions that are shown for one benchmark
MOST_DATES = 90  # reports in a history
_TESTED = ("measured", "fails")


class VersionLine(NamedTuple):
    """One line of versions. A variant's label does not identify it, since a single variant has none."""

    package: str
    axis: str
    python: str | None
    cuda: str | None


@dataclass(frozen=True)
class Regression:
    change: BenchChange
    benchmark: Benchmark
    line: VersionLine
    conditions: Conditions
    newest: str  # the newest version that was compared
    script: str  # the digest of the suite that last showed it
    first_step: tuple[str, str]  # the two versions when it was first found, which later runs may narrow
    found: str  # ISO times
    updated: str

    @property
    def is_open(self) -> bool:
        return self.change.recovered_in is None

    @property
    def key(self) -> str:
        """It stays the same when the regression is measured again, or recovers."""
        where = _question(self.line, self.conditions)
        return digest(where, self.change.name, self.change.change, self.first_step)


@dataclass(frozen=True)
class DatedTimings:
    """The newest version of one report."""

    created: str
    script: str
    version: str
    line: VersionLine
    conditions: str  # in words
    host: str
    machine: str  # the host, and how it was used. Only timings of one machine can be compared
    timings: dict[str, Timing]  # by the benchmark's name. Their reasons are left out


@dataclass(frozen=True)
class BenchRecords:
    reports: list[Stored[BenchReport]]  # those that are shown, comparisons and newer ones first. Never empty
    regressions: list[Regression]  # the largest first, and then the failures
    history: list[DatedTimings]  # the oldest first, of every version of the suite
    is_current: bool  # False if the suite was edited and has no report yet
    runs: set[str]  # the ids of the runs of all the reports

    @property
    def lead(self) -> Stored[BenchReport]:
        return self.reports[0]

    @cached_property
    def open(self) -> list[Regression]:
        return [each for each in self.regressions if each.is_open]

    @cached_property
    def failing(self) -> list[str]:
        """The benchmarks that fail on the newest version that tested them, whether or not they ever ran."""
        seen = []
        for stored in reversed(self.reports):
            lines = version_lines(stored.value)
            for each in stored.value.benchmarks:
                seen += [((lines[each.variant], each.name), timing) for timing in each.timings]
        for dated in self.history:
            if dated.script == self.lead.script:
                seen += [((dated.line, name), timing) for name, timing in dated.timings.items()]
        seen.sort(key=lambda pair: version_key(pair[1].version))
        states = {key: timing.state for key, timing in seen if timing.state in _TESTED}
        return sorted({name for (_, name), state in states.items() if state == "fails"})


def version_lines(report: BenchReport) -> dict[str, VersionLine]:
    """By the label of each variant."""
    return {v.label: VersionLine(report.package, report.axis, v.python, v.cuda) for v in report.variants}


def versions_of(report: BenchReport) -> list[str]:
    """Those of all its variants, which need not have the same ones."""
    return in_order([*report.versions, *(one.version for each in report.benchmarks for one in each.timings)])


def _question(line: VersionLine, conditions: Conditions) -> tuple[object, ...]:
    """A benchmark can be slower on two cores and not on one, so each has its own answer."""
    return *line, conditions.cores, conditions.device, conditions.gpu


def bench_records(reports: Iterable[Stored[BenchReport]], script: str, public: Public) -> BenchRecords | None:
    """`reports` are the oldest first, and `script` is the digest of the present suite.

    Only a few of them are kept in memory, because a nightly job stores hundreds.
    """
    shown: list[Stored[BenchReport]] = []
    known: dict[object, list[Regression]] = {}
    history = deque[list[DatedTimings]](maxlen=MOST_DATES)
    runs, clean = set[str](), cache(public.text)
    for stored in reports:
        _update(known, stored)
        runs.update(stored.value.runs)
        if stored.script == script or not shown or shown[0].script != script:
            shown = _shown([stored, *(each for each in shown if each.script == stored.script)])
        if stored.value.executed:  # otherwise it only repeats the timings of an earlier day
            history.append(list(_dated(stored, clean)))
    if not shown:
        return None
    regressions = [each for found in known.values() for each in found if each.script == shown[0].script]
    regressions.sort(key=lambda each: (each.change.change == "fails", -each.change.size, each.change.name))
    return BenchRecords(
        [replace(each, value=public.answer(replace(each.value, runs=()))) for each in shown],
        public.value(regressions),
        [each for dated in history for each in dated],
        shown[0].script == script,
        runs,
    )


def _shown(reports: list[Stored[BenchReport]]) -> list[Stored[BenchReport]]:
    """The reports that have a benchmark on releases that no newer one covers. Comparisons come first."""
    ranges: dict[object, list[set[str]]] = {}
    shown: list[Stored[BenchReport]] = []
    for stored in sorted(reports, key=lambda each: (len(each.value.versions) == 1, -each.id)):
        report = stored.value
        # The history has the earlier nightlies, and the reports of a single version.
        releases = {version for version in report.versions if not is_nightly(version)}
        if len(report.versions) == 1:
            releases = set()
        lines = {label: _question(each, report.conditions) for label, each in version_lines(report).items()}
        known = (ranges.setdefault((lines[each.variant], each.name), []) for each in report.benchmarks)
        wanted = [each for each in known if len(each) < MOST_RANGES and not any(map(releases.issubset, each))]
        for each in wanted:
            each.append(releases)
        if wanted or not shown:
            shown.append(stored)
    return shown


def _update(known: dict[object, list[Regression]], stored: Stored[BenchReport]) -> None:
    """A report confirms, ends or withdraws the regressions that the earlier ones found."""
    report = stored.value
    lines = {label: _question(each, report.conditions) for label, each in version_lines(report).items()}
    changes: dict[tuple[str, str], list[BenchChange]] = {}
    for change in report.regressions:
        changes.setdefault((change.variant, change.name), []).append(change)
    for benchmark in report.benchmarks:
        key, own = (
            (lines[benchmark.variant], benchmark.name),
            changes.get((benchmark.variant, benchmark.name), ()),
        )
        if own or key in known:
            earlier = known.get(key, [])
            known[key] = [_joined(_found(each, benchmark, stored), earlier) for each in own]
            known[key] += filter(None, (_rechecked(each, benchmark, stored) for each in earlier))


def _found(change: BenchChange, benchmark: Benchmark, stored: Stored[BenchReport]) -> Regression:
    tested = [change.after, *(each.version for each in benchmark.timings if each.state in _TESTED)]
    where = version_lines(stored.value)[benchmark.variant], stored.value.conditions
    step, times = (change.before, change.after), (stored.created, stored.created)
    return Regression(change, benchmark, *where, tested[-1], stored.script, step, *times)


def _joined(new: Regression, earlier: list[Regression]) -> Regression:
    """With what is known of the same regression, which is taken out of `earlier`."""
    change = new.change
    old = next((each for each in earlier if _continues(change, each.change)), None)
    if old is None:
        return new
    earlier.remove(old)
    if old.script == new.script and (old.change.before, old.change.after) == (change.before, change.after):
        blame, explain = change.blame or old.change.blame, change.explain or old.change.explain
        change = replace(change, blame=blame, explain=explain)
    if old.script == new.script and new.is_open and version_key(old.newest) > version_key(new.newest):
        if version_key(old.change.recovered_in or "") > version_key(new.newest):
            change = replace(change, recovered_in=old.change.recovered_in)
        new = replace(new, newest=old.newest)  # the earlier report looked further
    updated = old.updated if (change.recovered_in is None) == old.is_open else new.updated
    return replace(new, change=change, first_step=old.first_step, found=old.found, updated=updated)


def _continues(new: BenchChange, old: BenchChange) -> bool:
    """Whether it is the same step, a part of that step, or the same step up to another nightly."""
    if new.change != old.change:
        return False
    if new.before == old.before and is_nightly(old.after) and is_nightly(new.after):
        return True
    return (
        version_key(old.before) <= version_key(new.before) < version_key(new.after) <= version_key(old.after)
    )


def _rechecked(old: Regression, benchmark: Benchmark, stored: Stored[BenchReport]) -> Regression | None:
    """After a report that did not find it. None if that report timed its two versions, and saw no change."""
    report, change = stored.value, old.change
    values = {each.version: each.value for each in benchmark.timings if each.value is not None}
    could_see_it = report.conclusion != "inconclusive" and change.size > math.log1p(report.threshold)
    if not could_see_it or change.before not in values:
        return old
    level, sign = values[change.before], -1 if benchmark.higher_is_better else 1
    # A version that is slower without being confirmed is no proof that the regression is gone.
    good = [at for at, value in values.items() if sign * (value - level) <= report.threshold * abs(level)]
    if change.after in values:
        return None if change.after in good or change.change == "fails" else old
    newest = list(values)[-1]
    is_good = newest in good or change.change == "fails"
    if old.is_open and is_good and version_key(newest) > version_key(old.newest):
        return replace(
            old, change=replace(change, recovered_in=newest), newest=newest, updated=stored.created
        )
    return old


def _dated(stored: Stored[BenchReport], clean: Callable[[str], str]) -> Iterator[DatedTimings]:
    report = stored.value
    timings: dict[str, dict[str, Timing]] = {variant.label: {} for variant in report.variants}
    for benchmark in report.benchmarks:
        last = benchmark.timings[-1]
        if last.reason:
            last = replace(last, reason="")
        timings[benchmark.variant][clean(benchmark.name)] = last
    for label, line in version_lines(report).items():
        if own := timings[label]:
            facts = clean(next(iter(own.values())).version), line, clean(conditions_in_words(report))
            yield DatedTimings(stored.created, stored.script, *facts, *_machine(stored), own)


def _machine(stored: Stored[BenchReport]) -> tuple[str, str]:
    """The host and the machine. They leave out the base image, which a nightly job may build anew."""
    conditions = stored.value.conditions
    place = conditions.place
    if not place or not (conditions.host or place.node):  # so it may be any host
        return str(stored.id), str(stored.id)
    host = place.node or conditions.host  # on a cluster, `conditions.host` only sent the runs
    place = replace(place, base="", uncontained=())
    return host, digest(replace(conditions, place=place, pythons=(), host=host))

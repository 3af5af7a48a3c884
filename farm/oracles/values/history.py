"""From the runs of several versions to groups of versions whose values agree."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, pairwise

from farm.model.cell import Lock
from farm.model.gaps import Gap, distinct
from farm.model.values import Distance, Tolerance, ValueChange, ValueHistory, ValueState, VersionValues
from farm.model.verdict import Result
from farm.oracles.same_failure import lacks_api
from farm.oracles.values.authors import is_progress
from farm.oracles.values.distance import Uncounted, ValueComparison
from farm.oracles.values.printed import excerpt
from farm.oracles.values.reading import Values, read_runs

NO_VALUES = "the script prints no values and writes no file"
_SEEDED = (
    "Releases can draw different random numbers from one seed."
    " To rule that out as the cause, give the script fixed inputs and weights."
)
_NAMED_NUMBER = re.compile(r"[a-z\d](?:: |=)-?(?:\d+\.\d|nan)")  # such as "loss: 0.25"
_UNCOUNTED = {"version": "a version", "spelling": "the spelling"}


@dataclass(frozen=True)
class Observed:
    """One version, compared only with itself so far."""

    summary: VersionValues
    values: Values | None = None  # from its first run. None if the script failed or was skipped
    gaps: tuple[Gap, ...] = ()


def observe(
    version: str, results: Sequence[Result], code: str, tolerance: Tolerance, lock: Lock | None = None
) -> Observed:
    """Compares the runs of one version with each other. They must come with their output."""

    def without_values(state: ValueState, reason: str, shown: Result) -> Observed:
        others = (result.run.id for result in results if result is not shown)
        return Observed(VersionValues(version, state, (shown.run.id, *others), reason=reason))

    for result in results:
        if result.verdict == "skip":
            return without_values("skip", result.judgement.reason, result)
    if failed := [result for result in results if result.judgement.failures and result.verdict != "pass"]:
        failures = failed[0].judgement.failures
        state: ValueState = "too old" if all(lacks_api(each, code) for each in failures) else "fails"
        share = f" (in {len(failed)} of {len(results)} runs)" if len(failed) < len(results) else ""
        return without_values(state, failures[0].with_origin + share, failed[0])
    first, *later = every = read_runs([result.run for result in results], code, lock)

    ids, gaps = [result.run.id for result in results], first.gaps
    starts = [each.started for each in every]
    for place, values in enumerate(later, start=1):
        comparison = ValueComparison(first, values, tolerance)
        gaps = distinct(gaps, comparison.gaps)
        if comparison.apart:
            ids.insert(1, ids.pop(place))  # the first two runs are those that differ
            is_chance = any(not apart(*pair, tolerance) for pair in combinations(every[:8], 2))
            unstable = VersionValues(version, "unstable", tuple(ids), distances=comparison.apart)
            return Observed(replace(unstable, is_chance=is_chance), first, gaps)
    steady = VersionValues(version, "steady", tuple(ids), ran_between=(min(starts), max(starts)))
    return Observed(steady, first, gaps)


def apart(before: Values, after: Values, tolerance: Tolerance) -> tuple[Distance, ...]:
    """Only the distances that are not within the tolerance."""
    return ValueComparison(before, after, tolerance).apart


def history_of(
    blank: ValueHistory, observed: Sequence[Observed], pairs: Iterable[tuple[str, str]] | None = None
) -> ValueHistory:
    """`observed` is in version order. The changes are between `pairs`, or else between neighbours.

    A version is compared with the oldest of a group, and not with its neighbour, so that a slow drift shows.
    """
    if all(each.values.is_empty for each in observed if each.values):
        skipped = (_as_skipped(each.summary) if each.values else each.summary for each in observed)
        return replace(blank, versions=tuple(skipped), notes=(*blank.notes, *_on_bars(observed)))
    agreed = (each for each in observed if each.summary.state == "steady")
    steady = {each.summary.version: each.values for each in agreed if each.values}
    oldest: list[str] = []  # the oldest version of each group
    group: dict[str, int] = {}

    @cache
    def compared(before: str, after: str) -> ValueComparison:
        return ValueComparison(steady[before], steady[after], blank.tolerance)

    for version in steady:
        neighbours = list(group.values())[-1:]
        tried = dict.fromkeys([*neighbours, *range(len(oldest))])
        agreeing = (number for number in tried if not compared(oldest[number], version).apart)
        group[version] = next(agreeing, len(oldest))
        if group[version] == len(oldest):
            oldest.append(version)

    def summary(each: VersionValues) -> VersionValues:
        if each.version not in steady:
            return each
        from_reference = compared(oldest[0], each.version).distances
        return replace(each, group=group[each.version], distances=from_reference)

    def change(before: str, after: str) -> ValueChange:
        start = oldest[group[before]]
        if not (differing := compared(start, after).apart):
            start, differing = before, compared(before, after).apart
        return ValueChange(before, after, start, differing)

    changed = (
        (before, after)
        for before, after in (pairwise(steady) if pairs is None else pairs)
        if before in group and after in group and group[before] != group[after]
    )
    # A version that starts a group is compared with the reference, and any other with its group.
    comparisons = {}
    for version in list(steady)[1:]:
        start = oldest[0 if version in oldest else group[version]]
        comparisons[start, version] = compared(start, version)
    notes = [*blank.notes, *_on_uncounted(comparisons), *_on_logs(steady), *_on_bars(observed)]
    if blank.seed is not None and len(oldest) > 1:
        notes.append(_SEEDED)
    return replace(
        blank,
        versions=tuple(summary(each.summary) for each in observed),
        changes=tuple(change(*pair) for pair in changed),
        reference=next(iter(oldest), None),
        notes=tuple(notes),
        gaps=distinct(*(each.gaps for each in observed), *(each.gaps for each in comparisons.values())),
    )


def _as_skipped(summary: VersionValues) -> VersionValues:
    return replace(summary, state="skip", reason=NO_VALUES, has_nothing=True)


def _on_uncounted(comparisons: Mapping[tuple[str, str], ValueComparison]) -> Iterator[str]:
    """A note with one example for each kind of difference that is not a change."""
    examples: dict[Uncounted, tuple[str, str, str, str]] = {}
    for versions, comparison in reversed([*comparisons.items()]):
        examples |= {kind: (*versions, *sides) for kind, sides in comparison.uncounted.items()}
    for kind, (before, after, old, new) in examples.items():
        shown = f"`{excerpt(old)}` on {before}, and `{excerpt(new)}` on {after}"
        where = f"in {old}, between {before} and {after}" if old == new else shown
        yield f"Not counted as a change: {_UNCOUNTED[kind]} differs ({where})."


def _on_logs(steady: Mapping[str, Values]) -> Iterator[str]:
    for before, after in pairwise(steady):
        for version, other in ((after, before), (before, after)):
            if line := _only_in(steady[version], steady[other]):
                yield (
                    f"Not counted as a change: the libraries' own logs and warnings differ between {before}"
                    f" and {after}. Only {version} has `{excerpt(line)}`."
                )
                return


def _only_in(values: Values, other: Values) -> str | None:
    """A line of the logs that every run of one side has, and no run of the other."""

    def timeless(lines: Iterable[str]) -> list[str]:
        return [re.sub(r"^[\W\dIWEFT]{12,}|\d+m?s\b", "", line) for line in lines]

    own = timeless(values.logs)
    only_here = set(own).intersection(*(timeless(run.logs) for run in values.others))
    only_here.difference_update(*(timeless(run.logs) for run in (other, *other.others)))
    return next((line for line, form in zip(values.logs, own, strict=True) if form in only_here), None)


def _on_bars(observed: Sequence[Observed]) -> Iterator[str]:
    logs = (line for each in observed if each.values for line in each.values.logs)
    if any(is_progress(line) and _NAMED_NUMBER.search(line) for line in logs):
        yield "Numbers in progress bars, such as a loss, are not compared. Print those that matter."

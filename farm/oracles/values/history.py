"""From the runs of several versions to groups of versions whose values agree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

from farm.model.errors import Untestable
from farm.model.units import listing
from farm.model.values import Distance, State, Tolerance, ValueChange, ValueHistory, VersionValues
from farm.model.verdict import Result
from farm.oracles.same_failure import lacks_api
from farm.oracles.values.distance import Values, distances, values_of

NO_VALUES = "the script prints no values and saves no .npy or .npz file"
_SEEDED = (
    "Releases can draw different random numbers from one seed."
    " To rule that out as the cause, give the script fixed inputs and weights."
)


@dataclass(frozen=True)
class Observed:
    """One version, compared only with itself so far."""

    summary: VersionValues
    values: Values | None = None  # of its first run, unless the script gave none


def observe(version: str, results: Sequence[Result], code: str, tolerance: Tolerance) -> Observed:
    """The runs of `results` need their output."""

    def without_values(state: State, reason: str, shown: Result) -> Observed:
        others = (result.run.id for result in results if result is not shown)
        return Observed(VersionValues(version, state, (shown.run.id, *others), reason=reason))

    for result in results:
        if result.verdict == "skip":
            return without_values("skip", result.judgement.reason, result)
    if failed := [result for result in results if result.judgement.failures and result.verdict != "pass"]:
        failures = failed[0].judgement.failures
        state: State = "too old" if all(lacks_api(each, code) for each in failures) else "fails"
        share = f" (in {len(failed)} of {len(results)} runs)" if len(failed) < len(results) else ""
        return without_values(state, failures[0].with_origin + share, failed[0])
    try:
        first, *later = every = [values_of(result.run.outcome, code) for result in results]
    except Untestable as reason:
        return without_values("skip", str(reason), results[0])

    ids = [result.run.id for result in results]
    for place, values in enumerate(later, start=1):
        if differing := apart(first, values, tolerance):
            ids.insert(1, ids.pop(place))  # the first two runs are those that differ
            is_chance = any(not apart(*pair, tolerance) for pair in combinations(every[:8], 2))
            unstable = VersionValues(
                version, "unstable", tuple(ids), is_chance=is_chance, distances=differing
            )
            return Observed(unstable, first)
    return Observed(VersionValues(version, "steady", tuple(ids)), first)


def apart(before: Values, after: Values, tolerance: Tolerance) -> tuple[Distance, ...]:
    """Only the distances that are not within the tolerance."""
    return tuple(each for each in distances(before, after, tolerance) if each.differs)


def history_of(
    blank: ValueHistory, observed: Sequence[Observed], pairs: Iterable[tuple[str, str]] | None = None
) -> ValueHistory:
    """`observed` is in version order. The changes are between `pairs`, or else between neighbours.

    A version is compared with the oldest of a group, and not with its neighbour, so that a slow drift shows.
    """
    if all(each.values.is_empty for each in observed if each.values):
        skipped = (_as_skipped(each.summary) if each.values else each.summary for each in observed)
        return replace(blank, versions=tuple(skipped), notes=(*blank.notes, *_warnings(observed)))
    tolerance, was_seeded = blank.tolerance, blank.seed is not None
    steady = {each.summary.version: each.values for each in observed if each.values and _is_steady(each)}
    oldest: list[str] = []  # of each group
    group: dict[str, int] = {}
    for version, values in steady.items():
        tried = dict.fromkeys(
            [*list(group.values())[-1:], *range(len(oldest))]
        )  # its neighbour's group first
        agreeing = (number for number in tried if not apart(steady[oldest[number]], values, tolerance))
        group[version] = next(agreeing, len(oldest))
        if group[version] == len(oldest):
            oldest.append(version)

    def summary(each: VersionValues) -> VersionValues:
        if each.version not in steady:
            return each
        from_reference = distances(steady[oldest[0]], steady[each.version], tolerance)
        return replace(each, group=group[each.version], distances=from_reference)

    def change(before: str, after: str) -> ValueChange:
        start = oldest[group[before]]
        if not (differing := apart(steady[start], steady[after], tolerance)):
            start, differing = before, apart(steady[before], steady[after], tolerance)
        return ValueChange(before, after, start, differing)

    changed = (
        (before, after)
        for before, after in (pairwise(steady) if pairs is None else pairs)
        if before in group and after in group and group[before] != group[after]
    )
    return replace(
        blank,
        versions=tuple(summary(each.summary) for each in observed),
        changes=tuple(change(*pair) for pair in changed),
        reference=next(iter(oldest), None),
        notes=(*blank.notes, *_warnings(observed), *([_SEEDED] if was_seeded and len(oldest) > 1 else [])),
    )


def _is_steady(observed: Observed) -> bool:
    return observed.summary.state == "steady"


def _as_skipped(summary: VersionValues) -> VersionValues:
    return replace(summary, state="skip", reason=NO_VALUES, has_nothing=True)


def _warnings(observed: Sequence[Observed]) -> Iterator[str]:
    if shortened := [each.summary.version for each in observed if each.values and each.values.is_shortened]:
        yield (
            f"On {listing(shortened, 2)}, `...` hides a part of an array, and farm cannot compare that part."
            " Print it with `.tolist()`, or save it with `np.save`."
        )
    if any(each.values.in_progress_bars for each in observed if each.values):
        yield "Numbers in progress bars, such as a loss, are not compared. Print those that matter."

"""Finds the versions at which the values of a script change."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from farm.model.finding import Conclusion, Finding, Point, Transition
from farm.model.values import State, ValueHistory, VersionValues
from farm.model.verdict import Verdict
from farm.model.versions import minor_of
from farm.search.lines import Lines
from farm.search.step import Survey

# Runs each version until it has this many runs, and returns all that is known so far.
Observe = Callable[[Mapping[str, int]], ValueHistory]
RUNS = 2  # of each version, so that it can be compared with itself
RUNS_BESIDE_A_CHANGE = 4
RUNS_AGAINST_CHANCE = 16  # beside a change, if the runs of an unstable version were seen to agree by chance
VERDICTS: dict[State, Verdict] = {
    "steady": "pass",
    "unstable": "pass",
    "fails": "fail",
    "too old": "skip",
    "skip": "skip",
}
_Pair = tuple[VersionValues, VersionValues]


def compare_all(versions: Sequence[str], observe: Observe) -> ValueHistory:
    history = observe(dict.fromkeys(versions, RUNS))
    while wanted := _confirmations(history, list(_changes(versions, history))):
        history = observe(wanted)
    return history


def search_values(
    lines: Lines, observe: Observe, reported: str | None, survey: Survey | None
) -> ValueHistory:
    surveyed = {None: (), "minors": lines.landmarks, "all": lines.releases}[survey]
    starts = [*lines.main[:1], *lines.main[-1:], *lines.versions[-1:], *filter(None, [reported]), *surveyed]
    history = observe(dict.fromkeys(starts, RUNS))
    while not any(each.has_nothing for each in history.versions) and (wanted := _next_runs(lines, history)):
        history = observe(wanted)
    return history


def _next_runs(lines: Lines, history: ValueHistory) -> dict[str, int]:
    tested = {each.version for each in history.versions}
    for _, line in _searched(lines, history):
        if versions := list(_narrowing(line, history)):
            return dict.fromkeys(versions, RUNS)
    changes = [pair for _, line in _searched(lines, history) for pair in _changes(line, history)]
    if changes:
        return _confirmations(history, changes)
    # Values can change and then change back, so equal ends prove nothing.
    return dict.fromkeys([version for version in lines.landmarks if version not in tested][-4:], RUNS)


def _searched(lines: Lines, history: ValueHistory) -> Iterator[tuple[str, Sequence[str]]]:
    """The main line, the patches before each change or with a result of their own, and the nightlies."""
    yield "main", lines.main
    minors = {minor_of(before.version) for before, _ in _changes(lines.main, history)}
    minors |= {lines.line_of(each.version) for each in history.versions}
    yield from ((minor, line) for minor, line in lines.patches.items() if minor in minors)
    if lines.nightlies:
        yield "nightly", lines.nightlies


def _known(line: Sequence[str], history: ValueHistory) -> list[VersionValues]:
    """A version that could not be tested says nothing of its neighbours."""
    on_line = set(line)
    return [each for each in history.versions if each.version in on_line and each.state != "skip"]


def _narrowing(line: Sequence[str], history: ValueHistory) -> Iterator[str]:
    """The untested ends of a line, and the middle of each gap between versions that behave differently."""
    tested = {each.version: each.state for each in history.versions}
    usable = [version for version in line if tested.get(version) != "skip"]
    yield from (version for version in {*usable[:1], *usable[-1:]} if version not in tested)
    for before, after in pairwise(_known(line, history)):
        between = usable[usable.index(before.version) + 1 : usable.index(after.version)]
        if between and not before.behaves_like(after):
            yield between[len(between) // 2]


def _changes(line: Sequence[str], history: ValueHistory) -> Iterator[_Pair]:
    """A release that lacks something which the script uses is too old, unless an older one has it."""
    known = _known(line, history)
    while known and known[0].state == "too old":
        del known[0]
    for before, after in pairwise(known):
        if not before.behaves_like(after) and {before.state, after.state} != {"fails", "too old"}:
            yield before, after


def _confirmations(history: ValueHistory, changes: Sequence[_Pair]) -> dict[str, int]:
    """A script with few possible results can give the same one twice, and another one twice elsewhere."""
    by_chance = any(each.is_chance for each in history.versions)
    wanted = {"steady": RUNS_AGAINST_CHANCE if by_chance else RUNS_BESIDE_A_CHANGE, "unstable": 4}
    sides = (side for pair in changes for side in pair)
    return {side.version: wanted[side.state] for side in sides if len(side.runs) < wanted.get(side.state, 0)}


def transitions_in(lines: Lines, history: ValueHistory) -> Iterator[Transition]:
    for name, line in _searched(lines, history):
        for before, after in _changes(line, history):
            between = tuple(line[line.index(before.version) + 1 : line.index(after.version)])
            yield Transition(name, before.version, after.version, "changed", untestable=between)


def conclude(blank: Finding, lines: Lines, history: ValueHistory, order: Sequence[str]) -> Finding:
    """`order` has the versions in the order in which they were first run."""
    transitions = tuple(transitions_in(lines, history))
    has_values = len(history.having("steady")) > 1 and not history.having("unstable")
    conclusion: Conclusion = "changes" if transitions else "never" if has_values else "inconclusive"
    first_usable = next((each for each in history.versions if each.state != "too old"), None)
    points = []
    for place, each in enumerate(history.versions):
        is_removed = each.state == "too old" and first_usable in history.versions[:place]
        verdict = "fail" if is_removed else VERDICTS[each.state]
        failures = len(each.runs) if verdict == "fail" else 0
        line, turn = lines.line_of(each.version), order.index(each.version) + 1
        points.append(Point(each.version, verdict, line, turn, each.reason, None, each.runs, failures))
    tested = {point.version for point in points}
    inferred = {
        version: VERDICTS[before.state]
        for _, line in _searched(lines, history)
        for before, after in pairwise(_known(line, history))
        if before.behaves_like(after)
        for version in line[line.index(before.version) : line.index(after.version)]
        if version not in tested
    }
    return replace(
        blank,
        conclusion=conclusion,
        versions=lines.versions,
        points=tuple(points),
        transitions=transitions,
        inferred=inferred,
        values=history,
        notes=history.notes,
    )

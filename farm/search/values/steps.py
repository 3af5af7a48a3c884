"""Finds the versions at which the values of a script change."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from farm.model.finding import Conclusion, Finding, Point, Transition
from farm.model.values import State, ValueHistory, VersionValues
from farm.model.verdict import Verdict
from farm.search.axis import Lines, Survey

# Runs each version until it has this many runs, and returns all that is known so far.
Observe = Callable[[Mapping[str, int]], ValueHistory]
RUNS = 2  # of each version, so that it can be compared with itself
RUNS_BESIDE_A_CHANGE = 4
RUNS_AGAINST_CHANCE = 16  # beside a change, if the runs of an unstable version were seen to agree by chance
_MOST_RUNS = 4 * RUNS_AGAINST_CHANCE  # the clocks of a cluster's hosts may not agree
MOST_SCANNED = 64  # if no change is found in a range of up to so many versions, all of them are run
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
    wanted = [*lines.releases, *lines.landmarks] if len(lines.releases) <= MOST_SCANNED else lines.landmarks
    untested = [version for version in dict.fromkeys(reversed(wanted)) if version not in tested]
    return dict.fromkeys(reversed(untested[:4]), RUNS)


def _searched(lines: Lines, history: ValueHistory) -> Iterator[tuple[str, Sequence[str]]]:
    """The main line, the patches before each change or with a result of their own, and the nightlies."""
    yield "main", lines.main
    before_a_change = {before.version for before, _ in _changes(lines.main, history)}
    tested = {each.version for each in history.versions}
    for minor, line in lines.patches.items():
        if line[0] in before_a_change or tested.intersection(line[1:]):
            yield minor, line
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
    more = {}
    for side, other in (each for pair in changes for each in (pair, pair[::-1])):
        if len(side.runs) < wanted.get(side.state, 0):
            more[side.version] = wanted[side.state]
        elif (
            side.state == "steady"
            and side.ran_between[1] < other.ran_between[0]
            and len(side.runs) < _MOST_RUNS
        ):
            more[side.version] = len(side.runs) + 1  # the clock may be what changed between the two
    return more


def transitions_in(lines: Lines, history: ValueHistory) -> Iterator[Transition]:
    for name, line in _searched(lines, history):
        for before, after in _changes(line, history):
            between = tuple(line[line.index(before.version) + 1 : line.index(after.version)])
            yield Transition(name, before.version, after.version, "changed", untestable=between)


def conclude(blank: Finding, lines: Lines, history: ValueHistory, order: Sequence[str]) -> Finding:
    """`order` has the versions in the order in which they were first run."""
    transitions = tuple(transitions_in(lines, history))
    agree = (
        len(history.groups) == 1 and len(history.groups[0]) > 1 and not history.having("unstable", "fails")
    )
    conclusion: Conclusion = "never" if agree and not history.gaps else "inconclusive"
    notes = history.notes
    if transitions:
        conclusion = "changes"
    elif agree and (untested := {*lines.releases} - {each.version for each in history.versions}):
        notes += (
            f"{len(untested)} of the {len(lines.releases)} versions were not run, and a value can change and"
            " change back between those that were. Add --survey all to run them all.",
        )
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
        if before.behaves_like(after) and VERDICTS[before.state] != "skip"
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
        notes=notes,
        gaps=history.gaps,
    )

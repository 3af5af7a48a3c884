"""Writes the finding of a finished search of a suite."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from farm.model.finding import Change, Conclusion, FailingTests, Finding, Point, Suite, Transition
from farm.model.gaps import Gap, distinct
from farm.model.signature import Signature
from farm.model.units import count
from farm.model.verdict import Verdict
from farm.model.versions import minor_of
from farm.oracles.failing_tests import by_error
from farm.oracles.lost_tests import gap_of
from farm.search.suites.history import History
from farm.search.suites.table import SuiteTable


def conclude(blank: Finding, table: SuiteTable) -> Finding:
    transitions, gaps = transitions_of(table), gaps_of(table)
    always = [each for each in table.histories if each.usual_failure and not each.is_flaky]
    conclusion: Conclusion = "changes" if transitions else "always" if always else "never"
    flaky = tuple(each.test for each in table.histories if each.is_flaky)
    are_all_flaky = flaky and len(flaky) == len(table.seconds)
    if not transitions and (not table.usable or are_all_flaky or gaps or table.counted):
        conclusion = "inconclusive"
    order = {version: place for place, version in enumerate(table.runs, 1)}
    tested = [version for version in table.versions if table.runs.get(version)]
    suite = Suite(
        len(table.seconds),
        tuple(version for version in table.usable if table.whole_runs(version)),
        tuple(by_error((each.test, each.usual_failure) for each in always if each.usual_failure)),
        flaky,
        tuple(each.test for each in table.counted if each.needs_the_suite),
        is_never_whole=table.fewest_lost > 0,
    )
    deciding = dict.fromkeys(table.usable, always) if conclusion == "always" else table.failing
    inferred: dict[str, Verdict] = {
        each: "fail" if deciding[each] else "pass"
        for each in table.usable
        if each not in tested and (deciding[each] or not table.losses.failing[each])
    }
    return replace(
        blank,
        conclusion=conclusion,
        versions=tuple(table.versions),
        points=tuple(_point(version, order[version], table, deciding.get(version, [])) for version in tested),
        transitions=tuple(transitions),
        inferred=inferred,
        suite=suite,
        notes=tuple(_obstacles(table)),
        gaps=gaps,
    )


def _changes(history: History) -> Iterator[tuple[str, str, Change, Signature]]:
    """A version on which the test does not run shows neither a fix nor a pass."""
    ran = [version for version in history.runs if history.seen[version].has_run]
    for before, after in history.changes[:1]:
        if after == ran[0] and (failure := history.failure(after)):
            yield before, after, "introduced", failure
    for before, after in (pair for pair in pairwise(ran) if history.differs(*pair)):
        if failure := history.failure(after):
            yield before, after, "introduced", failure
        elif failure := history.failure(before):
            yield before, after, "changed" if history.usual_failure else "fixed", failure


def transitions_of(table: SuiteTable) -> list[Transition]:
    found: dict[tuple[str, str, Change], list[tuple[History, Signature]]] = {}
    for history in table.counted:
        for before, after, change, failure in _changes(history):
            found.setdefault((before, after, change), []).append((history, failure))
    place = {version: number for number, version in enumerate(table.versions)}
    return [
        Transition(
            "main",
            before,
            after,
            change,
            untestable=tuple(table.versions[place[before] + 1 : place[after]]),
            reasons=tuple(_reasons(found[before, after, change])),
        )
        for before, after, change in sorted(found, key=lambda key: (place[key[1]], key[2]))
    ]


def _reasons(failures: Sequence[tuple[History, Signature]]) -> Iterator[FailingTests]:
    for is_set_apart in (False, True):
        own = ((each.test, failure) for each, failure in failures if each.is_set_apart == is_set_apart)
        yield from (replace(reason, is_set_apart=is_set_apart) for reason in by_error(own))


def gaps_of(table: SuiteTable) -> tuple[Gap, ...]:
    """One for each stretch of versions on which some tests do not run."""
    usable, stretches = table.usable, dict[tuple[str, str], list[str]]()
    for history in table.losses.counted:
        for is_lost, group in groupby(history.runs, lambda each: bool(history.failure(each))):  # noqa: B023
            if is_lost:
                versions = list(group)
                stretches.setdefault((versions[0], versions[-1]), []).append(history.test)
    gaps = []
    for first, last in sorted(stretches, key=lambda ends: (-usable.index(ends[1]), usable.index(ends[0]))):
        earlier, later = usable[: usable.index(first)], usable[usable.index(last) + 1 :]
        runs = table.whole_runs(first) or table.runs[first]
        lost = {test: loss for run in runs for test, loss in table.lost[run.id].items()}
        losses = [lost[test] for test in stretches[first, last] if test in lost]
        size = runs[0].attendance.size_with(list(table.lost[runs[0].id].values()))
        if later:
            extent = f"{'It runs' if sum(each.number for each in losses) == 1 else 'They run'} on {later[0]}"
        else:
            extent = "" if first == last else f"That lasts to the end of the range, {last}"
        where = first if earlier or first == last else f"{first} to {last}"
        gaps.append(gap_of(losses, size, where, stop=bool(earlier), extent=extent))
    return tuple(gaps)


def _point(version: str, order: int, table: SuiteTable, failing: Sequence[History]) -> Point:
    runs = sorted(table.runs[version], key=lambda run: run.only is not None)
    ids = tuple(run.id for run in runs)
    if version in table.obstacles:
        return Point(version, "skip", order=order, reason=table.obstacles[version], runs=ids)
    if not failing:
        return _unless_tests_are_lost(Point(version, "pass", order=order, runs=ids), table)
    shown = [each for each in failing if version in each.runs]
    first = (shown or failing)[0]
    failures = (first.failure(each) for each in (version, *reversed(first.runs)))
    signature = next(filter(None, failures), first.usual_failure)
    reason = f"{count(len(failing), 'test')} failing, such as {first.test}"
    number = sum(any(run.has(each.test) and run.failure(each.test) for each in shown) for run in runs)
    return Point(version, "fail", order=order, reason=reason, signature=signature, runs=ids, failures=number)


def _unless_tests_are_lost(point: Point, table: SuiteTable) -> Point:
    if point.verdict == "pass" and (lost := table.losses.failing.get(point.version)):
        return replace(point, verdict="skip", reason=f"some tests do not run, such as {lost[0].test}")
    return point


def _obstacles(table: SuiteTable) -> Iterator[str]:
    def kind(version: str) -> str | None:
        return table.obstacles[version].replace(version, "") if version in table.obstacles else None

    stretches = [list(versions) for reason, versions in groupby(table.versions, kind) if reason]
    for versions in stretches if len(stretches) <= 6 else (*stretches[:3], *stretches[-3:]):
        span = versions[0] if len(versions) == 1 else f"{versions[0]} to {versions[-1]}"
        yield f"Could not be tested: {span} ({table.obstacles[versions[-1]].rstrip('.')})."


def specifier_of(table: SuiteTable, *, ends_at_the_newest: bool) -> str | None:
    """The versions that pass. One that could not be tested is left out."""
    if not (passing := table.passing):
        return None
    return specifier_for(table.versions, passing, ends_at_the_newest=ends_at_the_newest)


def specifier_for(versions: Sequence[str], passing: Sequence[str], *, ends_at_the_newest: bool = True) -> str:
    clauses = [f">={passing[0]}", *_excluded(versions, passing)]
    later = versions[versions.index(passing[-1]) + 1 :]
    if later:
        clauses.append(f"<{later[0] if minor_of(later[0]) == minor_of(passing[-1]) else minor_of(later[0])}")
    elif not ends_at_the_newest:
        clauses.append(f"<={passing[-1]}")
    return ",".join(clauses)


def _excluded(versions: Sequence[str], passing: Sequence[str]) -> list[str]:
    span, minors = (
        versions[versions.index(passing[0]) : versions.index(passing[-1])],
        set(map(minor_of, passing)),
    )
    holes = (
        each if minor_of(each) in minors else f"{minor_of(each)}.*" for each in span if each not in passing
    )
    return [f"!={hole}" for hole in dict.fromkeys(holes)]


def with_losses(finding: Finding, table: SuiteTable) -> Finding:
    """A version that passed only without some tests is no pass."""
    if not (gaps := gaps_of(table)):
        return finding
    lost, signatures = table.losses.failing, {each.version: each.signature for each in finding.points}

    def may_be_a_skip(step: Transition) -> bool:
        """If the symptom is in a test, the search has seen that test pass."""
        symptom = signatures.get(step.before)
        return step.change == "fixed" and bool(lost.get(step.after)) and not (symptom and symptom.test)

    steps = tuple(step for step in finding.transitions if not may_be_a_skip(step))
    sides = {version for step in steps for version in (step.before, step.after)}
    return replace(
        finding,
        conclusion="inconclusive" if finding.transitions and not steps else finding.conclusion,
        transitions=steps,
        points=tuple(
            each if each.version in sides else _unless_tests_are_lost(each, table) for each in finding.points
        ),
        inferred={
            at: verdict for at, verdict in finding.inferred.items() if verdict != "pass" or not lost.get(at)
        },
        gaps=distinct(gaps, finding.gaps),
    )

"""Writes the finding of a finished search of a suite."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from farm.model.finding import Change, Conclusion, Finding, Point, Suite, Transition
from farm.model.signature import Signature
from farm.model.units import count
from farm.model.verdict import Verdict
from farm.model.versions import minor_of
from farm.oracles.failing_tests import by_error
from farm.search.suite.table import History, Table


def conclude(blank: Finding, table: Table) -> Finding:
    transitions, always = (
        _transitions(table),
        [e for e in table.histories if e.always_fails and not e.is_flaky],
    )
    conclusion: Conclusion = "changes" if transitions else "always" if always else "never"
    flaky = tuple(each.test for each in table.histories if each.is_flaky)
    if not table.usable or (not transitions and flaky and len(flaky) == len(table.seconds)):
        conclusion = "inconclusive"
    order = {version: place for place, version in enumerate(table.runs, 1)}
    tested = [version for version in table.versions if table.runs.get(version)]
    suite = Suite(
        len(table.seconds),
        tuple(version for version in table.usable if table.whole_runs(version)),
        tuple(by_error((each.test, _last_failure(each)) for each in always)),
        flaky,
        tuple(each.test for each in table.counted if each.needs_the_suite),
    )
    deciding = dict.fromkeys(table.usable, always) if conclusion == "always" else table.failing
    inferred: dict[str, Verdict] = {
        each: "fail" if deciding[each] else "pass" for each in table.usable if each not in tested
    }
    return replace(
        blank,
        conclusion=conclusion,
        versions=tuple(table.versions),
        points=tuple(_point(version, order[version], table, deciding.get(version, [])) for version in tested),
        transitions=tuple(transitions),
        inferred=inferred,
        suite=suite,
        notes=(*_obstacles(table), *blank.notes),
    )


def _last_failure(history: History) -> Signature:
    return next(filter(None, map(history.failure, reversed(history.runs))))


def _transitions(table: Table) -> list[Transition]:
    found: dict[tuple[str, str, Change], list[tuple[str, Signature]]] = {}
    for history in table.counted:
        for before, after in history.changes:
            failure = history.failure(after) or history.failure(before)
            assert failure
            change: Change = "introduced" if history.failure(after) else "fixed"
            found.setdefault((before, after, change), []).append((history.test, failure))
    place = {version: number for number, version in enumerate(table.versions)}
    return [
        Transition(
            "main",
            before,
            after,
            change,
            untestable=tuple(table.versions[place[before] + 1 : place[after]]),
            reasons=tuple(by_error(found[before, after, change])),
        )
        for before, after, change in sorted(found, key=lambda key: (place[key[1]], key[2]))
    ]


def _point(version: str, order: int, table: Table, failing: Sequence[History]) -> Point:
    runs = sorted(table.runs[version], key=lambda run: run.only is not None)
    ids = tuple(run.id for run in runs)
    if version in table.obstacles:
        return Point(version, "skip", order=order, reason=table.obstacles[version], runs=ids)
    if not failing:
        return Point(version, "pass", order=order, runs=ids)
    shown = [each for each in failing if version in each.runs]
    signature = shown[0].failure(version) if shown else _last_failure(failing[0])
    reason = f"{count(len(failing), 'test')} failing, such as {(shown or failing)[0].test}"
    failures = sum(any(run.has(each.test) and run.failure(each.test) for each in shown) for run in runs)
    return Point(
        version, "fail", order=order, reason=reason, signature=signature, runs=ids, failures=failures
    )


def _obstacles(table: Table) -> Iterator[str]:
    def kind(version: str) -> str | None:
        return table.obstacles[version].replace(version, "") if version in table.obstacles else None

    stretches = [list(versions) for reason, versions in groupby(table.versions, kind) if reason]
    for versions in stretches if len(stretches) <= 6 else (*stretches[:3], *stretches[-3:]):
        span = versions[0] if len(versions) == 1 else f"{versions[0]} to {versions[-1]}"
        yield f"Could not be tested: {span} ({table.obstacles[versions[-1]].rstrip('.')})."


def specifier_of(table: Table, *, ends_at_the_newest: bool) -> str | None:
    """The versions on which no test fails that can pass. One that could not be tested is left out."""
    if not (passing := [version for stretch in table.passing_stretches for version in stretch]):
        return None
    clauses = [f">={passing[0]}", *_excluded(table.versions, passing)]
    later = table.versions[table.versions.index(passing[-1]) + 1 :]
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

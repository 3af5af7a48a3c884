"""Finds where stored runs disagree with a stored search, so that a page never shows two answers."""

from dataclasses import replace
from typing import NamedTuple

from farm.model.finding import Finding
from farm.model.project import ANY_CASE, with_its_groups
from farm.model.verdict import Result, Verdict
from farm.model.versions import in_order, version_key
from farm.report.grid import Square
from farm.report.records import GridLine, Records, lines_along, verdicts_of
from farm.report.words import RAN
from farm.store.database import Stored


def line_of(finding: Finding, records: Records) -> GridLine | None:
    """The line of the grid that holds most of the search's runs."""
    cited = {run for point in finding.points for run in point.runs}
    ran = {(r.cell, r.run.device) for run in cited for r in records.by_run.get(run, ())}

    def overlap(line: GridLine) -> int:
        return sum((square.cell, square.row.device) in ran for square in line.squares.values())

    lines = [*lines_along(records.grid.squares, finding.axis), *filter(None, [records.line])]
    line = max((line for line in lines if line.axis == finding.axis), key=overlap, default=None)
    return line if line and overlap(line) else None


class Disagreements(NamedTuple):
    """By version, the squares that disagree with a search."""

    older: dict[str, Square]  # earlier runs that contradict an inferred verdict, and could not be reused
    newer: dict[str, Square]  # those that a new search would take into account


def disagreements(stored: Stored[Finding], records: Records) -> Disagreements:
    """Verdicts on the search's own line that contradict it, or that lie past its end and differ from it."""
    finding = stored.value
    line = line_of(finding, records) if stored in records.current else None
    said = verdicts_of(finding)
    decided = in_order(version for version, verdict in said.items() if verdict in ("pass", "fail"))
    cited = {run for point in finding.points for run in point.runs}
    inferred = finding.inferred.keys() - {point.version for point in finding.points}
    # A search without a named symptom tells failures apart that are all stored as `fail`.
    learned = not records.scenario.rule.symptom
    has_own_judge = finding.suite or finding.metric or finding.by_values
    found = Disagreements({}, {})
    for version, square in line.squares.items() if line else ():
        beyond = bool(decided) and version_key(version) > version_key(decided[-1])
        expected = said.get(version) or (said[decided[-1]] if beyond else None)
        seen, verdict = square.shown.run.id in cited, _verdict(square, finding)
        if expected not in RAN or verdict not in RAN or expected == verdict or (has_own_judge and seen):
            continue
        told_apart = learned and bool(finding.symptom_origin) and square.verdict == "fail"
        if told_apart and (seen or expected == "other"):
            continue
        if version in inferred and square.shown.run.started < stored.created:
            found.older[version] = square
        else:
            found.newer[version] = square
    return found


def _verdict(square: Square, finding: Finding) -> Verdict:
    """The search of a suite does not count the tests that it set apart."""
    if not finding.suite or finding.conclusion == "always" or square.verdict != "fail":
        return square.verdict
    apart = {*finding.suite.flaky, *(test for each in finding.suite.always_failing for test in each.tests)}
    failed = {test.id for test in square.shown.run.outcome.tests if test.failed}
    apart = {test.removesuffix(ANY_CASE) for test in apart}
    if any(apart.isdisjoint(with_its_groups(test)) for test in failed):
        return "fail"
    # If such a test has a new failure somewhere, one run cannot tell which failure it had.
    is_unknown = any(each.is_set_apart for step in finding.transitions for each in step.reasons)
    return "skip" if is_unknown else "pass"


def as_searched(records: Records) -> Records:
    """A failure that the main search did not count as its symptom gets the verdict of that search."""
    if not records.current or records.scenario.rule.symptom:
        return records
    lead = records.current[0]
    if lead.value.metric or disagreements(lead, records).newer:
        return records
    verdicts = {
        (result.run.key, result.judgement.signature): point.verdict
        for point in lead.value.points
        for run in point.runs
        for result in records.by_run.get(run, ())
        if result.verdict == "fail" and point.verdict in ("other", "skip")
    }

    def judged(result: Result) -> Result:
        verdict = verdicts.get((result.run.key, result.judgement.signature), result.verdict)
        return replace(result, judgement=replace(result.judgement, verdict=verdict))

    return replace(records, results=list(map(judged, records.results))) if verdicts else records

"""JUnit XML: a suite for each scenario, and a case for each square of its grid, or for each test there."""

from collections import Counter
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from farm.oracles.signatures import signature_of_test
from farm.report.bench_records import BenchRecords
from farm.report.grid import Square
from farm.report.public import Public
from farm.report.records import Records
from farm.report.text import one_line, terminal
from farm.report.words import axis_title, reduction_notice

MOST_OUTPUT = 8000  # characters from the end of each stream: CI systems cap the size of a report
_TAGS = {"fail": "failure", "other": "failure", "error": "error", "skip": "skipped"}  # as --check sees them
_STANDING_TAGS = {"slower": "failure", "inconclusive": "error", "error": "error", "skip": "skipped"}


def junit(scenarios: Iterable[Records], public: Public) -> bytes:
    root = Element("testsuites", name="farm")
    for records in scenarios:
        if squares := records.grid.squares:
            started = min(square.shown.run.started for square in squares)
            suite = SubElement(
                root, "testsuite", name=one_line(records.scenario.name), timestamp=started[:19]
            )
            for square in squares:
                _add_square(suite, square, records, public)
            for check in records.baseline:
                cell, baseline = records.label(check.cell), records.label(check.baseline)
                name = f"{check.metric} on {axis_title(check.cell.package)} {cell} against {baseline}"
                _add_outcome(
                    _add_case(suite, name), _STANDING_TAGS.get(check.standing), check.reason, check.standing
                )
            suite.attrib |= _totals(suite)
        if records.benches and records.benches.is_current:
            _add_benchmarks(root, records.scenario.name, records.benches)
    root.attrib |= _totals(root)
    del root.attrib["skipped"]  # Jenkins's schema allows it only on a suite
    indent(root)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode").encode() + b"\n"


def _add_benchmarks(root: Element, scenario: str, benches: BenchRecords) -> None:
    """A case for each benchmark, which fails while it has an open regression."""
    lead = benches.lead
    suite = SubElement(
        root, "testsuite", name=one_line(f"{scenario} benchmarks"), timestamp=lead.created[:19]
    )
    failures = dict.fromkeys(benches.failing, "It fails on the newest version tested.")
    failures |= {each.change.name: each.change.in_brief for each in reversed(benches.open)}
    benchmarks = [each for stored in benches.reports for each in stored.value.benchmarks]
    measured = {each.name for each in benchmarks if any(one.state == "measured" for one in each.timings)}
    for name in dict.fromkeys(each.name for each in benchmarks):
        if name in failures:
            _add_outcome(_add_case(suite, name), "failure", failures[name], "regression")
        else:
            _add_outcome(_add_case(suite, name), None if name in measured else "skipped", "It has no value.")
    for number, gap in enumerate(lead.value.gaps, 1):
        _add_outcome(_add_case(suite, f"gap {number} ({gap.kind})"), "skipped", gap.text)
    suite.attrib |= _totals(suite)


def _add_case(suite: Element, name: str, seconds: float = 0, group: str = "") -> Element:
    group = one_line(suite.attrib["name"] + group)
    return SubElement(suite, "testcase", classname=group, name=one_line(name, 1000), time=f"{seconds:.3f}")


def _add_outcome(case: Element, tag: str | None, message: str, kind: str = "", *lines: str | None) -> None:
    """A case that passes has no tag."""
    if tag:
        outcome = SubElement(case, tag, {"message": one_line(message, 1000)} if message else {})
        if tag != "skipped":
            outcome.set("type", kind)
            outcome.text = terminal("\n".join(filter(None, lines)))[:MOST_OUTPUT]


def _add_square(suite: Element, square: Square, records: Records, public: Public) -> None:
    run, judgement = square.shown.run, square.shown.judgement
    environment = f"{axis_title(square.cell.package)} {square.label}{', GPU' if run.device == 'gpu' else ''}"
    has_failed_tests = False
    for test in run.outcome.tests:
        case = _add_case(suite, test.id, test.seconds, f" on {environment}")
        if signature := signature_of_test(test, run.outcome):
            raised, has_failed_tests = run.outcome.failures[test.failure or 0].raised, True
            lines = (*raised.path, raised.line, f"{raised.type}: {raised.message}") if raised else ()
            tag = "failure" if test.outcome == "failed" else "error"
            _add_outcome(case, tag, signature.text, signature.kind, *lines)
        elif test.outcome == "skipped":
            _add_outcome(case, "skipped", test.reason or "")
    # A run can also fail, or be skipped, for a reason that no test has.
    if not run.outcome.tests or (square.verdict != "pass" and not has_failed_tests):
        _add_run(_add_case(suite, environment, run.outcome.wall_s or 0), square, records, public)
    # Each gap is a skipped case of its own, since a test that was not collected has none.
    for number, gap in enumerate(judgement.gaps, 1):
        _add_outcome(_add_case(suite, f"{environment}: gap {number} ({gap.kind})"), "skipped", gap.text)


def _add_run(case: Element, square: Square, records: Records, public: Public) -> None:
    run, judgement, tag = square.shown.run, square.shown.judgement, _TAGS.get(square.verdict)
    kind = f"{square.verdict}: {judgement.signature.kind}" if judgement.signature else square.verdict
    lines = [f"{square.text}: {judgement.reason}", judgement.line, *square.shown.notes]
    if records.scenario.reduction and run.device == "cpu" and tag == "failure":
        lines.append(reduction_notice(records.scenario.reduction))
    _add_outcome(case, tag, judgement.reason, kind, *lines)
    streams = public.of(records.stored_name).output(run) if tag in ("failure", "error") else {}
    for stream, element in (("stdout", "system-out"), ("stderr", "system-err")):
        if text := streams.get(stream):
            SubElement(case, element).text = text if len(text) <= MOST_OUTPUT else "…" + text[-MOST_OUTPUT:]


def _totals(parent: Element) -> dict[str, str]:
    cases = list(parent.iter("testcase"))
    tags = Counter(child.tag for case in cases for child in case)
    time = sum(float(case.get("time", 0)) for case in cases)
    counts = {"failures": str(tags["failure"]), "errors": str(tags["error"]), "skipped": str(tags["skipped"])}
    return {"tests": str(len(cases)), **counts, "time": f"{time:.3f}"}

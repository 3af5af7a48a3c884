"""JUnit XML: a suite for each scenario, and a case for each square of its grid, or for each test there."""

from collections import Counter
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from farm.model.baseline import BaselineResult
from farm.oracles.signatures import signature_of_test
from farm.report.evidence import Evidence
from farm.report.grid import Square
from farm.report.public import Public
from farm.report.text import one_line, terminal
from farm.report.words import axis_title, reduction_notice

MOST_OUTPUT = 8000  # characters from the end of each stream: CI systems cap the size of a report
_TAGS = {"fail": "failure", "other": "failure", "error": "error", "skip": "skipped"}  # as --check sees them
_STANDING_TAGS = {"slower": "failure", "inconclusive": "error", "error": "error", "skip": "skipped"}


def junit(scenarios: Iterable[Evidence], public: Public) -> bytes:
    root = Element("testsuites", name="farm")
    for evidence in scenarios:
        if squares := evidence.grid.squares:
            started = min(square.shown.run.started for square in squares)
            name = one_line(evidence.scenario.name)
            suite = SubElement(root, "testsuite", name=name, timestamp=started[:19])
            for square in squares:
                tests = _tests(square, evidence)
                suite.extend(tests)
                # A run can also fail, or be skipped, for a reason that no test has.
                if not tests or (
                    square.verdict != "pass"
                    and all(e.find("failure") is None and e.find("error") is None for e in tests)
                ):
                    suite.append(_case(square, evidence, public))
                suite.extend(_gaps(square, evidence))
            suite.extend(_against_the_baseline(check, evidence) for check in evidence.baseline)
            suite.attrib |= _totals(suite)
    root.attrib |= _totals(root)
    del root.attrib["skipped"]  # Jenkins's schema allows it only on a suite
    indent(root)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode").encode() + b"\n"


def _against_the_baseline(check: BaselineResult, evidence: Evidence) -> Element:
    cell, baseline = evidence.label(check.cell), evidence.label(check.baseline)
    name = f"{check.metric} on {axis_title(check.cell.package)} {cell} against {baseline}"
    case = Element("testcase", classname=one_line(evidence.scenario.name), name=one_line(name), time="0.000")
    if tag := _STANDING_TAGS.get(check.standing):
        detail = SubElement(case, tag, message=one_line(check.reason, 1000))
        if tag != "skipped":
            detail.set("type", check.standing)
    return case


def _environment(square: Square) -> str:
    result = square.shown
    return f"{axis_title(result.cell.package)} {square.label}" + (
        ", GPU" if result.run.device == "gpu" else ""
    )


def _tests(square: Square, evidence: Evidence) -> list[Element]:
    outcome, cases = square.shown.run.outcome, []
    group = one_line(f"{evidence.scenario.name} on {_environment(square)}")
    for test in outcome.tests:
        case = Element("testcase", classname=group, name=one_line(test.id, 1000), time=f"{test.seconds:.3f}")
        if signature := signature_of_test(test, outcome):
            tag = "failure" if test.outcome == "failed" else "error"
            detail = SubElement(case, tag, message=one_line(signature.text, 1000), type=signature.kind)
            raised = outcome.failures[test.failure or 0].raised
            lines = (*raised.path, raised.line, f"{raised.type}: {raised.message}") if raised else ()
            detail.text = terminal("\n".join(filter(None, lines)))[:MOST_OUTPUT]
        elif test.outcome == "skipped":
            SubElement(case, "skipped", {"message": one_line(test.reason, 1000)} if test.reason else {})
        cases.append(case)
    return cases


def _gaps(square: Square, evidence: Evidence) -> Iterator[Element]:
    """Each is a skipped case of its own, since a test that was not collected has none."""
    for number, gap in enumerate(square.shown.judgement.gaps, 1):
        name = one_line(f"{_environment(square)}: gap {number} ({gap.kind})")
        case = Element("testcase", classname=one_line(evidence.scenario.name), name=name, time="0.000")
        SubElement(case, "skipped", message=one_line(gap.text, 1000))
        yield case


def _case(square: Square, evidence: Evidence, public: Public) -> Element:
    result, scenario = square.shown, evidence.scenario
    run, judgement = result.run, result.judgement
    name = _environment(square)
    time = f"{run.outcome.wall_s or 0:.3f}"
    case = Element("testcase", classname=one_line(scenario.name), name=one_line(name), time=time)
    if tag := _TAGS.get(square.verdict):
        detail = SubElement(case, tag, message=one_line(judgement.reason, 1000))
        if tag == "skipped":
            return case
        kind = judgement.signature.kind if judgement.signature else ""
        detail.set("type", ": ".join(filter(None, (square.verdict, kind))))
        lines = [f"{square.text}: {judgement.reason}", judgement.line, *result.notes]
        if scenario.reduction and run.device == "cpu" and tag == "failure":
            lines.append(reduction_notice(scenario.reduction))
        detail.text = terminal("\n".join(filter(None, lines)))[:MOST_OUTPUT]
        streams = public.of(evidence.stored_name).output(run)
        for stream, element in (("stdout", "system-out"), ("stderr", "system-err")):
            if text := streams.get(stream):
                end = text if len(text) <= MOST_OUTPUT else "…" + text[-MOST_OUTPUT:]
                SubElement(case, element).text = end
    return case


def _totals(parent: Element) -> dict[str, str]:
    cases = list(parent.iter("testcase"))
    tags = Counter(child.tag for case in cases for child in case)
    time = sum(float(case.get("time", 0)) for case in cases)
    counts = {"failures": str(tags["failure"]), "errors": str(tags["error"]), "skipped": str(tags["skipped"])}
    return {"tests": str(len(cases)), **counts, "time": f"{time:.3f}"}

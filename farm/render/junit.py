"""JUnit XML: a suite for each scenario, and a case for each square of its grid."""

from collections import Counter
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from farm.render.evidence import Evidence
from farm.render.grid import Square
from farm.render.public import Public
from farm.render.text import one_line, terminal
from farm.render.words import axis_title, reduction_notice

MOST_OUTPUT = 8000  # characters from the end of each stream: CI systems cap the size of a report
_TAGS = {"fail": "failure", "other": "failure", "error": "error", "skip": "skipped"}  # as --check sees them


def junit(scenarios: Iterable[Evidence], public: Public) -> bytes:
    root = Element("testsuites", name="farm")
    for evidence in scenarios:
        if squares := evidence.grid.squares:
            started = min(square.shown.run.started for square in squares)
            name = one_line(evidence.scenario.name)
            suite = SubElement(root, "testsuite", name=name, timestamp=started[:19])
            suite.extend(_case(square, evidence, public) for square in squares)
            suite.attrib |= _totals(suite)
    root.attrib |= _totals(root)
    del root.attrib["skipped"]  # Jenkins's schema allows it only on a suite
    indent(root)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode").encode() + b"\n"


def _case(square: Square, evidence: Evidence, public: Public) -> Element:
    result, scenario = square.shown, evidence.scenario
    run, judgement = result.run, result.judgement
    name = f"{axis_title(result.cell.package)} {square.label}" + (", GPU" if run.device == "gpu" else "")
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
        streams = public.output(run)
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

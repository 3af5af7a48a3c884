"""A finding as Markdown, to paste into an issue."""

import re
from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent

from farm.model.explanation import Explanation
from farm.model.finding import Blame, Finding, Point
from farm.model.gaps import Gap
from farm.model.scenario import SCRIPT_NAME, Scenario
from farm.oracles.timing import format_value
from farm.report import suite
from farm.report.advice import Advice, advice_on_blame
from farm.report.answer import (
    Step,
    advice,
    context,
    coverage,
    headline,
    reason_lines,
    result_of,
    steps,
    subject_line,
)
from farm.report.blame import blame_evidence
from farm.report.explanation import explanation_blocks
from farm.report.gaps import gap_lines
from farm.report.public import to_supply
from farm.report.text import code_fence, code_span, escape_markdown, markdown_table, one_line, web_link
from farm.report.words import axis_name, capital

LONGEST_SCRIPT = 20_000  # GitHub refuses a comment of over 65,536 characters


def markdown(finding: Finding, scenario: Scenario) -> str:
    found = advice(finding) or Advice(capital(headline(finding)))
    return "\n\n".join([*gap_blocks(finding.gaps), *opening(found), evidence_markdown(finding, scenario)])


def gap_blocks(gaps: Sequence[Gap]) -> list[str]:
    return [with_code_spans(line) for line in gap_lines(gaps)]


def opening(found: Advice) -> list[str]:
    return [f"**{_plain(found.headline)}.**", *filter(None, [with_code_spans(found.remedy)])]


def evidence_markdown(finding: Finding, scenario: Scenario) -> str:
    blocks = [
        ""
        if finding.suite
        else f"{'Measured' if finding.metric else 'Symptom'}: {code_span(subject_line(finding))}",
        "\n".join(line for step in steps(finding) for line in _bullet(step)).rstrip(),
        *(
            _plain(sentence) + "\n\n" + code_fence("\n".join(below), "text")
            for sentence, below in suite.set_apart(finding)
        ),
        " ".join(f"{label} {code_span(text)}." for label, text in suite.ranges(finding)),
        *map(_plain, suite.other_causes(finding)),
        _plain(" ".join([*context(finding), coverage(finding)])),
        *(f"Note: {_plain(note)}" for note in finding.notes),
        folded("Every version tested", _table(finding)) if finding.points else "",
        folded("Reproduce it", _recipe(finding, scenario)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def blame_markdown(blame: Blame) -> str:
    found = advice_on_blame(blame)
    return (
        "\n\n".join(
            [*gap_blocks(blame.gaps), *(opening(found) if found else ()), blame_evidence_markdown(blame)]
        )
        + "\n"
    )


def blame_evidence_markdown(blame: Blame) -> str:
    link = f"\n\n[The changes](<{blame.changes}>)" if web_link(blame.changes) else ""
    return code_fence(blame_evidence(replace(blame, changes=None)), "text") + link


def with_code_spans(text: str) -> str:
    """farm's sentences put names and commands between backticks, which stay code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape_markdown(text)
    return "".join(code_span(part) if index % 2 else _spaced(part) for index, part in enumerate(parts))


def _spaced(text: str) -> str:
    return " " * text.startswith(" ") + escape_markdown(text) + " " * (text.endswith(" ") and text != " ")


def _plain(text: str) -> str:
    return escape_markdown(text)


def _bullet(step: Step) -> list[str]:
    line = f"- {_plain(step.verb)} **{_plain(step.place)}** ({_plain(step.contrast)})"
    if link := web_link(step.transition.compare):
        line += f", [changes](<{link}>)"
        if step.transition.approximate:
            line += " (approximate: the releases are on different branches)"
    lines, reasons = [line], step.transition.reasons
    for reason in reasons[: suite.MOST_ERRORS]:
        first, *rest = reason_lines(reason)
        number, _, error = first.partition(": ")
        lines += [f"  - {number}: {code_span(error)}", *(f"    - {_plain(each)}" for each in rest)]
        lines += _explained(reason.explain, "    ")
    lines += [f"  - {_plain(detail)}" for detail in (*suite.more_errors(reasons), *step.details)]
    return lines if reasons else [*lines, *_explained(step.transition.explain, "  ")]


def _explained(explanation: Explanation | None, margin: str) -> list[str]:
    return ["", indent("\n\n".join(explanation_blocks(explanation)), margin), ""] if explanation else []


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _table(finding: Finding) -> str:
    columns = ("Value", "Runs") if finding.metric else ("Verdict", "Failing runs")
    rows = ((_plain(point.version), *_result(finding, point), _detail(point)) for point in finding.points)
    return markdown_table((_plain(axis_name(finding.axis)), *columns, "Detail"), rows)


def _result(finding: Finding, point: Point) -> tuple[str, str]:
    if finding.metric is None:
        return result_of(
            finding, point
        ), "" if point.verdict == "skip" else f"{point.failures} of {len(point.runs)}"
    if point.estimate is None:
        return point.verdict, ""
    ends = " to ".join(format_value(end, finding.unit) for end in point.interval or ())
    return format_value(point.estimate, finding.unit) + (f" ({ends})" if ends else ""), str(len(point.values))


def _detail(point: Point) -> str:
    if not point.reason or (point.verdict == "pass" and not point.signature and not point.values):
        return ""
    return code_span(one_line(point.reason, 160), in_table=True)


def _recipe(finding: Finding, scenario: Scenario) -> str:
    if scenario.project:
        return f"{code_fence(finding.command, 'sh')}\n\n{to_supply(finding.command)}".rstrip()
    commands: dict[str, str] = {}
    for step in finding.transitions:
        if step.reproduce:
            commands[step.before], commands[step.after] = step.reproduce
    verdicts = {point.version: point.verdict for point in finding.points if finding.metric is None}
    shell = "\n".join(
        f"# {': '.join(filter(None, (version, verdicts.get(version))))}\n{command}"
        for version, command in commands.items()
    )
    short = len(scenario.code) <= LONGEST_SCRIPT
    beside = f", in the same folder as {', '.join(map(code_span, scenario.files))}" if scenario.files else ""
    search = finding.command
    if scenario.path:
        search = re.sub(r"""--scenario (?:'[^']*'|"'"|\S)+""", f"--scenario {SCRIPT_NAME}", search, count=1)
    blocks = [
        f"Save {'this' if short else 'the script'} as `{SCRIPT_NAME}`{beside}.",
        code_fence(scenario.code, "python") if short else "",
        to_supply(shell, search),
        f"Then run it on each version with uv:\n\n{code_fence(shell, 'sh')}" if shell else "",
        f"To repeat the search:\n\n{code_fence(search, 'sh')}" if search else "",
    ]
    return "\n\n".join(filter(None, blocks))

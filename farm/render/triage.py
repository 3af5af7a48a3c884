"""Triaged reports as comments to paste, as the rows of a table, and as JSON."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from farm.model.triage import Triage, Trial
from farm.render.answer import headline
from farm.render.comment import LONGEST_SCRIPT, blame_markdown, folded, markdown
from farm.render.explanation import explanation_blocks
from farm.render.public import scrub
from farm.render.text import code_fence, code_span, escape_markdown, markdown_table, one_line
from farm.render.words import axis_name, capital


def comment(triage: Triage) -> str:
    """Markdown for the issue."""
    status = capital(triage.status) + (": can be closed" if triage.can_close else "")
    if triage.differences:  # in the same sentence, so that nobody quotes the answer without them
        opening = f"**{status}**, but not tested exactly as reported: {_plain(triage.why)}"
    else:
        opening = f"**{status}.** {_plain(capital(triage.why))}"
    blocks = [f"{opening.rstrip('.')}."]
    if triage.finding and triage.scenario:
        blocks.append(markdown(triage.finding, triage.scenario).rstrip())
    elif triage.scenario:
        rule, code = triage.scenario.rule, triage.scenario.code
        ran = [trial for trial in triage.trials if trial.result.run.outcome.wall_s is not None]
        blocks += [
            f"Symptom: {code_span(scrub(str(rule)))}" if rule.symptom else "",
            # With no symptom, a row of passes would read as "fixed".
            _table(ran) if ran and (rule.symptom or any(t.verdict != "pass" for t in ran)) else "",
            blame_markdown(triage.blame).rstrip() if triage.blame else "",
            *(explanation_blocks(triage.explanation) if triage.explanation else ()),
            folded("The script", code_fence(code, "python")) if len(code) <= LONGEST_SCRIPT else "",
        ]
    blocks.append("\n".join(f"- Note: {_plain(note)}" for note in triage.notes))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _plain(text: str) -> str:
    """The importer's sentences put names between backticks, which stay code."""
    parts = scrub(text).split("`")
    if len(parts) % 2 == 0:
        return escape_markdown(scrub(text))
    return "".join(code_span(part) if index % 2 else _spaced(part) for index, part in enumerate(parts))


def _spaced(text: str) -> str:
    return " " * text.startswith(" ") + escape_markdown(text) + " " * (text.endswith(" ") and text != " ")


def _table(trials: Sequence[Trial]) -> str:
    rows = []
    for trial in trials:
        detail = code_span(one_line(scrub(trial.reason), 160), in_table=True)
        device = trial.result.run.device.upper()
        rows.append((escape_markdown(trial.label), device, trial.verdict, str(len(trial.results)), detail))
    title = axis_name(trials[0].result.cell.package)
    return markdown_table((title, "Device", "Verdict", "Runs", "Detail"), rows)


def overview(triages: Sequence[Triage]) -> list[tuple[str, ...]]:
    """A heading, and a row for each report: first what needs work, then what can be closed."""
    rows: list[tuple[str, ...]] = [("report", "reported", "answer", "detail")]
    for triage in sorted(triages, key=lambda t: (t.status != "still broken", not t.can_close, t.status)):
        detail = triage.why
        if triage.finding and triage.status in ("fixed", "still broken", "output changed"):
            detail = headline(triage.finding)
            if triage.differences:
                detail += f", with {', '.join(triage.differences)}"
        answer = "can be closed" if triage.can_close else triage.status
        name = one_line(PurePath(triage.report).name, 40)
        rows.append((name, triage.reported or "-", answer, one_line(detail, 100)))
    return rows


def to_json(triage: Triage) -> dict[str, Any]:
    return {
        "report": triage.report,
        "scenario": triage.scenario and triage.scenario.name,
        "package": triage.package,
        "status": triage.status,
        "can_close": triage.can_close,
        "reason": triage.why,
        "differences": list(triage.differences),
        "reported": triage.reported,
        "tried": [{**trial.result.to_json(), "samples": len(trial.results)} for trial in triage.trials],
        "finding": triage.finding and triage.finding.to_json(),
        "blame": triage.blame and triage.blame.to_json(),
        "explain": triage.explanation and triage.explanation.to_json(),
        "notes": list(triage.notes),
        "comment": comment(triage) if triage.scenario else None,
    }

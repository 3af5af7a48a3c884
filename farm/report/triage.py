"""Triaged reports as comments to paste, as the rows of a table, and as JSON."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from farm.model.triage import Triage, Trial
from farm.report.advice import Advice, advice_on_blame
from farm.report.answer import advice, headline
from farm.report.comment import (
    LONGEST_SCRIPT,
    blame_evidence_markdown,
    evidence_markdown,
    folded,
    gap_blocks,
    opening,
    with_code_spans,
)
from farm.report.explanation import explanation_blocks
from farm.report.remedy import remedy_in_words
from farm.report.text import code_fence, code_span, escape_markdown, markdown_table, one_line
from farm.report.words import axis_name, capital

_SEARCHED = ("fixed", "still broken", "fails differently", "output changed")


def comment(triage: Triage) -> str:
    """Markdown for the issue."""
    found = _advice(triage)
    status = capital(triage.status) + (": can be closed" if triage.can_close else "")
    why = with_code_spans(triage.why).rstrip(".")
    lead = with_code_spans(found.headline) if found else status
    if triage.others:
        scripts = (f"- {capital(with_code_spans(each))}." for each in triage.scripts)
        blocks = [f"**{status}.**", "\n".join(scripts), with_code_spans(remedy_in_words(triage.remedy))]
    elif triage.differences:  # in the same sentence, so that nobody quotes the answer without them
        blocks = [f"**{lead}**, but not tested exactly as reported: {why}."]
        blocks += [with_code_spans(found.remedy), f"{status}."] if found else []
    elif found:
        blocks = [*opening(found), f"{status}. {capital(why)}."]
    else:
        remedy = remedy_in_words(triage.remedy) if triage.is_qualified else ""
        blocks = [f"**{status}.** {capital(why)}.", with_code_spans(remedy)]
    not_yet_said = [gap for gap in triage.gaps if gap.kind != "environment"]
    blocks = [*gap_blocks(not_yet_said), *blocks]
    for each in (triage, *triage.others):
        blocks += [f"#### {capital(with_code_spans(each.label))}"] if triage.others else []
        blocks += _evidence(each, has_headline=found is not None)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _evidence(triage: Triage, *, has_headline: bool) -> list[str]:
    blocks = []
    if triage.finding and triage.scenario:
        blocks += [] if has_headline else [f"{with_code_spans(capital(headline(triage.finding)))}."]
        blocks.append(evidence_markdown(triage.finding, triage.scenario).rstrip())
    elif triage.scenario:
        rule, code = triage.scenario.rule, triage.scenario.code
        ran = [trial for trial in triage.trials if trial.result.run.outcome.wall_s is not None]
        seen = [f"Symptom: {code_span(each.reason)}" for each in ran if each.verdict == "fail"]
        blocks += [
            next(iter(seen), f"Looked for: {code_span(str(rule))}") if rule.symptom else "",
            # With no symptom, a row of passes would read as "fixed".
            _table(ran) if ran and (rule.symptom or any(t.verdict != "pass" for t in ran)) else "",
            blame_evidence_markdown(triage.blame) if triage.blame else "",
            *(explanation_blocks(triage.explanation) if triage.explanation else ()),
            folded("The script", code_fence(code, "python")) if len(code) <= LONGEST_SCRIPT else "",
        ]
    return [*blocks, "\n".join(f"- Note: {with_code_spans(note)}" for note in triage.notes)]


def _advice(triage: Triage) -> Advice | None:
    """Only where the search answers the report."""
    if triage.is_qualified:
        return None
    if triage.finding and triage.status in _SEARCHED:
        return advice(triage.finding)
    return advice_on_blame(triage.blame) if triage.blame else None


def _table(trials: Sequence[Trial]) -> str:
    rows = []
    for trial in trials:
        detail = code_span(one_line(trial.reason, 160), in_table=True)
        device = trial.result.run.device.upper()
        rows.append((escape_markdown(trial.label), device, trial.verdict, str(len(trial.results)), detail))
    title = axis_name(trials[0].result.cell.package)
    return markdown_table((title, "Device", "Verdict", "Runs", "Detail"), rows)


def overview(triages: Sequence[Triage]) -> list[tuple[str, ...]]:
    """A heading, and a row for each report: first what needs work, then what can be closed."""
    rows: list[tuple[str, ...]] = [("report", "reported", "answer", "detail")]
    for triage in sorted(triages, key=lambda t: (t.status != "still broken", not t.can_close, t.status)):
        detail = triage.why
        if triage.gaps:
            detail = triage.gaps[0].text
        elif triage.finding and triage.status in _SEARCHED and not triage.is_qualified:
            detail = headline(triage.finding)
            if triage.differences:
                detail += f", with {', '.join(triage.differences)}"
        answer = "can be closed" if triage.can_close else triage.status
        name = one_line(PurePath(triage.report).name, 40)
        rows.append((name, triage.reported or "-", answer, one_line(detail, 100)))
    return rows


def to_json(triage: Triage, public: Triage) -> dict[str, Any]:
    """`public` is the same without its private values, for the comment."""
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
        "gaps": [gap.to_json() for gap in triage.gaps],
        "remedy": triage.remedy and triage.remedy.to_json(),
        "other_scripts": list(map(to_json, triage.others, public.others)),
        "comment": comment(public) if triage.scenario else None,
    }

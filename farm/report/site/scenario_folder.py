"""Everything in one scenario's folder: its page, charts, list of runs, data and badge."""

import io
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from farm.model.digest import digest
from farm.model.finding import Finding
from farm.model.scenario import SCRIPT_NAME
from farm.model.signature import Signature
from farm.model.values import ValueHistory
from farm.model.verdict import Result
from farm.model.versions import version_key
from farm.oracles.timing import format_value
from farm.report import answer, records, values
from farm.report.advice import advice
from farm.report.agreement import disagreements, searched_verdicts, verdict_shown
from farm.report.charts import Plot
from farm.report.charts.differences import differences_plot
from farm.report.charts.plots import finding_plots, usage_plots
from farm.report.document import as_markdown
from farm.report.evidence import Evidence, verdicts_of
from farm.report.marks import finding_marks
from farm.report.site import program_checksum
from farm.report.site.folder import Folder, run_page
from farm.report.site.outputs import BothOutputs, OutputReader, farthest
from farm.report.site.run_page import RunPages, is_inline, scenario_flags
from farm.report.site.side_by_side import SideBySide, compare, unsearched
from farm.report.site.tables import Summary, UsageChart, site_grids, tile_rows
from farm.report.status import ScenarioStatus, status_of
from farm.report.stored import document_of
from farm.report.summary import scenario_markdown
from farm.report.tables import SuiteGrid
from farm.report.text import one_line
from farm.report.transitions import Described, describe
from farm.report.words import RAN, axis_title, reduction_notice
from farm.store.contents import Answer
from farm.store.database import Stored
from farm.store.overview import value_columns, values_by_run

MOST_COMPARED = 12  # transitions of one finding whose logs are shown
_BADGE_COLOURS = {
    "failing": "#cf222e",
    **dict.fromkeys(("slower", "changed", "unstable"), "#bc4c00"),
    **dict.fromkeys(("unclear", "skipped"), "#656d76"),
}


class Chart(NamedTuple):
    name: str  # of its files, without the extension
    svg: Markup
    plot: Plot


def write_scenario(folder: Folder, evidence: Evidence, pages: RunPages) -> Summary:
    scenario, render = evidence.scenario, pages.templates.render
    pages.write(folder, evidence)
    page, usage = ScenarioPage(folder, evidence, pages), usage_plots(evidence, pages.store.with_output)
    columns = _write_data(folder, evidence, values_by_run(pages.store, scenario.name))
    summary = _summary(folder.path.name, evidence, usage, columns)
    in_findings = [step.blame for stored in evidence.findings for step in stored.value.transitions]
    html = render(
        "scenario.html",
        page=page,
        evidence=evidence,
        summary=summary,
        advice=advice(evidence.current[0].value) if summary.status.searched else None,
        markdown=scenario_markdown(evidence, summary.status),
        unsearched=unsearched(evidence, pages),
        blames=[stored for stored in evidence.blames if stored.value not in in_findings],
        usage=[page.chart(plot, f"usage-{number}") for number, plot in enumerate(usage, 1)],
        tests=SuiteGrid(evidence.results),
        tables=list(site_grids([summary])),
        signatures=_signatures(evidence),
        searched=searched_verdicts(evidence),
        verdict_shown=verdict_shown,
        document_of=document_of,
        answer=answer,
        script_name=SCRIPT_NAME,
    )
    folder.write("index.html", html)
    listed = sorted(evidence.results, key=lambda result: version_key(result.cell.version))[::-1]
    folder.write("runs.html", render("runs.html", scenario=scenario, results=listed, label=evidence.label))
    folder.write(SCRIPT_NAME, scenario.code)
    label, message = one_line(scenario.name, 40), one_line(summary.status.badge, 60)
    colour = _BADGE_COLOURS.get(summary.status.state, "#17803d")
    sizes = {"left": _badge_width(label), "right": _badge_width(message)}
    folder.write("badge.svg", render("badge.svg", label=label, message=message, colour=colour, **sizes))
    return summary


@dataclass(frozen=True)
class ScenarioPage:
    """The parts that the template asks for, since only it knows which ones are shown."""

    folder: Folder
    evidence: Evidence
    pages: RunPages

    def markdown(self, stored: Stored[Answer]) -> str:
        return as_markdown(document_of(stored.value, self.evidence.scenario))

    def standing(self, stored: Stored[Finding]) -> str:
        """Whether an edit of the script, or other runs, have overtaken a search."""
        if stored not in self.evidence.current:
            return "edited"
        newer = disagreements(stored, self.evidence).newer
        if newer.keys() & verdicts_of(stored.value).keys():
            return "contradicted"
        return "outdated" if newer else "current"

    def transitions(
        self, stored: Stored[Finding]
    ) -> Iterator[tuple[Described, SideBySide | None, BothOutputs | None]]:
        finding = stored.value
        for number, step in enumerate(finding.transitions):
            logs = outputs = None
            if number < MOST_COMPARED:
                logs = compare(
                    finding.point(step.before), finding.point(step.after), self.evidence, self.pages
                )
            if (
                logs and finding.values and stored in self.evidence.current
            ):  # reading needs the script that ran
                outputs = self.reader(finding.values).at(step.before, step.after)
            yield describe(finding, step), logs, outputs

    def reader(self, history: ValueHistory) -> OutputReader:
        return OutputReader(history, self.evidence, self.pages)

    def groups(self, history: ValueHistory) -> Iterator[tuple[object, str]]:
        """Neighbouring versions with one result, and that result in words."""
        for stretch in values.stretches_of(history):
            text = values.distance_in_words(farthest(stretch))
            if stretch[0].version == history.reference:
                text = f"the reference; the others: {text}" if farthest(stretch).max_abs else "the reference"
            yield stretch, text

    def search_charts(self, stored: Stored[Finding]) -> list[Chart]:
        name = f"{'regression' if stored.value.metric else 'bisection'}-{stored.id}"
        return list(map(self.chart, finding_plots(stored.value, self.evidence), (name, f"{name}-nightly")))

    def values_chart(self, number: int, history: ValueHistory, search: Finding | None) -> Chart | None:
        versions = [mark.version for mark in finding_marks(search)] if search else []
        plot = differences_plot(history, versions, search.transitions if search else ())
        return self.chart(plot, f"values-{number}") if plot else None

    def chart(self, plot: Plot, name: str) -> Chart:
        folder, fingerprint = self.folder, digest(program_checksum(), plot)
        if not (folder.fresh(f"{name}.svg", fingerprint) and folder.fresh(f"{name}.png", fingerprint)):
            from farm.report.charts.draw import draw

            stored = self.evidence.by_run
            svg, png = draw(
                self.pages.public.value(plot), lambda run: run_page(run) if run in stored else None
            )
            folder.write(f"{name}.svg", svg, fingerprint)
            folder.write(f"{name}.png", png, fingerprint)
        return Chart(name, Markup((folder.path / f"{name}.svg").read_text(encoding="utf-8")), plot)

    def bisect_command(self) -> str:
        scenario, line = self.evidence.scenario, self.evidence.line
        words = ["farm", "bisect", *scenario_flags(scenario)]
        if line and line.axis != (scenario.axis or self.evidence.results[0].cell.package):
            words += ["--axis", line.axis]
        if scenario.seed is not None:
            words += ["--seed", str(scenario.seed)]
        return self.pages.public.command(
            shlex.join([*words, *(scenario.project.last_words if scenario.project else ())])
        )


def _badge_width(text: str) -> int:
    """About right for 11 px Verdana. The badge stretches its text to fit."""
    narrow = sum(character in " .,:;!|'ijltf" for character in text)
    wide = sum(character in "mwMW" or character > "\u2e7f" for character in text)
    return round(6.9 * len(text) - 3 * narrow + 3.1 * wide) + 14


def _summary(slug: str, evidence: Evidence, usage: list[Plot], columns: list[str]) -> Summary:
    scenario, status = evidence.scenario, status_of(evidence)
    title = one_line(scenario.title or "", 300)
    if not title and is_inline(scenario):
        title = one_line(scenario.code, 80)
    is_reduced = any(
        s.cell.stack and s.row.device == "cpu" and s.verdict in RAN for s in evidence.grid.squares
    )
    return Summary(
        scenario.name,
        slug,
        title,
        status,
        list(_notes(evidence, status, usage)),
        tile_rows(evidence),
        len(evidence.by_run),
        max((results[0].run.started for results in evidence.by_run.values()), default=""),
        columns,
        reduction_notice(scenario.reduction) if scenario.reduction and is_reduced else None,
        UsageChart(usage[0].wide, usage[0].alone) if usage and len(usage[0].versions) > 1 else None,
    )


def _notes(evidence: Evidence, status: ScenarioStatus, usage: list[Plot]) -> Iterator[str]:
    found = [stored.value for stored in evidence.current if not disagreements(stored, evidence).newer]
    if found and status.searched and not found[0].metric:
        yield f"Symptom: {one_line(answer.subject_line(found[0]), 120)}"
    others = [finding for finding in found[status.searched :] if answer.headline(finding) != status.sentence]
    for finding in others[:2]:
        yield f"By {finding.metric or axis_title(finding.axis)}: {answer.headline(finding)}"
    if evidence.comparisons and not status.values_id:
        yield f"By values: {values.comparison_headline(evidence.comparisons[0].value)}"
    # The verdict of a benchmark says little, so its oldest and newest values are given.
    if evidence.scenario.timed and not found and usage and len(points := usage[0].curves[0].points) > 1:
        ends = (
            f"{format_value(value, usage[0].unit)} on {version}" for version, value in (points[0], points[-1])
        )
        yield f"{usage[0].title}: {', '.join(ends)} (medians, not tested for a difference)"


def _write_data(folder: Folder, evidence: Evidence, by_run: dict[str, records.Record]) -> list[str]:
    """Returns the columns of its metrics and its values."""
    found = [records.record(each, evidence.script, by_run.get(each.run.id)) for each in evidence.results]
    metrics = records.metric_columns(name for record in found for name in record["metrics"])
    metrics += value_columns(by_run)
    table = io.StringIO()
    records.write_csv(found, metrics, table)
    folder.write("runs.csv", table.getvalue())
    folder.write("runs.json", b"".join(records.as_json(found)))
    return metrics


def _signatures(evidence: Evidence) -> list[tuple[Signature, int, list[Result]]]:
    """Each with its number of runs and the newest run in each environment, the most common first."""
    found: dict[Signature, list[Result]] = {}
    for result in evidence.results:
        if result.judgement.signature and not result.cell.mixed:
            found.setdefault(result.judgement.signature, []).append(result)
    listed = []
    for signature, results in sorted(found.items(), key=lambda item: -len(item[1])):
        cells = {evidence.label(result.cell): result for result in results}
        ordered = sorted(cells.values(), key=lambda result: version_key(result.cell.version))
        listed.append((signature, len({result.run.id for result in results}), ordered))
    return listed

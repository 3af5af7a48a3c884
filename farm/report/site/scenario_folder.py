"""Everything in one scenario's folder: its page, charts, list of runs, data and badge."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from farm.model.cell import NO_PACKAGE
from farm.model.digest import digest
from farm.model.finding import Finding, Transition
from farm.model.scenario import SCRIPT_NAME
from farm.model.signature import Signature
from farm.model.values import ValueHistory
from farm.model.verdict import Result
from farm.model.versions import NEWEST, version_key
from farm.report import answer, rows, values
from farm.report.advice import advice
from farm.report.agreement import as_searched, disagreements
from farm.report.charts import Plot
from farm.report.charts.differences import differences_plot
from farm.report.charts.lines import as_svg
from farm.report.charts.plots import as_lines, finding_plots, usage_plots
from farm.report.dependencies import next_command
from farm.report.deprecations import deprecation_blocks
from farm.report.document import as_markdown
from farm.report.marks import finding_marks
from farm.report.records import GridLine, Records, verdicts_of
from farm.report.site import program_checksum
from farm.report.site.benchmark_pages import BenchmarkPages
from farm.report.site.folder import Folder, run_page
from farm.report.site.outputs import OutputReader, farthest
from farm.report.site.run_page import RunPages, command_for
from farm.report.site.side_by_side import SideBySide, compare, unsearched
from farm.report.site.summary import Summary, site_grids, summary_of
from farm.report.stored import document_of
from farm.report.summary import scenario_markdown
from farm.report.tables import SuiteGrid
from farm.report.text import one_line
from farm.report.transitions import Described, describe
from farm.store.database import Stored
from farm.store.overview import Answer, value_columns, values_by_run

MOST_DRAWN = 8  # charts of time and memory that matplotlib draws. The others are plainer
MOST_DEPRECATIONS = 100
_BADGE_COLOURS = {
    "failing": "#cf222e",
    **dict.fromkeys(("slower", "changed", "unstable"), "#bc4c00"),
    **dict.fromkeys(("measured", "unclear", "skipped"), "#656d76"),
}


class Chart(NamedTuple):
    name: str  # of its files, without the extension
    svg: Markup
    plot: Plot


def write_scenario(folder: Folder, records: Records, pages: RunPages) -> Summary:
    scenario, render = records.scenario, pages.templates.render
    pages.write(folder, records)
    page, judged = ScenarioPage(folder, records, pages), as_searched(records)
    plots = usage_plots(judged, pages.store.with_output)
    # matplotlib is slow, and its scale has no room for zero or a negative value.
    usage = [plot for plot in plots if all(dot.y and dot.y > 0 for dot in plot.dots)][:MOST_DRAWN]
    columns = _write_data(folder, records, values_by_run(pages.store, scenario.name))
    summary = summary_of(folder.path.name, records, judged.grid, usage, columns)
    in_findings = [step.blame for stored in records.findings for step in stored.value.transitions]
    benchmarks = records.benches and BenchmarkPages(records, records.benches)
    if benchmarks:
        benchmarks.write(folder, pages.templates)
    html = render(
        "scenario.html",
        page=page,
        benchmarks=benchmarks,
        records=records,
        summary=summary,
        advice=advice(records.current[0].value) if summary.status.searched else None,
        markdown=scenario_markdown(records, summary.status),
        unsearched=unsearched(records, pages),
        blames=[stored for stored in records.blames if stored.value not in in_findings],
        usage=[page.chart(plot, f"usage-{number}") for number, plot in enumerate(usage, 1)],
        more_usage=[(plot, Markup(as_svg(as_lines(plot)))) for plot in plots if plot not in usage],
        deprecations=deprecation_blocks(records.deprecations, MOST_DEPRECATIONS),
        tests=SuiteGrid(records.results),
        tables=list(site_grids([summary])),
        signatures=_signatures(judged),
        searched=judged is not records,
        document_of=document_of,
        answer=answer,
        script_name=SCRIPT_NAME,
    )
    folder.write("index.html", html)
    listed = sorted(records.results, key=lambda result: version_key(result.cell.version))[::-1]
    folder.write("runs.html", render("runs.html", records=records, results=listed))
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
    records: Records
    pages: RunPages

    def markdown(self, stored: Stored[Answer]) -> str:
        return as_markdown(document_of(stored.value, self.records.scenario))

    def standing(self, stored: Stored[Finding]) -> str:
        """Whether an edit of the script, or other runs, have overtaken a search."""
        if stored not in self.records.current:
            return "edited"
        newer = disagreements(stored, self.records).newer
        if newer.keys() & verdicts_of(stored.value).keys():
            return "contradicted"
        return "outdated" if newer else "current"

    def transitions(self, finding: Finding) -> list[Described]:
        return [describe(finding, step) for step in finding.transitions]

    def logs(self, finding: Finding, step: Transition) -> SideBySide:
        return compare(finding.point(step.before), finding.point(step.after), self.records, self.pages)

    def reader(self, history: ValueHistory) -> OutputReader:
        return OutputReader(history, self.records, self.pages)

    def groups(self, history: ValueHistory) -> Iterator[tuple[object, str]]:
        """Neighbouring versions with one result, and that result in words."""
        for stretch in values.stretches_of(history):
            text = values.distance_in_words(farthest(stretch))
            if stretch[0].version == history.reference:
                text = f"the reference; the others: {text}" if farthest(stretch).max_abs else "the reference"
            yield stretch, text

    def search_charts(self, stored: Stored[Finding]) -> list[Chart]:
        name = f"{'regression' if stored.value.metric else 'bisection'}-{stored.id}"
        return list(map(self.chart, finding_plots(stored.value, self.records), (name, f"{name}-nightly")))

    def values_chart(self, number: int, history: ValueHistory, search: Finding | None) -> Chart | None:
        versions = [mark.version for mark in finding_marks(search)] if search else []
        plot = differences_plot(history, versions, search.transitions if search else ())
        return self.chart(plot, f"values-{number}") if plot else None

    def chart(self, plot: Plot, name: str) -> Chart:
        folder, fingerprint = self.folder, digest(program_checksum(), plot)
        if not (folder.fresh(f"{name}.svg", fingerprint) and folder.fresh(f"{name}.png", fingerprint)):
            from farm.report.charts.draw import draw

            svg, png = draw(
                self.pages.public.value(plot), {run: run_page(run) for run in self.records.by_run}
            )
            folder.write(f"{name}.svg", svg, fingerprint)
            folder.write(f"{name}.png", png, fingerprint)
        return Chart(name, Markup((folder.path / f"{name}.svg").read_text(encoding="utf-8")), plot)

    def bisect_command(self, line: GridLine) -> str:
        scenario, package = self.records.scenario, next(iter(line.squares.values())).cell.package
        if line.axis == NO_PACKAGE:
            failing = next((end for end, each in line.squares.items() if each.verdict != "pass"), NEWEST)
            return self.pages.public.command(next_command(scenario, failing))
        axis = None if line.axis == (scenario.axis or package) else line.axis
        command = command_for("bisect", scenario, package, axis=axis, seed=scenario.seed)
        if package == NO_PACKAGE:  # a search along any other axis needs a package
            command = next_command(scenario, NEWEST)
        return self.pages.public.command(command)


def _badge_width(text: str) -> int:
    """About right for 11 px Verdana. The badge stretches its text to fit."""
    narrow = sum(character in " .,:;!|'ijltf" for character in text)
    wide = sum(character in "mwMW" or character > "\u2e7f" for character in text)
    return round(6.9 * len(text) - 3 * narrow + 3.1 * wide) + 14


def _write_data(folder: Folder, records: Records, by_run: dict[str, rows.RunRecord]) -> list[str]:
    """Returns the columns of its metrics and its values."""
    found = [rows.record(each, records.script, by_run.get(each.run.id)) for each in records.results]
    metrics = rows.metric_columns(name for record in found for name in record["metrics"])
    metrics += value_columns(by_run)
    table = io.StringIO()
    rows.write_csv(found, metrics, table)
    folder.write("runs.csv", table.getvalue())
    folder.write("runs.json", b"".join(rows.as_json(found)))
    return metrics


def _signatures(records: Records) -> list[tuple[Signature, int, list[Result]]]:
    """Each with its number of runs and the newest run in each environment, the most common first."""
    found: dict[Signature, list[Result]] = {}
    for result in records.results:
        if result.judgement.signature and not result.cell.mixed:
            found.setdefault(result.judgement.signature, []).append(result)
    listed = []
    for signature, results in sorted(found.items(), key=lambda item: -len(item[1])):
        cells = {records.label(result.cell): result for result in results}
        ordered = sorted(cells.values(), key=lambda result: version_key(result.cell.version))
        listed.append((signature, len({result.run.id for result in results}), ordered))
    return listed

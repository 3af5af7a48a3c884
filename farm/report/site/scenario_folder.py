"""Everything in one scenario's folder: its page, charts, list of runs, data and badge."""

import io
import shlex
from dataclasses import dataclass, replace

from markupsafe import Markup

from farm.model.digest import digest
from farm.model.finding import Finding, Point
from farm.model.scenario import SCRIPT_NAME
from farm.model.signature import Signature
from farm.model.values import ValueHistory
from farm.model.verdict import Result
from farm.model.versions import version_key
from farm.oracles.timing import format_value
from farm.report import answer, exchange, explanation, records, suite
from farm.report.agreement import disagreements, searched_verdicts, verdict_shown
from farm.report.blame import blame_answer, blame_headline
from farm.report.charts.differences import differences_plot
from farm.report.charts.plots import Bisection, Plot, Trend, finding_plots, usage_plots
from farm.report.comment import blame_markdown, markdown
from farm.report.evidence import Evidence, verdicts_of
from farm.report.site import program_checksum
from farm.report.site.comparisons import Card, Stretch, change_cards, other_cards, stretches_of
from farm.report.site.folder import Folder, run_page
from farm.report.site.outputs import outputs_at
from farm.report.site.run_page import RunPages, is_inline, scenario_flags
from farm.report.site.side_by_side import SideBySide, compare, unsearched
from farm.report.site.tables import Summary, Timing, tables, tile_rows
from farm.report.status import Status, finding_marks, status_of
from farm.report.suite_grid import suite_grid
from farm.report.summary import scenario_markdown
from farm.report.text import one_line
from farm.report.values import comparison_headline, comparison_markdown, step_in_words
from farm.report.words import RAN, axis_title, reduction_notice
from farm.store.database import Stored
from farm.store.overview import value_columns, values_by_run

MOST_COMPARED = 12  # transitions of one finding whose logs are shown
MOST_SIGNATURES = 30
MOST_TESTS = 500  # rows of a project's grid
_BADGE_COLOURS = {
    "failing": "#cf222e",
    **dict.fromkeys(("slower", "changed", "unstable"), "#bc4c00"),
    **dict.fromkeys(("unclear", "skipped"), "#656d76"),
}


@dataclass(frozen=True)
class Chart:
    name: str  # of its files, without the extension
    svg: Markup
    caption: str
    wide: bool


@dataclass(frozen=True)
class ValuesShown:
    history: ValueHistory
    chart: Chart | None
    stretches: list[Stretch]
    cards: list[Card]


@dataclass(frozen=True)
class Comparison:
    stored: Stored[ValueHistory]
    headline: str
    shown: ValuesShown
    markdown: str


@dataclass(frozen=True)
class Search:
    stored: Stored[Finding]
    current: bool
    charts: list[Chart]
    steps: list[tuple[answer.Step, SideBySide | None]]
    markdown: str
    outdated: bool  # other runs have changed the answer, so that it must not be pasted any more
    contradicted: bool  # on a version that it covers, so none of its details are shown
    values: ValuesShown | None = None


def write_scenario(folder: Folder, evidence: Evidence, pages: RunPages) -> Summary:
    scenario, render = evidence.scenario, pages.templates.render
    status = status_of(evidence)
    pages.write(folder, evidence)
    usage = usage_plots(evidence, pages.store.with_output)
    columns = _write_data(folder, evidence, values_by_run(pages.store, scenario.name))
    summary = _summary(folder.path.name, evidence, status, usage, columns)
    in_findings = [t.blame for stored in evidence.findings for t in stored.value.transitions]
    page = render(
        "scenario.html",
        scenario=scenario,
        summary=summary,
        status=status,
        markdown=scenario_markdown(evidence, status),
        searches=[_search(folder, evidence, pages, stored) for stored in evidence.findings],
        comparisons=[_comparison(folder, evidence, pages, stored) for stored in evidence.comparisons],
        unsearched=unsearched(evidence, pages),
        bisect=pages.public.command(_bisect_command(evidence)),
        blames=[stored for stored in evidence.blames if stored.value not in in_findings],
        explanations=evidence.explanations,
        usage=[_chart(folder, evidence, pages, plot, f"usage-{n}") for n, plot in enumerate(usage, 1)],
        tables=tables([summary]),
        signatures=_signatures(evidence),
        label=evidence.label,
        searched=searched_verdicts(evidence),
        verdict_shown=verdict_shown,
        answer=answer,
        words=explanation,
        suite=suite,
        exchange=evidence.exchange,
        exchange_words=exchange,
        tests=suite_grid(evidence.results),
        most_tests=MOST_TESTS,
        blame_answer=blame_answer,
        blame_headline=blame_headline,
        blame_markdown=blame_markdown,
        script_name=SCRIPT_NAME,
        most_signatures=MOST_SIGNATURES,
    )
    folder.write("index.html", page)
    listed = sorted(evidence.results, key=lambda result: version_key(result.cell.version))[::-1]
    folder.write("runs.html", render("runs.html", scenario=scenario, results=listed, label=evidence.label))
    folder.write(SCRIPT_NAME, scenario.code)
    label, message = one_line(scenario.name, 40), one_line(status.badge, 60)
    colour = _BADGE_COLOURS.get(status.state, "#17803d")
    sizes = {"left": _badge_width(label), "right": _badge_width(message)}
    folder.write("badge.svg", render("badge.svg", label=label, message=message, colour=colour, **sizes))
    return summary


def _badge_width(text: str) -> int:
    """About right for 11 px Verdana. The badge stretches its text to fit."""
    widths = (3.9 if c in " .,:;!|'ijltf" else 10 if c in "mwMW" or c > "\u2e7f" else 6.9 for c in text)
    return round(sum(widths)) + 14


def _summary(
    slug: str, evidence: Evidence, status: Status, usage: list[Trend], columns: list[str]
) -> Summary:
    scenario = evidence.scenario
    reduced = any(
        square.cell.stack and square.row.device == "cpu" and square.verdict in RAN
        for square in evidence.grid.squares
    )
    found = [stored.value for stored in evidence.current if not disagreements(stored, evidence).newer]
    title = one_line(scenario.title or "", 300)
    if not scenario.title and is_inline(scenario):
        title = one_line(scenario.code, 80)
    rest = [finding for finding in found[status.searched :] if answer.headline(finding) != status.sentence]
    others = [f"By {f.metric or axis_title(f.axis)}: {answer.headline(f)}" for f in rest[:2]]
    if evidence.comparisons and not status.values_id:
        others.append(f"By values: {comparison_headline(evidence.comparisons[0].value)}")
    return Summary(
        scenario.name,
        slug,
        title,
        one_line(answer.subject_line(found[0]), 200)
        if found and not found[0].metric and status.searched
        else "",
        status,
        tile_rows(evidence),
        len(evidence.by_run),
        max((results[0].run.started for results in evidence.by_run.values()), default=""),
        columns,
        reduction_notice(scenario.reduction) if scenario.reduction and reduced else None,
        _ends(usage) if scenario.timed and not found else others,
        Timing("usage-1", usage[0].wide, usage[0].alone) if usage and len(usage[0].versions) > 1 else None,
    )


def _ends(usage: list[Trend]) -> list[str]:
    """The oldest and newest values of a benchmark, since its verdict says little."""
    points = next(iter(usage[0].series.values())) if usage else ()
    if len(points) < 2:
        return []
    ends = (f"{format_value(p.value, usage[0].unit)} on {p.version}" for p in (points[0], points[-1]))
    return [f"{usage[0].title}: {', '.join(ends)} (medians, not tested for a difference)"]


def _write_data(folder: Folder, evidence: Evidence, values: dict[str, records.Record]) -> list[str]:
    """Returns the columns of its metrics and its values."""
    found = [records.record(each, evidence.script, values.get(each.run.id)) for each in evidence.results]
    metrics = records.metric_columns(name for record in found for name in record["metrics"])
    metrics += value_columns(values)
    table = io.StringIO()
    records.write_csv(found, metrics, table)
    folder.write("runs.csv", table.getvalue())
    folder.write("runs.json", b"".join(records.as_json(found)))
    return metrics


def _search(folder: Folder, evidence: Evidence, pages: RunPages, stored: Stored[Finding]) -> Search:
    finding, current = stored.value, stored in evidence.current
    newer = disagreements(stored, evidence).newer
    if newer.keys() & verdicts_of(finding).keys():
        return Search(stored, current, [], [], "", outdated=True, contradicted=True)
    name = f"{'regression' if finding.metric else 'bisection'}-{stored.id}"
    plots = zip(finding_plots(finding, evidence), (name, f"{name}-nightly"), strict=False)
    charts = [_chart(folder, evidence, pages, plot, name) for plot, name in plots]
    points = {point.version: point for point in finding.points}
    history = finding.values if current else None  # reading an output needs the script that printed it

    def sides(step: answer.Step) -> SideBySide:
        ends = (step.transition.before, step.transition.after)
        before, after = (points.get(end) or Point(end, "skip", reason="not stored") for end in ends)
        both = compare(before, after, evidence, pages)
        if history and (outputs := outputs_at(history, *ends, evidence, pages)):
            words = step_in_words(history, *ends)
            return replace(both, outputs=outputs, in_outputs=tuple(words[2] if words else ()))
        return both

    steps = [
        (step, sides(step) if n < MOST_COMPARED else None) for n, step in enumerate(answer.steps(finding))
    ]
    # The comment quotes the script, which must be the one that was searched.
    comment = markdown(finding, evidence.scenario) if current and not newer else ""
    search = Search(stored, current, charts, steps, comment, outdated=bool(newer), contradicted=False)
    if not finding.values:
        return search
    versions = [mark.version for mark in finding_marks(finding)]
    plot = differences_plot(finding.values, versions, finding.transitions)
    cards = other_cards(history, evidence, pages) if history and not steps else []
    chart = _chart(folder, evidence, pages, plot, f"values-{stored.id}") if plot else None
    return replace(search, values=ValuesShown(finding.values, chart, stretches_of(finding.values), cards))


def _comparison(
    folder: Folder, evidence: Evidence, pages: RunPages, stored: Stored[ValueHistory]
) -> Comparison:
    history = stored.value
    cards = [*change_cards(history, evidence, pages), *other_cards(history, evidence, pages)]
    plot = differences_plot(history)
    chart = _chart(folder, evidence, pages, plot, f"values-{stored.id}") if plot else None
    shown = ValuesShown(history, chart, stretches_of(history), cards)
    return Comparison(stored, comparison_headline(history), shown, comparison_markdown(history))


def _chart(folder: Folder, evidence: Evidence, pages: RunPages, plot: Plot, name: str) -> Chart:
    fingerprint = digest(program_checksum(), plot)
    if folder.fresh(f"{name}.svg", fingerprint) and folder.fresh(f"{name}.png", fingerprint):
        svg = (folder.path / f"{name}.svg").read_text(encoding="utf-8")
    else:
        from farm.report.charts.draw import draw

        svg, png = draw(
            pages.public.value(plot), lambda run: run_page(run) if run in evidence.by_run else None
        )
        folder.write(f"{name}.svg", svg, fingerprint)
        folder.write(f"{name}.png", png, fingerprint)
    return Chart(name, Markup(svg), plot.caption, isinstance(plot, Bisection) or plot.wide)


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


def _bisect_command(evidence: Evidence) -> str:
    scenario, line = evidence.scenario, evidence.line
    words = ["farm", "bisect", *scenario_flags(scenario)]
    if line and line.axis != (scenario.axis or evidence.results[0].cell.package):
        words += ["--axis", line.axis]
    if scenario.seed is not None:
        words += ["--seed", str(scenario.seed)]
    return shlex.join([*words, *(scenario.project.last_words if scenario.project else ())])

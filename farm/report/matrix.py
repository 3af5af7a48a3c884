"""What `farm matrix` and `farm run` print: the grid, and the reasons behind it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median

from farm.commands.matrix import Contrast, Matrix
from farm.model.errors import InputError
from farm.model.finding import BaselineResult
from farm.model.project import EVERY_TEST
from farm.model.run import Outcome, Run
from farm.model.scenario import Scenario
from farm.model.units import count, listing
from farm.model.verdict import VERDICTS, Result
from farm.oracles.failing_tests import by_error
from farm.oracles.signatures import signature_of_test
from farm.oracles.timing import Metric, format_value, metrics_of
from farm.report.dependencies import dependency_blocks
from farm.report.deprecations import deprecation_blocks
from farm.report.document import (
    Blank,
    Block,
    Bullet,
    CodeBlock,
    Heading,
    Indented,
    Paragraph,
    Span,
    Table,
    in_terminal,
)
from farm.report.grid import Grid, Labels, Square, grid_of
from farm.report.suite import MOST_ERRORS, more_errors, size_of
from farm.report.tables import SuiteGrid, grid_tables
from farm.report.text import one_line, terminal
from farm.report.words import new_failure, opening, reduction_notice
from farm.store.news import NewFailure

MOST_DIFFERENCES = 40
MOST_TESTS, MOST_COLUMNS = 15, 8  # of a project's grid
_TONES = {"slower": "fail", "faster": "pass", "same": "pass", "inconclusive": "other"}
WithOutput = Callable[[Run], Run]


def matrix_document(
    done: Matrix, scenarios: Sequence[Scenario], with_output: WithOutput, *, single: bool = False
) -> list[Block]:
    """`single` adds the output of each run."""
    blocks = opening(done.gaps)
    for result in done.results if single else ():
        blocks += [*output_document(result, with_output(result.run).outcome), Blank()]
    for contrast in done.contrasts:
        blocks += [*_contrast(contrast), Blank()]
    blocks += runs_document(done.results, scenarios, with_output)
    blocks += dependency_blocks(done, scenarios)
    if done.baseline:
        blocks += [Blank(), _against_the_baseline(done.baseline), Blank()]
    if deprecations := deprecation_blocks(done.deprecations, names_scenarios=len(scenarios) > 1):
        blocks += [*([] if done.baseline else [Blank()]), *deprecations]
    has_failed = any(result.verdict in ("fail", "other") for result in done.results)
    if has_failed and (deprecations or done.installed):
        more = "more " if deprecations else ""
        blocks.append(
            Paragraph(f"There may be {more}deprecations, in code that a failure kept from running.")
        )
    return blocks


def runs_document(
    results: Sequence[Result], scenarios: Sequence[Scenario], with_output: WithOutput
) -> list[Block]:
    grid, tests, labels = grid_of(results), SuiteGrid(results), Labels(result.cell for result in results)
    parts: list[Sequence[Block]] = [
        grid_tables(grid.rows),
        tests.blocks(labels, MOST_TESTS) if 1 < len(tests.columns) <= MOST_COLUMNS else [],
        [Paragraph(in_terminal(f"here {number} is {path}")) for path, number in labels.numbers.items()],
        _medians(results, scenarios, with_output),
        [block for scenario in scenarios for block in _reasons(grid, scenario)],
    ]
    verdicts = Counter(result.verdict for result in results)
    totals = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in VERDICTS if verdicts[verdict])
    if reused := sum(result.reused and result.verdict != "skip" for result in results):
        totals += f" ({reused} reused)"
    blocks = [block for part in parts if part for block in (*part, Blank())]
    return [*blocks, Paragraph(f"{count(len(results), 'result')}: {totals}.")]


def _medians(
    results: Sequence[Result], scenarios: Sequence[Scenario], with_output: WithOutput
) -> list[Block]:
    """A second grid, with the median of each benchmark."""
    timed = [each for each in results if each.run.outcome.wall_s is not None]
    metrics: dict[str, list[Metric]] = {}
    for scenario in (each for each in scenarios if each.timed):
        with suppress(InputError):  # only bisect, blame and --baseline report an invalid metric
            own = (each.run.outcome for each in timed if each.scenario == scenario.name)
            metrics[scenario.name] = metrics_of(scenario, own)

    rows, metric_in = {}, {}
    for row, squares in grid_of(timed).rows.items():
        for metric in metrics.get(row.scenario, ()):
            named = row._replace(variant=", ".join(filter(None, (metric.name, row.variant))))
            rows[named] = {version: replace(square, row=named) for version, square in squares.items()}
            metric_in[named] = metric

    def value(square: Square) -> str:
        metric = metric_in[square.row]
        runs = [with_output(each.run) if metric.printed else each.run for each in square.results]
        if metric.benchmark_unit is None:
            found = [metric.read(run.outcome).value for run in runs]
        else:  # which can be zero
            found = [run.outcome.metrics.get(metric.name) for run in runs]
        values = [each for each in found if each is not None]
        return format_value(median(values), metric.unit) if values else "no value"

    caveat = Paragraph("These are medians. --baseline, farm bench and farm bisect test for a difference.")
    return [*grid_tables(rows, value), caveat] if rows else []


def _reasons(grid: Grid, scenario: Scenario) -> list[Block]:
    squares = [square for square in grid.squares if square.row.scenario == scenario.name]
    places = defaultdict[tuple[str, str], list[str]](list)
    for square in squares:
        for reason in _reasons_of(square.shown):
            places[square.verdict, reason].append(square.label)
        for note in square.shown.notes:
            places["note", note].append(square.label)
    bullets = []
    for (verdict, reason), labels in places.items():
        where = "" if len(labels) == len(squares) else f" on {one_line(listing(labels, 4), 300)}"
        said = Span(one_line(reason, 400), "code")
        bullets.append(Bullet((Span(verdict, tone=verdict), f"{where}: ", said)))
    if scenario.reduction and any(s.row.device == "cpu" and s.shown.run.outcome.wall_s for s in squares):
        bullets.append(Bullet(f"note: {one_line(reduction_notice(scenario.reduction), 450)}"))
    return [Heading(one_line(scenario.name, 100)), Indented(bullets)] if bullets else []


def _reasons_of(result: Result) -> Iterator[str]:
    outcome = result.run.outcome
    signatures = ((test.id, signature_of_test(test, outcome)) for test in outcome.tests)
    errors = by_error((test, signature) for test, signature in signatures if signature)
    for error in errors[:MOST_ERRORS]:
        where = "before any test" if error.tests == (EVERY_TEST,) else f"in {listing(error.tests, 1)}"
        yield f"{size_of(error)}: {error.error} ({where})"
    yield from more_errors(errors)
    if result.detail and not errors:
        yield result.detail


def news_document(news: Sequence[NewFailure] | None) -> list[Block]:
    if news is None:
        return [Paragraph("There is no earlier matrix, so no failure counts as new.")]
    if not news:
        return [Paragraph("No failure is new.")]
    lines = [one_line(f"{each.scenario} {new_failure(each)}", 400) for each in news[:MOST_DIFFERENCES]]
    bullets = list(map(Bullet, lines))
    return [Paragraph(f"{count(len(news), 'new failure')} since the previous matrix:"), Indented(bullets)]


def output_document(result: Result, outcome: Outcome) -> list[Block]:
    took = "" if outcome.wall_s is None else f" in {outcome.wall_s:.1f} s"
    title = one_line(f"{result.scenario} on {result.cell.label}", 200)
    stored = ", stored" if result.reused else ""
    blocks: list[Block] = [Heading(Span(f"── {title}: {result.verdict}{took}{stored}", tone=result.verdict))]
    for name, text in (("stdout", outcome.stdout), ("stderr", outcome.stderr)):
        if text.strip():
            blocks += [Paragraph(Span(f"{name}:", tone="skip")), CodeBlock(terminal(text).rstrip())]
    return blocks


def _contrast(contrast: Contrast) -> Iterator[Block]:
    here, clean = contrast.here, contrast.clean
    yield Paragraph(
        f"{here.scenario}: {here.verdict} here, {clean.verdict} in a clean {clean.cell.label}",
        f"Here is {here.cell.here}",
    )
    packages = list(contrast.packages.items())
    packages.sort(
        key=lambda item: (item[1][1] is None, item[1][0] is None)
    )  # those that both have come first
    for what, changes in (("package", packages), ("loaded library", list(contrast.libraries.items()))):
        shown = changes[:MOST_DIFFERENCES]
        rows = [[one_line(text or "-", 60) for text in (name, *pair)] for name, pair in shown]
        yield Table([what, "here", "clean"], rows) if rows else Paragraph(f"No {what} differs.")
        if len(changes) > len(rows):
            yield Paragraph(f"and {len(changes) - len(rows)} more, which --json lists")


def _against_the_baseline(checks: Sequence[BaselineResult]) -> Table:
    rows = []
    for check in checks:
        standing = Span(check.standing, tone=_TONES.get(check.standing, check.standing))
        rows.append((check.scenario, check.metric, check.cell.label, standing, check.reason))
    return Table(["scenario", "metric", "environment", f"against {checks[0].baseline.version}", ""], rows)

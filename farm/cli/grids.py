"""A matrix in the terminal: the grid, and the reasons behind it."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from statistics import median

from farm.cli.output import paint, table, width_of
from farm.commands.matrix import Contrast
from farm.model.baseline import BaselineResult
from farm.model.errors import InputError
from farm.model.run import Outcome, Run
from farm.model.scenario import Scenario
from farm.model.units import count, listing
from farm.model.verdict import VERDICTS, Result
from farm.oracles.timing import Metric, format_value, metric_of
from farm.report.grid import MARKS, Grid, Row, Square, grid_of, number_existing
from farm.report.suite import MOST_ERRORS, more_errors, new_failure, size_of
from farm.report.suite_grid import Tile, errors_of, suite_grid, tally
from farm.report.text import one_line, terminal
from farm.report.words import reduction_notice
from farm.store.news import NewFailure

MOST_DIFFERENCES = 40
MOST_TESTS, MOST_COLUMNS = 15, 8  # of a project's grid
_COLOURS = {"slower": "fail", "faster": "pass", "same": "pass", "inconclusive": "other"}


def matrix_text(
    results: Sequence[Result], scenarios: Sequence[Scenario], with_output: Callable[[Run], Run]
) -> str:
    grid = grid_of(results)
    medians = _medians(results, scenarios, with_output)
    numbers = number_existing(result.cell for result in results)
    existing = "\n".join(one_line(f"here {number} is {path}", 400) for path, number in numbers.items())
    parts = (
        _grid(grid, _square),
        _test_grid(results),
        existing,
        medians,
        "\n".join(_reasons(grid, scenarios)),
        _totals(results),
    )
    return "\n\n".join(filter(None, parts))


def _medians(
    results: Sequence[Result], scenarios: Sequence[Scenario], with_output: Callable[[Run], Run]
) -> str:
    """A second grid, with the median of each benchmark's metric."""
    metrics: dict[str, Metric] = {}
    for scenario in scenarios:
        if scenario.timed:
            with suppress(InputError):  # only bisect, blame and --baseline report an invalid metric
                metrics[scenario.name] = metric_of(scenario)
    grid = grid_of(r for r in results if r.scenario in metrics and r.run.outcome.wall_s is not None)

    def value(square: Square) -> str:
        metric = metrics[square.row.scenario]
        runs = (with_output(r.run) if metric.printed else r.run for r in square.results)
        values = [number for run in runs if (number := metric.read(run.outcome).value)]
        return format_value(median(values), metric.unit) if values else "no value"

    caveat = "These are medians. --baseline, or farm bisect, tests for a difference."
    return f"{_grid(grid, value, lambda row: metrics[row.scenario].name)}\n{caveat}" if grid.rows else ""


def _grid(grid: Grid, show: Callable[[Square], str], about: Callable[[Row], str] = lambda _: "") -> str:
    """Columns that do not fit the terminal go on in another block."""
    details = {row: ", ".join(filter(None, (about(row), row.detail))) for row in grid.rows}
    names = ["", *(one_line(f"{r.scenario} ({d})" if d else r.scenario, 70) for r, d in details.items())]
    room = shutil.get_terminal_size((160, 24)).columns - max(map(len, names))
    blocks: list[list[list[str]]] = []
    used = room
    for version in grid.versions:
        squares = (show(row[version]) if version in row else "" for row in grid.rows.values())
        column = [one_line(version, 40), *squares]
        width = max(map(width_of, column)) + 2
        if used + width > room:
            blocks.append([names])
            used = 0
        blocks[-1].append(column)
        used += width
    tables = (enumerate(zip(*block, strict=True)) for block in blocks)
    return "\n\n".join(table([row for place, row in rows if place == 0 or any(row[1:])]) for rows in tables)


def _square(square: Square) -> str:
    signature = square.shown.judgement.signature
    kind = ""
    if signature and square.verdict != "pass" and signature.kind in ("crash", "oom", "timeout"):
        kind = f" ({signature.kind})"
    text = tally(square.shown) if square.verdict in ("pass", "fail") and not square.disagree else ""
    return paint(f"{MARKS[square.verdict]} {text or square.text + kind}", square.verdict)


def _test_grid(results: Sequence[Result]) -> str:
    grid = suite_grid(results)
    if not grid.rows or not 1 < len(grid.columns) <= MOST_COLUMNS:
        return ""

    def mark(tile: Tile | None) -> str:
        return paint(f"{MARKS[tile.look]} {tile.outcome}", tile.look) if tile else ""

    rows = [
        [
            one_line(name if len(name) <= 80 else f"…{name[-79:]}"),
            *(mark(tiles.get(cell)) for cell in grid.columns),
        ]
        for name, tiles in list(grid.rows.items())[:MOST_TESTS]
    ]
    more = [f"and {count(len(grid.rows) - len(rows), 'more failing test')}, which the site lists"]
    header = ["", *(one_line(cell.label, 40) for cell in grid.columns)]
    return "\n".join([table([header, *rows]), *(more if len(grid.rows) > len(rows) else ())])


def news_text(news: Sequence[NewFailure] | None) -> str:
    if not news:
        return (
            "No failure is new." if news == [] else "There is no earlier matrix, so no failure counts as new."
        )
    lines = [f"  {one_line(f'{each.scenario} {new_failure(each)}', 400)}" for each in news[:MOST_DIFFERENCES]]
    return "\n".join([f"{count(len(news), 'new failure')} since the previous matrix:", *lines])


def _reasons(grid: Grid, scenarios: Sequence[Scenario]) -> Iterator[str]:
    for scenario in scenarios:
        squares = [square for square in grid.squares if square.row.scenario == scenario.name]
        groups: dict[tuple[str, str], list[str]] = {}
        for square in squares:
            if errors := errors_of(square.shown):
                for error in errors[:MOST_ERRORS]:
                    said = f"{size_of(error)}: {error.error} (in {listing(error.tests, 1)})"
                    groups.setdefault((square.verdict, said), []).append(square.label)
                for more in more_errors(errors):
                    groups.setdefault((square.verdict, more), []).append(square.label)
            elif square.shown.detail:
                groups.setdefault((square.verdict, square.shown.judgement.reason), []).append(square.label)
            for note in square.shown.notes:
                groups.setdefault(("note", note), []).append(square.label)
        lines = [
            f"  {paint(verdict, verdict)}{_where(labels, len(squares))}: {one_line(reason, 400)}"
            for (verdict, reason), labels in groups.items()
        ]
        if scenario.reduction and any(s.row.device == "cpu" and s.shown.run.outcome.wall_s for s in squares):
            lines.append(f"  note: {one_line(reduction_notice(scenario.reduction), 450)}")
        if lines:
            yield paint(one_line(scenario.name, 100), bold=True)
            yield from lines


def _where(labels: list[str], total: int) -> str:
    return "" if len(labels) == total else f" on {one_line(listing(labels, 4), 300)}"


def _totals(results: Sequence[Result]) -> str:
    verdicts = Counter(result.verdict for result in results)
    reused = sum(result.reused and result.verdict != "skip" for result in results)
    tally = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in VERDICTS if verdicts[verdict])
    return f"{count(len(results), 'result')}: {tally}{f' ({reused} reused)' if reused else ''}."


def output_text(result: Result, outcome: Outcome) -> str:
    took = "" if outcome.wall_s is None else f" in {outcome.wall_s:.1f} s"
    title = one_line(f"{result.scenario} on {result.cell.label}", 200)
    stored = ", stored" if result.reused else ""
    lines = [paint(f"── {title}: {result.verdict}{took}{stored}", result.verdict, bold=True)]
    for name, text in (("stdout", outcome.stdout), ("stderr", outcome.stderr)):
        if text.strip():
            lines += [paint(f"{name}:", "skip"), terminal(text).rstrip()]
    return "\n".join(lines)


def contrast_text(contrast: Contrast) -> str:
    here, clean = contrast.here, contrast.clean
    lines = [
        one_line(f"{here.scenario}: {here.verdict} here, {clean.verdict} in a clean {clean.cell.label}", 300),
        one_line(f"Here is {here.cell.here}", 400),
    ]
    shared_first = list(contrast.packages.items())
    shared_first.sort(key=lambda item: (item[1][1] is None, item[1][0] is None))
    for what, changes in (("package", shared_first), ("loaded library", list(contrast.libraries.items()))):
        shown = changes[:MOST_DIFFERENCES]
        rows = [[one_line(text or "-", 60) for text in (name, *pair)] for name, pair in shown]
        lines.append(table([[what, "here", "clean"], *rows]) if rows else f"No {what} differs.")
        if len(changes) > len(rows):
            lines.append(f"and {len(changes) - len(rows)} more, which --json lists")
    return "\n".join(lines)


def baseline_text(checks: Sequence[BaselineResult]) -> str:
    rows = [
        [
            *map(one_line, (check.scenario, check.metric, check.cell.label)),
            paint(check.standing, _COLOURS.get(check.standing, check.standing)),
            one_line(check.reason),
        ]
        for check in checks
    ]
    return table([["scenario", "metric", "environment", f"against {checks[0].baseline.version}", ""], *rows])

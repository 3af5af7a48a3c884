"""A matrix in the terminal: the grid, and the reasons behind it."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence

from farm.cli.tables import paint, table, width_of
from farm.jobs.matrix import Contrast
from farm.model.scenario import Scenario
from farm.model.units import count
from farm.model.verdict import VERDICTS, Result
from farm.report.grid import MARKS, Grid, Square, grid_of
from farm.report.text import one_line, terminal

MOST_DIFFERENCES = 40


def matrix_text(results: Sequence[Result], scenarios: Sequence[Scenario]) -> str:
    grid = grid_of(results)
    parts = (_grid(grid), "\n".join(_reasons(grid, scenarios)), _totals(results))
    return "\n\n".join(filter(None, parts))


def _grid(grid: Grid) -> str:
    """Columns that do not fit the terminal go on in another block."""
    names = ["", *(one_line(f"{r.scenario} ({r.detail})" if r.detail else r.scenario, 70) for r in grid.rows)]
    room = shutil.get_terminal_size((160, 24)).columns - max(map(len, names))
    blocks: list[list[list[str]]] = []
    used = room
    for version in grid.versions:
        column = [one_line(version, 40), *(_square(row.get(version)) for row in grid.rows.values())]
        width = max(map(width_of, column)) + 2
        if used + width > room:
            blocks.append([names])
            used = 0
        blocks[-1].append(column)
        used += width
    return "\n\n".join(
        table([row for n, row in enumerate(zip(*b, strict=True)) if not n or any(row[1:])]) for b in blocks
    )


def _square(square: Square | None) -> str:
    if square is None:
        return ""
    signature = square.shown.judgement.signature
    telling = signature and square.verdict != "pass" and signature.kind in ("crash", "oom", "timeout")
    kind = f" ({signature.kind})" if signature and telling else ""
    return paint(f"{MARKS[square.verdict]} {square.text}{kind}", square.verdict)


def _reasons(grid: Grid, scenarios: Sequence[Scenario]) -> Iterator[str]:
    for scenario in scenarios:
        squares = [square for square in grid.squares if square.row.scenario == scenario.name]
        groups: dict[tuple[str, str], list[str]] = {}
        for square in squares:
            if square.shown.judgement.reason != "exit 0":
                groups.setdefault((square.verdict, square.shown.judgement.reason), []).append(
                    square.cell.label
                )
            for note in square.shown.notes:
                groups.setdefault(("note", note), []).append(square.cell.label)
        lines = [
            f"  {paint(verdict, verdict)}{_where(labels, len(squares))}: {one_line(reason, 400)}"
            for (verdict, reason), labels in groups.items()
        ]
        if scenario.reduction and any(s.row.device == "cpu" and s.shown.run.outcome.wall_s for s in squares):
            lines.append(f"  note: there was no GPU, so a reduction ran: {one_line(scenario.reduction, 400)}")
        if lines:
            yield paint(one_line(scenario.name, 100), bold=True)
            yield from lines


def _where(labels: list[str], total: int) -> str:
    if len(labels) == total:
        return ""
    more = f" and {len(labels) - 4} more" if len(labels) > 5 else ""
    return " on " + one_line(", ".join(labels[: 4 if more else 5]), 300) + more


def _totals(results: Sequence[Result]) -> str:
    verdicts = Counter(result.verdict for result in results)
    reused = sum(result.reused and result.verdict != "skip" for result in results)
    tally = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in VERDICTS if verdicts[verdict])
    return f"{count(len(results), 'result')}: {tally}{f' ({reused} reused)' if reused else ''}."


def output_text(result: Result) -> str:
    outcome = result.run.outcome
    took = "" if outcome.wall_s is None else f" in {outcome.wall_s:.1f} s"
    title = one_line(f"{result.scenario} on {result.cell.label}", 200)
    lines = [
        paint(
            f"── {title}: {result.verdict}{took}{', stored' if result.reused else ''}",
            result.verdict,
            bold=True,
        )
    ]
    for name, text in (("stdout", outcome.stdout), ("stderr", outcome.stderr)):
        if text.strip():
            lines += [paint(f"{name}:", "skip"), terminal(text).rstrip()]
    return "\n".join(lines)


def contrast_text(contrast: Contrast) -> str:
    here, clean = contrast.here, contrast.clean
    lines = [
        one_line(f"{here.scenario}: {here.verdict} here, {clean.verdict} in a clean {clean.cell.label}", 300)
    ]
    shared_first = sorted(
        contrast.packages.items(), key=lambda item: (item[1][1] is None, item[1][0] is None)
    )
    for what, changes in (("package", shared_first), ("loaded library", list(contrast.libraries.items()))):
        rows = [
            [one_line(text or "-", 60) for text in (name, *pair)] for name, pair in changes[:MOST_DIFFERENCES]
        ]
        lines.append(table([[what, "here", "clean"], *rows]) if rows else f"No {what} differs.")
        if len(changes) > len(rows):
            lines.append(f"and {len(changes) - len(rows)} more, which --json lists")
    return "\n".join(lines)

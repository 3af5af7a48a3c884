"""The state of the scenarios as Markdown, for a CI job's summary."""

from collections.abc import Iterable

from farm.model.units import count
from farm.model.versions import in_order
from farm.render.changes import Changes
from farm.render.evidence import Evidence
from farm.render.grid import MARKS, Row, Square
from farm.render.status import Status, status_of
from farm.render.text import code_span, escape_markdown, markdown_table, one_line
from farm.render.words import axis_title

MOST_COLUMNS = 10  # of one table: more of them go in the next
MOST_CHANGES = 50
MOST_BYTES = 1_000_000  # GitHub drops a job summary of over 1 MiB


def summary_markdown(scenarios: Iterable[Evidence], changes: Changes | None) -> str:
    answers, rows = [], {}
    for evidence in scenarios:
        status = status_of(evidence)
        basis = f" ({status.basis})" if status.basis else ""
        said = escape_markdown(" ".join([f"{status.sentence}{basis}.", *status.caveats]))
        answers.append([code_span(evidence.scenario.name, in_table=True), status.state, said])
        rows.update(evidence.grid.rows)
    if not answers:
        return "## farm results\n\nNothing has been run yet: start with `farm matrix`.\n"
    table = markdown_table(["Scenario", "State", "Answer"], answers)
    text = "\n\n".join(["## farm results", table, *_changes(changes), *_grids(rows)]) + "\n"
    if len(data := text.encode()) > MOST_BYTES:
        return data[: data.rindex(b"\n", 0, MOST_BYTES)].decode() + "\n\nSee the site for the rest.\n"
    return text


def scenario_markdown(evidence: Evidence, status: Status) -> str:
    """One scenario's sentence and grid, for a comment."""
    lead = f"{code_span(evidence.scenario.name)}: **{escape_markdown(status.sentence)}**"
    basis = f" ({escape_markdown(status.basis)})" if status.basis else ""
    blocks = [lead + basis, *map(escape_markdown, status.caveats), *_grids(evidence.grid.rows)]
    return "\n\n".join(blocks) + "\n"


def _changes(changes: Changes | None) -> list[str]:
    if changes is None:
        return []
    lines = [
        f"- {code_span(change.now.scenario)} on {escape_markdown(change.label)}: "
        + (f"{change.before.verdict} → " if change.before else "new, ")
        + f"**{change.now.verdict}**"
        for change in (*changes.changed, *changes.new)
    ]
    if len(lines) > MOST_CHANGES:
        lines[MOST_CHANGES:] = [f"- and {count(len(lines) - MOST_CHANGES, 'more result')}"]
    return ["### Changes since the previous matrix", "\n".join(lines) or "No verdict changed."]


def _grids(rows: dict[Row, dict[str, Square]]) -> list[str]:
    blocks = []
    for package in dict.fromkeys(row.package for row in rows):
        own = {row: squares for row, squares in rows.items() if row.package == package}
        versions = in_order(version for squares in own.values() for version in squares)
        for start in range(0, len(versions), MOST_COLUMNS):
            blocks.append(_grid(own, versions[start : start + MOST_COLUMNS], package))
    return blocks


def _grid(rows: dict[Row, dict[str, Square]], versions: list[str], package: str) -> str:
    body = [
        [
            f"{code_span(row.scenario, in_table=True)} {escape_markdown(row.detail)}".rstrip(),
            *(_square(squares.get(version)) for version in versions),
        ]
        for row, squares in rows.items()
        if squares.keys() & versions
    ]
    return markdown_table([escape_markdown(text) for text in (axis_title(package), *versions)], body)


def _square(square: Square | None) -> str:
    if square is None:
        return ""
    text, signature = f"{MARKS[square.verdict]} {square.text}", square.shown.judgement.signature
    kind = f" ({one_line(signature.kind)})" if signature else ""
    return f"**{text}**{kind}" if square.verdict in ("fail", "other") else text

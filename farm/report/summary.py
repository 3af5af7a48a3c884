"""The state of the scenarios as Markdown, for a CI job's summary."""

from collections.abc import Iterable, Sequence

from farm.model.units import count
from farm.model.versions import in_order
from farm.report.changes import Changes
from farm.report.evidence import Evidence
from farm.report.grid import MARKS, Row, Square
from farm.report.status import Status, status_of
from farm.report.suite import new_failure
from farm.report.suite_grid import suite_grid, tally
from farm.report.text import code_span, escape_markdown, markdown_table, one_line
from farm.report.words import axis_title
from farm.store.news import NewFailure

MOST_COLUMNS = 10  # of one table: more of them go in the next
MOST_CHANGES = 50
MOST_BYTES = 1_000_000  # GitHub drops a job summary of over 1 MiB


def summary_markdown(
    scenarios: Iterable[Evidence], changes: Changes | None, news: Sequence[NewFailure] = ()
) -> str:
    answers, rows, tests = [], {}, []
    for evidence in scenarios:
        status = status_of(evidence)
        basis = f" ({status.basis})" if status.basis else ""
        said = escape_markdown(" ".join([f"{status.sentence}{basis}.", *status.caveats]))
        answers.append([code_span(evidence.scenario.name, in_table=True), status.state, said])
        rows.update(evidence.grid.rows)
        tests += _tests(evidence)
    if not answers:
        return "## farm results\n\nNothing has been run yet: start with `farm matrix`.\n"
    table = markdown_table(["Scenario", "State", "Answer"], answers)
    text = (
        "\n\n".join(["## farm results", table, *_news(news), *_changes(changes), *_grids(rows), *tests])
        + "\n"
    )
    if len(data := text.encode()) > MOST_BYTES:
        return data[: data.rindex(b"\n", 0, MOST_BYTES)].decode() + "\n\nSee the site for the rest.\n"
    return text


def scenario_markdown(evidence: Evidence, status: Status) -> str:
    """One scenario's sentence and grid, for a comment."""
    lead = f"{code_span(evidence.scenario.name)}: **{escape_markdown(status.sentence)}**"
    basis = f" ({escape_markdown(status.basis)})" if status.basis else ""
    blocks = [lead + basis, *map(escape_markdown, status.caveats), *_grids(evidence.grid.rows)]
    return "\n\n".join(blocks) + "\n"


def _news(news: Sequence[NewFailure]) -> list[str]:
    lines = [
        f"- {code_span(each.scenario)} {escape_markdown(new_failure(each))}" for each in news[:MOST_CHANGES]
    ]
    lines += [f"- and {len(news) - MOST_CHANGES:,} more"] if len(news) > MOST_CHANGES else []
    return ["### New failures", "\n".join(lines)] if news else []


def _tests(evidence: Evidence) -> list[str]:
    grid = suite_grid(evidence.results)
    if not grid.rows:
        return []
    columns = grid.columns[-MOST_COLUMNS:]
    rows = [
        [
            code_span(name, in_table=True),
            *(f"{MARKS[tiles[c].look]} {tiles[c].outcome}" if c in tiles else "" for c in columns),
        ]
        for name, tiles in list(grid.rows.items())[:MOST_CHANGES]
    ]
    more = (
        [f"And {count(len(grid.rows) - len(rows), 'more failing test')}."]
        if len(grid.rows) > len(rows)
        else []
    )
    table = markdown_table(["Test", *(escape_markdown(evidence.label(cell)) for cell in columns)], rows)
    return [f"### Failing tests of {code_span(evidence.scenario.name)}", table, *more]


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
    kind = tally(square.shown) or (signature and one_line(signature.kind))
    kind = f" ({kind})" if kind else ""
    return f"**{text}**{kind}" if square.verdict in ("fail", "other") else text

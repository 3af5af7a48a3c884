"""The state of the scenarios as Markdown, for a CI job's summary."""

from collections.abc import Collection, Iterable

from farm.report.deprecations import deprecation_blocks
from farm.report.document import Block, Bullet, Heading, Paragraph, Span, Table, as_markdown
from farm.report.grid import Labels
from farm.report.public import Public
from farm.report.records import Records
from farm.report.status import ScenarioStatus, status_of
from farm.report.tables import SuiteGrid, grid_tables
from farm.report.words import new_failure
from farm.store.news import MatrixNews

MOST_LISTED = 50
MOST_BYTES = 1_000_000  # GitHub drops a job summary of over 1 MiB


def summary_markdown(scenarios: Iterable[Records], news: MatrixNews, public: Public) -> str:
    answers, rows, names = [], {}, set()
    tests: list[Block] = []
    deprecations = []
    for records in scenarios:
        status, name = status_of(records), Span(records.scenario.name, "code")
        answer = " ".join([f"{status.sentence}{_basis(status)}.", *status.caveats])
        answers.append((name, status.state, answer))
        rows.update(records.grid.rows)
        names.add(records.stored_name)
        deprecations += records.deprecations
        if failing := SuiteGrid(records.results).blocks(records.label, MOST_LISTED):
            tests += [Heading(("Failing tests of ", name)), *failing]
    title = Heading("farm results", 2)
    if not answers:
        return as_markdown([title, Paragraph("Nothing has been run yet: start with `farm matrix`.")])
    changes = _news(news, names, public) if news.older else []
    table = Table(["Scenario", "State", "Answer"], answers)
    warned = deprecation_blocks(deprecations, MOST_LISTED, names_scenarios=len(names) > 1)
    text = as_markdown([title, table, *changes, *grid_tables(rows), *tests, *warned])
    data = text.encode(errors="replace")
    if len(data) > MOST_BYTES:
        return data[: data.rindex(b"\n", 0, MOST_BYTES)].decode() + "\n\nSee the site for the rest.\n"
    return text


def scenario_markdown(records: Records, status: ScenarioStatus) -> str:
    """One scenario's sentence and grid, for a comment."""
    lead = (Span(records.scenario.name, "code"), ": ", Span(status.sentence, "bold"), _basis(status))
    blocks = [Paragraph(lead), *map(Paragraph, status.caveats), *grid_tables(records.grid.rows)]
    return as_markdown([*blocks, *deprecation_blocks(records.deprecations)])


def _basis(status: ScenarioStatus) -> str:
    return f" ({status.basis})" if status.basis else ""


def _news(news: MatrixNews, names: Collection[str], public: Public) -> list[Block]:
    """Of the scenarios with these names."""
    label = Labels(entry.cell for entry in news.entries)
    failures, verdicts = [], []
    for failure in news.failures() or ():
        if failure.scenario in names:
            failure = public.of(failure.scenario).value(failure)
            failures.append(Bullet((Span(failure.scenario, "code"), f" {new_failure(failure)}")))
    for change in news.verdicts():
        if change.now.scenario in names:
            name = Span(public.text(change.now.scenario), "code")
            before = f"{change.before.verdict} →" if change.before else "new,"
            words = f" on {public.text(label(change.now.cell))}: {before} "
            verdicts.append(Bullet((name, words, Span(change.now.verdict, "bold"))))
    for bullets in (failures, verdicts):
        if len(bullets) > MOST_LISTED:
            bullets[MOST_LISTED:] = [Bullet(f"and {len(bullets) - MOST_LISTED:,} more")]
    blocks: list[Block] = [Heading("New failures"), *failures] if failures else []
    blocks += [Heading("Changes since the previous matrix"), *verdicts]
    return blocks if verdicts else [*blocks, Paragraph("No verdict changed.")]

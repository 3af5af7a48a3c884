"""Results as grids: scenarios by version, and a project's tests by environment."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from farm.model.cell import Cell
from farm.model.project import EVERY_TEST, with_its_groups
from farm.model.run import mixed_installations
from farm.model.units import count
from farm.model.verdict import Result
from farm.model.versions import in_order, version_key
from farm.oracles.signatures import signature_of_test
from farm.report.document import Blank, Block, Paragraph, Phrase, Span, Table, Tile
from farm.report.grid import GridRow, Square
from farm.report.text import one_line
from farm.report.words import axis_title

# The outcomes of a test, the mildest first, and the verdict whose mark and colour each is shown with.
# A file that could not be imported in one environment is `loaded` in the others.
_LOOKS = {"skipped": "skip", "loaded": "pass", "passed": "pass", "error": "other", "failed": "fail"}


def tile_of(square: Square) -> Tile:
    result = square.shown
    signature, tally = result.judgement.signature, _tally(result)
    kind = signature.kind if signature and square.verdict != "pass" else ""
    brief = f"{square.text} ({kind})" if kind in ("crash", "oom", "timeout") else square.text
    if tally and square.verdict in ("pass", "fail") and not square.disagree:
        brief = tally
    is_mixed = bool(mixed_installations(result.run.outcome.libraries))
    facts = (square.text, one_line(result.detail, 100), "mixed installation" if is_mixed else "")
    tip = f"{result.cell.version}: {', '.join(filter(None, facts))}"
    classes = tuple(name for name, applies in (("split", square.disagree), ("mixed", is_mixed)) if applies)
    return Tile(square.verdict, square.text, result.run.id, tip, tally or kind, brief, classes)


def _tally(result: Result) -> str:
    """Such as "2 failed, 140 passed"."""
    outcomes = Counter[str](test.outcome for test in result.run.outcome.tests)
    return ", ".join(
        count(outcomes[word], word) if word == "error" else f"{outcomes[word]:,} {word}"
        for word in reversed(_LOOKS)
        if outcomes[word]
    )


def grid_tables(
    rows: Mapping[GridRow, Mapping[str, Square]], show: Callable[[Square], Phrase] = tile_of
) -> list[Block]:
    """One for each package."""
    packages = list(dict.fromkeys(row.package for row in rows))
    blocks: list[Block] = []
    for package in packages:
        own = {row: squares for row, squares in rows.items() if row.package == package}
        versions = in_order(version for squares in own.values() for version in squares)
        body = [
            [_name(row), *(show(squares[version]) if version in squares else "" for version in versions)]
            for row, squares in own.items()
        ]
        corner = Span(axis_title(package), brief="" if len(packages) == 1 else None)
        head: list[Phrase] = [corner, *(one_line(version, 40) for version in versions)]
        blocks += [Table(head, body, is_grid=True), Blank()]
    return blocks[:-1]


def _name(row: GridRow) -> Phrase:
    brief = one_line(f"{row.scenario} ({row.detail})" if row.detail else row.scenario, 70)
    return Span(row.scenario, "code", brief=brief), Span(f" {row.detail}", brief="")


class SuiteGrid:
    """A search's runs of a few tests count too. The mixes of packages that blame made do not."""

    def __init__(self, results: Iterable[Result]) -> None:
        with_tests = [result for result in results if result.run.outcome.tests]
        kinds = {_kind(each.cell) for each in with_tests if not each.cell.mixed}
        shown = [each for each in with_tests if _kind(each.cell) in kinds]
        ran = [test for each in shown for test in each.run.outcome.tests]
        tests = {test.id for test in ran if not test.is_group}
        broken = {test.id for test in ran if test.failed}
        names = sorted(broken)  # a file that cannot be imported stands for its tests
        tiles = {name: defaultdict[Cell, list[Tile]](list) for name in names}
        for result in shown:
            cell, outcome = replace(result.cell, mixed=False), result.run.outcome
            by_id = {test.id: test for test in outcome.tests}
            loaded = {group for each in by_id for group in with_its_groups(each)}
            for name in names:
                if test := next((by_id[each] for each in with_its_groups(name) if each in by_id), None):
                    signature = signature_of_test(test, outcome)
                    reason = signature.text if signature else ""
                    tiles[name][cell].append(Tile(_LOOKS[test.outcome], test.outcome, result.run.id, reason))
                elif name in loaded:
                    tiles[name][cell].append(Tile("pass", "loaded", result.run.id, ""))
        rows = {name: {cell: _worst(runs) for cell, runs in row.items()} for name, row in tiles.items()}
        # Only the tests that fail somewhere. Those that also pass somewhere come first.
        self.rows = sorted(rows.items(), key=lambda row: "pass" not in [t.verdict for t in row[1].values()])
        self.quiet = sum(broken.isdisjoint(with_its_groups(test)) for test in tests)  # the other tests
        self.columns = sorted(
            {replace(each.cell, mixed=False) for each in shown},
            key=lambda cell: (version_key(cell.version), [version_key(v) for _, v in cell.pins], cell.label),
        )

    def blocks(self, label: Callable[[Cell], str], most: int, source: str = "the site") -> list[Block]:
        """With at most so many rows. `source` has the rest."""
        rows, named = [], self._shortened(most)
        for name, tiles in named[:most]:
            name = "the whole suite" if name == EVERY_TEST else name
            brief = one_line(name if len(name) <= 80 else f"…{name[-79:]}")
            first: Phrase = Span(name, "code", brief=brief)
            rows.append([first, *(tiles.get(cell, "") for cell in self.columns)])
        head = [Span(label(cell), brief=one_line(label(cell), 40)) for cell in self.columns]
        blocks: list[Block] = [Table([Span("Test", brief=""), *head], rows, is_grid=True)] if rows else []
        if rest := named[most:]:
            blocks.append(
                Paragraph(f"and {count(len(rest), 'more row')} of failing tests, which {source} lists")
            )
        return blocks

    def _shortened(self, most: int) -> list[tuple[str, dict[Cell, Tile]]]:
        """If there are too many rows, the tests with the same outcomes share one."""
        if len(self.rows) <= most:
            return self.rows
        alike: dict[object, list[str]] = {}
        for name, tiles in self.rows:
            alike.setdefault(frozenset((cell, t.text) for cell, t in tiles.items()), []).append(name)
        by_name = dict(self.rows)
        return [
            (f"{first} and {len(more):,} more" if more else first, by_name[first])
            for first, *more in alike.values()
        ]


def _kind(cell: Cell) -> tuple[tuple[str, ...], bool]:
    return tuple(dict(cell.pins)), bool(cell.as_of)


def _worst(runs: list[Tile]) -> Tile:
    worst = max(reversed(runs), key=lambda tile: list(_LOOKS).index(tile.text))
    is_flaky = worst.tip and any(tile.verdict == "pass" for tile in runs)
    return replace(worst, verdict="other", text="flaky") if is_flaky else worst

"""A project's tests by environment."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from farm.model.cell import Cell
from farm.model.finding import FailingTests
from farm.model.project import with_its_groups
from farm.model.verdict import Result
from farm.model.versions import version_key
from farm.oracles.failing_tests import by_error
from farm.oracles.signatures import signature_of_test

# The verdict whose mark and colour an outcome is shown with.
LOOKS = {"passed": "pass", "failed": "fail", "error": "other", "skipped": "skip", "flaky": "other"}
_WEIGHT = {"skipped": 0, "passed": 1, "error": 2, "failed": 3}


@dataclass(frozen=True)
class Tile:
    outcome: str  # a key of LOOKS
    run: str
    reason: str = ""

    @property
    def look(self) -> str:
        return LOOKS[self.outcome]


@dataclass(frozen=True)
class SuiteGrid:
    columns: list[Cell]
    rows: dict[str, dict[Cell, Tile]]  # only the tests that fail somewhere, those that change first
    quiet: int  # the number of other tests


def suite_grid(results: Iterable[Result]) -> SuiteGrid:
    """A search's runs of a few tests count too. The mixes of packages that blame made do not."""
    with_tests = [result for result in results if result.run.outcome.tests]
    plain = {(each.cell.pins, each.cell.as_of) for each in with_tests if not each.cell.mixed}
    kinds = {(tuple(dict(pins)), bool(day)) for pins, day in plain}
    shown = [each for each in with_tests if (tuple(dict(each.cell.pins)), bool(each.cell.as_of)) in kinds]
    tests = {test.id for each in shown for test in each.run.outcome.tests if not test.is_group}
    broken = {test.id for each in shown for test in each.run.outcome.tests if test.failed}
    names = sorted({test for test in tests if not broken.isdisjoint(with_its_groups(test))} | broken)
    rows: dict[str, dict[Cell, Tile]] = {name: {} for name in names}
    for result in shown:
        cell = replace(result.cell, mixed=False)
        for name, tile in _tiles(result, names):
            rows[name][cell] = _merged(rows[name].get(cell), tile)
    columns = {replace(each.cell, mixed=False) for each in shown}
    changing_first = sorted(
        rows, key=lambda name: all(tile.outcome != "passed" for tile in rows[name].values())
    )
    return SuiteGrid(
        sorted(
            columns,
            key=lambda cell: (version_key(cell.version), [version_key(v) for _, v in cell.pins], cell.label),
        ),
        {name: rows[name] for name in changing_first},
        len(tests - rows.keys()),
    )


def _tiles(result: Result, names: Iterable[str]) -> Iterable[tuple[str, Tile]]:
    outcome = result.run.outcome
    by_id = {test.id: test for test in outcome.tests}
    for name in names:
        if test := next((by_id[each] for each in with_its_groups(name) if each in by_id), None):
            signature = signature_of_test(test, outcome)
            yield name, Tile(test.outcome, result.run.id, signature.text if signature else "")


def _merged(one: Tile | None, other: Tile) -> Tile:
    if one is None or one.outcome == "flaky":
        return one or other
    better, worse = sorted((one, other), key=lambda tile: _WEIGHT[tile.outcome])
    return replace(worse, outcome="flaky") if better.outcome == "passed" and worse.reason else worse


def errors_of(result: Result) -> list[FailingTests]:
    outcome = result.run.outcome
    return by_error((test.id, found) for test in outcome.tests if (found := signature_of_test(test, outcome)))


def tally(result: Result) -> str:
    """Such as "2 failed, 140 passed"."""
    outcomes = [test.outcome for test in result.run.outcome.tests]
    numbers = ((outcomes.count(each), each) for each in ("failed", "error", "passed", "skipped"))
    return ", ".join(f"{n:,} {'errors' if word == 'error' and n > 1 else word}" for n, word in numbers if n)

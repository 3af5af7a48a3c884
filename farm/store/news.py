"""What the last matrix found that the matrices before it did not."""

from dataclasses import dataclass, replace
from typing import Any

from farm.model.cell import Cell
from farm.model.project import with_its_groups
from farm.model.signature import Signature
from farm.model.versions import is_nightly, version_key
from farm.oracles.same_failure import shows
from farm.oracles.signatures import signature_of_test, signatures_of
from farm.store.database import MatrixEntry, Store

LOOK_BACK = 20  # matrices: the one just before may have covered other scenarios
_ANSWERS = ("pass", "fail", "other")


@dataclass(frozen=True)
class NewFailure:
    scenario: str
    cell: Cell
    since: Cell  # the environment that it was compared with
    test: str | None
    error: str


@dataclass(frozen=True)
class NewVerdict:
    now: MatrixEntry
    before: MatrixEntry | None  # None: this environment is new
    since: str  # when `before` was found


class MatrixNews:
    """The last matrix, compared with those before it."""

    def __init__(self, store: Store) -> None:
        matrices = store.matrices(LOOK_BACK + 1)
        self._store, self.older = store, matrices[1:]
        self.entries, self.created = (matrices[0].value, matrices[0].created) if matrices else ([], "")

    def verdicts(self) -> list[NewVerdict]:
        """Those that changed come before those of new environments, and failures first among them."""
        known = {_place(each): (each, old.created) for old in reversed(self.older) for each in old.value}
        found = []
        for entry in sorted(
            self.entries, key=lambda each: (each.verdict != "fail", each.scenario, _age(each))
        ):
            before, since = known.get(_place(entry), (None, ""))
            if not before or before.verdict != entry.verdict:
                found.append(NewVerdict(entry, before, since))
        return sorted(found, key=lambda each: not each.before)

    def failures(self) -> list[NewFailure] | None:
        """None if no earlier matrix has anything to compare with."""
        older = [matrix.value for matrix in self.older]
        pairs = [(entry, before) for entry in self.entries if (before := counterpart(entry, older))]
        found = []
        for entry, before in pairs:
            new = _new(entry, before, self._store) if entry.verdict in ("fail", "other") else []
            found += [
                NewFailure(entry.scenario, entry.cell, before.cell, *each) for each in (*new, *entry.news)
            ]
        return found if pairs else None


def counterpart(entry: MatrixEntry, older: list[list[MatrixEntry]]) -> MatrixEntry | None:
    """The same environment. For a new release or nightly, the nearest older one that the matrix had."""
    cell = entry.cell
    for matrix in older:
        answered = (each for each in matrix if each.scenario == entry.scenario and each.verdict in _ANSWERS)
        alike = sorted((each for each in answered if _row(each.cell) == _row(cell)), key=_age)
        same = [each for each in alike if (each.cell.version, each.cell.pins) == (cell.version, cell.pins)]
        if same:  # there are several if only their CUDA stacks differ
            return next((each for each in same if _place(each) == _place(entry)), same[0])
        nightlies = [each for each in alike if is_nightly(each.cell.version) == is_nightly(cell.version)]
        earlier = [each for each in nightlies or alike if _age(each)[0] <= _age(entry)[0]]
        if alike:
            return earlier[-1] if earlier else alike[0]
    return None


def _age(entry: MatrixEntry) -> list[Any]:
    return [version_key(entry.cell.version), *(version_key(version) for _, version in entry.cell.pins)]


def _place(entry: MatrixEntry) -> tuple[str | None, ...]:
    """`--as-of today` counts as the same environment every night, so that a change in it is reported."""
    cell = entry.cell.at("date", "any") if entry.cell.as_of else entry.cell
    return entry.scenario, cell.package, cell.label, cell.here


def _row(cell: Cell) -> Cell:
    """Without what moves by itself from one night to the next."""
    python, pins = None if cell.own_python else cell.python, tuple((name, "") for name, _ in cell.pins)
    return replace(
        cell,
        version="",
        python=python,
        pins=pins,
        as_of=cell.as_of and "any",
        cuda=cell.cuda and "any",
        cudnn=None,
    )


def _new(entry: MatrixEntry, before: MatrixEntry, store: Store) -> list[tuple[str | None, str]]:
    run, earlier = store.run(entry.run), store.run(before.run)
    assert run and earlier
    if failed := [test for test in run.outcome.tests if test.failed]:
        known = {test.id for test in earlier.outcome.tests if test.failed}
        new = (test for test in failed if known.isdisjoint(with_its_groups(test.id)))
        return [(test.id, (signature_of_test(test, run.outcome) or Signature("", "")).text) for test in new]
    signatures = signatures_of(run.outcome)
    if before.verdict == "pass" or (entry.verdict, before.verdict) == ("fail", "other"):
        return [(None, signatures[0].text if signatures else "the symptom shows")]
    unseen = [each for each in signatures if not shows(signatures_of(earlier.outcome), each)]
    return [(None, each.text) for each in unseen[:1]]

"""Which failures of the last matrix the matrices before it did not have."""

from dataclasses import dataclass, replace

from farm.model.cell import Cell
from farm.model.project import with_its_groups
from farm.model.signature import Signature
from farm.model.versions import is_nightly, version_key
from farm.oracles.same_failure import shows
from farm.oracles.signatures import signature_of_test, signatures_of
from farm.store.database import Entry, Store

LOOK_BACK = 20  # matrices: the one just before may have covered other scenarios
_ANSWERS = ("pass", "fail", "other")


@dataclass(frozen=True)
class NewFailure:
    scenario: str
    cell: Cell
    since: Cell  # the environment that it was compared with
    test: str | None
    error: str


def new_failures(store: Store) -> list[NewFailure] | None:
    """None if no earlier matrix has anything to compare with."""
    newest, *older = [matrix.value for matrix in store.matrices(LOOK_BACK + 1)] or [[]]
    pairs = [(entry, before) for entry in newest if (before := counterpart(entry, older))]
    found = []
    for entry, before in pairs:
        new = _new(entry, before, store) if entry.verdict in ("fail", "other") else []
        found += [NewFailure(entry.scenario, entry.cell, before.cell, *each) for each in (*new, *entry.news)]
    return found if pairs else None


def counterpart(entry: Entry, older: list[list[Entry]]) -> Entry | None:
    """The same environment. For a new release or nightly, the nearest older one that the matrix had."""
    version = version_key(entry.cell.version)
    for matrix in older:
        alike = [
            e
            for e in matrix
            if e.scenario == entry.scenario and e.verdict in _ANSWERS and _row(e.cell) == _row(entry.cell)
        ]
        if same := [
            each
            for each in alike
            if (each.cell.version, each.cell.pins) == (entry.cell.version, entry.cell.pins)
        ]:
            return same[0]
        alike.sort(
            key=lambda each: (version_key(each.cell.version), [version_key(v) for _, v in each.cell.pins])
        )
        nightlies = [
            each for each in alike if is_nightly(each.cell.version) == is_nightly(entry.cell.version)
        ]
        if (
            earlier := [each for each in nightlies or alike if version_key(each.cell.version) <= version]
            or alike[:1]
        ):
            return earlier[-1]
    return None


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


def _new(entry: Entry, before: Entry, store: Store) -> list[tuple[str | None, str]]:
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

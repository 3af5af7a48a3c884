"""What the last matrix found that the matrices before it did not."""

from dataclasses import dataclass, replace
from typing import Any

from farm.model.cell import Cell
from farm.model.project import with_its_groups
from farm.model.signature import Signature
from farm.model.versions import is_nightly, version_key
from farm.oracles.same_failure import shows
from farm.oracles.signatures import signature_of_test, signatures_of
from farm.store.database import Entry, Store, Stored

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
    now: Entry
    before: Entry | None  # None: this environment is new
    since: str  # when `before` was found


@dataclass(frozen=True)
class MatrixNews:
    matrix: Stored[list[Entry]]
    verdicts: list[NewVerdict]  # those that changed come first, and among them the failures
    failures: list[NewFailure] | None  # None: no earlier matrix has anything to compare with


def matrix_news(store: Store) -> MatrixNews | None:
    """None until there are two matrices."""
    matrices = store.matrices(LOOK_BACK + 1)
    if len(matrices) < 2:
        return None
    newest, *older = matrices
    known = {_place(entry): (entry, matrix.created) for matrix in reversed(older) for entry in matrix.value}
    verdicts, failures, is_compared = [], [], False
    for entry in newest.value:
        before, since = known.get(_place(entry), (None, ""))
        if not before or before.verdict != entry.verdict:
            verdicts.append(NewVerdict(entry, before, since))
        if other := counterpart(entry, [matrix.value for matrix in older]):
            new = _new(entry, other, store) if entry.verdict in ("fail", "other") else []
            failures += [
                NewFailure(entry.scenario, entry.cell, other.cell, *each) for each in (*new, *entry.news)
            ]
            is_compared = True
    verdicts.sort(
        key=lambda each: (not each.before, each.now.verdict != "fail", each.now.scenario, _age(each.now))
    )
    return MatrixNews(newest, verdicts, failures if is_compared else None)


def new_failures(store: Store) -> list[NewFailure] | None:
    news = matrix_news(store)
    return news.failures if news else None


def counterpart(entry: Entry, older: list[list[Entry]]) -> Entry | None:
    """The same environment. For a new release or nightly, the nearest older one that the matrix had."""
    cell = entry.cell
    for matrix in older:
        answered = (each for each in matrix if each.scenario == entry.scenario and each.verdict in _ANSWERS)
        alike = sorted((each for each in answered if _row(each.cell) == _row(cell)), key=_age)
        same = [each for each in alike if (each.cell.version, each.cell.pins) == (cell.version, cell.pins)]
        if same:  # there are several if only their CUDA stacks differ
            return next((each for each in same if _place(each) == _place(entry)), same[0])
        nightlies = [each for each in alike if is_nightly(each.cell.version) == is_nightly(cell.version)]
        earlier = [
            each for each in nightlies or alike if version_key(each.cell.version) <= version_key(cell.version)
        ]
        if alike:
            return earlier[-1] if earlier else alike[0]
    return None


def _age(entry: Entry) -> list[Any]:
    return [version_key(entry.cell.version), *(version_key(version) for _, version in entry.cell.pins)]


def _place(entry: Entry) -> tuple[str | None, ...]:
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

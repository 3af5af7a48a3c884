"""What the newest matrix found that the matrices before it did not."""

from dataclasses import dataclass

from farm.model.versions import version_key
from farm.report.grid import label_of, number_existing
from farm.store.database import Entry, Store
from farm.store.news import LOOK_BACK


@dataclass(frozen=True)
class Change:
    now: Entry
    before: Entry | None  # None: this environment is new
    since: str  # when `before` was found
    label: str  # of its environment


@dataclass(frozen=True)
class Changes:
    when: str
    changed: list[Change]  # new failures first
    new: list[Change]
    unchanged: int


def changes_of(store: Store) -> Changes | None:
    """None until there are two matrices to compare."""
    matrices = store.matrices(LOOK_BACK + 1)
    if len(matrices) < 2:
        return None
    newest, *older = matrices
    known = {_square(entry): (entry, stored.created) for stored in reversed(older) for entry in stored.value}
    entries = sorted(
        newest.value,
        key=lambda entry: (entry.verdict != "fail", entry.scenario, version_key(entry.cell.version)),
    )
    numbers = number_existing(entry.cell for entry in entries)
    pairs = []
    for entry in entries:
        before, since = known.get(_square(entry), (None, ""))
        pairs.append(Change(entry, before, since, label_of(entry.cell, numbers)))
    changed = [pair for pair in pairs if pair.before and pair.before.verdict != pair.now.verdict]
    new = [pair for pair in pairs if not pair.before]
    return Changes(newest.created, changed, new, len(pairs) - len(changed) - len(new))


def _square(entry: Entry) -> tuple[str, str, str, str | None]:
    # `--as-of today` counts as the same environment every night, so that a change in it is reported.
    cell = entry.cell.at("date", "any") if entry.cell.as_of else entry.cell
    return entry.scenario, cell.package, cell.label, cell.here

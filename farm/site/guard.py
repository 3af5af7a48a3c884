"""Keeps a site from being redrawn from a database that lacks what the site shows."""

import re
from collections.abc import Iterable

from farm.model.errors import HostError
from farm.site.folder import STATE, Folder, run_page
from farm.store.database import Store
from farm.store.overview import finding_ids, run_ids

_FINDING_CHART = re.compile(r"(?:bisection|regression)-(\d+)\b")


def refuse_if_from_another_store(store: Store, top: Folder, slugs: set[str], stale: Iterable[Folder]) -> None:
    """Results are never removed from a store, so a site that shows others may be their only copy.

    Comparing the results themselves also catches a database that was replaced by an older copy of itself.
    """
    lost = [name for name in top.children if name not in slugs and (top.path / name / STATE).exists()]
    if drawn := [folder for folder in stale if folder.files]:
        pages, findings = set(map(run_page, run_ids(store))), finding_ids(store)

        def is_lost(name: str) -> bool:
            if chart := _FINDING_CHART.match(name):
                return int(chart[1]) not in findings
            return name.startswith("runs/") and name not in pages

        lost += [folder.path.name for folder in drawn if any(map(is_lost, folder.files))]
    if lost:
        raise HostError(
            f"the site in {top.path} was not changed, because it shows results of {min(lost)} "
            f"that {store.path} does not have",
            "restore the database that it was written from, move the site away, "
            "or choose another folder with farm report --out",
        )

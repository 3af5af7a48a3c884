"""A store knows which results it has forgotten, so a site that shows others may be their only copy."""

import re
from collections.abc import Collection, Mapping

from farm.report.site.folder import run_page, slug
from farm.store.database import Store
from farm.store.forgetting import forgotten
from farm.store.overview import finding_ids, run_ids

_FINDING_CHART = re.compile(r"(?:bisection|regression|values)-(\d+)\b")


def lost_results(store: Store, gone: Collection[str], files: Mapping[str, Collection[str]]) -> list[str]:
    """The folders of a site that show results which the store neither has nor has forgotten.

    `gone` are the folders that would be removed, and `files` has the files of each one that would change.
    Comparing the results themselves also catches a database that was replaced by an older copy of itself.
    """
    removed = forgotten(store)
    lost = set(gone) - {slug(each.scenario) for each in removed if each.is_whole}
    if any(files.values()):
        pages = set(map(run_page, (*run_ids(store), *(run for each in removed for run in each.runs))))
        findings = finding_ids(store).union(*(each.documents for each in removed))

        def is_lost(name: str) -> bool:
            if chart := _FINDING_CHART.match(name):
                return int(chart[1]) not in findings
            return name.startswith("runs/") and name not in pages

        lost |= {folder for folder, names in files.items() if any(map(is_lost, names))}
    return sorted(lost)

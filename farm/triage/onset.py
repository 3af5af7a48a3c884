"""Where a symptom starts if the release before it fails in another way, so that a search names no change."""

from dataclasses import replace
from itertools import pairwise

from farm.execution.runner import Runner
from farm.model.cell import Cell
from farm.model.finding import Finding
from farm.model.versions import minor_of
from farm.subjects.subject import Subject
from farm.triage.environment import installed, lock_of


def onset_of(finding: Finding, runner: Runner, partner: Subject | None) -> str | None:
    """A sentence, or None if the search does not show such a place."""
    if finding.axis != finding.package or finding.conclusion == "inconclusive":
        return None
    points = [point for point in finding.points if point.line == "main"]
    pair = next((pair for pair in pairwise(points) if pair[1].verdict == "fail"), None)
    if pair is None or pair[0].verdict != "other" or points[0].verdict == "fail":
        return None
    before, after = (point.version for point in pair)
    between = finding.versions[finding.versions.index(before) : finding.versions.index(after)]
    is_told = any(step.after == after for step in finding.transitions)
    if is_told or {minor_of(version) for version in between} != {minor_of(before)}:
        return None
    cell = Cell(after, finding.package)
    brings = _new_partner(runner, replace(cell, version=before), cell, partner) if partner else ""
    return f"The symptom shows from {after}{brings}. On {before} the script fails in another way"


def _new_partner(runner: Runner, before: Cell, after: Cell, partner: Subject) -> str:
    locks = (lock_of(runner, cell) for cell in (before, after))
    old, new = (installed(lock, partner.name) if lock else None for lock in locks)
    if not (old and new) or old.split(".")[0] == new.split(".")[0]:
        return ""
    return f", which brings {partner.title} {new} in place of {old}"

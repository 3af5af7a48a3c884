"""The part of a scenario's page that shows which versions give which values."""

from dataclasses import dataclass
from itertools import groupby

from farm.model.values import ValueHistory, VersionValues
from farm.report.charts.differences import in_words
from farm.report.evidence import Evidence
from farm.report.site.outputs import Outputs, from_the_reference, of_two_runs, outputs_at
from farm.report.site.run_page import RunPages

MOST_SHOWN = 8  # pairs of outputs for one comparison


@dataclass(frozen=True)
class Stretch:
    """Neighbouring versions with one result: a row of the table beside the chart."""

    versions: list[VersionValues]
    text: str


@dataclass(frozen=True)
class Card:
    title: str
    contrast: str
    tone: str
    outputs: Outputs | None


def stretches_of(history: ValueHistory) -> list[Stretch]:
    stretches = []
    for _, alike in groupby(history.versions, lambda each: (each.state, each.group, each.reason)):
        versions = list(alike)
        farthest = _farthest(versions)
        text = in_words(farthest)
        if versions[0].version == history.reference:
            text = f"the reference; the others: {text}" if farthest.max_abs else "the reference"
        stretches.append(Stretch(versions, text))
    return stretches


def _farthest(versions: list[VersionValues]) -> VersionValues:
    """The newest one, among equals."""
    return max(reversed(versions), key=lambda each: each.max_abs or 0)


def change_cards(history: ValueHistory, evidence: Evidence, pages: RunPages) -> list[Card]:
    """For `farm compare`. A search shows the outputs with its transitions."""
    cards = []
    for place, change in enumerate(history.changes):
        ends = (change.before, change.after)
        outputs = outputs_at(history, *ends, evidence, pages) if place < MOST_SHOWN else None
        cards.append(Card(f"From {ends[0]} to {ends[1]}", "the values differ", "changed", outputs))
    return cards


def other_cards(history: ValueHistory, evidence: Evidence, pages: RunPages) -> list[Card]:
    """The newest unstable version, or else the outputs of two versions that agree."""
    if unstable := history.having("unstable"):
        outputs = of_two_runs(history.of(unstable[-1]), history, evidence, pages)
        return [Card(f"{unstable[-1]} is unstable", "its runs give different values", "changed", outputs)]
    later = [each for each in history.versions if each.group == 0][1:]
    if not later or len(history.groups) > 1:
        return []
    farthest = _farthest(later)
    outputs = from_the_reference(farthest, history, evidence, pages)
    return [Card(f"{history.reference} and {farthest.version}", "the values agree", "pass", outputs)]

"""Which versions give which values."""

from collections.abc import Sequence
from itertools import groupby

from farm.model.units import count, listing
from farm.model.values import Distance, ValueHistory, VersionValues
from farm.report.document import Block, Bullet, CodeBlock, Folded, Indented, Paragraph, Phrase, Span
from farm.report.public import to_supply
from farm.report.words import as_headline, gap_blocks, labelled_code, note_blocks, on_axis

_MOST_SOURCES = 3  # streams, files and arrays that are shown for one change
WITHOUT_VALUES = {"fails": "the script fails", "too old": "too old for the script", "skip": "not compared"}


def comparison_headline(history: ValueHistory) -> str:
    steady, unstable = history.having("steady"), history.having("unstable")
    parts = []
    if history.changes:
        # The releases between two compared versions may not have been tested.
        pairs = [f"between {_named(history, each.before)} and {each.after}" for each in history.changes]
        parts.append(f"the values {'change' if history.axis else 'differ'} {listing(pairs, 3)}")
    elif len(steady) > 1:
        same = "not all could be compared, but the rest is" if history.gaps else "the values are"
        parts.append(f"{same} the same on {_span(history, steady)}")
    if unstable:
        parts.append(f"the values differ from run to run on {_span(history, unstable)}")
    if failing := history.having("fails"):
        parts.append(f"the script fails on {_span(history, failing)}")
    if history.conclusion == "inconclusive" and (skipped := history.having("skip")):
        parts.append(f"{_span(history, skipped)} could not be compared")
    sentence = "; ".join(parts) or "fewer than two versions gave values"
    return f"inconclusive: {sentence}" if history.conclusion == "inconclusive" else sentence


def _named(history: ValueHistory, version: str) -> str:
    return on_axis(version, history.axis or history.package, history.package)


def _span(history: ValueHistory, versions: Sequence[str]) -> str:
    every = [each.version for each in history.versions]
    is_unbroken = every.index(versions[-1]) - every.index(versions[0]) == len(versions) - 1
    if len(versions) > 3 and is_unbroken and history.axis:
        return f"the {len(versions)} versions tested from {_named(history, versions[0])} to {versions[-1]}"
    return listing([_named(history, versions[0]), *versions[1:]], 4)


def comparison_document(history: ValueHistory) -> list[Block]:
    """The answer of `farm compare`."""
    sentence, changes = comparison_headline(history), {change.after: change for change in history.changes}
    bullets = []
    for stretch in stretches_of(history):
        first = stretch[0]
        details = state_details(first)
        if change := changes.get(first.version):
            details = differences(change.distances, change.measured_from, change.after)
        versions = " ".join(each.version for each in stretch)
        bullets.append(Bullet(f"{state_in_words(first, history)}: {versions}", list(map(Bullet, details))))
    method = compared_with(history)
    largest = max((each.max_rel or 0 for each in history.versions if each.group == 0), default=0)
    if largest and not changes:
        method += f" Within it, the largest relative difference is {largest:.2g}."
    return [
        Paragraph(as_headline(sentence, f"{history.scenario}: {sentence}")),
        *gap_blocks(history.gaps),
        Indented(bullets),
        Paragraph(method),
        *note_blocks(history.notes),
        Folded("Reproduce it", [CodeBlock(history.command, "sh"), Paragraph(to_supply(history.command))]),
    ]


def stretches_of(history: ValueHistory) -> list[list[VersionValues]]:
    """Neighbouring versions that have the same result."""
    alike = groupby(history.versions, lambda each: (each.state, each.group, each.reason))
    return [list(versions) for _, versions in alike]


def compared_with(history: ValueHistory) -> str:
    seed = "" if history.seed is None else f", and seed {history.seed}"
    return f"Compared with {history.tolerance}{seed}."


def state_in_words(values: VersionValues, history: ValueHistory) -> str:
    if values.group is None:
        return WITHOUT_VALUES.get(values.state, values.state)
    if len(history.groups) > 1:
        return f"group {values.group + 1}"
    return "the same, as far as compared" if history.gaps else "the same values"


def state_details(values: VersionValues) -> list[Phrase]:
    """Why a version is not steady."""
    if values.state == "unstable":
        return differences(values.distances[:1], "one run", "another")
    return [Span(values.reason, "" if values.state == "skip" else "code")] if values.reason else []


def differences(distances: Sequence[Distance], before: str, after: str) -> list[Phrase]:
    lines: list[Phrase] = []
    for each in distances[:_MOST_SOURCES]:
        lines.append(f"{each.name}: {size_in_words(each)}")
        lines += [labelled_code(before, each.before), labelled_code(after, each.after)]
    if hidden := len(distances[_MOST_SOURCES:]):
        lines.append(f"and {hidden} more: see --json")
    return lines


def size_in_words(distance: Distance) -> str:
    if not distance.differs:
        return (
            f"differs by up to {distance.max_abs:.3g}, within the tolerance" if distance.max_abs else "equal"
        )
    if not distance.numbers:
        return "the text, the bytes, a shape or a type differs"
    text = f"{count(distance.numbers, 'number')} {'differs' if distance.numbers == 1 else 'differ'}"
    if distance.max_abs:
        text += f", by {_up_to(distance.max_abs, distance.max_rel)}"
    return f"{text}, and so does the text, a shape or a type" if distance.text else text


def _up_to(absolute: float, relative: float | None) -> str:
    return f"up to {absolute:.3g}" + (f" (relative: {relative:.2g})" if relative else "")


def distance_in_words(values: VersionValues) -> str:
    """How a version differs from the reference, or why it was not compared."""
    if values.state in WITHOUT_VALUES:
        return f"{WITHOUT_VALUES[values.state]}: {values.reason}"
    ways = []
    if values.max_abs:
        ways.append(_up_to(values.max_abs, values.max_rel))
    elif any(each.numbers > each.not_finite for each in values.distances):
        ways.append("other whole numbers")
    if any(each.not_finite for each in values.distances):
        ways.append("NaN or infinity")
    if any(each.text for each in values.distances):
        ways.append("other text, shape or type")
    text = "; ".join(ways) or "equal"
    if values.state == "unstable":
        return f"between its own runs: {text}"
    is_within = ways and not any(each.differs for each in values.distances)
    return f"{text}, within the tolerance" if is_within else text

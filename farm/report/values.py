"""Which versions give which values, in words."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from farm.model.units import count, listing
from farm.model.values import Distance, ValueChange, ValueHistory, VersionValues
from farm.report.gaps import gap_lines
from farm.report.public import to_supply
from farm.report.text import code_fence, escape_markdown, one_line
from farm.report.words import capital, on_axis

_MOST_SOURCES = 3  # streams, files and arrays that are shown for one change
_STATES = {
    "unstable": "unstable",
    "fails": "the script fails",
    "too old": "too old for the script",
    "skip": "not compared",
}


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


def comparison_text(history: ValueHistory) -> str:
    """The whole answer of `farm compare`, safe for a terminal."""
    lines = [one_line(f"{history.scenario}: {comparison_headline(history)}")]
    lines += [*map(one_line, gap_lines(history.gaps)), *_body(history)]
    return "\n".join([*lines, *(f"Note: {one_line(note)}" for note in history.notes)])


def comparison_markdown(history: ValueHistory) -> str:
    blocks = [
        f"**{escape_markdown(capital(comparison_headline(history)))}.**",
        *(escape_markdown(line) for line in gap_lines(history.gaps)),
        code_fence("\n".join(_body(history)), "text"),
        *(f"Note: {escape_markdown(note)}" for note in history.notes),
        f"To repeat the comparison:\n\n{code_fence(history.command, 'sh')}",
        to_supply(history.command),
    ]
    return "\n\n".join(blocks) + "\n"


def _body(history: ValueHistory) -> Iterator[str]:
    changes = {change.after: change for change in history.changes}
    for _, stretch in groupby(history.versions, lambda each: (each.state, each.group, each.reason)):
        first, *others = stretch
        versions = " ".join(each.version for each in (first, *others))
        yield f"  {one_line(f'{_state(history, first)}: {versions}')}"
        details = change_details(changes[first.version]) if first.version in changes else state_details(first)
        yield from (f"      {one_line(detail)}" for detail in details)
    seed = "" if history.seed is None else f", and seed {history.seed}"
    largest = max((each.max_rel or 0 for each in history.versions if each.group == 0), default=0)
    within = (
        f" Within it, the largest relative difference is {largest:.2g}." if largest and not changes else ""
    )
    yield f"Compared with {history.tolerance}{seed}.{within}"


def _state(history: ValueHistory, values: VersionValues) -> str:
    if values.group is None:
        return _STATES[values.state]
    if len(history.groups) > 1:
        return f"group {values.group + 1}"
    return "the same, as far as compared" if history.gaps else "the same values"


def _named(history: ValueHistory, version: str) -> str:
    return on_axis(version, history.axis or history.package, history.package)


def _span(history: ValueHistory, versions: Sequence[str]) -> str:
    every = [each.version for each in history.versions]
    is_unbroken = every.index(versions[-1]) - every.index(versions[0]) == len(versions) - 1
    if len(versions) > 3 and is_unbroken and history.axis:
        return f"the {len(versions)} versions tested from {_named(history, versions[0])} to {versions[-1]}"
    return listing([_named(history, versions[0]), *versions[1:]], 4)


def change_details(change: ValueChange) -> list[str]:
    return _differences(change.distances, change.measured_from, change.after)


def state_details(values: VersionValues) -> list[str]:
    """Why a version is not steady."""
    if values.state == "unstable":
        return _differences(values.distances[:1], "one run", "another")
    return [values.reason] if values.reason else []


def _differences(distances: Sequence[Distance], before: str, after: str) -> list[str]:
    lines = []
    for each in distances[:_MOST_SOURCES]:
        lines += [f"{each.name}: {_size(each)}", f"{before}: {each.before}", f"{after}: {each.after}"]
    if hidden := len(distances[_MOST_SOURCES:]):
        lines.append(f"and {hidden} more: see --json")
    return lines


def _size(distance: Distance) -> str:
    if not distance.numbers:
        return "the text, the bytes, a shape or a type differs"
    text = f"{count(distance.numbers, 'number')} {'differs' if distance.numbers == 1 else 'differ'}"
    if distance.max_abs:
        text += f", by up to {distance.max_abs:.3g}"
        text += f" (relative: {distance.max_rel:.2g})" if distance.max_rel else ""
    return f"{text}, and so does the text, a shape or a type" if distance.text else text


def step_in_words(history: ValueHistory, before: str, after: str) -> tuple[str, str, list[str]] | None:
    """The verb, the contrast and the details of a transition. None if the script fails on a side of it."""
    old, new = history.of(before), history.of(after)
    if change := history.change_at(before, after):
        return "the output changes", f"{before} gives other values", change_details(change)
    if (old.state, new.state) == ("steady", "unstable"):
        return "becomes unstable", f"{before} gives the same values in every run", state_details(new)
    if (old.state, new.state) == ("unstable", "steady"):
        return "becomes steady", f"on {before} the values differ from run to run", state_details(old)
    if old.state == new.state and old.state in ("steady", "unstable"):
        return "the output changes", f"{before} prints something else", []
    return None

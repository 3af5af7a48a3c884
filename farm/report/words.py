"""The words and the layouts that every kind of answer shares."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from farm.model.finding import Remedy
from farm.model.gaps import Gap
from farm.model.units import count, listing
from farm.report.document import Blank, Block, Bullet, Indented, Paragraph, Span, in_terminal
from farm.report.text import one_line
from farm.store.news import NewFailure
from farm.subjects import subject_named

# The verdicts of a script that really ran, and the verb for each.
RAN = {"pass": "passes", "fail": "fails", "other": "fails differently"}
_AXES = {"python": "Python", "cuda": "CUDA", "cudnn": "cuDNN", "date": "dependencies as of"}
_MOST_GAPS = 5
_PURPOSES = {
    "fix": "To get the fix",
    "avoid": "To avoid it",
    "earlier values": "To keep the earlier values",
    "usual values": "To get the usual values",
}


class Advice(NamedTuple):
    """The first words of an answer: which package is at fault, and what to install."""

    headline: str  # a sentence, without its full stop
    remedy: str


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def axis_name(axis: str) -> str:
    return _AXES.get(axis) or subject_named(axis).title


def axis_title(axis: str) -> str:
    return capital(axis_name(axis)) if axis == "date" else axis_name(axis)


def on_axis(version: str, axis: str, package: str) -> str:
    """Such as "Python 3.9". A version of the package under test needs no name."""
    return version if axis == package else f"{axis_name(axis)} {version}"


def reduction_notice(reduction: str) -> str:
    return f"With no GPU, a reduced test ran instead: {reduction.rstrip('.')}."


def remedy_in_words(remedy: Remedy | None) -> str:
    if remedy is None:
        return ""
    if remedy.failure:
        return f"farm has no remedy: {remedy.failure.rstrip('.')}."
    python = f", use Python {remedy.python}" if remedy.needs_that_python else ""
    command = f": `{shlex.join(['pip', 'install', *remedy.install])}`" if remedy.install else ""
    installed = listing([f"{axis_name(name)} {version}" for name, version in remedy.installed], 6)
    checked = f"Checked on {remedy.day}, when that gave {installed} on Python {remedy.python}."
    measured = f" Against the good environment, that was {remedy.measured}." if remedy.measured else ""
    return f"{_PURPOSES[remedy.purpose]}{python}{command}. {checked}{measured}"


def new_failure(found: NewFailure) -> str:
    since = "" if found.since.label == found.cell.label else f" (not on {found.since.label})"
    test = f"{found.test}: " if found.test else ""
    return f"on {found.cell.label}{since}: {test}{found.error}"


def gap_lines(gaps: Sequence[Gap]) -> list[str]:
    lines = [gap.text for gap in gaps[:_MOST_GAPS]]
    if rest := gaps[_MOST_GAPS:]:
        lines.append(f"--json lists {count(len(rest), 'more thing')} that farm could not look at.")
    return lines


def gap_blocks(gaps: Sequence[Gap]) -> list[Block]:
    return [Paragraph(line, tone="caveat") for line in gap_lines(gaps)]


def note_blocks(notes: Iterable[str]) -> list[Block]:
    return [Paragraph(f"Note: {note}", tone="caveat") for note in notes]


def opening(gaps: Sequence[Gap], advice: Advice | None = None) -> list[Block]:
    """What farm could not look at comes first, so that nobody reads the answer without it."""
    blocks = gap_blocks(gaps)
    if advice:
        blocks += [Paragraph(Span(f"{advice.headline}.", "bold")), Paragraph(advice.remedy)]
    return [*blocks, Blank()] if blocks else []


def as_headline(words: str, brief: str) -> Span:
    """A bold sentence. A terminal shows `brief` instead."""
    return Span(f"{capital(words)}.", "bold", brief=one_line(brief))


def labelled_code(label: str, code: str) -> tuple[str, Span]:
    """For what a script printed or raised, which must be shown as it is."""
    return f"{label}: ", Span(code, "code")


def two_sides(scenario: str, symptom: str, good: str, bad: str) -> list[Block]:
    sides = [Bullet(f"good: {good}"), Bullet((in_terminal(" "), f"bad: {bad}"))]
    return [Paragraph(labelled_code(scenario, symptom) if symptom else scenario), Indented(sides)]

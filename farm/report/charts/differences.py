"""What the chart of values shows: how far each version is from the reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from farm.model.finding import Transition
from farm.model.values import State, ValueHistory, VersionValues
from farm.report.text import one_line
from farm.report.words import axis_title

MOST_NARROW = 26  # versions
MOST_STEPS = 3  # with more, their labels would cross

# The rows for what has no place on a logarithmic scale, from the bottom up. The scale is above "equal".
Row = Literal["no values", "equal", "not equal", "NaN or inf", "other text"]
ROWS: tuple[Row, ...] = get_args(Row)
_STATES = {"fails": "the script fails", "too old": "too old for the script", "skip": "not compared"}


@dataclass(frozen=True)
class Gap:
    """One tested version. It can differ in several ways, and then has several marks."""

    version: str
    state: State
    group: int | None
    size: float | None  # on the scale
    rows: tuple[Row, ...]
    run: str
    text: str


@dataclass(frozen=True)
class Differences:
    title: str
    axis: str
    versions: tuple[str, ...]
    gaps: tuple[Gap, ...]
    tolerance: str | None  # None: it is zero, so the sizes are absolute and not multiples of it
    steps: tuple[Transition, ...]
    caption: str

    @property
    def wide(self) -> bool:
        return len(self.versions) > MOST_NARROW


def differences_plot(
    history: ValueHistory, versions: Sequence[str] = (), steps: Sequence[Transition] = ()
) -> Differences | None:
    """A search gives its `versions`, with those that it did not test, and its `steps`."""
    if not history.having("steady", "unstable"):
        return None
    is_exact = not (history.tolerance.rtol or history.tolerance.atol)
    gaps = tuple(_gap(each, history.reference, is_exact) for each in history.versions)
    tested = [each.version for each in history.versions]
    if not set(tested) <= set(versions):
        versions = tested
    return Differences(
        f"Difference from {history.reference}" if history.reference else "Difference between runs",
        axis_title(history.axis) if history.axis else "Environment",
        tuple(versions),
        gaps,
        None if is_exact else str(history.tolerance),
        tuple(steps) if len(steps) <= MOST_STEPS else (),
        _caption(gaps, is_exact),
    )


def _gap(values: VersionValues, reference: str | None, is_exact: bool) -> Gap:
    size = (values.max_abs if is_exact else values.tolerances) or None
    rows: list[Row] = []
    for each in values.distances:
        is_over = each.max_abs if is_exact else (each.tolerances or 0) > 1
        # Whole numbers get no tolerance, and neither does a zero if atol is 0.
        if each.numbers > each.not_finite and not is_over:
            rows.append("not equal")
        if each.not_finite:
            rows.append("NaN or inf")
        if each.text:
            rows.append("other text")
    if rows and not is_exact and (size or 0) <= 1:
        size = None  # a mark below the tolerance would read as "the same"
    if values.state not in ("steady", "unstable"):
        rows = ["no values"]
    elif not rows and size is None:
        rows = ["equal"]
    text = "the reference" if values.version == reference else in_words(values)
    run = values.runs[0] if values.runs else ""
    return Gap(values.version, values.state, values.group, size, tuple(dict.fromkeys(rows)), run, text)


def in_words(values: VersionValues) -> str:
    """How it differs from the reference, or why it was not compared."""
    if values.state in _STATES:
        return one_line(f"{_STATES[values.state]}: {values.reason}", 200)
    ways = []
    if values.max_abs:
        relative = f" (relative: {values.max_rel:.2g})" if values.max_rel else ""
        ways.append(f"up to {values.max_abs:.3g}{relative}")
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


def _caption(gaps: Sequence[Gap], is_exact: bool) -> str:
    unit = ". The tolerance is zero" if is_exact else ", as a multiple of the tolerance"
    sentences = [f"The largest difference of each version{unit}. A mark links to its run."]
    if any(gap.state == "unstable" for gap in gaps):
        sentences.append("An unstable version is compared with another of its own runs.")
    if any("not equal" in gap.rows for gap in gaps):
        sentences.append('"Not equal" is for numbers that get no tolerance, such as whole numbers.')
    return " ".join(sentences)

"""The chart of values: how far each version is from the reference.

Its heights are powers of ten. What has no place on that scale gets a row of its own, above or below it.
"""

import math
from collections.abc import Sequence
from itertools import groupby

from farm.model.finding import Transition
from farm.model.values import ValueHistory, VersionValues
from farm.report.charts import SERIES_COLOURS, Curve, Dot, Look, Plot, Scale
from farm.report.text import one_line
from farm.report.values import distance_in_words
from farm.report.words import axis_title

MOST_NARROW = 26  # versions
MOST_STEPS = 3  # with more, their labels would cross
_BELOW, _ABOVE = ("equal", "no values"), ("not equal", "NaN or inf", "other text")  # from the scale outwards
_WITHOUT_GROUP = {"unstable": Look("unstable", "other", "D"), "fails": Look("the script fails", "fail", "X")}


def differences_plot(
    history: ValueHistory, versions: Sequence[str] = (), steps: Sequence[Transition] = ()
) -> Plot | None:
    """A search gives its `versions`, with those that it did not test, and its `steps`."""
    if not history.having("steady", "unstable"):
        return None
    is_exact = not (history.tolerance.rtol or history.tolerance.atol)
    places = {each.version: places_of(each, is_exact) for each in history.versions}
    used = [place for own in places.values() for place in own]
    scale, rows = _scale(used, "" if is_exact else str(history.tolerance))
    heights = {
        version: [rows[place] if isinstance(place, str) else math.log10(place) for place in own]
        for version, own in places.items()
    }
    dots = []
    for each in sorted(history.versions, key=lambda each: (each.group is None, each.group)):
        text = "the reference" if each.version == history.reference else distance_in_words(each)
        look, run = _look(each, history), next(iter(each.runs), None)
        dots += [Dot(each.version, y, look, one_line(text, 200), run) for y in heights[each.version]]
    # The line stops at a version that was not compared with the reference.
    curves = [
        Curve("muted", [(each.version, heights[each.version][0]) for each in stretch])
        for state, stretch in groupby(history.versions, lambda each: each.state)
        if state == "steady"
    ]
    unit = ". The tolerance is zero" if is_exact else ", as a multiple of the tolerance"
    caption = f"The largest difference of each version{unit}. A mark links to its run."
    if history.having("unstable"):
        caption += " An unstable version is compared with another of its own runs."
    if "not equal" in rows:
        caption += ' "Not equal" is for numbers that get no tolerance, such as whole numbers.'
    shown = list(versions if places.keys() <= set(versions) else places)
    title = f"Difference from {history.reference}" if history.reference else "Difference between runs"
    axis = axis_title(history.axis) if history.axis else "Environment"
    steps = [step for step in steps if len(steps) <= MOST_STEPS]
    return Plot(title, axis, shown, caption, dots, curves, steps, scale, wide=len(shown) > MOST_NARROW)


def places_of(values: VersionValues, is_exact: bool) -> list[float | str]:
    """The size of its difference, if that is on the scale, and the name of each row that it is in."""
    if values.state not in ("steady", "unstable"):
        return ["no values"]
    rows = []
    for each in values.distances:
        is_over = each.max_abs if is_exact else (each.tolerances or 0) > 1
        # Whole numbers get no tolerance, and neither does a zero if atol is 0.
        if each.numbers > each.not_finite and not is_over:
            rows.append("not equal")
        if each.not_finite:
            rows.append("NaN or inf")
        if each.text:
            rows.append("other text")
    size = values.max_abs if is_exact else values.tolerances
    # Beside such a row, a mark below the tolerance would read as "the same".
    if size and (is_exact or size > 1 or not rows):
        return [size, *dict.fromkeys(rows)]
    return [*dict.fromkeys(rows or ["equal"])]


def _scale(places: Sequence[float | str], tolerance: str) -> tuple[Scale, dict[str, float]]:
    """Also returns the height of each row."""
    powers = [math.log10(place) for place in places if not isinstance(place, str)]
    if tolerance or not powers:
        powers += [-1, 1]  # the tolerance, which is at 0, has room on both sides
    low = math.floor(min(powers))
    high = max(math.ceil(max(powers)), low + 1)
    apart = (high - low) / 5
    rows: dict[str, float] = {}
    for names, end, step in ((_BELOW, low, -apart), (_ABOVE, high, apart)):
        used = [name for name in names if name in places or name == "equal"]
        rows |= {name: end + step * number for number, name in enumerate(used, 1)}
    labels = [(y, name) for name, y in rows.items()]
    for power in range(low, high + 1):
        if power % math.ceil((high - low + 1) / 6) == 0:
            number = f"{10.0**power:,g}" if -3 <= power <= 3 else f"1e{power}"
            if tolerance:
                number = f"{number}×" if power else "tolerance"  # noqa: RUF001
            labels.append((power, number))
    bands = [(y - apart * 0.45, y + apart * 0.45, "skip") for name, y in rows.items() if name != "equal"]
    if tolerance:
        bands.append((rows["equal"] - apart / 2, 0, "pass"))
    limits = (min(rows.values()) - apart / 2, max(high, *rows.values()) + apart / 2)
    return Scale(limits, labels, bands, tolerance), rows


def _look(values: VersionValues, history: ValueHistory) -> Look:
    if values.group is None:
        return _WITHOUT_GROUP.get(values.state, Look("not compared", "skip", "s"))
    label = f"group {values.group + 1}" if len(history.groups) > 1 else "the same values"
    rounds, colour = divmod(values.group, len(SERIES_COLOURS))
    return Look("" if rounds else label, SERIES_COLOURS[colour])

"""The deprecations of an answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from farm.model.deprecations import DeprecationHistory, Onset
from farm.model.units import count, listing
from farm.oracles.deprecations import without_values
from farm.report.document import Block, Bullet, Indented, Paragraph, Span
from farm.report.text import one_line
from farm.report.words import axis_name
from farm.sandbox.interface import SCRIPT

MOST_SHOWN = 8
MOST_PLACES = 3


def deprecation_blocks(
    histories: Sequence[DeprecationHistory], most: int = MOST_SHOWN, *, names_scenarios: bool = False
) -> list[Block]:
    """Each is shown once, with all the lines that cause it. There is no block if there is none."""
    alike = defaultdict[object, list[DeprecationHistory]](list)
    for each in histories:
        alike[replace(each, where="", message=without_values(each.message))].append(each)
    groups = list(alike.values())
    listed: list[Block] = [_bullet(group, names_scenarios) for group in groups[:most]]
    if groups[most:]:
        listed.append(Bullet(f"and {len(groups) - most:,} more, which the JSON lists"))
    new = sum(group[0].is_new for group in groups)
    title = count(len(groups), "deprecation") + (f" ({new:,} new)" if new else "")
    return [Paragraph(f"{title}:"), Indented(listed)] if groups else []


def _bullet(group: list[DeprecationHistory], names_scenario: bool) -> Bullet:
    first = group[0]
    places = listing([each.where.replace(f"{SCRIPT}:", "line ") for each in group], MOST_PLACES)
    if names_scenario:
        places = f"{first.scenario}, {places}"
    below = [Bullet(Span(one_line(f"{first.category}: {first.message}", 200), "code"))]
    if first.error:
        below.append(Bullet(("then ", Span(one_line(first.error, 200), "code"))))
    mark = (Span("new:", "bold", tone="other"), " ") if first.is_new else ()
    return Bullet((*mark, f"{one_line(places, 300)}: {_versions(first)}"), below)


def _versions(history: DeprecationHistory) -> str:
    name = axis_name(history.axis)
    who = "" if history.axis == history.package else f"{axis_name(history.package)} "
    words = f"{who}warns from {name} {_onset(history.warns)}"
    if history.fails:
        return f"{words}, and fails from {_onset(history.fails)}"
    if history.has_ended:
        return f"{words}, and last on {history.last_warns}"
    return (
        words
        if history.last_warns == history.warns.version
        else f"{words}, and still on {history.last_warns}"
    )


def _onset(onset: Onset) -> str:
    if onset.is_first:
        return onset.version
    return f"{onset.version} or earlier" + (f" (not on {onset.not_on})" if onset.not_on else "")

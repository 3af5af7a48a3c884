"""For a symptom that was never seen: how many runs to make, and which failure rates they rule out."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import groupby, pairwise
from statistics import fmean

from farm.model.finding import RuledOut
from farm.model.units import count
from farm.search.axis import MOST_LANDMARKS
from farm.search.verdicts.odds import RUNS_TO_RULE_OUT

_MISS = 0.005  # the chance of missing a flaky failure altogether, on average over where it may be
_CONFIDENCE = 0.99  # of the rates that are said to be ruled out
_RATES = [percent / 100 for percent in range(15, 51)]  # the failure rates that are looked for
# A bug that was never fixed reaches the newest version, and one that was always there reaches the oldest.
_MORE_AT_THE_ENDS = 4
_RUNS_IF_STEADY = 32  # of all versions together, if nothing suggests that the symptom is flaky
_FEWEST_IF_STEADY = 4  # of each. With 2, a failure that is flaky after all is missed far more often
_MOST_GROUPS = 3  # of versions with equal runs, in the note


def second_look(passing: Sequence[str], *, may_be_flaky: bool) -> dict[str, int]:
    """How many runs each version that passed should have, with the likeliest places of a failure first."""
    if not passing:
        return {}
    runs = _runs_for_each(min(len(passing), MOST_LANDMARKS))
    at_an_end = runs + _MORE_AT_THE_ENDS
    if not may_be_flaky:
        runs = at_an_end = min(runs, max(_FEWEST_IF_STEADY, _RUNS_IF_STEADY // len(passing)))
    ends = dict.fromkeys((passing[-1], passing[0]), at_an_end)
    return ends | dict.fromkeys(_spread(passing[1:-1]), runs)


@cache
def _runs_for_each(versions: int) -> int:
    """The fewest runs of each version after which a flaky failure is missed with a chance of `_MISS` at most.

    A short line needs more for each, since a failure there is more often in one version only.
    """
    return next(runs for runs in range(1, RUNS_TO_RULE_OUT + 1) if _missed(versions, runs) <= _MISS)


def _missed(versions: int, runs: int) -> float:
    """Assumes that the failure is in one range of versions, which reaches an end half of the time."""
    at_an_end = [length * runs + _MORE_AT_THE_ENDS for length in range(1, max(versions, 2))]
    inside = [length * runs for length in range(1, versions - 1) for _ in range(versions - 1 - length)]
    return fmean(fmean(map(_all_pass, totals)) for totals in (at_an_end, inside) if totals)


@cache
def _all_pass(runs: int) -> float:
    return fmean((1 - rate) ** runs for rate in _RATES)


def _spread(versions: Sequence[str]) -> list[str]:
    """The middle first, then the middles of the halves, so that a wide range of failures is found early."""
    order, parts = [], [versions]
    while parts := [part for part in parts if part]:
        order += [part[len(part) // 2] for part in parts]
        parts = [half for part in parts for half in (part[: len(part) // 2], part[len(part) // 2 + 1 :])]
    return order


def ruled_out(passes: dict[str, set[str]]) -> RuledOut:
    """`passes` has the ids of the runs of each version that passed. Dates with one lock share their runs."""
    runs = list(passes.values())
    stretches, length = runs, 1
    while (fewest := min(map(len, stretches))) < RUNS_TO_RULE_OUT and length < len(runs):
        stretches, length = [one | other for one, other in pairwise(stretches)], length + 1
    rates = {version: _rate(len(ids)) for version, ids in passes.items()}
    return RuledOut(_CONFIDENCE, max(rates.values()), rates, length, _rate(fewest))


def _rate(passes: int) -> float:
    """The lowest failure rate that so many passes rule out, rounded up to a thousandth."""
    return math.ceil(round(1000 * (1 - math.pow(1 - _CONFIDENCE, 1 / passes)), 6)) / 1000


def ruled_out_note(found: RuledOut) -> str:
    by_rate = sorted(found.by_version, key=found.by_version.__getitem__)
    groups = [list(group) for _, group in groupby(by_rate, found.by_version.__getitem__)]
    if len(groups) > _MOST_GROUPS:
        groups[_MOST_GROUPS - 1 :] = [[version for group in groups[_MOST_GROUPS - 1 :] for version in group]]
    rates = found.by_version
    parts = [f"{_percent(rates[group[-1]])} or more on {_named(group, groups)}" for group in groups]
    note = f"With {found.confidence:.0%} confidence, the runs rule out a failure rate of {'; '.join(parts)}."
    if found.stretch > 1:
        whole = found.stretch == len(by_rate)
        where = "all of these versions" if whole else f"at least {found.stretch} of these versions in a row"
        note += f" For a failure that is in {where}, they rule out {_percent(found.on_a_stretch)} or more."
    return f"{note} A rarer failure can be missed: use --repeat N to run each version more often."


def _named(group: Sequence[str], groups: Sequence[Sequence[str]]) -> str:
    if len(group) <= 2:
        return " and on ".join(group)
    article = "the " if len(groups) == 1 else "the other " if group is groups[-1] else ""
    return f"each of {article}{count(len(group), 'version')} that passed"


def _percent(rate: float) -> str:
    return f"{math.ceil(round(rate * 100, 6))}%"

"""The answer to a report about a slowdown, which comes from a timing search."""

import math

from farm.model.finding import Finding, Transition
from farm.model.slowdowns import RECOVERED, Slowdown, slowdown_on
from farm.model.triage import Status
from farm.model.units import factor
from farm.model.versions import minor_of, version_key
from farm.triage.facts import Facts
from farm.triage.rules import Ruling, with_differences


def about_a_slowdown(facts: Facts, finding: Finding) -> Ruling:
    reported, worked = facts.first.version, facts.account.versions.worked
    worked = worked if worked and version_key(worked)[0] < version_key(reported)[0] else None
    steps = [step for step in finding.transitions if step.line == "main" and step.ratio]
    before = [step for step in steps if _is_in_reach(step, worked, reported)]
    slowdown = math.prod(step.ratio or 1 for step in before)
    after = [step.ratio or 1 for step in steps if version_key(step.after) > version_key(reported)]
    if slowdown < RECOVERED or finding.conclusion != "changes":  # a smaller one is not what people report
        return _not_found(facts, worked, reported)

    cost = "after its imports, the script takes {} times as long"
    cost = cost if finding.metric == "rest" else "the script needs {} times as much memory"
    good = before[0].before
    at_first = slowdown_on(finding, reported, good, slowdown, slowdown)
    why = f"{cost.format(_size(at_first))} on {reported} as on {good}"
    newest = next(point for point in reversed(finding.points) if point.line != "nightly")
    if newest.estimate is None:
        return Ruling("cannot tell", f"{why}, but {newest.version} could not be timed: {newest.reason}")
    left = slowdown_on(finding, newest.version, good, slowdown, slowdown * math.prod(after))
    on_newest = f"{why}, and {_size(left)} times on {newest.version}"
    if left.is_disputed:
        advice = f"To settle it, compare {good} and {newest.version} with `farm import` and `farm bisect`"
        return Ruling("cannot tell", f"{on_newest}, which no proven step explains. {advice}")
    if left.is_slow_by_steps:
        status: Status = "cannot tell" if left.is_mostly_gone_at(left.by_steps) else "still broken"
        return Ruling(status, on_newest)
    why += f", and is back to about that level on {facts.the_newest}"
    if facts.may_need_a_gpu:
        return Ruling("needs a GPU", f"on the CPU, {why}; but {facts.account.gpu_reason}")
    return with_differences(facts, Ruling("fixed", why))


def _size(seen: Slowdown) -> str:
    return f"about {factor(seen.by_values)}" if seen.by_values else factor(seen.by_steps)


def _is_in_reach(step: Transition, worked: str | None, reported: str) -> bool:
    """If the report names no faster version, only a step into its own minor can be the one that it means."""
    if version_key(step.after) > version_key(reported):
        return False
    if worked:
        return version_key(step.after)[0] > version_key(worked)[0]
    return minor_of(step.after) == minor_of(reported)


def _not_found(facts: Facts, worked: str | None, reported: str) -> Ruling:
    """The slow part may be a small share of the script's time, so this never says "does not reproduce"."""
    since = worked or "the release before it"
    why = f"the timing search did not find that the script costs more on {reported} than on {since}"
    if facts.lacked_a_gpu:
        return Ruling("needs a GPU", f"on the CPU, {why}, but {facts.account.gpu_reason}")
    advice = "farm timed the whole script. To time a part of it, use `farm import` and `farm bisect --metric`"
    return Ruling("cannot tell", f"{why}. {advice}")

"""Whether a slowdown is still there on the later versions of a timing search.

The located steps give one answer, and the versions' own values give another. The two can disagree, because
many small changes add up although none of them is a proven step. Then nothing is claimed.
"""

import math
from dataclasses import dataclass

from farm.model.finding import Finding

RECOVERED = 1.25  # a slowdown counts as fixed once it is within this factor of the earlier level
_SMALL_REST = 1 / 4  # of the logarithm of a slowdown: with less than this left, most of it is gone


@dataclass(frozen=True)
class Slowdown:
    """What is left of one on a version. A factor above 1 means worse than on the last good version."""

    version: str
    worst: float  # the largest factor that the steps have added up to
    by_steps: float
    by_values: float | None  # None if the values agree with the steps, or say less than they do

    @property
    def is_slow_by_steps(self) -> bool:
        return self.by_steps > RECOVERED or self.by_steps == self.worst

    @property
    def is_disputed(self) -> bool:
        if self.by_values is None:
            return False
        if self.is_slow_by_steps:
            return self.is_mostly_gone_at(self.by_values)
        return self.by_values > RECOVERED and not self.is_mostly_gone_at(self.by_values)

    def is_mostly_gone_at(self, factor: float) -> bool:
        return math.log(factor) < _SMALL_REST * math.log(self.worst)


def slowdown_on(finding: Finding, version: str, good: str, worst: float, by_steps: float) -> Slowdown:
    old, new = (finding.point(each).estimate for each in (good, version))
    # The two sides of a step ran side by side, which is more exact than their values.
    if not (old and new) or any((step.before, step.after) == (good, version) for step in finding.transitions):
        return Slowdown(version, worst, by_steps, None)
    by_values = old / new if finding.higher_is_better else new / old
    agrees = 1 / RECOVERED < by_values / by_steps < RECOVERED
    return Slowdown(version, worst, by_steps, None if agrees else by_values)


def slowdowns(finding: Finding) -> dict[str, Slowdown]:
    """For each tested version from the first slowdown on, oldest first."""
    steps = {step.after: step for step in finding.main_transitions}
    found: dict[str, Slowdown] = {}
    good, worst, left = "", 1.0, 1.0
    for version in (point.version for point in finding.points):
        if step := steps.get(version):
            size = math.exp(abs(math.log(step.ratio or 2)))
            if step.change == "slower" and (not good or left <= min(RECOVERED, math.sqrt(worst))):
                good, worst, left = step.before, 1.0, 1.0
            left = left * size if step.change == "slower" else max(left / size, 1)
            worst = max(worst, left)
        if good:
            found[version] = slowdown_on(finding, version, good, worst, left)
    return found


def on_the_newest(finding: Finding) -> Slowdown | None:
    """On the newest version that was timed, among the lines that have a main transition."""
    lines = {"main", *(step.line for step in finding.main_transitions)}
    after = {step.after for step in finding.main_transitions}
    known = slowdowns(finding)
    timed = [
        point.version
        for point in finding.points
        if point.version in known and (point.version in after or (point.line in lines and point.estimate))
    ]
    return known[timed[-1]] if timed else None

"""A symptom that is memory which grows for as long as the script runs."""

from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.model.verdict import Judgement, Pattern, Rule
from farm.oracles.oracle import Match, Oracle


class Growing(Oracle):
    def find(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Match]:
        growth = outcome.growth
        grows = growth and growth.trend == "grows" and growth.bytes_per_s >= pattern.least_slope()
        return [Match(Signature("growth", "memory grows"))] if grows else []


def without_growth(rule: Rule, outcome: Outcome) -> Judgement:
    """The verdict on a run that neither failed nor grew enough. It may have been made for another rule."""
    if not rule.seeks_growth:
        return Judgement("skip", "farm ended this run early, because it was measuring memory")
    if outcome.growth and outcome.growth.trend == "grows":
        slower = Signature("growth", "memory grows more slowly")
        return Judgement("other", f"memory grows by only {outcome.growth}", slower, signatures=(slower,))
    if not outcome.growth or outcome.growth.trend != "level":
        return Judgement("skip", "this run does not show whether memory grows")
    return Judgement("pass", f"memory is level: it changes by {outcome.growth}")

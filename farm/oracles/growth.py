"""A symptom that is memory which grows for as long as the script runs."""

from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.model.verdict import Pattern
from farm.oracles.oracle import Match, Oracle


class Growing(Oracle):
    def find(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Match]:
        grows = outcome.growth and outcome.growth.trend == "grows"
        return [Match(Signature("growth", "memory grows"))] if grows else []

"""The interface of an oracle, which is one way to find a symptom in a run."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.model.verdict import Pattern


class Match(NamedTuple):
    signature: Signature
    line: str = ""  # the line that matched, or "" if the pattern has only a kind


class Oracle(ABC):
    """Each method gets a pattern of this oracle's kind, and the signatures of the run's failures."""

    @abstractmethod
    def find(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Match]:
        """Each place where the run shows the symptom."""

    def accepted(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Signature]:
        """The failures that count as a pass when the pattern is in the header's `accept`."""
        return [match.signature for match in self.find(pattern, outcome, failures)]

    def needs_whole_output(self, pattern: Pattern, failures: list[Signature]) -> bool:
        """Whether the symptom may be in a part of the output that was cut."""
        return False

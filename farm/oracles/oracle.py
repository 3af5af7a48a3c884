"""The interface of an oracle, which is one way to find a symptom in a run, and what oracles share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.model.text import without_decoration
from farm.model.verdict import Pattern
from farm.oracles.logs import without_quoted_source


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


def matching_line(pattern: Pattern, outcome: Outcome, *texts: str) -> str | None:
    """The first line of the texts that matches and does not quote source code, or "" without a `match`."""
    if not pattern.match:
        return ""
    quoted = set(outcome.quoted_lines)
    for text in texts:
        # The raw text is searched too, because a pattern may hold escape codes.
        for form in dict.fromkeys((without_decoration(text), text)):
            lines = without_quoted_source(form).split("\n")
            if quoted:
                lines = [line for line in lines if quotable(without_decoration(line)) not in quoted]
            if (line := pattern.line_in("\n".join(lines))) is not None:
                return line
    return None


def quotable(line: str) -> str:
    """The source code in this line of output, if it can be a quote, else "". A quote is always indented."""
    return line.lstrip(" \t>|").strip() if line.startswith((" ", "\t", ">")) else ""

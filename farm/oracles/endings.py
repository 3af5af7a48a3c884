"""A symptom that is the way a process ended: a crash, an exit code, or the memory or time limit."""

from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.model.verdict import Pattern
from farm.oracles.oracle import Match, Oracle, matching_line
from farm.oracles.signatures import signatures_in


class Endings(Oracle):
    def find(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Match]:
        endings = list(failures)
        for failure in outcome.failures:
            if failure.origin == "main":  # also one that does not count, such as a test runner's exit code
                endings += signatures_in(failure, outcome)
        lines = (
            (ending, matching_line(pattern, outcome, outcome.stderr, outcome.stdout, ending.text))
            for ending in endings
            if ending.kind == pattern.kind
        )
        return [Match(ending, line) for ending, line in lines if line is not None]

    def needs_whole_output(self, pattern: Pattern, failures: list[Signature]) -> bool:
        return bool(pattern.match) and any(failure.kind == pattern.kind for failure in failures)

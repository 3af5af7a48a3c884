"""A symptom that is some text in the output or in an exception, however the run ended."""

from farm.model.run import Outcome
from farm.model.signature import Signature
from farm.model.verdict import Pattern
from farm.oracles.exceptions import Exceptions
from farm.oracles.oracle import Match, Oracle, matchable_text, matching_line
from farm.oracles.signatures import normalise


class Output(Oracle):
    def find(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Match]:
        exceptions = Exceptions().find(pattern, outcome, failures)
        texts = (matchable_text(pattern, failure) for failure in failures)
        line = matching_line(pattern, outcome, outcome.stderr, outcome.stdout, *texts)
        if line is None or exceptions:
            return [Match(match.signature, line or match.line) for match in exceptions]
        return [Match(failures[0] if failures else Signature("output", normalise(line)), line)]

    def accepted(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Signature]:
        """Text in an exception accepts that exception. Text anywhere else accepts every failure."""
        found = super().accepted(pattern, outcome, failures)
        return failures if found and not Exceptions().find(pattern, outcome, failures) else found

    def needs_whole_output(self, pattern: Pattern, failures: list[Signature]) -> bool:
        return True

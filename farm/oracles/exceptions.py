"""A symptom that is an exception, or some text in the output or in an exception."""

from collections.abc import Iterator

from farm.model.run import Outcome, Raised
from farm.model.signature import Signature
from farm.model.verdict import Pattern
from farm.oracles.oracle import Match, Oracle, matching_line
from farm.oracles.signatures import failures_of, members_of, normalise, signature_for


class Exceptions(Oracle):
    """A warning is not an exception here, and nor is an error that the script caught."""

    def find(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Match]:
        """An exception that the pattern names may be a cause, in a group, or in a library's thread."""
        found = []
        for failure in failures_of(outcome):
            is_candidate = failure.counts or (pattern.match and failure.origin != "cleanup")
            if not (failure.raised and is_candidate):
                continue
            for raised in _with_related(failure.raised):
                signature = signature_for(members_of(raised)[0], failure)
                if (line := _line(pattern, outcome, raised, signature)) is not None:
                    found.append(Match(signature, line))
        return found

    def accepted(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Signature]:
        """The pattern must match the failure itself. A match in its cause is not enough."""
        found = []
        for failure in failures_of(outcome):
            for raised in members_of(failure.raised) if failure.raised else ():
                signature = signature_for(raised, failure)
                if _line(pattern, outcome, raised, signature) is not None:
                    found.append(signature)
        return found


class TextInOutput(Oracle):
    """It does not matter how the run ended."""

    def find(self, pattern: Pattern, outcome: Outcome, failures: list[Signature]) -> list[Match]:
        exceptions = Exceptions().find(pattern, outcome, failures)
        texts = (_matchable_text(pattern, failure) for failure in failures)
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


def _matchable_text(pattern: Pattern, signature: Signature) -> str:
    """The text of an exception with no message quotes the script. A match in that quote does not count."""
    quotes_a_match = signature.text.endswith(f"`{signature.where}`") and pattern.line_in(signature.where)
    return "" if quotes_a_match else signature.text


def _line(pattern: Pattern, outcome: Outcome, raised: Raised, signature: Signature) -> str | None:
    if signature.kind != "exception":
        return None
    message = f"{raised.type}: {raised.message}"
    return matching_line(pattern, outcome, message, _matchable_text(pattern, signature))


def _with_related(raised: Raised) -> Iterator[Raised]:
    yield raised
    for related in filter(None, (*raised.members, raised.cause)):
        yield from _with_related(related)

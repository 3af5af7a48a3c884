"""A symptom that is an exception. A warning is not one, and nor is an error that the script caught."""

from collections.abc import Iterator

from farm.model.run import Outcome, Raised
from farm.model.signature import Signature
from farm.model.verdict import Pattern
from farm.oracles.oracle import Match, Oracle, matchable_text, matching_line
from farm.oracles.signatures import failures_of, members_of, signature_for


class Exceptions(Oracle):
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


def _line(pattern: Pattern, outcome: Outcome, raised: Raised, signature: Signature) -> str | None:
    if signature.kind != "exception":
        return None
    message = f"{raised.type}: {raised.message}"
    return matching_line(pattern, outcome, message, matchable_text(pattern, signature))


def _with_related(raised: Raised) -> Iterator[Raised]:
    yield raised
    for related in filter(None, (*raised.members, raised.cause)):
        yield from _with_related(related)

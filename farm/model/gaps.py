"""What farm could not look at. An answer that has a gap never says that all is well."""

from collections.abc import Iterable
from dataclasses import dataclass

from farm.model.answers import GapJson, json_of

INTERRUPTION = "interrupted"  # the kind of gap of an answer that Ctrl-C has cut short


@dataclass(frozen=True)
class Gap:
    """What could hide the symptom, such as a test that stopped running. An ordinary run has none."""

    kind: str  # a code for programs, such as "variable". docs/reference/answers.md lists them
    text: str  # whole sentences: what was not looked at, and what to do about it

    def to_json(self) -> GapJson:
        return json_of(self, GapJson)


def distinct(*groups: Iterable[Gap]) -> tuple[Gap, ...]:
    return tuple(dict.fromkeys(gap for group in groups for gap in group))

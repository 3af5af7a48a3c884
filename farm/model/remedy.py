"""What to install today, so that a script passes or gives its usual values."""

from dataclasses import dataclass

from farm.model.answers import RemedyJson, json_of


@dataclass(frozen=True)
class Remedy:
    install: tuple[str, ...]  # requirements for `pip install`

    def to_json(self) -> RemedyJson:
        return json_of(self, RemedyJson)

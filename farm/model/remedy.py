"""What to install today, so that a script passes or gives its usual values."""

from dataclasses import dataclass
from typing import Literal

from farm.model.answers import RemedyJson, json_of

Purpose = Literal["fix", "avoid", "earlier values", "usual values"]


@dataclass(frozen=True)
class Remedy:
    """Requirements that farm installed with that day's dependencies, and then ran."""

    purpose: Purpose
    day: str
    install: tuple[str, ...] = ()  # for `pip install`
    python: str | None = None  # on which it was run
    needs_that_python: bool = False
    installed: tuple[tuple[str, str], ...] = ()  # the versions that the subject and the named packages got
    failure: str = ""  # if nothing worked: what was tried, and what came of it

    def to_json(self) -> RemedyJson | None:
        if self.failure or not self.install:
            return None
        return json_of(self, RemedyJson, installed=dict(self.installed))


def why_none(remedy: Remedy | None) -> str | None:
    return remedy.failure if remedy and remedy.failure else None

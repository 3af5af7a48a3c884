"""Keeps private values out of stored runs. A mark stands in their place, which the same value undoes."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import Struct, json

from farm.model.run import Outcome
from farm.model.scenario import Scenario
from farm.privacy.hiding import Hider, mapped


def marked(outcome: Outcome, hider: Hider) -> Outcome:
    return _changed(outcome, hider.mark) if hider.secrets else outcome


def restored(outcome: Outcome, hider: Hider) -> Outcome:
    return _changed(outcome, hider.restore)


def _changed(outcome: Outcome, change: Callable[[str], str]) -> Outcome:
    outcome = mapped(outcome, lambda text, _: change(text))
    saved = {
        name: change(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        for name, content in outcome.saved.items()
    }
    return replace(outcome, saved=saved)


def to_store(scenario: Scenario, stored_before: bytes | None) -> Scenario:
    """It keeps only the private values that its script or command holds anyway, to hide them there."""
    text = f"{scenario.code}\n{scenario.rule}"
    quoted = tuple(each for each in scenario.secrets if not each.is_common and each.value in text)
    is_marked = stored_before is None or json.decode(stored_before, type=_Stored).is_marked
    return replace(scenario, payload={}, passed_values={}, secrets=quoted, is_marked=is_marked)


class _Stored(Struct):
    is_marked: bool = False

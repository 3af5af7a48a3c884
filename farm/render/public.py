"""Removes private details from stored values before they are published."""

import os
import shlex
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar

from farm.model.finding import Finding
from farm.model.run import Run
from farm.model.scenario import Scenario
from farm.model.verdict import Result
from farm.render.text import Scrubber, terminal
from farm.store.database import Store
from farm.store.overview import index_addresses

T = TypeVar("T")
# The fields of an outcome that hold a script's own text and go into the published records.
_SCRIPT_TEXT = ("notes", "libraries", "raised", "failures", "subject", "unmet_need")


class Public:
    """Scrubs values before they are formatted, since escaping would hide a secret from the scrubber."""

    def __init__(self, store: Store, indexes: Iterable[str] = ()) -> None:
        self._store = store
        self._scrub = Scrubber([*indexes, *index_addresses(store)])

    def text(self, text: str) -> str:
        return self._scrub(terminal(text))

    def reason(self, verdict: str, text: str) -> str:
        return self._scrub.message(terminal(text)) if verdict in ("skip", "error") else self.text(text)

    def output(self, run: Run) -> dict[str, str]:
        """The streams that are not empty."""
        outcome = self._store.with_output(run).outcome
        streams = {"stderr": outcome.stderr, "stdout": outcome.stdout}
        verdict = "error" if outcome.error else ""
        return {name: self.reason(verdict, text) for name, text in streams.items() if text.strip()}

    def value(self, value: T) -> T:
        """A copy of a model value or a container, with every string in it scrubbed."""
        copy: T = _mapped(value, self.text)
        return copy

    def result(self, result: Result) -> Result:
        """With the judgement, the failures and the notes scrubbed. For its logs, see `output`."""
        judgement, run = result.judgement, result.run
        if result.detail:
            judgement = replace(self.value(judgement), reason=self.reason(result.verdict, judgement.reason))
        texts = {name: self.value(value) for name in _SCRIPT_TEXT if (value := getattr(run.outcome, name))}
        if texts:
            run = replace(run, outcome=replace(run.outcome, **texts))
        return Result(self.text(result.scenario), result.cell, run, judgement)

    def finding(self, finding: Finding, scenario: Scenario) -> Finding:
        paths = [scenario.path, finding.cell and finding.cell.here]

        def clean(text: str) -> str:
            for path in paths:
                if path and os.path.isabs(path):
                    name = os.path.basename(path)
                    text = text.replace(shlex.quote(path), shlex.quote(name)).replace(path, name)
            return self.text(text)

        points = tuple(replace(p, reason=self.reason(p.verdict, p.reason)) for p in finding.points)
        copy: Finding = _mapped(replace(finding, points=points), clean)
        return copy

    def scenario(self, scenario: Scenario) -> Scenario:
        """Scrubbing the code changes the digest, so take the digest from the original."""
        path = scenario.path
        path = os.path.basename(path) if path and os.path.isabs(path) else path
        return self.value(replace(scenario, path=path))


def _mapped(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, tuple | list):
        return type(value)(_mapped(item, clean) for item in value)
    if isinstance(value, dict):
        return {_mapped(key, clean): _mapped(item, clean) for key, item in value.items()}
    if is_dataclass(value):
        # Built without __init__: a scrubbed pattern is only shown, and need not still compile.
        copy = object.__new__(type(value))
        vars(copy).update((name, _mapped(getattr(value, name), clean)) for name in value.__dataclass_fields__)
        return copy
    return value

"""The one source of what is published: stored values and answers, without their private details."""

import os
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from farm.model.bench import BenchReport, Timing
from farm.model.bounds import Bounds, Together, TriedRelease
from farm.model.finding import Finding, Point
from farm.model.run import Run
from farm.model.scenario import Scenario
from farm.model.triage import Triage
from farm.model.values import ValueHistory, VersionValues
from farm.model.verdict import Judgement, Result
from farm.privacy.addresses import Scrubber
from farm.privacy.commands import public_command, public_path, variables_to_supply
from farm.privacy.hiding import IDENTIFIERS, Hider, mapped
from farm.privacy.scenarios import folders_of, secrets_on_the_host, written_secrets
from farm.privacy.settings_files import is_private_file
from farm.privacy.unrecorded import PRINTED_FIELDS, KnownWords
from farm.report.text import terminal
from farm.store.database import Store
from farm.store.names import place_of
from farm.store.overview import index_addresses, scripts_of

T = TypeVar("T")
_Reasoned = TypeVar("_Reasoned", Judgement, Point, Timing, VersionValues, TriedRelease, Together)
_COMMANDS = ("command", "reproduce")  # the fields of an answer that repeat it
_default = cache(Scrubber)


def scrub(text: str) -> str:
    """Applies a `Scrubber` that knows only the indexes in the environment variables."""
    return _default()(text)


def to_supply(*commands: str) -> str:
    """A sentence for whoever runs these commands, or "" if they need no private value."""
    names = ", ".join(f"`{name}`" for name in variables_to_supply(*commands))
    return names and f"Private values are left out. Set your own in the shell first: {names}."


class Public:
    """Cleans values before they are formatted, since escaping would hide a secret from it.

    It knows what is private about the host. The one that `of` returns also knows a scenario's private values.
    """

    def __init__(self, store: Store, indexes: Iterable[str] = ()) -> None:
        self._store, self._indexes = store, [*indexes, *index_addresses(store)]
        self._scrub, self._hider = Scrubber(self._indexes), Hider()
        self._known_words: KnownWords | None = None
        self._needed: list[str] = []  # the variables whose values its published header lacks
        self._by_name: dict[str, Public] = {}

    def of(self, name: str, *unstored: Scenario) -> "Public":
        """For the scenario of this name, in all its stored versions."""
        if unstored or name not in self._by_name:
            self._by_name[name] = own = copy(self)
            own._learn(scripts_of(self._store, name), unstored)
        return self._by_name[name]

    def _learn(self, stored: Sequence[tuple[Scenario, str]], unstored: Sequence[Scenario]) -> None:
        scenarios = [*(scenario for scenario, _ in stored), *unstored]
        place = place_of(self._store, scenarios[-1]) if scenarios else None
        secrets = [*self._store.hider.secrets, *(one for each in scenarios for one in written_secrets(each))]
        unknown = []
        if earlier := [(each, used) for each, used in stored if not each.is_marked]:
            project = place if earlier[-1][0].project else None
            data = tuple({one.path: one for each, _ in earlier for one in each.data}.values())
            found, changed = secrets_on_the_host(replace(earlier[-1][0], data=data), project)
            secrets += found
            unknown = [each for each, used in earlier if self._had_other_values(each, used, project, changed)]
        self._hider = Hider(secrets)
        self._scrub = Scrubber(self._indexes, (one for each in scenarios for one in folders_of(each, place)))
        self._known_words = self._words_of(unknown) if unknown else None
        labels = {secret.label for secret in secrets}
        self._needed = [name for each in scenarios[-1:] for name in each.env if name in labels]

    def _had_other_values(self, scenario: Scenario, used: str, project: Path | None, changed: float) -> bool:
        """Whether its runs may hold private values that its files no longer have."""
        paths = [data.path for data in scenario.data if any(map(is_private_file, data.names))]
        paths += [str(project or "")] if scenario.project else []
        if not paths or scenario.digest in self._store.adopted:
            return False
        return not all(map(os.path.exists, paths)) or changed > datetime.fromisoformat(used).timestamp()

    def _words_of(self, scenarios: Sequence[Scenario]) -> KnownWords:
        results = [one for each in scenarios for one in self._store.results(each.name, each.digest)]
        locks = (self._store.lock(name) for name in {result.run.lock for result in results} if name)
        pairs = {pair for lock in locks if lock for pair in lock.packages.items()}
        names = [f"{name} {version} {name}-{version}" for name, version in pairs]
        names += [word for each in results for word in (each.scenario, each.cell.package, each.cell.label)]
        names += [each.code for each in scenarios if not each.project]
        return KnownWords(names, (result.run.outcome for result in results))

    def text(self, text: str) -> str:
        return self._scrub(self._hider.hide(terminal(text)))

    def printed(self, text: str) -> str:
        """For text that a script printed or raised."""
        return self._known_words(self.text(text)) if self._known_words else self.text(text)

    def reason(self, verdict: str, text: str) -> str:
        text = self._scrub.message(terminal(text)) if verdict in ("skip", "error") else text
        return self.printed(text)

    def command(self, command: str) -> str:
        """One of farm or of uv, for a reader who has the published script."""
        return terminal(public_command(command, self._hider, self._scrub, self._needed))

    def output(self, run: Run) -> dict[str, str]:
        """The streams that are not empty."""
        outcome = self._store.with_output(run).outcome
        streams = {"stderr": outcome.stderr, "stdout": outcome.stdout}
        verdict = "error" if outcome.error else ""
        return {name: self.reason(verdict, text) for name, text in streams.items() if text.strip()}

    def with_output(self, run: Run) -> Run:
        streams = self.output(run)
        outcome = replace(run.outcome, stdout=streams.get("stdout", ""), stderr=streams.get("stderr", ""))
        return replace(run, outcome=outcome)

    def value(self, value: T) -> T:
        """A copy of a model value or a container, with every string in it cleaned."""
        return mapped(value, cache(self._field))

    def with_public_commands(self, answer: T) -> T:
        """For the user's own eyes, where only the commands are meant to be passed on."""
        return mapped(answer, lambda text, field: self.command(text) if field in _COMMANDS else text)

    def _field(self, text: str, field: str) -> str:
        if field in _COMMANDS:
            return self.command(text)
        if field == "here":
            return os.path.basename(text)
        if field in IDENTIFIERS:
            return self._scrub(terminal(text))
        return self.printed(text) if field in PRINTED_FIELDS else self.text(text)

    def result(self, result: Result) -> Result:
        """With the judgement and the outcome cleaned. For its logs, see `output`."""
        judgement, run = self._with_reason(result.judgement, result.verdict), result.run
        run = replace(run, outcome=self.value(run.outcome))
        return Result(self._scrub(terminal(result.scenario)), result.cell, run, self.value(judgement))

    def answer(self, found: T) -> T:
        """As `value`, but farm's own reasons for not testing a version also lose every address."""
        cleaned: T = self._with_reasons(found)
        return self.value(cleaned)

    def _with_reasons(self, found: Any) -> Any:
        if isinstance(found, Finding):
            points = tuple(self._with_reason(point, point.verdict) for point in found.points)
            return replace(found, points=points, values=self._with_reasons(found.values))
        if isinstance(found, ValueHistory):
            return replace(
                found, versions=tuple(self._with_reason(each, each.state) for each in found.versions)
            )
        if isinstance(found, BenchReport):
            benchmarks = (
                replace(each, timings=tuple(self._with_reason(one, one.state) for one in each.timings))
                for each in found.benchmarks
            )
            return replace(found, benchmarks=tuple(benchmarks))
        if isinstance(found, Bounds):
            bounds = (
                replace(each, releases=tuple(self._with_reason(one, one.state) for one in each.releases))
                for each in found.bounds
            )
            together = tuple(self._with_reason(each, "skip") for each in found.together)
            gaps = tuple(replace(gap, text=self._scrub.message(terminal(gap.text))) for gap in found.gaps)
            return replace(found, bounds=tuple(bounds), together=together, gaps=gaps)
        return found

    def _with_reason(self, record: _Reasoned, verdict: str) -> _Reasoned:
        if verdict not in ("skip", "error", "untestable"):
            return record
        return replace(record, reason=self._scrub.message(terminal(record.reason)))

    def triage(self, triage: Triage) -> Triage:
        """It finds the private values of the report's scripts itself."""
        scenario = triage.scenario
        scenarios = (each.scenario for each in (*triage.others, triage) if each.scenario)
        own = self.of(scenario.name, *scenarios) if scenario else self
        trials = tuple(replace(each, results=tuple(map(own.result, each.results))) for each in triage.trials)
        return replace(
            own.value(replace(triage, finding=None, scenario=None, trials=(), others=())),
            finding=own.answer(triage.finding),
            scenario=scenario and own.scenario(scenario),
            trials=trials,
            others=tuple(map(self.triage, triage.others)),
        )

    def scenario(self, scenario: Scenario) -> Scenario:
        """Cleaning the code changes the digest, so take the digest from the original."""
        project, path = scenario.project, scenario.path and public_path(scenario.path)
        if project:
            project = replace(project, arguments=tuple(self._hider.hide_words(project.arguments)))
        arguments = tuple(self._hider.hide_words(scenario.arguments))
        scenario = replace(scenario, arguments=arguments, argv=arguments)
        cleaned = mapped(replace(scenario, path=path, project=project), lambda text, _: self.text(text))
        return replace(cleaned, name=self._scrub(terminal(scenario.name)))

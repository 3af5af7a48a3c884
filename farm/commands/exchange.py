"""farm exchange: each release writes files, and each release reads those of all."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from farm.commands.compare import named_cells
from farm.commands.matrix import confirm_size, selected_cells
from farm.config.settings import Settings
from farm.execution.plans import Request
from farm.execution.runner import Runner, open_runner
from farm.model.cell import Cell
from farm.model.errors import InputError, SetupError
from farm.model.exchange import Exchange, ExchangeReading, ReadingState
from farm.model.gaps import Gap, distinct
from farm.model.scenario import Scenario
from farm.model.values import Tolerance
from farm.model.verdict import Result, Rule
from farm.oracles.values.distance import ValueComparison
from farm.oracles.values.history import Observed
from farm.preparation.axes import selector_flag
from farm.privacy.scenarios import written_secrets
from farm.scenario.files import find_scenario
from farm.search.measure import Measure
from farm.search.values.runs import comparable_results, observed_in
from farm.store.database import Store
from farm.system.control import Control

ROLE = "FARM_ROLE"
_SHARED_INPUTS = ("data", "downloads", "seed", "passed", "passed_values")  # the reader gets the writer's


def run_exchange(
    scenario: Scenario,
    settings: Settings,
    store: Store,
    control: Control,
    *,
    reader: str | None,
    measure: Measure,
) -> Exchange:
    """Without `reader`, the scenario is both, and the variable FARM_ROLE tells it which."""
    tolerance = measure.tolerance
    if reader is not None:
        inputs = {name: getattr(scenario, name) for name in _SHARED_INPUTS}
        reading = replace(find_scenario(reader, settings.package), **inputs).adding(settings.added)
        # The reader's header is not stored, so its values must not be either.
        scenario = replace(scenario, secrets=(*scenario.secrets, *written_secrets(reading)))
    elif ROLE in scenario.code:
        reading = scenario
    else:
        cause = f"{scenario.name} does not look at {ROLE}, so it cannot both write and read"
        raise InputError(cause, "name the script that reads with --reader")
    with open_runner(scenario, settings, store, control) as runner:
        _, cells = named_cells(list(dict.fromkeys(selected_cells(runner))))
        if len(cells) < 2:
            flag = selector_flag(settings.package, settings.subject)
            raise InputError("there is only one environment", f"give more, as in {flag}FIRST,LAST")
        confirm_size(len(cells) ** 2, settings, control.progress)
        reading = replace(_in_role(reading, "read"), keeps_values=True, keeps_files=False)
        exchanger = _Exchanger(runner, reading, cells, tolerance)
        readings = tuple(exchanger.readings())
    notes = [*runner.notes_on_hosts()]
    if any(each.state == "reads" for each in readings) and not exchanger.gaps:
        notes.append("Where the reader prints no values and writes no file, nothing was compared.")
    found = Exchange(
        scenario.name,
        settings.package,
        tuple(cells),
        readings,
        tolerance.rtol,
        tolerance.atol,
        runner.ledger.executed,
        tuple(notes),
        distinct(exchanger.gaps, runner.gaps),
    )
    store.adopt(scenario)
    store.add_exchange(scenario, found)
    return found


def _in_role(scenario: Scenario, role: str) -> Scenario:
    """Any failure counts, whatever symptom the header names."""
    return replace(scenario, env={**scenario.env, ROLE: role}, rule=Rule())


@dataclass(frozen=True)
class _Exchanger:
    runner: Runner
    reader: Scenario
    cells: Mapping[str, Cell]
    tolerance: Tolerance
    gaps: list[Gap] = field(default_factory=list)

    def readings(self) -> Iterator[ExchangeReading]:
        scenario = self.runner.scenario
        writer = replace(_in_role(scenario, "write"), keeps_files=True)
        requests = [
            Request(scenario, cell, variant=writer, mark=(("role", "writer"),))
            for cell in self.cells.values()
        ]
        written = [results[-1] for results in self._run(requests)]
        if all(needs := [result.run.outcome.unmet_need for result in written]):
            raise SetupError(needs[-1])
        for name, result in zip(self.cells, written, strict=True):
            if result.verdict == "pass" and result.run.outcome.written:
                yield from self._read(name, result.run.outcome.written)
                continue
            why = result.detail or next(iter(result.notes), "it wrote no file in its working folder")
            state: ReadingState = "skip" if result.verdict == "skip" else "not written"
            yield from (ExchangeReading(name, reader, state, why, result.run.id) for reader in self.cells)

    def _run(self, requests: Sequence[Request]) -> list[list[Result]]:
        found = comparable_results(self.runner, requests)
        for *_, last in found:
            last.raise_if_error()
        return found

    def _observe(self, writer: str, files: dict[str, bytes], runs: Mapping[str, int]) -> dict[str, Observed]:
        """`runs` has the number of runs for each release that reads."""
        scenario, least, mark = self.runner.scenario, self.runner.repeat, (("reading", writer),)
        reader = replace(self.reader, files={**self.reader.files, **files})
        requests = [
            Request(scenario, self.cells[name], max(number, least), variant=reader, mark=mark)
            for name, number in runs.items()
        ]
        return {
            name: observed_in(self.runner, name, results, reader.code, self.tolerance)
            for name, results in zip(runs, self._run(requests), strict=True)
        }

    def _read(self, writer: str, files: dict[str, bytes]) -> list[ExchangeReading]:
        """Compare each reader with the writer's own release. A reader that differs runs a second time."""
        seen = self._observe(writer, files, dict.fromkeys(self.cells, 1))
        reference = next((name for name in (writer, *self.cells) if seen[name].values), writer)
        first = {name: self._reading(writer, each, seen[reference]) for name, each in seen.items()}
        odd = [name for name, (reading, gaps) in first.items() if reading.state == "differs" or gaps]
        if odd:
            seen |= self._observe(writer, files, dict.fromkeys((reference, *odd), 2))
        final = [self._reading(writer, each, seen[reference]) for each in seen.values()]
        self.gaps.extend(gap for _, gaps in final for gap in gaps)
        return [reading for reading, _ in final]

    def _reading(
        self, writer: str, seen: Observed, reference: Observed
    ) -> tuple[ExchangeReading, tuple[Gap, ...]]:
        summary = seen.summary
        reading = ExchangeReading(writer, summary.version, "same", summary.reason, summary.runs[0])
        if not seen.values or not reference.values:
            return replace(reading, state="skip" if summary.state == "skip" else "fails"), ()
        if "unstable" in (summary.state, reference.summary.state):
            reason = "two runs that read the same files gave different values"
            return replace(reading, state="unstable", reason=reason), ()
        if seen.values.is_empty and reference.values.is_empty:
            return replace(reading, state="reads"), ()
        comparison = ValueComparison(reference.values, seen.values, self.tolerance)
        distances, gaps = comparison.apart, distinct(seen.gaps, comparison.gaps)
        if not distances:
            return replace(reading, state="reads" if gaps else "same"), gaps
        max_abs = _largest(each.max_abs for each in distances)
        max_rel = _largest(each.max_rel for each in distances)
        by = f" by up to {max_abs:.2g}" if max_abs else ""
        reason = f"{distances[0].name} differs{by} from what {reference.summary.version} reads"
        return replace(reading, state="differs", reason=reason, max_abs=max_abs, max_rel=max_rel), gaps


def _largest(numbers: Iterable[float | None]) -> float | None:
    return max((each for each in numbers if each is not None and math.isfinite(each)), default=None)

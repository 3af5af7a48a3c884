"""farm matrix and farm run: scenarios on every combination of the selectors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from farm.commands.baseline import compare_with_baseline, plan_baseline
from farm.commands.known_failures import with_news_of_tests
from farm.config.settings import Settings
from farm.execution.plans import Request
from farm.execution.runner import Runner, open_runner
from farm.model.answers import DeprecationHistoryJson, MatrixJson, json_of
from farm.model.cell import Cell, differences
from farm.model.deprecations import DeprecationHistory
from farm.model.digest import digest
from farm.model.errors import HostError, InputError
from farm.model.finding import BaselineResult
from farm.model.gaps import Gap, distinct
from farm.model.scenario import Scenario
from farm.model.verdict import Result
from farm.oracles.lost_tests import losses_by_run, with_lost_tests
from farm.preparation.selection import cells_of
from farm.search.deprecations import deprecations_of_matrix
from farm.search.measure import Measure
from farm.search.timings.sampler import new_series
from farm.store.database import MatrixEntry, Store
from farm.subjects.dependencies import ALL_DEPENDENCIES
from farm.system.control import Control, Progress

TIMED_SAMPLES = 3


@dataclass(frozen=True)
class Contrast:
    """How an existing environment differs from a clean one. Each pair is (here, clean)."""

    here: Result
    clean: Result
    packages: dict[str, tuple[str | None, str | None]]
    libraries: dict[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Matrix:
    results: list[Result]
    contrasts: list[Contrast]
    baseline: list[BaselineResult]
    # With no package under test: the version of Python and of each package, by environment.
    installed: dict[Cell, dict[str, str]] = field(default_factory=dict)
    deprecations: list[DeprecationHistory] = field(default_factory=list)

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return distinct(*(result.judgement.gaps for result in self.results))

    def to_json(self) -> MatrixJson:
        contrasts = [
            {"here": c.here.run.id, "clean": c.clean.run.id, "packages": c.packages, "libraries": c.libraries}
            for c in self.contrasts
        ]
        answer: MatrixJson = {
            "schema": 1,
            "runs": [result.to_json() for result in self.results],
            "deprecations": [json_of(each, DeprecationHistoryJson) for each in self.deprecations],
            "gaps": [gap.to_json() for gap in self.gaps],
        }
        if contrasts:
            answer["differences"] = contrasts
        if self.baseline:
            answer["baseline"] = [each.to_json() for each in self.baseline]
        if self.installed:
            answer["installed"] = [
                {"cell": cell.to_json(), "packages": packages} for cell, packages in self.installed.items()
            ]
        return answer


def run_matrix(
    scenarios: Sequence[Scenario],
    settings: Settings,
    store: Store,
    control: Control,
    *,
    baseline: str | None = None,
    measure: Measure | None = None,
    checks_new: bool = False,
) -> Matrix:
    """With `checks_new`, a repeated matrix is stored too, so that a failure is new only once."""
    measure = measure or Measure()
    if baseline is None and measure.flags:
        raise InputError("--metric, --higher-is-better, --threshold and --budget need --baseline VERSION")
    with open_runner(scenarios[0], settings, store, control) as runner:
        cells = [(own, selected_cells(own)) for own in map(runner.of, scenarios)]
        plans = plan_baseline(cells, baseline, measure, runner.environments.catalog) if baseline else []
        confirm_size(sum(len(own) for _, own in cells), settings, control.progress)
        squares = _run_squares(runner, [request for pair in cells for request in _requests(*pair)])
        entries: list[MatrixEntry] = []
        deprecations = []
        for own, _ in cells:
            entries += _review(own, squares[own.scenario.name], checks_new)
            deprecations += deprecations_of_matrix(own, [*chain(*squares[own.scenario.name].values())])
        store.add_matrix(entries, even_if_the_same=checks_new)
        every = [samples for by_cell in squares.values() for samples in by_cell.values()]
        results = [result for samples in every for result in samples]
        contrasts = _contrasts([samples[-1] for samples in every], store)
        installed = _installed(results, store) if settings.subject is ALL_DEPENDENCIES else {}
        return Matrix(results, contrasts, compare_with_baseline(plans), installed, deprecations)


def _installed(results: list[Result], store: Store) -> dict[Cell, dict[str, str]]:
    locks = ((each.cell, store.lock(each.run.lock or "")) for each in results)
    return {cell: lock.packages for cell, lock in locks if lock}


def _run_squares(runner: Runner, requests: list[Request]) -> dict[str, dict[Cell, list[Result]]]:
    """By scenario and environment. Two selectors can name one environment, as `--cuda auto,11.8` does."""
    squares: dict[str, dict[Cell, list[Result]]] = defaultdict(dict)
    for request, results in zip(requests, runner.run(requests), strict=True):
        squares[request.scenario.name][results[0].cell] = results[-request.samples :]
    return squares


def _review(runner: Runner, squares: dict[Cell, list[Result]], checks_new: bool) -> Iterator[MatrixEntry]:
    """Mark the tests that stopped running in one scenario's `squares`, and give the entry of each."""
    scenario, name = runner.scenario, runner.store.name_of(runner.scenario)
    stored = runner.store.results(name, scenario.digest) if scenario.project else []
    lost = losses_by_run(stored, scenario.project)
    for cell, samples in squares.items():
        squares[cell] = with_lost_tests(samples, lost)
        shown = next((result for result in samples if result.verdict == "fail"), samples[-1])
        entry = MatrixEntry(name, shown.cell, shown.verdict, shown.run.id)
        yield with_news_of_tests(entry, runner, lost) if checks_new else entry


def selected_cells(runner: Runner) -> list[Cell]:
    settings, catalog = runner.environments.settings, runner.environments.catalog

    def is_on_index(version: str) -> bool:
        try:
            return version != "none" and bool(catalog.select(settings.package, [version]))
        except (InputError, HostError) as error:
            runner.control.say_once(f"There is no clean environment to compare with: {error}.")
            return False

    selection = settings.selection(runner.scenario, matrix=True)
    existing = [catalog.existing(python).lock.cell for python in settings.here]
    if existing and settings.package not in settings.select:
        # By default, an existing environment is compared with a clean install of its own release.
        selection[settings.package] = tuple(cell.version for cell in existing if is_on_index(cell.version))
        if not selection[settings.package]:
            return existing
    return [*cells_of(selection, settings, catalog), *existing]


def confirm_size(size: int, settings: Settings, progress: Progress) -> None:
    if size > settings.max_cells and not settings.yes and not progress.confirm(f"Run {size:,} environments?"):
        raise InputError(
            f"this matrix has {size:,} environments, over the limit of {settings.max_cells:,}",
            "narrow the selectors, or pass --yes",
        )


def _requests(runner: Runner, cells: list[Cell]) -> list[Request]:
    scenario, repeat = runner.scenario, runner.environments.settings.repeat
    samples, series = repeat or 1, None
    if scenario.timed:
        # Timings are reused only for the same set of environments, so all of them are from one day.
        samples = repeat or TIMED_SAMPLES
        kind = f"matrix-{digest(cells, samples)[:8]}"
        stored = (runner.newest_series(cell, f"{kind}-") for cell in cells)
        series = next(filter(None, stored), None) or new_series(kind)
    return [Request(scenario, cell, samples, series) for cell in cells]


def _contrasts(results: list[Result], store: Store) -> list[Contrast]:
    def packages(result: Result) -> dict[str, str]:
        lock = store.lock(result.run.lock or "")
        return lock.packages if lock else {}

    def libraries(result: Result) -> dict[str, str]:
        return {lib.name: f"{lib.origin} {lib.version or ''}".strip() for lib in result.run.outcome.libraries}

    ran = [result for result in results if result.run.outcome.wall_s is not None]
    contrasts = []
    for here in (result for result in ran if result.cell.here):
        others = [result for result in ran if result.scenario == here.scenario and not result.cell.here]
        if others:
            same_release = [result for result in others if result.cell.version == here.cell.version]
            clean = min(same_release or others, key=lambda result: result.verdict == here.verdict)
            changes = (differences(of(here), of(clean)) for of in (packages, libraries))
            contrasts.append(Contrast(here, clean, *changes))
    return contrasts

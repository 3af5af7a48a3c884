"""Scenarios on the product of the selectors."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from farm.execution.probe import Request
from farm.model.cell import Cell, differences
from farm.model.digest import digest
from farm.model.errors import HostError, InputError
from farm.model.scenario import Scenario
from farm.model.verdict import Result
from farm.store.database import Entry
from farm.workflows.session import Session
from farm.workflows.steps.selection import cells_of

TIMED_SAMPLES = 3


@dataclass(frozen=True)
class Contrast:
    """How an existing environment differs from a clean cell. Each pair is (here, clean)."""

    here: Result
    clean: Result
    packages: dict[str, tuple[str | None, str | None]]
    libraries: dict[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Matrix:
    results: list[Result]
    contrasts: list[Contrast] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        contrasts = [
            {"here": c.here.run.id, "clean": c.clean.run.id, "packages": c.packages, "libraries": c.libraries}
            for c in self.contrasts
        ]
        runs = [result.to_json() for result in self.results]
        return {"schema": 1, "runs": runs, **({"differences": contrasts} if contrasts else {})}


def run_matrix(session: Session, scenarios: Sequence[Scenario]) -> Matrix:
    store = session.store  # a database that farm must refuse is refused before any work
    cells = [(scenario, matrix_cells(session, scenario)) for scenario in scenarios]
    _confirm_size(session, sum(len(own) for _, own in cells))
    requests = [request for scenario, own in cells for request in _requests(session, scenario, own)]
    found = session.prober.probe_all(requests)
    # Two selectors can name one cell, as `--cuda auto,11.8` does.
    squares = {
        (r.scenario.name, some[0].cell): some[-r.samples :] for r, some in zip(requests, found, strict=True)
    }
    results = [result for samples in squares.values() for result in samples]
    names = {scenario.name: store.name_of(scenario) for scenario in scenarios}
    store.add_matrix(
        [Entry(names[r.scenario], r.cell, r.verdict, r.run.id) for r in map(_telling, squares.values())]
    )
    session.write_site()
    return Matrix(results, _contrasts(session, [s[-1] for s in squares.values()]))


def matrix_cells(session: Session, scenario: Scenario) -> list[Cell]:
    settings = session.settings
    selection = settings.selection(scenario, matrix=True)
    existing = [session.catalog.existing(python).lock.cell for python in settings.here]
    if existing and settings.package not in settings.select:
        # Unless told otherwise, an environment is set beside a clean install of its own release.
        known = [cell.version for cell in existing if _on_index(session, cell.version)]
        if not known:
            return existing
        selection[settings.package] = tuple(known)
    return [*cells_of(session, selection), *existing]


def _on_index(session: Session, version: str) -> bool:
    try:
        return version != "none" and bool(session.catalog.select(session.settings.package, [version]))
    except (InputError, HostError) as error:
        session.control.say_once(f"There is no clean cell to compare with: {error}.")
        return False


def _confirm_size(session: Session, size: int) -> None:
    settings = session.settings
    if (
        size > settings.max_cells
        and not settings.yes
        and not session.progress.confirm(f"Run {size:,} cells?")
    ):
        raise InputError(
            f"this matrix has {size:,} cells, over the limit of {settings.max_cells:,}:"
            " narrow the selectors, or pass --yes"
        )


def _requests(session: Session, scenario: Scenario, cells: list[Cell]) -> list[Request]:
    samples, series = session.settings.repeat or 1, None
    if scenario.timed:
        # Timings are reused only with the same company, so that none is compared with one from another day.
        samples = session.settings.repeat or TIMED_SAMPLES
        prefix = f"matrix-{digest(cells, samples)[:8]}-"
        stored = (session.prober.newest_series(scenario, cell, prefix) for cell in cells)
        series = next(filter(None, stored), None) or prefix + secrets.token_hex(4)
    return [Request(scenario, cell, samples, series) for cell in cells]


def _telling(samples: list[Result]) -> Result:
    return next((result for result in samples if result.verdict == "fail"), samples[-1])


def _contrasts(session: Session, results: list[Result]) -> list[Contrast]:
    def packages(result: Result) -> dict[str, str]:
        lock = session.store.lock(result.run.lock or "")
        return lock.packages if lock else {}

    def libraries(result: Result) -> dict[str, str]:
        return {lib.name: f"{lib.origin} {lib.version or ''}".strip() for lib in result.run.outcome.libraries}

    ran = [result for result in results if result.run.outcome.wall_s is not None]
    contrasts = []
    for here in (result for result in ran if result.cell.here):
        others = [result for result in ran if result.scenario == here.scenario and not result.cell.here]
        if others:
            clean = min(
                others, key=lambda r: (r.cell.version != here.cell.version, r.verdict == here.verdict)
            )
            changes = (differences(of(here), of(clean)) for of in (packages, libraries))
            contrasts.append(Contrast(here, clean, *changes))
    return contrasts

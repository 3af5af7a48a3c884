"""From a request for runs to its plan: the image, the GPUs, and the key under which its runs are stored."""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion

from farm.cache.layers import subject_layer
from farm.catalog.catalog import Catalog
from farm.execution.environments import Environments
from farm.execution.pool import outcome_of
from farm.execution.task import Task
from farm.images.image import Image
from farm.model.cell import Cell, Lock
from farm.model.digest import digest
from farm.model.errors import HostError, NeedsGpu, Untestable
from farm.model.run import Device, Gpu, Limits, Outcome
from farm.model.scenario import Scenario
from farm.sandbox.request import forks_digest, supervisor_digest

_WANTS_HEADERS = re.compile(r"sysconfig|get_include|get_compile_flags|[/\"']include[/\"']")


@dataclass(frozen=True)
class Request:
    scenario: Scenario
    target: Cell | Lock
    samples: int = 1  # how many runs, with those that are stored
    series: str | None = None  # makes the runs timed: alone, on fixed cores, and reused only in this series
    only: tuple[str, ...] | None = None  # any run that had these tests or benchmarks will do
    variant: Scenario | None = None  # what runs in the scenario's place. No grid shows its results
    mark: tuple[tuple[str, str], ...] = ()  # tells the variant's results apart, like pins
    most_children: int = 0  # asks for forked runs, and for at most so many of one parent
    is_stored: bool = True  # False: the runs are always new, keep their output, and are not stored
    limits: Limits | None = None  # in place of those from the settings and the header

    @property
    def running(self) -> Scenario:
        return self.variant or self.scenario

    @property
    def cell(self) -> Cell:
        return self.target.cell if isinstance(self.target, Lock) else self.target


@dataclass(eq=False)
class Plan:
    request: Request
    cell: Cell
    device: Device
    limits: Limits
    gpus: tuple[Gpu, ...] = ()
    image: Image | None = None
    obstacle: Outcome | None = None  # why nothing can run. There is no image then
    key: str = ""

    def task(self, catalog: Catalog) -> Task:
        """One more run, as it is handed to a worker."""
        assert self.image
        request, cell, scenario = self.request, self.cell, self.request.running
        if scenario.has_benchmarks and request.only is not None:
            scenario = replace(scenario, choice=replace(scenario.choice, only=request.only))
        elif scenario.project and request.only is not None:
            scenario = replace(scenario, project=replace(scenario.project, only=request.only))
        existing = catalog.existing(cell.here).environment if cell.here else None
        task = Task(
            new_id(), self.key, scenario, self.image, self.limits, self.gpus, request.series, existing
        )
        task = replace(task, most_children=request.most_children)
        if not self.gpus:
            return task
        is_open = cell.cuda and not cell.here and not scenario.behind
        is_default = is_open and catalog.cuda.fill_in(replace(cell, cuda=None, cudnn=None)) == cell
        return replace(task, stack_is_chosen=not is_default)


def covers(ran: Sequence[str] | None, wanted: Sequence[str] | None) -> bool:
    """Whether a run of some tests or benchmarks can stand for another. None is all, and () a list of all."""
    if ran is None or wanted is None:
        return ran is None
    return set(wanted) <= set(ran) if wanted else not ran


def new_id() -> str:
    return secrets.token_hex(6)


def plan_of(request: Request, environments: Environments) -> Plan:
    """Resolves the request's cell. What cannot be tried gives a plan with an obstacle."""
    scenario, is_timed = request.running, request.series is not None
    environments = replace(environments, scenario=scenario)
    limits = request.limits or environments.settings.limits_for(scenario)
    plan = Plan(request, request.cell, environments.device, limits)
    try:
        lock = _resolve(plan, environments)
    except (Untestable, HostError) as error:
        plan.obstacle = outcome_of(error)
        plan.key = digest(scenario.digest, plan.cell, plan.device, str(error))
        return plan
    texts = (scenario.code, *(content.decode(errors="ignore") for content in scenario.files.values()))
    plan.image = Image(lock, headers=any(map(_WANTS_HEADERS.search, texts)))
    subject = environments.catalog.subject
    supervisor = supervisor_digest(scenario, subject, lock.overlay, gpu=bool(plan.gpus), timed=is_timed)
    kinds = sorted({gpu.name for gpu in plan.gpus})
    plan.key = digest(scenario.digest, lock.digest, plan.image.key, plan.cell.here, limits, supervisor, kinds)
    if request.scenario.secrets:  # only the same values can undo the marks in a stored run
        plan.key = digest(plan.key, request.scenario.secrets)
    if request.most_children:
        plan.key = digest(plan.key, forks_digest())
    return plan


def _resolve(plan: Plan, environments: Environments) -> Lock:
    """It fills in the plan's cell step by step, so that a skip names as much of the cell as is known."""
    scenario, catalog, target = environments.scenario, environments.catalog, plan.request.target
    if isinstance(target, Cell) and target.cuda in ("auto", "none"):
        plan.cell = replace(target, cuda=None)
        if plan.device == "gpu" and target.cuda == "none":
            raise NeedsGpu("needs a GPU, which --cuda none rules out")
    gpus = []
    if plan.device == "gpu":
        kind = plan.cell.gpu_type or ""
        gpus = [gpu for gpu in environments.pool.gpus if kind.lower() in gpu.name.lower()]
        if not gpus:
            raise NeedsGpu(f"needs a GPU of type {kind}" if kind else "needs a GPU")
    if isinstance(target, Cell):
        plan.cell = catalog.fill_in(environments.with_stack(target))
    _check_applies(scenario, plan.cell, {})
    plan.gpus = _usable_gpus(gpus, plan.cell, catalog)
    if isinstance(target, Cell):
        # Resolving takes seconds, so start to download the largest wheel meanwhile.
        if wheel := catalog.foreseen(environments.with_stack(target), scenario):
            environments.pool.expect(subject_layer(wheel, catalog.subject))
        target = environments.lock(target)
    plan.cell = target.cell
    _check_applies(scenario, plan.cell, target.packages)
    return target


def _usable_gpus(gpus: list[Gpu], cell: Cell, catalog: Catalog) -> tuple[Gpu, ...]:
    if cell.cuda:
        catalog.cuda.check(cell)
        devices: list[Gpu | None] = [*gpus] or [None]
        objections = {gpu: catalog.cuda.objection(cell, gpu) for gpu in devices}
        if all(objections.values()):
            raise Untestable(next(iter(objections.values())))
        gpus = [gpu for gpu in gpus if not objections[gpu]]
    # One kind only, so that the samples of a cell can be compared.
    return tuple(gpu for gpu in gpus if gpu.name == gpus[0].name)


def _check_applies(scenario: Scenario, cell: Cell, packages: dict[str, str]) -> None:
    for axis, specifier in scenario.applies.items():
        version = cell.on(axis) or packages.get(axis)
        with suppress(InvalidVersion):
            if version and not SpecifierSet(specifier).contains(version, prereleases=True):
                raise Untestable(f"applies only to {axis} {specifier}")

"""How every workflow gets results: it reuses the stored runs, makes the missing ones, and stores them."""

import logging
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion

from farm.cache.layers import subject_layer
from farm.catalog.catalog import Catalog
from farm.config.settings import Settings
from farm.execution.builds import Builder
from farm.execution.keeping import keep_files
from farm.execution.outside import Outside
from farm.execution.pool import Pool, outcome_of
from farm.execution.turns import WaitFor
from farm.execution.worker import Task
from farm.images.image import Image
from farm.model.cell import Cell, Lock
from farm.model.digest import digest
from farm.model.errors import HostError, NeedsGpu, Untestable
from farm.model.gaps import Gap, distinct
from farm.model.run import Device, Gpu, Limits, Outcome, Place, Run, mixed_hosts
from farm.model.scenario import Scenario
from farm.model.units import count
from farm.model.verdict import Result
from farm.oracles.judge import judge
from farm.oracles.lost_tests import optional_package_gaps
from farm.sandbox.forks import forkable_preamble, forks_digest
from farm.sandbox.supervise import supervisor_digest
from farm.store.database import Store, now
from farm.system.control import Control

_log = logging.getLogger(__name__)
RESOLVERS = 4
_WANTS_HEADERS = re.compile(r"sysconfig|get_include|get_compile_flags|[/\"']include[/\"']")


@dataclass(frozen=True)
class Request:
    scenario: Scenario
    target: Cell | Lock
    samples: int = 1
    series: str | None = None  # makes the runs timed: alone, on fixed cores, and reused only in this series
    only: tuple[str, ...] | None = None  # of a project: any run that had these tests will do
    variant: Scenario | None = None  # what runs in the scenario's place. No grid shows its results
    mark: tuple[tuple[str, str], ...] = ()  # tells the variant's results apart, like pins
    most_children: int = 0  # asks for forked runs, and for at most so many of one parent

    @property
    def running(self) -> Scenario:
        return self.variant or self.scenario

    @property
    def cell(self) -> Cell:
        return self.target.cell if isinstance(self.target, Lock) else self.target


@dataclass
class _Plan:
    request: Request
    cell: Cell
    device: Device
    limits: Limits
    gpus: tuple[Gpu, ...] = ()
    image: Image | None = None
    obstacle: Outcome | None = None
    key: str = ""
    results: list[Result] = field(default_factory=list)


@dataclass(eq=False)
class Prober:
    settings: Settings
    store: Store
    catalog: Catalog
    pool: Pool
    control: Control

    def __post_init__(self) -> None:
        self._made: set[str] = set()
        self._asked_ahead: set[tuple[str, Cell]] = set()
        self._kept: set[tuple[str, Cell]] = set()
        self._subject_unused: dict[str, bool] = {}  # by script digest: True if no run imported it
        self._gaps: dict[str, tuple[Gap, ...]] = {}  # by script digest
        self._outside = Outside(self.settings)
        self.executed = 0  # scripts that really ran
        self.hosts: set[Place] = set()  # of every returned run, stored or new
        self._wait_for: WaitFor = lambda images: None

    def taking_turns(self, wait_for: WaitFor) -> "Prober":
        """One for a job of `in_turns`. It counts its own runs, and shares all else with this one."""
        own = copy(self)
        own._wait_for, own.executed = wait_for, 0
        return own

    @property
    def width(self) -> int:
        return self.pool.width

    @property
    def made(self) -> frozenset[str]:
        """The ids of the runs that were not in the store before."""
        return frozenset(self._made)

    def notes_on_hosts(self) -> list[str]:
        hosts = mixed_hosts(self.hosts)
        return [f"The runs were made on {hosts}, which can change a verdict."] if hosts else []

    def probe(
        self, scenario: Scenario, targets: Sequence[Cell | Lock], samples: int = 1, series: str | None = None
    ) -> list[list[Result]]:
        return self.probe_all([Request(scenario, target, samples, series) for target in targets])

    def probe_all(
        self, requests: Sequence[Request], when_idle: Callable[[], None] = lambda: None
    ) -> list[list[Result]]:
        """Run until each request has its samples. Return its results, oldest first and without output.

        What cannot be tried gives one `skip`. If farm or the host fails, the last result is an `error`.
        `when_idle` is called once, if the last runs leave a core free. The earlier ones are stored by then.
        """
        for scenario in {id(request.scenario): request.scenario for request in requests}.values():
            self.store.adopt(scenario)
        for request in requests:  # report a refused scenario or a stopped engine before any download
            self.pool.places(request.scenario, here=bool(request.cell.here))
        plans = self._plans(requests)
        sharing: dict[object, list[_Plan]] = {}
        for plan in plans:
            if plan.obstacle:
                self._record(plan, self._not_run(plan, plan.obstacle))
                continue
            for run in self._reusable(plan):
                self._record(plan, run)
            sharing.setdefault((plan.key, plan.request.series, plan.request.only), []).append(plan)
        missing = [
            (group[0], max(p.request.samples - len(p.results) for p in group)) for group in sharing.values()
        ]
        rounds = range(max((number for _, number in missing), default=0))
        planned = [(self._task(plan), plan) for turn in rounds for plan, number in missing if turn < number]
        tasks, only = [task for task, _ in planned], {task.id: plan.request.only for task, plan in planned}

        reused = sum(len(plan.results) for plan in plans)
        _log.debug("reusing %d stored results, and making %d runs", reused, len(tasks))
        self._wait_for([task.image for task in tasks if not task.existing])
        self.control.progress.expect(len(tasks))
        for done, run in enumerate(self.pool.run(tasks) if tasks else (), 1):
            self._made.add(run.id)
            self.executed += run.outcome.wall_s is not None
            for plan in sharing[run.key, run.series, only[run.id]]:
                self._record(plan, run)
            self.control.progress.finished(plan.results[-1])
            if done < len(tasks) and done == max(1, len(tasks) - self.width + 1):
                when_idle()
        return [plan.results for plan in plans]

    def _plans(self, requests: Sequence[Request]) -> list[_Plan]:
        """One slow resolution does not hold up the images of the few others."""
        resolvers = ThreadPoolExecutor(RESOLVERS, "resolve")
        try:
            futures = [resolvers.submit(self._plan, request) for request in requests]
            for future in as_completed(futures) if len(futures) <= self.width + 1 else ():
                if not all(each.done() for each in futures):
                    self._build_meanwhile(future.result())
            return [future.result() for future in futures]
        finally:
            resolvers.shutdown(wait=False, cancel_futures=True)

    def _build_meanwhile(self, plan: _Plan) -> None:
        if (
            plan.image
            and isinstance(plan.request.target, Cell)
            and not (plan.cell.here or self._stored(plan))
        ):
            self.pool.build_ahead(lambda: plan.image)

    def known(
        self, scenario: Scenario, cell: Cell, only: tuple[str, ...] | None = None, *, forked_too: bool = False
    ) -> list[Result]:
        """The stored results that a probe would reuse. This resolves and runs nothing."""
        if not (plan := self._known_plan(scenario, cell)):
            return []
        plan.request = replace(plan.request, only=only)
        plans = [plan, *([replace(plan, key=_forked_key(plan.key))] if forked_too else [])]
        return [_brief(self._judged(each, run)) for each in plans for run in self._reusable(each)]

    def can_fork(self, scenario: Scenario) -> bool:
        """A GPU's driver does not survive a fork, and Ray gives no run the process of an earlier one."""
        if self.settings.fresh or self.settings.cluster or self.device(scenario) == "gpu":
            return False
        return forkable_preamble(scenario) is not None

    def spare(self, scenario: Scenario, cell: Cell) -> None:
        """Its image will be needed again, so evict others first."""
        if (plan := self._known_plan(scenario, cell)) and plan.image:
            self.pool.spare(plan.image)

    def build_ahead(self, scenario: Scenario, cell: Cell) -> None:
        """Resolve the cell and build its image in the background, for a probe that will follow."""
        if (scenario.digest, cell) not in self._asked_ahead:
            self._asked_ahead.add((scenario.digest, cell))
            self.pool.build_ahead(lambda: self._plan(Request(scenario, self.lock(scenario, cell))).image)

    def newest_series(self, scenario: Scenario, cell: Cell, prefix: str) -> str | None:
        """The series of the newest reusable timed run, among those whose names start with `prefix`."""
        plan = self._known_plan(scenario, cell, prefix)
        runs = self._stored(plan) if plan and not self.settings.rerun else ()
        return next((run.series for run in reversed(runs) if (run.series or "").startswith(prefix)), None)

    def ready(self, scenario: Scenario, cell: Cell) -> bool:
        """Whether the image is built."""
        plan = self._known_plan(scenario, cell)
        return bool(plan and plan.image and self.pool.has(plan.image))

    def task(self, scenario: Scenario, cell: Cell) -> Task:
        """What a probe would hand to a worker. Raises what would have been a `skip` or an `error`."""
        self.pool.places(scenario, here=False)
        plan = self._plan(Request(scenario, cell))
        if obstacle := plan.obstacle:
            if obstacle.skip:
                raise Untestable(f"{plan.cell.label}: {obstacle.skip}")
            raise HostError(obstacle.error)
        return self._task(plan)

    def lock(self, scenario: Scenario, cell: Cell) -> Lock:
        """The lock that a probe of this cell uses. Raises Untestable if there is none."""
        build = Builder(self.settings, self.catalog, self.pool).dependency
        return self.catalog.lock(self._with_stack(scenario, cell), scenario, build)

    def never_imported_the_subject(self, scenario: Scenario) -> bool:
        """Judged by all the runs of this script that were returned so far, stored or new."""
        return self._subject_unused.get(scenario.digest, False)

    def gaps(self, scenario: Scenario) -> tuple[Gap, ...]:
        """Those of the lists of releases, and of all the runs of this script that were returned so far."""
        return distinct(self.catalog.gaps.values(), self._gaps.get(scenario.digest, ()))

    def device(self, scenario: Scenario) -> Device:
        user_asked = self.settings.gpus not in ("auto", "none") or self.settings.gpu_type
        if user_asked or scenario.gpu == "require":
            return "gpu"
        return "gpu" if scenario.gpu == "prefer" and self.pool.gpus else "cpu"

    def _with_stack(self, scenario: Scenario, cell: Cell) -> Cell:
        """If no CUDA stack was chosen and the run needs one, use the release's default."""
        if cell.cuda == "none":
            return replace(cell, cuda=None, cudnn=None)
        if cell.cuda not in (None, "auto") or cell.here or not self.catalog.subject.cuda_table:
            return cell
        needed = self.device(scenario) == "gpu" or cell.cudnn or scenario.behind
        return replace(cell, cuda="auto" if needed else None)

    def _known_plan(self, scenario: Scenario, cell: Cell, series: str | None = None) -> _Plan | None:
        lock = self.catalog.known_lock(self._with_stack(scenario, cell), scenario)
        plan = lock and self._plan(Request(scenario, lock, series=series))
        return plan if plan and not plan.obstacle else None

    def _plan(self, request: Request) -> _Plan:
        scenario, target = request.running, request.target
        limits = self.settings.limits_for(scenario, timed=request.series is not None)
        for name in self.settings.capped(scenario):
            self.control.say_once(f"{scenario.name} asks for more {name} than farm.toml's ceiling allows.")
        plan = _Plan(request, request.cell, self.device(scenario), limits)
        try:
            if isinstance(target, Cell):
                plan.cell = replace(target, cuda=None) if target.cuda in ("auto", "none") else target
                if plan.device == "gpu" and target.cuda == "none":
                    raise NeedsGpu("needs a GPU, which --cuda none rules out")
                self._candidate_gpus(plan)
                plan.cell = self.catalog.fill_in(self._with_stack(scenario, target))
            _check_applies(scenario, plan.cell, {})
            plan.gpus = self._usable_gpus(plan)
            lock = target if isinstance(target, Lock) else self._lock_and_fetch(scenario, target)
            plan.cell = lock.cell
            _check_applies(scenario, plan.cell, lock.packages)
        except (Untestable, HostError) as error:
            plan.obstacle = outcome_of(error)
            plan.key = digest(scenario.digest, plan.cell, plan.device, str(error))
            return plan
        texts = (scenario.code, *(content.decode(errors="ignore") for content in scenario.files.values()))
        plan.image = Image(lock, headers=any(map(_WANTS_HEADERS.search, texts)))
        supervisor = supervisor_digest(
            scenario,
            self.catalog.subject,
            lock.overlay,
            gpu=bool(plan.gpus),
            timed=request.series is not None,
        )
        kinds = sorted({gpu.name for gpu in plan.gpus})
        plan.key = digest(
            scenario.digest, lock.digest, plan.image.key, plan.cell.here, limits, supervisor, kinds
        )
        if request.scenario.secrets:  # only the same values can undo the marks in a stored run
            plan.key = digest(plan.key, request.scenario.secrets)
        plan.key = _forked_key(plan.key) if request.most_children else plan.key
        return plan

    def _lock_and_fetch(self, scenario: Scenario, cell: Cell) -> Lock:
        """Resolving takes seconds, so start to download the largest wheel meanwhile."""
        if wheel := self.catalog.foreseen(self._with_stack(scenario, cell), scenario):
            self.pool.expect(subject_layer(wheel, self.catalog.subject))
        return self.lock(scenario, cell)

    def _candidate_gpus(self, plan: _Plan) -> list[Gpu]:
        kind = plan.cell.gpu_type or ""
        gpus = [gpu for gpu in self.pool.gpus if kind.lower() in gpu.name.lower()]
        if plan.device == "gpu" and not gpus:
            raise NeedsGpu(f"needs a GPU of type {kind}" if kind else "needs a GPU")
        return gpus if plan.device == "gpu" else []

    def _usable_gpus(self, plan: _Plan) -> tuple[Gpu, ...]:
        gpus = self._candidate_gpus(plan)
        if plan.cell.cuda:
            self.catalog.cuda.check(plan.cell)
            devices: list[Gpu | None] = [*gpus] or [None]
            objections = {gpu: self.catalog.cuda.objection(plan.cell, gpu) for gpu in devices}
            if all(objections.values()):
                raise Untestable(next(iter(objections.values())))
            gpus = [gpu for gpu in gpus if not objections[gpu]]
        # One kind only, so that the samples of a cell can be compared.
        return tuple(gpu for gpu in gpus if gpu.name == gpus[0].name)

    def _stored(self, plan: _Plan) -> list[Run]:
        return self.store.reusable(plan.key, {place.digest for place in self._places(plan)})

    def _places(self, plan: _Plan) -> list[Place]:
        timed = plan.gpus if plan.request.series and not plan.obstacle else None
        return self.pool.places(plan.request.scenario, here=bool(plan.cell.here), timed=timed)

    def _reusable(self, plan: _Plan) -> Iterator[Run]:
        # An existing environment can change at any time, and the cause of a skip can go away.
        # The files that a run wrote are not stored.
        anew = self.settings.rerun or plan.cell.here or plan.request.running.keeps_files
        project = plan.request.running.project
        wanted = project.only if project and plan.request.only is None else plan.request.only
        for run in self._stored(plan):
            if run.outcome.only is not None and (wanted is None or not set(wanted) <= set(run.outcome.only)):
                continue
            if run.series == plan.request.series and (run.id in self._made or not (anew or run.outcome.skip)):
                yield self.store.with_output(run)

    def _not_run(self, plan: _Plan, outcome: Outcome) -> Run:
        """A skip is decided afresh each time, but stored once."""
        if stored := self._stored(plan):
            return stored[-1]
        place = self._places(plan)[0]
        run = Run(_new_id(), plan.key, now(), None, plan.device, plan.limits, place, outcome)
        self._made.add(run.id)
        return run

    def _task(self, plan: _Plan) -> Task:
        assert plan.image
        existing = self.catalog.existing(plan.cell.here).environment if plan.cell.here else None
        scenario, series = plan.request.running, plan.request.series
        if scenario.project and plan.request.only is not None:
            scenario = replace(scenario, project=replace(scenario.project, only=plan.request.only))
        task = Task(_new_id(), plan.key, scenario, plan.image, plan.limits, plan.gpus, series, existing)
        task = replace(task, most_children=plan.request.most_children)
        return replace(task, stack_is_chosen=self._stack_is_chosen(plan)) if plan.gpus else task

    def _stack_is_chosen(self, plan: _Plan) -> bool:
        cell = plan.cell
        if cell.here or plan.request.running.behind or not cell.cuda:
            return True
        return self.catalog.cuda.fill_in(replace(cell, cuda=None, cudnn=None)) != cell

    def _judged(self, plan: _Plan, run: Run) -> Result:
        scenario = plan.request.scenario
        if run.outcome.wall_s is not None:
            self.hosts.add(run.place)
            so_far = self._subject_unused.get(scenario.digest, True)
            self._subject_unused[scenario.digest] = so_far and run.outcome.subject_unused
        cell, request = plan.cell, plan.request
        if request.variant or run.outcome.only is not None:
            cell = replace(cell.with_pins(dict(request.mark)), mixed=True)
        if run.parent:
            cell = replace(cell, mixed=True, forked=True)
        judgement = judge(run, request.running.rule)
        gaps = [*judgement.gaps, *self._outside.gaps(request.running, run.outcome)]
        if scenario.project and plan.image:
            gaps += optional_package_gaps(run.outcome, scenario.project, plan.image.lock.packages)
        judgement = replace(judgement, gaps=tuple(gaps))
        self._gaps[scenario.digest] = distinct(self.gaps(scenario), judgement.gaps)
        return Result(scenario.name, cell, run, judgement, run.id not in self._made)

    def _record(self, plan: _Plan, run: Run) -> None:
        result = self._judged(plan, run)
        if not (run.parent and run.outcome.error):  # fresh runs are made in its place
            self.store.add(plan.request.scenario, result, plan.image.lock if plan.image else None)
        if self.settings.keep and run.outcome.written and (result.scenario, result.cell) not in self._kept:
            self._kept.add((result.scenario, result.cell))
            folder = keep_files(self.settings.keep, result)
            self.control.progress.say(f"Kept {count(len(run.outcome.written), 'file')} in {folder}.")
        plan.results.append(result if plan.request.variant else _brief(result))


def _brief(result: Result) -> Result:
    """Logs stay in the store, so that farm's memory does not grow with what scripts print."""
    return replace(result, run=result.run.without_output())


def _forked_key(key: str) -> str:
    return digest(key, forks_digest())


def _new_id() -> str:
    return secrets.token_hex(6)


def _check_applies(scenario: Scenario, cell: Cell, packages: dict[str, str]) -> None:
    for axis, specifier in scenario.applies.items():
        version = cell.on(axis) or packages.get(axis)
        with suppress(InvalidVersion):
            if version and not SpecifierSet(specifier).contains(version, prereleases=True):
                raise Untestable(f"applies only to {axis} {specifier}")

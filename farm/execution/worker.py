"""One host's share of the work: it picks a runtime, builds images and executes tasks."""

import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from farm.cache.layers import Layers
from farm.config.settings import Settings
from farm.images.image import Image, Images
from farm.model.errors import HostError, InputError
from farm.model.run import Device, Gpu, Limits, Outcome, Place, Run
from farm.model.scenario import Scenario
from farm.model.units import count, format_size
from farm.oracles.signatures import signature_of
from farm.sandbox.gpus import find_gpus
from farm.sandbox.interface import Environment, Runtime, Sandbox, usable_cores
from farm.sandbox.local import UNSANDBOXED, LocalRuntime
from farm.sandbox.supervise import execute
from farm.store.database import now
from farm.system.control import Control

if TYPE_CHECKING:
    from farm.images.bake import Baker


@dataclass(frozen=True)
class Task:
    """All that a worker needs for one run. It can travel to another host."""

    id: str
    key: str
    scenario: Scenario
    image: Image
    limits: Limits
    gpus: tuple[Gpu, ...] = ()  # any one of these will do. Empty: on the CPU
    series: str | None = None
    existing: Environment | None = None  # stands in for the image, on this host only

    @property
    def device(self) -> Device:
        return "gpu" if self.gpus else "cpu"

    def ended(self, outcome: Outcome, place: Place, started: str | None = None) -> Run:
        lock = self.image.lock.digest
        return Run(
            self.id, self.key, started or now(), lock, self.device, self.limits, place, outcome, self.series
        )


class Worker:
    def __init__(self, settings: Settings, layers: Layers, control: Control) -> None:
        self._settings, self._control = settings, control
        self.images = Images(layers, control)
        self.gpus = find_gpus(settings.gpus)
        self.baker: Baker | None = None
        self._bake = False
        self._runtime: Runtime | None = None
        self._choosing = threading.Lock()

    @property
    def runtime(self) -> Runtime:
        with self._choosing:
            self._runtime = self._runtime or self._choose_runtime()
        return self._runtime

    @cached_property
    def local(self) -> Runtime:
        runtime = LocalRuntime(self.gpus)
        if runtime.place.runtime == UNSANDBOXED:
            exposed = "; ".join(runtime.place.uncontained[:3])
            where = f"with no sandbox (install bubblewrap for one). Not isolated: {exposed}"
        else:
            where = f"under bubblewrap: {'; '.join(runtime.place.uncontained)}"
        self._control.say_once(f"Running as local processes, {where}.")
        return runtime

    def _choose_runtime(self) -> Runtime:
        settings = self._settings
        if settings.runtime == "local":
            if settings.bake:
                raise InputError("--bake needs a Docker engine: drop it, or drop --runtime local")
            return self.local
        from farm.images.bake import Baker
        from farm.images.base import base_image
        from farm.sandbox.docker import DockerRuntime
        from farm.sandbox.engine import Engine, engine_expected

        try:
            engine = Engine.connect()
        except HostError:
            if settings.runtime == "docker" or settings.bake or engine_expected():
                raise
            self._control.say_once("There is no Docker engine.")
            return self.local
        base = base_image(engine, settings.base, self.images.cache, self._control)
        self.baker, self._bake = (
            Baker(engine, base, self.images, self._control),
            settings.bake or engine.remote,
        )
        runtime = DockerRuntime(engine, base["Id"], self.gpus)
        how = "baked images" if self._bake else "mounted images"
        lacks = "".join(f"; {what}" for what in runtime.place.uncontained)
        self._control.say_once(
            f"Running in Docker {engine.info.get('ServerVersion', '')}, with {how}{lacks}."
        )
        return runtime

    def runtime_for(self, *, here: bool) -> Runtime:
        """An existing environment depends on this host's libraries, so no container can stand in for it."""
        return self.local if here else self.runtime

    def admit(self, scenario: Scenario, *, here: bool = False) -> None:
        unsandboxed = self.runtime_for(here=here).place.runtime == UNSANDBOXED
        if scenario.imported and unsandboxed and not self._settings.no_sandbox:
            raise InputError(
                f"{scenario.name} was imported from a report, and there is no sandbox here:"
                " install Docker or bubblewrap, or read the script and pass --no-sandbox"
            )

    def has(self, image: Image) -> bool:
        baked = self.runtime and self._bake and self.baker and self.baker.find(image)
        return bool(baked) or self.images.cache.has(image.key)

    def announce(self, images: Iterable[Image]) -> None:
        """Say how much these images have to download."""
        new = [image for image in {image.key: image for image in images}.values() if not self.has(image)]
        if size := self.images.to_download(new):
            what = new[0].lock.cell.label if len(new) == 1 else count(len(new), "image")
            self._control.progress.say(f"Downloading {format_size(size)} for {what}.")

    @contextmanager
    def lease(self, image: Image) -> Iterator[Environment]:
        if self.runtime and self._bake and self.baker:
            yield self.baker.bake(image)
        else:
            with self.images.lease(image) as environment:
                yield environment

    def run(self, task: Task, environment: Environment, gpu: Gpu | None = None) -> Run:
        """Execute a task in a leased image, on a GPU that the caller has leased."""
        runtime = self.runtime_for(here=task.existing is not None)
        # The last cores, since the first takes most interrupts.
        cpuset = tuple(usable_cores()[-math.ceil(task.limits.cpus) :]) if task.series else ()
        sandbox = Sandbox(environment, task.limits, gpu, cpuset)
        for note in environment.notes:
            self._control.say_once(f"Note: {note}.")
        with (
            self.images.cache.busy(alone=task.series is not None),
            self._control.progress.doing(f"running {task.scenario.name} on {task.image.lock.cell.label}"),
        ):
            started = now()
            try:
                release = None if task.existing else task.image.lock.cell.version
                subject = self._settings.subject
                outcome = execute(runtime, sandbox, task.scenario, subject, self._control, release)
                if signature_of(outcome) and environment.root and not self.images.cache.sound(task.image.key):
                    raise HostError(
                        "the image was changed during the run: run the command again to rebuild it"
                    )
            except HostError as error:
                outcome = Outcome(error=str(error))
        return task.ended(outcome, runtime.place, started)

    def close(self) -> None:
        if self._runtime:
            self._runtime.close()

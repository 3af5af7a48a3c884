"""One run, as it is handed to a worker."""

from dataclasses import dataclass, replace

from farm.images.image import Image
from farm.model.installation import Installation
from farm.model.run import Device, Gpu, Limits, Outcome, Place, Run
from farm.model.scenario import Scenario
from farm.store.database import now


@dataclass(frozen=True)
class Task:
    """All that a worker needs for one run. It can be sent to another host."""

    id: str
    key: str
    scenario: Scenario
    image: Image
    limits: Limits
    gpus: tuple[Gpu, ...] = ()  # the run takes one of these, or the CPU if there are none
    series: str | None = None
    existing: Installation | None = None  # from --here, and used in place of the image
    stack_is_chosen: bool = False  # whether its CUDA libraries are not the release's own
    most_children: int = 0  # if set, the run is forked from a parent that gives at most so many

    @property
    def device(self) -> Device:
        return "gpu" if self.gpus else "cpu"

    @property
    def release(self) -> str | None:
        """The version that the subject must state. An overlay or an own build may state any."""
        lock = self.image.lock
        is_own = any(file.is_own_build for file in lock.having("subject"))
        return None if self.existing or lock.overlay or is_own else lock.cell.version

    def ended(self, outcome: Outcome, place: Place, started: str | None = None, parent: str = "none") -> Run:
        lock, started = self.image.lock.digest, started or now()
        run = Run(self.id, self.key, started, lock, self.device, self.limits, place, outcome, self.series)
        return replace(run, parent=parent) if self.most_children else run

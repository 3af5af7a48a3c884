"""What triage knows after it has run a report's script, and the form of its answer."""

from dataclasses import dataclass, replace

from farm.model.triage import Status, Trial
from farm.model.units import listing
from farm.triage.outputs import Outputs
from farm.triage.reading import Imported
from farm.triage.two_ways import TwoWays


@dataclass(frozen=True)
class Facts:
    account: Imported
    named: bool  # the symptom came from the report or from --match, and was not learned
    reported: Trial | None  # None: the report names no version
    newest: Trial
    is_latest: bool  # False: the range ends before the latest release
    subject: str  # its title
    today: Trial | None = None  # the reported release with today's dependencies
    swallowed: str | None = None  # a line that the passing script printed, which matches SWALLOWED
    also: tuple[Trial, ...] = ()  # the other releases that the report names or may mean
    unpinned: Trial | None = None  # the reported release without the package versions that the report names
    python: str | None = None  # the report's Python, if the symptom showed on it and not on the usual one
    outputs: Outputs | None = None  # for a report about a wrong value
    two_ways: TwoWays | None = None  # for a report whose error may be the right behaviour
    # How the runs differ from the report, each as "what farm used (what the report has)":
    stand_in: tuple[str, ...] = ()  # the release
    unmatched: tuple[str, ...] = ()  # Python and packages
    machine: tuple[str, ...] = ()  # system, processor and GPU

    @property
    def differences(self) -> tuple[str, ...]:
        return *self.stand_in, *self.unmatched, *self.machine

    @property
    def the_newest(self) -> str:
        return "the newest release" if self.is_latest else "the newest in the range asked for"

    def lacked_a_gpu(self, trial: Trial) -> bool:
        """Whether farm used the CPU although the reporter may have used a GPU."""
        return self.account.gpu != "no" and trial.result.run.device == "cpu"


@dataclass(frozen=True)
class Ruling:
    status: Status
    why: str
    can_close: bool = False
    search: bool = False  # a bisection would add to it
    differences: tuple[str, ...] = ()  # from the report's environment. `why` starts with them


def with_differences(facts: Facts, ruling: Ruling) -> Ruling:
    """Start the answer with the differences from the report's environment, so that nobody misses them."""
    if not (differences := facts.differences):
        return ruling
    used = listing(differences, len(differences))
    return replace(ruling, why=f"farm used {used}, and there {ruling.why}", differences=differences)

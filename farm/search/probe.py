"""The interface through which a search runs a scenario and gets its samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from farm.model.signature import Signature
from farm.model.verdict import Verdict
from farm.search.verdicts.forks import Order


@dataclass(frozen=True)
class Sample:
    """One run at one version."""

    verdict: Verdict
    signature: Signature | None = None
    reason: str = ""
    run: str = ""
    value: float | None = None  # of the metric in a timing search. If None, `reason` says why
    lacks_api: bool = False  # it failed because a name that the script uses does not exist
    started: str = ""  # ISO time, which puts stored samples back in their order
    signatures: tuple[Signature, ...] = ()  # every failure behind the verdict, if `signature` is not all
    passed_tests: tuple[str, ...] = ()
    unmet_need: str | None = None  # what the script lacked, and how to add it
    parent: str = ""  # of a forked run

    @property
    def failures(self) -> tuple[Signature, ...]:
        return self.signatures or ((self.signature,) if self.signature else ())


class Probe(Protocol):
    """Runs one scenario at versions along one axis."""

    @property
    def width(self) -> int:
        """How many runs can go at once."""

    def __call__(
        self, wanted: Mapping[str, int], forks: Mapping[str, Order] | None = None
    ) -> Mapping[str, Sequence[Sample]]:
        """Run each version until it has the wanted number of samples. Return them all, oldest first.

        A version that cannot be tried returns one `skip`, however many were wanted. So does one
        that cannot be forked. Fresh samples are returned only for `wanted`, and forked ones for `forks`.
        """

    def known(self, version: str) -> Sequence[Sample]:
        """The samples that are already stored, which cost nothing."""

    def ready(self, version: str) -> bool:
        """Whether the image is built, which makes a probe several times cheaper."""

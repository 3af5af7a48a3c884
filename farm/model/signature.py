"""What went wrong in a run, without the noise that changes between runs and releases."""

from dataclasses import dataclass, field

from farm.model.run import Origin

FailureKind = str  # a key of `farm.oracles.ORACLES`

_PLACES: dict[Origin, str] = {
    "thread": "in a thread",
    "task": "in a task",
    "process": "in a child process",
    "test": "in a test",
    "cleanup": "in an exit handler or a finalizer",
}


@dataclass(frozen=True)
class Signature:
    """`farm.oracles.same_failure` says whether two are one failure. Equality only compares what is shown."""

    kind: FailureKind
    text: str
    where: str = field(default="", compare=False)  # the script's line that raised, if known
    path: tuple[str, ...] = field(default=(), compare=False)  # as in `Raised`
    origin: Origin = field(default="main", compare=False)
    test: str = field(default="", compare=False)
    ops: tuple[str, ...] = field(default=(), compare=False)  # those that the whole message names
    next_line: str = field(default="", compare=False)  # the message's line after the one in `text`
    cause: "Signature | None" = field(default=None, compare=False)
    cell: str = field(default="", compare=False)  # as in `Raised`

    @property
    def with_origin(self) -> str:
        """The text, and where it happened if that was not the main thread, or was in a notebook."""
        places = [self.cell] if self.cell else []
        if self.origin != "main":
            places.append(f"in {self.test}" if self.test else _PLACES[self.origin])
        return f"{self.text} ({', '.join(places)})" if places else self.text

    @property
    def in_full(self) -> str:
        """The text, with the details that distinguish it from another failure with the same text."""
        lines = [step.rpartition(":")[2].partition(";")[0] for step in self.path if ".py:" in step]
        details = [f"op {op}" for op in self.ops[:2] if op not in self.text]
        details += [step for step in self.path if "=" in step][:3]  # the cases of the loops around it
        details += [f"line {', then '.join(lines[:4])}"] if lines and not self.cell else []
        own = f"{self.with_origin} [{'; '.join(details)}]" if details else self.with_origin
        return f"{own}, caused by {self.cause.text}" if self.cause else own

"""What a run's own code asked for and may not have found. Only the host can see if it exists outside."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AskedPath:
    path: str  # from the working folder, so it may start with ".."
    pattern: str = ""  # what was sought in that folder, as for `glob`. A listing is "*"
    missing: int = 0  # how many of the last parts of `path` were not in the sandbox
    absolute: str | None = None  # if it was asked for by an absolute path outside the working folder
    may_be_in_home: bool = False  # in the sandbox, the home folder is the working folder


@dataclass(frozen=True)
class Asked:
    """It leaves out what the run itself made, set or removed. Never publish it: a path may be private."""

    paths: tuple[AskedPath, ...] = ()
    variables: tuple[str, ...] = ()

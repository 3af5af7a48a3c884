"""What a sandbox needs to know of an image."""

from dataclasses import dataclass, field
from pathlib import Path

PREFIX = "/opt/farm"  # where an image's files are, mounted or baked
TRACE = "/var/trace"  # for the loader's log. It is apart from the scratch space, which a script may fill
NOBODY = 65534  # the user that a script runs as


@dataclass(frozen=True)
class Installation:
    """A Python with its packages, ready to run: a built image, or the environment that --here names."""

    env: dict[str, str]
    python: str = f"{PREFIX}/bin/python"
    root: Path | None = None  # mounted at PREFIX
    tag: str | None = None  # a baked image, in place of `root`
    visible: tuple[str, ...] = ()  # host paths that an existing environment needs
    origins: dict[str, tuple[str, str]] = field(default_factory=dict)  # library path to package and version
    notes: tuple[str, ...] = ()

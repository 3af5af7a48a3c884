"""Pythons and old CUDA libraries, from conda-forge."""

import json
import sys
from pathlib import Path
from typing import Any

from farm.cache.memo import Memo
from farm.model.cell import File, Role
from farm.model.errors import HostError, Untestable
from farm.model.text import without_credentials
from farm.system import folders
from farm.system.control import Control
from farm.system.processor import this_processor

# What it builds must run on the base image, whose libstdc++ is that of GCC 12.
_COMPILER = "gcc 12.*;gxx 12.*;make"


def rattler(control: Control, action: str, **request: object) -> list[dict[str, Any]]:
    done = control.command(
        [sys.executable, "-P", Path(__file__).with_name("conda_tool.py")],
        stdin=json.dumps({"action": action, **request}, default=str),
    )
    if done.returncode:
        last = without_credentials(" ".join(done.stderr.rpartition("Error: ")[2].split()))[:300]
        remedy = "check the cache's disk" if action == "install" else "check the network and FARM_CHANNEL"
        raise HostError(f"cannot {action} conda packages ({last})", remedy)
    return list(json.loads(done.stdout))


class Conda:
    """Each answer is stored for ever, so that stored runs and new runs have the same patch of Python."""

    def __init__(self, channel: str, cache: Path, memo: Memo, control: Control) -> None:
        self._channel, self._cache, self._memo, self._control = channel, cache, memo, control
        self.address = without_credentials(channel)

    def python(self, minor: str) -> tuple[File, ...]:
        # The build string keeps out PyPy, and the free-threaded builds that start with 3.13.
        build = "*_cpython" if int(minor[2:]) < 13 else f"*_cp{minor.replace('.', '')}"
        return self._ask("solve", f"python {minor}.* {build}", "python")

    def compiler(self) -> tuple[File, ...]:
        """One for all Pythons, so that a search downloads it once."""
        return self._ask("solve", _COMPILER, "compiler")

    def package(self, spec: str, role: Role) -> File:
        return self._ask("find", spec, role)[0]

    def _ask(self, action: str, spec: str, role: Role) -> tuple[File, ...]:
        def ask() -> tuple[File, ...]:
            cache = folders.find_or_make(self._cache)
            request = {"channel": self._channel, "platform": this_processor().in_conda, "spec": spec}
            found = rattler(self._control, action, cache=cache, **request)
            if not found:
                raise Untestable(f"conda-forge has no {' '.join(spec.split()[:2])}")
            for one in found:
                one["url"] = without_credentials(one["url"])
            files = (File(**one, role=role, format="conda") for one in found)
            return tuple(sorted(files, key=lambda file: file.name))

        key = ("conda", self.address, action, spec, role)
        return self._memo.remember(key, tuple[File, ...], ask)

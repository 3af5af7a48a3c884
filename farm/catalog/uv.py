"""Calling uv, and telling "this cannot be installed" from "something broke"."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from farm.catalog.web import without_credentials
from farm.model.errors import HostError, Untestable
from farm.runtime import folders
from farm.runtime.control import Control

# Any other variable of uv's could change a lock behind its back.
_PASSED = re.compile(
    r"UV_(HTTP_.*|INSECURE_HOST|KEYRING_PROVIDER|NATIVE_TLS|SYSTEM_CERTS)|(?!UV_|PIP_|PYTHON).*"
)
_IMPOSSIBLE = re.compile(r"No solution found|The build backend returned an error")
_NOISE = re.compile(r"^.*(?=Failed to build)|No solution found when \w+ \w+:?|hint:.*|\[std(err|out)\].*")
_BROKEN = re.compile(
    r"Failed to (fetch|download `|write|create)|could not be queried|error sending request|os error"
    r"|No space left|Disk quota|Hash mismatch|signal: \d"
)


class Uv:
    def __init__(self, index: str | None, cache: Path, control: Control) -> None:
        self._index, self._cache, self._control = index, cache, control

    def run(
        self,
        arguments: Sequence[str | Path],
        folder: Path,
        stdin: str = "",
        env: dict[str, str] | None = None,
    ) -> None:
        """`folder` is for uv's temporary files."""
        from uv import find_uv_bin

        inherited = {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)}
        env = {"UV_SYSTEM_CERTS": "1", **inherited, **(env or {})}
        env |= {"UV_NO_WRAP": "1", "TMPDIR": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
        if self._index:
            env["UV_DEFAULT_INDEX"] = self._index  # not in argv, where other users could read a password
        common = ["--no-config", "--no-python-downloads", "--no-progress", "--color", "never"]
        cache = folders.find_or_make(self._cache)
        done = self._control.command(
            [find_uv_bin(), *arguments, *common, "--cache-dir", cache], stdin=stdin, env=env, cwd=folder
        )
        if not done.returncode:
            return
        log = without_credentials(done.stderr)
        words = " ".join(
            re.sub(r"^warning:.*|[\u00d7╰─▶├│]|\b(error|cause):", " ", log, flags=re.MULTILINE).split()
        )
        if _IMPOSSIBLE.search(log) and not _BROKEN.search(log):
            raise Unresolvable(words)
        raise HostError(
            f"uv failed ({words[:400]}): check the index and the cache's disk, then run the command again"
        )


class Unresolvable(Untestable):
    def __init__(self, detail: str) -> None:
        self.detail = detail
        super().__init__(f"cannot be installed: {_NOISE.sub('', detail).strip()[:400]}")

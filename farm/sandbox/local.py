"""The `local` runtime: a limited process, under bubblewrap where that works."""

import itertools
import math
import os
import platform
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from farm.model.run import Gpu, Limits
from farm.sandbox.gpus import device_nodes
from farm.sandbox.interface import (
    PREFIX,
    SCRATCH,
    TRACE,
    TRACE_SIZE,
    Channel,
    Environment,
    Sandbox,
    this_place,
    usable_cores,
)

SANDBOXED, UNSANDBOXED = "local", "local-unsandboxed"
_POLLED = (
    "memory and processes are polled, so a burst can pass their limits for a moment",
    "the CPU limit is an affinity, which a script can widen",
)
_OPEN = ("the network", "the user's files and processes", "the image, which a script can write to")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", "/sys")
_NAME_LOOKUP = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf")
_FIRST_UID = 2_000_000_000  # above what distributions hand out to users and containers


def open_runtime(gpus: tuple[Gpu, ...], **_: object) -> "LocalRuntime":
    return LocalRuntime(gpus)


class LocalRuntime:
    title = "bubblewrap"
    loose_limits: tuple[str, ...] = _POLLED

    def __init__(self, gpus: tuple[Gpu, ...]) -> None:
        self._bwrap = bubblewrap()
        name, uncontained = (SANDBOXED, _POLLED) if self._bwrap else (UNSANDBOXED, (*_OPEN, *_POLLED))
        self.place = this_place(name, "-".join(platform.libc_ver()), gpus, uncontained)
        self.description = "as local processes, " + (
            f"under bubblewrap: {'; '.join(_POLLED)}"
            if self._bwrap
            else f"with no sandbox (install bubblewrap for one). Not isolated: {'; '.join(_OPEN)}"
        )
        self._turn = itertools.count(os.getpid())

    @contextmanager
    def start(self, sandbox: Sandbox, argv: list[str]) -> Iterator[Channel]:
        with subprocess.Popen(
            self._command(sandbox, argv),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env={},
            start_new_session=True,
        ) as process:
            stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
            assert stdin and stdout and stderr

            def send(data: bytes) -> None:
                while data:
                    data = data[stdin.write(data) :]

            def hang_up() -> None:
                stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1.5)
                process.kill()

            channel = Channel(
                send,
                lambda: (stdout.read(), stderr.read().decode(errors="replace")),
                hang_up,
                cpuset=sandbox.cpuset or self._some_cores(sandbox.limits.cpus),
            )
            try:
                yield self._placed(channel, sandbox, process.pid)
            finally:
                hang_up()

    def shell(self, sandbox: Sandbox, files: Path, argv: list[str]) -> int:
        environment = replace(sandbox.environment, visible=(*sandbox.environment.visible, str(files)))
        return subprocess.call(self._command(replace(sandbox, environment=environment), argv), env={})

    def close(self) -> None:
        pass

    def _command(self, sandbox: Sandbox, argv: list[str]) -> list[str]:
        python = sandbox.environment.python
        if self._bwrap:
            return [self._bwrap, *_isolation(sandbox), python, *argv]
        return [python.replace(PREFIX, str(sandbox.environment.root or PREFIX)), *argv]

    def _placed(self, channel: Channel, sandbox: Sandbox, pid: int) -> Channel:
        if self._bwrap:
            # RLIMIT_NPROC counts a user's processes, so each run is a user of its own: under root by
            # its uid, and otherwise by its user namespace.
            uid = _FIRST_UID + pid if os.geteuid() == 0 else 0
            own_count = uid or tuple(map(int, platform.release().split(".")[:2])) >= (5, 14)
            return replace(channel, uid=uid, nproc=2 * sandbox.limits.processes + 16 if own_count else 0)
        scratch = f"{tempfile.gettempdir()}/farm-run-{secrets.token_hex(8)}"
        prefix = str(sandbox.environment.root or PREFIX)
        return replace(channel, prefix=prefix, scratch=scratch, trace=f"{scratch}/.trace", tmpfs=False)

    def _some_cores(self, cpus: float) -> tuple[int, ...]:
        cores, wanted = usable_cores(), math.ceil(cpus)
        start = next(self._turn) * wanted
        return () if wanted >= len(cores) else tuple(cores[(start + n) % len(cores)] for n in range(wanted))


@cache
def bubblewrap() -> str | None:
    """Its path, if it is installed and this kernel lets it make the sandbox."""
    path = shutil.which("bwrap")
    trial = Sandbox(Environment({}), Limits())
    works = path and subprocess.run([path, *_isolation(trial), "true"], capture_output=True).returncode == 0
    return path if works else None


def _isolation(sandbox: Sandbox) -> list[str]:
    environment, scratch = sandbox.environment, sandbox.limits.scratch
    flags = ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--hostname", "farm"]
    flags += [] if sandbox.has_network else ["--unshare-net"]
    flags += ["--as-pid-1", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
    if os.geteuid() == 0:  # the supervisor needs these two to stop being root
        flags += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    else:
        flags += ["--unshare-user"]
    for target, size in ((SCRATCH, scratch), ("/dev/shm", scratch), (TRACE, TRACE_SIZE)):
        flags += [*_parents(target), "--perms", "1777", "--size", str(size), "--tmpfs", target]
    for path in (*_SYSTEM, *environment.visible, *(_NAME_LOOKUP if sandbox.has_network else ())):
        flags += [*_parents(path), "--ro-bind-try", path, path]
    for mount in sandbox.mounts:
        flags += [*_parents(mount.target), "--bind" if mount.is_writable else "--ro-bind"]
        flags += [mount.source, mount.target]
    if environment.root:
        flags += [*_parents(PREFIX), "--ro-bind", str(environment.root), PREFIX]
    for node in device_nodes(sandbox.gpu) if sandbox.gpu else ():
        flags += ["--dev-bind-try", node, node]
    return [*flags, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]


def _parents(path: str) -> list[str]:
    """Flags that make the folders above `path`. Those that bubblewrap makes unasked are private."""
    return [flag for parent in reversed(Path(path).parents[:-1]) for flag in ("--dir", str(parent))]

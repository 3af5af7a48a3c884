"""The `apptainer` runtime, for shared clusters that have no container engine."""

import math
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from farm.model.errors import HostError
from farm.model.run import Gpu
from farm.model.text import last_line
from farm.sandbox import remedies
from farm.sandbox.interface import SCRATCH, Channel, Mount, NotInstalled, Sandbox, this_place
from farm.sandbox.process import (
    AFFINITY,
    POLLED,
    hosts_file,
    most_processes,
    mount_option,
    own_uid,
    piped,
)
from farm.system.control import Control

DRIVER_FOLDER = "/.singularity.d/libs"
_ON_DISK = "the scratch space is a folder on disk, and its size is polled"
_OTHER_GPUS = "the host's other GPUs, which only CUDA_VISIBLE_DEVICES hides"


class Apptainer:
    def __init__(self, control: Control) -> None:
        if not (path := shutil.which("apptainer")):
            remedy = "install it or load its module, or choose another --runtime"
            raise NotInstalled("Apptainer is not installed", remedy)
        self.path, self._control = path, control
        self.version = control.command([path, "--version"]).stdout.strip().rpartition(" ")[2]

    def unpack(self, image: str, folder: Path, spare: Path) -> None:
        """Make a folder from an image's name or address, or from a SIF file."""
        source = image if "://" in image or os.path.exists(image) else f"docker://{image}"
        command = [self.path, "build", "--sandbox", "--fix-perms", "--disable-cache", "--tmpdir", str(spare)]
        if (done := self._control.command([*command, "--", folder, source])).returncode:
            raise HostError(last_line(done.stderr))

    def check(self, base: Path) -> None:
        done = self._control.command([*self.command(has_network=False), base, "true"], env=_environment())
        if done.returncode:
            raise HostError(
                f"Apptainer cannot start a container ({last_line(done.stderr)})", remedies.APPTAINER
            )

    def command(self, *, has_network: bool) -> list[str]:
        flags = ["--contain", "--no-home", "--no-mount", "tmp,cwd,hostfs,bind-paths", "--pwd", "/"]
        flags += ["--pid", "--no-init", "--ipc", "--hostname", "farm", "--cleanenv", "--no-eval"]
        flags += [] if has_network else ["--net", "--network", "none"]
        if os.geteuid() == 0:  # the supervisor needs these two to stop being root
            flags += ["--no-privs", "--add-caps", "CAP_SETUID,CAP_SETGID"]
        return [self.path, "--quiet", "exec", *flags]


class ApptainerRuntime:
    title = "Apptainer"
    is_on_this_host = True
    loose_limits: tuple[str, ...] = (POLLED, AFFINITY, _ON_DISK)
    limits_remedy = remedies.JOB_LIMITS
    gpu_remedy = remedies.APPTAINER_GPU

    def __init__(
        self, apptainer: Apptainer, base: Path, hold: AbstractContextManager[object], gpus: tuple[Gpu, ...]
    ) -> None:
        """`hold` keeps the base folder in the cache, and is left when the runtime is closed."""
        self._apptainer, self._base, self._hold = apptainer, base, hold
        uncontained = (*self.loose_limits, *([_OTHER_GPUS] if gpus else []))
        self.place = this_place("apptainer", base.parent.name, gpus, uncontained)
        self.description = "; ".join([f"in Apptainer {apptainer.version}", *self.loose_limits])

    @contextmanager
    def start(self, sandbox: Sandbox, argv: list[str]) -> Iterator[Channel]:
        with self._command(sandbox, argv) as command, piped(command, _environment()) as (channel, pid):
            # An installation with setuid gives a run no user namespace, so its processes have no own count.
            has_own_count = os.geteuid() == 0 or not _is_setuid(self._apptainer.path)
            yield replace(
                channel,
                trace=f"{SCRATCH}/.trace",
                tmpfs=False,
                cpuset=sandbox.cpuset,
                most_cores=math.ceil(sandbox.limits.cpus),
                driver_folder=DRIVER_FOLDER if sandbox.gpu else None,
                uid=own_uid(pid),
                nproc=most_processes(sandbox.limits) if has_own_count else 0,
            )

    def shell(self, sandbox: Sandbox, files: Path, argv: list[str]) -> int:
        with self._command(sandbox.showing(files), argv) as command:
            return subprocess.call(command, env=_environment())

    def close(self) -> None:
        self._hold.__exit__(None, None, None)

    @contextmanager
    def _command(self, sandbox: Sandbox, argv: list[str]) -> Iterator[list[str]]:
        # Apptainer's own /tmp has a size that only the administrator can set, 64 MiB by default.
        with tempfile.TemporaryDirectory(prefix="farm-run-", ignore_cleanup_errors=True) as private:
            scratch = Path(private, "scratch")
            scratch.mkdir()
            scratch.chmod(0o1777)
            own = (Mount(str(scratch), target, is_writable=True) for target in (SCRATCH, "/dev/shm"))
            flags = [
                f"--mount={mount_option(mount)}" for mount in (*own, hosts_file(sandbox), *sandbox.all_mounts)
            ]
            flags += ["--nv"] if sandbox.gpu else []
            start = self._apptainer.command(has_network=sandbox.has_network)
            yield [*start, *flags, str(self._base), sandbox.environment.python, *argv]


def _environment() -> dict[str, str]:
    """Without the APPTAINER_ variables, with which a cluster mounts its shared folders everywhere."""
    return {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}


def _is_setuid(program: str) -> bool:
    prefix = Path(program).resolve().parents[1]
    return any(prefix.glob("lib*/apptainer/bin/starter-suid"))

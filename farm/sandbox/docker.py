"""The `docker` runtime: a fresh, hardened container for each run."""

import os
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.types import DeviceRequest, LogConfig, Mount
from docker.utils.socket import STDOUT, SocketError, frames_iter

from farm.config.settings import Settings
from farm.images.bake import Baker
from farm.images.base import base_image
from farm.images.engine import TOOLKIT, Engine, engine_errors, engine_expected
from farm.images.image import Images
from farm.model.digest import digest
from farm.model.errors import HostError
from farm.model.installation import NOBODY
from farm.model.run import Gpu
from farm.sandbox.interface import (
    DELEGATE_CGROUPS,
    Channel,
    NotInstalled,
    Runtime,
    Sandbox,
    cores_under_a_quota,
    this_place,
    tmpfs_options,
)
from farm.system.control import Control

OWNER = "farm.owner"


def open_runtime(settings: Settings, gpus: tuple[Gpu, ...], images: Images, control: Control) -> Runtime:
    try:
        engine = Engine.connect()
    except HostError:
        if settings.runtime != "auto" or settings.bake or engine_expected():
            raise
        raise NotInstalled("there is no Docker engine") from None
    base = base_image(engine, settings.base, images.cache, control)
    baker = Baker(engine, base, images, always=settings.bake or engine.remote)
    return DockerRuntime(engine, base["Id"], gpus, baker)


class DockerRuntime(Runtime):
    title = "Docker"
    limits_remedy = DELEGATE_CGROUPS
    gpu_remedy = TOOLKIT

    def __init__(
        self, engine: Engine, base_id: str, gpus: tuple[Gpu, ...], baker: Baker | None = None
    ) -> None:
        self._engine, self._api, self._base, self.baker = engine, engine.api, base_id, baker
        info = engine.info
        self._cgroup = bool(info.get("MemoryLimit") and info.get("PidsLimit"))
        self._cores = int(info["NCPU"])
        self.is_on_this_host = engine.is_on_this_host
        lacking = {
            "memory and processes are polled, not capped by a cgroup": not self._cgroup,
            "CPU time is not limited": not info.get("CpuCfsQuota"),
        }
        self.loose_limits = tuple(what for what, lacks in lacking.items() if lacks)
        version, how = info.get("ServerVersion", ""), "baked" if baker and baker.always else "mounted"
        self.description = "; ".join([f"in Docker {version}, with {how} images", *self.loose_limits])
        self.place = this_place("docker", base_id, gpus, self.loose_limits)
        if engine.remote:
            cpu = f"remote engine {digest(info.get('ID'))[:8]}"
            self.place = replace(
                self.place, cpu=cpu, cores=self._cores, memory=int(info["MemTotal"]), overcommit=0
            )
        self._owner = _identity(os.getpid())
        self._started = False
        self._remove_containers(_is_dead)

    @contextmanager
    def start(self, sandbox: Sandbox, argv: list[str]) -> Iterator[Channel]:
        with engine_errors():
            container = self._create(sandbox, argv)
            attach = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            stream: Any = self._api.attach_socket(container, attach)
        raw = getattr(stream, "_sock", stream)
        raw.settimeout(None)

        def hang_up() -> None:
            with suppress(OSError):
                raw.shutdown(socket.SHUT_RDWR)

        try:
            with engine_errors():
                self._api.start(container)
            yield Channel(
                raw.sendall,
                lambda: _receive(stream),
                hang_up,
                cgroup=self._cgroup,
                cpuset=() if self._engine.info.get("CPUSet") else self._cpuset(sandbox),
                most_cores=cores_under_a_quota(sandbox.limits),
            )
        finally:
            hang_up()  # the supervisor exits, and the engine removes the container in the background
            response = getattr(stream, "_response", stream)
            with suppress(OSError, ValueError):
                response.close()
                raw.close()

    def shell(self, sandbox: Sandbox, argv: list[str]) -> int:
        client = shutil.which("docker")
        if not client:
            raise HostError(
                "a shell in a container needs the docker command", "install it, or use --runtime local"
            )
        with engine_errors():
            container = self._create(sandbox, argv, has_terminal=os.isatty(0))
        return subprocess.call([client, "start", "--attach", "--interactive", container])

    def _create(self, sandbox: Sandbox, argv: list[str], *, has_terminal: bool = False) -> str:
        self._started = True
        limits, installation, info = sandbox.limits, sandbox.installation, self._engine.info
        if self._engine.remote and sandbox.mounts:
            raise HostError("a remote engine cannot see this host's data", "use an engine on this host")
        cpuset = self._cpuset(sandbox)
        quota = limits.cpus < self._cores and not cpuset and info.get("CpuCfsQuota")
        config = self._api.create_host_config(
            # `mounts` fails on a missing source, but `volumes` would run the script on an empty folder.
            mounts=[
                Mount(bind.target, bind.source, "bind", read_only=not bind.is_writable)
                for bind in sandbox.all_mounts
            ],
            tmpfs=tmpfs_options(limits),
            shm_size=limits.scratch,
            read_only=True,
            network_mode="host" if sandbox.has_network else "none",
            cap_drop=["ALL"],
            security_opt=self._security_options(),
            init=False,
            auto_remove=True,
            log_config=LogConfig(type="none"),
            mem_limit=limits.memory,
            memswap_limit=limits.memory,  # or swap would double it
            pids_limit=limits.processes + 1,  # the supervisor is one
            nano_cpus=int(limits.cpus * 1e9) if quota else None,
            cpuset_cpus=",".join(map(str, cpuset)) if cpuset and info.get("CPUSet") else None,
            device_requests=[gpu_request(sandbox.gpu, info)] if sandbox.gpu else None,
        )
        created = self._api.create_container(
            installation.tag or self._base,
            entrypoint=[installation.python],
            command=argv,
            user=f"{self._user(sandbox)}:{NOBODY}",
            hostname="farm",
            working_dir="/",
            # Without this, a CUDA base image gets every GPU where nvidia is the default runtime.
            environment={} if sandbox.gpu else {"NVIDIA_VISIBLE_DEVICES": "void"},
            stdin_open=True,
            tty=has_terminal,
            labels={OWNER: self._owner},
            host_config=config,
            use_config_proxy=False,
        )
        return str(created["Id"])

    def _cpuset(self, sandbox: Sandbox) -> tuple[int, ...]:
        """An engine on another machine has other cores, so it gets the same number of its last ones."""
        if self.is_on_this_host or not sandbox.cpuset:
            return sandbox.cpuset
        return tuple(range(self._cores))[-len(sandbox.cpuset) :]

    def _user(self, sandbox: Sandbox) -> int:
        """What a run writes to the host must belong to the user, who has to be able to delete it."""
        if not any(mount.is_writable for mount in sandbox.all_mounts):
            return NOBODY
        # A rootless engine calls the host's user 0.
        return 0 if self._engine.has_security_option("rootless") else os.geteuid() or NOBODY

    def _security_options(self) -> list[str]:
        # Snap's AppArmor profile cannot start a container with this option. The supervisor sets it anyway.
        is_snap = self._engine.info.get("DockerRootDir", "").startswith("/var/snap/")
        options = [] if is_snap else ["no-new-privileges"]
        # SELinux would refuse the mounts, and new labels on the user's files would stay after the run.
        return [*options, "label=disable"] if self._engine.has_security_option("selinux") else options

    def close(self) -> None:
        if self._started:
            with suppress(HostError):
                self._remove_containers(lambda owner: owner == self._owner)
        self._api.close()

    def _remove_containers(self, abandoned: Callable[[str], bool]) -> None:
        with engine_errors():
            for found in self._api.containers(all=True, filters={"label": OWNER}):
                if abandoned(found["Labels"][OWNER]) and not self._inherits_owner(found):
                    try:
                        self._api.remove_container(found["Id"], force=True)
                    except APIError:  # it is already being removed
                        with suppress(APIError, OSError):
                            self._api.wait(found["Id"], timeout=5, condition="removed")

    def _inherits_owner(self, container: dict[str, Any]) -> bool:
        """`docker commit` copies farm's label to an image, and so to the user's own containers."""
        image = self._engine.inspect(container["ImageID"]) or {}
        labels = (image.get("Config") or {}).get("Labels") or {}
        return bool(labels.get(OWNER) == container["Labels"][OWNER])


def gpu_request(gpu: Gpu, info: dict[str, Any]) -> DeviceRequest:
    """Ask for the GPU as a CDI device if the engine lists it as one, and else through the nvidia driver."""
    name = f"nvidia.com/gpu={gpu.uuid}"
    if "DiscoveredDevices" in info:
        has_cdi = any(device.get("ID") == name for device in info["DiscoveredDevices"] or ())
    else:  # engines before 28.2 say only where they look
        specs = (spec for folder in info.get("CDISpecDirs") or () for spec in Path(folder).glob("*"))
        has_cdi = any(
            os.access(spec, os.R_OK) and spec.is_file() and gpu.uuid in spec.read_text() for spec in specs
        )
    if has_cdi:
        return DeviceRequest(driver="cdi", device_ids=[name])
    return DeviceRequest(driver="nvidia", device_ids=[gpu.uuid], capabilities=[["gpu", "compute", "utility"]])


def _receive(stream: Any) -> tuple[bytes, str]:
    record, complaint = bytearray(), bytearray()
    with suppress(OSError, SocketError):
        for source, data in frames_iter(stream, tty=False):
            (record if source == STDOUT else complaint).extend(data)
            if record.endswith(b"\n"):
                break
    return bytes(record), complaint.decode(errors="replace")


def _identity(pid: int) -> str:
    """A name for a process that no later process shares, nor one on another host or in a container."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    started = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    if started[0] == "Z":
        raise ProcessLookupError
    # The user is part of it, because /proc may hide another user's processes, which would then seem dead.
    return f"{digest(boot, os.stat('/proc/self/ns/pid').st_ino, os.geteuid())}:{pid}:{started[19]}"


def _is_dead(owner: str) -> bool:
    host, _, process = owner.partition(":")
    if not _identity(os.getpid()).startswith(f"{host}:"):
        return False
    try:
        return _identity(int(process.partition(":")[0])) != owner
    except (FileNotFoundError, ProcessLookupError):
        return True

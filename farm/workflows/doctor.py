"""Checks of the host, each of which really tries the thing and says how to mend it."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from farm.images.image import Image
from farm.model.cell import Cell, Lock
from farm.model.errors import FarmError
from farm.model.run import Gpu, Limits, Outcome
from farm.model.scenario import Scenario
from farm.model.units import GIB, MIB, format_size
from farm.sandbox import gpus
from farm.sandbox.interface import Sandbox
from farm.sandbox.local import UNSANDBOXED, bubblewrap
from farm.sandbox.supervise import execute
from farm.subjects.subject import Subject
from farm.workflows.session import Session

ROOM_FOR_AN_IMAGE = 6 * GIB
_ESCAPES = """
import os, socket
print(*[name for name, open_ in (
    ("the network", len(socket.if_nameindex()) > 1),
    ("root", os.getuid() == 0),
    ("the image", os.access(os.__file__, os.W_OK)),
) if open_], sep=", ")
"""


@dataclass(frozen=True)
class Diagnosis:
    status: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str | None = None


def examine(session: Session) -> Iterator[tuple[str, Diagnosis]]:
    checks: dict[str, Callable[[Session], Diagnosis]] = {
        "engine": _engine,
        "limits": _limits,
        "sandbox": _sandbox,
        "gpu": _gpu,
        "toolkit": _toolkit,
        "index": _index,
        "disk": _disk,
        "store": _store,
    }
    for name, check in checks.items():
        try:
            with session.progress.doing(f"checking the {name}"):
                diagnosis = check(session)
        except FarmError as error:
            cause, _, remedy = str(error).rpartition(": ")
            diagnosis = Diagnosis("fail", cause or remedy, remedy if cause else None)
        yield name, diagnosis


def _try(session: Session, code: str, limits: Limits, gpu: Gpu | None = None) -> Outcome:
    """Run a script on a bare Python, which is a small download."""
    lock = Lock(Cell("", "python", python="3.11"), session.catalog.conda.python("3.11"))
    runtime, subject = session.worker.runtime, Subject("python", "Python", ("python",))
    with session.worker.lease(Image(lock)) as environment:
        sandbox = Sandbox(environment, limits, gpu)
        return execute(runtime, sandbox, Scenario("doctor", code), subject, session.control)


def _engine(session: Session) -> Diagnosis:
    place = session.worker.runtime.place
    if place.runtime == "docker":
        return Diagnosis("ok", f"Docker answers, with {place.cores} cores and {format_size(place.memory)}")
    if session.settings.runtime == "local":
        return Diagnosis("ok", "not used, as the runtime is set to local")
    return Diagnosis(
        "warn", "no Docker engine, so scripts run as local processes", "install Docker for cgroup limits"
    )


def _limits(session: Session) -> Diagnosis:
    code = "import time; ballast = b'x' * (256 << 20); time.sleep(2)"
    if _try(session, code, replace(Limits(), memory=96 * MIB, scratch=MIB)).limit != "memory":
        return Diagnosis("fail", "a script went past its memory limit", "enable the kernel's memory cgroup")
    if loose := [
        what for what in session.worker.runtime.place.uncontained if "limit" in what or "polled" in what
    ]:
        return Diagnosis(
            "warn", "; ".join(loose), "use Docker, with cgroups delegated to it if it is rootless"
        )
    return Diagnosis("ok", "a script that went past its memory limit was stopped")


def _sandbox(session: Session) -> Diagnosis:
    if session.worker.runtime.place.runtime == UNSANDBOXED:
        remedy = "allow user namespaces, and use bubblewrap 0.7 or later" if shutil.which("bwrap") else None
        return Diagnosis(
            "warn", "none: scripts can reach your files and the network", remedy or "install bubblewrap"
        )
    outcome = _try(session, _ESCAPES, Limits())
    if outcome.exit_code or outcome.stdout.strip():
        found = outcome.stdout.strip() or outcome.stderr.strip().rpartition("\n")[2]
        return Diagnosis(
            "fail", f"a script could reach: {found}", "check the engine's default runtime and options"
        )
    here = "" if bubblewrap() else " (--here has none without bubblewrap)"
    return Diagnosis("ok", f"no network, not root, and the image is read-only{here}")


def _gpu(session: Session) -> Diagnosis:
    if found := session.worker.gpus:
        return Diagnosis(
            "ok", "; ".join(f"{gpu.name}, {format_size(gpu.memory)}, driver {gpu.driver}" for gpu in found)
        )
    remedy = "if this host has one, install NVIDIA's driver until nvidia-smi lists it"
    return Diagnosis("warn", "none, so scenarios that need one are skipped", remedy)


def _toolkit(session: Session) -> Diagnosis:
    if not session.worker.gpus:
        return Diagnosis("ok", "not needed without a GPU")
    with gpus.lease(session.worker.gpus, session.control) as gpu:
        outcome = _try(session, "", Limits(), gpu)
    if outcome.skip:
        from farm.sandbox.engine import TOOLKIT_REMEDY

        return Diagnosis("fail", outcome.skip, TOOLKIT_REMEDY)
    return Diagnosis("ok", f"a sandbox wrote to {gpu.name} and read it back")


def _index(session: Session) -> Diagnosis:
    package = session.settings.package
    newest = session.catalog.releases(package, max_age=0)[-1]
    if not newest.date:
        return Diagnosis(
            "warn", "it gives no upload times", "set FARM_INDEX to one that does, or pass --as-of today"
        )
    return Diagnosis("ok", f"it answers, and its newest {package} is {newest.version}")


def _disk(session: Session) -> Diagnosis:
    cache = session.layers.cache
    used, free = sum(entry.size for entry in cache.entries()), shutil.disk_usage(cache.root).free
    detail = (
        f"{format_size(free)} free; the cache holds {format_size(used)} of {format_size(cache.limit(used))}"
    )
    if min(free + used, cache.limit(used)) < ROOM_FOR_AN_IMAGE:
        return Diagnosis(
            "warn",
            detail,
            "an image takes up to 6 GiB: free some disk, or set FARM_CACHE and FARM_CACHE_SIZE",
        )
    return Diagnosis("ok", detail)


def _store(session: Session) -> Diagnosis:
    return Diagnosis("ok", f"{session.store.path} opens")

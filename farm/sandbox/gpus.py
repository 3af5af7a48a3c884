"""Finding GPUs with NVML, and lending each to one run at a time."""

import ctypes
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from farm.model.errors import HostError, InputError
from farm.model.run import Gpu
from farm.system import locks
from farm.system.control import Control

# Not in the cache, nor under TMPDIR: every farm on the host must look in the same place.
LEASES = Path("/tmp")


def _nvml() -> Any:
    try:
        ctypes.CDLL("libnvidia-ml.so.1")  # far quicker than importing the bindings to find no driver
    except OSError:
        return None
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_DRIVER_NOT_LOADED:
            return None
        raise HostError(f"NVML failed ({error})", "check nvidia-smi, or pass --gpus none") from None
    return pynvml


def find_gpus(choice: str = "all") -> tuple[Gpu, ...]:
    """The GPUs that a --gpus value names."""
    nvml = None if choice == "none" else _nvml()
    if nvml is None:
        return ()
    try:
        gpus = tuple(
            Gpu(
                uuid=nvml.nvmlDeviceGetUUID(handle),
                name=nvml.nvmlDeviceGetName(handle),
                capability=tuple(nvml.nvmlDeviceGetCudaComputeCapability(handle)),
                memory=nvml.nvmlDeviceGetMemoryInfo(handle).total,
                driver=nvml.nvmlSystemGetDriverVersion(),
            )
            for handle in map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
        )
    except nvml.NVMLError as error:
        raise HostError(
            f"NVML cannot read a GPU ({error})", "check nvidia-smi, or pass --gpus none"
        ) from None
    if choice in ("auto", "all") or choice.isdigit():
        return gpus[: int(choice)] if choice.isdigit() else gpus
    known = {name: gpu for index, gpu in enumerate(gpus) for name in (str(index), gpu.uuid)}
    wanted = choice.removeprefix("device=").split(",")
    if missing := [name for name in wanted if name not in known]:
        raise InputError(f"--gpus: there is no GPU {missing[0]}", "`nvidia-smi -L` lists them")
    return tuple(dict.fromkeys(known[name] for name in wanted))


def device_nodes(gpu: Gpu) -> list[str]:
    """The files under /dev that this GPU needs, and no other GPU's."""
    nodes = [str(path) for path in Path("/dev").glob("nvidia*") if not path.name[6:].isdigit()]
    if nvml := _nvml():
        with suppress(nvml.NVMLError):
            minor = nvml.nvmlDeviceGetMinorNumber(nvml.nvmlDeviceGetHandleByUUID(gpu.uuid))
            nodes.append(f"/dev/nvidia{minor}")
    return [*nodes, "/dev/dxg"]  # the last is WSL's


@contextmanager
def lease(gpus: Sequence[Gpu], control: Control) -> Iterator[Gpu]:
    """Wait for the first of these GPUs that no farm process is using."""
    while True:
        for gpu in gpus:
            with locks.attempt(LEASES / f"farm-{gpu.uuid}.lock") as got:
                if got:
                    yield gpu
                    return
        control.sleep(0.1)


@contextmanager
def watch_memory(gpu: Gpu | None) -> Iterator[Callable[[], int | None]]:
    """Gives the most GPU memory in use during the block, above what was in use before it."""
    nvml = _nvml() if gpu else None
    if gpu is None or nvml is None:
        yield lambda: None
        return
    seen: list[int] = []
    done = threading.Event()

    def sample() -> None:
        with suppress(nvml.NVMLError):
            seen.append(nvml.nvmlDeviceGetMemoryInfo(nvml.nvmlDeviceGetHandleByUUID(gpu.uuid)).used)

    def keep_sampling() -> None:
        while not done.wait(0.05):
            sample()

    sample()
    threading.Thread(target=keep_sampling, daemon=True).start()
    try:
        yield lambda: max(seen) - seen[0] if seen else None
    finally:
        done.set()

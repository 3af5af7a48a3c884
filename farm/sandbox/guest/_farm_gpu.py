"""In a run that has a GPU: keeps the script on that GPU, and tells farm whether the script used it."""

from __future__ import annotations

import atexit
import os

from _farm_base import LAST_CHECKS, tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VISIBLE = "CUDA_VISIBLE_DEVICES"
CUDA_FOLDER = "--xla_gpu_cuda_data_dir="


def tell_use() -> None:
    """Any work on a GPU needs a context. Loading the driver and listing the devices do not make one."""
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return
    flags, active = ctypes.c_uint(), ctypes.c_int()
    if not driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active)) and active.value:
        tell(gpu_used=True)


def start() -> None:
    reserved = os.environ.get(VISIBLE)
    cuda_folder = [flag for flag in os.environ.get("XLA_FLAGS", "").split() if flag.startswith(CUDA_FOLDER)]
    environment_type: Any = type(os.environ)
    set_variable = environment_type.__setitem__

    def set_adjusted(environment: Any, name: Any, value: Any) -> None:
        if name == VISIBLE and isinstance(value, str) and value != reserved:
            # A number names a GPU of the host that the script was written on.
            if reserved and value.strip().startswith((*"0123456789", "GPU-", "MIG-")):
                tell(gpu_chosen=value)
                value = reserved
            else:
                tell(gpu_hidden=True)
        elif name == "XLA_FLAGS" and isinstance(value, str) and CUDA_FOLDER not in value:
            value = " ".join([*cuda_folder, value])
        set_variable(environment, name, value)

    environment_type.__setitem__ = set_adjusted
    atexit.register(tell_use)
    LAST_CHECKS.append(tell_use)

"""Where an image has its CUDA files, and the variables that make a script find them."""

from collections.abc import Callable, Iterable

from farm.model.cell import Lock
from farm.model.installation import PREFIX

Finder = Callable[[str], Iterable[str]]  # gives the paths in an image that match a glob pattern
# Files that must be where NVIDIA's toolkit has them. Each is a link to its first match.
TOOLS = {
    "bin/ptxas": ("cuda/nvidia/*/bin/ptxas",),
    "nvvm/libdevice/libdevice.10.bc": ("cuda/lib/libdevice.10.bc", "cuda/nvidia/*/nvvm/*/libdevice.10.bc"),
    "lib/libnvrtc.so": ("cuda/nvidia/*/lib/libnvrtc.so.*",),  # cuDNN 8 opens it by this name
}


def tool_links(find: Finder) -> dict[str, str]:
    matches = {name: [path for one in patterns for path in find(one)] for name, patterns in TOOLS.items()}
    return {name: paths[0] for name, paths in matches.items() if paths}


def variables(lock: Lock, find: Finder) -> dict[str, str]:
    """Every library folder is listed, since the RUNPATH of some releases misses part of CUDA."""
    site = f"lib/python{lock.cell.python}/site-packages"
    folders = ("cuda/nvidia/*", f"{site}/nvidia/*", "behind", "behind/nvidia/*")
    env = {"PATH": f"{PREFIX}/bin:/usr/local/bin:/usr/bin:/bin"}
    libraries = ["cuda/lib"] if lock.having("cuda") else []
    if libraries := libraries + [path for folder in folders for path in find(f"{folder}/lib")]:
        env["LD_LIBRARY_PATH"] = ":".join(f"{PREFIX}/{path}" for path in libraries)
    if lock.having("cuda"):
        env["PATH"] = f"{PREFIX}/cuda/bin:{env['PATH']}"
        env["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={PREFIX}/cuda"
    return env

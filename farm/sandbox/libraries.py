"""Which CUDA libraries a run loaded, and where each came from."""

import re
from collections.abc import Iterable
from posixpath import basename, dirname

from farm.model.run import Library
from farm.sandbox.interface import PREFIX, Environment

DRIVER = "driver"
BEHIND = f"{PREFIX}/behind"
_FAMILY = re.compile(
    r"lib(cuda(?=\.)|cudart|cudnn|cublas|cufft|curand|cusolver|cusparse(?!Lt)|cupti|nccl|nvrtc|nvJitLink|nvshmem"
    r"|nvinfer)[\w-]*\.so[.\d]*"
)


def cuda_libraries(loaded: Iterable[str], environment: Environment) -> tuple[Library, ...]:
    """Each item of `loaded` is a library's real path and, on a second line, the path that was opened."""
    found = set()
    for item in loaded:
        real, _, opened = item.partition("\n")
        if named := _FAMILY.fullmatch(basename(opened)):
            origin, version = environment.origins.get(real) or (f"system ({dirname(real)})", _version(real))
            family = DRIVER if named[1] == "cuda" else named[1].lower()
            found.add(Library(named[0], family, version, origin, behind=real.startswith(BEHIND)))
    return tuple(sorted(found, key=lambda library: (library.name, library.origin)))


def _version(path: str) -> str | None:
    """From a name like libcudnn.so.9.22.0. A soname alone, like libcudnn.so.9, gives no version."""
    found = re.search(r"\.so\.(\d+(?:\.\d+)+)$", path)
    return found[1] if found else None

"""A TensorFlow and CUDA libraries that are a few lines each."""

import tomllib

from farm.config.settings import data_folder
from tests.support.nvidia import compile_library

# Enough of TensorFlow for the preflight. Like the real one, it compiles a kernel if the cache has none.
TENSORFLOW = """
import contextlib, ctypes, os, sys
compat = v1 = nn = sys.modules[__name__]
float32, BROKEN = None, {broken!r}

class Tensor:
    def __init__(self, op=None, total=None):
        self.op, self.total = op, total
    __add__ = __mul__ = lambda self, other: self
    sum = lambda self: self.total

placeholder = ones = ConfigProto = lambda *a, **k: Tensor()
matmul = lambda *_: Tensor("MatMul", 16)
conv2d = lambda *_: Tensor("Conv2D", 5184)
exp = lambda _: Tensor("Exp", 21.75)
function = lambda work, **_: work
device = lambda name: contextlib.nullcontext()

class Graph:
    as_default = staticmethod(contextlib.nullcontext)

def list_physical_devices():
    return [] if ctypes.CDLL("libcuda.so.1").cuInit(0) else ["GPU"]

class Session(contextlib.ExitStack):
    def __init__(self, config=None):
        super().__init__()
        if list_physical_devices():
            ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
    def run(self, tensor, _=None):
        if tensor.op == BROKEN:
            raise RuntimeError(tensor.op + " failed: CUDA_ERROR_INVALID_PTX")
        kernel = os.path.join(os.environ["CUDA_CACHE_PATH"], tensor.op)
        if not os.path.exists(kernel):
            print("compiling", tensor.op)
            with open(kernel, "w") as file:
                file.write("compiled")
        return tensor
"""
NUMPY = "ones = list"
PART = "libcudnn_engines_tensor_ir.so.9"


def add_cuda(index, folder, driver):
    """TensorFlow with the 12.5 stack, and cuDNN releases of which 9.20 lacks one of its parts.

    On 2.18.1 convolutions fail, and on 2.18.2 every op does. The 12.5 stack holds a copy of the driver,
    so that no test has to change the host. 12.6 does not.
    """
    library = compile_library(folder / "empty.so")
    index.add("numpy", "1.0", "2020-01-01", code=NUMPY)
    for version, broken in (("2.14.0", ""), ("2.18.0", ""), ("2.18.1", "Conv2D"), ("2.18.2", "MatMul")):
        index.add(
            "tensorflow", version, "2024-10-01", code=TENSORFLOW.format(broken=broken), requires=["numpy"]
        )
    extras = {
        "nvidia-cuda-runtime-cu12": {"nvidia/cuda_runtime/lib/libcuda.so.1": driver.read_bytes()},
        "nvidia-cuda-nvrtc-cu12": {"nvidia/cuda_nvrtc/lib/libnvrtc.so.12": library},
        "nvidia-cuda-nvcc-cu12": {
            "nvidia/cuda_nvcc/bin/ptxas": "",
            "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc": "",
        },
    }
    table = tomllib.loads((data_folder("images") / "cuda.toml").read_text())
    for name, version in table["stacks"]["12.5"]["wheels"].items():
        index.add(name, version, "2024-07-01", files=extras.get(name))
    for name, version in table["stacks"]["12.6"]["wheels"].items():
        index.add(name, version, "2024-09-01")
    for version in ("8.9.7.29", "9.1.0.70", "9.3.0.75", "9.19.0.56", "9.20.0.48", "9.21.0.82", "9.22.0.52"):
        parts = ["libcudnn.so.9", "libcudnn_graph.so.9", *([] if version == "9.20.0.48" else [PART])]
        index.add(
            "nvidia-cudnn-cu12",
            version,
            "2024-08-01",
            files={f"nvidia/cudnn/lib/{p}": library for p in parts},
        )
    return index

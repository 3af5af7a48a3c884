"""Stand-ins for NVIDIA's parts: NVML, and a TensorFlow and CUDA libraries that are a few lines each."""

import subprocess
import tomllib

from farm.config.settings import data_folder

NVML = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static const char *setting(const char *name, const char *otherwise) {
    return getenv(name) ? getenv(name) : otherwise;
}
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = atoi(setting("STANDIN_GPUS", "1")); return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *handle) { *handle = index + 1; return 0; }
int nvmlDeviceGetHandleByUUID(char *uuid, long *out) { *out = atoi(strrchr(uuid, '-') + 1) + 1; return 0; }
int nvmlDeviceGetUUID(long handle, char *out, unsigned size) {
    snprintf(out, size, "GPU-%s-%ld", setting("STANDIN_ID", "standin"), handle - 1);
    return 0;
}
int nvmlDeviceGetName(long handle, char *out, unsigned size) { strcpy(out, "Stand-in T4"); return 0; }
int nvmlDeviceGetMinorNumber(long handle, unsigned *minor) { *minor = handle - 1; return 0; }
int nvmlDeviceGetCudaComputeCapability(long handle, int *a, int *b) { *a = 7; *b = 5; return 0; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) {
    strcpy(out, setting("STANDIN_DRIVER", "570.124.06"));
    return 0;
}
int nvmlDeviceGetMemoryInfo(long handle, unsigned long long *memory) {
    static int calls;  /* use rises by 1 GiB once a run has begun */
    memory[0] = 16ULL << 30;
    memory[2] = ++calls > atoi(setting("STANDIN_GPUS", "1")) + 1 ? 1ULL << 30 : 0;
    return 0;
}
"""

# Enough of TensorFlow for the preflight. It has a GPU only if one is visible and the "driver" loads.
TENSORFLOW = """
import contextlib, ctypes, os, sys
compat = v1 = sys.modules[__name__]
float32 = None
placeholder = matmul = ConfigProto = lambda *a, **k: None
device = lambda name: contextlib.nullcontext()
class Graph:
    as_default = staticmethod(contextlib.nullcontext)
class Session(contextlib.ExitStack):
    def __init__(self, config=None):
        super().__init__()
        if not os.environ["CUDA_VISIBLE_DEVICES"] or os.environ.get("BREAK_GPU"):
            raise RuntimeError("Cannot assign a device for operation MatMul")
        ctypes.CDLL("libcuda.so.1")
    def run(self, *_):
        return self
    def sum(self):
        return 8
"""
PART = "libcudnn_engines_tensor_ir.so.9"


def compile_library(path, source="int nothing;"):
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source.encode(), check=True)
    return path.read_bytes()


def add_cuda(index, folder):
    """TensorFlow 2.18.0 with the 12.5 stack, and cuDNN releases of which 9.20 lacks one of its parts."""
    library = compile_library(folder / "empty.so")
    index.add("tensorflow", "2.18.0", "2024-10-01", code=TENSORFLOW)
    index.add("tensorflow", "2.14.0", "2023-10-01", code=TENSORFLOW)
    extras = {
        "nvidia-cuda-runtime-cu12": {"nvidia/cuda_runtime/lib/libcuda.so.1": library},
        "nvidia-cuda-nvcc-cu12": {
            "nvidia/cuda_nvcc/bin/ptxas": "",
            "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc": "",
        },
    }
    table = tomllib.loads((data_folder("images") / "cuda.toml").read_text())
    for name, version in table["stacks"]["12.5"]["wheels"].items():
        index.add(name, version, "2024-07-01", files=extras.get(name))
    for version in ("8.9.7.29", "9.1.0.70", "9.3.0.75", "9.19.0.56", "9.20.0.48", "9.21.0.82", "9.22.0.52"):
        parts = ["libcudnn.so.9", "libcudnn_graph.so.9", *([] if version == "9.20.0.48" else [PART])]
        index.add(
            "nvidia-cudnn-cu12",
            version,
            "2024-08-01",
            files={f"nvidia/cudnn/lib/{p}": library for p in parts},
        )
    return index

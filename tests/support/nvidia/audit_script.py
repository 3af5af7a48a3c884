"""Runs in an image with a GPU. Prints, as JSON, the GPUs that TensorFlow finds and what does not load."""

import ctypes
import glob
import json
import mmap
import os
import re
import subprocess
import sys

import tensorflow as tf

PREFIX = "/opt/farm"
NAME = re.compile(rb"(?<![\w.%+-])lib[\w+-]{1,60}\.so(\.\d+)*(?=\0)")


def libraries():
    cuda = glob.glob(PREFIX + "/cuda/**/lib*.so*", recursive=True)
    core = glob.glob(PREFIX + "/lib/python*/site-packages/tensorflow*/**/*.so*", recursive=True)
    large = [
        path
        for path in core
        if re.search(r"libtensorflow_(cc|framework)|_pywrap_tensorflow_(internal|common)", path)
    ]
    return sorted({os.path.realpath(path) for path in cuda + large})


def names_in(path):
    """Those that it links to, and those that it opens while it runs."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        for found in re.finditer(rb"\.so[.\0]", content):
            near = content[max(0, found.start() - 70) : found.end() + 20]
            yield from (name.group().decode() for name in NAME.finditer(near))


def names_that_tensorflow_forms():
    """It puts these together from the versions in its build header."""
    header = glob.glob(tf.sysconfig.get_include() + "/**/cuda_config.h", recursive=True)[0]
    with open(header) as file:
        wanted = dict(re.findall(r'#define TF_(\w+)_VERSION "([\d.]+)"', file.read()))
    for name in ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "cudnn", "cupti"):
        shared = wanted["CUDA"] if name in ("cudart", "cupti") else wanted.get("CUDA_LIB", wanted["CUDA"])
        yield f"lib{name}.so.{wanted.get(name.upper(), shared)}"


def loads(name):
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def gpus():
    if tf.__version__.startswith("1.13."):
        # To list a GPU it starts CUDA's runtime, which the stand-in cannot serve. So read its log.
        code = "import tensorflow; tensorflow.Session()"
        log = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
        return re.findall(r"Adding visible gpu devices: (\d+)", log)
    listing = (
        getattr(tf.config, "list_physical_devices", None) or tf.config.experimental.list_physical_devices
    )
    return [device.name for device in listing("GPU")]


def audit():
    named_by = {name: {"TensorFlow"} for name in names_that_tensorflow_forms()}
    for path in libraries():
        for name in set(names_in(path)):
            named_by.setdefault(name, set()).add(os.path.basename(path))
    loaded = set(filter(loads, sorted(named_by)))
    missing = {
        name: "named by " + ", ".join(sorted(named_by[name])) for name in sorted(named_by.keys() - loaded)
    }
    tools = os.environ["XLA_FLAGS"].partition("=")[2]
    if not os.path.isfile(tools + "/nvvm/libdevice/libdevice.10.bc"):
        missing["libdevice"] = "it is not where XLA looks"
    has_cuda_10 = any(name.startswith("libcudart.so.10") for name in named_by)
    if not has_cuda_10 and subprocess.run(["ptxas", "--version"], capture_output=True).returncode:
        missing["ptxas"] = "it does not run"
    return {"loaded": len(loaded), "missing": missing}


if __name__ == "__main__":
    print(json.dumps({"gpus": gpus(), **(audit() if os.environ.get("AUDIT") else {})}))
    sys.stdout.flush()

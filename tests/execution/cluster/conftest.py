"""A head with no CPUs and two workers, each with its own cache and with GPUs that only NVML believes in."""

import ctypes.util
import signal
from pathlib import Path

import pytest

from tests.execution.cluster.loopback import Cluster, NoNamespace

FAKE_NVML = """
import os, types
_KINDS = os.environ["FAKE_GPUS"].split(",")
class NVMLError(Exception): pass
def nvmlInit(): pass
def nvmlDeviceGetMigMode(index): raise NVMLError
def nvmlSystemGetDriverVersion(): return "570.1"
def nvmlDeviceGetCount(): return len(_KINDS)
def nvmlDeviceGetHandleByIndex(index): return index
def nvmlDeviceGetHandleByUUID(uuid): return int(uuid[-1])
def nvmlDeviceGetMinorNumber(index): return index
def nvmlDeviceGetUUID(index): return f"GPU-fake-{_KINDS[index]}-{index}"
def nvmlDeviceGetName(index): return f"Fake {_KINDS[index]}"
def nvmlDeviceGetCudaComputeCapability(index): return 8, 0
def nvmlDeviceGetMemoryInfo(index): return types.SimpleNamespace(total=1 << 34, used=0)
"""
# There is no driver. A preflight passes only if it is seen to use the GPU, so this one says that it did.
FAKE_PREFLIGHT = "from _farm_base import tell; tell(gpu_used=True)"


def fake_gpus(cluster, kinds):
    folder = cluster.folder / "nvml"
    if not folder.exists():
        folder.mkdir()
        (folder / "pynvml.py").write_text(FAKE_NVML)
        name = ctypes.util.find_library("m")
        (folder / "libnvidia-ml.so.1").symlink_to(next(Path("/usr").glob(f"lib*/**/{name}")))
    return {"PYTHONPATH": f"{cluster.source}:{folder}", "LD_LIBRARY_PATH": folder, "FAKE_GPUS": kinds}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, toy_index, toy_cache):
    pytest.importorskip("ray")
    try:
        with Cluster(tmp_path_factory.mktemp("cluster"), toy_cache) as cluster:
            cluster.serve(toy_index)
            (cluster.source / "farm/sandbox/guest/preflight.py").write_text(FAKE_PREFLIGHT)
            # Of the first node's three GPUs, Ray has the two of one kind.
            t4s = {**fake_gpus(cluster, "H100,T4,T4"), "CUDA_VISIBLE_DEVICES": "2,1"}
            cluster.workers = [
                cluster.add("a", 2, "--num-gpus=2", **t4s),
                cluster.add("b", 2, "--num-gpus=1", **fake_gpus(cluster, "A100")),
            ]
            yield cluster
    except NoNamespace as reason:
        pytest.skip(str(reason))


@pytest.fixture
def driver(cluster, tmp_path, toy_index, toy_cache):
    """The program on the cluster. It has no engine to run anything with itself."""
    own = {"FARM_CACHE": toy_cache, "FARM_INDEX": toy_index.url, "DOCKER_HOST": "unix:///nowhere"}
    return cluster.driver(tmp_path / "driver", **own)


@pytest.fixture
def extra(cluster, request):
    """Starts a node that is gone after the test."""
    nodes = []

    def add(cpus, **options):
        nodes.append(cluster.add(f"{request.node.name[5:30]}-{len(nodes)}", cpus, **options))
        return nodes[-1]

    yield add
    for node in nodes:
        node.stop(signal.SIGTERM)

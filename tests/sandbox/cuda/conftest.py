import secrets
import shutil

import pytest

from farm.sandbox.gpus import LEASES
from tests.sandbox.cuda.standins import NVML, add_cuda, compile_library
from tests.support.toy_index import ToyIndex


@pytest.fixture(scope="session")
def nvidia(tmp_path_factory):
    if not shutil.which("gcc"):
        pytest.skip("the stand-ins need gcc")
    folder = tmp_path_factory.mktemp("nvidia")
    compile_library(folder / "libnvidia-ml.so.1", NVML)
    index = add_cuda(ToyIndex(), folder)
    yield folder, index
    index.close()


@pytest.fixture
def cuda_farm(farm, nvidia):
    """With CUDA on the index, and no GPU."""
    farm.env |= {"FARM_INDEX": nvidia[1].url, "FARM_GPUS": "none"}
    return farm


@pytest.fixture
def gpu_farm(cuda_farm, nvidia):
    """With a stand-in for NVML, which the real bindings load."""
    name = secrets.token_hex(4)
    cuda_farm.env |= {"LD_LIBRARY_PATH": str(nvidia[0]), "FARM_GPUS": "auto", "STANDIN_ID": name}
    yield cuda_farm
    for lease in LEASES.glob(f"farm-GPU-{name}-*"):
        lease.unlink()

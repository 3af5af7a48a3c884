"""One old and one new stack with real TensorFlow. `python -m benchmarks.stacks` does this for every minor."""

import pytest

from tests.support.nvidia.audit import open_auditor, problems_of
from tests.support.second_engine import DOCKERD

pytestmark = [pytest.mark.network, pytest.mark.engine, pytest.mark.tensorflow]


@pytest.mark.skipif(not DOCKERD, reason="a second engine needs root and dockerd")
# The first has its stack from conda-forge, and the second from NVIDIA's wheels.
@pytest.mark.parametrize("version", ["2.0.0", "2.14.0"])
@pytest.mark.slow
def test_every_library_loads_and_tensorflow_finds_the_gpu(version):
    with open_auditor() as auditor:
        found = auditor.mounted(auditor.image_of(version))
    assert (problems_of(found), found["gpus"]) == ([], ["/physical_device:GPU:0"])
    assert found["loaded"] > 10

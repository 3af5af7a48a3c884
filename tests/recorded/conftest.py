import pytest

from tests.recorded.recording import Recorder
from tests.recorded.world import add_releases, make_clone


@pytest.fixture
def recorder(fresh_farm, own_index, request):
    """A search prefers images that are built, and uses free cores. So it gets an empty cache and one job."""
    add_releases(own_index)
    make_clone(fresh_farm.folder / "clone")
    fresh_farm.env |= {"FARM_JOBS": "1", "FARM_GPUS": "none"}
    return Recorder(fresh_farm, request.node.callspec.id)

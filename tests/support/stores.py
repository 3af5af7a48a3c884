import pytest

from farm.report.site import write_site
from farm.store.database import Store
from tests.support import showcase


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "results") as opened:
        yield opened


@pytest.fixture(scope="session")
def full_store(tmp_path_factory):
    """Shared, so only to be read."""
    with Store(tmp_path_factory.mktemp("showcase")) as opened:
        showcase.fill(opened)
        showcase.benchmarked(opened)
        showcase.nasty(opened)
        yield opened


@pytest.fixture(scope="session")
def full_site(full_store):
    return write_site(full_store, full_store.path.parent / "a site #1").parent

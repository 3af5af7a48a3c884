"""Fixtures that drive the whole pipeline. The index is a toy, but Python and the sandbox are real."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from farm.model.errors import HostError
from farm.sandbox.local import bubblewrap
from tests.support.driver import Farm, user_environment
from tests.support.podman import set_up_podman
from tests.support.preloaded import Preloaded
from tests.support.small_python import make_python_smaller
from tests.support.toy_index import ToyIndex, add_history
from tests.support.users import User

pytest_plugins = ["tests.support.stores"]

# A test that uses one of these fixtures, directly or through another, gets these marks.
MARKS_OF_FIXTURES = {
    "toy_cache": ["network"],  # it downloads a Python
    "real_farm": ["network", "engine", "tensorflow"],
    "browser": ["browser"],
}


@pytest.hookimpl(tryfirst=True)  # before -m selects by mark
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in item.fixturenames:
            for mark in MARKS_OF_FIXTURES.get(fixture, ()):
                item.add_marker(mark)
    # A worker takes a whole file. The slow files go first, so that no worker is left with one at the end.
    for mark in ("network", "engine", "tensorflow"):
        slow_files = {item.path for item in items if item.get_closest_marker(mark)}
        items.sort(key=lambda item: item.path not in slow_files)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"a skip is a failure in CI: {report.longrepr[-1]}"
    return report


def pytest_runtest_setup(item):
    if item.get_closest_marker("engine"):
        from farm.images.engine import Engine

        try:
            Engine.connect().api.close()
        except HostError as error:
            pytest.skip(str(error))


@pytest.fixture(scope="session")
def toy_index():
    """The standard history of `tests.support.toy_index`. Leave it as it is: `own_index` is for changing."""
    index = add_history(ToyIndex())
    yield index
    index.close()


@pytest.fixture
def own_index():
    index = ToyIndex()
    yield index
    index.close()


@pytest.fixture(scope="session")
def toy_cache(tmp_path_factory, toy_index):
    """A cache that already has Python 3.11."""
    folder = tmp_path_factory.mktemp("toy cache")
    if ready := os.environ.get("HOSTS_CACHE"):  # under emulation, it takes minutes to get a Python
        subprocess.run(["cp", "-a", ready, folder / "cache"], check=True)
    warm = Farm(folder / "work", FARM_CACHE=folder / "cache", FARM_INDEX=toy_index.url, FARM_RUNTIME="local")
    done = warm("run", "-c", "pass", "--tf", "2.18.0")
    assert done.code == 0, done.out + done.err
    make_python_smaller(folder / "cache")
    return folder / "cache"


@pytest.fixture(scope="session")
def preloaded():
    """Two take turns, so that one command and the next have different hash seeds, as they do for users."""
    servers = [Preloaded(user_environment()) for _ in range(2)]
    yield itertools.cycle(servers)
    for server in servers:
        server.close()


@pytest.fixture
def farm(tmp_path, toy_index, toy_cache, preloaded):
    """The program, on the toy index and the `local` runtime, with an empty store and a shared cache."""
    farm = Farm(tmp_path / "my work", FARM_CACHE=toy_cache, FARM_INDEX=toy_index.url, FARM_RUNTIME="local")
    farm.preloaded = preloaded
    return farm


@pytest.fixture
def fresh_farm(farm, tmp_path, toy_cache, own_index):
    """The same on the empty `own_index`, with a cache of its own that has only Python."""
    cache = tmp_path / "own cache"
    (cache / "layers").mkdir(parents=True)
    subprocess.run(["cp", "-al", *toy_cache.glob("layers/python-*"), cache / "layers"], check=True)
    subprocess.run(["cp", "-a", toy_cache / "catalog", cache], check=True)
    farm.env |= {"FARM_CACHE": str(cache), "FARM_INDEX": own_index.url}
    return farm


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.engine)])
def any_farm(request, farm):
    """The program, once in bubblewrap and once in Docker."""
    farm.env["FARM_RUNTIME"] = request.param
    return farm


@pytest.fixture(scope="session")
def users(toy_cache):
    """Two users who are not root."""
    if os.geteuid():
        pytest.skip("only root can act as other users")
    made = [User(uid, toy_cache) for uid in (61001, 61002)]
    yield made
    for user in made:
        user.remove()


def _sandboxes():
    for runtime in ("local", "docker", "podman", "apptainer"):
        for who in ("", " without root"):
            marks = [pytest.mark.engine] if runtime == "docker" else []
            marks += (
                [pytest.mark.hosts, pytest.mark.slow] if who or runtime not in ("local", "docker") else []
            )
            yield pytest.param(runtime + who, marks=marks)


@pytest.fixture(params=list(_sandboxes()))
def sandboxed_farm(request, farm):
    """The program, once in each sandbox, as this user and as one who is not root."""
    runtime, _, without_root = request.param.partition(" ")
    if runtime in ("podman", "apptainer") and not shutil.which(runtime):
        pytest.skip(f"{runtime} is not installed")
    if runtime == "local" and not bubblewrap():
        pytest.skip("without bubblewrap, these scripts would run on the host")
    farm.env["FARM_RUNTIME"] = runtime
    user = request.getfixturevalue("users")[0] if without_root else None
    farm = user.farm(farm) if user else farm
    if runtime == "podman":
        set_up_podman(farm, user.home if user else request.getfixturevalue("podman_store"))
    return farm


@pytest.fixture(scope="session")
def podman_store():
    folder = Path(tempfile.mkdtemp(prefix="farm-podman-"))  # short, as Podman's sockets need
    yield folder
    subprocess.run(["umount", "--quiet", folder / "images/overlay"], capture_output=True)
    shutil.rmtree(folder, ignore_errors=True)  # a rootless Podman's files belong to the user's other ids


@pytest.fixture
def real_farm(tmp_path):
    """The program on the real index and engine, with the user's own cache."""
    cache = {
        name: os.environ[name]
        for name in ("FARM_CACHE", "FARM_CACHE_SIZE", "FARM_INDEX")
        if name in os.environ
    }
    return Farm(tmp_path / "real", FARM_RUNTIME="docker", FARM_GPUS="none", **cache)

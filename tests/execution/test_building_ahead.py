"""An image that is built on an idle core never costs the search another one."""

from contextlib import contextmanager

import pytest

from farm.config.settings import Settings
from farm.execution.runner import open_runner
from farm.model.cell import Cell
from farm.model.scenario import Scenario
from farm.store.database import Store
from farm.system.control import Control
from tests.support.toy_index import add_history

SCENARIO = Scenario("case", "import tensorflow")
NEW = Cell("2.14.0")


@pytest.fixture
def opened(fresh_farm, own_index, monkeypatch):
    add_history(own_index)
    monkeypatch.setattr("farm.system.control.Control.sleep", lambda *_: None)

    @contextmanager
    def runner(**options):
        settings = Settings(cache=fresh_farm.cache, index=own_index.url, runtime="local", **options)
        with Store(fresh_farm.results) as store, open_runner(SCENARIO, settings, store, Control()) as runner:
            yield runner

    return runner


def build_ahead(runner, cell):
    runner.environments.pool.expect = lambda _: None  # it could add its work after the shutdown
    runner.prefetch(cell)
    runner.environments.pool._early.shutdown()  # waits for it


def test_the_image_is_ready_and_nothing_has_run(opened):
    with opened() as runner:
        build_ahead(runner, NEW)
        assert runner.is_built(NEW) and not runner.known(NEW)


def test_a_full_cache_builds_nothing_ahead(opened):
    with opened(cache_size=1) as runner:
        build_ahead(runner, NEW)
        assert not runner.is_built(NEW)


def test_a_failure_is_left_to_the_run_that_needs_the_image(opened, own_index):
    with opened() as runner:
        own_index.fault = lambda path: 500 if "tensorflow-2.14.0" in path else None
        build_ahead(runner, NEW)
        own_index.fault = None
        assert runner.results([runner.environments.lock(NEW)])[0][0].verdict == "pass"

"""An image that is built on an idle core never costs the search another one."""

from contextlib import contextmanager

import pytest

from farm.config.settings import Settings
from farm.execution.opening import open_prober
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
    def prober(**options):
        settings = Settings(cache=fresh_farm.cache, index=own_index.url, runtime="local", **options)
        with Store(fresh_farm.results) as store, open_prober(settings, store, Control()) as (_, prober):
            yield prober

    return prober


def build_ahead(prober, cell):
    prober.build_ahead(SCENARIO, cell)
    prober.pool._early.shutdown()  # waits for it


def test_the_image_is_ready_and_nothing_has_run(opened):
    with opened() as prober:
        build_ahead(prober, NEW)
        assert prober.ready(SCENARIO, NEW) and not prober.known(SCENARIO, NEW)


def test_a_full_cache_builds_nothing_ahead(opened):
    with opened(cache_size=1) as prober:
        build_ahead(prober, NEW)
        assert not prober.ready(SCENARIO, NEW)


def test_a_failure_is_left_to_the_run_that_needs_the_image(opened, own_index):
    with opened() as prober:
        own_index.fault = lambda path: 500 if "tensorflow-2.14.0" in path else None
        build_ahead(prober, NEW)
        own_index.fault = None
        assert prober.probe(SCENARIO, [prober.lock(SCENARIO, NEW)])[0][0].verdict == "pass"

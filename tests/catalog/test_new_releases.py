"""A release that came out since farm last looked at the index."""

import os
import time

import pytest

from tests.support import toy_index

SHOW = "import tensorflow, dep; raise ValueError(f'{tensorflow.V[1]} and {dep.V[0]}')"


@pytest.fixture
def index(own_index, monkeypatch):
    """It lets its pages be cached for a day."""
    send = toy_index._Handler._send
    cached = {"Cache-Control": "max-age=86400"}
    monkeypatch.setattr(
        toy_index._Handler, "_send", lambda self, *a: send(self, *a[:2], {**dict(*a[2:]), **cached})
    )
    own_index.add("tensorflow", "2.14.0", "2023-01-01", requires=["dep"])
    own_index.add("dep", "1.0", "2022-01-01")
    return own_index


def seen(farm, *flags):
    (run,) = farm("run", "-c", SHOW, "--tf", "latest", "--json", *flags).runs
    return run["signature"]["text"].removeprefix("ValueError: ") if run["signature"] else run["reason"]


def wait(farm, minutes):
    for memo in (farm.cache / "catalog").iterdir():
        os.utime(memo, (time.time() - 60 * minutes,) * 2)


def test_rerun_sees_it_at_once_and_any_command_after_ten_minutes(fresh_farm, index):
    assert seen(fresh_farm, "--as-of", "today") == "14 and 1"
    index.add("dep", "2.0", "2023-02-01")
    assert seen(fresh_farm, "--as-of", "today", "--rerun") == "14 and 2"
    index.add("tensorflow", "2.15.0", "2023-03-01", requires=["dep"])
    assert seen(fresh_farm, "--with", "dep=latest", "--rerun") == "15 and 2"
    index.add("dep", "3.0", "2023-04-01")
    assert seen(fresh_farm, "--with", "dep=latest", "--rerun") == "15 and 3"
    index.add("tensorflow", "2.16.0", "2023-05-01", requires=["dep"])
    wait(fresh_farm, 10)
    assert seen(fresh_farm, "--as-of", "today") == "16 and 3"


def test_an_old_list_is_a_gap(fresh_farm, index):
    index.add("tensorflow", "2.15.0", "2023-03-01")
    search = ("bisect", "-c", "import tensorflow; assert tensorflow.V < (2, 15)", "--json")
    assert fresh_farm(*search).json["gaps"] == []
    wait(fresh_farm, 10)
    index.fault = lambda _: 503
    (gap,) = fresh_farm(*search).json["gaps"]
    assert gap["kind"] == "releases" and "ends at 2.15.0" in gap["text"]

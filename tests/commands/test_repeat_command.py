"""The command that repeats a search must bring the same settings to a folder that has none."""

import os
import shlex

import pytest
from typer.main import get_command

from farm.bisect.reproduce import farm_command
from farm.cli.app import app
from farm.config.settings import load_settings
from farm.model.scenario import Scenario
from farm.search.measure import Measure

SCENARIO = Scenario("repro", "pass", path="repro.py", limits={"timeout": 900.0})
FILE = """
package = "jax"
gpu-type = ["A100"]
base = "ubuntu:24.04"
runtime = "docker"
bake = true
repeat = 3
index = "https://user:secret@mirror.example/simple"
channel = "https://mirror.example/conda"
cluster = "ray://head.example:10001"
[limits]
memory = "1.3GiB"
cpus = 2
[ceiling]
timeout = 700
"""


@pytest.fixture(autouse=True)
def no_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("FARM_")]:
        monkeypatch.delenv(name)


def parsed(command):
    given = get_command(app).commands["bisect"].make_context("bisect", shlex.split(command)[2:]).params
    return load_settings({name: value for name, value in given.items() if value}), given


def in_force(settings):
    names = ("package", "gpu_type", "gpus", "base", "runtime", "bake", "repeat", "match", "select")
    limits = settings.limits_for(SCENARIO)
    return {name: getattr(settings, name) for name in names}, limits


def test_the_command_has_the_same_settings_in_another_folder(tmp_path, monkeypatch):
    (tmp_path / "farm.toml").write_text(FILE)
    with monkeypatch.context() as variables:
        variables.setenv("FARM_PROCESSES", "1000000")
        variables.setenv("FARM_GPUS", "all")
        pins = ["numpy==1.26.4", "scipy>=1.11,<1.12", "tensorflow=2.18.0"]
        settings = load_settings(
            {"versions": [">=0.5", "<0.4"], "with": pins, "match": "-it's", "output": "2m"}
        )
    command = farm_command(settings, SCENARIO, Measure("rest", "5%", "10m", higher_is_better=True).flags)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    again, given = parsed(command)
    assert in_force(again) == in_force(settings)
    assert (given["budget"], given["threshold"], given["higher_is_better"]) == ("10m", "5%", True)
    assert "example" not in command and "secret" not in command


def test_defaults_are_left_out():
    assert farm_command(load_settings(), SCENARIO, []) == "farm bisect --scenario repro.py"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"base": "team/base:1"}, "--base team/base:1"),
        ({"base": "images.example/team/base:1"}, "--base images.example/team/base:1"),
        ({"base": "images.corp.example/team/base:1"}, "--base REGISTRY/team/base:1"),
        ({"base": "10.1.2.3/base"}, "--base REGISTRY/base"),
        ({"base": "builder:5000/base"}, "--base REGISTRY/base"),
        ({"base": "mirror.example/base", "index": "https://mirror.example/simple"}, "--base REGISTRY/base"),
        ({"gpus": "GPU-12ab,GPU-34cd"}, "--gpus 2"),
    ],
)
def test_nothing_private_is_in_the_command(flags, words):
    assert farm_command(load_settings(flags), SCENARIO, []).endswith(words)

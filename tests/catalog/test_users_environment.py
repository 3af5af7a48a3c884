"""An environment has what a user's has: the setuptools of `venv`, and the build of a wheel that pip takes."""

import pytest

SHOW = "import lib, setuptools; print(setuptools.__version__)"


@pytest.fixture
def lib(fresh_farm, own_index):
    """Runs a command on `lib`, whose 1.0 to 3.0 import `pkg_resources` and do not declare it."""
    for version, day in (("40.0", "2018-07-01"), ("65.0", "2022-08-01"), ("69.0", "2023-11-01")):
        own_index.add("setuptools", version, day, files={"pkg_resources/__init__.py": ""})
    own_index.add("setuptools", "82.0", "2024-02-01")
    for version, day in (("1.0", "2019-01-01"), ("2.0", "2023-12-01"), ("3.0", "2024-03-01")):
        own_index.add("lib", version, day, code="import pkg_resources")
    return lambda *words: fresh_farm(*words, "--package", "lib", "--python", "3.11", "--json")


def test_setuptools_suits_the_day_and_the_python_and_has_pkg_resources(lib):
    runs = lib("run", "-c", f"{SHOW}; raise ValueError(setuptools.V[0])", "--versions", "1.0,2.0,3.0").runs
    assert [run["signature"]["text"] for run in runs] == [f"ValueError: {each}" for each in (65, 69, 69)]


def test_a_pin_takes_its_place(lib):
    (run,) = lib("run", "-c", SHOW, "--versions", "2.0", "--with", "setuptools=82.0").runs
    assert "No module named 'pkg_resources'" in run["signature"]["text"]


@pytest.mark.slow
def test_it_is_named_as_a_change_only_if_it_was_imported(lib, own_index):
    own_index.add("lib", "0.1", "2023-01-01")
    own_index.add("lib", "0.2", "2023-12-01")
    code = "import lib; assert lib.V < (0, 2)"
    (step,) = lib("bisect", "-c", code, "--versions", "0.1,0.2").json["transitions"]
    assert step["confounders"] == []
    assert "--with setuptools==65.0" in step["reproduce"][0] and "setuptools==69.0" in step["reproduce"][1]
    code = "import lib, setuptools; assert setuptools.V < (69,)"
    (step,) = lib("bisect", "-c", code, "--versions", "0.1,0.2").json["transitions"]
    assert step["confounders"] == ["setuptools"]


def test_the_highest_build_is_taken_with_the_dependencies_of_release_day(fresh_farm, own_index):
    for build, day in (("", "01"), ("10-", "09"), ("9-", "08")):
        code, tag = f"BUILD = {build!r}", f"{build}py3-none-any"
        own_index.add("tensorflow", "2.14.0", f"2023-{day}-10", code=code, requires=["dep"], tag=tag)
        own_index.add("dep", "1.0", "2022-01-01", code=code, tag=tag)
    own_index.add("dep", "2.0", "2023-05-01")
    code = "import tensorflow, dep; assert (tensorflow.BUILD, dep.BUILD, dep.V) == ('10-', '10-', (1, 0))"
    assert fresh_farm.one(code)["verdict"] == "pass"

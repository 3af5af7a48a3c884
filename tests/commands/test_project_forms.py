"""Ordinary forms of a project: version switches, constraints, old pins and optional packages."""

import pytest

from tests.commands.test_lost_tests import NEW, OLD, project, texts
from tests.commands.test_projects import both_indexes, write  # noqa: F401

SWITCH = """
@pytest.mark.skipif(NEW, reason="too new")
@pytest.mark.parametrize("i", range({cases}))
def test_old(i): pass
@pytest.mark.skipif(not NEW, reason="too old")
def test_new(): pass
"""


@pytest.mark.slow
def test_a_version_switch_has_a_range(farm, tmp_path):
    folder = project(tmp_path, test_a="assert tf.V >= (2, 15)" + SWITCH.format(cases=1))
    done = farm("bisect", "--project", folder, "--tf", f"2.14.0,{OLD},{NEW}")
    (line,) = (line for line in done.out.splitlines() if line.startswith("Tests that ran pass on"))
    assert line.endswith(f" tensorflow>={OLD},<={NEW}")


def test_one_new_test_does_not_make_up_for_many_lost_ones(farm, tmp_path):
    folder = project(tmp_path, test_a=SWITCH.format(cases=9))
    found = farm("bisect", "--project", folder, "--tf", f"{OLD},{NEW}", "--json").json
    assert found["suite"]["specifier"] == f"tensorflow>={OLD},<2.16"


def test_constraints_hold_and_a_list_that_was_left_out_is_a_gap(farm, tmp_path):
    folder = project(
        tmp_path,
        test_dep="import dep\ndef test_limit(): assert dep.V < (2,)",
        test_listed="pytest.importorskip('extra')",
        test_unlisted="pytest.importorskip('unlisted')",
    )
    files = {"requirements-test.txt": "-c limits.txt\npytest", "limits.txt": "dep<2\nunused==1"}
    write(folder, files | {"requirements-dev.txt": "extra\nlinter"})
    found = farm("matrix", "--project", folder, "--tf", NEW, "--json").json
    (gap,) = texts(found)
    assert found["runs"][0]["verdict"] == "pass"
    assert "extra is not installed. The project has it in requirements-dev.txt" in gap


@pytest.mark.slow
def test_a_pin_with_no_wheel_for_the_usual_python(fresh_farm, own_index, tmp_path):
    own_index.add("web", "1.0", "2024-01-01")
    own_index.add("tool", "1.0", "2022-01-01", tag="cp310-cp310-manylinux2014_x86_64")
    own_index.add("tool", "2.0", "2023-01-01")
    folder = write(tmp_path / "p", {"requirements.txt": "tool==1.0"})
    flags = [
        "matrix",
        "--project",
        folder,
        "--package",
        "web",
        "--command",
        "python -m tool.__init__",
        "--json",
    ]
    assert (
        "tool==1.0, with no wheel for Python 3.11" in fresh_farm(*flags, "--python", "3.11").runs[0]["reason"]
    )
    (run,) = fresh_farm(*flags).runs
    assert (run["verdict"], run["cell"]["python"]) == ("pass", "3.10")

"""A project's tests that do not run on some releases are a gap, and never a pass."""

import pytest
from junitparser import JUnitXml

from tests.commands.test_projects import both_indexes, write  # noqa: F401

OLD, NEW = "2.15.0", "2.16.1"
HEAD = "import os, random, unittest, pytest, tensorflow as tf\nNEW = tf.V >= (2, 16)\n"
OK = {"test_ok.py": HEAD + "def test_ok(): pass"}
CORE = """
if NEW: pytest.importorskip("tensorflow.legacy")
@pytest.mark.parametrize("i", range(50))
def test_core(i): pass
"""
FORMS = """
@pytest.mark.skipif(NEW, reason="too new")
def test_skipif(): pass
@pytest.fixture
def needed():
    if NEW: pytest.skip("no fixture")
def test_fixture(needed): pass
@pytest.mark.xfail(NEW, reason="known")
def test_xfail(): assert not NEW
@pytest.mark.parametrize("i", range(2 if NEW else 4))
def test_shrinks(i): pass
@pytest.mark.parametrize("i", [] if NEW else [1])
def test_empty(i): pass
if not NEW:
    def test_under_if(): pass
def test_deselected(): pass
class TestOld(unittest.TestCase):
    @unittest.skipIf(NEW, "too new")
    def test_unittest(self): pass
"""
CONFTEST = """
collect_ignore = ["test_ignored.py"] if NEW else []
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not (NEW and item.name == "test_deselected")]
"""
ORDINARY = """
@pytest.mark.skipif(os.name != "nt", reason="Windows only")
def test_windows(): pass
@pytest.mark.xfail
def test_known(): assert 0
@pytest.mark.parametrize("name", [os.urandom(8).hex() for _ in range(3)])
def test_random(name): pass
@pytest.mark.parametrize("version", [tf.__version__])
def test_version(version): pass
globals()["test_on_" + tf.__version__.replace(".", "_")] = lambda: None
"""


def project(tmp_path, **modules):
    return write(tmp_path / "p", OK | {f"{name}.py": HEAD + text for name, text in modules.items()})


def texts(answer):
    return [gap["text"] for gap in answer["gaps"]]


@pytest.mark.slow
def test_a_search_says_where_tests_stop_running(farm, tmp_path):
    flags = ["bisect", "--project", project(tmp_path, test_core=CORE, test_ordinary=ORDINARY)]
    flags += ["--tf", f"2.14.0,{OLD},{NEW}"]
    done = farm(*flags)
    assert done.code == 3 and done.out.startswith(
        f"It cannot be said that the suite passes on {NEW}: 50 of its 56 tests stop running there."
        " test_core.py is skipped: could not import 'tensorflow.legacy'"
    )
    found = farm(*flags, "--json").json
    assert (found["conclusion"], found["suite"]["specifier"]) == ("inconclusive", "tensorflow>=2.14.0,<2.16")
    assert [point["verdict"] for point in found["points"]] == ["pass", "pass", "skip"]


@pytest.mark.slow
def test_a_matrix_counts_every_way_of_not_running(farm, tmp_path):
    modules = {"test_forms": FORMS, "test_ordinary": ORDINARY, "test_ignored": "def test_ignored(): pass"}
    flags = ["--project", project(tmp_path, conftest=CONFTEST, **modules)]
    assert farm("matrix", *flags, "--tf", OLD, "--check-new").code == 0
    done = farm("matrix", *flags, "--tf", NEW, "--check-new")
    assert done.code == 1 and "test_skipif: no longer runs" in done.out
    assert farm("matrix", *flags, "--tf", NEW, "--check-new").code == 0

    done = farm("matrix", *flags, "--tf", f"{OLD},{NEW}", "--check", "--json")
    old, new = done.runs
    assert (done.code, texts(old), texts(done.json)) == (3, [], texts(new))
    assert "10 of its 18 tests do not run there" in texts(new)[0]
    assert "| unclear |" in farm("export", "--format", "markdown").out
    (suite,) = JUnitXml.fromstring(farm("export", "--format", "junit").out.encode())
    assert texts(new)[0] in [each.message for case in suite for each in case.result]

    blame = farm("blame", *flags, "--good", OLD, "--bad", NEW, "--json").json
    assert blame["conclusion"] == "inconclusive" and "10 of its 18 tests" in texts(blame)[0]


@pytest.mark.parametrize(
    ("conftest", "flags"),
    [
        ("def pytest_runtestloop():\n    if NEW: pytest.exit('enough', 0)", []),
        ("if NEW: os._exit(0)", ["--command", "pytest"]),
        pytest.param("", ["--command", "python -m unittest test_forms"], marks=pytest.mark.slow),
    ],
)
def test_a_run_that_exits_with_0_without_its_tests(farm, tmp_path, conftest, flags):
    forms = FORMS + "    def test_other(self): pass"
    folder = project(tmp_path, conftest=conftest, test_forms=forms)
    (folder / "requirements-test.txt").write_text("pytest")
    found = farm("bisect", "--project", folder, "--tf", f"{OLD},{NEW}", "--json", *flags).json
    assert found["conclusion"] == "inconclusive" and "99%" not in str(found["notes"])
    assert texts(found)[0].startswith(f"It cannot be said that the suite passes on {NEW}")


@pytest.mark.slow
def test_a_test_that_breaks_and_is_then_skipped_is_not_fixed(farm, tmp_path):
    tests = "@pytest.mark.skipif(NEW, reason='gave up')\ndef test_it(): assert tf.V < (2, 15)"
    flags = ["--project", project(tmp_path, test_a=tests), "--tf", f"2.14.0,{OLD},{NEW}", "--json"]
    found = farm("bisect", *flags).json
    assert [(step["after"], step["change"]) for step in found["transitions"]] == [(OLD, "introduced")]
    assert found["suite"]["specifier"] == "tensorflow>=2.14.0,<2.15" and "gave up" in texts(found)[0]


@pytest.mark.slow
def test_a_mix_that_skips_the_failing_test_does_not_clear_a_package(farm, tmp_path):
    tests = """
import dep
@pytest.mark.skipif(NEW != (dep.V >= (2,)), reason="they do not go together")
def test_it(): assert not NEW
"""
    flags = ["--project", project(tmp_path, test_a=tests), "--json"]
    assert farm("blame", *flags, "--good", OLD, "--bad", NEW).json["conclusion"] == "inconclusive"
    (step,) = farm("bisect", *flags, "--tf", f"{OLD},{NEW}").json["transitions"]
    assert step["reasons"][0]["blame"] is None and "dep" in step["confounders"]

"""A test that is set apart, as flaky or as always failing, does not hide a new failure."""

import pytest

from tests.commands.test_lost_tests import NEW, OLD, project
from tests.commands.test_projects import both_indexes  # noqa: F401

MASKED = """
import dep
def test_masked():
    if dep.V >= (2,): tf.removed_function()
    assert 0.1 + 0.2 == 0.3
def test_numbers(): raise ValueError(f"got {random.random()} from {object()} in {tf.__version__}")
def test_wording():
    raise ValueError("shapes are not compatible" if NEW else "incompatible shapes: they are not compatible")
def test_random_words(): raise ValueError("no file " + "".join(random.choices("ghijklmnopqrs", k=12)))
"""
FLAKY_THEN_BROKEN = """
def test_flaky():
    assert not NEW, "broken for good"
    assert random.random() < 0.5, "flaky"
"""


def broken(found):
    return [(step["after"], each["tests"]) for step in found["transitions"] for each in step["reasons"]]


@pytest.mark.slow
def test_a_new_failure_in_a_test_that_always_fails(farm, tmp_path):
    flags = ["--project", project(tmp_path, test_a=MASKED)]
    assert farm("matrix", *flags, "--tf", OLD, "--check-new").code == 0
    done = farm("matrix", *flags, "--tf", NEW, "--check-new")
    assert done.code == 1 and "1 new failure" in done.out and "test_masked: AttributeError" in done.out

    found = farm("bisect", *flags, "--tf", f"{OLD},{NEW}", "--json").json
    assert broken(found) == [(NEW, ["test_a.py::test_masked"])]
    assert found["transitions"][0]["reasons"][0]["is_another_cause"]
    blame = farm("blame", *flags, "--good", OLD, "--bad", NEW, "--json").json
    assert [(each["package"], each["after"]) for each in blame["culprits"]] == [("dep", "2.0")]


def test_a_flaky_test_that_breaks_for_good(farm, tmp_path):
    flags = ["--project", project(tmp_path, test_a=FLAKY_THEN_BROKEN), "--json"]
    found = farm("bisect", *flags, "--tf", f"{OLD},{NEW}").json
    assert broken(found) == [(NEW, ["test_a.py::test_flaky"])]
    assert "broken for good" in found["transitions"][0]["reasons"][0]["error"]

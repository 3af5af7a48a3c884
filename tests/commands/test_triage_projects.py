"""Triage of reports about other packages, and about TensorFlow with Keras. All the packages are toys."""

import json
import re

import pytest

import farm as api
from farm.model.errors import InputError
from farm.triage import draft, facts, rules
from tests.commands.test_import_and_triage import ERROR, RAISE


def set_up_this_process(fresh_farm, monkeypatch):
    """For `farm.triage`, with fewer runs for a pass."""
    for name, value in fresh_farm.env.items():
        if name.startswith("FARM_"):
            monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(fresh_farm.folder)
    monkeypatch.setattr(draft, "RUNS_TO_RULE_OUT", 2)
    monkeypatch.setattr(facts, "RUNS_TO_RULE_OUT", 2)
    monkeypatch.setattr(rules, "RUNS_TO_RULE_OUT", 2)


@pytest.fixture
def triage(fresh_farm, own_index, monkeypatch):
    set_up_this_process(fresh_farm, monkeypatch)
    (folder := fresh_farm.folder / "reports").mkdir()

    def run(*texts, **options):
        for number, text in enumerate(texts):
            (folder / f"{number}.md").write_text(text)
        return api.triage(folder, no_sandbox=True, **options)["reports"]

    return run


def report(module, version, fails_if):
    code = f"import {module}\nif {fails_if}:\n    {RAISE}"
    return f"{module} version: {version}\n\n```python\n{code}\n```\n\n```\n{ERROR}\n```\n"


def changes(answer):
    return [(step["change"], step["after"]) for step in answer["finding"]["transitions"]]


def test_one_call_holds_reports_about_two_packages(triage, own_index):
    for month, version in enumerate(("0.4.20", "0.4.21"), start=1):
        own_index.add("pandas", f"2.{month}.0", f"2024-0{month}-01")
        own_index.add("jaxlib", version, f"2024-0{month}-01")
        own_index.add("jax", version, f"2024-0{month}-02", requires=[f"jaxlib=={version}; extra == 'cpu'"])
    texts = report("pandas", "2.2.0", "pandas.V >= (2, 2)"), report("jax", "0.4.20", "jaxlib.V < (0, 4, 21)")
    texts = texts[0], texts[1].replace("import jax", "import jax\njaxlib = __import__('jaxlib')")

    pandas, jax = triage(*texts)
    assert (pandas["package"], pandas["status"]) == ("pandas", "still broken")
    assert (jax["package"], jax["status"]) == ("jax", "fixed")
    assert (changes(pandas), changes(jax)) == ([("introduced", "2.2.0")], [("fixed", "0.4.21")])
    with pytest.raises(InputError, match="pandas and jax"):
        triage(versions="2.1..")


@pytest.fixture
def with_keras(own_index):
    """Keras 3.1 and 3.2 come out between two releases of TensorFlow, and 3.4 after the last."""
    for version, day, keras in (
        ("2.15.0", "2023-11-10", "keras<3"),
        ("2.16.1", "2024-03-10", "keras>=3"),
        ("2.17.0", "2024-07-10", "keras>=3"),
    ):
        own_index.add("tensorflow", version, day, requires=[keras])
    own_index.add("keras", "2.15.0", "2023-11-01", code="import tensorflow")
    for minor, month in enumerate((2, 4, 5, 6, 8)):
        own_index.add("keras", f"3.{minor}.0", f"2024-0{month}-01", code="import tensorflow")


@pytest.mark.parametrize(
    ("version", "fails_if", "status", "axis", "found"),
    [
        ("3.0.0", "keras.V >= (3,)", "still broken", "tensorflow", [("introduced", "2.16.1")]),
        ("3.1.0", "keras.V[:2] == (3, 1)", "fixed", "keras", [("introduced", "3.1.0"), ("fixed", "3.2.0")]),
        ("3.3.0", "(3,) < keras.V < (3, 4)", "fixed", "keras", [("fixed", "3.4.0")]),
        ("3.4.0", "keras.V >= (3, 4)", "still broken", "keras", [("introduced", "3.4.0")]),
    ],
)
@pytest.mark.slow
def test_the_answer_says_which_of_the_two_changed(triage, with_keras, version, fails_if, status, axis, found):
    [answer] = triage(report("keras", version, fails_if))
    assert (answer["package"], answer["status"]) == (axis, status), answer["reason"]
    assert (answer["finding"]["axis"], changes(answer)) == (axis, found)
    assert re.match(r"\*\*A (Keras bug|change in Keras)", answer["comment"])


def test_a_change_in_tensorflow_is_not_put_down_to_keras(triage, with_keras):
    [answer] = triage(report("keras", "3.0.0", "keras.tensorflow.V >= (2, 16)"))
    assert changes(answer) == [("introduced", "2.16.1")]
    assert "Keras" not in answer["comment"].partition("\n")[0]


def test_the_start_of_a_symptom_is_named_when_older_releases_fail_in_another_way(triage, with_keras):
    [answer] = triage(report("keras", "3.0.0", "1 / (keras.V[0] - 2)"))
    assert (answer["status"], changes(answer)) == ("still broken", [])
    assert "It shows on 2.16.1, and 2.15.0 fails in another way" in answer["reason"]


def test_changes_between_errors_do_not_lead_the_answer(triage, own_index):
    for minor in range(3):
        own_index.add("pandas", f"2.{minor}.0", f"2024-0{minor + 1}-01")
    [answer] = triage(report("pandas", "2.0.0", "1 / (pandas.V[1] - 1)"))
    assert answer["comment"].startswith("**Still broken.**")


@pytest.mark.parametrize(
    ("fails_if", "before", "after", "tied"),
    [("keras.V >= (3,)", "2.15.0", "3.0.0", True), ("keras.V >= (3, 0, 2)", "3.0.1", "3.0.2", False)],
)
@pytest.mark.slow
def test_blame_names_the_first_bad_keras_that_a_tensorflow_accepts(
    fresh_farm, own_index, with_keras, fails_if, before, after, tied
):
    for patch in (1, 2, 3):
        own_index.add("keras", f"3.0.{patch}", f"2024-02-1{patch}", code="import tensorflow")
    code = f"import keras\nassert not {fails_if}"
    done = fresh_farm(
        "blame", "-c", code, "--package", "tensorflow", "--good", "2.15.0", "--bad", "2.16.1", "--json"
    )
    [keras] = [each for each in json.loads(done.out)["culprits"] if each["package"] == "keras"]
    assert (keras["bad"], keras["before"], keras["after"], keras["tied"]) == ("3.0.3", before, after, tied)

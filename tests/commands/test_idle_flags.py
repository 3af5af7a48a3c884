"""A flag that can do nothing is refused, or the answer says so."""

from dataclasses import replace

import pytest

from farm.bisect.notes import flags_without_effect
from farm.config.settings import Settings
from farm.model.scenario import Scenario
from farm.preparation.axes import asks_for
from tests.support.histories import History


@pytest.mark.parametrize("command", [("bisect",), ("blame", "--good", "1.0", "--bad", "2.0")])
def test_a_package_that_nothing_uses_is_refused_before_it_is_fetched(fresh_farm, own_index, command):
    own_index.add("tensorflow", "2.14.0", "2023-01-01")
    for version in ("1.0", "2.0"):
        own_index.add("commit", version, "2022-01-01")
    done = fresh_farm(*command, "-c", "import tensorflow  # commit", "--axis", "commit")
    assert done.refused(2, "nothing here uses the package commit") and "dependencies" in done.err
    assert not any(path.startswith("/files/commit") for path in own_index.requests)


@pytest.mark.parametrize(
    ("package", "fields", "expected"),
    [
        ("extra", {"code": "def f():\n    import extra.part"}, True),
        ("extra", {"code": "import importlib\nimportlib.import_module('extra')"}, True),
        ("extra", {"code": "import helper", "files": {"helper.py": b"from extra import x"}}, True),
        ("my-extra", {"code": "pass", "dependencies": ("My_Extra[all]>=1",)}, True),
        ("scikit-learn", {"code": "from sklearn import svm"}, True),
        ("python-dateutil", {"code": "import dateutil"}, True),
        ("google-cloud-storage", {"code": "from google.cloud import storage"}, True),
        ("extra", {"code": "extra = 'import extra'"}, False),
        ("utils", {"code": "import utils", "files": {"utils.py": b""}}, False),
        ("typing", {"code": "import typing"}, False),
    ],
)
def test_the_packages_that_a_script_asks_for(package, fields, expected):
    assert asks_for(Scenario("x", **fields), package) is expected


def test_no_nightly_in_range_and_a_report_outside_it_are_noted(farm):
    script = farm.script("import tensorflow\nassert False", header='reported = { tensorflow = "2.12" }')
    notes = farm("bisect", "--scenario", script, "--tf", "2.17..", "--nightlies", "--json").json["notes"]
    assert any("none in this range" in note for note in notes)
    assert any("reported on 2.12, which is not among" in note for note in notes)


def test_flags_that_made_no_difference_are_named():
    settings, local = Settings(repeat=3, base="ubuntu"), ["local"]

    def named(finding, hosts=()):
        return [note.split()[0] for note in flags_without_effect(finding, settings, set(hosts), blame=True)]

    usual = History.of_minors(".F").search()
    assert named(usual, ["docker"]) == []
    assert named(usual, local) == ["--base"]
    assert named(replace(usual, metric="rest")) == ["--repeat"]
    assert named(History.of_minors("vF").search()) == ["--blame"]

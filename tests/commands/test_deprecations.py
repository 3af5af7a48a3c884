"""Deprecations from the warning in the sandbox to the answer, on the toy index."""

import re

import pytest

import farm as api
from tests.commands.test_projects import write

LIBRARY = """
import warnings
def old(value=""):
    if V >= (1, 3):
        words = "old() is deprecated" if V < (1, 6) else "call new(), since 2.0 drops this"
        warnings.warn(f"{words} {value}", DeprecationWarning, stacklevel=2)
if V >= (2,):
    del old
def soon():
    if V >= (3,):
        warnings.warn("soon() will change", FutureWarning, stacklevel=2)
"""


def publish(index, name, *versions):
    for day, version in enumerate(versions, 1):
        index.add(name, version, f"2024-01-{day:02}", code=LIBRARY)


@pytest.fixture
def lib(fresh_farm, own_index):
    publish(own_index, "lib", *(f"1.{minor}" for minor in range(12)), "2.0", "2.1", "3.0rc1")
    return fresh_farm


def test_bisect_finds_the_first_release_that_warns(lib):
    command = ["bisect", "-c", "import lib\nlib.old()", "--package", "lib"]
    (found,) = lib(*command, "--json").json["deprecations"]
    assert (found["package"], found["where"]) == ("lib", "scenario.py:2")
    assert found["warns"] == {"version": "1.3", "not_on": "1.2", "is_first": True}
    assert found["fails"] == {"version": "2.0", "not_on": "1.11", "is_first": True}
    line = "line 2: warns from lib 1.3, and fails from 2.0"
    assert line in lib(*command, "--markdown").out
    (page,) = lib.folder.glob("results/site/*/index.html")
    assert line in page.read_text().partition('<section id="deprecations">')[2]


def test_a_matrix_marks_what_is_new_and_hides_private_values(lib):
    lib.env["API_TOKEN"] = token = "k3Jx9QpL2mZ7vB4n"
    code = "import lib, os\nlib.soon()\nif lib.V < (2,): lib.old(os.environ['API_TOKEN'])"
    command = ["matrix", "-c", code, "--package", "lib", "--env", "API_TOKEN", "--check"]
    done = lib(*command, "--versions", "1.0,1.5,latest,next")
    assert done.code == 0
    assert "new: line 2: warns from lib 3.0rc1\n" in done.out
    assert "line 3: warns from lib 1.5 or earlier (not on 1.0)" in done.out
    assert "new: line 2" in lib(*command, "--versions", "next").out
    assert "deprecation" not in lib(*command, "--versions", "1.0").out

    results = lib.folder / "results"
    frame = api.results(results, deprecations=True)
    assert set(frame["message"]) == {"old() is deprecated ${API_TOKEN}", "soon() will change"}
    published = [path.read_bytes() for path in results.glob("site/**/*.*")]
    assert any(b"old() is deprecated ${API_TOKEN}" in each for each in published)
    assert not any(token.encode() in each for each in published)


TESTS = """
import subprocess, sys, warnings, pytest, dated
def own():
    warnings.warn("our own API", DeprecationWarning, stacklevel=2)
@pytest.mark.filterwarnings("ignore")
def test_ignored():
    dated.old()
    own()
def test_expected():
    with pytest.warns(DeprecationWarning) as caught:
        dated.old()
    assert len(caught) == 1
@pytest.mark.filterwarnings("error")
def test_an_error():
    with pytest.raises(DeprecationWarning):
        dated.old()
def test_child():
    subprocess.run([sys.executable, "child.py"], check=True)
"""


def test_a_project_under_pytest(fresh_farm, own_index, tmp_path):
    fresh_farm.env["FARM_EXTRA_INDEX"] = fresh_farm.env.pop("FARM_INDEX")  # pytest is on the real one
    publish(own_index, "dated", "1.5")
    folder = write(tmp_path / "p", {"test_a.py": TESTS, "child.py": "import dated; dated.old()"})
    (run,) = fresh_farm("run", "--project", folder, "--package", "dated", "--json").runs
    assert run["verdict"] == "pass"
    lines = [f"test_a.py:{n}" for n, line in enumerate(TESTS.split("\n"), 1) if re.search(r"\.old\(", line)]
    assert [each["where"] for each in run["deprecations"]] == [*lines, "child.py:1"]

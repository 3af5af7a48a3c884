"""A project's tests get the files and the settings that plain pytest would give them."""

import json
import shutil

from tests.commands.test_projects import PYPROJECT, both_indexes, outcomes, write

__all__ = ["both_indexes"]  # a fixture

DATA_TESTS = """
import glob, os
import pytest
import tensorflow as tf

@pytest.mark.parametrize("path", [*glob.glob("out/*.txt"), *glob.glob("cases/*"), *glob.glob("tests/*.log")])
def test_data(path):
    assert tf.V < (2, 16)

def test_empty_folder():
    open("scratch/written", "w").close()
"""
PRIVATE_TEST = """
import subprocess

def test_what_came():
    assert subprocess.getoutput("grep -rl hunter" + "22 .") == ""
"""
CLUTTER = {".venv/pyvenv.cfg": "", "build/lib/x.py": "", ".coverage": "", "a.egg-info/PKG-INFO": ""}


def test_data_that_is_ignored_or_in_the_keep_folder_comes_along(farm):
    files = {"tests/test_a.py": DATA_TESTS, "out/golden.txt": "", "cases/one": "", "tests/old.log": ""}
    write(farm.folder, files | CLUTTER | {".gitignore": "cases\n*.log\nbuild\n.coverage\n*.egg-info\n"})
    (farm.folder / "scratch").mkdir()
    for _ in range(2):
        done = farm("matrix", "--project", ".", "--keep", "out", "--tf", "2.16.1", "--json")
    failed = [f"test_data[{name}]" for name in ("out/golden.txt", "cases/one", "tests/old.log")]
    assert outcomes(done.runs[0]) == dict.fromkeys(failed, "failed") | {"test_empty_folder": "passed"}
    assert not done.json["gaps"]
    runs = json.loads(farm("export", "--format", "json").out)["runs"]
    assert len(runs) == 2 and runs[0]["script"] == runs[1]["script"]  # the kept files are not taken back in


def test_ignored_files_that_look_private_stay_out(farm, tmp_path):
    private = {".env": "A=hunter22", "tests/local_settings.py": "A = 'hunter22'", "tests/closed": "hunter22"}
    private |= {"tests/db.json": '{"password": "hunter22"}', "diary.md": "hunter22"}
    files = {"tests/test_a.py": PRIVATE_TEST, ".gitignore": "\n".join(private)}
    project = write(tmp_path / "app", private | files)
    (project / "tests/closed").chmod(0o600)
    done = farm("matrix", "--project", project, "--tf", "2.16.1", "--json")
    assert outcomes(done.runs[0]) == {"test_what_came": "passed"}


PARENT_TESTS = """
import os, warnings
import shapes, shared_tool

def test_warning():
    warnings.warn("old", DeprecationWarning)

def test_fixtures(answer, nearer):
    assert answer + nearer == 43
    open("result.txt", "w").close()

def test_data_beside():
    assert os.listdir("../fixtures") == ["one"]
"""
FIXTURE = "import pytest\n@pytest.fixture\ndef {}():\n    return {}\n"


def test_the_settings_and_conftests_of_parent_folders_apply(any_farm, tmp_path):
    files = {
        "pytest.ini": "[pytest]\nfilterwarnings = error\npythonpath = tools\n",
        "conftest.py": "import helpers.numbers\n" + FIXTURE.format("answer", "helpers.numbers.ANSWER"),
        "helpers/numbers.py": "ANSWER = 42",
        "tools/shared_tool.py": "",
        "libs/conftest.py": FIXTURE.format("nearer", 1),
        "libs/fixtures/one": "1",
        "libs/pkg/pyproject.toml": PYPROJECT,
        "libs/pkg/src/shapes/__init__.py": "",
        "libs/pkg/tests/test_a.py": PARENT_TESTS,
    }
    libs = write(tmp_path / "mono", files) / "libs"
    flags = ["--project", libs / "pkg", "--data", libs / "fixtures", "--keep", "out", "--tf", "2.16.1"]
    done = any_farm("matrix", *flags, "--json")
    assert {test["id"]: test["outcome"] for test in done.runs[0]["tests"]} == {
        "tests/test_a.py::test_warning": "failed",
        "tests/test_a.py::test_fixtures": "passed",
        "tests/test_a.py::test_data_beside": "passed",
    }
    assert (any_farm.folder / "out/pkg/2.16.1/result.txt").exists() and not done.json["gaps"]


GLOBBING = """
from pathlib import Path

def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        here = Path(__file__).parent
        metafunc.parametrize("case", [*here.glob("cases/*"), *here.glob("pkg/data/*")])
"""


def test_data_that_stays_out_is_a_gap_with_the_flag_that_brings_it_in(farm):
    files = {"pytest.ini": "", "conftest.py": GLOBBING, "cases/one": "", "pkg/.gitignore": "*.bin"}
    files |= {"pkg/test_a.py": "def test_a(case): pass", "pkg/data/small": ""}
    with (write(farm.folder, files) / "pkg/data/large.bin").open("wb") as large:
        large.truncate(33 * 2**20)
    gaps = farm("matrix", "--project", "pkg", "--tf", "2.16.1", "--json").json["gaps"]
    flags = sorted(gap["text"].split("`")[1] for gap in gaps)
    assert flags == ["--data cases", "--data pkg/data/large.bin"]
    done = farm("matrix", "--project", "pkg", "--tf", "2.16.1", "--json", *" ".join(flags).split())
    assert len(done.runs[0]["tests"]) == 3 and not done.json["gaps"]


def test_settings_that_only_a_new_pytest_reads_apply_on_an_old_release(farm, tmp_path):
    files = {"pyproject.toml": '[tool.pytest]\nfilterwarnings = ["error"]\n'}
    files["pkg/test_a.py"] = "import warnings\ndef test_a():\n    warnings.warn('old', DeprecationWarning)"
    done = farm("matrix", "--project", write(tmp_path / "mono", files) / "pkg", "--tf", "2.16.1", "--json")
    assert outcomes(done.runs[0]) == {"test_a": "failed"}


def test_the_caches_copies_are_private_and_go_when_the_results_are_forgotten(farm, tmp_path):
    files = {"pyproject.toml": PYPROJECT, "src/shapes/__init__.py": "", "test_a.py": "def test_a(): pass"}
    project = write(tmp_path / "unique", files | {".env": "KEY=hunter22"})
    assert farm("matrix", "--project", project, "--tf", "2.16.1", "--json").verdicts == ["pass"]
    (record,) = [
        path for path in farm.cache.glob("layers/*/entry.json") if "project unique" in path.read_text()
    ]
    assert not record.parent.stat().st_mode & 0o077 and not (farm.results / "farm.db").stat().st_mode & 0o077

    older = shutil.copytree(record.parent, farm.cache / "layers/project-0123")  # as an older farm named it
    (older / "entry.json").write_text(json.dumps(json.loads(record.read_text()) | {"key": older.name}))
    assert farm("results", "forget", "unique", "--yes").code == 0
    assert not record.parent.exists() and not older.exists()

"""--project, with toy releases from an extra index, and pytest and the build tools from the real one."""

import io
import json
import subprocess
import tarfile
import textwrap

import pytest
from bs4 import BeautifulSoup
from junitparser import JUnitXml

import farm as api
from tests.support.toy_index import add_history

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "shapes"
version = "1.0"
dependencies = ["tensorflow>=2.13"]
scripts = { shapes = "shapes:main" }
[dependency-groups]
test = ["extra"]
"""
LIBRARY = """
import dep
import tensorflow as tf

def main():
    print("from the entry point")

def area():
    if dep.V >= (2,):
        raise TypeError("dep has changed")

def edge():
    if tf.V >= (2, 16):
        raise ValueError("no such edge")
"""
TESTS = """
import os, subprocess
import extra, pytest, shapes

@pytest.mark.parametrize("n", range(3))
def test_area(n):
    shapes.area()

def test_edge():
    shapes.edge()

def test_entry_point():
    assert subprocess.check_output(["shapes"], text=True) == "from the entry point\\n"

def test_ignored_files_are_not_there():
    assert not os.path.exists("secret.txt")

def test_hopeless():
    assert 1 == 2

@pytest.mark.skip
def test_skipped():
    pass
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def outcomes(run):
    return {test["id"].rpartition("::")[2]: test["outcome"] for test in run["tests"]}


@pytest.fixture(autouse=True)
def both_indexes(farm):
    farm.env["FARM_EXTRA_INDEX"] = farm.env.pop("FARM_INDEX")


@pytest.fixture
def shapes(tmp_path):
    files = {"pyproject.toml": PYPROJECT, "src/shapes/__init__.py": LIBRARY, "tests/test_shapes.py": TESTS}
    return write(tmp_path / "shapes", files | {".gitignore": "secret.txt\n", "secret.txt": "no"})


def test_each_test_has_its_outcome_everywhere_and_the_folder_is_untouched(farm, shapes):
    before = contents(shapes)
    pinned, old, new = farm("matrix", "--project", shapes, "--tf", "2.12.0,2.15.0,2.16.1", "--json").runs
    assert contents(shapes) == before
    assert (pinned["verdict"], pinned["reason"]) == (
        "skip",
        "the project asks for tensorflow>=2.13: add --lift-pins to test it anyway",
    )
    expected = dict.fromkeys(outcomes(old), "passed") | {"test_hopeless": "failed", "test_skipped": "skipped"}
    assert len(expected) == 8 and outcomes(old) == expected
    broken = ["test_area[0]", "test_area[1]", "test_area[2]", "test_edge"]
    assert outcomes(new) == expected | dict.fromkeys(broken, "failed")

    frame = api.results(farm.results, tests=True)
    assert frame.query("outcome == 'failed'").groupby("version", observed=True).size().to_dict() == {
        "2.15.0": 1,
        "2.16.1": 5,
    }
    (suite,) = JUnitXml.fromstring(farm("export", "--format", "junit").out.encode())
    assert (suite.tests, suite.failures, suite.skipped) == (19, 6, 5)
    assert sum("gap 1 (file)" in case.name for case in suite) == 2  # a test asks for secret.txt
    page = BeautifulSoup((farm.results / "site/shapes/index.html").read_text(), "html.parser")
    rows = [
        [cell.get_text().split()[-1] for cell in row.select("td a")] for row in page.select("#tests tbody tr")
    ]
    assert rows == [["passed", "failed"]] * 4 + [["failed", "failed"]]

    images = set(farm.cache.glob("layers/image-*"))
    (shapes / "tests/test_shapes.py").write_text(TESTS.replace("1 == 2", "2 == 2"))
    (edited,) = farm("matrix", "--project", shapes, "--tf", "2.15.0", "--json").runs
    assert (edited["verdict"], edited["reused"], set(farm.cache.glob("layers/image-*"))) == (
        "pass",
        False,
        images,
    )


@pytest.mark.slow
def test_a_suite_is_bisected_and_blamed(farm, shapes):
    flags = ["--project", shapes, "--tf", "2.14..2.16", "--blame"]
    found = farm("bisect", *flags, "--json").json
    (step,) = found["transitions"]
    assert (step["before"], step["after"], step["change"]) == ("2.15.0", "2.16.1", "introduced")
    causes = [
        (len(each["tests"]), each["error"], each["blame"]["culprits"][0]["package"])
        for each in step["reasons"]
    ]
    assert causes == [(3, "TypeError: dep has changed", "dep"), (1, "ValueError: no such edge", "tensorflow")]
    assert [each["tests"] for each in found["suite"]["always_failing"]] == [
        ["tests/test_shapes.py::test_hopeless"]
    ]
    again = farm("bisect", *flags)
    assert "4 tests break at 2.16.1 for 2 reasons" in again.out and "[1/" not in again.err
    assert "tensorflow>=2.14.0,<2.16 dep<2\nThe project declares:    tensorflow>=2.13\n" in again.out
    assert "contradict" not in (farm.results / "site/shapes/index.html").read_text()

    blame = farm("blame", "--project", shapes, "--good", "2.15.0", "--bad", "2.16.1", "--json").json
    assert [each["package"] for each in blame["culprits"]] == ["dep"]
    assert "--test tests/test_shapes.py::test_edge" in blame["notes"][-1]


@pytest.mark.slow
def test_a_break_that_comes_from_another_package_is_not_laid_on_the_release(farm, tmp_path):
    project = write(tmp_path / "p", {"test_a.py": "import tensorflow, dep\ndef test(): assert dep.V < (2,)"})
    done = farm("bisect", "--project", project, "--tf", "2.15.0,2.16.1")
    assert "cause: dep 1.1 -> 2.0" in done.out
    assert "comes from dep, and not from tensorflow. To search past it, add --with dep=1.1." in done.out


@pytest.mark.slow
def test_a_function_is_named_for_the_failing_test(fresh_farm, own_index, tmp_path):
    for version, day, result in (("1.0", "2023-01-01", 1), ("2.0", "2023-06-01", 2)):
        own_index.add(
            "farm-lib",
            version,
            day,
            code=f"def size():\n    return {result}\ndef other():\n    return {result}",
        )
    fresh_farm.env["FARM_EXTRA_INDEX"] = own_index.url
    fresh_farm.env.pop("FARM_INDEX", None)
    tests = "import farm_lib\ndef test_size(): assert farm_lib.size() == 1\ndef test_hopeless(): assert 0"
    project = write(tmp_path / "p", {"checks.py": tests, "pytest.ini": "[pytest]\npython_files = *.py"})
    found = fresh_farm(
        "explain", "--project", project, "--package", "farm-lib", "--good", "1.0", "--bad", "2.0", "--json"
    ).json
    assert [each["name"] for each in found["functions"]] == ["size"], found


@pytest.mark.slow
def test_a_crash_a_hang_or_a_bad_import_costs_only_itself(any_farm, tmp_path):
    tests = """
        import os, time, tensorflow
        def test_first(): pass
        def test_crash():
            os.write(2, b"Check failed: rank > 0\\n")
            os.abort()
        def test_hang(): time.sleep(60)
        def test_exit(): os._exit(0)
        def test_memory():
            blocks = []
            while True: blocks.append(b"x" * 50_000_000)
        def test_last(): pass
    """
    files = {"test_a.py": "import missing", "test_b.py": "import os; os.abort()", "test_c.py": tests}
    flags = [
        "--project",
        write(tmp_path / "p", files),
        "--tf",
        "2.15.0",
        "--timeout",
        "3s",
        "--memory",
        "300MiB",
    ]
    (run,) = any_farm("matrix", *flags, "--json").runs
    failed = dict.fromkeys(("test_crash", "test_hang", "test_exit", "test_memory"), "failed")
    assert outcomes(run) == {
        "test_a.py": "error",
        "test_b.py": "error",
        "test_first": "passed",
        **failed,
        "test_last": "passed",
    }
    assert [test["reason"] for test in run["tests"] if test["outcome"] == "failed"] == [
        "SIGABRT: Check failed: rank > 0",
        "still running at the time limit",
        "exit code 1: Python ended in the middle",
        "killed at the memory limit",
    ]


@pytest.mark.parametrize(
    ("files", "arguments", "verdict", "reason"),
    [
        ({"conftest.py": "import missing"}, [], "fail", "No module named 'missing'"),
        ({"test_a.py": "x = 1"}, [], "skip", "found no tests"),
        ({"test_a.py": "def test(): pass"}, ["--test", "test_a.py::typo"], "skip", "not found"),
        (
            {"test_a.py": "def test_a(): pass\ndef test_b(): 1 / 0"},
            ["--", "-k", "test_a and not test_b"],
            "pass",
            "",
        ),
        (
            {"test_a.py": "def test(): pass\ndef f():\n    pass", "tox.ini": "[pytest]\naddopts = --cov=."},
            ["--", "--cov-fail-under=100"],
            "pass",
            "",
        ),
        ({"go.py": "1 / 0"}, ["--command", "python go.py"], "fail", "ZeroDivisionError"),
        ({"go.py": "1 / 0"}, ["--command", "tox -e py"], "skip", "tox: not found"),
        ({"test_a.py": "def test(): pass"}, ["--command", "pytest -q"], "pass", ""),
        ({"go.py": "1 / 0"}, ["--command", "python go.py || echo expected"], "pass", ""),
    ],
)
def test_what_counts_as_a_pass(farm, tmp_path, files, arguments, verdict, reason):
    (run,) = farm(
        "matrix", "--project", write(tmp_path / "p", files), "--tf", "2.15.0", "--json", *arguments
    ).runs
    assert (run["verdict"], reason in run["reason"]) == (verdict, True), run["reason"]


def test_named_tests_odd_ids_and_a_coverage_goal(farm, tmp_path):
    odd = "import os, pytest\n@pytest.mark.parametrize('f', [lambda: os.abort(), lambda: 0], ids=repr)"
    files = {
        "tests/pytest.ini": "[pytest]\naddopts = --cov=. --cov-fail-under=100",
        "tests/test_a.py": "import missing\ndef test(): pass",
        "tests/test_b.py": "import pytest\npytest.importorskip('missing')\ndef test(): pass",
        "tests/test_c.py": odd + "\ndef test(f): f()",
        "requirements-test.txt": "pytest-cov",
    }
    named = [word for name in "abc" for word in ("--test", f"tests/test_{name}.py::test")]
    (run,) = farm(
        "matrix", "--project", write(tmp_path / "p", files), "--tf", "2.15.0", "--json", *named
    ).runs
    case = "tests/test_c.py::test[<function <lambda> at 0x>]"
    expected = {
        "tests/test_a.py": "error",
        "tests/test_b.py": "skipped",
        case: "failed",
        f"{case}#2": "passed",
    }
    assert {test["id"]: test["outcome"] for test in run["tests"]} == expected


def test_a_pin_on_another_package_can_be_lifted(fresh_farm, own_index, tmp_path):
    fresh_farm.env["FARM_EXTRA_INDEX"] = add_history(own_index).url
    own_index.add("tensorflow", "2.19.0", "2024-02-01", requires=["dep>=2"])
    project = write(tmp_path / "p", {"requirements.txt": "dep<2\nextra==1.0"})
    flags = [
        "matrix",
        "--project",
        project,
        "--tf",
        "2.19.0",
        "--command",
        "python -c 'import extra'",
        "--json",
    ]
    (run,) = fresh_farm(*flags).runs
    assert (
        run["reason"]
        == "the project asks for dep<2, which this release rules out: add --lift-pins to test it anyway"
    )
    assert fresh_farm(*flags, "--lift-pins").verdicts == ["pass"]


def test_a_source_package_is_built_in_the_sandbox(farm, own_index, tmp_path):
    escaped = tmp_path / "escaped"
    setup = f"import os, setuptools\nos.system('touch {escaped}')\n"
    setup += "setuptools.setup(name='farm-toy', version='1.0', py_modules=['toy'])"
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(write(tmp_path / "source", {"setup.py": setup, "toy.py": ""}), "farm-toy-1.0")
    own_index.add_file("farm-toy", "farm-toy-1.0.tar.gz", packed.getvalue(), None)
    own_index.add("farm-user", "1.0", None, code="import toy", requires=["farm-toy>=1,<2"])
    farm.env["FARM_EXTRA_INDEX"] += f" {own_index.url}"
    project = write(tmp_path / "p", {"requirements.txt": "farm-user"})
    done = farm(
        "matrix",
        "--project",
        project,
        "--tf",
        "2.15.0",
        "--command",
        "python -c 'import farm_user'",
        "--json",
    )
    assert (done.verdicts, escaped.exists()) == (["pass"], False), done.out


def test_only_a_new_failure_fails_the_job(farm, tmp_path):
    tests = "import tensorflow as tf\ndef test_old(): assert 0\ndef test_new(): assert tf.V < (2, 16)"
    flags = ["matrix", "--project", write(tmp_path / "p", {"test_a.py": tests}), "--check-new", "--tf"]
    assert farm(*flags, "2.15.0").code == 0
    done = farm(*flags, "2.15.0,2.16.1")
    assert (done.code, "1 new failure" in done.out, "test_a.py::test_new: Assert" in done.out) == (
        1,
        True,
        True,
    )
    assert "### New failures" in farm("export", "--last", "--format", "markdown").out
    assert farm(*flags, "2.15.0,2.16.1").code == 0


def test_a_shell_has_the_project_installed(farm, shapes):
    done = farm("shell", "--project", shapes, "--tf", "2.15.0", stdin="shapes; ls\n")
    assert done.out.split("\n")[:2] == ["from the entry point", "pyproject.toml"], done.err


def test_values_are_compared_without_the_projects_own_arrays(farm, tmp_path):
    files = {"test_a.py": "import dep\ndef test(): print('value', dep.V[0] * 1.5)", "own.npy": "not an array"}
    found = farm("compare", "--project", write(tmp_path / "p", files), "--tf", "2.15.0,2.16.1", "--json").json
    assert (found["conclusion"], found["differences"][0]["max_abs"]) == ("differs", 1.5), json.dumps(found)


def test_a_clone_gives_its_tracked_and_its_new_files(farm, tmp_path):
    files = {".gitignore": "*.log\n", "kept.log": "", "other.log": "", "new.py": "", "env/pyvenv.cfg": ""}
    project = write(tmp_path / "p", files)
    (project / "out").symlink_to("/etc/passwd")
    for command in ("init -q", "add -f kept.log"):
        subprocess.run(["git", *command.split()], cwd=project, check=True)
    done = farm("run", "--project", project, "--tf", "2.15.0", "--command", "echo files: $(ls -A)")
    assert "files: .gitignore kept.log new.py\n" in done.out and "out links to a place outside" in done.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--project", "nowhere"], ["is not a folder"]),
        (["--project", ".", "-c", "pass"], ["takes the place of a script"]),
        (["-c", "pass", "--test", "x"], ["--test is for a project"]),
        (["--", "-x"], ["script", "--project"]),
        (["--project", ".", "--axis", "python"], ["names TensorFlow", "--package"]),
    ],
)
def test_mistakes_are_named(farm, arguments, words):
    farm.script("import numpy")
    assert farm("bisect", *arguments).refused(2, *words)

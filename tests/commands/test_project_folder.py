"""Commands with no flags in a project's folder."""

import signal
import time
import tomllib

import pytest

from farm.config.options import OPTIONS, every_flag
from farm.config.settings import load_settings
from farm.model.errors import InputError
from farm.preparation.project_folder import mark_of_a_project, with_what_is_meant
from farm.subjects.dependencies import ALL_DEPENDENCIES
from farm.system.control import Progress
from tests.commands.test_projects import write

SETUP = "from setuptools import setup\nsetup(install_requires={})"
ALL = ALL_DEPENDENCIES.name


@pytest.mark.parametrize(
    ("files", "mark"),
    [
        ({"setup.py": SETUP}, "setup.py"),
        ({"pyproject.toml": "[tool.poetry.dependencies]"}, "pyproject.toml"),
        ({"requirements.txt": "", "tests/unit/test_a.py": ""}, "requirements.txt and tests"),
        ({"requirements.txt": "", "repro.py": ""}, None),
        ({"pyproject.toml": "[tool.ruff]", "setup.py": "print('my desk')", "tox.ini": "[flake8]"}, None),
        ({"test_bug.py": ""}, None),
    ],
)
def test_what_a_projects_folder_is(tmp_path, monkeypatch, files, mark):
    assert mark_of_a_project(write(tmp_path, files)) == mark
    monkeypatch.setenv("HOME", str(tmp_path))
    assert mark_of_a_project(tmp_path) is None


@pytest.mark.parametrize(
    ("settings", "given", "meant"),
    [
        ("", {}, (True, ALL)),
        ("", {"python": "3.9"}, (True, ALL)),
        ("", {"package": "dep"}, (True, "dep")),
        ("", {"project": "."}, (True, "tensorflow")),
        ("", {"project": ".", "versions": "oldest"}, (True, ALL)),
        ("", {"project": ".", "good": None}, (True, ALL)),
        ("", {"good": "2.15"}, (True, "tensorflow")),
        ("", {"scenarios": ["repro.py"]}, (False, "tensorflow")),
        ('scenarios = ["a"]', {"package": "dep"}, (False, "dep")),
        ('package = "dep"', {}, (True, "dep")),
        ('package = "dep"', {"good": None}, (True, ALL)),
        ('project = "."\nversions = ["oldest", "newest"]', {}, (True, ALL)),
        ('project = "."\nversions = ["oldest", "newest"]', {"tf": "2.15"}, (True, "tensorflow")),
        ("", {"versions": "oldest", "axis": "python"}, "--axis is about the releases of one package"),
    ],
)
def test_what_a_command_is_about(tmp_path, monkeypatch, settings, given, meant):
    monkeypatch.chdir(write(tmp_path, {"setup.py": SETUP.format(["tensorflow"]), "farm.toml": settings}))
    flags = every_flag(OPTIONS, {}) | given
    if isinstance(meant, str):
        with pytest.raises(InputError, match=meant):
            with_what_is_meant(load_settings(flags), flags, Progress())
    else:
        found = with_what_is_meant(load_settings(flags), flags, Progress())
        assert (bool(found.project), found.package) == meant


def test_init_reads_a_setup_file_and_does_not_run_it(farm):
    write(farm.folder, {"setup.py": "open('ran', 'w')\n" + SETUP.format(["dep<2"])})
    assert "dep: 1.1, latest and next" in farm("init").out and not (farm.folder / "ran").exists()


def test_a_bare_matrix_has_the_oldest_and_the_newest_dependencies(farm):
    farm.env["FARM_EXTRA_INDEX"] = farm.env.pop("FARM_INDEX")
    tests = (
        "import dep, pytest\nassert dep.V < (2,)\n@pytest.mark.parametrize('n', range(30))\ndef test(n): pass"
    )
    write(farm.folder, {"requirements.txt": "dep>=1.1\nextra", "test_a.py": tests})
    done = farm("matrix", "--check")
    rows = [line.split() for line in done.out.splitlines()]
    assert done.code == 1 and "has requirements.txt and tests, so farm takes it as the project" in done.err
    assert ["dep", "1.1", "2.1"] in rows and ["test_a.py", "✓", "loaded", "◆", "error"] in rows
    assert (
        "`farm blame --project .`" in done.out and "farm bounds" not in done.out and "test[1]" not in done.out
    )
    published = [path.read_text() for path in (farm.results / "site").rglob("*.html")]
    published += [farm("export", "--format", form).out for form in ("junit", "markdown", "csv", "json")]
    assert not any(ALL in text for text in (*published, done.out, done.err))
    assert any("farm run --project . --versions oldest" in text for text in published)

    assert "all its dependencies" in farm("init").out
    assert tomllib.loads((farm.folder / "farm.toml").read_text())["versions"] == ["oldest", "newest"]
    assert "--versions oldest,newest --check-new" in (farm.folder / ".github/workflows/farm.yml").read_text()


def test_a_search_starts_at_the_declared_range_and_passes_its_cap(farm):
    write(farm.folder, {"requirements.txt": "dep>=1.1,<2", "test_a.py": "import dep\nassert dep.V < (2, 1)"})
    found = farm("bisect", "--package", "dep", "--command", "python test_a.py", "--json").json
    assert found["tested"] == ["1.1", "2.0", "2.1"]
    assert [step["after"] for step in found["transitions"]] == ["2.1"]


def test_with_adds_a_package_as_of_the_release(farm):
    script = farm.script("import extra, dep\nassert dep.V == (1, 0)")
    (run,) = farm("run", script, "--package", "extra", "--with", "dep", "--json").runs
    assert (run["verdict"], run["cell"]["with"]) == ("pass", {})


def test_an_interrupted_search_gives_what_it_knows(farm):
    slow = (
        "import time, tensorflow as tf\ntime.sleep(0 if tf.V[1] in (12, 18) else 50)\nassert tf.V < (2, 16)"
    )
    script = farm.script(slow)
    process = farm.start("bisect", script, "--jobs", "1")
    while "run 2" not in (line := process.stderr.readline()):
        assert line
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    out, _ = process.communicate(timeout=30)
    assert process.returncode == 130 and out.startswith("This answer is incomplete")
    assert "perhaps introduced between 2.12.0 and 2.18.0" in out
    assert "This answer is incomplete" in farm("results", "show", script).out

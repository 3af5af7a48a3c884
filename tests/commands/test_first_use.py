"""What a new user types: scripts as arguments, farm init, mistakes, help and progress."""

import re
import subprocess

import pytest
import yaml

BREAKS = "import tensorflow as tf\nassert tf.V < (2, 16)"


def test_a_script_needs_no_flag_and_the_answer_comes_first(farm):
    done = farm("bisect", farm.script(BREAKS), "--blame", "--jobs", "2")
    headline, remedy = done.out.splitlines()[:2]
    assert headline == "A change in TensorFlow: it fails from TensorFlow 2.16.1."
    assert remedy.startswith("To avoid it: `pip install 'tensorflow<2.16'`. Checked on ")
    phases = re.findall(r"(?m)^\[(\w+), run \d+", done.err)
    assert (
        list(dict.fromkeys(phases)) == ["searching", "confirming", "patches", "blame", "remedy"]
        and " left]" in done.err
    )
    assert done.err.index("So far, case: introduced in 2.16.1") < done.err.index("[patches")
    page = (farm.results / "site/case/index.html").read_text()
    assert "A change in TensorFlow: it fails from" in page and "tensorflow&lt;2.16" in page


def test_the_remedy_is_the_pin_of_the_package_at_fault(farm):
    done = farm("bisect", farm.script("import tensorflow, dep\nassert dep.V < (2, 0)"), "--blame")
    assert done.out.startswith("A change in dep: it fails from TensorFlow") and "'dep<2'" in done.out


@pytest.mark.slow
def test_a_package_can_bring_its_version(farm):
    script = farm.script("import dep\nassert dep.V < (2, 0)")
    assert [
        run["cell"]["version"] for run in farm("run", script, "--package", "dep==1.1", "--json").runs
    ] == ["1.1"]
    assert len(farm("run", script, "--package", "dep>=1.1,<2.1", "--json").runs) == 2
    found = farm("bisect", script, "--package", "dep==2.1", "--json").json
    assert [step["after"] for step in found["transitions"]] == ["2.0"]
    assert "--package dep==2.1" in farm("results", "show", script, "--markdown").out


def test_pyproject_has_the_settings_where_there_is_no_farm_toml(farm):
    (farm.folder / "pyproject.toml").write_text('[tool.farm]\npackage = "dep"\nversions = ["1.0"]\n')
    assert farm("run", "-c", "import dep", "--json").runs[0]["cell"]["version"] == "1.0"
    (farm.folder / "farm.toml").write_text('tf = "2.14.0"')
    assert farm("run", "-c", "import dep", "--json").runs[0]["cell"]["version"] == "2.14.0"
    (farm.folder / "farm.toml").unlink()
    (farm.folder / "pyproject.toml").write_text("[tool.farm]\npakage = 1")
    assert farm("scenarios").code == 0 and farm("versions").refused(2, "[tool.farm]", "did you mean package?")
    (farm.folder / "pyproject.toml").write_text("[not valid")
    assert farm("versions").code == 0


@pytest.mark.parametrize("words", ["bisect", "matrix --json", "blame --good 1.26 --bad 2.0"])
def test_a_script_without_tensorflow_is_refused_before_any_download(fresh_farm, own_index, words):
    done = fresh_farm(*words.split(), fresh_farm.script("import numpy, sklearn.svm"))
    assert (
        done.refused(2, "nothing that needs TensorFlow", "--package scikit-learn") and not own_index.requests
    )


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (("run", "drfit.py"), "did you mean drift.py?"),
        (("run", "zzz.py"), "drift.py"),
        (("run", "drift.py", "--package", "sklearn", "--versions", "1.3"), "did you mean scikit-learn?"),
        (("run", "drift.py", "--package", "tensorflwo"), "did you mean tensorflow?"),
        (("run", "drift.py", "--package", "nunpy-zzq"), "check the spelling"),
    ],
)
def test_a_suggestion_is_the_nearest_real_thing(farm, words, hint):
    farm.script("print(1)", "drift")
    assert farm(*words).refused(2, hint)


def test_init_sets_up_a_project_and_changes_no_file(farm):
    subprocess.run(["git", "init", "-q"], cwd=farm.folder, check=True)
    (farm.folder / "requirements.txt").write_text("tensorflow-cpu<2.16\n")
    farm.script("def test_it(): pass", "test_it")
    assert farm("init").code == 0
    settings, workflow = farm.folder / "farm.toml", farm.folder / ".github/workflows/farm.yml"
    assert 'versions = ["2.15.0", "latest", "next"]' in settings.read_text()
    steps = [step.get("run", "") for step in yaml.safe_load(workflow.read_text())["jobs"]["farm"]["steps"]]
    assert any(
        "--project project --package tensorflow --versions latest,next,nightly" in step for step in steps
    )
    assert farm("run", "-c", "import tensorflow", "--json").verdicts == ["pass", "pass"]
    workflow.write_text("mine")
    before = settings.read_text()
    assert farm("init", "--package", "dep").out.count("stays as it is") == 2
    assert (settings.read_text(), workflow.read_text()) == (before, "mine")


def test_a_settings_file_can_name_no_other_folder_to_run(farm):
    (farm.folder / "farm.toml").write_text('project = "/etc"')
    assert farm("matrix").refused(2, "--project DIR")


def test_help_starts_with_examples_and_groups_its_flags(farm):
    text = farm("bisect", "--help").out
    assert text.index("Examples:") < text.index("Usage:") < text.index("Limits of each run:")
    assert "any Python package" in " ".join(farm("--help").out.split())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("bisect --tf 2.13..2.16", ["2.13..2.16.1", "2.13..2.16.2"]),
        ("blame --package dep --good 2", ["2.0", "2.1"]),
        ("run --tf la", ["latest"]),
    ],
)
def test_versions_complete_in_the_shell(farm, line, offered):
    done = farm(_FARM_COMPLETE="complete_bash", COMP_WORDS=f"farm {line}", COMP_CWORD=str(len(line.split())))
    assert done.out.split() == offered, done.err

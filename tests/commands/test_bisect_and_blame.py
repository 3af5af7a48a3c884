"""farm bisect and farm blame, end to end on the toy index."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

WINDOW = "import tensorflow as tf\nassert not ((2, 14) <= tf.V < (2, 16, 2)), 'the bug'"
DEP_BUG = "import tensorflow, dep\nassert dep.V < (2,), 'the bug'"


def steps(found):
    return [(step["line"], step["change"], step["before"], step["after"]) for step in found["transitions"]]


def test_a_window_with_a_backport_is_found_stored_and_free_the_second_time(farm):
    script = farm.script(WINDOW, header='reported = { tensorflow = "2.15" }')
    found = farm("bisect", "--scenario", script, "--json").json
    assert steps(found) == [
        ("main", "introduced", "2.13.0", "2.14.0"),
        ("main", "fixed", "2.16.1", "2.17.0"),
        ("2.16", "fixed", "2.16.1", "2.16.2"),
    ]
    assert (found["conclusion"], found["symptom"]) == ("changes", "AssertionError: the bug")
    assert found["transitions"][0]["confounders"] == ["dep"]
    assert farm("bisect", "--scenario", script, "--json").json == {**found, "executed": 0}

    done = farm("bisect", "--scenario", script, "--check")
    assert done.code == 1
    assert "introduced in 2.14.0   (2.13.0 passes)" in done.out and "in the patch 2.16.2" in done.out
    assert "learned at 2.15.0, the reported version" in done.out
    assert (farm.folder / done.out.rpartition("Chart and logs: ")[2].strip()).is_file()


@pytest.mark.slow
def test_the_uv_commands_reproduce_each_side(farm):
    farm.script(DEP_BUG, name="repro")
    text = farm("bisect", "--scenario", "repro.py", "--tf", "2.15.0,2.16.1", "--markdown").out
    assert text.startswith("**It fails from TensorFlow 2.16.1.**")
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    env = farm.env | {"UV_DEFAULT_INDEX": farm.env["FARM_INDEX"], "UV_CACHE_DIR": str(farm.folder / "uv")}
    commands = [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("uv run")]
    commands = [[sys.executable if word == "3.11" else word for word in words] for words in commands]
    assert [subprocess.run([uv, *words], cwd=farm.folder, env=env).returncode for words in commands] == [0, 1]


def test_blame_names_the_dependency_and_its_release(farm):
    found = farm("blame", "-c", DEP_BUG, "--good", "2.13.0", "--bad", "2.18.0", "--json").json
    assert found["conclusion"] == "found"
    assert found["culprits"] == [
        {"package": "dep", "good": "1.0", "bad": "2.0", "before": "1.1", "after": "2.0", "tied": False}
    ]
    swapped = farm("blame", "-c", DEP_BUG, "--good", "2.18.0", "--bad", "2.13.0")
    assert swapped.code == 3 and "swap --good and --bad" in swapped.out
    same = farm("blame", "-c", DEP_BUG, "--good", "2.17.0", "--bad", "2.18.0", "--json")
    assert (same.code, same.json["conclusion"]) == (0, "no-difference")


@pytest.mark.slow
def test_blame_gets_past_a_second_failure_behind_the_first(fresh_farm, own_index):
    own_index.add("tensorflow", "2.14.0", "2023-01-01", code="import one, two", requires=["one", "two"])
    for name, error in (("one", "TypeError('the bug')"), ("two", "KeyError('another')")):
        own_index.add(name, "1.0", "2022-01-01")
        own_index.add(name, "1.5", "2023-06-01")
        own_index.add(name, "2.0", "2024-01-01", code=f"raise {error}")
        own_index.add(name, "3.0", "2024-06-01", code=f"raise {error}")
    ends = ("--axis", "date", "--good", "2023-01-02", "--bad", "today")
    found = fresh_farm("blame", "-c", "import tensorflow", "--tf", "2.14.0", *ends, "--json").json
    assert [(each["package"], each["before"], each["after"]) for each in found["culprits"]] == [
        ("one", "1.5", "2.0")
    ]
    assert "two stayed reverted" in " ".join(found["notes"])


def test_versions_ruled_out_for_one_reason_get_one_note(fresh_farm, own_index):
    own_index.add("tensorflow", "2.14.0", "2023-01-01", requires=["dep>=4"])
    for major in range(1, 7):
        own_index.add("dep", f"{major}.0.1", f"2022-0{major}-01")
    search = ("bisect", "-c", "pass", "--axis", "dep", "--tf", "2.14.0", "--survey", "all")
    out = fresh_farm(*search).out
    assert out.count("Could not be tested") == 1 and "3 versions tried from 1.0.1 to 3.0.1" in out


def test_bisect_blames_two_causes_that_are_needed_together(farm):
    code = "import tensorflow as tf, dep\nassert dep.V < (2,) or tf.V < (2, 16)"
    (step,) = farm("bisect", "-c", code, "--tf", "2.15.0,2.16.1", "--blame", "--json").json["transitions"]
    assert [culprit["package"] for culprit in step["blame"]["culprits"]] == ["tensorflow", "dep"]
    assert step["confounders"] == ["dep"]


@pytest.mark.parametrize(
    ("axis", "before", "after"), [("dep", "1.1", "2.0"), ("date", "2023-05-19", "2023-05-20")]
)
@pytest.mark.slow
def test_other_axes(farm, axis, before, after):
    found = farm("bisect", "-c", DEP_BUG, "--axis", axis, "--tf", "2.12.0", "--json").json
    assert steps(found) == [("main", "introduced", before, after)]
    assert found["cell"]["tensorflow"] == "2.12.0"


def test_nightlies_and_compare_links(fresh_farm, own_index):
    def add(name, version, day, commit):
        library = f"\0v1.12.1-77-g{commit}\0"
        own_index.add(name, version, day, files={"tensorflow/python/_pywrap_tf_session.so": library})

    add("tensorflow", "2.20.0", "2025-01-01", "aaaaaaa")
    add("tensorflow", "2.21.0", "2025-06-01", "bbbbbbb")
    for day in (1, 2, 3):
        add("tf-nightly", f"2.21.0.dev2025030{day}", f"2025-03-0{day}", str(day) * 7)
    code = "import tensorflow as tf\nassert tf.V != (2, 21, 0) and tf.V < (2, 21, 0, 20250303)"
    release, nightly = fresh_farm("bisect", "-c", code, "--nightlies", "--json").json["transitions"]
    assert release["compare"].endswith("/compare/aaaaaaa...bbbbbbb") and release["approximate"]
    assert nightly["compare"].endswith("/compare/2222222...3333333") and not nightly["approximate"]
    assert (nightly["line"], nightly["after"]) == ("nightly", "2.21.0.dev20250303")


@pytest.mark.parametrize(
    ("condition", "confounders"), [("tf.V < (2, 21)", []), ("sys.version_info >= (3, 11)", ["python"])]
)
@pytest.mark.slow
def test_a_change_of_python_is_rechecked(fresh_farm, own_index, condition, confounders):
    for version, pythons in (("2.20.0", ("39", "311")), ("2.21.0", ("39",))):
        for python in pythons:
            own_index.add(
                "tensorflow", version, "2025-01-01", tag=f"cp{python}-cp{python}-manylinux2014_x86_64"
            )
    code = f"import sys, tensorflow as tf\nassert {condition}"
    (step,) = fresh_farm("bisect", "-c", code, "--json").json["transitions"]
    assert step["confounders"] == confounders
    assert bool(step["blame"]) == bool(confounders)


def test_a_failing_index_ends_in_exit_4_not_an_answer(fresh_farm, own_index):
    for minor in (19, 20, 21):
        own_index.add("tensorflow", f"2.{minor}.0", "2025-01-01")
    own_index.fault = lambda path: 403 if "2.20.0" in path else None
    done = fresh_farm("bisect", "-c", "import tensorflow as tf\nassert tf.V < (2, 21)")
    assert done.refused(4, "2.20.0") and not done.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bisect", "--tf", "2.17..2.13"], "reversed"),
        (["bisect", "--tf", "2.14"], "only 2.14.0"),
        (["bisect", "--match", "("], "regular expression"),
        (["bisect", "--axis", "pythn"], "did you mean python"),
        (["bisect", "--survey", "some"], "--survey"),
        (["bisect", "--with", "dep=1.0,2.0"], "--axis dep"),
        (["bisect", "--threshold", "5%"], "--metric"),
        (["bisect", "-c", "print 'old'"], "does not compile"),
        (["blame", "--good", "2.14.0", "--bad", "2.14"], "both 2.14.0"),
        (["blame", "--good", "2.12..2.14", "--bad", "2.18"], "give one"),
    ],
)
def test_bad_input_is_refused_before_any_download(farm, toy_index, arguments, words):
    seen = len(toy_index.requests)
    assert farm(*arguments, *([] if "-c" in arguments else ["-c", "pass"])).refused(2, words)
    assert not any(path.startswith("/files/") for path in toy_index.requests[seen:])


def test_the_patches_of_another_package_are_ordinary_releases(fresh_farm, own_index):
    for version in ("0.4.21", "0.4.22", "0.4.23", "0.5.0"):
        own_index.add("jax", version, "2024-01-01")
    found = fresh_farm(
        "bisect", "-c", "import jax\nassert jax.V < (0, 4, 23)", "--package", "jax", "--json"
    ).json
    assert steps(found) == [("main", "introduced", "0.4.22", "0.4.23")]

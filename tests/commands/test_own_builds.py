"""A wheel on this machine in place of a version, and a search along the commits of a clone."""

import pytest

from tests.support.clones import Repository
from tests.support.toy_index import ToyIndex

SCRIPT = "import lib\nassert lib.answer() == 42"
RIGHT, WRONG = "def answer(): return 42\n", "def answer(): return 41\n"


def wheel(folder, name, version, **more):
    index = ToyIndex()
    index.add(name, version, None, **more)
    index.close()
    ((filename, content),) = index.files.items()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / filename).write_bytes(content)
    return folder / filename


@pytest.mark.slow
def test_a_wheel_runs_beside_releases_and_is_not_confused_with_them(any_farm):
    built = wheel(
        any_farm.folder / "my, dist",
        "tensorflow",
        "2.14.0",
        code="import dep\nFIXED = 1",
        requires=["dep"],
        tag="py3-none-linux_x86_64",
    )
    script = "import tensorflow as tf, dep\nassert tf.FIXED and dep.V == (1, 1)"  # as on the day of 2.14.0
    run = ("run", "-c", script, "--tf", "2.14.0", "--tf", built, "--json")
    first, second = any_farm(*run).runs
    assert (first["verdict"], second["verdict"]) == ("fail", "pass")
    assert second["cell"]["version"].startswith("2.14.0+own.")
    wheel(built.parent, "tensorflow", "2.14.0", code="FIXED = 0", tag="py3-none-linux_x86_64")
    assert any_farm(*run).verdicts == ["fail", "fail"]
    published = "".join(path.read_text(errors="replace") for path in any_farm.results.glob("site/**/*.*"))
    assert "my%2C" not in published


def test_two_wheels_of_a_package_that_no_index_has_are_explained(fresh_farm):
    good, bad = (
        wheel(fresh_farm.folder / side, "lib", "1.0", code=code)
        for side, code in (("a", RIGHT), ("b", WRONG))
    )
    both = ("--package", "lib", "-c", SCRIPT, "--good", f"./a/{good.name}", "--bad", bad, "--json")
    assert [each["name"] for each in fresh_farm("explain", *both).json["functions"]] == ["answer"]
    assert fresh_farm("blame", *both).json["culprits"][0]["package"] == "lib"
    assert fresh_farm("bisect", *both[:4], "--versions", f"{good},{bad}").refused(2, "same version")


def test_a_wheel_can_end_a_search_or_replace_a_dependency(farm):
    fixed = wheel(farm.folder, "tensorflow", "2.19.0", code="FIXED = 1")
    found = farm(
        "bisect",
        "-c",
        "import tensorflow as tf\nassert 'FIXED' in dir(tf)",
        "--tf",
        f"2.17..,{fixed.name}",
        "--json",
    ).json
    assert [(step["before"], step["after"][:10], step["change"]) for step in found["transitions"]] == [
        ("2.18.0", "2.19.0+own", "fixed")
    ]
    dep = wheel(farm.folder, "dep", "3.0")
    assert (
        farm.one("import tensorflow, dep\nassert dep.V == (3, 0)", "--with", f"dep={dep}")["verdict"]
        == "pass"
    )


def test_wrong_wheels_are_refused(farm):
    other = wheel(farm.folder, "lib", "1.0")
    cut = farm.folder / "tensorflow-1.0-py3-none-any.whl"
    cut.write_bytes(other.read_bytes()[:100])
    for path, words in (
        (other, "is a wheel of lib"),
        (cut, "cut short"),
        ("no-1.0-py3-none-any.whl", "cannot read"),
        ("x.whl", "not named"),
    ):
        assert farm("run", "-c", "pass", "--tf", path).refused(2, words)
    script = farm.script("pass", header=f'select = {{ tensorflow = "{cut.name}" }}')
    assert farm("run", "-s", script).refused(2, "cannot name a wheel")


def search(farm, clone, commits, *flags):
    return farm(
        "bisect", "--package", "lib", "-c", SCRIPT, "--repo", clone.folder, "--commits", commits, *flags
    )


@pytest.mark.parametrize("runtime", ["local", pytest.param("docker", marks=pytest.mark.engine)])
@pytest.mark.slow
def test_the_search_goes_into_a_merge_and_leaves_the_clone_alone(fresh_farm, tmp_path, runtime):
    clone = Repository(tmp_path / "my clone")
    clone.commit("Start", "v1", __init__=RIGHT)
    clone.git("checkout", "-q", "-b", "topic")
    parent = clone.commit("Prepare", topic="")
    guilty = clone.commit("Count from zero", __init__=WRONG)
    clone.commit("Tidy", topic="X = 1")
    clone.git("checkout", "-q", "main")
    clone.commit("Unrelated", other="")
    clone.git("merge", "-q", "--no-ff", "-m", "Merge topic", "topic")
    clone.commit("Later", other="X = 1")
    (clone.folder / "src/lib/__init__.py").write_text(RIGHT + "# not committed")
    before = clone.snapshot()
    (step,) = search(fresh_farm, clone, "v1..main", "--json", "--runtime", runtime).json["transitions"]
    assert (step["before"], step["after"], step["change"]) == (parent, guilty, "introduced")
    text = search(fresh_farm, clone, "v1..main", "--explain", "--runtime", runtime).out
    assert f"commit: {guilty[:12]} Count from zero" in text and "cause: answer in lib/__init__.py" in text
    assert clone.snapshot() == before


def test_a_commit_that_does_not_build_is_never_named_as_the_cause(fresh_farm, tmp_path):
    clone = Repository(tmp_path / "clone")
    start = clone.commit("Start", __init__=WRONG)
    broken = clone.commit("Break the build", __init__="def answer(:")
    fixed = clone.commit("Mend it", __init__=RIGHT)
    found = search(fresh_farm, clone, f"{start}..", "--json").json
    (step,) = found["transitions"]
    assert (step["before"], step["untestable"], step["after"], step["change"]) == (
        start,
        [broken],
        fixed,
        "fixed",
    )
    assert found["points"][1]["reason"].startswith("does not build: SyntaxError")

    for commits, words in (
        ("main", "not a range"),
        ("nope..main", "no commit nope"),
        (f"main..{start}", "reversed"),
        ("--all..main", "no commit"),
    ):
        assert search(fresh_farm, clone, commits).refused(2, words)
    assert search(fresh_farm, clone, f"{start}..", "--package", "other").refused(2, "add --package lib")


@pytest.mark.slow
def test_a_merge_of_two_sound_branches_can_be_the_cause(fresh_farm, tmp_path):
    clone = Repository(tmp_path / "clone")
    clone.commit(
        "Start",
        "v1",
        __init__="from . import a, b\ndef answer(): return 42 - a.X * b.X",
        a="X = 0",
        b="X = 0",
    )
    clone.git("checkout", "-q", "-b", "topic")
    clone.commit("Set a", a="X = 1")
    clone.git("checkout", "-q", "main")
    clone.commit("Set b", b="X = 1")
    clone.git("merge", "-q", "-m", "Merge topic", "topic")
    (step,) = search(fresh_farm, clone, "v1..main", "--json").json["transitions"]
    assert (
        step["after"] == clone.git("rev-parse", "HEAD")
        and "does not show the change alone" in step["notes"][0]
    )

"""Ranges of commits whose start is not on the first parents of their end."""

import pytest

from tests.support.clones import Repository

SCRIPT = "import lib\nassert lib.answer() == 42"
RIGHT, WRONG = "def answer(): return 42\n", "def answer(): return 41\n"


def search(farm, clone, commits):
    words = ("--package", "lib", "-c", SCRIPT, "--repo", clone.folder, "--commits", commits, "--json")
    return farm("bisect", *words)


@pytest.mark.slow
def test_the_merge_base_is_tested(fresh_farm, tmp_path):
    clone = Repository(tmp_path / "clone")
    base = clone.commit("Start", __init__=RIGHT)
    guilty = clone.commit("Break", __init__=WRONG)
    clone.git("checkout", "-q", "-b", "release", base)
    clone.commit("Backport", "v1.1", other="")
    found = search(fresh_farm, clone, "v1.1..main").json
    assert [(step["before"], step["after"]) for step in found["transitions"]] == [(base, guilty)]
    assert found["gaps"] == [] and "merge base" in found["notes"][0]

    clone.git("checkout", "-q", "-b", "later", guilty)
    fix = clone.commit("Fix on the branch", "v2.1", __init__=RIGHT)
    clone.git("checkout", "-q", "main")
    clone.commit("Go on", other="")
    assert search(fresh_farm, clone, "v2.1..main").refused(2, "is good", f"--commits {guilty[:10]}..v2.1")

    # The start is now an ancestor, but only through a second parent, and the merge drops its fix.
    clone.git("merge", "-q", "-s", "ours", "-m", "Merge", "later")
    (step,) = search(fresh_farm, clone, "v2.1..main").json["transitions"]
    assert (step["before"], step["after"]) == (fix, clone.git("rev-parse", "main"))

    clone.git("checkout", "-q", "--orphan", "apart")
    clone.commit("Start again")
    assert search(fresh_farm, clone, "apart..main").refused(2, "no history in common")


def test_explain_names_a_commit_that_only_the_older_release_has(fresh_farm, own_index, tmp_path):
    clone, tidy = Repository(tmp_path / "clone"), "def answer(): return 40 + 1\n"
    base = clone.commit("Start", __init__=WRONG)
    clone.commit("Tidy", "v2.0", __init__=tidy)
    clone.git("checkout", "-q", "-b", "release", base)
    fix = clone.commit("Fix on the branch", "v1.1", __init__=RIGHT)
    own_index.add("lib", "1.1", "2023-01-01", files={"lib/__init__.py": RIGHT})
    own_index.add("lib", "2.0", "2023-02-01", files={"lib/__init__.py": tidy})
    sides = ("--package", "lib", "--good", "1.1", "--bad", "2.0")
    found = fresh_farm("explain", "-c", SCRIPT, *sides, "--repo", clone.folder, "--json").json
    assert [each["sha"] for each in found["commits"]] == [fix] and found["commit_verified"]
    assert f"The newer release lacks {fix[:12]}" in found["notes"][-1]

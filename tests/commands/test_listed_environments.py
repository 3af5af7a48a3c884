"""farm blame --good-env and --bad-env, and several indexes."""

from tests.support.toy_index import ToyIndex, add_history


def blame(farm, code, good, bad):
    (farm.folder / "good.txt").write_text(good)
    (farm.folder / "bad.txt").write_text(bad, encoding="utf-16")
    return farm("blame", "-c", code, "--good-env", "good.txt", "--bad-env", "bad.txt", "--json").json


def culprits(found):
    return [
        (each["package"], each["before"] or each["good"], each["after"] or each["bad"])
        for each in found["culprits"]
    ]


def test_the_package_and_its_release_are_named(farm):
    good = "tensorflow-cpu==2.14.0\ntensorflow-gpu==2.12.0\ndep==1.0\npywin32==306\n-e /home/me/app"
    bad = "Package    Version\n---------- -------\ndep        2.1\nextra      1.0\ntensorflow 2.15.0"
    found = blame(farm, "import tensorflow, dep\nassert dep.V < (2,)", good, bad)
    assert culprits(found) == [("dep", "1.1", "2.0")]
    assert [line.split()[0] for line in found["left_out"]] == ["-e", "tensorflow-gpu==2.12.0", "pywin32==306"]


def test_lists_without_tensorflow_and_with_ranges(farm):
    found = blame(farm, "import dep\nassert dep.V < (2,)", "dep<2\nextra", "dep>=2.1\nextra==1.0")
    assert culprits(found) == [("dep", "1.1", "2.0")]


def test_a_line_that_was_left_out_may_be_the_cause(farm):
    found = blame(farm, "import dep", "dep==1.0\nprivate==1", "dep==1.1\nprivate==2")
    assert (found["conclusion"], len(found["left_out"])) == ("inconclusive", 2)


def test_an_environment_that_breaks_its_own_requirements(fresh_farm, own_index):
    add_history(own_index).add("dep", "0.5", "2021-01-01")
    found = blame(
        fresh_farm,
        "import dep\nassert dep.V >= (1,)",
        "tensorflow==2.14.0\ndep==1.0",
        "tensorflow==2.14.0\ndep==0.5",
    )
    assert [each["package"] for each in found["culprits"]] == ["dep"]
    assert "exactly as listed" in found["notes"][-1]


def test_both_ends_are_needed(farm):
    assert farm("blame", "-c", "pass", "--good", "2.14.0", "--bad-env", "x").refused(
        2, "both --good-env and --bad-env"
    )


def test_pip_merges_its_indexes_and_uv_takes_the_first(fresh_farm, own_index, tmp_path):
    add_history(own_index)
    company = ToyIndex()
    company.add("dep", "0.9", None)
    company.add("private", "1.0", None)
    company.authorization = "Basic bWU6c2VjcmV0"
    extra = company.url.replace("://", "://me:secret@")
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {own_index.url}\nextra-index-url = {extra}\n")
    (tmp_path / "uv.toml").write_text(f'index-url = "{own_index.url}"\nextra-index-url = ["{extra}"]\n')
    fresh_farm.env = {k: v for k, v in fresh_farm.env.items() if "INDEX" not in k}
    flags = [
        "run",
        "-c",
        "import tensorflow, private",
        "--tf",
        "2.14.0",
        "--with",
        "private=1.0",
        "--python",
        "3.11",
        "--json",
    ]
    try:
        merged = fresh_farm(*flags, PIP_CONFIG_FILE=tmp_path / "pip.conf", UV_NO_CONFIG="1")
        first = fresh_farm(*flags, UV_CONFIG_FILE=tmp_path / "uv.toml")
    finally:
        company.close()
    assert (merged.verdicts, first.verdicts) == (["pass"], ["skip"]), merged.out + first.out
    assert "dep" in first.runs[0]["reason"] and "secret" not in merged.out + merged.err + first.out

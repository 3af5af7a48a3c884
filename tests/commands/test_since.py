"""blame --since, on made-up histories. Most cases are scripts, which run more quickly than a suite."""

import json
import signal

import pytest

from tests.commands.test_projects import write

DAY = "2023-02-01"


def history(index, **packages):
    """Each package has releases like "2.0 2023-05-01 dep>=2": a version, a day, and its requirements."""
    for name, releases in packages.items():
        for version, day, *requires in map(str.split, releases):
            index.add(name, version, day, requires=requires)


def script(farm, needs, check):
    code = f"# /// script\n# dependencies = {json.dumps(needs.split())}\n# ///\n{check}"
    return farm.script(code)


def culprits(found):
    return sorted((each["package"], each["before"], each["after"]) for each in found["culprits"])


@pytest.mark.slow
def test_a_hidden_break_is_found_and_a_mended_one_is_not_accused(fresh_farm, own_index, tmp_path):
    history(
        own_index,
        web=["1.0 2023-01-01 wire>=1"],
        wire=["1.0 2023-01-01", "2.0 2023-06-01"],
        calc=["1.0 2023-01-01", "2.0 2023-03-01", "2.1 2023-03-05", "3.0 2023-09-01"],
    )
    tests = """
    import calc, wire
    assert wire.V < (2,), "no such name"
    def test_sum(): assert calc.V in [(1, 0), (2, 1)]
    def test_fine(): pass
    def test_hopeless(): assert False
    """
    folder = write(tmp_path / "p", {"requirements.txt": "web\ncalc\npytest==7.2.0", "test_a.py": tests})
    fresh_farm.env["FARM_EXTRA_INDEX"] = fresh_farm.env.pop("FARM_INDEX")
    found = fresh_farm("blame", "--project", folder, "--since", DAY, "--json").json
    assert culprits(found) == [("calc", "2.1", "3.0"), ("wire", "1.0", "2.0")]
    assert (sorted(found["remedy"]["install"]), found["gaps"]) == (["calc<3", "wire<2"], [])
    assert found["since"]["breaks"][1]["errors"][0]["tests"] == ["test_a.py::test_sum"]
    text = fresh_farm("results", "show", "p").out
    assert "It has failed since 2023-06-01, when wire 2.0 came out." in text
    assert "wire is required by web 1.0 (>=1), with no upper bound." in text
    assert "It is also broken by calc 3.0" in text and "test_a.py::test_hopeless" in text
    pages = [page.read_text() for page in fresh_farm.results.glob("site/**/index.html")]
    assert any("when wire 2.0 came out" in page for page in pages)


CASES = {
    "both must change": (
        {
            "a": ["1.0 2023-01-01", "2.0 2023-05-01"],
            "b": ["1.0 2023-01-01", "1.1 2023-04-01", "2.0 2023-06-01"],
        },
        ("a b", "import a, b; assert a.V < (2,) or b.V < (2,)"),
        [("a", "1.0", "2.0"), ("b", "1.1", "2.0")],
    ),
    "the parent only brings it": (
        {"a": ["1.0 2023-01-01 b<2", "2.0 2023-05-01 b>=2"], "b": ["1.0 2023-01-01", "2.0 2023-04-01"]},
        ("a", "import b; assert b.V < (2,)"),
        [("b", "1.0", "2.0")],
    ),
    "the parent itself": (
        {"z": ["1.0 2023-01-01 b<2", "2.0 2023-05-01 b>=2"], "b": ["1.0 2023-01-01", "2.0 2023-04-01"]},
        ("z", "import z; assert z.V < (2,)"),
        [("z", "1.0", "2.0")],
    ),
    "the limit on the child also keeps a broken parent away": (
        {"a": ["1.0 2023-01-01 b", "2.0 2023-05-01 b>=2"], "b": ["1.0 2023-01-01", "2.0 2023-04-01"]},
        ("a", "import a, b\nassert a.V < (2,)\nassert b.V < (2,)"),
        [("a", "1.0", "2.0"), ("b", "1.0", "2.0")],
    ),
    "the parent only mends its own error with the child": (
        {"a": ["1.0 2023-01-01 b", "2.0 2023-05-01 b>=2"], "b": ["1.0 2023-01-01", "2.0 2023-04-01"]},
        ("a", "import a, b\nif a.V < b.V: raise ImportError\nassert b.V < (2,)"),
        [("b", "1.0", "2.0")],
    ),
    "a package vanishes": (
        {"a": ["1.0 2023-01-01 b", "1.1 2023-03-01 b", "2.0 2023-05-01"], "b": ["1.0 2023-01-01"]},
        ("a", "import a, b"),
        [("a", "1.1", "2.0")],
    ),
    "a package appears and breaks later": (
        {"a": ["1.0 2023-01-01", "2.0 2023-05-01 b"], "b": ["1.0 2023-04-01", "2.0 2023-08-01"]},
        ("a", "import a\nif a.V >= (2,):\n import b; assert b.V < (2,)"),
        [("b", "1.0", "2.0")],
    ),
    "a backport comes later": (
        {"a": ["1.0 2023-01-01", "2.0 2023-03-01", "1.0.1 2023-04-01", "1.0.2 2023-05-01"]},
        ("a", "import a; assert a.V < (1, 0, 2)"),
        [("a", "1.0.1", "1.0.2")],
    ),
    "a pin is newer than the day": (
        {"a": ["1.0 2023-01-01", "2.0 2023-03-01"], "tool": ["5.0 2023-09-01"]},
        ("a tool==5.0", "import a; assert a.V < (2,)"),
        [("a", "1.0", "2.0")],
    ),
    "a limit that only the old parent needs also holds the parent back": (
        {
            "z": ["1.0 2023-01-01 b", "1.1 2023-03-01 b<2", "2.0 2023-06-01 b>=2,<3", "3.0 2023-09-01 b>=3"],
            "b": ["1.0 2023-01-01", "2.0 2023-04-01", "3.0 2023-08-01"],
        },
        ("z", "import z, b\nif b.V[0] > z.V[0]: raise ImportError\nassert z.V < (3,)"),
        [("z", "2.0", "3.0")],
    ),
    "the old parent fails with the new child": (
        {
            "a": ["1.0 2023-01-01 b", "1.1 2023-04-01 b", "2.0 2023-06-01 b"],
            "b": ["1.0 2023-01-01", "2.0 2023-03-01"],
        },
        ("a", "import a, b\nif a.V == (1, 0) and b.V >= (2,): raise ImportError\nassert a.V < (2,)"),
        [("a", "1.1", "2.0")],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_culprits(fresh_farm, own_index, name):
    packages, source, expected = CASES[name]
    history(own_index, **packages)
    found = fresh_farm("blame", script(fresh_farm, *source), "--since", DAY, "--json").json
    assert (found["conclusion"], culprits(found), found["gaps"]) == ("found", expected, [])
    assert found["remedy"]["install"]


def test_no_accusation_without_a_day_on_which_it_passed(fresh_farm, own_index):
    history(own_index, a=["1.0 2023-01-01", "2.0 2023-03-01"], late=["1.0 2023-09-01 a>=2"])
    own_index.add("a", "1.1", "2023-01-20", yanked=True)

    def ask(needs, check):
        return fresh_farm("blame", script(fresh_farm, needs, check), "--since", DAY)

    assert "It passes today." in ask("a", "import a").out
    done = ask("a", "import a; assert a.V == (1, 1)")
    assert done.code == 3 and "a 1.1, which has been yanked" in done.out
    done = ask("late", "import a; assert a.V < (2,)")
    assert done.code == 3 and "later releases: a 2.0 and late 1.0" in done.out


@pytest.mark.slow
def test_with_no_date_a_short_good_time_is_found(fresh_farm, own_index, tmp_path):
    history(own_index, a=["1.0 2022-11-01", "1.5 2023-06-01", "2.0 2023-07-01"])
    check = "import a\nassert a.V > (1, 0)\nassert a.V < (2,)"
    folder = write(tmp_path / "p", {"requirements.txt": "a", "check.py": check})
    flags = ("--command", "python check.py", "--python", "3.11", "--json")
    assert culprits(fresh_farm("blame", "--project", folder, *flags).json) == [("a", "1.5", "2.0")]


def test_flags_that_contradict_it_are_refused(farm):
    path = script(farm, "dep", "import dep")
    farm("blame", path, "--since", DAY, "--package", "dep").refused(2, "--package")
    farm("bisect", path, "--since", DAY, "--values").refused(2, "--values")
    farm("blame", path, "--since", "last week").refused(2, "--since")
    farm("blame", farm.script("pass"), "--since", DAY).refused(2, "no dependencies")


@pytest.mark.slow
def test_flaky_and_lost_tests_with_no_date(fresh_farm, own_index, tmp_path):
    history(own_index, a=["1.0 2020-01-01", "2.0 2025-03-01", "3.0 2026-06-01"])
    tests = """
    import a, pytest, random
    def test_luck(): assert random.SystemRandom().random() < 0.6
    def test_new(): assert a.V < (3,)
    @pytest.mark.skipif(a.V >= (2,), reason="gone")
    def test_old(): pass
    """
    folder = write(tmp_path / "p", {"requirements.txt": "a\npytest==7.2.0", "test_a.py": tests})
    fresh_farm.env["FARM_EXTRA_INDEX"] = fresh_farm.env.pop("FARM_INDEX")
    found = fresh_farm("bisect", "--project", folder, "--python", "3.11", "--json").json
    assert culprits(found) == [("a", "2.0", "3.0")]
    found = fresh_farm("blame", "--project", folder, "--since", DAY, "--json").json
    assert culprits(found) == [("a", "2.0", "3.0")] and found["remedy"]["install"] == ["a<2"]
    assert any("test_old is skipped" in gap["text"] for gap in found["gaps"])


@pytest.mark.slow
def test_ctrl_c_keeps_the_breaks_so_far(fresh_farm, own_index):
    history(
        own_index,
        a=["1.0 2023-01-01", "2.0 2023-03-01"],
        b=["1.0 2023-01-01", "1.5 2023-03-01", "2.0 2023-04-01"],
    )
    check = "import a, b, time\nif b.V == (1, 5): time.sleep(50)\nassert a.V < (2,) and b.V < (2,)"
    process = fresh_farm.start("blame", script(fresh_farm, "a b", check), "--since", DAY, "--json")
    next(line for line in process.stderr if line.startswith("So far"))
    process.send_signal(signal.SIGINT)
    found = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, culprits(found)) == (130, [("a", "1.0", "2.0")])
    assert [gap["kind"] for gap in found["gaps"]] == ["interrupted"]
    assert "broken by a 2.0" in fresh_farm("results", "list", "case").out


@pytest.mark.slow
def test_ctrl_c_names_no_release_that_fails_only_beside_a_package_that_is_held_back(fresh_farm, own_index):
    history(
        own_index,
        a=["1.0 2023-01-01", "2.0 2023-03-01"],
        b=["1.0 2023-01-01", "1.5 2023-03-01", "2.0 2023-04-01"],
    )
    check = (
        "import a, b, time\nif b.V == (1, 5): time.sleep(50)\nassert b.V < (2,)\n"
        "if a.V >= (2,): raise ImportError('b is too old')"
    )
    process = fresh_farm.start("blame", script(fresh_farm, "a b", check), "--since", DAY, "--json")
    assert "a 2.0, beside an older b" in next(line for line in process.stderr if line.startswith("So far"))
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=30)[0], process.returncode) == ("", 130)


def test_a_break_that_was_seen_only_beside_an_older_package_says_so(fresh_farm, own_index):
    history(own_index, a=["1.0 2023-01-01", "2.0 2023-05-01"], b=["1.0 2023-01-01", "2.0 2023-04-01"])
    check = "import a, b\nassert b.V < (2,)\nif a.V >= (2,): raise ImportError('b is too old')"
    found = fresh_farm("blame", script(fresh_farm, "a b", check), "--since", DAY, "--json").json
    assert [each["beside"] for each in found["since"]["breaks"]] == [[], ["b 1.0"]]
    text = " ".join(fresh_farm("results", "show", "case").out.split())
    assert "by a 2.0, which came out on 2023-05-01. That was seen with b 1.0." in text


def test_a_search_by_date_finds_a_package_that_neither_end_has(fresh_farm, own_index):
    history(
        own_index,
        a=["1.0 2023-01-01 b"],
        b=["1.0 2023-01-01", "1.1 2023-03-01 c", "2.0 2023-03-09"],
        c=["1.0 2023-01-01", "2.0 2023-03-05"],
    )
    code = "import b\nif b.V == (1, 1): import c\nassert b.V < (2,) and (b.V < (1, 1) or c.V < (2,))"
    found = fresh_farm("bisect", fresh_farm.script(code), "--package", "a", "--axis", "date", "--json").json
    assert [(step["before"], step["after"]) for step in found["transitions"]] == [
        ("2023-03-04", "2023-03-05")
    ]
    assert len(found["tested"]) < 10


@pytest.mark.slow
def test_a_release_that_the_python_of_that_day_cannot_install_is_found_too(fresh_farm, own_index):
    history(own_index, a=["1.0 2022-01-01", "2.0 2023-05-01"], b=["1.0 2022-01-01"])
    own_index.add("b", "2.0", "2023-06-01", tag="py311-none-any")
    check = script(fresh_farm, "a b", "import a, b; assert a.V < (2,); assert b.V < (2,)")
    found = fresh_farm("blame", check, "--since", "2022-03-01", "--json").json
    assert culprits(found) == [("a", "1.0", "2.0"), ("b", "1.0", "2.0")]
    assert sorted(found["remedy"]["install"]) == ["a<2", "b<2"]

"""Blame between saved environments tests what they hold, and accuses nothing that they do not hold."""

import pytest

from tests.commands.test_listed_environments import culprits

DEP = "import toyapp, toydep\nassert toydep.V < (1, 2)"
WIN = "import toyapp, importlib.util as u\nif u.find_spec('toywin'): import toywin; assert toywin.V < (2,)"
GOOD, GIT = "toyapp==1.1\ntoydep==1.1", "git+https://git.example.invalid/me/toydep@abc123"
INDEX = 'source = { registry = "https://index.example.invalid/simple" }'


@pytest.fixture
def blame(fresh_farm, own_index):
    for number in range(4):
        own_index.add("toydep", f"1.{number}", f"2024-0{number + 2}-01")
    for number in range(2):
        own_index.add("toyapp", f"1.{number}", f"2024-0{3 * number + 3}-10", requires=["toydep"])
        own_index.add("toywin", f"{number + 1}.0", f"2024-0{number + 2}-02")

    def between(code, good, bad, *flags):
        (fresh_farm.folder / "good").write_text(good)
        (fresh_farm.folder / "bad").write_text(bad)
        lists = ("--good-env", "good", "--bad-env", "bad")
        return fresh_farm("blame", "-c", code, "--package", "toyapp", *lists, "--json", *flags).json

    return between


def locked(name, version, *more, table="package"):
    return "\n".join([f"[[{table}]]", f'name = "{name}"', f'version = "{version}"', *more, ""])


def test_no_release_is_accused_in_place_of_another_build(blame):
    lines = (f"toydep @ {GIT}", f"-e {GIT}#egg=toydep", "-e ../checkout", "toydep==1.3+patched")
    lines += ("dist/toydep-1.3-py3-none-any.whl", "toydep 1.3 /home/me/src", "toydep 1.3 dev_0 <develop>")
    lists = [f"toyapp==1.1\n{line}" for line in (*lines, "toydep=1.3.post7=py_0")]
    lists.append(locked("toyapp", "1.1", INDEX) + locked("toydep", "1.3", 'source = { git = "x" }'))
    lists.append(locked("toyapp", "1.1") + locked("toydep", "1.3", f'git = "{GIT}"'))
    for bad in lists:
        found = blame(DEP, GOOD, bad)
        assert (found["conclusion"], found["culprits"]) == ("inconclusive", []), bad
        assert [gap["kind"] for gap in found["gaps"]] == ["listed_package"], bad


def test_nor_in_place_of_the_subject_or_of_the_good_side(blame):
    found = blame("import toyapp; assert toyapp.V < (1, 1)", "toyapp==1.0", f"toyapp @ {GIT}\ntoydep==1.1")
    assert found["conclusion"] == "inconclusive" and "toyapp" in found["gaps"][0]["text"]
    found = blame(DEP, f"toyapp==1.0\ntoydep @ {GIT}", "toyapp==1.0\ntoydep==1.3")
    assert found["conclusion"] == "inconclusive" and "good has toydep" in found["gaps"][0]["text"]


def test_nor_if_the_two_sides_cannot_share_a_stand_in(blame, own_index):
    own_index.add("toyapp", "1.2", "2024-07-01", requires=["toydep>=1.2"])
    found = blame(DEP, GOOD, f"toyapp==1.2\ntoydep @ {GIT}")
    assert (found["conclusion"], found["culprits"], len(found["gaps"])) == ("inconclusive", [], 1)


def test_a_cause_elsewhere_is_still_named(blame):
    found = blame(f"{DEP}\n{WIN}", f"{GOOD}\ntoywin==1.0", f"toyapp==1.1\ntoydep @ {GIT}\ntoywin==2.0")
    assert culprits(found) == [("toywin", "1.0", "2.0")] and len(found["gaps"]) == 1


def uv_lock(edge, version, *more):
    edges = f'dependencies = [{{ name = "toyapp" }}, {edge}]'
    project = locked("mine", "0.1", 'source = { editable = "." }', edges)
    return "".join([project, locked("toyapp", "1.1", INDEX), locked("toywin", version, INDEX), *more])


def poetry_lock(version):
    edge = 'toywin = {version = "*", markers = "sys_platform == \'win32\'"}'
    app = locked("toyapp", "1.1", 'python-versions = "*"', "[package.dependencies]", edge)
    return app + locked("toywin", version)


def test_what_a_lock_has_for_other_systems_is_not_installed(blame):
    windows, needs = "sys_platform == 'win32'", '[{ name = "toywin" }]'
    impossible = "extra == 'extra-4-mine-cpu' and extra == 'extra-4-mine-gpu'"
    between = locked("between", "1.0", INDEX, f"dependencies = {needs}")
    optional = locked("toydep", "1.1", INDEX, "[package.optional-dependencies]", f"win = {needs}")
    for lock in (
        lambda v: uv_lock(f'{{ name = "toywin", marker = "{windows} or ({impossible})" }}', v),
        lambda v: uv_lock(f'{{ name = "between", marker = "{windows}" }}', v, between),
        lambda v: uv_lock(
            f'{{ name = "toydep" }}, {{ name = "toydep", extra = ["win"], marker = "{windows}" }}',
            v,
            optional,
        ),
        poetry_lock,
    ):
        found = blame(WIN, lock("1.0"), lock("2.0"))
        assert (found["conclusion"], found["gaps"]) == ("no-difference", []), lock("1.0")
    found = blame("import toyapp, toywin", poetry_lock("1.0"), poetry_lock("2.0"))
    assert found["conclusion"] == "inconclusive" and "uses toywin" in found["gaps"][0]["text"]
    on_linux = "{ name = 'toywin', marker = \"sys_platform == 'linux'\" }"
    found = blame(WIN, uv_lock(on_linux, "1.0"), uv_lock(on_linux, "2.0"))
    assert culprits(found) == [("toywin", "1.0", "2.0")] and found["gaps"] == []


def test_of_two_versions_in_a_lock_that_of_this_python_is_taken(blame):
    forks = (("1.0", "< '3.12'"), ("2.0", ">= '3.12'"))
    edges = ", ".join(
        f'{{ name = "toywin", version = "{v}", marker = "python_version {m}" }}' for v, m in forks
    )
    bad = uv_lock(edges, "1.0", locked("toywin", "2.0", INDEX))
    found = blame(WIN, uv_lock('{ name = "toywin" }', "1.0"), bad)
    assert found["conclusion"] == "inconclusive" and "--python 3.12" in found["gaps"][0]["text"]


def test_a_constraint_holds_however_it_is_spelt_and_on_what_is_only_required(blame, fresh_farm, own_index):
    own_index.add("toy-more", "1.0", "2024-01-01")
    own_index.add("toy-more", "2.0", "2024-01-02")
    (fresh_farm.folder / "limits").write_text("Toy_More==1.0\ntoydep==1.1\ntoywin==1.0")
    code = (
        f"{DEP}\nimport toy_more, importlib.util as u; assert toy_more.V < (2,) and not u.find_spec('toywin')"
    )
    found = blame(code, "-c limits\ntoyapp==1.1\ntoy-more", "toyapp==1.1\ntoydep==1.1\ntoy-more==2.0")
    assert culprits(found) == [("toy-more", "1.0", "2.0")]


@pytest.mark.slow
def test_each_list_of_conda_gets_its_own_python(blame):
    good = "name: old\nchannels:\n  - conda-forge\ndependencies:\n  - python=3.11\n  - toyapp=1.1=py_0\n"
    bad = "python  3.12.1  h1_cpython  conda-forge\ntoyapp  1.1  py_0  conda-forge\ntoywin 2.0 pypi_0 pypi"
    found = blame("import toyapp, imp", f"{good}  - pip:\n    - toywin==1.0\n", bad)
    assert culprits(found) == [("python", "3.11", "3.12")] and found["gaps"] == []

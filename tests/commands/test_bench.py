"""farm bench on the toy index. The benchmarks return their numbers, so that no test depends on the clock."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

import farm as api
from farm.bench.lines import lines_of, with_one_python
from farm.config.settings import Settings
from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.preparation.suites import suite_at

SUITE = {
    "asv.conf.json": '{"benchmark_dir": "marks", // a comment\n "matrix": {"extra": [], "Cython": []},}',
    "marks/__init__.py": "",
    "marks/common.py": "import extra, tensorflow as tf\nNEW = tf.V >= (2, 15)",
    "marks/core.py": """
from .common import NEW
class Model:
    params, param_names = [1, 8], ["batch"]
    def track_call(self, batch):
        return batch * (4 if NEW and batch == 1 else 1)
    track_call.unit = "seconds"
def track_removed():
    assert not NEW, "gone"
    return 1
""",
    "marks/tensorflow.py": "# It must not hide the package.",
    "marks/deep/__init__.py": "",
    "marks/deep/new.py": "import os\nfrom ..common import NEW\nNEW or os.abort()\ndef track_new(): return 7",
}
TWO = "import tensorflow as tf\ndef track_same(): return 1\ndef track_step(): return 9 ** (tf.V >= (2, 15))"
ENDS = ("--tf", "2.14.0,2.15.0")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_an_asv_suite_gives_each_change_and_each_sample(farm):
    write(farm.folder / "asv", SUITE)
    done = farm("bench", "asv", *ENDS, "--check", "--json")
    assert (done.code, done.json["conclusion"], done.json["gaps"]) == (1, "changes", [])
    assert {each["name"]: list(each["values"].values()) for each in done.json["benchmarks"]} == {
        "core.Model.track_call(batch=1)": [1, 4],
        "core.Model.track_call(batch=8)": [8, 8],
        "core.track_removed": [1, None],
        "deep.new.track_new": [None, 7],
    }
    changes = [(each["name"], each["change"], each["after"], each["ratio"]) for each in done.json["changes"]]
    assert changes == [
        ("core.track_removed", "fails", "2.15.0", None),
        ("core.Model.track_call(batch=1)", "slower", "2.15.0", 4),
    ]
    assert done.json["command"].startswith("farm bench asv/marks --tf 2.14.0")

    samples = api.results(farm.results).query("benchmark == 'core.Model.track_call(batch=1)'")
    assert samples.groupby("version", observed=True).value.agg(list).tolist() == [[1] * 3, [4] * 3]
    assert not samples.mixed.any()
    with closing(sqlite3.connect(farm.results / "farm.db")) as db, db:
        db.execute("UPDATE runs SET series = 'bench-profile-1a2b3c4d' WHERE id = ?", (samples.id.iloc[0],))
    assert api.results(farm.results).query(f"id == '{samples.id.iloc[0]}'").mixed.all()
    shown = farm("results", "show", "marks", "--markdown").out
    assert shown.startswith(
        "**1 of 4 benchmarks got slower between TensorFlow 2.14.0 and 2.15.0, and 1 began"
    )
    assert "`core.Model.track_call(batch=1)`: 4.0 times slower (1 s to 4 s)" in shown and " core" in shown


def test_no_change_is_said_only_of_what_was_measured(farm):
    script = farm.script(TWO + "\ndef track_broken(): tf.never")
    done = farm("bench", script, *ENDS, "--bench", "same", "--check")
    assert done.code == 0 and "The benchmark did not change by more than 10%" in done.out
    done = farm("bench", script, *ENDS, "--bench", "broken")
    assert done.code == 3 and "no value on any version for track_broken: AttributeError" in done.out
    assert farm("bench", script, *ENDS, "--bench", "nothing").refused(2, "no benchmark's name matches")
    assert farm("bench", script, *ENDS, "--bench", "(").refused(2, "not a regular expression")


def test_a_benchmark_that_never_runs_is_not_counted_as_unchanged(farm):
    never = "\nclass Never:\n    def setup(self): raise NotImplementedError\n    def time_it(self): pass"
    answer = farm("bench", farm.script(TWO + never), *ENDS, "--bench", "same|Never")
    assert "The benchmark did not change" in answer.out and "skips 1 more on every version." in answer.out


def test_the_runs_of_a_round_share_a_hash_seed(farm):
    script = farm.script("import tensorflow\ndef track_hash(): return hash('a') % 10**9 + 1")
    assert farm("bench", script, *ENDS, "--json").json["conclusion"] == "never"
    assert api.results(farm.results).value.nunique() == 2


def test_bisect_and_matrix_look_past_the_first_benchmark(farm):
    script = farm.script(TWO)
    found = farm("bisect", script, *ENDS, "--json").json
    assert (found["metric"], [step["ratio"] for step in found["transitions"]]) == (
        "track_step",
        [pytest.approx(9)],
    )
    rows = [" ".join(line.split()) for line in farm("matrix", script, *ENDS, "--repeat", 1).out.splitlines()]
    assert {"case (track_same) 1 1", "case (track_step) 1 9"} <= set(rows)


@pytest.mark.slow
def test_another_selector_can_be_the_axis_or_give_variants(farm):
    script = farm.script("import tensorflow, dep\ndef track_dep(): return dep.V[0] ** 2")
    found = farm("bench", script, "--tf", "2.18.0", "--with", "dep=1.1,2.0", "--json").json
    assert (found["axis"], [each["after"] for each in found["changes"]]) == ("dep", ["2.0"])
    found = farm("bench", script, "--tf", "2.17.0,2.18.0", "--with", "dep=1.1,2.0", "--json").json
    assert (found["conclusion"], [each["variant"] for each in found["benchmarks"]]) == (
        "never",
        ["dep 1.1", "dep 2.0"],
    )


def test_all_versions_get_one_python_if_one_fits():
    offered = {"1": ["3.9", "3.10", "3.11"], "2": ["3.10", "3.11"], "3": ["3.11", "3.10"], "4": ["3.12"]}
    environments = SimpleNamespace(pythons=lambda cell: offered[cell.version], lock=lambda cell: None)

    def pythons(*versions):
        (axis,) = lines_of([Cell(version) for version in versions]).values()
        return {cell.python for cell in with_one_python(axis, environments).targets.values()}

    assert (pythons("1", "2", "3"), pythons("3", "4")) == ({"3.10"}, {None})


PYTEST_SUITE = {
    "pytest.ini": "[pytest]\naddopts = --benchmark-skip",
    "conftest.py": "import pytest\n@pytest.fixture\ndef new():\n    import packaging\n"
    "    return packaging.__version__ >= '24'",
    "test_old.py": "import never_there\ndef test_old(benchmark): pass",
    "test_speed.py": """
import pytest, time
@pytest.mark.parametrize("n", [1, 2])
def test_sleep(benchmark, new, n):
    benchmark(time.sleep, 0.03 if new and n == 2 else 0.001)
def test_fails(benchmark, new):
    assert not new
    benchmark.pedantic(time.sleep, (0.001,))
def test_plain():
    raise ValueError
""",
}


@pytest.mark.slow
@pytest.mark.network
def test_a_pytest_benchmark_suite(farm):
    del farm.env["FARM_INDEX"]
    write(farm.folder / "speed", PYTEST_SUITE)
    found = farm("bench", "speed", "--package", "packaging", "--versions", "23.2,24.0", "--json").json
    changes = {(each["name"], each["change"]) for each in found["changes"]}
    assert changes == {("test_speed.py::test_sleep[2]", "slower"), ("test_speed.py::test_fails", "fails")}
    assert len(found["benchmarks"]) == 3 and "test_old.py could not be loaded" in found["gaps"][0]["text"]


@pytest.mark.slow
@pytest.mark.network
def test_pytest_benchmark_runs_on_a_release_from_before_its_dependency_had_wheels(farm):
    del farm.env["FARM_INDEX"]
    write(
        farm.folder / "old", {"test_a.py": "import idna\ndef test_a(benchmark): benchmark(idna.encode, 'a')"}
    )
    assert (
        farm("bench", "old", "--package", "idna", "--versions", "3.3", "--json").json["conclusion"]
        == "measured"
    )


TIME = "import toy\ndef time_a(): pass"
TEST = "import toy\ndef test_a(benchmark): pass"
PROJECT = {"pyproject.toml": '[project]\nname = "mine"', "src/mine/__init__.py": ""}


@pytest.mark.parametrize(
    ("files", "typed", "folder", "root", "modules"),
    [
        ({"b/x.py": TIME, "b/y.py": TIME}, "b", "b", ".", ()),
        ({"b/__init__.py": "", "b/x.py": TIME, "b/y.py": TIME}, "b/x.py", "b", ".", ("x",)),
        ({"b/__init__.py": "", "b/in/__init__.py": "", "b/in/x.py": TIME}, "b/in", "b", ".", ("in",)),
        ({"b/__init__.py": "", "b/in/__init__.py": "", "b/in/x.py": TIME}, ".", "b", ".", ()),
        ({**PROJECT, "b/x.py": TIME}, "b", "b", ".", ()),
        ({**PROJECT, "b/x.py": "import mine\n" + TIME}, "b", ".", "b", ()),
        ({"setup.py": "", "toy/__init__.py": "", "b/x.py": TIME}, ".", "b", ".", ()),
        ({"setup.py": "", "toy/__init__.py": "", "toy/b/__init__.py": TIME}, "toy/b", "toy/b", ".", ()),
        (
            {"t/conftest.py": "", "t/in/test_a.py": TEST, "t/test_b.py": ""},
            "t/in",
            "t",
            "",
            ("in/test_a.py",),
        ),
        ({"t/conftest.py": "", "t/in/test_a.py": TEST}, "t/in/test_a.py", "t", "", ("in/test_a.py",)),
        ({**PROJECT, "t/bench_a.py": "import mine\n" + TEST}, "t/bench_a.py", ".", "", ("t/bench_a.py",)),
    ],
)
def test_which_folder_comes_along(tmp_path, files, typed, folder, root, modules):
    scenario, settings = suite_at(str(write(tmp_path, files) / typed), Settings(package="toy"))
    assert (settings.project, scenario.bench.root, scenario.bench.modules) == (
        tmp_path / folder,
        root,
        modules,
    )


def test_no_benchmark_is_left_out_silently(tmp_path):
    files = {
        "a/x.py": TIME,
        "a/test_y.py": TEST,
        "b/x.py": TIME,
        "b/plain/y.py": TIME,
        "both.py": f"{TIME}\n{TEST}",
    }
    files |= {
        "c/conftest.py": "@pytest.fixture\ndef timer(benchmark): pass",
        "c/in/test_z.py": "def test_z(timer): pass",
    }
    files |= {
        "c/perf_w.py": "def bench_w(benchmark): benchmark(int)",
        "c/test_plain.py": "def test_it(): pass",
    }
    write(tmp_path, files)

    def found(name):
        return suite_at(str(tmp_path / name), Settings(package="toy"))[0]

    assert (found("a").bench.left_out, found("b").bench.left_out) == (("x.py",), ("plain/y.py",))
    assert found("c").bench.modules == ("in/test_z.py", "perf_w.py")
    assert found("both.py").benchmarks == ["time_a"]  # its test is then a gap of each run


def test_a_file_alone_takes_nothing_from_its_folder(tmp_path):
    write(tmp_path, {"x.py": TIME, "private.txt": "", "plain.py": "import toy"})
    scenario, settings = suite_at(str(tmp_path / "x.py"), Settings(package="toy"))
    assert (settings.project, scenario.files, scenario.benchmarks) == (None, {}, ["time_a"])
    with pytest.raises(InputError, match="has no benchmark"):
        suite_at(str(tmp_path / "plain.py"), Settings(package="toy"))

"""farm bench --blame and --explain, on tiny wheels. A track_ function's values have no noise."""

import pytest

SUITE = """
import lib, dep
def track_a(): return lib.cost() * 100
def track_b(): return dep.COST
def track_c(): return dep.COST + 1
def track_d(): return dep.works()
"""
CORE = """
import time
def steady(): time.sleep(0.002)
def pause(seconds): time.sleep(seconds)
def check(): pause({})
def work():
    steady()
    check()
def prepare(): time.sleep({})
"""
ASV = "import lib\ndef setup(): lib.prepare()\ndef time_work(): lib.work()"
PYTEST = """
import numpy as np
values = np.random.RandomState(0).randint(0, 10**6, 50000)
def test_plain(benchmark):
    benchmark(np.unique, values)
def test_pedantic(benchmark):
    benchmark.pedantic(np.unique, setup=lambda: ((np.sort(values)[::-1].copy(),), {}), rounds=5)
"""


def bench(farm, suite, *flags):
    return farm("bench", farm.script(suite), "--package", "lib", "--versions", "1.0,2.0", *flags)


def add_lib(index, old, new, **more):
    for version, day, core in (("1.0", "2023-01-01", old), ("2.0", "2023-06-01", new)):
        index.add("lib", version, day, code="from lib.core import *", files={"lib/core.py": core}, **more)


@pytest.fixture
def two_causes(own_index):
    add_lib(own_index, "def cost(): return 1", "def cost(): return 9", requires=["dep"])
    own_index.add("dep", "1.0", "2022-12-01", code="COST = 1\ndef works(): return 1")
    own_index.add("dep", "2.0", "2023-05-01", code="COST = 8\ndef works(): raise ValueError('no')")


@pytest.fixture
def slower(own_index):
    add_lib(own_index, CORE.format(0, 0), CORE.format(0.03, 0.06))


@pytest.mark.slow
def test_each_change_gets_its_own_package_from_shared_runs(fresh_farm, two_causes):
    answer = bench(fresh_farm, SUITE, "--blame", "--json").json
    found = {
        each["name"]: [one["package"] for one in each["blame"]["culprits"]] for each in answer["changes"]
    }
    assert found == {"track_a": ["lib"], "track_b": ["dep"], "track_c": ["dep"], "track_d": ["dep"]}
    assert [each["confounders"] for each in answer["changes"] if each["name"] == "track_a"] == [[]]
    assert answer["executed"] <= 40  # with no shared runs, it takes 60


def test_one_changed_package_takes_no_runs(fresh_farm, own_index):
    add_lib(own_index, "def cost(): return 1", "def cost(): return 9")
    done = bench(fresh_farm, "import lib\ndef track_a(): return lib.cost()", "--blame", "--json")
    (change,) = done.json["changes"]
    assert [each["package"] for each in change["blame"]["culprits"]] == ["lib"]
    assert change["blame"]["notes"] == ["No other package differs."]


def test_the_changes_that_got_no_time_are_named(fresh_farm, two_causes):
    done = bench(fresh_farm, SUITE, "--blame", "--explain", "--budget", "0.001", "--bench", "track_d")
    said = " ".join(done.out.split())
    assert "--blame found no package for track_d on 2.0" in said and "package: " not in said


@pytest.mark.slow
def test_a_failure_is_explained_by_a_swap(fresh_farm, two_causes):
    said = " ".join(bench(fresh_farm, SUITE, "--explain", "--bench", "track_d").out.split())
    assert "cause: works in dep/__init__.py, proved by a swap in both directions" in said


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["local", pytest.param("docker", marks=pytest.mark.engine)])
def test_the_profile_leaves_out_setup_and_a_swap_finds_the_cause(fresh_farm, slower, runtime):
    (change,) = bench(fresh_farm, ASV, "--explain", "--json", "--runtime", runtime).json["changes"]
    found = change["explain"]
    assert found["profile"]["profiler"] == "py-spy"
    hot = [(each["name"], each["package"], each["file"]) for each in found["profile"]["functions"]]
    assert hot == [("pause", "lib", "lib/core.py")]
    assert ([each["name"] for each in found["functions"]], found["breaks_good"]) == (["check"], True)


@pytest.mark.slow
def test_explain_uses_cprofile_if_py_spy_cannot_attach(fresh_farm, slower):
    # Its process forbids ptrace, as some sandboxes do.
    untraceable = "import ctypes\n" + ASV.replace("lib.prepare()", "ctypes.CDLL(None).prctl(4, 0)")
    arguments = ("--package", "lib", "--good", "1.0", "--bad", "2.0", "--metric", "time_work")
    said = " ".join(fresh_farm("explain", fresh_farm.script(untraceable), *arguments).out.split())
    assert "is in pause, in lib (lib/core.py)" in said and "py-spy could not run" in said


@pytest.mark.slow
def test_pytest_benchmarks_in_a_folder_are_profiled_into_native_code(real_farm, tmp_path):
    """NumPy 2.3 finds unique integers with a hash table, which is several times slower for these."""
    (folder := tmp_path / "suite").mkdir()
    (folder / "test_unique.py").write_text(PYTEST)
    flags = ("--package", "numpy", "--versions", "2.2.6,2.3.4", "--explain", "--budget", "180", "--json")
    changes = real_farm("bench", folder, *flags).json["changes"]
    found = [each["explain"]["profile"]["functions"][0] for each in changes]
    assert [(each["package"], each["is_native"], each["caller"]) for each in found] == [
        ("numpy", True, "_unique1d")
    ] * 2


@pytest.mark.slow
def test_the_oldest_python_is_profiled(real_farm):
    script = real_farm.script(
        "import numpy as np\nvalues = np.random.rand(20000)\n"
        "def time_it(): np.sort(values) if np.__version__ == '1.21.6' else np.cumsum(values)"
    )
    flags = ("--package", "numpy", "--good", "1.21.5", "--bad", "1.21.6", "--python", "3.7", "--budget", "10")
    hot, *_ = real_farm("explain", script, *flags, "--json").json["profile"]["functions"]
    assert (hot["name"], hot["is_native"]) == ("quicksort_double", True)

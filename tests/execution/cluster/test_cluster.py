"""The program on a real Ray cluster."""

import os
import signal
from collections import Counter
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from farm.images.image import Image
from farm.report.grid import current
from farm.store.database import Store
from tests.execution.cluster.loopback import copy_farm, copy_layers, wait_for
from tests.support.arrays import saves
from tests.support.driver import Done

BROKEN_FROM_2_15 = "import tensorflow\nassert tensorflow.V < (2, 15), 'broken'"
SLEEP = "import time; time.sleep({})"


def stored(farm):
    with Store(farm.results) as store:
        return [store.run(run_id) for (run_id,) in store.query("SELECT id FROM runs ORDER BY seq")]


def finish(process, seconds=120):
    try:
        out, err = process.communicate(timeout=seconds)
    finally:
        process.kill()
    return Done(process.returncode, out, err)


def is_alive(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


def most_at_once(runs):
    spans = [(datetime.fromisoformat(run.started).timestamp(), run.outcome.wall_s) for run in runs]
    return max(sum(start <= moment < start + wall for start, wall in spans) for moment, _ in spans)


def test_a_matrix_has_the_same_answers_as_on_one_host_and_is_reused(driver, farm):
    # A script could inherit both of these from Ray.
    clean = f"not signal.pthread_sigmask(signal.SIG_BLOCK, []) and os.nice(0) == {os.nice(0)}"
    code = f"import os, signal\nassert {clean}\n{BROKEN_FROM_2_15}"
    command = ("matrix", "-c", code, "--tf", "2.14.0,2.15.0", "--json")
    # A scenario in the driver's folder must not be importable on the nodes.
    (driver.folder / "msgspec.py").write_text("raise SystemExit('imported outside the sandbox')")

    def answers(done):
        return [[run[key] for key in ("cell", "lock", "verdict", "signature")] for run in done.runs]

    first = driver(*command)
    assert first.verdicts == ["pass", "fail"]
    assert answers(first) == answers(farm(*command))
    assert "Running on 2 nodes, with 4 free slots and 3 GPUs" in first.err and "network_util" not in first.err
    assert [run["reused"] for run in driver(*command).runs] == [True, True]


@pytest.mark.slow
def test_work_prefers_the_node_with_the_image_and_falls_back_to_any(cluster, driver):
    def holders(before):
        return sum(bool(node.images - before) for node in cluster.workers)

    before = set().union(*(node.images for node in cluster.workers))
    command = (
        "matrix",
        "-c",
        SLEEP.format(0.1),
        "--tf",
        "2.12.0",
        "--with",
        "dep=1.0",
        "--with",
        "extra=1.0",
    )
    assert driver(*command, "--repeat", 6, "--jobs", 1).code == 0
    assert (holders(before), most_at_once(stored(driver))) == (1, 1)
    assert driver("matrix", "-c", SLEEP.format(3), *command[3:], "--repeat", 6).code == 0
    assert holders(before) == 2


def test_what_no_node_can_meet_is_skipped(driver):
    scripts = [
        driver.script("pass", name, header)
        for name, header in {"memory": 'limits = {memory = "9GiB"}', "cores": "limits = {cpus = 3}"}.items()
    ]
    done = driver("matrix", *(f"-s{script}" for script in scripts), "--tf", "2.14.0", "--json")
    assert (done.code, done.verdicts) == (3, ["skip", "skip"])
    assert [run["reason"] for run in done.runs] == [
        f"needs {what}, and no node has that: the nearest has 2 CPUs and 8 GiB"
        for what in ("1 CPU and 9 GiB", "3 CPUs and 4 GiB")
    ]


@pytest.mark.slow
def test_kinds_of_gpu_are_a_dimension_and_each_run_gets_the_one_that_ray_assigned(driver):
    code = "import os, time; print(os.environ['CUDA_VISIBLE_DEVICES']); time.sleep(2)"
    cell = ("--package", "dep", "--versions", "1.0", "--python", "3.11")
    done = driver("matrix", "-c", code, *cell, "--gpu-type", "T4,A100,H100", "--repeat", 3, "--json")
    runs = {run.id: run for run in stored(driver)}
    seen = {kind: set() for kind in ("T4", "A100", "H100")}
    for run in done.runs:
        seen[run["cell"]["gpu_type"]].add(runs[run["id"]].outcome.stdout.strip() or run["reason"])
    assert seen == {
        "T4": {"GPU-fake-T4-1", "GPU-fake-T4-2"},
        "A100": {"GPU-fake-A100-0"},
        "H100": {"needs a GPU of type H100"},  # the node has it, but Ray does not
    }
    for uuid in seen["T4"] | seen["A100"]:
        assert most_at_once(r for r in runs.values() if r.outcome.gpu and r.outcome.gpu.uuid == uuid) == 1


@pytest.mark.slow
def test_timed_runs_stay_on_one_node_and_go_alone_in_turn(driver):
    code = "import time\ndef time_nap():\n    time.sleep(0.01)"
    command = ("matrix", "-c", code, "--tf", "2.14.0,2.15.0", "--repeat", 2, "--gpus", "none", "--json")
    assert driver(*command).verdicts == ["pass"] * 4
    runs = stored(driver)
    assert len({run.place for run in runs}) == 1 and runs[0].place.node
    assert most_at_once(runs) == 1 and all(one.lock != other.lock for one, other in pairwise(runs))
    assert all(run["reused"] for run in driver(*command).runs)


@pytest.mark.slow
def test_a_killed_worker_costs_only_its_runs_in_flight(cluster, driver, extra):
    doomed = extra(2)
    process = driver.start("matrix", "-c", SLEEP.format(2), "--tf", "2.14.0,2.15.0", "--repeat", 6, "--json")
    scripts = wait_for(doomed.running)
    doomed.stop(signal.SIGKILL)
    done = finish(process)
    assert (done.code, done.verdicts) == (0, ["pass"] * 12), done.err
    assert Counter(run.id for run in stored(driver)) == Counter(run["id"] for run in done.runs)
    assert "was lost" in done.err and not any(map(is_alive, scripts))


@pytest.mark.slow
def test_timings_from_a_lost_node_are_never_topped_up_on_another(driver, extra):
    large = [extra(3), extra(3)]
    code = "import time\ndef track_nap():\n    time.sleep(1)\n    return 1"
    command = ("matrix", "-c", code, "--tf", "2.14.0", "--cpus", 3, "--gpus", "none", "--json")
    process = driver.start(*command)
    assert any("[1/3]" in line for line in process.stderr)
    next(node for node in large if node.images).stop(signal.SIGKILL)
    assert finish(process).refused(4, "was lost", "cannot be compared")
    assert len({run.place.node for run in stored(driver)}) == 1
    again = driver(*command)
    assert [(run["verdict"], run["reused"]) for run in again.runs] == [("pass", False)] * 3


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_ctrl_c_cancels_the_remote_work(cluster, driver, how):
    process = driver.start("matrix", "-c", SLEEP.format(50), "--tf", "2.14.0", "--repeat", 12)

    def scripts():
        return [pid for node in cluster.workers for pid in node.running()]

    wait_for(lambda: len(scripts()) >= 3)
    pids = scripts()
    process.send_signal(how)
    done = finish(process)
    assert done.code == 130 and "SIGTERM received" not in done.err
    wait_for(lambda: not scripts() and not any(map(is_alive, pids)), 10)
    assert stored(driver) == []


def test_a_worker_with_another_farm_is_refused(driver, extra, tmp_path):
    other = copy_farm(tmp_path / "other")
    (other / "farm/execution/cluster/remote.py").unlink()  # the same version, yet it could unpickle nothing
    extra(1, PYTHONPATH=other)
    assert driver("run", "-c", "pass", "--tf", "2.14.0").refused(4, "has farm", "install the same farm")


@pytest.mark.slow
def test_a_node_with_no_sandbox_gets_nothing_imported_and_hides_no_verdict(driver, extra, tmp_path):
    (tmp_path / "bwrap").symlink_to("/bin/false")
    extra(3, PATH=f"{tmp_path}:{driver.env['PATH']}")
    scripts = driver.script("pass", "own"), driver.script("'other'", "foreign", "imported = true")
    done = driver("matrix", *(f"-s{script}" for script in scripts), "--tf", "2.14.0", "--cpus", 3, "--json")
    assert done.verdicts == ["pass", "skip"] and done.runs[0]["runtime"] == "local-unsandboxed"

    code = f"{SLEEP.format(3)}\nimport sys\nassert sys.prefix == '/opt/farm'"
    driver("matrix", "-c", code, "--tf", "2.14.0", "--repeat", 7)
    with Store(driver.results) as store:
        (inline,) = (each for each in store.scenarios() if each.name.startswith("inline"))
        samples = current(store.results(inline.name, inline.digest))
    assert (len(samples), {sample.verdict for sample in samples}) == (7, {"pass", "fail"})


@pytest.mark.slow
def test_a_bisection_goes_wide_and_says_that_hosts_differ(driver):
    done = driver("bisect", "-c", f"{SLEEP.format(1)}\n{BROKEN_FROM_2_15}", "--tf", "2.12..", "--json")
    changes = [
        (t["before"], t["after"], t["change"]) for t in done.json["transitions"] if t["line"] == "main"
    ]
    assert changes == [("2.14.0", "2.15.0", "introduced")]
    assert any("2 kinds of host" in note for note in done.json["notes"])
    assert most_at_once(stored(driver)) >= 3


@pytest.mark.slow
def test_blame_needs_no_runtime_on_the_driver(driver):
    done = driver(
        "blame",
        "-c",
        "import tensorflow, dep\nassert dep.V < (2,)",
        "--good",
        "2.15.0",
        "--bad",
        "2.16.1",
        "--json",
    )
    assert [culprit["package"] for culprit in done.json["culprits"]] == ["dep"]


def test_saved_arrays_come_back_from_the_nodes(driver):
    code = "import tensorflow as tf\n" + saves("a.npy", "tf.V[1]")
    (change,) = driver("compare", "-c", code, "--tf", "2.14.0,2.15.0", "--json").json["differences"]
    assert (change["name"], change["max_abs"]) == ("a.npy", 1)


def test_triage(driver):
    log = "AssertionError: broken"
    report = f"### TensorFlow version\n2.15.0\n\n```python\n{BROKEN_FROM_2_15}\n```\n\n```\n{log}\n```\n"
    done = driver("triage", "-", "--tf", "2.14.0,2.15.0", stdin=report)
    assert done.code == 0 and "fails from TensorFlow 2.15.0" in done.out, done.out + done.err


@pytest.mark.slow
def test_a_run_that_one_node_cannot_build_is_tried_on_another(driver, extra):
    extra(4, http_proxy="http://127.0.0.1:1", no_proxy="")
    done = driver("matrix", "-c", SLEEP.format(1), "--tf", "2.14.0", "--repeat", 8, "--json")
    assert (done.code, done.verdicts) == (0, ["pass"] * 8)
    assert "failed a run: cannot get" in done.err and len(stored(driver)) == 8


def test_refusals(driver):
    run = ("run", "-c", "pass", "--tf", "2.14.0")
    assert driver(*run, "--cluster", "127.0.0.1:1").refused(4, "cannot reach the cluster", "refused")
    assert driver(*run, "--cluster", "local").refused(2, "HOST:PORT")
    assert driver(*run, "--gpus", "device=0").refused(2, "--gpu-type")


def test_without_ray_the_flag_says_how_to_install_it(farm, tmp_path):
    (tmp_path / "ray.py").write_text("raise ImportError")
    run = ("run", "-c", "pass", "--tf", "2.14.0")
    assert farm(*run, "--cluster", "127.0.0.1:1", PYTHONPATH=str(tmp_path)).refused(2, "repro-farm[ray]")
    assert farm(*run, PYTHONPATH=str(tmp_path)).code == 0


@pytest.mark.tensorflow
@pytest.mark.engine
@pytest.mark.slow
def test_real_tensorflow_in_a_workers_container(cluster, real_farm, extra, tmp_path):
    command = ("run", "--scenario", "cudnn_factory", "--tf", "2.14.0", "--json")
    (here,) = real_farm(*command).runs  # which also downloads what the namespace cannot
    cache = real_farm.cache if "FARM_CACHE" in real_farm.env else user_cache_path("farm")
    with Store(real_farm.results) as store:
        image = Image(store.lock(here["lock"]))
    node = extra(3, FARM_RUNTIME="docker")
    copy_layers(cache, node.cache, *(layer.key for layer in image.layers))
    own = {name: value for name, value in real_farm.env.items() if name.startswith("FARM_")}
    (there,) = cluster.driver(tmp_path / "driver", **own)(*command, "--cpus", 3).runs
    assert (there["verdict"], there["runtime"], there["signature"]) == ("fail", "docker", here["signature"])
    assert node.images == {image.key}

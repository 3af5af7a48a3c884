"""Passthrough and leasing, against stand-ins. None of this touches a real GPU."""

import ast
import itertools
import json
import os
import subprocess

import pytest

from farm.model.run import Gpu
from farm.sandbox.docker import gpu_request
from tests.support.driver import processes_named, wait_for
from tests.support.second_engine import DOCKERD, SecondEngine

USES_GPU = "import os, time, tensorflow as tf\ntf.Session()\n"
REQUIRE = 'gpu = "require"'


def test_a_gpu_run_gets_its_stack_and_records_the_gpu(gpu_farm):
    code = USES_GPU + "time.sleep(0.2); raise ValueError(os.environ['CUDA_VISIBLE_DEVICES'])"
    gpu_farm.env["STANDIN_GPUS"] = "2"
    run = gpu_farm.one(code, "--gpus", "device=1", tf="2.18.0")
    assert run["signature"]["text"] == f"ValueError: GPU-{gpu_farm.env['STANDIN_ID']}-1"
    assert (run["device"], run["cell"]["cuda"], run["peak_gpu_bytes"]) == ("gpu", "12.5", 1 << 30)
    assert run["gpu"] == {"name": "Stand-in T4", "driver": "570.124.06"}


def test_a_cpu_cell_sees_no_gpu(gpu_farm):
    run = gpu_farm.one("import os; assert os.environ['CUDA_VISIBLE_DEVICES'] == ''", tf="2.18.0")
    assert (run["verdict"], run["device"], run["cell"]["cuda"]) == ("pass", "cpu", None)


def test_a_silent_fallback_to_the_cpu_is_a_skip(gpu_farm):
    broken = gpu_farm.one("pass", header=REQUIRE + '\nenv = { BREAK_GPU = "1" }', tf="2.18.0")
    assert broken["verdict"] == "skip" and "Cannot assign a device" in broken["reason"]
    unused = gpu_farm.one("pass", header=REQUIRE, tf="2.18.0")
    assert unused["verdict"] == "skip" and "never loaded" in unused["reason"]


def test_an_old_driver_is_a_skip(gpu_farm):
    gpu_farm.env["STANDIN_DRIVER"] = "470.82.01"
    assert "driver 470.82.01 is too old" in gpu_farm.one("pass", header=REQUIRE, tf="2.18.0")["reason"]


def test_a_gpu_has_one_run_at_a_time_across_processes(gpu_farm):
    gpu_farm.env["STANDIN_GPUS"] = "2"
    code = (
        USES_GPU + "t = time.time(); time.sleep(0.4)\n"
        "raise ValueError(os.environ['CUDA_VISIBLE_DEVICES'][-1], t, time.time())"
    )
    scripts = [gpu_farm.script(f"{code}  # {n}", f"case{n}", REQUIRE) for n in range(2)]
    farms = [
        gpu_farm.start("matrix", "-s", s, "--tf", "2.18.0", "--repeat", "3", "-j", "3", "--json")
        for s in scripts
    ]
    spans = {}
    for process in farms:
        for run in json.loads(process.communicate(timeout=300)[0])["runs"]:
            gpu, *span = ast.literal_eval(run["reason"].removeprefix("ValueError: "))
            spans.setdefault(gpu, []).append(span)
    assert sorted(spans) == ["0", "1"] and sum(map(len, spans.values())) == 6
    for own in spans.values():
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(sorted(own)))


def test_cdi_is_used_where_the_engine_has_the_device(tmp_path):
    gpu = Gpu("GPU-abc", "T4", (7, 5), 1, "570")
    (tmp_path / "nvidia.yaml").write_text("devices:\n- name: GPU-abc\n")
    for info in ({"DiscoveredDevices": [{"ID": "nvidia.com/gpu=GPU-abc"}]}, {"CDISpecDirs": [str(tmp_path)]}):
        assert (gpu_request(gpu, info).driver, gpu_request(gpu, info).device_ids) == (
            "cdi",
            ["nvidia.com/gpu=GPU-abc"],
        )
    for info in ({}, {"DiscoveredDevices": None}, {"CDISpecDirs": ["/absent"]}):
        assert (gpu_request(gpu, info).driver, gpu_request(gpu, info).device_ids) == ("nvidia", ["GPU-abc"])


@pytest.fixture
def engine(farm):
    """A second engine, which gets the base image from the first."""
    if not DOCKERD:
        pytest.skip("a second engine needs root and dockerd")
    farm(
        "run",
        "-c",
        "pass",
        "--tf",
        "2.18.0",
        "--runtime",
        "docker",
        "--gpus",
        "none",
        FARM_RESULTS=f"{farm.folder}/x",
    )
    names = subprocess.check_output(
        ["docker", "images", "--format", "{{.Repository}}:{{.Tag}}"], text=True
    ).split()
    saved = subprocess.check_output(
        ["docker", "save", *(n for n in names if n.startswith(("farm/base", "debian:12")))]
    )
    engine, interfaces = SecondEngine(), set(os.listdir("/sys/class/net"))
    try:
        engine.start(hook=False)
        engine.docker("load", input=saved, check=True)
        farm.env |= {"DOCKER_HOST": engine.host, "FARM_RUNTIME": "docker"}
        yield engine
    finally:
        engine.remove()
    assert interfaces & {"docker0"} <= set(os.listdir("/sys/class/net"))


@pytest.mark.engine
@pytest.mark.slow
def test_a_real_engine_restarted_and_then_given_the_hook(gpu_farm, engine):
    missing = gpu_farm.one(USES_GPU, header=REQUIRE, tf="2.18.0")
    assert missing["verdict"] == "error" and "nvidia-ctk runtime configure" in missing["reason"]

    token = gpu_farm.env["STANDIN_ID"]
    slow = gpu_farm.script(f"import os; os.execv('/bin/sh', ['sh', '-c', 'sleep 50; : {token}'])", "slow")
    process = gpu_farm.start("run", "-s", slow, "--tf", "2.18.0", "--json")
    wait_for(lambda: processes_named(token))
    engine.stop()
    engine.start(hook=True)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)["runs"][0]["verdict"]) == (4, "error"), err

    assert gpu_farm.one(USES_GPU, header=REQUIRE, tf="2.18.0")["verdict"] == "pass"
    asked = engine.hook_log.read_text().split()
    assert asked == [f"NVIDIA_VISIBLE_DEVICES=GPU-{token}-0", "NVIDIA_DRIVER_CAPABILITIES=compute,utility"]

    remote = gpu_farm(
        "run", "-c", "import tensorflow", "--tf", "2.18.0", "--json", DOCKER_HOST=engine.tcp_host
    )
    assert remote.verdicts == ["pass"] and "baked images" in remote.err
    assert engine.hook_log.read_text().split() == asked
    assert engine.docker("ps", "-aq").stdout == b""

"""Passthrough and leasing, against stand-ins. None of this touches a real GPU."""

import ast
import itertools
import json
import os
import secrets
import shutil
import subprocess

import pytest

from farm.model.run import Gpu
from farm.sandbox.docker import gpu_request
from farm.sandbox.gpus import lease
from farm.system.control import Control
from tests.support.driver import processes_named, wait_for
from tests.support.nvidia import DRIVER, NVML, as_if_installed, write_cdi_spec
from tests.support.second_engine import DOCKERD, SecondEngine

USES_GPU = "import os, time, tensorflow as tf\ntf.Session()\n"
REQUIRE = 'gpu = "require"'


def test_a_gpu_run_gets_its_stack_and_records_the_gpu(gpu_farm):
    code = USES_GPU + "time.sleep(0.2); raise ValueError(os.environ['CUDA_VISIBLE_DEVICES'])"
    gpu_farm.env |= {"STANDIN_GPUS": "2"}
    run = gpu_farm.one(code, "--gpus", "device=1", tf="2.18.0")
    assert run["signature"]["text"] == f"ValueError: GPU-{gpu_farm.env['STANDIN_ID']}-1"
    assert (run["device"], run["cell"]["cuda"], run["peak_gpu_bytes"]) == ("gpu", "12.5", 256 << 20)
    assert run["gpu"] == {"name": "Stand-in T4", "driver": "570.124.06"}


def test_a_cpu_cell_sees_no_gpu(gpu_farm):
    run = gpu_farm.one("import os; assert os.environ['CUDA_VISIBLE_DEVICES'] == ''", tf="2.18.0")
    assert (run["verdict"], run["device"], run["cell"]["cuda"]) == ("pass", "cpu", None)


def test_a_run_is_on_the_gpu_only_if_the_script_used_it(gpu_farm):
    scripts = {
        "pass": "never loaded",
        "import tensorflow as tf; assert tf.list_physical_devices()": "never used",
        "import os; os.environ['CUDA_VISIBLE_DEVICES'] = '-1'\n" + USES_GPU: "hid the GPU",
        USES_GPU: "",
    }
    flags = [f"--scenario={gpu_farm.script(code, f's{n}', REQUIRE)}" for n, code in enumerate(scripts)]
    done = gpu_farm("matrix", *flags, "--tf", "2.18.0", "--json")
    assert done.verdicts == ["skip", "skip", "skip", "pass"]
    assert all(words in run["reason"] for run, words in zip(done.runs, scripts.values(), strict=True))


def test_a_script_that_names_another_hosts_gpu_gets_the_reserved_one(gpu_farm):
    run = gpu_farm.one(
        "import os; os.environ['CUDA_VISIBLE_DEVICES'] = '1'\n" + USES_GPU, header=REQUIRE, tf="2.18.0"
    )
    assert run["verdict"] == "pass" and "asked for GPU 1" in run["notes"][0]


def test_a_scripts_xla_flags_keep_the_way_to_libdevice(gpu_farm):
    code = (
        USES_GPU + "first = os.environ['XLA_FLAGS']; os.environ['XLA_FLAGS'] = '--own'\n"
        "raise ValueError(first + '|' + os.environ['XLA_FLAGS'])"
    )
    run = gpu_farm.one(code, header=REQUIRE + '\nenv = { XLA_FLAGS = "--given" }', tf="2.18.0")
    folder = "--xla_gpu_cuda_data_dir=cuda"  # a reason gives only the last part of a path
    assert run["reason"] == f"ValueError: {folder} --given|{folder} --own"


@pytest.mark.slow
def test_a_stack_whose_plain_ops_fail_gives_no_verdict_on_the_release(gpu_farm):
    convolves = gpu_farm.script(USES_GPU + "tf.Session().run(tf.conv2d())", "convolves", REQUIRE)
    avoids = gpu_farm.script(USES_GPU, "avoids", REQUIRE)
    done = gpu_farm("matrix", "-s", convolves, "-s", avoids, "--tf", "2.18.0,2.18.1,2.18.2", "--json")
    assert done.verdicts == ["pass", "skip", "skip", "pass", "pass", "skip"]
    assert "a convolution failed" in done.runs[1]["reason"] and "INVALID_PTX" in done.runs[2]["reason"]
    chosen = gpu_farm("run", "-s", convolves, "--tf", "2.18.1", "--cudnn", "9.19", "--json").runs[0]
    assert chosen["verdict"] == "fail" and "a convolution failed" in chosen["notes"][0]


def test_kernels_are_compiled_once_and_no_script_can_change_them(gpu_farm):
    code = (
        USES_GPU
        + """
import contextlib, glob, io
with contextlib.redirect_stdout(io.StringIO()) as said:
    for op in tf.matmul(), tf.conv2d(), tf.exp(0):
        tf.Session().run(op)
assert not said.getvalue()
own, kept = (glob.glob(folder + "/*") for folder in (os.environ["CUDA_CACHE_PATH"], "/mnt/farm/kernels"))
assert len(kept) == 3 and {open(path).read() for path in own} == {"compiled"}
for path in own + kept:
    with contextlib.suppress(OSError), open(path, "w") as file:
        file.write("spoiled")
"""
    )
    command = (
        "run",
        "-s",
        gpu_farm.script(code, header=REQUIRE),
        "--tf",
        "2.18.0",
        "--json",
        "--rerun",
        "-v",
    )
    gpu_farm.env["STANDIN_DRIVER"] = f"571.{os.getpid()}"  # a kind of GPU that the cache has not seen
    first, second = gpu_farm(*command), gpu_farm(*command)
    assert first.verdicts + second.verdicts == ["pass", "pass"]
    assert (first.err.count("trying "), second.err.count("trying ")) == (3, 0)


def test_a_sandbox_with_no_driver_is_a_skip_that_doctor_explains(gpu_farm, nvidia, tmp_path):
    shutil.copy(nvidia[0] / NVML, tmp_path)
    gpu_farm.env["LD_LIBRARY_PATH"] = str(tmp_path)
    run = gpu_farm.one(USES_GPU, header=REQUIRE, tf="2.18.0")
    assert run["verdict"] == "skip" and "libcuda.so.1" in run["reason"]
    (check,) = (check for check in gpu_farm("doctor", "--json").json["checks"] if check["name"] == "toolkit")
    assert check["status"] == "fail" and "ldconfig" in check["remedy"]


@pytest.mark.parametrize(
    ("host", "choice", "expected"),
    [
        ({"STANDIN_GPUS": "3", "CUDA_VISIBLE_DEVICES": "2"}, "auto", "GPU-x-2"),
        ({"STANDIN_GPUS": "3", "CUDA_VISIBLE_DEVICES": "GPU-x-1"}, "1", "GPU-x-1"),
        ({"STANDIN_GPUS": "3", "CUDA_VISIBLE_DEVICES": ""}, "auto", None),
        ({"STANDIN_GPUS": "2", "STANDIN_FORBIDDEN": "0"}, "auto", "GPU-x-1"),
        ({"STANDIN_FORBIDDEN": "0"}, "auto", None),
        ({"STANDIN_MIG": "2"}, "auto", "MIG-x-0"),
        ({"STANDIN_MIG": "2"}, "MIG-x-1", "MIG-x-1"),
    ],
)
def test_which_gpu_a_run_gets(gpu_farm, host, choice, expected):
    gpu_farm.env |= {**host, "STANDIN_ID": "x"}
    code = "import os; raise SystemExit('got ' + os.environ['CUDA_VISIBLE_DEVICES'] + '.')"
    done = gpu_farm(
        "run", "-s", gpu_farm.script(code, header='gpu = "prefer"'), "--tf", "2.18.0", "--gpus", choice
    )
    assert f"got {expected or ''}." in done.out
    assert ("GPU 0 is left out" in done.err) == ("STANDIN_FORBIDDEN" in host)


def test_the_device_nodes_are_made_before_a_sandbox_needs_them(tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-modprobe"
    tool.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with lease([Gpu(f"GPU-{tmp_path.name}", "T4", (7, 5), 1, "570")], Control()):
        assert (tmp_path / "asked").exists() != os.path.exists("/dev/nvidia-uvm")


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


@pytest.mark.hosts
@pytest.mark.slow
@pytest.mark.parametrize(
    "sandboxed_farm",
    [runtime + who for runtime in ("local", "podman", "apptainer") for who in ("", " without root")],
    indirect=True,
)
def test_each_sandbox_passes_the_hosts_driver_through(sandboxed_farm, nvidia):
    farm, folder, name = sandboxed_farm, sandboxed_farm.folder, secrets.token_hex(4)
    shutil.copy(nvidia[0] / "libnvidia-ml.so.1", folder)
    driver = shutil.copy(nvidia[0] / DRIVER, folder)
    farm.env |= {"FARM_INDEX": nvidia[1].url, "LD_LIBRARY_PATH": str(folder), "STANDIN_ID": name}

    def toolkit():
        return next(check for check in farm("doctor", "--json").json["checks"] if check["name"] == "toolkit")

    remedy = "cdi generate" if farm.env["FARM_RUNTIME"] == "podman" else "ldconfig -p"
    assert remedy in toolkit()["remedy"]
    if farm.env["FARM_RUNTIME"] == "podman":
        write_cdi_spec(folder / ".config/containers/cdi", driver, f"GPU-{name}-0")
    else:
        farm.prefix, farm.preloaded = [*as_if_installed(driver), *farm.prefix], None
    assert toolkit()["status"] == "ok", toolkit()
    code = USES_GPU + "tf.Session().run(tf.matmul()); assert len(os.listdir('/mnt/farm/kernels')) == 3"
    run = farm.one(code, header=REQUIRE, tf="2.18.0")
    assert (run["verdict"], run["device"]) == ("pass", "gpu"), run["reason"]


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

    for how in ([], ["--bake"]):
        run = gpu_farm.one(USES_GPU, "--rerun", *how, header=REQUIRE, tf="2.18.0")
        assert run["verdict"] == "pass", run["reason"]
    asked = engine.hook_log.read_text().split()
    assert set(asked) == {
        f"NVIDIA_VISIBLE_DEVICES=GPU-{token}-0",
        "NVIDIA_DRIVER_CAPABILITIES=compute,utility",
    }

    remote = gpu_farm(
        "run", "-c", "import tensorflow", "--tf", "2.18.0", "--json", DOCKER_HOST=engine.tcp_host
    )
    assert remote.verdicts == ["pass"] and "baked images" in remote.err
    assert engine.hook_log.read_text().split() == asked
    assert engine.docker("ps", "-aq").stdout == b""

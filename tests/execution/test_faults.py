"""When the index, the engine, the disk or farm itself fails: an error, never a verdict, and nothing lost."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from tests.support.driver import containers_of, processes_named, wait_for
from tests.support.toy_index import add_history


@pytest.fixture
def farm_on(fresh_farm, own_index):
    add_history(own_index)
    fresh_farm.env |= {"UV_HTTP_TIMEOUT": "1", "UV_HTTP_RETRIES": "1"}
    return fresh_farm


@pytest.mark.parametrize(
    ("path", "fault", "words"),
    [
        ("/simple/tensorflow", 503, "503"),
        ("/simple/dep", 429, "429"),
        ("/simple/dep", 401, "uv failed"),
        ("/simple/dep", "stall", "uv failed"),
        ("/files/", "corrupt", "wrong hash"),
    ],
)
@pytest.mark.slow
def test_a_failing_index_is_an_error_that_is_not_remembered(farm_on, own_index, path, fault, words):
    own_index.fault = lambda asked: fault if asked.startswith(path) else None
    done = farm_on("run", "-c", "import tensorflow", "--tf", "2.14.0")
    assert done.code == 4 and words in done.out + done.err and "Traceback" not in done.err
    assert len(own_index.requests) < 40
    own_index.fault = None
    assert farm_on("run", "-c", "import tensorflow", "--tf", "2.14.0", "--json").verdicts == ["pass"]


def test_a_download_that_fails_at_first_is_retried(farm_on, own_index):
    farm_on("images", "dockerfile", "--tf", "2.14.0")  # resolves, and downloads no wheel
    faults = ["stall", 429, "corrupt"]
    own_index.fault = lambda path: faults.pop() if faults and "tensorflow-" in path else None
    assert (farm_on.one("import tensorflow")["verdict"], faults) == ("pass", [])


def test_a_password_stays_out_of_messages_and_the_store(farm_on, own_index):
    farm_on.env["FARM_INDEX"] = own_index.url.replace("://", "://me:hunter2@")
    own_index.fault = lambda path: 503 if "dep" in path else None
    failed = farm_on("run", "-c", "pass", "--tf", "2.14.0")
    own_index.fault = None
    assert farm_on.one("pass")["verdict"] == "pass"
    stored = b"".join(path.read_bytes() for path in farm_on.results.rglob("*") if path.is_file())
    assert "hunter2" not in failed.out + failed.err and b"hunter2" not in stored


@pytest.mark.parametrize("runtime", ["auto", "docker"])
def test_a_stopped_engine(farm, runtime):
    done = farm(
        "run",
        "-c",
        "pass",
        "--tf",
        "2.14.0",
        "--runtime",
        runtime,
        DOCKER_HOST=f"unix://{farm.folder}/no.sock",
    )
    assert done.refused(4, "does not answer", "--runtime local")


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
@pytest.mark.parametrize("variable", ["FARM_CACHE", "FARM_RESULTS"])
def test_a_full_disk(farm_on, own_index, tmp_path, variable):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g", "tmpfs", disk], check=True)
    try:
        if variable == "FARM_CACHE":
            subprocess.run(["cp", "-a", f"{farm_on.cache}/.", disk], check=True)
        farm_on.env[variable] = str(disk)
        assert farm_on.one("pass", tf="2.13.0")["verdict"] == "pass"
        used = shutil.disk_usage(disk).used
        subprocess.run(["mount", "-o", f"remount,size={used + 8192}", disk], check=True)
        done = farm_on("run", "-c", "import tensorflow", "--tf", "2.14.0")
        assert done.code == 4 and "disk" in done.out + done.err and "Traceback" not in done.err
        subprocess.run(["mount", "-o", "remount,size=1g", disk], check=True)
        assert farm_on.one("import tensorflow")["verdict"] == "pass"
        assert farm_on.one("pass", tf="2.13.0")["reused"]
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_damaged_layer_is_rebuilt_and_gives_no_verdict(farm_on):
    farm_on.one("import tensorflow")
    (module,) = farm_on.cache.glob("layers/dep-*/files/site/dep/__init__.py")
    module.write_text("raise ImportError")
    done = farm_on("run", "-c", "import dep; dep.V", "--tf", "2.14.0", "--json")
    assert done.verdicts == ["pass"] and "damaged" in done.err


def test_a_cache_too_small_evicts_in_mid_job_and_serves_several_farms(fresh_farm, own_index):
    add_history(own_index, lambda version: {"tensorflow/blob": version.encode() * (3 << 20)})
    (python,) = fresh_farm.cache.glob("layers/python-*/entry.json")
    limit = json.loads(python.read_text())["size"] + (70 << 20)
    fresh_farm.env["FARM_CACHE_SIZE"] = str(limit)
    code = "import tensorflow as tf\nassert open(tf.__path__[0] + '/blob').read(6) == tf.__version__ < '2.17'"
    script = fresh_farm.script(code)
    farms = [fresh_farm.start("matrix", "-s", script, "--tf", "2.15..", "--json") for _ in range(2)]
    for process in farms:
        out, err = process.communicate(timeout=300)
        assert [run["verdict"] for run in json.loads(out)["runs"]] == ["pass"] * 3 + ["fail"] * 2, err
    on_disk = int(subprocess.check_output(["du", "-sB1", fresh_farm.cache / "layers"]).split()[0])
    assert on_disk <= limit + (1 << 20)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_job_leaves_nothing_and_carries_on(any_farm, ending):
    token = os.urandom(8).hex()
    quick = any_farm.script("pass", "quick")
    slow = any_farm.script(f"import os; os.execv('/bin/sh', ['sh', '-c', 'sleep 50; : {token}'])", "slow")
    process = any_farm.start("matrix", "-s", quick, "-s", slow, "--tf", "2.14.0")
    assert any("quick on 2.14.0: pass" in line for line in process.stderr)
    wait_for(lambda: processes_named(token))
    process.send_signal(ending)
    process.communicate(timeout=20)
    assert process.returncode == (130 if ending == signal.SIGINT else -ending)
    wait_for(lambda: not processes_named(token), 20)
    if any_farm.env["FARM_RUNTIME"] == "docker":
        wait_for(lambda: not containers_of(process), 20)
    assert any_farm("run", "-s", quick, "--tf", "2.14.0", "--json").runs[0]["reused"]
    assert "slow" not in any_farm("export", "--format", "csv").out


def test_a_wheel_that_was_fetched_early_gets_no_more_tries(farm_on, own_index):
    own_index.fault = lambda path: "corrupt" if "tensorflow-2.14.0" in path else None
    farm_on("images", "dockerfile", "--tf", "2.14.0")
    resolving = sum("tensorflow-2.14.0" in path for path in own_index.requests)
    shutil.rmtree(farm_on.cache / "uv")
    for memo in (farm_on.cache / "catalog").iterdir():
        if b'"cutoff"' in memo.read_bytes():
            memo.unlink()
    own_index.requests.clear()
    assert farm_on.one("import tensorflow")["verdict"] == "error"
    assert sum("tensorflow-2.14.0" in path for path in own_index.requests) == resolving + 4

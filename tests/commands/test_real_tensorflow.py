"""Real TensorFlow in the real engine, from the checkout and from an installed copy."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from farm.config.settings import load_settings
from farm.store.database import Store

pytestmark = [pytest.mark.engine, pytest.mark.tensorflow]
ROOT = Path(__file__).parents[2]
FOUNDING = [
    f"--scenario={name}" for name in ("cudnn_factory", "quantized_conv2d", "resize_oom", "dataset_conv2d")
]


def seen(done):
    return [(run["verdict"], run["signature"] and run["signature"]["kind"]) for run in done.runs]


def test_the_founding_reports(real_farm):
    assert seen(real_farm("matrix", *FOUNDING, "--tf", "2.14.0,2.16.1", "--json")) == [
        *(("fail", "output"), ("pass", None)),
        *(("fail", "crash"),) * 2,
        *(("fail", "oom"),) * 2,
        *(("skip", None),) * 2,
    ]


@pytest.mark.slow
def test_no_speed_up_changes_a_verdict(real_farm, tmp_path):
    """The same lock, installed whole by uv into a plain venv, ends each script the same way."""
    scripts = [ROOT / "scenarios" / f"{name}.py" for name in ("cudnn_factory", "quantized_conv2d")]
    runs = real_farm(
        "matrix", *(f"--scenario={script}" for script in scripts), "--tf", "2.14.0", "--json"
    ).runs
    with Store(real_farm.results) as store:
        lock = store.lock(runs[0]["lock"])
    pins = [f"{file.name}=={file.version}" for file in lock.having("dependency", "subject")]
    python = next(load_settings().cache.glob(f"layers/python-{lock.cell.python}.*/files/prefix/bin/python"))
    uv("venv", "--python", python, tmp_path / "venv")
    uv("pip", "install", "--no-deps", "--no-cache", "--python", tmp_path / "venv", *pins)
    for script, run in zip(scripts, runs, strict=True):
        plain = subprocess.run([tmp_path / "venv/bin/python", script], capture_output=True, text=True)
        assert plain.returncode == (-run["signal"] if run["signal"] else run["exit_code"])
        assert run["signature"]["text"].rpartition(".cc: ")[2] in plain.stderr
    shutil.rmtree(tmp_path / "venv")


def uv(*arguments):
    subprocess.run([find_uv_bin(), "-q", *arguments], check=True, env={"UV_SYSTEM_CERTS": "1", **os.environ})


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_an_installed_copy_runs_the_shipped_scenarios(real_farm, tmp_path, source, monkeypatch):
    if source == "wheel":
        uv("build", "--out-dir", tmp_path, ROOT)  # by way of the source package
    wanted = next(tmp_path.glob("*.whl")) if source == "wheel" else f"repro-farm @ git+{ROOT.as_uri()}"
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", "-c", ROOT / "requirements.txt", wanted)
    monkeypatch.setattr("tests.support.driver.PROGRAM", str(tmp_path / "venv/bin/farm"))
    done = real_farm("matrix", "-s", "cudnn_factory", "-s", "dataset_conv2d", "--tf", "2.14.0", "--json")
    assert done.verdicts == ["fail", "skip"] and (real_farm.results / "site/index.html").exists()
    assert "CUDA" in real_farm("images", "dockerfile", "--tf", "2.14.0", "--cuda", "auto").out


@pytest.mark.slow
def test_the_old_stacks_resolve_on_conda_forge(real_farm):
    text = real_farm("images", "dockerfile", "--tf", "2.0.0", "--cuda", "auto").out
    assert all(part in text for part in ("tensorflow-gpu==2.0.0", "cudatoolkit-10.0.130", "cudnn-7.6.5.32"))


@pytest.mark.slow
@pytest.mark.parametrize("release", ["2.13.1", "2.21.0"])
def test_every_benchmark_of_the_shipped_suite_has_a_value(real_farm, release):
    answer = real_farm("bench", "tf_bench", "--tf", release, "--json").json
    assert (answer["conclusion"], answer["gaps"], len(answer["benchmarks"])) == ("measured", [], 22)
    assert all(each["values"][release] > 0 for each in answer["benchmarks"])


@pytest.mark.slow
def test_a_fix_in_keras_is_credited_to_its_own_release(real_farm):
    code = "import keras\nkeras.ops.logspace(0.0, 2.0, keras.ops.array(3, dtype='int32'))"
    done = real_farm("bisect", "-c", code, "--tf", "2.16.1,2.17.0", "--explain")
    assert done.out.startswith("A Keras bug: it is fixed in Keras 3.4.0.")

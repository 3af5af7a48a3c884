"""The matrix, from selectors to the page."""

import json
import subprocess
import sys

import pytest

WINDOW = "import tensorflow\nassert not (2, 14) <= tensorflow.V < (2, 17), 'in the window'"
RUN_KEYS = """id scenario lock device verdict reason cell signature exit_code signal
wall_s cpu_s peak_rss_bytes metrics reused"""


def test_a_matrix_runs_is_stored_and_is_reused(any_farm):
    command = ("matrix", "--scenario", any_farm.script(WINDOW, "my case"), "--tf", "2.13,2.14.0,latest")
    first = any_farm(*command, "--json")
    assert (first.code, first.json["schema"], first.verdicts) == (0, 1, ["pass", "fail", "pass"])
    assert set(RUN_KEYS.split()) <= set(first.runs[0])
    cell = {"tensorflow": "2.13.1", "python": "3.11", "cuda": None, "cudnn": None, "with": {}, "as_of": None}
    assert cell.items() <= first.runs[0]["cell"].items()
    assert "my case" in (any_farm.results / "site" / "index.html").read_text()

    again = any_farm(*command, "--json", "--repeat", "2")
    assert [run["reused"] for run in again.runs] == [True, False] * 3
    assert [run["id"] for run in again.runs[::2]] == [run["id"] for run in first.runs]
    checked = any_farm(*command, "--check")
    assert (
        checked.code == 1 and "AssertionError: in the window" in checked.out and "(3 reused)" in checked.out
    )


def test_what_makes_a_run_stale_and_what_does_not(farm):
    first = farm.one("print('hello')")
    matched = farm.one("print('hello')", "--match", "hel+o")
    assert (matched["id"], matched["verdict"]) == (first["id"], "fail")
    assert not farm.one("print('hello')", "--rerun")["reused"]
    assert not farm.one("print('hello')", "--memory", "1g")["reused"]
    assert farm.one("print('hello')", "--memory", "1 GiB")["reused"]
    assert not farm.one("print('hello!')")["reused"]


def test_skips_have_reasons_and_are_stored_once(farm):
    gpu = farm.script("pass", "gpu", 'gpu = "require"')
    old = farm.script("pass", "old", 'applies = { tensorflow = "<2" }')
    for _ in range(2):
        done = farm("matrix", "-s", gpu, "-s", old, "--tf", "2.14.0", "--gpus", "none", "--json", "--check")
    assert (done.code, [run["reason"] for run in done.runs]) == (
        3,
        ["needs a GPU", "applies only to tensorflow <2"],
    )
    assert done.runs[0]["wall_s"] is None
    assert len(farm("export", "--format", "csv").out.splitlines()) == 3


def test_a_header_gives_files_and_variables(farm):
    (farm.folder / "data").mkdir()
    (farm.folder / "data" / "rows.csv").write_text("1,2")
    code = "import os\nassert (open('data/rows.csv').read(), os.environ['LEVEL']) == ('1,2', '3')"
    assert farm.one(code, header='files = ["data/rows.csv"]\nenv = { LEVEL = 3 }')["verdict"] == "pass"


def test_run_shows_output_as_text(farm):
    done = farm("run", "-c", r"print('\x1b[2Jshown')", "--tf", "2.14.0")
    assert "shown" in done.out and "\x1b" not in done.out + done.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--scenario", "cudnn_factroy"], "did you mean cudnn_factory"),
        (["-c", "pass", "--tf", "2.14.7"], "did you mean 2.14.0"),
        (["-c", "pass", "--tf", "2.14", "--with", "nosuch=1"], "nosuch"),
        (["-c", "pass", "--tf", "2.14", "--python", "2.7"], "Python has no release"),
        (["-c", "pass", "--match", "(open"], "not a regular expression"),
        (["-c", "pass", "--memory", "lots"], "--memory"),
        (["-c", "pass", "--tf", "..", "--as-of", "2024-01-01..2024-02-01"], "--yes"),
    ],
)
def test_bad_input_gets_one_line(farm, flags, words):
    done = farm("matrix", *flags)
    assert done.refused(2, words) and len(done.err.splitlines()) == 1 and not done.out


def test_listings(farm):
    versions = farm("versions", "--tf", "2.16", "--json").json["versions"]
    assert versions == [
        {"version": "2.16.2", "date": "2023-08-10", "python": "3.11", "cuda": "12.3", "cudnn": "8.9.7.29"}
    ]
    assert "quantized_conv2d" in farm("scenarios").out


def test_the_python_api_gives_the_same_and_a_typed_frame(farm):
    code = f"""
import farm, json
found = farm.matrix(scenario={str(farm.script(WINDOW))!r}, tf=["2.14.0", "2.18.0"], memory="1g")
frame = farm.results()
print(json.dumps([found, str(frame.tensorflow.max()), str(frame.wall_s.dtype), list(frame.id)]))
"""
    out = subprocess.run(
        [sys.executable, "-c", code], cwd=farm.folder, env=farm.env, stdout=subprocess.PIPE, check=True
    )
    found, newest, dtype, ids = json.loads(out.stdout)
    assert [run["verdict"] for run in found["runs"]] == ["fail", "pass"]
    assert (newest, dtype, sorted(ids)) == ("2.18.0", "float64", sorted(run["id"] for run in found["runs"]))


def test_help_is_light_and_has_examples(farm):
    from typer.main import get_command

    from farm.cli.app import app

    root = get_command(app)
    commands = [root, *root.commands.values(), *root.commands["images"].commands.values()]
    assert [command.name for command in commands if "Example" not in command.help] == []
    imported = farm("--help", PYTHONPROFILEIMPORTTIME="1").err
    heavy = (
        "pandas",
        "matplotlib",
        "docker",
        "requests",
        "numpy",
        "farm.config.settings",
        "farm.store",
        "farm.commands",
    )
    assert [name for name in heavy if name in imported] == []
    assert farm("--version").out.startswith("farm 0.")


def test_a_shell_has_the_cell_and_the_scenario(any_farm):
    script = any_farm.script(
        "import tensorflow; print('on', tensorflow.__version__)",
        header='reported = { tensorflow = "2.13.0" }',
    )
    done = any_farm("shell", "--scenario", script, stdin="python scenario.py; exit 7\n")
    assert (done.code, done.out.strip()) == (7, "on 2.13.0"), done.err


def test_doctor_tries_things_and_gives_remedies(any_farm):
    checks = {check["name"]: check for check in any_farm("doctor", "--json").json["checks"]}
    assert [name for name, check in checks.items() if check["status"] == "fail"] == []
    assert checks["sandbox"]["status"] == checks["index"]["status"] == "ok"
    done = any_farm("doctor", "--runtime", "docker", DOCKER_HOST=f"unix://{any_farm.folder}/absent.sock")
    assert done.code == 4 and "remedy: start it" in done.out

"""farm results, and publishing only some of them."""

import os
import pty
import subprocess

import pytest

from tests.support.driver import PROGRAM

CODE = "import tensorflow as tf\nprint('a secret of', {!r})\nassert tf.V < (2, 16), 'too new'"


@pytest.fixture
def used(farm):
    for name in ("kept", "private"):
        assert farm("bisect", farm.script(CODE.format(name), name), "--tf", "2.14..2.17").code == 0
    assert farm("matrix", "kept.py", "private.py", "--tf", "2.13.0").code == 0
    return farm


def names(farm):
    return [each["name"] for each in farm("results", "list", "--json").json["scenarios"]]


def files_with(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_answers_and_logs_are_shown_again_with_nothing_run(used):
    first = used("bisect", "kept.py", "--tf", "2.14..2.17")
    used.env["FARM_INDEX"] = "http://127.0.0.1:9/simple"
    assert first.out.startswith(used("results", "show", "kept.py").out)
    assert used("results", "show", "kept", "--markdown").out.startswith("**")
    assert "too new" in used("results", "show", "kept", "--log", "2.16.1").out
    run = used("results", "show", "kept", "--json").json["points"][0]["runs"][0]
    assert "a secret of kept" in used("results", "show", run).out
    (kept, _) = used("results", "list", "--json").json["scenarios"]
    assert kept["runs"] > 5 and kept["last_run"] and "introduced in 2.16.1" in used("results", "list").out
    assert used("results", "show", "kpet").refused(2, "did you mean kept?")


def test_an_answer_that_is_shown_again_hides_the_addresses_of_the_settings(farm):
    script = farm.script("import tensorflow as tf\nassert tf.V < (2, 16), 'ask wheels.corp.example'")
    assert "corp.example" in farm("bisect", script, "--tf", "2.15.0,2.16.1").out
    (farm.folder / "farm.toml").write_text('extra_index = "https://wheels.corp.example/simple"')
    comment = farm("results", "show", script, "--markdown").out
    assert "ask INDEX" in comment and "corp.example" not in comment


def test_forget_asks_first(used):
    assert used("results", "forget", "private").refused(2, "--yes")
    for reply, left in ((b"n\n", ["kept", "private"]), (b"y\n", ["kept"])):
        ours, theirs = pty.openpty()
        os.write(ours, reply)
        command = [PROGRAM, "results", "forget", "private"]
        subprocess.run(command, cwd=used.folder, env=used.env, stdin=theirs, capture_output=True, check=True)
        os.close(ours), os.close(theirs)
        assert names(used) == left


def test_a_forgotten_scenario_leaves_the_store_and_every_site_and_no_file_of_the_user_does(used):
    used("report", "--out", "public")
    notes = used.results / "site/private/notes.txt"
    notes.write_text("mine")
    assert used("results", "forget", "private.py", "--yes").code == 0
    assert used("report", "--out", "public").code == 0
    assert [path.name for path in notes.parent.iterdir()] == ["notes.txt"] and (
        used.folder / "private.py"
    ).exists()
    assert not files_with(used.results / "site", "private") and not files_with(
        used.folder / "public", "private"
    )
    assert not (used.folder / "public/private").exists()
    assert {run["scenario"] for run in used("export", "-f", "json").runs} == {"kept"}
    notes.unlink()
    again = used("run", "private.py", "--tf", "2.16.1", "--json")
    assert not again.runs[0]["reused"] and "not updated" not in again.err


def test_one_search_is_forgotten_with_the_runs_that_only_it_used(used):
    used("bisect", "kept.py", "--tf", "2.17..")
    newest, first = (
        each["id"] for each in used("results", "list", "kept", "--json").json["scenarios"][0]["searches"]
    )
    done = used("results", "forget", "kept", "--search", first, "--yes")
    versions = {run["cell"]["version"] for run in used("export", "-f", "json", "-s", "kept").runs}
    assert (versions, done.err) == ({"2.13.0", "2.17.0", "2.18.0"}, "")
    assert not list(used.results.glob(f"site/kept/bisection-{first}.*"))
    assert used("results", "show", "kept", "--search", first).refused(2, f"choose from {newest}")


def test_publish_lists_what_becomes_public_and_can_leave_scenarios_out(used):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=used.folder, capture_output=True, text=True).stdout

    git("init", "-q")
    assert "private: " in used("publish", "--dry-run").out and not git("branch", "--list", "gh-pages")
    done = used("publish", "--scenario", "kept")
    assert "kept: " in done.out and "private" not in done.out
    assert git("grep", "-l", "kept", "gh-pages") and not git("grep", "-l", "private", "gh-pages")
    assert names(used) == ["kept", "private"] and (used.results / "site/private/index.html").exists()
    for name in ("kept", "private"):
        used("results", "forget", name, "--yes")
    assert used("publish").code == 0 and not git("grep", "-l", "secret", "gh-pages")

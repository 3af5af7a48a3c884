"""farm import and farm triage as a user runs them. The toy `tensorflow` goes from 2.12.0 to 2.18.0."""

import pytest

from tests.triage.reading.reading import REPORTS

ERROR = "ValueError: the shape is not allowed"
RAISE = 'raise ValueError("the shape is not allowed")'


def report(code, *, version="2.14.0", says="", log=ERROR):
    return (
        f"### TensorFlow version\n\n{version}\n\n### Current behavior?\n\n{says}\n\n"
        f"### Standalone code to reproduce the issue\n\n```shell\nimport tensorflow as tf\n{code}\n```\n\n"
        f"### Relevant log output\n\n```shell\n{log}\n```\n"
    )


def test_import_tells_what_it_did_and_runs_nothing(farm):
    text = report("open('ran', 'w')\nnp.ones(1)", version="2.13.0-dev20230208")
    done = farm("import", "-", "--out", "new/repro.py", stdin=text)

    assert done.code == 0
    for words in (
        "TensorFlow 2.13.0",
        "the shape is not allowed",
        "added `import numpy as np`",
        "dev20230208",
    ):
        assert words in done.out
    assert "# imported = true" in (farm.folder / "new/repro.py").read_text()
    assert [path.name for path in farm.folder.iterdir()] == ["new"]


def test_import_overwrites_only_when_forced_and_only_with_a_scenario(farm):
    out = farm.script("mine")
    assert farm("import", REPORTS / "hang.md", "--out", out).refused(2, "exists", "--force")
    assert farm("import", REPORTS / "colab_only.md", "--out", out, "--force").refused(2, "no reproducer")
    assert farm("import", out, "--out", out, "--force").refused(2, "the report itself")
    assert out.read_text() == "mine\n"

    done = farm("import", REPORTS / "hang.md", "--out", out, "--force", "--json")
    assert done.json["symptom"] == [{"kind": "timeout", "match": None}]
    assert "FIFOQueue" in out.read_text()


@pytest.mark.parametrize(("says", "runs"), [("It fails.", 3), ("It fails sometimes.", 28)])
@pytest.mark.slow
def test_a_fix_needs_many_passes_only_if_the_symptom_may_be_flaky(farm, says, runs):
    text = report(f"if tf.V < (2, 16):\n    {RAISE}", says=says)
    [found] = farm("triage", "-", "--json", stdin=text).json["reports"]
    assert (found["can_close"], found["reason"].endswith(f"passes in {runs} runs")) == (True, True)
    assert ("--repeat 28" in found["comment"]) == (runs == 3)


@pytest.mark.slow
def test_a_folder_is_triaged_into_comments_and_a_table(farm):
    crash = "import os\nif tf.V < (2, 16):\n    os.abort()\nraise ValueError('the size must be positive')"
    texts = {
        "broken.md": report(f"if tf.V >= (2, 14):\n    {RAISE}"),
        "crash.txt": report(crash, version="2.14.0-dev20230301", log="Aborted (core dumped)"),
        "link.md": (REPORTS / "colab_only.md").read_text(),
        "picture.png": "",
    }
    (folder := farm.folder / "reports").mkdir()
    for name, text in texts.items():
        (folder / name).write_text(text)
    done = farm("triage", "reports", "--no-sandbox")

    assert done.code == 0, done.err
    heading, broken, fixed, link = (" ".join(line.split()) for line in done.out.splitlines()[-4:])
    assert heading == "report reported answer detail"
    assert broken.startswith("broken.md 2.14.0 still broken introduced in 2.14.0")
    assert fixed.startswith("crash.txt 2.14.0 can be closed fixed in 2.16.1")
    assert link.startswith("link.md - no reproducer")
    assert "Fixed: can be closed. It reproduces on 2.14.0, and 2.18.0" in done.out
    assert "the size must be positive" in done.out


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (report("tf.__dir__()"), 0, "**Does not reproduce.** The symptom did not show in 28 runs on 2.14.0"),
        (report("tf.__dir__()", says="It only happens on the GPU."), 3, "**Needs a GPU.** Nothing was run"),
        (report("tf.V", says="Look at this.", log=""), 3, "print the same output"),
        (report(f"if tf.dep.V >= (2,) and tf.V < (2, 15):\n    {RAISE}"), 0, "cause: dep 1.1 -> 2.0"),
    ],
    ids=["passes", "gpu", "no symptom", "dependency"],
)
@pytest.mark.slow
def test_one_report_gives_one_comment(farm, text, code, words):
    done = farm("triage", "-", "--no-sandbox", stdin=text)
    assert (done.code, words in done.out) == (code, True), done.out + done.err
    assert "can be closed" not in done.out


def test_a_fix_that_is_older_than_the_report_does_not_close_it(farm):
    text = report(f"if tf.V < (2, 18):\n    {RAISE}", version="2.19.0-dev20240101")
    [answer] = farm("triage", "-", "--no-sandbox", "--json", "--tf", "2.17..", stdin=text).json["reports"]
    assert (answer["reported"], answer["can_close"]) == ("2.17.0", False)
    assert [step["after"] for step in answer["finding"]["transitions"]] == ["2.18.0"]
    assert "a later build" in answer["reason"]


def test_a_script_that_swallows_a_missing_api_is_not_fixed(farm):
    code = "import os\ntry:\n    tf.V < (2, 16) and os.abort()\n    tf.gone()\n"
    code += "except Exception as e:\n    print(e)"
    text = report(code, log="Aborted (core dumped)")
    [answer] = farm("triage", "-", "--no-sandbox", "--json", "--tf", "2.18", stdin=text).json["reports"]
    assert (answer["status"], answer["can_close"]) == ("cannot tell", False)
    assert "has no attribute 'gone'" in answer["reason"]

"""Triage in the reporter's environment, on the toy `tensorflow`."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from farm.commands import triage
from farm.config.settings import Settings
from farm.execution.runner import open_runner
from farm.model.cell import Cell
from farm.model.errors import SetupError
from farm.system.control import Control, Progress
from farm.triage import case, draft, facts, rules
from farm.triage.environment import as_reported, machine_differences
from tests.commands.test_import_and_triage import RAISE, report
from tests.support import made_up
from tests.triage.reading.reading import imported, scenario


@pytest.fixture
def settings(fresh_farm, toy_index):
    """With a cache of its own, since one test installs another Python."""
    return Settings(
        fresh_farm.results,
        fresh_farm.cache,
        index=toy_index.url,
        runtime="local",
        no_sandbox=True,
        select={"tensorflow": ("2.17..",)},
    )


@pytest.fixture
def answer(settings, store, tmp_path, monkeypatch):
    """Triage in this process, with fewer runs for a pass."""
    monkeypatch.setattr(draft, "RUNS_TO_RULE_OUT", 2)
    monkeypatch.setattr(facts, "RUNS_TO_RULE_OUT", 2)
    monkeypatch.setattr(rules, "RUNS_TO_RULE_OUT", 2)

    def run(text):
        (path := tmp_path / "report.md").write_text(text)
        [done] = triage.run_triage(
            [str(path)], settings, store, Progress(), several=False, options=triage.TriageOptions()
        )
        return done

    return run


@pytest.mark.parametrize(
    ("says", "pins", "unmatched"),
    [
        ("dep version: 2.0", (("dep", "2.0"),), ""),
        ("dep 1.1 and extra 1.0, with Python 3.11", (), ""),
        ("dep==7.0", (), "dep 1.1 (the report has 7.0"),
        ("Python 3.6", (), "Python 3.11 (the report has 3.6"),
        ("```\npip install -r mine.txt\n```", (), "no `-r mine.txt`"),
    ],
)
def test_the_environment_nearest_to_the_report(settings, store, says, pins, unmatched):
    text = report("tf.ones(1)", says=says)
    control = Control()
    with open_runner(scenario(text), settings, store, control) as runner:
        nearest = as_reported(runner.environments, imported(text), "2.14.0")
    assert nearest.cell == Cell("2.14.0", pins=pins)
    assert [each[: len(unmatched)] for each in nearest.unmatched] == [unmatched] * bool(unmatched)


def test_a_bug_that_needs_the_reports_python_is_found(answer):
    code = f"import sys\nif sys.version_info[:2] == (3, 9) and tf.V >= (2, 18):\n    {RAISE}"
    done = answer(report(code, version="2.18.0", says="Python 3.9"))
    assert (done.status, [step.after for step in done.finding.transitions]) == ("still broken", ["2.18.0"])
    assert done.finding.command.endswith("--python 3.9")


def test_the_search_says_why_the_reported_release_passes_in_it(answer):
    code = f"if tf.dep.V == (1, 0) or tf.V >= (2, 18):\n    {RAISE}"
    done = answer(report(code, version="2.17.0", says="dep version: 1.0"))
    assert (done.status, [step.after for step in done.finding.transitions]) == ("still broken", ["2.18.0"])
    assert "2.17.0 fails only with the packages that the report names" in " ".join(done.notes)
    assert "did not show" not in " ".join(done.finding.notes)


def test_a_bug_that_needs_a_named_package_is_blamed_on_it(answer):
    done = answer(report(f"if tf.dep.V == (1, 0):\n    {RAISE}", says="dep version: 1.0"))
    assert (done.status, [each.package for each in done.blame.culprits]) == (
        "caused by a dependency",
        ["dep"],
    )


def test_a_dependency_is_no_cause_unless_blame_confirms_it(answer, monkeypatch):
    blame = case.Case._blame
    monkeypatch.setattr(case.Case, "_blame", lambda *given: replace(blame(*given), conclusion="inconclusive"))
    done = answer(report(f"if tf.dep.V == (1, 0):\n    {RAISE}", says="dep version: 1.0"))
    assert (done.status, done.why.endswith("did not confirm a cause")) == ("cannot tell", True)


@pytest.mark.parametrize(
    ("version", "says", "status", "start"),
    [
        ("2.14.0", "Python 3.6", "cannot tell", "farm used Python 3.11 (the report has 3.6"),
        ("2.14.7", "", "cannot tell", "farm used TensorFlow 2.14.0 (the report has 2.14.7)"),
        ("2.14.0", "OS: Windows 11", "does not reproduce", "farm used Linux (the report has Windows)"),
    ],
)
def test_a_symptom_that_is_not_seen(answer, version, says, status, start):
    done = answer(report("tf.__dir__()", version=version, says=says))
    assert (done.status, done.why[: len(start)]) == (status, start)
    assert status == "cannot tell" or [gap.text for gap in done.gaps] == [f"{start}."]


def test_a_script_that_lacks_something_is_not_still_broken(answer, monkeypatch):
    def refuse(*_, **__):
        raise SetupError("the script needs a file")

    monkeypatch.setattr(case, "bisect_in", refuse)
    done = answer(report(RAISE))
    assert (done.status, done.why) == ("cannot tell", "the script needs a file")


def test_a_run_that_never_imports_tensorflow_does_not_blame_it(answer):
    done = answer(report(f"dep.V\n{RAISE}").replace("import tensorflow as tf", "import dep"))
    assert (done.status, done.package) == ("still broken", "dep")


@pytest.mark.parametrize(
    ("processor", "says", "differences"),
    [
        ("x86-64", "OS: Ubuntu on aarch64", ["an x86-64 processor (the report has ARM)"]),
        ("aarch64", "OS: Ubuntu on aarch64", []),
        ("aarch64", "OS: Ubuntu", ["an aarch64 processor (the report has no sign of ARM)"]),
    ],
)
def test_the_processor_of_the_run_is_compared_with_that_of_the_report(processor, says, differences):
    text, place = report("tf.ones(1)", says=says), replace(made_up.PLACE, processor=processor)
    result = made_up.result_of(scenario(text), "2.14.0", made_up.outcome_of(False), place=place)
    assert list(machine_differences(imported(text), SimpleNamespace(result=result))) == differences

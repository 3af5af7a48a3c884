"""A mix that could not be tested is no evidence. The index and the runs are made up here."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from packaging.specifiers import SpecifierSet

from farm.blame.blamer import Blamer
from farm.blame.mixes import Mixer
from farm.model.cell import Cell, File, Lock
from farm.model.errors import Untestable
from farm.model.scenario import Scenario
from farm.search.judge import Difference
from farm.system.control import Progress


def lock(cell, **packages):
    files = [File("python", cell.python, "python", "conda"), File("tensorflow", "2.0", "subject", "wheel")]
    return Lock(cell, (*files, *(File(name, v, "dependency", "wheel") for name, v in packages.items())))


def blame(monkeypatch, good, bad, answer, *, resolves=True, needs=None, narrow=lambda culprit, host: culprit):
    def resolve(cell):
        if not resolves:
            raise Untestable("no wheel")
        return lock(cell, **dict(cell.pins))

    def like(mix):
        return answer(mix.packages)

    monkeypatch.setattr(Mixer, "_needs", lambda _, __, file: (needs or {}).get((file.name, file.version), {}))
    monkeypatch.setattr(Blamer, "_narrow", lambda _, __, culprit, host: narrow(culprit, host))
    judge = SimpleNamespace(compare=lambda *_, **__: Difference("the bug", like, like))
    environments = SimpleNamespace(lock=resolve, changes_of=lambda *_: None)
    judge.runner = SimpleNamespace(
        environments=environments, subject_unused=False, progress=Progress(), scenario=Scenario("x", "")
    )
    return Blamer(judge).between(good, bad)


OLD = Cell("2.0", python="3.9")
PYTHONS = lock(OLD, dep="1"), lock(replace(OLD, python="3.11"), dep="2")
PACKAGES = lock(OLD, one="1", two="1"), lock(OLD, one="2", two="2")


@pytest.mark.parametrize(("resolves", "answer"), [(False, "fail"), (True, "skip"), (True, "other")])
def test_python_is_not_blamed_when_the_crossed_locks_give_no_answer(monkeypatch, resolves, answer):
    found = blame(monkeypatch, *PYTHONS, lambda _: answer, resolves=resolves)
    assert (found.conclusion, found.culprits) == ("inconclusive", ())
    assert "also differ in dep" in found.notes[-1]


@pytest.mark.parametrize(("cause", "bad"), [("python", "3.11"), ("dep", "2")])
def test_one_crossed_lock_that_can_be_tested_is_enough(monkeypatch, cause, bad):
    def answer(packages):
        if (packages["python"], packages["dep"]) == ("3.11", "1"):
            return "skip"
        return "fail" if packages[cause] == bad else "pass"

    assert [each.package for each in blame(monkeypatch, *PYTHONS, answer).culprits] == [cause]


@pytest.mark.parametrize("cause", ["one", "two"])
def test_packages_that_cannot_be_tested_apart_are_not_called_needed_together(monkeypatch, cause):
    def answer(packages):
        if {name for name in ("one", "two") if packages[name] == "2"} == {cause}:
            return "skip"
        return "fail" if packages[cause] == "2" else "pass"

    found = blame(monkeypatch, *PACKAGES, answer)
    assert (found.conclusion, found.culprits) == ("inconclusive", ())
    assert "could not be tested" in found.notes[-1]


def test_a_revert_that_cannot_be_tested_is_not_another_failure(monkeypatch):
    def answer(packages):
        return "fail" if packages["one"] == "2" else "skip" if packages["two"] == "2" else "pass"

    found = blame(monkeypatch, *PACKAGES, answer)
    assert found.conclusion == "inconclusive"
    assert found.notes[-1].startswith("The suspect is one") and "could not be tested" in found.notes[-1]


def test_a_fix_that_brings_a_new_package_is_narrowed_in_the_bad_environment(monkeypatch):
    good, bad = lock(OLD, keras="4", optree="1"), lock(OLD, keras="1")
    found = blame(
        monkeypatch,
        good,
        bad,
        lambda packages: "fail" if packages["keras"] == "1" else "pass",
        needs={("keras", "4"): {"optree": SpecifierSet()}},
        narrow=lambda culprit, host: replace(culprit, before="2", after="3") if host is bad else culprit,
    )
    assert [(each.package, each.before, each.after) for each in found.culprits] == [("keras", "2", "3")]

"""The judge of CONTRIBUTING.md works on every shape of axis, and between two locks."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from farm.model.cell import Cell
from farm.model.errors import SetupError
from farm.model.run import Outcome
from farm.remedy.ranges import good_range
from farm.search.judge import NoDifference
from farm.search.locate import locate
from farm.search.readings import ReadingJudge
from tests.support.histories import BUG, History, line, made_up_result, tree


class SizeJudge(ReadingJudge):
    symptom = "a change of the size of model.bin"

    def value_of(self, result):
        content = result.run.outcome.saved.get("model.bin")
        return None if content is None else f"{len(content)} bytes"


@dataclass
class Saving(History):
    """A digit is the size of the file, n writes none, m lacks a module, and ? another size in each run."""

    store = SimpleNamespace(with_output=lambda run: run)

    def _run(self, version, number):
        letter = self.letters[version]
        if letter == "m":
            return made_up_result(f"{version}#{number}", "fail", BUG, outcome=Outcome(unmet_need="add six"))
        if letter in "sFa":
            return super()._run(version, number)
        saved = {} if letter == "n" else {"model.bin": bytes(number if letter == "?" else int(letter))}
        return made_up_result(f"{version}#{number}", "pass", outcome=Outcome(saved=saved))


def found(letters, arrange=line):
    finding = locate(arrange(letters), SizeJudge(Saving(letters)))
    return [(step.line, step.after) for step in finding.transitions] or finding.conclusion


@pytest.mark.parametrize(
    "versions",
    [
        [f"3.{minor}" for minor in range(7, 15)],
        [f"2023-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 29)],
        ["f00dcafe12", "0123456789", "abcdef0123", "1e10000000", "deadbeef00", "0000000001"],
    ],
    ids=["pythons", "dates", "commits"],
)
def test_on_one_line(versions):
    assert found({each: "12"[place >= 3] for place, each in enumerate(versions)}) == [("main", versions[3])]


def test_on_releases_with_patches_and_nightlies():
    letters = {"2.0.0": "1", "2.0.1": "2", "2.1.0.dev1": "1", "2.1.0.dev2": "2", "2.1.0": "2"}
    assert found(letters, tree) == [("main", "2.1.0"), ("2.0", "2.0.1"), ("nightly", "2.1.0.dev2")]


@pytest.mark.parametrize(
    ("sizes", "conclusion"), [("111", "never"), ("nnn", "inconclusive"), ("???", "inconclusive")]
)
def test_never_needs_steady_values(sizes, conclusion):
    assert found({f"2.{minor}.0": size for minor, size in enumerate(sizes)}) == conclusion


def test_between_two_locks():
    judge = SizeJudge(Saving({"good": "1", "same": "1", "bad": "2", "broken": "s"}))
    difference = judge.compare(Cell("good"), Cell("bad"))
    assert [difference.like(Cell(each)) for each in ("same", "bad", "broken")] == ["pass", "fail", "skip"]
    assert judge.compare(Cell("good"), Cell("same")) == NoDifference("the two agree: 1 bytes", proven=True)


@pytest.mark.parametrize("first", range(1, 20))
def test_a_module_that_only_some_releases_lack_is_a_change(first):
    letters = {f"2.{minor}.0": "1m"[minor >= first] for minor in range(20)}
    (step,) = locate(line(letters), SizeJudge(Saving(letters, width=4))).transitions
    assert step.after == f"2.{first}.0"


def test_a_module_that_all_releases_lack_is_an_error():
    with pytest.raises(SetupError, match="add six"):
        found({"2.0.0": "m", "2.1.0": "m"})


def test_a_file_that_stops_being_written_is_a_change():
    assert found({"2.0.0": "1", "2.1.0": "1", "2.2.0": "n"}) == [("main", "2.2.0")]


def test_the_range_with_the_earlier_value_is_proposed():
    letters = {"2.0.0": "1", "2.1.0": "1", "2.2.0": "2"}
    assert good_range(locate(line(letters), SizeJudge(Saving(letters))), line(letters)).specifier == "<2.2"


@pytest.mark.parametrize(
    ("sizes", "notes"), [("564", ()), ("456", ("small changes add up from 2.0.0: 4 bytes",))]
)
def test_with_a_tolerance(sizes, notes):
    class WithinOne(SizeJudge):
        def agree(self, one, other):
            return abs(int(one[0]) - int(other[0])) <= 1

    letters = {f"2.{minor}.0": size for minor, size in enumerate(sizes)}
    (step,) = locate(line(letters), WithinOne(Saving(letters))).transitions
    assert (step.after, step.notes) == ("2.2.0", notes)

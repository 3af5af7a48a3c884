"""The search of a suite, on simulated runs."""

import random
from itertools import count

import pytest

from farm.model.finding import Finding
from farm.model.project import TestResult as Outcome
from farm.model.project import with_its_groups
from farm.model.signature import Signature
from farm.oracles.lost_tests import Attendance
from farm.search.suites.finding import conclude, specifier_of
from farm.search.suites.planner import SuitePlanner
from farm.search.suites.table import SuiteRun, SuiteTable
from tests.support.histories import tree

VERSIONS = [f"2.{minor}.{patch}" for minor in range(20) for patch in range(3)]
SKIP = "skipped"


def since(version, error="ValueError: broken"):
    return lambda at, whole: error if VERSIONS.index(at) >= VERSIONS.index(version) else None


def until(version, error="AttributeError: too old"):
    return lambda at, whole: error if VERSIONS.index(at) < VERSIONS.index(version) else None


def passes(at, whole):
    return None


class Simulation:
    """`tests` maps an id to a function that gives its error. An id without :: is a whole file."""

    def __init__(self, tests, untestable=()):
        self.tests, self.untestable, self.runs, self.ids = tests, untestable, {}, count()
        for _ in range(200):
            self.table = SuiteTable(VERSIONS, self.runs)
            if not (wanted := SuitePlanner(self.table, tree(VERSIONS).landmarks).wanted()):
                break
            for version, only in wanted.items():
                self.runs.setdefault(version, []).append(self.run(version, only))
        else:
            pytest.fail("the search does not end")
        self.finding = conclude(Finding("s", "tensorflow", "cpu", "", "inconclusive", (), ()), self.table)
        self.specifier = specifier_of(self.table, ends_at_the_newest=True)
        self.cost = next(self.ids)

    def run(self, version, only):
        if version in self.untestable:
            return SuiteRun(str(next(self.ids)), obstacle="no wheel")
        results, failures = {}, {}
        for test, rule in self.tests.items():
            is_file = "::" not in test
            wanted = only is None or not only.isdisjoint(with_its_groups(test))
            wanted = wanted or (is_file and any(each.startswith(test) for each in only))
            if not wanted or test.partition("::")[0] in failures:
                continue
            if (error := rule(version, only is None)) == SKIP:
                results[test] = Outcome(test, "skipped")
                continue
            if error:
                failures[test] = Signature("exception", error)
            if error or not is_file:
                results[test] = Outcome(test, "failed" if error else "passed", is_group=is_file)
        return SuiteRun(str(next(self.ids)), Attendance(results), failures, only)

    @property
    def changes(self):
        return [
            (step.before, step.after, step.change, [len(reason.tests) for reason in step.reasons])
            for step in self.finding.transitions
        ]


def test_tests_are_grouped_by_their_release_and_their_error():
    tests = {f"a.py::{n}": since("2.16.0") for n in range(30)}
    tests |= {f"b.py::{n}": since("2.16.0", "TypeError: other") for n in range(11)}
    found = Simulation({**tests, "c.py::old": until("2.3.1"), "c.py::fine": passes})
    assert found.changes == [("2.3.0", "2.3.1", "fixed", [1]), ("2.15.2", "2.16.0", "introduced", [30, 11])]
    assert found.specifier == ">=2.3.1,<2.16"
    assert found.finding.suite.whole == (
        "2.0.0",
        "2.3.0",
        "2.3.1",
        *VERSIONS[12:48:3],
        "2.15.2",
        "2.16.0",
        "2.19.2",
    )


def test_one_error_at_two_releases_is_two_changes():
    found = Simulation(
        {"a.py::one": since("2.5.0"), "a.py::two": since("2.12.1"), "a.py::three": since("2.5.0")}
    )
    assert found.changes == [("2.4.2", "2.5.0", "introduced", [2]), ("2.12.0", "2.12.1", "introduced", [1])]


def test_a_test_that_fails_at_both_ends_may_pass_in_between():
    found = Simulation({"a.py::t": lambda at, whole: until("2.2.0")(at, whole) or since("2.4.0")(at, whole)})
    assert found.specifier == ">=2.2.0,<2.4"


def test_a_file_that_does_not_import_breaks_its_tests():
    found = Simulation(
        {"a.py": since("2.9.0", "ImportError: gone"), "a.py::one": passes, "a.py::two": passes}
    )
    assert found.changes == [("2.8.2", "2.9.0", "introduced", [2])]
    assert found.finding.transitions[0].reasons[0].tests == ("a.py::one", "a.py::two")


def test_what_fails_everywhere_is_set_apart():
    found = Simulation({"a.py": since("2.0.0"), "b.py::t": since("2.0.0"), "b.py::fine": passes})
    assert (found.finding.conclusion, found.changes, found.specifier) == ("always", [], ">=2.0.0")
    assert [each.tests for each in found.finding.suite.always_failing] == [("b.py::t", "a.py")]


def test_a_suite_that_never_passes_has_no_range():
    assert Simulation({"a.py::t": since("2.0.0")}).specifier is None


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8])
@pytest.mark.slow
def test_a_flaky_test_is_seldom_taken_for_a_change(rate):
    wrong = 0
    for seed in range(100):
        chance = random.Random(seed).random
        flaky = {
            "a.py::flaky": lambda at, whole, chance=chance: "ValueError: luck" if chance() < rate else None
        }
        found = Simulation({**flaky, "a.py::real": since("2.7.0", "TypeError: real")})
        wrong += found.changes != [("2.6.2", "2.7.0", "introduced", [1])]
    assert wrong <= 1


def test_a_test_that_needs_the_others_is_searched_with_the_whole_suite():
    def needs_setup(at, whole):
        return since("2.11.0")(at, whole) if whole else "KeyError: 'setup'"

    def spoiled_by_another(at, whole):
        return since("2.6.0", "TypeError: spoiled")(at, whole) if whole else None

    found = Simulation({"a.py::needs": needs_setup, "a.py::spoiled": spoiled_by_another})
    assert found.changes == [("2.5.2", "2.6.0", "introduced", [1]), ("2.10.2", "2.11.0", "introduced", [1])]
    assert (set(found.finding.suite.dependent), found.finding.suite.flaky) == (
        {"a.py::needs", "a.py::spoiled"},
        (),
    )


def test_the_ends_of_the_passing_range_get_the_whole_suite():
    def only_in_the_middle(at, whole):
        return "KeyError: 'x'" if at.startswith("2.9.") else None

    found = Simulation({"a.py::late": since("2.10.0"), "a.py::hidden": only_in_the_middle})
    assert found.specifier == ">=2.0.0,<2.9"


def test_a_break_that_is_mended_before_the_newest_release_is_found():
    found = Simulation(
        {"a.py::t": lambda at, whole: "ValueError: for a while" if at.startswith("2.16.") else None}
    )
    assert found.specifier == ">=2.0.0,!=2.16.*"


def test_every_test_that_breaks_at_a_release_is_counted():
    found = Simulation(
        {
            "a.py::t": since("2.16.0"),
            "a.py::brief": lambda at, whole: "KeyError: 1" if at == "2.16.0" else None,
        }
    )
    assert found.changes[0] == ("2.15.2", "2.16.0", "introduced", [1, 1])


def test_cases_whose_ids_change_are_one_test():
    class WithRandomIds(Simulation):
        def run(self, version, only):
            self.tests = {
                f"a.py::t[{next(self.ids)}]": since("2.3.0"),
                f"a.py::hopeless[{version}]": since("2.0.0", "E: x"),
            }
            return super().run(version, only)

    found = WithRandomIds({})
    assert (found.changes, found.specifier) == ([("2.2.2", "2.3.0", "introduced", [1])], ">=2.0.0,<2.3")
    assert found.finding.suite.always_failing[0].tests == ("a.py::hopeless[...]",)


def test_versions_that_cannot_be_tested_are_named_and_stay_out_of_the_range():
    found = Simulation({"a.py::t": since("2.10.1")}, untestable=["2.0.0", "2.0.1", "2.10.0"])
    assert found.finding.transitions[0].untestable == ("2.10.0",)
    assert found.specifier == ">=2.0.2,<2.10"


@pytest.mark.parametrize("seed", range(20))
def test_every_break_is_placed_exactly(seed):
    breaks = random.Random(seed).choices(VERSIONS[1:], k=10)
    found = Simulation(
        {f"a.py::{n}": since(version, f"{'ABC'[n % 3]}Error: x") for n, version in enumerate(breaks)}
    )
    placed = {
        test: step.after for step in found.finding.transitions for each in step.reasons for test in each.tests
    }
    assert placed == {f"a.py::{n}": version for n, version in enumerate(breaks)}


def flaky(rate, chance, otherwise=passes):
    return lambda at, whole: otherwise(at, whole) or ("ValueError: luck" if chance() < rate else None)


@pytest.mark.parametrize("rate", [0.2, 0.5])
@pytest.mark.parametrize("error", ["ValueError: luck", "TypeError: for good"])
def test_a_flaky_test_that_starts_to_fail_every_time_is_a_change(rate, error):
    found = [
        Simulation({"a.py::t": flaky(rate, random.Random(seed).random, since("2.7.1", error))}).changes
        for seed in range(15)
    ]
    assert found.count([("2.7.0", "2.7.1", "introduced", [1])]) >= 14


def test_a_test_that_always_fails_shows_each_new_failure():
    def rule(at, whole):
        if at.startswith("2.4."):
            return "OSError: for a while"
        return since("2.9.1", "TypeError: new")(at, whole) or f"ValueError: got {VERSIONS.index(at)}"

    found = Simulation({"a.py::t": rule, "a.py::fine": passes})
    assert [step[1:3] for step in found.changes] == [
        ("2.4.0", "introduced"),
        ("2.5.0", "changed"),
        ("2.9.1", "introduced"),
    ]
    assert found.specifier == ">=2.0.0,!=2.4.*,<2.9.1"


def skipped(first, last="2.19.2", otherwise=passes):
    window = VERSIONS[VERSIONS.index(first) : VERSIONS.index(last) + 1]
    return lambda at, whole: SKIP if at in window else otherwise(at, whole)


@pytest.mark.parametrize(
    ("rule", "changes", "specifier", "where"),
    [
        (skipped("2.7.1"), [], ">=2.0.0,<2.7.1", "2.7.1"),
        (skipped("2.0.0", "2.3.1"), [], ">=2.3.2", "2.0.0 to 2.3.1"),
        (skipped("2.5.0", "2.5.2"), [], ">=2.0.0,!=2.5.*", "2.5.0"),
        (
            skipped("2.9.0", otherwise=since("2.8.1")),
            [("2.8.0", "2.8.1", "introduced")],
            ">=2.0.0,<2.8.1",
            "2.9.0",
        ),
        (skipped("2.9.0", otherwise=since("2.0.0")), [], ">=2.0.0,<2.9", "2.9.0"),
        (skipped("2.9.0", "2.9.2", until("2.9.0")), [("2.8.2", "2.10.0", "fixed")], ">=2.10.0", "2.9.0"),
        (
            skipped("2.0.0", "2.3.2", since("2.0.0")),
            [("2.3.2", "2.4.0", "introduced")],
            None,
            "2.0.0 to 2.3.2",
        ),
    ],
)
def test_a_test_that_does_not_run_neither_passes_nor_is_fixed(rule, changes, specifier, where):
    found = Simulation({"a.py::t": rule, "a.py::fine": passes, "a.py::windows": skipped("2.0.0")})
    assert ([step[:3] for step in found.changes], found.specifier) == (changes, specifier)
    (gap,) = found.finding.gaps
    assert f"passes on {where}: 1 of its 2 tests" in gap.text
    assert found.finding.conclusion == ("changes" if changes else "inconclusive")


def test_a_test_that_is_skipped_by_chance_is_seldom_a_gap():
    def with_gaps(chance):
        rule = {"a.py::t": lambda at, whole: SKIP if chance() < 0.5 else None, "a.py::fine": passes}
        return bool(Simulation(rule).finding.gaps)

    assert sum(with_gaps(random.Random(seed).random) for seed in range(30)) <= 1

"""Blame after a search does not measure again how often a steady symptom shows."""

from farm.model.cell import Cell
from farm.search.verdicts.judge import VerdictJudge
from tests.support.histories import History


def runs_to_compare(history, *, after_the_search):
    finding = history.search()
    judge = VerdictJudge(history).after(finding) if after_the_search else VerdictJudge(history)
    history.stored.clear()
    assert judge.compare(Cell("2.0.0"), Cell("2.7.0")).like(Cell("2.6.0")) == "fail"
    return len(history.stored["2.7.0"])


def test_a_steady_symptom_is_only_seen_twice_more():
    assert runs_to_compare(History.of_minors("...FFFFF"), after_the_search=False) == 5
    assert runs_to_compare(History.of_minors("...FFFFF"), after_the_search=True) == 2


def test_a_flaky_symptom_is_measured_as_before():
    history = History.of_minors("...FFFFF", rate=0.3)
    assert VerdictJudge(history).after(history.search(reported="2.5.0")).steady == ()

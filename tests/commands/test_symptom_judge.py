"""How blame learns the rate of a flaky symptom, with made-up runs."""

from collections import Counter
from types import SimpleNamespace

import pytest

from farm.search.verdicts.odds import FAILURES_TO_RATE
from farm.search.verdicts.symptom import SymptomJudge
from tests.support.histories import CRASH

EVERY = 5  # the first run of the bad lock fails, and each fifth one after it


class Runner:
    width = 2

    def __init__(self, forks):
        self.forks, self.made = forks, Counter()

    def can_fork(self, _):
        return self.forks != "impossible"

    def probe_all(self, requests):
        return [self.results(each.target, each.samples, bool(each.most_children)) for each in requests]

    def results(self, lock, samples, is_forked):
        self.made[lock, is_forked] = total = max(samples, self.made[lock, is_forked])
        shows = lock == "bad" and not (is_forked and self.forks == "hiding")
        runs = (SimpleNamespace(parent=n % 2, outcome=SimpleNamespace(passed_tests=())) for n in range(total))
        return [
            SimpleNamespace(verdict="fail" if shows and not number % EVERY else "pass", run=run)
            for number, run in enumerate(runs)
        ]


def judge_with(forks):
    runner = SimpleNamespace(scenario=None, settings=SimpleNamespace(repeat=None), runner=Runner(forks))
    return SymptomJudge(runner, CRASH, True, "bad"), runner.ledger.made


def test_forked_runs_that_show_the_symptom_give_its_rate():
    judge, made = judge_with("faithful")
    assert judge.surely_like("good") == "pass"
    assert made["bad", False] == 2 and made["good", False] + made["good", True] >= 26


@pytest.mark.parametrize("forks", ["hiding", "impossible"])
def test_otherwise_fresh_runs_give_it(forks):
    judge, made = judge_with(forks)
    assert judge.surely_like("good") == "pass"
    assert made["bad", False] > EVERY * (FAILURES_TO_RATE - 1)
    assert made["good", False] >= 26 and not made["good", True]

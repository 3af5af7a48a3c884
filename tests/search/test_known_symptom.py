"""How blame learns the rate of a flaky symptom, with made-up runs."""

from farm.model.cell import Cell
from farm.search.verdicts.judge import KnownSymptom
from farm.search.verdicts.odds import FAILURES_TO_RATE
from tests.support.histories import CRASH, History


def test_a_flaky_symptom_is_rated_before_passes_rule_it_out():
    class EachFifth(History):
        def _run(self, version, number):
            self.rate = float(number % 5 == 0)
            return super()._run(version, number)

    history = EachFifth({"good": ".", "bad": "F"}, bug=CRASH, width=2)
    assert KnownSymptom(history, CRASH, Cell("bad"), is_named=True).surely_like(Cell("good")) == "pass"
    assert len(history.stored["bad"]) > 5 * (FAILURES_TO_RATE - 1) and len(history.stored["good"]) >= 26

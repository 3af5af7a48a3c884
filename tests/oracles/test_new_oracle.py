"""A new kind of symptom needs one class and one row of the table."""

from dataclasses import replace

import msgspec
import pytest

from farm.model.errors import InputError
from farm.model.run import Limits, Outcome, Place, Run
from farm.model.scenario import Scenario
from farm.model.signature import Signature
from farm.model.units import GIB
from farm.oracles import ORACLES
from farm.oracles.judgement import judgement_of
from farm.oracles.oracle import Match, Oracle
from farm.scenario.header import parse_scenario

SCRIPT = '# /// script\n# [tool.farm]\n# symptom = [{ kind = "large" }]\n# ///\n'


class Large(Oracle):
    def find(self, pattern, outcome, failures):
        return [Match(Signature("large", "used over 1 GiB"))] if outcome.peak_rss_bytes > GIB else []


def test_a_header_can_name_a_new_oracle(monkeypatch):
    with pytest.raises(InputError, match="not one of exception, crash, oom, timeout, exit, output"):
        parse_scenario(SCRIPT, "case")
    monkeypatch.setitem(ORACLES, "large", Large())
    stored = msgspec.json.encode(parse_scenario(SCRIPT, "case"))
    rule = msgspec.json.decode(stored, type=Scenario).rule

    place = Place("local", "libc", "cpu", 2, GIB, 0)
    small = Run("id", "key", "2026-01-01", None, "cpu", Limits(), place, Outcome(0, peak_rss_bytes=GIB))
    large = judgement_of(replace(small, outcome=Outcome(0, peak_rss_bytes=2 * GIB)), rule)
    assert judgement_of(small, rule).verdict == "pass"
    assert (large.verdict, large.reason, large.signature.kind) == ("fail", "used over 1 GiB", "large")

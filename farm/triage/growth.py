"""For a report of a leak. A far slower leak often remains after the reported one is fixed."""

from dataclasses import replace

from farm.model.scenario import Scenario
from farm.model.triage import Trial
from farm.model.units import format_size
from farm.model.verdict import Pattern
from farm.triage.reading.script import with_symptom

ANY_GROWTH = (Pattern("growth"),)
_SHARE = 0.1  # of the reported release's slope. A busy host changes the slope by much less than this.


def with_least_slope(scenario: Scenario, reported: Trial) -> Scenario:
    """It goes into the header too, so that the script in the answer repeats the same search."""
    growth = reported.result.run.outcome.growth
    if reported.verdict != "fail" or not growth:
        return scenario
    symptom = (Pattern("growth", f"{format_size(growth.bytes_per_s * _SHARE)}/s"),)
    code = with_symptom(scenario.code, scenario.rule.symptom, symptom)
    return replace(scenario, code=code, rule=replace(scenario.rule, symptom=symptom))

"""Where along an axis the environments change."""

from farm.model.finding import Finding
from farm.search.axis import Axis, Survey
from farm.search.judge import Judge


def locate(axis: Axis, judge: Judge, survey: Survey | None = None) -> Finding:
    return judge.search(axis, survey)

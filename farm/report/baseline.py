"""The stored comparisons with a baseline, in words."""

from farm.model.baseline import BaselineResult
from farm.model.versions import version_key
from farm.report.evidence import Evidence


def check_in_words(check: BaselineResult, evidence: Evidence) -> str:
    cell, baseline = evidence.label(check.cell), evidence.label(check.baseline)
    if check.standing == "slower":
        return f"{check.metric} is worse on {cell} than on {baseline}: {check.reason}"
    return f"{check.metric} on {cell} could not be compared with {baseline}: {check.reason}"


def is_overtaken(check: BaselineResult, evidence: Evidence) -> bool:
    """Whether a newer version is as fast as the same baseline again."""
    return any(
        (other.metric, other.baseline) == (check.metric, check.baseline)
        and other.standing in ("same", "faster")
        and version_key(other.cell.version) > version_key(check.cell.version)
        for other in evidence.baseline
    )

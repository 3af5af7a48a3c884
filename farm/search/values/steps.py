"""What the report needs to know of a search by values."""

from farm.model.verdict import Verdict
from farm.search.readings import RUNS_BESIDE_A_CHANGE

__all__ = ["RUNS_BESIDE_A_CHANGE", "VERDICTS"]
VERDICTS: dict[str, Verdict] = {
    "steady": "pass",
    "unstable": "pass",
    "fails": "fail",
    "too old": "skip",
    "skip": "skip",
}

"""What only some runs need from the sandbox: a seed, an overlay, the trend of memory, and saved files."""

import ast
from base64 import b64decode
from dataclasses import astuple, replace
from typing import Any

from farm.model.errors import Reason
from farm.model.overlay import Overlay
from farm.model.run import MAX_BUILT, MAX_SAVED, MAX_SAVED_FILES, Growth, Limits, Outcome
from farm.model.scenario import Scenario
from farm.model.source import source_of
from farm.model.units import format_size
from farm.sandbox.interface import guest
from farm.subjects import SUBJECTS

WATCHED_SHARE = 1 / 3  # of the time limit, before farm may end a script whose trend is clear
_UNSAVED = {
    "link": "{} is a link or a special file, which farm does not read: save the array itself",
    "unreadable": "{} cannot be read, so farm cannot compare the saved arrays",
    "size": f"with {{}}, the saved arrays are over {format_size(MAX_SAVED)} or {MAX_SAVED_FILES} files:"
    " save fewer values",
}


def hook_files(scenario: Scenario, overlay: Overlay | None) -> dict[str, str]:
    files = {"_farm_marks.py": guest("_farm_marks")} if scenario.rule.seeks_growth else {}
    if scenario.seed is not None:
        files |= {"_farm_seed.py": guest("_farm_seed"), "seed": str(scenario.seed)}
        # A script can use one subject while another is under test.
        files |= {f"{module}.seed": code for each in SUBJECTS.values() for module, code in each.seeders}
    if overlay and overlay.edits:
        files |= {"_farm_overlay.py": guest("_farm_overlay"), "edits": ascii([*map(astuple, overlay.edits)])}
    if overlay and overlay.traces:
        files["_farm_trace.py"] = guest("_farm_trace")
    return files


def growth_request(scenario: Scenario, limits: Limits) -> dict[str, Any] | None:
    if not scenario.rule.seeks_growth:
        return None
    keywords = {"end_after": limits.timeout * WATCHED_SHARE, "is_endless": _is_endless(scenario.code)}
    return {"source": guest("growth"), "function": "MemoryWatch", "keywords": keywords}


def _is_endless(code: str) -> bool:
    """Whether the script's last statement is a `while True`."""
    match source_of(code).tree.body:
        case [*_, ast.While(test=ast.Constant(value=1))]:  # 1 == True
            return True
    return False


def with_growth(outcome: Outcome, facts: dict[str, Any]) -> Outcome:
    growth = Growth(**facts)
    outcome = replace(outcome, growth=growth)
    if growth.trend != "unclear" or outcome.idle:
        return outcome
    remedy = "raise --timeout" if growth.was_stopped else "repeat the script's step in a loop for 30 s"
    seen = f" (it changed by {growth})" if growth.bytes_per_s else ""
    why = f"the run was too short to tell whether memory keeps growing{seen}: {remedy}"
    return replace(outcome, idle=why, skip_reason=Reason.TOO_SHORT)


def saved_request(scenario: Scenario, overlay: Overlay | None) -> dict[str, Any] | None:
    if scenario.builds_a_wheel or (overlay and overlay.traces):
        suffix, most = (".whl", MAX_BUILT) if scenario.builds_a_wheel else (".trace", MAX_SAVED)
        wanted = {"suffix": suffix, "most_bytes": most}
        return {"source": guest("products"), "function": "collect", "keywords": wanted}
    if not scenario.keeps_arrays:
        return None
    keywords = {"most_bytes": MAX_SAVED, "most_files": MAX_SAVED_FILES}
    return {"source": guest("saved"), "function": "collect", "keywords": keywords}


def with_saved(outcome: Outcome, facts: dict[str, Any]) -> Outcome:
    if "problem" in facts:
        return replace(outcome, unsaved=_UNSAVED[facts["problem"]].format(facts["name"]))
    return replace(outcome, saved={name: b64decode(text) for name, text in facts["files"].items()})

"""What only some runs need from the sandbox: a seed, an overlay, data, the trend of memory, saved files."""

import ast
import re
from base64 import b64decode
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from farm.model.errors import Reason
from farm.model.overlay import Overlay
from farm.model.run import MAX_BUILT, MAX_KEPT, MAX_SAVED, MAX_SAVED_FILES, Growth, Limits, Outcome
from farm.model.scenario import Scenario
from farm.model.source import source_of
from farm.model.units import format_size
from farm.sandbox.interface import Mount, guest
from farm.subjects import SUBJECTS

Part = dict[str, Any]  # a function that the supervisor calls: its source, its name and its keywords
WATCHED_SHARE = 1 / 3  # of the time limit, before farm may end a script whose trend is clear
# Where Keras, Hugging Face, PyTorch, TensorFlow Datasets and scikit-learn keep downloads, below the home.
CACHES = (".keras", ".cache/huggingface", ".cache/torch", "tensorflow_datasets", "scikit_learn_data")
_MOUNTS = "/mnt/farm"
_UNKEPT = {
    "link": "{} is a link, so farm cannot keep the script's files",
    "unreadable": "{} cannot be read, so farm cannot keep the script's files",
    "size": f"with {{}}, the script's files are over {format_size(MAX_KEPT)} or {MAX_SAVED_FILES} files,"
    " which is more than farm keeps",
}


def part(module: str, function: str, **keywords: object) -> Part:
    return {"source": guest(module), "function": function, "keywords": keywords}


def hook_files(scenario: Scenario, overlay: Overlay | None) -> dict[str, str]:
    files = {"_farm_marks.py": guest("_farm_marks")} if scenario.rule.seeks_growth else {}
    files["left_out"] = ascii(scenario.project.left_out if scenario.project else ())
    if scenario.timed or scenario.asked_metric is not None:
        files["timed"] = "yes"
    if scenario.seed is not None:
        files |= {"_farm_seed.py": guest("_farm_seed"), "seed": str(scenario.seed)}
        # A script can use one subject while another is under test.
        files |= {f"{module}.seed": code for each in SUBJECTS.values() for module, code in each.seeders}
    if scenario.keeps_arrays:
        files["_farm_authors.py"] = guest("_farm_authors")
    if overlay and overlay.edits:
        files |= {"_farm_overlay.py": guest("_farm_overlay"), "edits": ascii([*map(astuple, overlay.edits)])}
    if overlay and overlay.traces:
        files["_farm_trace.py"] = guest("_farm_trace")
    return files


def mounts_of(scenario: Scenario) -> tuple[Mount, ...]:
    data = (
        Mount(each.path, f"{_MOUNTS}/{number}/{Path(each.names[0]).name}")
        for number, each in enumerate(scenario.data)
    )
    if not scenario.downloads:
        return tuple(data)
    return (*data, Mount(scenario.downloads.path, f"{_MOUNTS}/caches", is_writable=scenario.has_network))


def mounts_request(scenario: Scenario, limits: Limits) -> Part | None:
    if not (mounts := mounts_of(scenario)):
        return None
    links = {name: to.target for each, to in zip(scenario.data, mounts, strict=False) for name in each.names}
    caches = mounts[-1].target if scenario.downloads else None
    if scenario.has_network:  # the libraries then write straight into the host's folder
        links, caches = links | {name: f"{caches}/{name}" for name in CACHES}, None
    return part("mounts", "link", links=links, caches=caches, most_copied=limits.scratch // 4)


def growth_request(scenario: Scenario, limits: Limits) -> Part | None:
    if not scenario.rule.seeks_growth:
        return None
    end_after = limits.timeout * WATCHED_SHARE
    return part("growth", "MemoryWatch", end_after=end_after, is_endless=_is_endless(scenario.code))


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


def collectors(scenario: Scenario, overlay: Overlay | None) -> dict[str, Part]:
    """What the supervisor fetches after the run, by its name in the record."""
    parts = {}
    if scenario.project:
        parts["tests"] = part("products", "collect", suffix=".tests", most_bytes=MAX_BUILT)
    mounted = [name for each in (*scenario.data, scenario.downloads) if each for name in each.names]
    saved = {"most_files": MAX_SAVED_FILES, "mounted": mounted}
    if scenario.builds_a_wheel:
        parts["saved"] = part("products", "collect", suffix=".built", most_bytes=MAX_BUILT)
    elif overlay and overlay.traces:
        parts["saved"] = part("products", "collect", suffix=".trace", most_bytes=MAX_SAVED)
    elif scenario.keeps_arrays:
        named = re.findall(r"(?<![\w.])\.\w[\w.-]*", " ".join(source_of(scenario.code).strings))
        beside = _named_in_the_temporary_folder(scenario.code)
        parts["saved"] = part(
            "saved", "collect_values", most_bytes=MAX_SAVED, named=named, beside=beside, **saved
        )
    if scenario.keeps_files:
        parts["written"] = part("saved", "collect", most_bytes=MAX_KEPT, **saved)
    return parts


def _named_in_the_temporary_folder(code: str) -> list[str]:
    """How the script's own names there start. The rest is the scratch space of libraries and `tempfile`."""
    strings = source_of(code).strings
    is_joined = "gettempdir" in code or not {"/tmp", "/tmp/", ".."}.isdisjoint(strings)
    pattern = r"(?:/tmp/|\.\./)([\w.-]+)" + (r"|/?(\w[\w.-]{2,})" if is_joined else "")
    matches = filter(None, (re.match(pattern, text) for text in strings))
    return sorted({match[match.lastindex or 0] for match in matches} - {"tmp"})


def files_in(facts: dict[str, Any]) -> dict[str, bytes]:
    return {name: b64decode(text) for name, text in facts["files"].items()}


def with_saved(outcome: Outcome, facts: dict[str, Any]) -> Outcome:
    if "problem" in facts:
        return replace(outcome, unsaved=f"{facts['name']} is a link, or cannot be read")
    return replace(outcome, saved=files_in(facts))


def with_written(outcome: Outcome, facts: dict[str, Any]) -> Outcome:
    if "problem" in facts:
        return replace(outcome, notes=(_UNKEPT[facts["problem"]].format(facts["name"]), *outcome.notes))
    return replace(outcome, written=files_in(facts))

"""What a run of benchmarks needs in the sandbox, and what its reports mean."""

import json
import math
import re
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from farm.model.benchmarks import WARMUP, BenchSuite
from farm.model.run import Failure, Limits, Measured, Outcome, Raised
from farm.model.scenario import Scenario
from farm.model.units import format_size
from farm.oracles.signatures import signatures_in
from farm.sandbox.interface import guest
from farm.sandbox.told import Told

_LOADERS = {"asv": "_farm_asv", "pytest": "_farm_pytest_benchmark"}
SIZES_AN_OBJECT = re.compile(r"\bdef (?:mem_|Mem[A-Z_])")


def harness_files(scenario: Scenario, subject: str) -> dict[str, str]:
    """asv-runner comes from farm's own installation, so it cannot change which versions are installed."""
    suite = scenario.bench or BenchSuite("asv")
    files = {f"{name}.py": guest(name) for name in ("harness", "_farm_cases", _LOADERS[suite.form])}
    if suite.form == "asv" and subject != "asv-runner":
        files |= _sources("asv_runner", "**/*.py")
    # It imports NumPy, which would add to the peak memory of other suites.
    if subject != "pympler" and (suite.sizes_objects or SIZES_AN_OBJECT.search(scenario.code)):
        files |= {"pympler/__init__.py": "", **_sources("pympler", "asizeof.py")}
    return files


@cache
def _sources(package: str, pattern: str) -> dict[str, str]:
    spec = find_spec(package)
    assert spec and spec.origin
    folder = Path(spec.origin).parent
    return {str(path.relative_to(folder.parent)): path.read_text() for path in sorted(folder.glob(pattern))}


def profiler_files() -> dict[str, bytes]:
    """py-spy is one static program, which also comes from farm's own installation."""
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("py-spy") or ():
            if file.name == "py-spy":
                return {".farm/py-spy": file.read_binary()}
    return {}


def harness_request(scenario: Scenario, limits: Limits) -> str:
    suite, choice = scenario.bench or BenchSuite("asv"), scenario.choice
    names = None if scenario.bench else [name.partition(".")[0] for name in scenario.benchmarks]
    request = {
        **vars(suite),
        **vars(choice),
        "loader": _LOADERS[suite.form],
        "modules": choice.modules or suite.modules or None,
        "names": names,
        "timeout": limits.timeout,
        "keeps_files": scenario.keeps_files or scenario.keeps_values,
    }
    return json.dumps(request)


def with_benchmarks(outcome: Outcome, told: Told, scenario: Scenario, limits: Limits) -> Outcome:
    """Each benchmark is like a test: its failure is its own, and the others still have their values."""
    found = _merged(told.benchmark)
    failures, was_killed = list(outcome.failures), False
    for number, each in enumerate(found):
        if failure := _ending(each, outcome):
            failures.append(failure)
            was_killed |= failure.limit == "memory"
            problem = each.problem or signatures_in(failure, outcome)[0].text
            if failure.limit == "memory":
                problem += f" of {format_size(limits.memory)}"
            found[number] = replace(each, problem=problem)
    metrics = {name: value for each in found for name, value in _metrics(each) if math.isfinite(value)}
    outcome = replace(
        outcome,
        benchmarks=tuple(found),
        only=scenario.choice.only,
        failures=tuple(failures),
        limit=None if was_killed else outcome.limit,
        metrics=outcome.metrics | metrics,
        metric_problems={each.name: each.problem for each in found if each.name and each.problem},
        passed_tests=tuple(each.name for each in found if each.state in ("measured", "no value")),
    )
    if refusal := next((each.problem for each in found if not each.name and each.state == "no value"), None):
        return replace(outcome, skip=refusal)
    if scenario.choice.only is not None:  # the search of a suite judges the skips itself
        return outcome
    functions = {each.name.partition("(")[0] for each in found if each.state != "skipped"}
    if not functions:
        return replace(outcome, idle="every benchmark was skipped" if found else "no benchmark was found")
    skipped = dict.fromkeys(each.name.partition("(")[0] for each in found)
    return replace(
        outcome, uncalled=(*outcome.uncalled, *(name for name in skipped if name not in functions))
    )


def _merged(reports: Iterable[Measured]) -> list[Measured]:
    """A benchmark that had several turns gets their median. Its last report says how it ended."""
    turns = defaultdict[tuple[str, str], list[Measured]](list)
    for each in reports:
        turns[each.name, each.module].append(each)
    merged = []
    for *earlier, last in turns.values():
        values = [each.value for each in (*earlier, last) if each.value is not None]
        cost = sum(each.cost for each in (*earlier, last))
        merged.append(last if last.value is None else replace(last, value=median(values), cost=cost))
    return merged


def _metrics(measured: Measured) -> Iterator[tuple[str, float]]:
    if measured.value is not None:
        yield measured.name, measured.value
    if measured.first_call is not None:
        yield measured.name + WARMUP, measured.first_call


def _ending(measured: Measured, outcome: Outcome) -> Failure | None:
    """The failure of a process that could not tell of it."""
    failure = Failure("test", test=measured.name or measured.module)
    if measured.state == "timed out":
        return replace(failure, limit="timeout")
    if measured.state != "crashed":
        return None
    if measured.signal == signal.SIGKILL and outcome.limit == "memory":
        return replace(failure, limit="memory")
    if measured.signal:
        return replace(failure, signal=measured.signal)
    return replace(failure, raised=Raised("SystemExit", measured.problem))

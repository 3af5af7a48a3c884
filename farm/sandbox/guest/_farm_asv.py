"""Finds and runs the benchmarks of an asv suite, with asv's own runner."""

from __future__ import annotations

import hashlib
import inspect
import itertools
import os
import pickle
import pkgutil
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

from _farm_base import FOLDER, SETTINGS, WORK, stop_observing
from _farm_cases import (
    FEWEST_SAMPLES,
    MEASURE_SECONDS,
    SAMPLE_SECONDS,
    WARMUP_SECONDS,
    BenchCase,
    Child,
    Skipped,
    is_wanted,
    module_job,
    report_error,
    shortened,
    waiting_for_the_gpu,
)

CACHE = FOLDER + "/cache.pickle"
SCRIPT = "scenario.py"
LONGEST_PARAMETERS = 200
# Two calls that agree are enough, if each takes this long with its setup, and as long as the warm-up.
SLOW_SECONDS = 0.03
_UNITS = {"seconds": "s", "bytes": "B", "unit": ""}
_NUMPY_SPELLINGS = re.compile(
    r"\bnp\.(?:u?int\d+|float\d+|str_)\(([^()]*)\)|\bnp\.(True|False)_|(numpy\.bool)_"
)
# asv reads these after the attributes of the function, the class and the module.
_DEFAULTS = SimpleNamespace()
_named: Counter[str] = Counter()

if sys.version_info < (3, 8):  # asv-runner needs this only to find plugins
    sys.modules["importlib.metadata"] = SimpleNamespace(distributions=list)  # type: ignore[assignment]
    try:
        import_module("asv_runner.benchmarks")
    finally:
        del sys.modules["importlib.metadata"]


class _Enough(Exception):
    pass


class _WatchedTimer:
    """Stands between asv and its timer, outside of what is timed."""

    def __init__(self, timer: Any, may_stop: bool) -> None:
        self._timer, self._may_stop = timer, may_stop
        self.calls: list[float] = []  # the seconds for one call, in each sample
        self._spent: list[float] = []  # the same with its setup

    def timeit(self, number: int) -> float:
        started = time.monotonic()
        seconds: float = self._timer.timeit(number)
        self._spent.append((time.monotonic() - started) / number)
        stop_observing()  # the first call has shown which files it reads
        self.calls.append(seconds / number)
        last = self.calls[-2:]
        is_slow = self._spent[-1] > max(SLOW_SECONDS, _DEFAULTS.warmup_time)
        if self._may_stop and is_slow and len(last) == 2 and min(last) > max(last) / 1.25:
            raise _Enough
        return seconds


class AsvCase(BenchCase):
    def __init__(self, benchmark: Any, number: int, name: str, module: str, timeout: float) -> None:
        unit = _UNITS.get(str(benchmark.unit), shortened(str(benchmark.unit), 40))
        super().__init__(name, module, unit, float(benchmark.timeout or timeout))
        self.job.update(cache=benchmark.setup_cache_key, is_a_peak=benchmark.type == "peakmemory")
        self.cache_seconds = float(benchmark.setup_cache_timeout or self.job["seconds"])
        self.benchmark, self._number = benchmark, number

    def fill_cache(self) -> None:
        with open(CACHE, "wb") as file:
            pickle.dump(self.benchmark.do_setup_cache(), file)

    def run(self) -> object:
        benchmark = self.benchmark
        benchmark.set_param_idx(self._number)
        if self.job["cache"]:
            with open(CACHE, "rb") as file:
                benchmark.set_cache(pickle.load(file))
        is_timed = hasattr(benchmark, "benchmark_timing")
        if is_timed:
            benchmark._attr_sources.append(_DEFAULTS)
        if benchmark.do_setup():
            raise Skipped("its `setup` or `skip_params` left it out")
        try:
            return self._time() if is_timed else benchmark.do_run()
        finally:
            benchmark.do_teardown()

    def _time(self) -> float:
        benchmark, timing = self.benchmark, self.benchmark.benchmark_timing
        benchmark.timer = waiting_for_the_gpu(getattr(benchmark, "timer", time.perf_counter))
        timers = []

        def watched_timing(timer: Any, *arguments: Any, **keywords: Any) -> Any:
            timers.append(_WatchedTimer(timer, may_stop=benchmark.repeat is _DEFAULTS.repeat))
            return timing(timers[0], *arguments, **keywords)

        benchmark.benchmark_timing = watched_timing
        try:
            seconds: float = statistics.median(benchmark.do_run()["samples"])
        except _Enough:
            seconds = min(timers[0].calls[-2:])  # the other one was cold, or disturbed
        self.first_call = timers[0].calls[0]
        return seconds


def load(request: dict[str, Any], child: Child, use: Callable[[list[BenchCase]], None]) -> None:
    effort = request["effort"]
    _DEFAULTS.warmup_time, _DEFAULTS.sample_time = effort * WARMUP_SECONDS, effort * SAMPLE_SECONDS
    _DEFAULTS.repeat = (FEWEST_SAMPLES, 200, effort * MEASURE_SECONDS)
    cases: dict[str, BenchCase] = {}
    if request["package"]:
        _add_modules(request, child, request["package"], cases)
    elif SCRIPT not in request["broken"]:
        sys.argv = [SCRIPT, *SETTINGS.get("arguments", ())]
        with child.doing([module_job(SCRIPT)], request["import_seconds"]):
            # Under another name than `__main__`, so that its block for plain use stays out.
            _add_cases(request, _executed("__benchmark__", os.path.join(WORK, SCRIPT)), SCRIPT, cases)
    use(list(cases.values()))


def _executed(name: str, path: str, **attributes: object) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(__file__=path, **attributes)
    if os.path.exists(path):
        with open(path, "rb") as source:
            exec(compile(source.read(), path, "exec", dont_inherit=True), vars(module))
    return module


def _add_modules(request: dict[str, Any], child: Child, name: str, cases: dict[str, BenchCase]) -> None:
    """A module or a package, with those below it. Its label lacks the name of the whole suite."""
    label, wanted = name.partition(".")[2] or "__init__", request["modules"]
    is_root = "." not in name
    on_the_way = (f"{each}.".startswith(f"{label}.") for each in wanted or ())
    is_inside = wanted is None or any(f"{label}.".startswith(f"{each}.") for each in wanted)
    if label in request["broken"] or not (is_root or is_inside or any(on_the_way)):
        return
    module = None
    with child.doing([module_job(label)], request["import_seconds"]):
        if is_root:
            root = os.path.normpath(os.path.join(WORK, request["root"]))
            sys.path.append(root)  # the modules of a plain folder import each other by bare names
            module = _executed(name, root + "/__init__.py", __path__=[root], __package__=name)
        else:
            module = import_module(name)
        if is_inside:
            _add_cases(request, module, label, cases)
    for found in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if found.name not in ("__main__", "setup", "conftest"):
            _add_modules(request, child, f"{name}.{found.name}", cases)


def _add_cases(request: dict[str, Any], module: ModuleType, label: str, cases: dict[str, BenchCase]) -> None:
    """A class that cannot be made costs only its own benchmarks."""
    from asv_runner.discovery import _get_benchmark

    functions = {re.split(r"\(| #", name)[0] for name in request["only"] or ()}
    for attribute, owner, function in _functions(module, request["names"]):
        own = [owner.__name__, attribute] if owner else [function.__name__]
        plain = getattr(function, "benchmark_name", ".".join([*module.__name__.split(".")[1:], *own]))
        if functions and plain.partition("(")[0] not in functions:  # asv takes milliseconds for each
            continue
        try:
            benchmark = _get_benchmark(attribute, module, owner, function)
        except Exception as error:
            if is_wanted({**request, "only": None}, plain):
                report_error(module_job(plain), error)
            continue
        for number, values in enumerate(itertools.product(*_written(benchmark)) if benchmark else ()):
            name = _name(benchmark, values)
            _named[name] += 1
            if _named[name] > 1:  # two lambdas are written alike, and a `benchmark_name` can be given twice
                name += f" #{_named[name]}"
            if is_wanted(request, name, f"{benchmark.name}({', '.join(values)})" if values else name):
                cases[name] = AsvCase(benchmark, number, name, label, request["timeout"])


def _functions(module: ModuleType, names: list[str] | None) -> Iterator[tuple[str, type | None, Any]]:
    """What asv looks at. In a script, `names` leaves out the helpers that only have a benchmark's name."""
    for name, value in list(vars(module).items()):
        if name.startswith("_") or (names is not None and name not in names):
            continue
        if inspect.isfunction(value):
            yield name, None, value
        elif inspect.isclass(value) and not inspect.isabstract(value):
            for attribute in dir(value):
                member = getattr(value, attribute, None)
                if inspect.isfunction(member) or inspect.ismethod(member):
                    yield attribute, value, member


def _written(benchmark: Any) -> Iterator[list[str]]:
    """The values of each parameter as asv writes them. But a set has the same order in every process."""
    for values, texts in zip(benchmark._params, benchmark.params):
        yield [
            "{" + ", ".join(sorted(map(repr, value))) + "}" if isinstance(value, (set, frozenset)) else text
            for value, text in zip(values, texts)
        ]


def _name(benchmark: Any, values: tuple[str, ...]) -> str:
    """It must be the same on every release, although NumPy 2 changed how its scalars are written."""
    labelled = (
        value if re.fullmatch(r"param\d+", label) else f"{label}={value}"
        for label, value in zip(benchmark.param_names, values)
    )
    text = _NUMPY_SPELLINGS.sub(lambda found: "".join(filter(None, found.groups())), ", ".join(labelled))
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", re.sub(r"\s*\n\s*", " ", text))
    if len(text) > LONGEST_PARAMETERS:
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
        text = f"{text[:LONGEST_PARAMETERS]}... {digest[:6]}"
    return f"{benchmark.name}({text})" if values else str(benchmark.name)

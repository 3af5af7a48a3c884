"""Finds and runs the tests that use pytest-benchmark's fixture, through that plugin."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Generator
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from _farm_base import WORK, stop_observing
from _farm_cases import (
    FEWEST_SAMPLES,
    MEASURE_SECONDS,
    WARMUP_SECONDS,
    BenchCase,
    Child,
    NoValue,
    Skipped,
    is_wanted,
    module_job,
    report_error,
    waiting_for_the_gpu,
)

SCRIPT = "scenario.py"
CLOCK_PRECISION = 1e-7


def file_of(node: Any) -> str:
    return os.path.relpath(os.path.realpath(str(getattr(node, "path", None) or node.fspath)), WORK)


class PytestCase(BenchCase):
    def __init__(self, item: Any, name: str, plugin: Plugin) -> None:
        marker = item.get_closest_marker("timeout")
        seconds = marker.args[0] if marker and marker.args else None
        super().__init__(name, file_of(item), "s", float(seconds or plugin.request["timeout"]))
        self.item, self._plugin = item, plugin

    def run(self) -> object:
        session = self.item.config._benchmarksession
        timer = session.options["timer"]
        timer.target = waiting_for_the_gpu(timer.target)
        # The plugin would take a second to find this out, in each process.
        sys.modules["pytest_benchmark.fixture"].BenchmarkFixture._precisions[timer.target] = CLOCK_PRECISION
        reports = runtestprotocol(self.item, log=False, nextitem=None)
        if any(each.skipped for each in reports):
            is_expected = any(hasattr(each, "wasxfail") for each in reports)
            raise Skipped("it is expected to fail" if is_expected else self._plugin.error)
        if self._plugin.error:
            raise self._plugin.error
        timed = [each.stats for each in session.benchmarks if each.stats.data]
        if not timed:
            raise Skipped("the test never calls `benchmark`")
        return timed[-1].median


class Plugin:
    def __init__(self, request: dict[str, Any], child: Child, use: Callable[[list[BenchCase]], None]) -> None:
        self.request, self._child, self._use = request, child, use
        self.error: BaseException | None = None  # the first one of the test that runs

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        ending = yield
        if ending.excinfo and not self.error:
            self.error = RuntimeError(str(ending.excinfo[1]).rpartition("error: ")[2])
            report_error(module_job(""), self.error)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        self._child.send(jobs=[module_job("conftest.py")], seconds=self.request["import_seconds"])
        ending = yield
        self._child.send(jobs=None, seconds=None)
        if ending.excinfo:
            self.error = _unwrapped(ending.excinfo[1])
            report_error(module_job("conftest.py"), self.error)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        job = module_job(file_of(collector))
        self._child.send(jobs=[job], seconds=self.request["import_seconds"])
        ending = yield
        self._child.send(jobs=None, seconds=None)
        call = None if ending.excinfo else getattr(ending.get_result(), "call", None)
        if call and call.excinfo:
            report_error(job, _unwrapped(call.excinfo.value))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        stop_observing()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> None:
        self.error = self.error or (call.excinfo.value if call.excinfo else None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        cases: dict[str, BenchCase] = {}
        for item in session.items:
            inside = re.sub(r"0x[0-9a-f]{6,}", "0x", item.nodeid.partition("::")[2])
            name = inside if file_of(item) == SCRIPT else f"{file_of(item)}::{inside}"
            if _uses_the_fixture(item) and is_wanted(self.request, name):
                cases.setdefault(name, PytestCase(item, name, self))
        self._use(list(cases.values()))
        os._exit(0)  # the plugin would go on to describe the machine, which takes a second


def _uses_the_fixture(item: Any) -> bool:
    code = getattr(getattr(item, "function", None), "__code__", None)
    asks_by_name = code and "getfixturevalue" in code.co_names and "benchmark" in code.co_consts
    return bool(asks_by_name) or "benchmark" in getattr(item, "fixturenames", ())


def _unwrapped(error: BaseException) -> BaseException:
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        return error.__cause__ or error.__context__ or error
    return error


def load(request: dict[str, Any], child: Child, use: Callable[[list[BenchCase]], None]) -> None:
    files = [each for each in request["modules"] or [SCRIPT] if each not in request["broken"]]
    if not files or "conftest.py" in request["broken"]:
        return
    # A project's own options often turn the benchmarks off, or measure coverage, which changes the times.
    arguments = ["-o", "addopts=", "-p", "no:cacheprovider", "-qq", "-s", "--continue-on-collection-errors"]
    arguments += [f"--benchmark-max-time={request['effort'] * (WARMUP_SECONDS + MEASURE_SECONDS)}"]
    arguments += [f"--benchmark-min-rounds={FEWEST_SAMPLES}", *request["arguments"]]
    sys.argv = ["pytest"]
    plugin = Plugin(request, child, use)
    code = pytest.main([*arguments, *files], plugins=[plugin])
    if not plugin.error:  # it is no failure of the suite, so the run is a skip
        raise NoValue(f"pytest ended with code {int(code)} before it ran a test")

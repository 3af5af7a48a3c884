"""A pytest plugin for projects. It writes a line of JSON when a test starts, and one when it ends.

`_farm_project` reads the lines while pytest runs, and `farm.sandbox.suite_reports` reads them afterwards.
"""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Generator
from json import dumps, load  # bound now, since a test may replace them with mocks
from os import write
from typing import Any

import pytest

import _farm_deprecations as deprecations
import _farm_failures as failures
from _farm_base import FOLDER, STANDARD_LIBRARY, WORK, own_file

MOST_CHARACTERS = 2000
MOST_TRACEBACKS = 3  # of the errors that one line raises
IN_A_TEST = "FARM_IN_A_TEST"  # a pytest that a test starts must not report its own tests


def describe(facts: dict[str, Any]) -> dict[str, Any]:
    frames, line = facts["frames"], ""
    if frames:
        line = linecache.getline(os.path.join(WORK, frames[-1][0]), frames[-1][1]).strip()
    return {
        "type": facts["type"],
        "message": facts["message"][:MOST_CHARACTERS],
        "line": line[:MOST_CHARACTERS],
        "path": [f"{frame[0]}:{frame[1]}" for frame in frames],
        "cause": facts["cause"] and describe(facts["cause"]),
    }


def raised(error: Any) -> dict[str, Any]:
    """The error itself, where pytest or doctest has wrapped it in one of its own."""
    kind = type(error).__name__
    if kind in ("CollectError", "ConftestImportFailure"):
        error = error.__cause__ or error.__context__ or error
    elif kind == "MultipleDoctestFailures":
        return raised(error.failures[0])
    elif kind == "UnexpectedException":
        error = error.exc_info[1]
    elif kind == "DocTestFailure":
        message = f"`{error.example.source.strip()}` printed {error.got.strip()}"
        return {"type": kind, "message": message[:MOST_CHARACTERS]}
    return describe(failures.describe(error, []))


def tell(**facts: object) -> None:
    line = dumps(facts, ensure_ascii=False).encode("utf-8", "replace") + b"\n"
    events = os.open(os.path.join(FOLDER, "events.tests"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    write(events, line)
    os.close(events)


def skip_reason(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return re.sub(r"^Skipped(: |$)", "", str(report.longrepr[-1]))[:200]
    why = re.sub(r"^reason: ", "", str(getattr(report, "wasxfail", "")))
    return "it is expected to fail" + (f" ({why[:200]})" if why else "")


def id_of(node: Any) -> str:
    """pytest's id, but the same in every process, and from the project's folder whatever the rootdir is."""
    if not hasattr(node, "_farm_id"):
        path = str(getattr(node, "path", None) or node.fspath)
        file, colons, rest = str(node.nodeid).partition("::")
        file = "." if path == WORK else own_file(path) or file or "."
        node._farm_id = file + colons + re.sub(r"0x[0-9a-f]{6,}", "0x", rest)
    return str(node._farm_id)


def is_a_file(collector: Any) -> bool:
    return isinstance(collector, pytest.File) and not isinstance(collector, getattr(pytest, "Package", ()))


class ImportReporter:
    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        if is_a_file(collector):
            tell(start=id_of(collector), is_group=True)
            deprecations.test = id_of(collector)
        ending = yield
        if not ending.excinfo:
            ending.get_result().farm_id = id_of(collector)
            if is_a_file(collector):
                tell()


class Reporter:
    def __init__(self, arguments: list[str]) -> None:
        with open(os.path.join(FOLDER, "selection.json")) as file:
            selection = load(file)
        self.done = set(selection["done"])
        self.only = None if selection["only"] is None else set(selection["only"])
        self.files = {each.partition("::")[0] for each in self.only or ()}
        # pytest stops if it does not find a test that its command line names.
        self.files |= {os.path.normpath(each.partition("::")[0]) for each in arguments if "::" in each}
        self.result: dict[str, Any] = {}
        self.error: dict[str, Any] | None = None
        self.times_raised: dict[tuple[str, str], int] = {}

    def wants_file(self, name: str) -> bool:
        if name in self.done:
            return False
        return self.only is None or name in self.files or self.is_in_a_wanted_group(name)

    def is_in_a_wanted_group(self, name: str) -> bool:
        if name in (self.only or ()):
            return True
        name = name.partition("[")[0] if "::" in name else name
        while name and name not in (self.only or ()):
            name = name.rpartition("::" if "::" in name else "/")[0]
        return bool(name) or "." in (self.only or ())

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Do not import a file that is not wanted, or one whose import ended the last pytest."""
        if is_a_file(collector) and not self.wants_file(id_of(collector)):
            from _pytest.reports import CollectReport

            return CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if not report.failed:
            return
        if report.when == "collect":
            tell(id=id_of(node), outcome="error", is_group=True, raised=raised(call.excinfo.value))
        else:
            self.error = self.error or raised(call.excinfo.value)

    def pytest_collectreport(self, report: Any) -> None:
        name = getattr(report, "farm_id", report.nodeid or ".")
        if report.skipped:
            tell(id=name, outcome="skipped", is_group=True, reason=skip_reason(report))
        elif report.failed:
            message = str(report.longrepr)[-MOST_CHARACTERS:]
            error = {"type": "CollectError", "message": message}
            tell(id=name, outcome="error", is_group=True, raised=error)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        seen: dict[str, int] = {}
        for item in items:
            seen[id_of(item)] = number = seen.get(id_of(item), 0) + 1
            item._farm_id += f"#{number}" if number > 1 else ""
        wanted = (item for item in items if self.only is None or self.is_in_a_wanted_group(id_of(item)))
        items[:] = [item for item in wanted if id_of(item) not in self.done]

    def pytest_collection_finish(self, session: Any) -> None:
        if not session.config.option.collectonly:
            tell(collected=[id_of(item) for item in session.items])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self.result, self.error = {"seconds": 0.0}, None
        os.environ[IN_A_TEST] = "1"
        tell(start=id_of(item))
        deprecations.test = id_of(item)
        ending = yield
        if ending.excinfo:  # such as KeyboardInterrupt or pytest.exit(), which end the whole session
            self.result["outcome"], self.error = "error", raised(ending.excinfo[1])
        if self.result.get("outcome") in ("failed", "error"):
            self.result["raised"] = self.error or {"type": "Failed", "message": self.result["reason"]}
        tell(id=id_of(item), **{"outcome": "skipped", **self.result})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        """A traceback takes pytest far longer than most tests, so an error that repeats gets none."""
        options = item.config.option
        style = getattr(options, "tbstyle", None)
        error = next(iter(getattr(item, "_excinfo", None) or ()), call.excinfo)  # unittest keeps its own
        if error and style == "short" and error.typename != "AssertionError" and error.traceback:
            last = error.traceback[-1]
            place = error.typename, f"{last.path}:{last.lineno}"
            self.times_raised[place] = self.times_raised.get(place, 0) + 1
            options.tbstyle = "line" if self.times_raised[place] > MOST_TRACEBACKS else style
        yield
        options.tbstyle = style

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = self.result
        result["seconds"] = round(result.get("seconds", 0) + report.duration, 4)
        if result.get("outcome") in ("failed", "error"):
            return
        if report.failed:
            result["outcome"] = "failed" if report.when == "call" else "error"
            result["reason"] = str(report.longrepr)[-MOST_CHARACTERS:]
        elif hasattr(report, "context"):  # only a subtest has one
            return
        elif report.skipped:
            result.update(outcome="skipped", reason=skip_reason(report))
        elif report.passed and report.when == "call":
            result["outcome"] = "passed"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Generator[None, Any, None]:
    if hasattr(early_config.pluginmanager.rewrite_hook, "find_spec"):
        leave_libraries_alone(early_config.pluginmanager.rewrite_hook)
    is_nested = IN_A_TEST in os.environ
    if not is_nested:
        tell()  # so that a command whose pytest ends in a conftest.py is known to have run no test
        deprecations.test = "."
    if not is_nested and "FARM_RUNS_PYTEST" in os.environ:
        # In one process, a crash or a hang belongs to one test. A few tests never reach a coverage goal.
        flags = {"xdist": "-n0", "pytest_cov": "--cov-fail-under=0"}
        args += [flag for plugin, flag in flags.items() if early_config.pluginmanager.hasplugin(plugin)]
        early_config.known_args_namespace.cov_fail_under = 0  # pytest-cov reads the flags as first parsed
    ending = yield
    if ending.excinfo and not is_nested and ending.excinfo[0].__name__ == "ConftestImportFailure":
        tell(id=".", outcome="error", is_group=True, raised=raised(ending.excinfo[1]))


def leave_libraries_alone(rewriter: Any) -> None:
    """With `python_files = *.py`, pytest imports every module itself, and farm's hooks would see none."""
    find_spec = rewriter.find_spec

    def find_only_tests(name: str, *arguments: Any) -> Any:
        spec = find_spec(name, *arguments)
        is_a_library = spec and "test" not in name and str(spec.origin).startswith(STANDARD_LIBRARY)
        return None if is_a_library else spec

    rewriter.find_spec = find_only_tests


def pytest_configure(config: Any) -> None:
    if IN_A_TEST not in os.environ:
        config.pluginmanager.register(Reporter(list(map(str, config.args))), "farm-reporter")
        config.pluginmanager.register(ImportReporter(), "farm-import-reporter")

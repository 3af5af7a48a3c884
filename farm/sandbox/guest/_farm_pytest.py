"""A pytest plugin that tells farm how each test ended. The variable PYTEST_PLUGINS loads it."""

from __future__ import annotations

from typing import Any

import _farm_failures as failures
from _farm_base import tell


def name_of(report: Any) -> str:
    """`Class.test_method`, as unittest's hook names it."""
    return str(report.nodeid).partition("::")[2].replace("::", ".")


def pytest_exception_interact(call: Any, report: Any) -> None:
    if report.failed:
        error = call.excinfo.value
        # pytest wraps the error that stopped it from importing a file of tests.
        cause = error.__cause__ if type(error).__name__ == "CollectError" else None
        failures.record("test", cause or error, test=name_of(report))


def pytest_collectreport(report: Any) -> None:
    if report.skipped:
        tell(skipped_test=str(report.longrepr[-1])[:200])


def pytest_runtest_logreport(report: Any) -> None:
    failures.pytest_used = True
    if report.when == "call" and (report.passed or hasattr(report, "wasxfail")):
        if not hasattr(report, "context"):  # only a subtest has one
            tell(passed_test=name_of(report))
    elif report.skipped and isinstance(report.longrepr, tuple):
        tell(skipped_test=str(report.longrepr[-1])[:200])

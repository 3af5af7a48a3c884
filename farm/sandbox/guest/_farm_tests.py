"""Runs the tests that a script defines and never calls, as a test runner would have."""

from __future__ import annotations

import ast
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    from farm.sandbox.guest import _farm_failures as failures
else:
    import _farm_failures as failures

TEST_NAME = re.compile(r"test(_|[A-Z0-9]|$)")
PYTEST_FIXTURES = {"tmp_path", "tmpdir", "tmp_path_factory", "capsys", "capfd", "caplog", "monkeypatch"}
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def uncalled_tests(script: ModuleType, tree: ast.Module) -> list[tuple[str, ...]]:
    """Each is the name of a function, or the names of a class and of its method."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    used |= {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    defined = {node.name for node in ast.walk(tree) if isinstance(node, FUNCTIONS)}
    names = {name for name in defined - used if TEST_NAME.match(name) or name == "runTest"}
    test_case = getattr(sys.modules.get("unittest"), "TestCase", ())

    tests: list[tuple[str, ...]] = []
    for name, value in list(vars(script).items()):
        if not isinstance(value, type):
            # A script that looks through its own names may have called its tests in that way.
            if name in names and callable(value) and not used & {"globals", "getmembers"}:
                tests.append((name,))
        elif value.__module__ == "__main__":
            is_unittest = issubclass(value, test_case) and not failures.unittest_used
            is_plain = name.startswith("Test") and vars(value).get("__init__") is None
            if is_unittest or (is_plain and value.__bases__ == (object,)):
                # absl's parameterized tests put a suffix on the name in the source.
                tests += [(name, each) for each in dir(value) if each.startswith(tuple(names))]
    return tests


def as_unittest(script: ModuleType, names: tuple[str, ...]) -> Any:
    """None for a function that needs arguments, such as the `test_step(x, y)` of a training loop."""
    import inspect
    import unittest

    found = getattr(script, names[0])
    if len(names) == 2 and issubclass(found, unittest.TestCase):
        return found(names[1])
    if len(names) == 2:
        call_setup(getattr(found, "setup_class", None), found)
    owner = found() if len(names) == 2 else script
    function = getattr(owner, names[-1])
    parameters = inspect.signature(function).parameters.values()
    needed = {
        each.name for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL
    }
    if needed & PYTEST_FIXTURES:
        import pytest  # noqa: F401 (if it is missing, farm tells the user to add it)
    if needed and not hasattr(function, "patchings"):  # mock.patch supplies the arguments
        return None

    class Test(unittest.TestCase):
        farm_name = ".".join(names)

        def runTest(self) -> None:
            for setup in ("setup", "setup_function") if owner is script else ("setup", "setup_method"):
                call_setup(getattr(owner, setup, None), function)
            result = function()
            if inspect.iscoroutine(result):
                import asyncio

                asyncio.run(result)

        def __str__(self) -> str:
            return self.farm_name

    return Test()


def call_setup(setup: Callable[..., object] | None, target: object) -> None:
    """As pytest does, give it what it sets up only if it takes an argument."""
    import inspect

    if inspect.isroutine(setup):
        setup(*[target][: len(inspect.signature(setup).parameters)])


def run_with_pytest(script: ModuleType, tests: list[tuple[str, ...]]) -> bool:
    import os

    import pytest

    sys.modules["scenario"] = script  # or pytest would run the script's top level a second time
    path = os.path.join(failures.WORK, "scenario.py")
    flags = ["-q", "-s", "-p", "no:cacheprovider"]
    return pytest.main([*flags, *("::".join((path, *names)) for names in tests)]) == 0


def run_remaining(script: ModuleType, source: bytes) -> None:
    """Exits with 1 if a test fails."""
    tests = [] if failures.pytest_used else uncalled_tests(script, ast.parse(source))
    if not tests:
        return
    import unittest

    cases = [] if "pytest" in sys.modules else [as_unittest(script, names) for names in tests]
    if "absl.flags" in sys.modules:  # absl's tests read flags, which its own runner would have parsed
        sys.modules["absl.flags"].FLAGS.mark_as_parsed()
    if "pytest" in sys.modules:
        passed = run_with_pytest(script, tests)
    elif any(cases):
        call_setup(getattr(script, "setup_module", None), script)
        passed = unittest.TextTestRunner().run(unittest.TestSuite(filter(None, cases))).wasSuccessful()
    else:
        return
    failures.tell(ran_uncalled_tests=True)
    if not passed:
        raise SystemExit(1)

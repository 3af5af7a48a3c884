"""Runs the tests that a script defines and never calls, as a test runner would have."""

from __future__ import annotations

import ast
import re
import sys

import _farm_failures as failures
from _farm_base import WORK, tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

TEST_NAME = re.compile(r"test(_|[A-Z0-9]|$)")
PYTEST_FIXTURES = {"tmp_path", "tmpdir", "tmp_path_factory", "capsys", "capfd", "caplog", "monkeypatch"}
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

asserting: set[str] = set()  # the names of the functions that have an `assert`
called: set[str] = set()  # the names of the tests that have run, or that the script calls by name


def watch_calls(tree: Any) -> None:
    """Make each test add its name to `called`, since a script can call its tests in many ways."""
    functions = [node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)]
    own = {function.name for function in functions}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            called.add(node.id)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            is_super = getattr(getattr(node.func.value, "func", None), "id", "") == "super"
            called.update([] if is_super else [node.func.attr])
    for function in functions:
        if any(isinstance(node, ast.Assert) for node in ast.walk(function)):
            asserting.add(function.name)
        # A library's decorator may compile the function, and could not compile the added line.
        is_plain = all(getattr(each, "id", None) in own for each in function.decorator_list)
        if function.name.startswith("test") and is_plain:
            (statement,) = ast.parse(f"__import__('_farm_tests').called.add({function.name!r})").body
            for node in ast.walk(statement):
                ast.copy_location(node, function.body[0])
            function.body.insert(int(ast.get_docstring(function) is not None), statement)


def uncalled_tests(script: ModuleType) -> list[tuple[str, ...]]:
    """Each test is given as the name of a function, or as the names of a class and of its method."""
    test_case = getattr(sys.modules.get("unittest"), "TestCase", ())
    tests: list[tuple[str, ...]] = []
    for name, value in list(vars(script).items()):
        is_class = isinstance(value, type)
        if not (is_class or TEST_NAME.match(name)) or getattr(value, "__module__", None) != "__main__":
            continue
        if not is_class:
            tests += [(name,)] if callable(value) else []
            continue
        is_plain = name.startswith("Test") and value.__init__ is object.__init__
        own = {each for base in value.__mro__ if base.__module__ == "__main__" for each in vars(base)}
        methods = [each for each in sorted(own) if each.startswith("test") or each == "runTest"]
        is_a_case = issubclass(value, test_case)
        if (is_a_case and not failures.unittest_used) or (is_plain and not is_a_case):
            tests += [(name, each) for each in methods if callable(getattr(value, each))]
        elif not is_a_case and name not in called:  # no test runner takes such a class
            for each in sorted(asserting.intersection(methods) - called):
                tell(uncalled=f"{name}.{each}")
    return [names for names in tests if names[-1] not in called]


def as_unittest(script: ModuleType, names: tuple[str, ...]) -> Any:
    """Returns None for a function that needs arguments, such as the `test_step(x, y)` of a training loop."""
    import inspect
    import unittest

    found = getattr(script, names[0])
    if len(names) == 2 and issubclass(found, unittest.TestCase):
        return found(names[1])
    owner, kind = (found(), "method") if len(names) == 2 else (script, "function")
    function = getattr(owner, names[-1])
    parameters = inspect.signature(function).parameters.values()
    positional = (each for each in parameters if each.kind < each.VAR_POSITIONAL)
    needed = {each.name for each in positional if each.default is each.empty}
    if needed & PYTEST_FIXTURES:
        import pytest  # noqa: F401 (if it is missing, farm tells the user to add it)
    if needed and not hasattr(function, "patchings"):  # mock.patch supplies the arguments
        if "benchmark" in needed or names[-1] in asserting:
            tell(uncalled=".".join(names))
        return None

    class Test(unittest.TestCase):
        farm_name = ".".join(names)

        def setUp(self) -> None:
            call_if_defined(owner, ("setup_class", "setup", "setup_" + kind), function)

        def tearDown(self) -> None:
            call_if_defined(owner, ("teardown_" + kind, "teardown", "teardown_class"), function)

        def runTest(self) -> None:
            result = function()
            if inspect.iscoroutine(result):
                import asyncio

                asyncio.run(result)

        def __str__(self) -> str:
            return self.farm_name

    return Test()


def call_if_defined(owner: object, names: tuple[str, ...], test: object) -> None:
    """Call pytest's setup or teardown functions. Each gets what it is about only if it takes an argument."""
    import inspect

    for name in names:
        function = getattr(owner, name, None)
        if inspect.isroutine(function):
            argument = type(owner) if name.endswith("_class") else test
            if name.endswith("_class") and function.__self__ is owner:  # type: ignore[union-attr]
                function = getattr(type(owner), name)  # it was written without @classmethod
            function(*[argument][: len(inspect.signature(function).parameters)])


def run_with_pytest(script: ModuleType, tests: list[tuple[str, ...]]) -> bool:
    import pytest

    sys.modules["scenario"] = script  # or pytest would run the script's top level a second time
    path = WORK + "/scenario.py"
    flags = ["-q", "-s", "-p", "no:cacheprovider"]
    return pytest.main([*flags, *("::".join((path, *names)) for names in tests)]) == 0


def run_remaining(script: ModuleType) -> None:
    """Run the uncalled tests, and exit with 1 if one fails."""
    tests = [] if failures.pytest_used else uncalled_tests(script)
    if not tests:
        return
    import unittest

    if "absl.flags" in sys.modules:  # absl's tests read flags, which its own runner would have parsed
        sys.modules["absl.flags"].FLAGS.mark_as_parsed()
    cases = [] if "pytest" in sys.modules else [as_unittest(script, names) for names in tests]
    if "pytest" in sys.modules:
        passed = run_with_pytest(script, tests)
    elif any(cases):
        call_if_defined(script, ("setup_module",), script)
        passed = unittest.TextTestRunner().run(unittest.TestSuite(filter(None, cases))).wasSuccessful()
    else:
        return
    tell(ran_uncalled_tests=True)
    if not passed:
        raise SystemExit(1)

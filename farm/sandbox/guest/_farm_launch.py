"""Runs the script as `python scenario.py` would, and then the tests that it defined and did not run.

Without this there is no way to see which statement raised SystemExit, or to run anything after the
script's last line while new threads can still be started.
"""

from __future__ import annotations

import os
import sys

import _farm_failures as failures
from _farm_base import SETTINGS, in_main_process


def main(name: str, *arguments: str) -> None:
    path = os.path.abspath(name) if sys.version_info >= (3, 9) else name
    script = type(sys)("__main__")
    loader = type(vars(failures)["__loader__"])("__main__", path)
    vars(script).update(__file__=path, __cached__=None, __loader__=loader, __annotations__={})
    vars(script)["__builtins__"] = sys.modules["builtins"]
    sys.modules["__main__"] = script
    sys.argv[:] = [name, *arguments]
    sys.orig_argv = [sys.executable, name, *arguments]
    sys.path[0] = os.getcwd()
    if "preamble" in SETTINGS:
        __import__("_farm_fork").serve()
    with open(name, "rb") as file:
        source = file.read()

    tests = __import__("_farm_tests") if b"test" in source.lower() else None
    marks = sys.modules.get("_farm_marks")

    def run_remaining_tests() -> None:
        if tests and in_main_process():
            tests.run_remaining(script)

    try:
        try:
            if tests or marks:
                source = compile(source, path, "exec", __import__("ast").PyCF_ONLY_AST, dont_inherit=True)
            if tests:
                tests.watch_calls(source)
            if marks:
                marks.watch_loops(source)
            exec(compile(source, path, "exec", dont_inherit=True), vars(script))
        except SystemExit as ending:
            if ending.code in (None, 0, 4, 5):  # a test runner exits with 4 or 5 if it finds no tests
                run_remaining_tests()
            raise
        run_remaining_tests()
    except BaseException as error:
        failures.record_ending(error)
        failures.recorded_ending = None if isinstance(error, SystemExit) else error
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])

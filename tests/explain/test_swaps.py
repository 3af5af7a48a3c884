"""Which code differs between two releases, and what a swap of it does."""

import subprocess
import sys
from textwrap import dedent

import pytest

from farm.explain.changes import CodeDiff
from farm.explain.swaps import Swap
from farm.explain.trees import Codebase


def compare(good, bad):
    def tree(files):
        files = {"lib/core.py": files} if isinstance(files, str) else files
        return Codebase(dict.fromkeys(files, "lib"), lambda path: dedent(files[path]).encode())

    return CodeDiff(tree(good), tree(bad))


def changes(comparison):
    pairs = filter(None, (comparison.pair("bad", path) for path in comparison.trees["bad"].python_files))
    return {change.name: change for pair in pairs for change in comparison.changes_in(*pair)}


@pytest.mark.parametrize(
    ("good", "bad", "changed"),
    [
        ("def f():\n  return 1", "def f():\n    '''New words.'''\n    return (1)  # why", []),
        ("def f(): return 1\ndef g(): pass", "def g(): pass\ndef f(): return 2", ["f"]),
        ("def f(x=1): pass", "def f(x=2): pass", ["f"]),
        ("def f(): pass", "@cached\ndef f(): pass", ["f"]),
        (
            "class A:\n def f(s): return 1\n def g(s): pass",
            "class A:\n def f(s): pass\n def g(s): pass",
            ["A.f"],
        ),
        ("class A(B):\n def f(s): pass", "class A(C):\n def f(s): pass", ["A"]),
        ("LIMIT = 1\ndef f(): pass", "LIMIT = 2\ndef f(): pass", ["LIMIT"]),
        ("def f(): pass", "def f(: pass", []),
    ],
)
def test_only_changes_of_meaning_count(good, bad, changed):
    assert [*changes(compare(good, bad))] == changed


def test_a_file_that_moved_is_still_compared():
    code = "def f():\n from lib{0}.util import x\n return x\ndef g(): return {1}"
    good = {"lib/core.py": code.format("", 1), "lib/util.py": "def x(): pass"}
    bad = {"lib/src/core.py": code.format(".src", 2), "lib/src/util.py": "def x(): pass"}
    ((name, change),) = changes(compare(good, bad)).items()
    assert (name, change.good, change.bad) == ("g", "lib/core.py", "lib/src/core.py")


@pytest.mark.parametrize(
    ("good", "bad", "name", "call"),
    [
        ("import math\ndef f(): return math.floor(7.5)", "def f(): return 0", "f", "f()"),
        ("N = 7\ndef h(): return N\ndef f(): return h()", "def f(): return 0", "f", "f()"),
        (
            "class A:\n  def h(s): return 7\n  def f(s): return s.h()",
            "class A:\n\tdef f(s):\n\t\treturn 0",
            "A.f",
            "A().f()",
        ),
        (
            "class A:\n  def f(s): return '''\n a\n bc\n'''.__len__() - 1",
            "class A:\n def f(s): pass",
            "A.f",
            "A().f()",
        ),
        ("a = 1; N = 7\ndef f(): return N * a", "a = 1; N = 0\ndef f(): return N * a", "N", "f()"),
    ],
)
def test_a_swapped_function_runs_with_what_it_needs(good, bad, name, call):
    comparison = compare(good, bad)
    lines = f"{bad}\n".splitlines(keepends=True)
    for edit in reversed(Swap(comparison, "good", [changes(comparison)[name]]).overlay.edits):
        lines[edit.start : edit.end] = [edit.text]
    code = f"{''.join(lines)}\nprint({call})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "7\n", code


def test_a_diff_leaves_out_a_docstring_that_changed_far_from_the_code():
    code = "def f():\n  '''{}\n" + "  same\n" * 9 + "  '''\n  return {}"
    comparison = compare(code.format("Old words.", 1), code.format("New words.", 2))
    diff = comparison.diff(changes(comparison)["f"], {"good": "1.0", "bad": "2.0"})
    assert diff.endswith("-  return 1\n+  return 2\n") and "words" not in diff

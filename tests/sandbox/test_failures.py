"""What a run records and how it is judged, for each way in which a script can fail.

The scripts run in the real sandbox, on the Python that runs the tests, with `packaging` as the subject.
"""

import os
import signal
import sys
import threading
from contextlib import closing, nullcontext
from dataclasses import replace
from textwrap import dedent

import pytest

from farm.catalog.here import inspect_environment
from farm.model.errors import HostError
from farm.model.installation import Installation
from farm.model.run import Limits, Run
from farm.model.scenario import Scenario
from farm.model.verdict import Pattern, Rule
from farm.oracles.judgement import judgement_of
from farm.oracles.same_failure import same_failure
from farm.oracles.signatures import signatures_of
from farm.sandbox.forks import Parent
from farm.sandbox.interface import Sandbox
from farm.sandbox.local import LocalRuntime, bubblewrap
from farm.sandbox.request import supervisor_digest
from farm.sandbox.supervise import execute
from farm.subjects import subject_named
from farm.subjects.subject import Subject
from farm.subjects.tensorflow import TENSORFLOW
from farm.system.control import Control
from tests.support.driver import processes_named, wait_for

SUBJECT = subject_named("packaging")
BUG = 'def bug(*_):\n    raise ValueError("the bug")\n'
CRASH = "import ctypes\ndef crash():\n    ctypes.string_at(0)\n"


@pytest.fixture(scope="module")
def run():
    control, runtime = Control(None), LocalRuntime(())
    python = os.environ.get("TEST_PYTHON", sys.executable)  # to try the hooks on another Python
    sandbox = Sandbox(inspect_environment(python, SUBJECT, control).environment, Limits())

    def run(code, *, subject=SUBJECT, release=None, **fields):
        scenario = Scenario("case", code, **fields)
        outcome = execute(runtime, sandbox, scenario, subject, control, release)
        return Run("id", "key", "", None, "cpu", sandbox.limits, runtime.place, outcome)

    return run


def with_bug(code):
    return BUG + dedent(code)


PLACES = {
    "main": ("main", "bug()"),
    "thread": ("thread", "import threading; threading.Thread(target=bug).start()"),
    "timer": ("thread", "import threading; threading.Timer(0, bug).start()"),
    "executor": ("task", "import concurrent.futures as f; f.ThreadPoolExecutor().submit(bug)"),
    "process executor": (
        "task",
        "import concurrent.futures as f; f.wait([f.ProcessPoolExecutor(1).submit(bug)])",
    ),
    "pool": ("task", "import multiprocessing as m; p = m.Pool(1); p.apply_async(bug); p.close(); p.join()"),
    "task": (
        "task",
        """
        import asyncio
        async def work():
            bug()
        async def main():
            global kept
            kept = asyncio.ensure_future(work())
            await asyncio.sleep(0.01)
        asyncio.run(main())
        """,
    ),
    "forked": ("process", "import multiprocessing as m; m.get_context('fork').Process(target=bug).start()"),
    "spawned": (
        "process",
        "import multiprocessing as m\nif __name__ == '__main__':\n m.get_context('spawn').Process(target=bug).start()",
    ),
    "os.fork": ("process", "import os\nos.wait() if os.fork() else bug()"),
    "subprocess": (
        "process",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', 'raise ValueError(\"the \" + \"bug\")'])",
    ),
    "exit handler": ("cleanup", "import atexit; atexit.register(bug)"),
    "finalizer": ("cleanup", "class A:\n    def __del__(self):\n        bug()\nA()"),
    "unittest": (
        "test",
        "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): bug()\nunittest.main(exit=False)",
    ),
    "subtest": (
        "test",
        """
        import unittest
        class T(unittest.TestCase):
            def test_a(self):
                with self.subTest(n=1):
                    bug()
        unittest.main()
        """,
    ),
    "pytest": (
        "test",
        "import pytest\ndef test_a(): bug()\nif __name__ == '__main__': pytest.main([__file__])",
    ),
    "pytest finds no file": ("test", "import pytest, sys\ndef test_a(): bug()\nsys.exit(pytest.main())"),
    "uncalled function": ("test", "def test_a(): bug()"),
    "uncalled coroutine": ("test", "async def test_a(): bug()"),
    "uncalled class": ("test", "class TestIt:\n    def test_a(self): bug()"),
    "uncalled TestCase": (
        "test",
        "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): bug()",
    ),
    "uncalled with a fixture": ("test", "def test_a(tmp_path): bug()"),
    "uncalled with parameters": (
        "test",
        "import pytest\n@pytest.mark.parametrize('n', [1])\ndef test_a(n): bug()",
    ),
    "uncalled after its setup": (
        "test",
        "def setup_function():\n global work; work = bug\ndef test_a(): work()",
    ),
    "pytest is given the old name": (
        "test",
        "import pytest, sys\ndef test_a(): bug()\nsys.exit(pytest.main(['test_x.py']))",
    ),
    "doctest": ("test", "import doctest\ndef f():\n    '>>> bug()'\ndoctest.testmod()"),
    "callback": (
        "task",
        "import concurrent.futures as f; f.ThreadPoolExecutor().submit(int).add_done_callback(bug)",
    ),
    "cancelled too late": (
        "task",
        "import concurrent.futures as f; w = f.ThreadPoolExecutor().submit(bug); f.wait([w]); w.cancel()",
    ),
    "waited for": (
        "task",
        "import concurrent.futures as f; w = f.ThreadPoolExecutor().submit(bug); f.wait([w]); f.wait([w], None, 'FIRST_EXCEPTION')",
    ),
    "imap": (
        "task",
        "import multiprocessing as m; p = m.Pool(1); p.imap_unordered(bug, [1]); p.close(); p.join()",
    ),
    "weakref.finalize": ("cleanup", "import weakref; weakref.finalize(bug, bug)"),
    "a hook that only logs": (
        "thread",
        "import threading as t; t.excepthook = lambda _: None; t.Thread(target=bug).start()",
    ),
    "a child with its own variables": (
        "process",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', 'raise ValueError(\"the \" + \"bug\")'], env={})",
    ),
    "beside a child that is checked": (
        "process",
        "import multiprocessing as m, subprocess\nassert subprocess.run('true').returncode == 0\np = m.Process(target=bug)\np.start()",
    ),
    "uncalled and inherited": (
        "test",
        "class Base:\n def test_a(self): bug()\nclass TestIt(Base):\n def test_a(self): super().test_a()",
    ),
    "uncalled and generated": (
        "test",
        "import unittest\nclass T(unittest.TestCase): pass\nsetattr(T, 'testshape', bug)",
    ),
    "printed before exit 1": (
        "main",
        "import sys, traceback\ntry:\n    bug()\nexcept Exception:\n    traceback.print_exc()\nsys.exit(1)",
    ),
    "its own excepthook": ("main", "import os, sys; sys.excepthook = lambda *_: os._exit(0); bug()"),
}


@pytest.mark.parametrize("name", PLACES)
def test_a_failure_counts_wherever_it_happens(run, name):
    origin, code = PLACES[name]
    done = run(with_bug(code))
    found = [(each.text, each.origin) for each in signatures_of(done.outcome)]
    assert found == [("ValueError: the bug", origin)], done.outcome.stderr
    assert judgement_of(done, Rule((Pattern("exception", "ValueError: the bug"),))).verdict == "fail"
    assert judgement_of(done, Rule(accept=(Pattern("exception", "ValueError"),))).verdict == "pass"


@pytest.mark.parametrize(
    "start",
    [
        "import multiprocessing as m; p = m.get_context('fork').Process(target=crash); p.start(); p.join(); print(p.exitcode)",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import ctypes; ctypes.string_at(0)'])",
        "import os, sys; os.system(sys.executable + ' -c \"import ctypes; ctypes.string_at(0)\"; exit $?')",
    ],
)
def test_a_childs_crash_counts(run, start):
    judgement = judgement_of(run(CRASH + start), Rule())
    assert (judgement.verdict, judgement.reason) == ("fail", "SIGSEGV (in a child process)")


PASSES = {
    "caught": "try:\n    bug()\nexcept ValueError:\n    import traceback; traceback.print_exc()",
    "caught and given to the hook": "import sys\ntry:\n    bug()\nexcept ValueError:\n    sys.excepthook(*sys.exc_info())",
    "a future that is asked": "import concurrent.futures as f; assert f.ThreadPoolExecutor().submit(bug).exception()",
    "a child that is ended": (
        "import multiprocessing as m, time; p = m.get_context('fork').Process(target=time.sleep, args=[9])\n"
        "p.start(); p.terminate(); p.join()"
    ),
    "a child that must fail": (
        "import multiprocessing as m; p = m.get_context('fork').Process(target=bug)\n"
        "p.start(); p.join()\ncode = p.exitcode\nassert code == 1"
    ),
    "another program's exit code": "import subprocess; subprocess.run(['false'])",
    "a thread that exits": "import sys, threading; threading.Thread(target=sys.exit).start()",
    "a training step": "def test_step(x, y): bug()\nprint('trained')",
    "a test that is called": "ran = []\ndef test_a():\n    assert not ran\n    ran.append(1)\ntest_a()",
    "an expected failure": (
        "import unittest\nclass T(unittest.TestCase):\n @unittest.expectedFailure\n def test_a(self): bug()"
    ),
    "a library that tries unittest out": (
        "import unittest; unittest.TestResult().addUnexpectedSuccess(unittest.FunctionTestCase(bug))"
    ),
    "a child whose code is kept": "import subprocess, sys\ncode = subprocess.call([sys.executable, '-c', '1 / 0'])\nassert code == 1",
    "a child that tries something": "import subprocess, sys\ntry:\n subprocess.check_call([sys.executable, '-c', '1 / 0'])\nexcept Exception:\n pass",
    "a child whose output is checked": "import subprocess, sys\nr = subprocess.run([sys.executable, '-c', '1 / 0'], stderr=-1)\nassert b'Zero' in r.stderr",
    "one of several futures is asked": "import concurrent.futures as f\nall_ = [f.ThreadPoolExecutor().submit(bug) for _ in 'ab']\nassert all_[0].exception()",
    "tests that it finds by itself": "ran = []\ndef test_a():\n assert not ran; ran.append(1)\n[f() for n, f in list(globals().items()) if n[:5] == 'test_']",
    "tests with a teardown": "import os\ndef setup_function(): os.mkdir('a')\ndef teardown_function(): os.rmdir('a')\ndef test_a(): pass\ndef test_b(): pass",
    "exit 0": "raise SystemExit",
}


@pytest.mark.parametrize("name", PASSES)
def test_what_the_script_deals_with_is_no_failure(run, name):
    done = run(with_bug(PASSES[name]))
    assert judgement_of(done, Rule()).verdict == "pass", done.outcome


def test_a_librarys_noise_is_only_a_note(run):
    library = "class A:\n def __del__(self): 1 / 0\nkept = A()\nimport threading\nthreading.Thread(target=[].pop).start()"
    done = run(f"exec(compile({library!r}, '/opt/library.py', 'exec'), {{}})")
    assert judgement_of(done, Rule()).verdict == "pass"
    assert judgement_of(done, Rule((Pattern("exception", "ZeroDivisionError"),))).verdict == "pass"
    assert judgement_of(done, Rule((Pattern("exception", "pop from empty"),))).verdict == "fail"
    assert sum("not counted" in note for note in done.outcome.notes) == 2


@pytest.mark.parametrize(
    ("code", "why"),
    [
        (
            "import unittest\nclass T(unittest.TestCase):\n @unittest.skip('gone')\n def test_a(self): pass\nunittest.main()",
            "every test was skipped (gone)",
        ),
        ("import pytest\ndef test_a(): pytest.skip('gone')", "every test was skipped"),
        ("import unittest\nraise unittest.SkipTest('gone')", "every test was skipped (gone)"),
        ("import packaging\ndef main():\n    assert False", "defines main() and never calls it"),
    ],
)
def test_a_run_in_which_nothing_ran_is_no_pass(run, code, why):
    judgement = judgement_of(run(code), Rule())
    assert judgement.verdict == "skip" and why in judgement.reason


def test_a_later_failure_does_not_hide_the_symptom(run):
    rule = Rule((Pattern("exception", "the bug"),), (Pattern("exception", "TypeError"),))
    assert judgement_of(run(with_bug("try:\n    bug()\nfinally:\n    len(1)")), rule).verdict == "fail"
    both = run("def test_a(): len(1)\ndef test_b(): [].pop()")
    assert judgement_of(both, rule).reason == "IndexError: pop from empty list (in test_b)"


TWINS = {
    "two calls of a helper": "def check(ok):\n    assert ok\ncheck(N != 1)\ncheck(N != 2)",
    "one assert in a loop": "for n, what in [(1, 'the dtype is wrong'), (2, 'it is NaN after softmax')]:\n assert N != n, what",
    "two exits": "import sys\nif N == 1: sys.exit(1)\nif N == 2: raise SystemExit(1)",
    "two exit messages": "import sys\nsys.exit('no such backend' if N == 1 else 'wrong result')",
    "two causes": "try:\n    {}[N] if N == 1 else 1 / 0\nexcept Exception as e:\n    raise RuntimeError('step failed') from e",
    "two tests": "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_a(n): assert not N == n",
    "two cases of a loop": "for dtype in ('int8', 'half'):\n assert dtype != ['', 'int8', 'half'][N]",
    "two tasks": "import asyncio\nasync def check(ok): assert ok\nasync def main():\n asyncio.create_task(check(N != 1))\n asyncio.create_task(check(N != 2))\n await asyncio.sleep(0.01)\nasyncio.run(main())",
    "two exit handlers": "import atexit\ndef check(ok): assert ok\natexit.register(check, N != 1)\natexit.register(check, N != 2)",
    "two children that crash": "import multiprocessing as m, os\nif N == 1: m.Process(target=os.abort).start()\nif N == 2: m.Process(target=os.abort).start()",
    "two complaints": "print('FAILED', 'conv' if N == 1 else 'pool')\nraise SystemExit(1)",
    "two keys": "{}[0 if N == 1 else 17]",
    "two groups": "raise ExceptionGroup('tasks', [KeyError('a') if N == 1 else ValueError('a')])",
    "two statements on a line": "assert N != 1; assert N != 2",
}


@pytest.mark.parametrize("name", TWINS)
def test_different_failures_stay_apart(run, name):
    first, second = (signatures_of(run(f"N = {n}\n{TWINS[name]}").outcome) for n in (1, 2))
    assert len(first) == len(second) == 1
    assert same_failure(first[0], first[0]) and not same_failure(first[0], second[0])


@pytest.mark.parametrize(
    "code",
    [
        BUG + "import threading\nbug() if N == 1 else threading.Thread(target=bug).start()",
        BUG
        + "try:\n    bug()\nexcept ValueError as e:\n    if N == 1: raise\n    raise RuntimeError('wrapped') from e",
        "for turn in range(9):\n assert turn < N",
        "name = 'dense' if N == 1 else 'flatten'\nassert name == 'conv', f'the layer is {name}'",
    ],
)
def test_one_failure_in_two_forms(run, code):
    (first,), (second,) = (signatures_of(run(f"N = {n}\n{code}").outcome) for n in (1, 2))
    assert same_failure(first, second) and same_failure(second, first)


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        (r"print('\x1b[31mERROR\x1b[0m: layer ' + 'failed')", "fail"),
        (r"print('10%\rERROR: layer ' + 'failed\r\n')", "fail"),
        ("print('''\n  ERROR: layer failed\n''')", "fail"),
        ("import warnings\nwarnings.warn('old', stacklevel=1) or 'ERROR: layer failed'", "pass"),
        ("import pytest\ndef test_a():\n    'ERROR: layer failed'\n    1 / 0", "other"),
        ("assert not 'ERROR: layer failed'", "other"),
    ],
)
def test_a_pattern_sees_the_output_as_it_is_shown_and_never_the_source(run, code, verdict):
    assert (
        judgement_of(run(code), Rule((Pattern(match="ERROR: layer failed$|ERROR: layer failed'"),))).verdict
        == verdict
    )


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("import sklearn.svm", 'dependencies = ["scikit-learn"]'),
        ("open('data/x_1.csv')", 'files = ["data/x_1.csv"]'),
        ("import os\nopen(os.path.join(os.path.dirname(__file__), 'x.npy'))", 'files = ["x.npy"]'),
        ("split = 'train'\nsaved = open(f'{split}.csv')", 'files = ["train.csv"]'),
        ("import os\nassert os.path.exists('data.csv')", 'files = ["data.csv"]'),
        ("import sys\nif len(sys.argv) < 2:\n sys.exit('give the model')", "after `--`"),
        (
            "try:\n import nothing_zzq\nexcept ImportError:\n raise RuntimeError('install it')",
            '["nothing-zzq"]',
        ),
        ("import json, sys\njson.load(sys.stdin)", "sys.stdin = "),
        ("import io, sys; sys.stdin = io.StringIO('x')\nint(sys.stdin.read())", None),
        ("input()", "sys.stdin = "),
        ("import sys\nn = sys.argv[1]", "after `--`"),
        (
            "import argparse\np = argparse.ArgumentParser(); p.add_argument('n'); p.parse_args()",
            "after `--`",
        ),
        ("import os\nos.environ['DATA']", 'env = { DATA = "VALUE" }'),
        ("name = 'm.h5'\ndef save(_): pass\nsave(name)\nopen(name)", None),
        ("import packaging.nothing", None),
        ("library = compile('import six_zzq', '/opt/library.py', 'exec')\nexec(library)", None),
    ],
)
def test_a_mistake_in_the_set_up_gives_the_line_to_add(run, code, line):
    need = run(code).outcome.unmet_need
    assert line in need if line else need is None


def test_the_script_sees_itself_as_python_would_show_it(run):
    code = "import os, sys\nprint(__name__, os.path.basename(__file__), sys.argv, sys.path[0] == os.getcwd(), __spec__)\n1 / 0"
    outcome = run(code).outcome
    assert outcome.stdout == "__main__ scenario.py ['scenario.py'] True None\n"
    assert outcome.stderr.count('  File "') == 1 and outcome.exit_code == 1


def test_a_run_records_which_release_it_imported(run):
    from packaging import __version__

    used, unused = run("import packaging.version").outcome, run("print(1)").outcome
    assert (used.subject.module, used.subject.version, used.subject_unused) == (
        "packaging",
        __version__,
        False,
    )
    assert unused.subject_unused and "never imported packaging" in unused.notes[0]
    renamed = run("import bs4", subject=subject_named("beautifulsoup4")).outcome
    assert (renamed.subject.module, renamed.subject_unused) == ("bs4", False)


def test_a_run_on_another_release_than_the_one_named_is_no_verdict(run):
    strict = Subject("packaging", "packaging", ("packaging",), states_its_version=True)
    assert (
        "although 1.2.3 is installed"
        in judgement_of(run("import packaging", subject=strict, release="1.2.3"), Rule()).reason
    )
    assert judgement_of(run("import packaging", files={"packaging.py": b""}), Rule()).verdict == "skip"


def test_a_kill_from_outside_is_no_verdict(run):
    token = f"killed-from-outside-{os.getpid()}"

    def end_it():
        wait_for(lambda: processes_named(token))
        os.kill(int(processes_named(token)[0].parent.name), signal.SIGKILL)

    threading.Thread(target=end_it).start()
    with pytest.raises(HostError, match="killed from outside"):
        run(f"import os; os.execv('/bin/sleep', [{token!r}, '30'])")


@pytest.mark.skipif(not bubblewrap(), reason="nothing is forked without bubblewrap")
def test_a_forked_run_asks_for_what_a_fresh_one_does(run):
    code, files = "import os; os.listdir()", {"input.txt": b""}
    sandbox = Sandbox(
        Installation({}, os.path.realpath(sys.executable), visible=(sys.base_prefix,)), Limits()
    )
    with closing(Parent(LocalRuntime(()), sandbox, nullcontext())) as parent:
        forked = parent.run(Scenario("case", code, files=files), SUBJECT, Control(), None)
    assert forked.asked.paths and forked.asked == run(code, files=files).outcome.asked


def test_a_runs_key_covers_its_variables_and_the_preflight():
    def key(subject, gpu=True):
        return supervisor_digest(Scenario("s", ""), subject, None, gpu=gpu, timed=True)

    others = [
        replace(TENSORFLOW, preflight=(("nothing", "pass"),)),
        replace(TENSORFLOW, synchronize="pass"),
        replace(TENSORFLOW, thread_variables=()),
    ]
    assert len({key(subject) for subject in (TENSORFLOW, *others)}) == 4
    assert key(others[0], gpu=False) == key(TENSORFLOW, gpu=False)


@pytest.mark.skipif(not bubblewrap(), reason="nothing is forked without bubblewrap")
def test_a_forked_run_has_the_deprecations_of_its_imports(run):
    code = '"""Text."""\n\nimport sre_parse\nimport sitecustomize\nint(type("", (), {"__int__": lambda _: True})())'
    python = Installation({}, os.path.realpath(sys.executable), visible=(sys.base_prefix,))
    sandbox = Sandbox(python, Limits())
    with closing(Parent(LocalRuntime(()), sandbox, nullcontext())) as parent:
        first, second = (parent.run(Scenario("case", code), SUBJECT, Control(), None) for _ in range(2))
    assert [each.where for each in second.deprecations] == ["scenario.py:3", "scenario.py:5"]
    assert first.deprecations == second.deprecations == run(code).outcome.deprecations

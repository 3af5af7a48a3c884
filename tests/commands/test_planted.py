"""Scripts with a planted history, searched for real on the tiny wheels.

Each script is written from a way to fail and a shape of history. The answer must be the truth, or an honest
doubt: an interval that holds the truth, or no answer.
"""

from dataclasses import dataclass
from itertools import pairwise
from random import Random
from textwrap import indent

import pytest

from farm.config.settings import load_settings
from farm.execution.runner import open_runner
from farm.preparation.axes import lay_out
from farm.scenario.header import parse_scenario
from farm.search.locate import locate
from farm.search.verdicts.judge import VerdictJudge
from farm.store.database import Store
from farm.system.control import Control

MAIN = ("2.12.0", "2.13.0", "2.14.0", "2.15.0", "2.16.1", "2.17.0", "2.18.0")


@dataclass(frozen=True)
class Failures:
    """Statements for the bug and for another failure that is easily taken for it."""

    bug: str
    other: str
    pattern: str | None = None  # names the bug in a header
    prelude: str = ""


FAILURES = (
    Failures("raise ValueError('the bug')", "raise KeyError('unrelated')", "ValueError: the bug"),
    Failures("check(False)", "check(False)", prelude="def check(ok):\n    assert ok"),
    Failures(
        "op('Conv2D')",
        "op('Cumsum')",
        "Conv2D",
        "def op(name):\n    raise LookupError(f'No kernel was registered to support Op {name!r} here')",
    ),
    Failures(
        "step(lambda: 1 / 0)",
        "step([].pop)",
        "ZeroDivisionError",
        "def step(work):\n    try:\n        work()\n    except Exception as error:\n"
        "        raise RuntimeError('the step failed') from error",
    ),
    Failures(
        "raise TypeError('input must be 4-D' if V < (2, 16) else 'input should be 4-D, not 3-D')",
        "raise TypeError('filter must be 4-D')",
        "input",
    ),
)
EXITS = Failures("raise SystemExit('wrong result')", "raise SystemExit('no such backend')")

# How the function `work` gets run.
PLACES = {
    "main": "work()",
    "thread": "import threading\nthreading.Thread(target=work).start()",
    "future": "import concurrent.futures\nconcurrent.futures.ThreadPoolExecutor().submit(work)",
    "child": "import multiprocessing\nmultiprocessing.Process(target=work).start()",
    "group": (
        "import asyncio\nasync def job():\n    work()\nasync def main():\n"
        "    async with asyncio.TaskGroup() as group:\n        group.create_task(job())\nasyncio.run(main())"
    ),
    "exit handler": "import atexit\natexit.register(work)",
    "moves to a thread": "import threading\nwork() if V < (2, 15) else threading.Thread(target=work).start()",
    "uncalled test": "def test_it():\n    work()",
    "unittest": (
        "import unittest\nclass T(unittest.TestCase):\n    def test_unrelated(self):\n        pass\n"
        "    @unittest.skipIf(HERE == 's', 'gone')\n    def test_it(self):\n        work()\nunittest.main()"
    ),
}
# A letter for each release: . passes, F has the bug, o has the other failure, s skips the test.
SHAPES = ("...FFFF", "FFF....", "..FFF..", ".oooFFF", "FFFoooo", "FFoo...", "..FFFFo", "FFFFFFF", "oo..FFF")
SHAPES_WITH_SKIPS = ("..FFFss", "..ssFFF", "FFFss..")


def planted(seed):
    random = Random(seed)
    place = list(PLACES)[seed % len(PLACES)]
    failures = random.choice((*FAILURES, EXITS) if place in ("main", "child") else FAILURES)
    shape = random.choice(SHAPES_WITH_SKIPS if place == "unittest" else SHAPES)
    header = []
    if failures.pattern and random.random() < 0.3:
        header = [f'symptom = [{{ kind = "exception", match = "{failures.pattern}" }}]']
    elif shape.rstrip(".s").endswith("o") or random.random() < 0.3:  # else the newest failure is the bug
        header = [f'reported = {{ tensorflow = "{MAIN[shape.index("F")]}" }}']
    body = f"if HERE == 'o':\n    {failures.other}\nif HERE == 'F':\n    {failures.bug}"
    lines = [
        *(f"# {line}" for line in ("/// script", "[tool.farm]", *header, "///")),
        "from tensorflow import V",
        f"HERE = {shape!r}[V[1] - 12]",
        failures.prelude,
        "def work():",
        indent(body, "    "),
        PLACES[place],
    ]
    return "\n".join(lines) + "\n", shape


@pytest.mark.parametrize("seed", range(2 * len(PLACES)))
def test_the_answer_is_the_truth_or_an_honest_doubt(farm, monkeypatch, seed):
    code, shape = planted(seed)
    monkeypatch.chdir(farm.folder)
    flags = {"tf": ",".join(MAIN), "cache": farm.cache, "index": farm.env["FARM_INDEX"], "runtime": "local"}
    scenario = parse_scenario(code, "planted")
    settings = load_settings(flags)
    control = Control()
    with Store(farm.results) as store, open_runner(scenario, settings, store, control) as runner:
        finding = locate(lay_out(runner.environments, None), VerdictJudge(runner))

    truth = dict(zip(MAIN, shape, strict=True))
    letters = {"pass": ".", "fail": "F", "other": "o", "skip": "s"}
    assert all(letters[point.verdict] == truth[point.version] for point in finding.points), code
    decided = [version for version in MAIN if truth[version] in ".F"]
    changes = [
        ("introduced" if truth[after] == "F" else "fixed", before, after)
        for before, after in pairwise(decided)
        if truth[before] != truth[after]
    ]
    found = [
        (step.change, step.before, step.after) for step in finding.transitions if step.change != "changed"
    ]
    if finding.conclusion != "inconclusive":
        assert found == changes, code
        assert finding.conclusion != "never" and (finding.conclusion != "always" or "." not in shape), code

"""Which scripts keep the many repeats that a flaky failure needs."""

import pytest

from farm.model.scenario import Scenario
from farm.scenario.header import parse_scenario
from farm.search.verdicts.flakiness import may_be_flaky
from tests.triage.reading import reading


@pytest.mark.parametrize(
    "code",
    [
        "from concurrent.futures import ThreadPoolExecutor as Pool",
        "import multiprocessing.pool",
        "data.map(parse, num_parallel_calls=4)",
        "x = np.random.normal(size=3)",
        "x = torch.randn(3)",
        "from numpy.random import normal",
        "model.fit(x, y)",
        "first = next(iter({'a', 'b'}))",
        "# It fails in about 1 of 10 runs.\nf()",
        "print 'a syntax that farm cannot read'",
        "# /// script\n# [tool.farm]\n# flaky = true\n# ///\nf()",
        "# /// script\n# [tool.farm]\n# symptom = { kind = 'timeout' }\n# ///\nf()",
    ],
)
def test_a_sign(code):
    assert may_be_flaky(parse_scenario(code, "case"))


@pytest.mark.parametrize(
    "code",
    [
        "import numpy as np\nassert np.floor_divide(7.0, 1) == 7",
        "from sklearn import preprocessing\nprint(operand, layers.MaxPool2D())",
    ],
)
def test_no_sign(code):
    assert not may_be_flaky(parse_scenario(code, "case"))


def test_a_module_beside_the_script_counts():
    assert may_be_flaky(Scenario("case", "import helper", files={"helper.py": b"import threading"}))


@pytest.mark.parametrize(
    ("words", "flaky"),
    [("It happens only sometimes.", True), ("It is intermittent.", True), ("It fails.", False)],
)
def test_what_a_report_says_reaches_the_header(words, flaky):
    assert reading.scenario(f"{words}\n\n{reading.CODE}").flaky is flaky

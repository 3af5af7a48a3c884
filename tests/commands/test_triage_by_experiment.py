"""Runs choose a report's package, its repairs and its symptom. No option names the package."""

import signal

import pytest

import farm as api
from tests.commands.test_triage_projects import changes, set_up_this_process
from tests.support.driver import processes_named, wait_for

GRID = """
import logging, os, subprocess, sys, time, warnings
WAITS = "import time; time.sleep(60)  # toygrid" + "-waits"
class InvalidLabel(Exception): pass
class Cell:
    def __init__(self, value): self.value = value
    def name(self): return "pet" if V < (2,) else "count"
    if V < (2,):
        def items(self): return [self.value]
def parse(text):
    if V >= (2,): raise InvalidLabel(f"the label is not valid: {text}")
def export():
    import toyframe
    if V < (2, 1): raise TypeError("a frame has no names")
def ops():
    if os.environ.get("GRID_USE_OLD") and V < (2, 1): raise TypeError("the old kind has no ops")
def draw():
    try: import toyframe
    except ImportError: return
    if V < (2, 1): raise TypeError("a frame cannot be drawn")
def save():
    try: parse("a")
    except InvalidLabel: logging.exception("not saved")
class ZoneUsageWarning(UserWarning): pass
def localize():
    if V == (2, 1, 1): warnings.warn("this method is no longer necessary for a zone", ZoneUsageWarning)
    return 42.5
def dump(): return "a = 1" if V == (2, 1, 2) else "[table]\\na = 1"
def make_a_cell(value): return Cell(value)
def fill(): time.sleep(1.5 if V >= (2,) else 0)
def hold():
    end, kept = time.monotonic() + 1, b"x" * (150_000_000 if V >= (2,) else 1)
    time.sleep(max(0, end - time.monotonic()))
def wait():
    if V not in ((2, 0, 0), (2, 3, 0)): subprocess.run([sys.executable, "-c", WAITS])
    parse("a")
"""


def fence(text):
    return f"```\n{text}\n```\n\n"


def report(code, log="", says="", version="2.0.0"):
    return f"# A problem\n\n{says}\n\n{fence(code)}{fence(log) if log else ''}toygrid version: {version}\n"


@pytest.fixture
def toys(own_index):
    for month, version in enumerate(("1.0.0", "1.5.0", "2.0.0", "2.1.0", "2.2.0", "2.3.0"), 1):
        own_index.add("toygrid", version, f"2024-0{month}-01", code=GRID)
    own_index.add("toyframe", "1.0.0", "2023-01-01")
    return own_index


@pytest.fixture
def triage(fresh_farm, toys, monkeypatch):
    set_up_this_process(fresh_farm, monkeypatch)

    def run(text, **options):
        (path := fresh_farm.folder / "report.md").write_text(text)
        return api.triage(path, no_sandbox=True, **options)["reports"][0]

    return run


INVALID = "InvalidLabel: the label is not valid: a"
TRACEBACK = (
    f'Traceback (most recent call last):\n  File "a.py", line 2, in <module>\n    f()\ntoygrid.{INVALID}'
)
INTRODUCED, FIXED = ("introduced", "2.0.0"), ("fixed", "2.1.0")
FORMS = {
    "a complaint in words": (
        report("import toygrid\ntoygrid.Cell(1).name()", says="Up to toygrid 1.5.0 it kept its name."),
        ("output changed", ("changed", "2.0.0"), "`'pet'`"),
    ),
    "a forgotten import": (
        report("from toygrid import parse\nassert Cell(1).name() == 'pet'", says="This comparison fails."),
        ("still broken", INTRODUCED, "added `from toygrid import Cell`"),
    ),
    "inline code and a link": (
        "# items is gone\n\nOn toygrid 2.0.0 it fails, since this was deleted:\n"
        "https://github.com/toys/toygrid/blob/v1.5.0/toygrid/cell.py\n\nThis shows it:\n`Cell(2).items()`\n",
        ("still broken", INTRODUCED, "added `from toygrid import Cell`"),
    ),
    "an optional dependency": (
        report("import toygrid\ntoygrid.export()", "TypeError: a frame has no names"),
        ("fixed", FIXED, "installed toyframe"),
    ),
    "a plain name of an exception": (
        report("from toygrid import parse\nparse('a')", TRACEBACK),
        ("still broken", INTRODUCED, INVALID),
    ),
    "a variable in a sentence": (
        report(
            "import toygrid\ntoygrid.ops()", "TypeError: the old kind has no ops", "I have GRID_USE_OLD=1."
        ),
        ("fixed", FIXED, "set `GRID_USE_OLD=1`"),
    ),
    "a package that is only listed": (
        report("import toygrid\ntoygrid.draw()", "TypeError: a frame cannot be drawn") + "toyframe: 1.0.0\n",
        ("fixed", FIXED, "installed toyframe"),
    ),
    "a package in a sentence": (
        report(
            "import toygrid\ntoygrid.draw()", "TypeError: a frame cannot be drawn", "I use toyframe 1.0.0."
        ),
        ("fixed", FIXED, "installed toyframe"),
    ),
    "a traceback that is only logged": (
        report("import toygrid\ntoygrid.save()", TRACEBACK),
        ("still broken", INTRODUCED, 'kind = "output"'),
    ),
}
FORMS |= {
    "a typo": (
        report("import toygrid\nassert toygrid.make_a_cel(1).name() == 'pet'", says="This fails."),
        ("still broken", INTRODUCED, "wrote `make_a_cell` for `make_a_cel`"),
    ),
    "a prompt with only keywords": (
        report(">>> toygrid.Cell(value=1).name()\n'count'", says="I expect `'pet'`."),
        ("still broken", ("changed", "2.0.0"), "import toygrid"),
    ),
    "a test method": (
        report(
            "def test_name(self):\n    self.assertEqual(toygrid.Cell(1).name(), 'pet')", says="This fails."
        ),
        ("still broken", INTRODUCED, "test_name(Test())"),
    ),
}
COSTS = {
    "time": (report("import toygrid\ntoygrid.fill()", says="toygrid 1.5.0 was fine."), "times as long"),
    "memory": (report("import toygrid\ntoygrid.hold()", says="toygrid 1.5.0 was fine."), "as much memory"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_a_report_gets_its_package_and_release(triage, form):
    text, (status, change, words) = FORMS[form]
    answer = triage(text)
    assert (answer["package"], answer["status"]) == ("toygrid", status), answer["reason"]
    assert (changes(answer), words in answer["comment"]) == ([change], True), answer["comment"]
    assert status != "output changed" or answer["remedy"] is None


@pytest.mark.slow
@pytest.mark.parametrize("cost", COSTS)
def test_a_cost_that_differs_needs_no_words(triage, cost):
    text, words = COSTS[cost]
    answer = triage(text)
    assert (answer["status"], words in answer["reason"]) == ("still broken", True), answer["reason"]
    assert [after for _, after in changes(answer)] == ["2.0.0"]


WARNED = "/a/b.py:3: ZoneUsageWarning: this method is no longer necessary for a zone\n"
PROMPT = ">>> import toygrid\n>>> toygrid.localize()\n{}42.5"


@pytest.mark.slow
def test_a_warning_in_one_patch_is_found_without_a_reported_release(triage, toys):
    for patch in (1, 2, 3):
        toys.add("toygrid", f"2.1.{patch}", f"2024-04-1{patch}", code=GRID)
    answer = triage(f"# A ZoneUsageWarning\n\n{fence(PROMPT.format(WARNED))}")
    assert (answer["status"], changes(answer)) == ("fixed", [("introduced", "2.1.1"), ("fixed", "2.1.2")])


def test_a_value_of_one_patch_is_found_without_a_reported_release(triage, toys):
    for patch in (1, 2, 3):
        toys.add("toygrid", f"2.1.{patch}", f"2024-04-1{patch}", code=GRID)
    answer = triage(f"# toygrid is wrong\n\n{fence('>>> print(toygrid.dump())' + chr(10) + 'a = 1')}")
    assert changes(answer) == [("changed", "2.1.2"), ("changed", "2.1.3")]


def test_a_value_that_nobody_calls_wrong_is_not_still_broken(triage):
    assert triage(report(PROMPT.format(""), says="Look at this."))["status"] == "cannot tell"


def test_a_value_that_disagrees_with_another_library_is_still_broken(triage):
    answer = triage(report(PROMPT.format(""), says="This disagrees with every other library."))
    assert answer["status"] == "still broken"


def test_with_no_release_a_value_that_the_newest_prints_is_not_still_broken(triage):
    answer = triage(f"# A wrong result\n\n{fence('import toygrid; print(toygrid.localize())')}{fence(42.5)}")
    assert answer["status"] == "cannot tell"


@pytest.mark.slow
def test_the_next_release_stands_in_for_one_that_cannot_be_installed(triage, toys):
    toys.add("toygrid", "1.9.0", "2024-02-20", code=GRID, requires=["toyframe>=9"])
    answer = triage(report("import toygrid\ntoygrid.parse('a')", TRACEBACK, version="1.9.0"))
    assert (answer["status"], answer["reported"]) == ("still broken", "2.0.0")


def test_a_fact_that_could_not_be_used_is_a_gap(triage):
    answer = triage(report("import toygrid\ntoygrid.ops()", INVALID, "I have GRID_HOME=/data/grid"))
    assert (answer["status"], [gap["kind"] for gap in answer["gaps"]]) == ("cannot tell", ["environment"])
    assert "GRID_HOME" in answer["gaps"][0]["text"]


@pytest.mark.parametrize("title", ["toyarray cannot group", "toygrid cannot group"])
@pytest.mark.slow
def test_the_package_is_the_one_whose_version_the_symptom_follows(triage, toys, title):
    library = "import toygrid\ndef group():\n    if V == (5, 0): raise KeyError('the group is missing')"
    for minor, month in ((4, 2), (5, 3), (6, 4)):
        toys.add("toyarray", f"{minor}.0", f"2024-0{month}-10", code=library, requires=["toygrid"])
    code = "import toygrid, toyarray\ntoygrid.Cell(1)\ntoyarray.group()"
    versions = "toygrid: 2.0.0\ntoyarray: 5.0\n"
    answer = triage(f"# {title}\n\n{fence(code)}{fence('KeyError: the group is missing')}{versions}")
    assert (answer["package"], answer["status"]) == ("toyarray", "fixed"), answer["comment"]
    assert changes(answer) == [("introduced", "5.0"), ("fixed", "6.0")]


def test_a_package_whose_old_releases_only_fail_in_another_way_is_not_the_one(triage, toys):
    group = "import toygrid\ndef group():\n    toygrid.sort\n    raise KeyError('the group is missing')"
    for minor, month in ((5, 7), (6, 8)):
        toys.add("toyarray", f"{minor}.0", f"2024-0{month}-10", code=group, requires=["toygrid"])
    for patch in (0, 1):
        toys.add("toygrid", f"2.4.{patch}", f"2024-07-0{patch + 1}", code="sort = sorted")
    code, versions = "import toygrid, toyarray\ntoyarray.group()", "toygrid: 2.4.0\ntoyarray: 5.0\n"
    answer = triage(f"# toyarray fails\n\n{fence(code)}{fence('KeyError: the group is missing')}{versions}")
    assert (answer["package"], answer["status"]) == ("toyarray", "still broken"), answer["comment"]


def test_a_module_that_is_not_on_the_index_is_no_package(triage):
    answer = triage("## To reproduce\n" + fence("import mine\nmine.f(1)") + fence(INVALID))
    assert (answer["status"], "--package NAME" in answer["reason"]) == ("cannot tell", True)


def test_at_the_end_of_the_budget_farm_says_what_it_knows(triage):
    answer = triage(report("import toygrid\ntoygrid.parse('a')", TRACEBACK), budget="0.01s")
    assert (answer["status"], answer["can_close"]) == ("cannot tell", False)
    assert [gap["kind"] for gap in answer["gaps"]] == ["budget"]


def test_on_an_interrupt_farm_says_and_stores_what_it_knows(fresh_farm, toys):
    (fresh_farm.folder / "report.md").write_text(report("import toygrid\ntoygrid.wait()", TRACEBACK))
    with fresh_farm.start("triage", "report.md", "--no-sandbox") as process:
        wait_for(lambda: processes_named("toygrid-waits"))
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=30)
    assert (process.returncode, "farm was interrupted" in out) == (130, True), out
    assert "reproduces on 2.0.0 and on 2.3.0" in out
    assert {*api.results(fresh_farm.results)["version"]} == {"2.0.0", "2.3.0"}


def test_an_interrupt_does_not_wait_for_a_download(fresh_farm, toys):
    (fresh_farm.folder / "report.md").write_text(report("import toygrid\ntoygrid.parse('a')", TRACEBACK))
    toys.fault = lambda path: "stall" if "toygrid-1." in path else None
    with fresh_farm.start("triage", "report.md", "--no-sandbox") as process:
        wait_for(lambda: any("toygrid-1." in path for path in toys.requests))
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=30)
    assert (process.returncode, "reproduces on 2.0.0 and on 2.3.0" in out) == (130, True), out

"""farm shrink, on a tiny library with one bug."""

import signal
import time

import pytest

LIBRARY = """
MODE = {"fast": False}
def configure(fast=False): MODE["fast"] = fast
def scale(items, by=1, name=None): return [each * by for each in items]
def pool(items, size=2, name=None):
    if size < 1:
        raise ValueError("the size must be positive")
    if BUG and MODE["fast"] and len(items) % 2 == 0:
        raise ValueError("cannot pool %d items" % len(items))
    return items[::size]
def mean(items): return sum(items) / (len(items) + BUG)
"""
HEADER = 'title = "Pooling"'
TRAINING = """
import json
import math
import lib

EPOCHS, history = 3, []
lib.configure(fast=True)

def load(count):
    rows = []
    for number in range(count):
        rows.append(math.sqrt(number))
    return rows

def report(epoch, loss):
    history.append(loss)
    print(json.dumps({"epoch": epoch, "loss": loss}))

def step(batch, rate):
    scaled = lib.scale(batch, by=rate, name="scale")
    print("scaled", len(scaled))
    pooled = lib.pool(scaled, size=4, name="pool")
    return sum(pooled)

data = load(64)
print("loaded")
for epoch in range(EPOCHS):
    with open("log.txt", "a") as log:
        log.write("epoch")
        report(epoch, step(data, 0.5))
print(history)
"""


@pytest.fixture
def shrink(fresh_farm, own_index):
    for version, bug in (("1.0", 0), ("2.0", 1)):
        own_index.add("lib", version, "2023-01-01", code=f"BUG = {bug}\n{LIBRARY}")

    def run(code, *flags, call=fresh_farm):
        script = fresh_farm.script(code, header=HEADER)
        return call("shrink", "--package", "lib", "-s", script, "--out", "small.py", "--json", *flags)

    return run


def code_of(farm):
    return [line for line in (farm.folder / "small.py").read_text().splitlines() if not line.startswith("#")]


def test_only_the_guilty_call_and_the_state_that_it_needs_are_left(shrink, fresh_farm):
    done = shrink(TRAINING, "--good", "1.0").json
    text, lines = (fresh_farm.folder / "small.py").read_text(), code_of(fresh_farm)
    assert text.startswith(f"# /// script\n# [tool.farm]\n# {HEADER}\n# ///\n")
    assert len(lines) <= 4 and "lib.configure(fast=True)" in lines and "name=" not in text, text
    assert (done["lines_before"], done["lines_after"]) == (36, len(text.splitlines()))
    assert done["executed"] <= 60
    assert fresh_farm("export", "--format", "json").out.count('"verdict"') == 0
    runs = fresh_farm("run", "--package", "lib", "--versions", "1.0,2.0", "-s", "small.py", "--json").runs
    assert runs[0]["verdict"] == "pass" and "cannot pool" in runs[1]["reason"]


CHECKED = """
import lib
print("start")
unused = lib.scale([1, 2, 3])
items = [2, 4]
items.append(6)
items = lib.scale(items, by=2)
assert lib.mean(items) == 8
"""


def test_an_assert_does_not_drift_to_a_plain_mistake(shrink, fresh_farm):
    done = shrink(CHECKED).json
    assert "unused" not in "".join(code_of(fresh_farm)) and not done["notes"]
    assert fresh_farm(
        "run", "--package", "lib", "--versions", "1.0,2.0", "-s", "small.py", "--json"
    ).verdicts == ["pass", "fail"]


def test_with_no_release_that_passes_an_assert_keeps_what_it_depends_on(shrink, fresh_farm):
    done = shrink(CHECKED.replace("== 8", "== 9")).json
    code = "".join(code_of(fresh_farm))
    assert "unused" not in code and "items.append" in code
    assert done["good"] is None and "no release on which the script passes" in done["notes"][0]


@pytest.mark.parametrize(("bad", "good"), [("2.0", "1.0"), ("1.0", "2.0")])
@pytest.mark.slow
def test_the_result_still_passes_on_an_older_or_a_newer_release(fresh_farm, own_index, bad, good):
    for version, result in ((good, "key"), (bad, "None")):
        own_index.add("toycode", version, "2023-01-01", code=f"def lookup(key): return {result}")
    script = fresh_farm.script('from toycode import lookup\nname = lookup("abc")\nprint(name.upper())')
    package = ("--package", "toycode", "--json", "--versions")
    done = fresh_farm("shrink", script, "--out", "small.py", *package, bad).json
    assert (done["good"]["version"], done["gaps"], done["notes"]) == (good, [], [])
    assert "lookup(" in "".join(code_of(fresh_farm))
    assert fresh_farm("run", "small.py", *package, good).verdicts == ["pass"]


def test_a_crash_is_followed_to_its_statement(shrink, fresh_farm):
    shrink(
        "import ctypes\nimport lib\nx = lib.scale([1])\nfor i in range(9):\n    ctypes.string_at(0)\nprint(x)"
    )
    assert code_of(fresh_farm) == ["import ctypes", "ctypes.string_at(0)"]


def test_no_file_of_the_user_is_overwritten(shrink, fresh_farm):
    out = fresh_farm.folder / "small.py"
    assert shrink("import lib").refused(3, "does not show the symptom") and not out.exists()
    assert shrink("import lib\nlib.pool([], 0)", "--good", "1.0").refused(3, "does not pass")
    assert shrink(TRAINING, "--versions", "1.0,2.0").refused(2, "works on one")
    assert shrink(TRAINING, "--out", "case.py", "--force").refused(2, "the script itself")
    out.write_text("mine")
    assert shrink(TRAINING).refused(2, "--force") and out.read_text() == "mine"


def test_an_interrupt_leaves_the_best_script_so_far(shrink, fresh_farm):
    process, out = shrink(TRAINING, call=fresh_farm.start), fresh_farm.folder / "small.py"
    while process.poll() is None and not (out.exists() and len(code_of(fresh_farm)) < 30):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate()
    assert process.returncode == 130 and "so far is in small.py" in err
    (run,) = fresh_farm("run", "--package", "lib", "-s", out, "--json").runs
    assert "cannot pool" in run["reason"]

"""A report is "fixed" only if every script and every expectation holds on the newest release."""

import re

import pytest

# All but `second` raise TypeError up to 1.1.0.
LIBRARY = """
import logging, os, warnings

def mended(function):
    def call(*args):
        if V < (1, 2):
            raise TypeError("unsupported operand for total")
        return function(*args)
    return call

total = mended(sum)
silent = mended(lambda numbers: None)
late = mended(lambda numbers: sum(numbers) if V >= (1, 3) else None)
text = mended(lambda numbers: "1+2+3")
show = mended(lambda numbers: print(sum(numbers)))
warn = mended(lambda numbers: warnings.warn("cannot add these", RuntimeWarning))
log = mended(lambda numbers: logging.error("unsupported operand for total"))
refuse = mended(lambda numbers: int("no numbers"))

def first(text):
    if V < (1, 2): raise KeyError("alpha")
def second(text): raise KeyError("beta")
def third(text):
    if V < (1, 3): raise KeyError("gamma")
def half(number): return number / 4
def lenient(text): return None if V < (1, 2) else int(text)
def lax(text): return None if V < (1, 2) else {}[text]
def crash(size):
    if V < (1, 2) or size < -1: os.abort()
    raise ValueError("the size is negative")
"""
ERROR = "```\nTypeError: unsupported operand for total\n```\n"
ALPHA, BETA = "```\nKeyError: 'alpha'\n```\n", "```\nKeyError: 'beta'\n```\n"
VERSION = "\ntoyreport version: 1.1.0\n"


def code(*lines):
    return "```python\nimport toyreport\n" + "\n".join(lines) + "\n```\n\n"


def raising(line, says=""):
    return f"# It raises TypeError\n\nThis raises:\n\n{code(line)}{ERROR}\n{says}\n{VERSION}"


def call(name, says=""):
    return raising(f"print(toyreport.{name}([1, 2, 3]))", says)


FIRST = f"# KeyError\n\nTwo calls fail for me. The first:\n\n{code('toyreport.first(1)')}{ALPHA}\n"
SECOND = code("toyreport.second(1)")
EXPECTED = "### Expected behavior\n\n"
THREAD = f"# KeyError\n\nsam opened on May 1, 2024\n\n{code('toyreport.first(1)')}{ALPHA}{VERSION}\n"


@pytest.fixture
def answer(fresh_farm, own_index):
    for day, version in enumerate(("1.1.0", "1.2.0", "1.3.0"), 1):
        own_index.add("toyreport", version, f"2024-05-0{day}", code=LIBRARY)

    def run(text):
        done = fresh_farm("triage", "-", "--package", "toyreport", "--no-sandbox", "--json", stdin=text)
        assert not re.search("So far.*fixed", done.err)  # the expectations are checked after the search
        return done.json["reports"][0]

    return run


def opening(found):
    return found["comment"].partition("Symptom:")[0]


def test_an_error_that_became_a_wrong_result_is_not_fixed(answer):
    found = answer(call("silent", "The expected output is 6."))
    assert (found["status"], found["can_close"], found["remedy"]) == ("output changed", False, None)
    assert "gone from 1.2.0" in opening(found) and "`None`, where the report expects `6`" in opening(found)
    assert "fix" not in opening(found) and "fixed in" not in found["comment"]


def test_the_answer_covers_both_scripts(answer):
    found = answer(f"{FIRST}And this one also fails:\n\n{SECOND}{BETA}{VERSION}")
    assert (found["status"], found["can_close"], found["remedy"]) == ("still broken", False, None)
    assert "The first script: fixed in 1.2.0" in opening(found)
    assert "The second script: still broken" in opening(found)


def test_a_fixed_report_with_a_workaround_can_be_closed(answer):
    workaround = code("print(sum([1, 2, 3]), toyreport.V)")
    found = answer(call("total", f"As a workaround:\n\n{workaround}{EXPECTED}No error. It should return 6."))
    assert (found["can_close"], found["gaps"], found["other_scripts"]) == (True, [], [])
    assert found["remedy"]["install"] == ["toyreport>=1.2.0"]


def test_an_expectation_that_cannot_be_checked_is_the_first_line(answer):
    found = answer(call("total", "It should return 6 and leave the list unchanged."))
    assert (found["status"], found["can_close"], found["remedy"]) == ("cannot tell", False, None)
    assert [gap["kind"] for gap in found["gaps"]] == ["expectation"]
    assert "leave the list unchanged" in found["comment"].partition("\n")[0]


TRANSCRIPT = "```\n>>> import toyreport\n>>> toyreport.{}([1, 2, 3])\n6\n```\n"
CRASH = "# It crashes\n\n{}```\nAborted (core dumped)\n```\n\n{}\n" + VERSION
ACCEPTS = "# Bad input is accepted\n\n{}It should raise a ValueError.\n" + VERSION
FORMS = {
    "section": (call("silent", f"{EXPECTED}6"), "output changed"),
    "block": (call("silent", "Expected output:\n\n```\n6\n```"), "output changed"),
    "comment": (raising("toyreport.silent([1, 2, 3])  # 6"), "output changed"),
    "comment below": (raising("x = toyreport.silent([1, 2, 3])\n# should be 6"), "output changed"),
    "transcript": (call("silent", EXPECTED + TRANSCRIPT.format("silent")), "output changed"),
    "not printed": (raising("x = toyreport.silent([1, 2, 3])", "It should return 6."), "output changed"),
    "reference": (
        raising("print(toyreport.silent([1, 2, 3]))\nprint(sum([1, 2, 3]))", "I expect 6."),
        "output changed",
    ),
    "text": (call("text", "I expected `'1, 2, 3'`."), "output changed"),
    "only printed": (raising("toyreport.show([1, 2, 3])", "It should return 6."), "output changed"),
    "another input": (call("total", "`total([1])` should return 2."), "cannot tell"),
    "should warn": (call("total", "It should emit a DeprecationWarning."), "output changed"),
    "should raise": (call("silent", "It should raise ValueError."), "output changed"),
    "a warning": (call("warn"), "cannot tell"),
    "a log line": (call("log"), "cannot tell"),
    "another error": (call("refuse"), "fails differently"),
    "the wrong exception": (ACCEPTS.format(code("toyreport.lax('x')")), "fails differently"),
    "refused": (CRASH.format(code("toyreport.crash(-1)"), "It should return 0."), "output changed"),
    "call after a refusal": (
        CRASH.format(code("toyreport.crash(-1)", "toyreport.crash(-2)"), ""),
        "cannot tell",
    ),
    "one block": (
        f"{code('toyreport.first(1)', 'toyreport.second(1)')}{ALPHA}{BETA}{VERSION}",
        "still broken",
    ),
    "no second log": (f"{FIRST}And this:\n\n{SECOND}{VERSION}", "still broken"),
    "inline": (f"{FIRST}`toyreport.second(1)` fails too.\n{VERSION}", "still broken"),
    "second is a value": (
        f"{FIRST}This returns 0.75, and should return 1.5:\n\n{code('print(toyreport.half(3))')}{VERSION}",
        "still broken",
    ),
    "called wrong": (
        raising("toyreport.total([1])\nprint(toyreport.half(3))  # 0.75, which is wrong"),
        "cannot tell",
    ),
    "both": (
        code("print(toyreport.total([3]))") + raising("print(toyreport.silent([3]))", "Both should print 3."),
        "output changed",
    ),
    "follow-up": (f"{THREAD}sam commented on May 2, 2024\n\nAlso:\n\n{SECOND}{BETA}", "still broken"),
    "second lacks a file": (
        f"{FIRST}This fails too:\n\n{code('toyreport.first(open(chr(97)))')}{VERSION}",
        "cannot tell",
    ),
    "a stranger's bug": (f"{THREAD}kim commented on May 2, 2024\n\nMine fails:\n\n{SECOND}{BETA}", "closes"),
    "a right error": (f"{FIRST}This correctly raises KeyError:\n\n{SECOND}{BETA}{VERSION}", "closes"),
    "no error": (call("silent", f"{EXPECTED}The call should work without raising an exception."), "closes"),
    "right transcript": (call("total", EXPECTED + TRANSCRIPT.format("total")), "closes"),
    "right, not printed": (raising("x = toyreport.total([1, 2, 3])", "`x` should be 6."), "closes"),
    "the library prints": (raising("toyreport.show([1, 2, 3])", "It should print 6."), "closes"),
    "label": (raising("print('sum:', toyreport.total([1, 2, 3]))", "Expected:\n```\nsum: 6\n```"), "closes"),
    "warns as wished": (call("warn", "It should only warn, with a RuntimeWarning."), "closes"),
    "raises as wished": (ACCEPTS.format(code("toyreport.lenient('x')")), "closes"),
    "another error as wished": (call("refuse", "It should raise a ValueError."), "closes"),
    "no crash": (CRASH.format(code("toyreport.crash(-1)"), "It should not crash."), "closes"),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_other_forms(answer, form):
    text, status = FORMS[form]
    found = answer(text)
    assert ("closes" if found["can_close"] else found["status"]) == status, opening(found)
    assert (bool(found["gaps"]), bool(found["remedy"])) == (status == "cannot tell", status == "closes")


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        call("late", "It should return 6."),
        f"{FIRST}This fails too:\n\n{code('toyreport.third(1)')}```\nKeyError: 'gamma'\n```\n{VERSION}",
    ],
    ids=["the result", "the second script"],
)
def test_the_remedy_is_the_release_in_which_all_is_fixed(answer, text):
    found = answer(text)
    assert (found["can_close"], found["remedy"]["install"]) == (True, ["toyreport>=1.3.0"])
    assert "1.3.0" in opening(found)


@pytest.mark.slow
def test_a_release_that_the_reporters_python_cannot_install_is_not_taken_for_right(answer, own_index):
    own_index.add("toyreport", "1.1.5", "2024-05-01", code=f"V = (1, 2)\n{LIBRARY}", tag="cp311-none-any")
    found = answer(call("late", "It should return 6. I use Python 3.9."))
    assert found["remedy"]["install"] == ["toyreport>=1.3.0"]


@pytest.mark.slow
def test_nor_is_one_that_cannot_be_installed_at_all(answer, own_index):
    own_index.add("toyreport", "1.2.5", "2024-05-02", code=LIBRARY, requires=["toyreport-core"])
    found = answer(call("late", "It should return 6."))
    assert found["remedy"]["install"] == ["toyreport>=1.3.0"]

from farm.model.signature import Signature
from farm.report.site.logs import MOST_SHOWN, fold, marked_line, plain_forms
from tests.support.made_up import CHATTER, CRASH

TRACEBACK = """\
Traceback (most recent call last):
  File "/work/repro.py", line 3, in <module>
    raise_it()  # ValueError: bad shape
  File "/env/lib/python3.11/site-packages/keras/layer.py", line 9, in call
    return check(x)
keras.errors.ValueError: bad shape""".splitlines()


def test_the_mark_is_on_the_error_and_not_on_the_quoted_script():
    streams = {"stderr": TRACEBACK}
    assert marked_line(streams, "ValueError: bad shape", None) == ("stderr", 5)
    assert marked_line(streams, None, Signature("exception", "ValueError: bad shape")) == ("stderr", 5)
    assert marked_line(streams, None, Signature("oom", "killed at the memory limit")) is None


def test_a_crash_is_marked_at_its_last_words():
    lines = (CHATTER + CRASH + "*** Check failure stack trace: ***").splitlines()
    signature = Signature("crash", "SIGABRT: conv.cc: Check failed: cols > 0 (0 vs. 0)")
    assert marked_line({"stderr": lines}, None, signature) == ("stderr", 8)


def test_routine_lines_shared_lines_and_library_frames_are_folded():
    warning = ["/env/site-packages/protobuf/version.py:98: UserWarning: old gencode", "  warnings.warn("]
    lines = [*CHATTER.splitlines(), *warning, "object at 0x7f0011223344", *TRACEBACK]
    stretches = fold(lines, len(lines) - 1, plain_forms(["object at 0x7fffaabbccdd"]))
    assert [(s.kind, len(s.lines)) for s in stretches] == [
        ("folded", 11),
        ("shown", 3),
        ("folded", 2),
        ("marked", 1),
    ]


def test_a_flood_cannot_bury_the_mark():
    stretches = fold([f"step {n}" for n in range(5000)], 100, set())
    assert [s.lines for s in stretches if s.kind == "marked"] == [("step 100",)]
    assert sum(len(s.lines) for s in stretches if s.kind == "shown") == MOST_SHOWN

"""What made-up runs allow farm to say about a deprecation."""

from dataclasses import replace

import pytest

from farm.model.deprecations import Deprecation
from farm.model.run import Failure, Outcome, Raised
from farm.oracles.deprecations import SeenRun, histories_of
from farm.report.deprecations import deprecation_blocks
from farm.report.document import as_terminal


def warning(message="old is deprecated", line=5, package="lib"):
    return Deprecation("FutureWarning", message, package, f"scenario.py:{line}", (f"scenario.py:{line}",))


def outcome(*deprecations, fails_at=None, error="module 'lib' has no attribute 'old'"):
    raised = Raised("AttributeError", error, path=(f"scenario.py:{fails_at}",))
    failures = (Failure("main", raised),) if fails_at else ()
    return Outcome(deprecations=deprecations, has_all_deprecations=True, failures=failures)


OUTCOMES = {
    ".": outcome(),
    "w": outcome(warning()),
    "r": outcome(warning("please call new()")),
    "F": outcome(fails_at=5),
    "s": outcome(warning(), fails_at=5, error="something else"),
    "b": outcome(fails_at=2),
    "a": outcome(fails_at=9),
    "?": Outcome(),
}


def said(outcomes):
    runs = [SeenRun(each, "lib", {"lib": f"{n}.0"}) for n, each in enumerate(outcomes, 1) if each]
    histories = histories_of("made_up", runs, {"lib": [f"{n}.0" for n in range(1, 10)]})
    return [line.strip() for line in as_terminal(deprecation_blocks(histories)).split("\n") if "line" in line]


@pytest.mark.parametrize(
    ("letters", "words"),
    [
        (".wrF", "2.0, and fails from 4.0"),
        (". w F", "3.0 or earlier (not on 1.0), and fails from 5.0 or earlier (not on 3.0)"),
        ("ww", "1.0 or earlier, and still on 2.0"),
        ("bw", "2.0 or earlier"),  # it failed before the line
        ("aw", "2.0"),  # it failed after the line
        ("?w", "2.0 or earlier"),  # an earlier farm made the run
        (".wb", "2.0"),
        (".ws", "2.0, and still on 3.0"),
        ("Fw", "2.0 or earlier"),
        (".wFw", "2.0, and still on 4.0"),
        (".w.", "2.0, and last on 2.0"),
    ],
)
def test_only_what_the_runs_show_is_said(letters, words):
    assert said(map(OUTCOMES.get, letters)) == [f"line 5: warns from lib {words}"]


def test_two_on_one_line_stay_apart():
    old, other = warning(), warning("the argument axis will be keyword-only")
    assert said([outcome(), outcome(other), outcome(old, other), outcome(fails_at=5)]) == [
        "line 5: warns from lib 3.0, and fails from 4.0",
        "line 5: warns from lib 2.0, and still on 3.0",
    ]


def test_many_are_kept_short():
    same = [warning(line=line) for line in range(1, 41)]
    different = [warning("x" * line, line) for line in range(50, 90)]
    lines = said([outcome(*same, *different)])
    assert len(lines) == 8
    assert lines[0].startswith("line 1, line 2, line 3 and 37 more: ")


def test_the_versions_are_those_of_the_package_that_warns():
    quiet, warns = outcome(), outcome(warning(package="dep"))
    runs = [SeenRun(quiet, "lib", {"lib": "1", "dep": "7"}), SeenRun(warns, "lib", {"lib": "2", "dep": "9"})]
    (found,) = histories_of("made_up", runs, {})
    assert (found.axis, found.warns.version, found.warns.is_first) == ("dep", "9", False)
    runs[0] = replace(runs[0], versions={"lib": "1", "dep": "9"})
    assert histories_of("made_up", runs, {})[0].axis == "lib"

"""Scripts that lack something, that come with modules, or that are not about the package under test."""

import pytest

from farm.scenario.files import find_scenario

RANGE = ("--tf", "2.12.0,2.14.0,2.16.1,2.18.0")


@pytest.mark.parametrize(
    ("code", "line"),
    [("import extra", 'dependencies = ["extra"]'), ("open('data.csv')", 'files = ["data.csv"]')],
)
def test_a_search_ends_at_once_with_the_line_to_add(farm, code, line):
    done = farm("bisect", "-s", farm.script(f"import tensorflow\n{code}"), *RANGE)
    assert done.refused(2, line, "--match") and done.err.count(": fail in") == 2


def test_a_missing_module_can_still_be_the_symptom(farm):
    script = farm.script("import tensorflow\nimport extra")
    assert farm("blame", "-s", script, "--good", "2.12.0", "--bad", "2.18.0").refused(2, "dependencies")
    assert (
        farm("bisect", "-s", script, *RANGE, "--match", "named 'extra", "--json").json["conclusion"]
        == "always"
    )


def test_a_module_beside_the_script_comes_along(farm):
    (farm.folder / "tools").mkdir()
    (farm.folder / "tools/__init__.py").write_text("from .checks import check")
    (farm.folder / "tools/checks.py").write_text("import limits\ndef check(v): assert v < limits.FIRST_BAD")
    (farm.folder / "limits.py").write_text("FIRST_BAD = (2, 16)")
    (farm.folder / "tensorflow.py").write_text("raise SystemExit('a checkout of the package under test')")
    script = farm.script("import tensorflow, tools\ntools.check(tensorflow.V)")
    (step,) = farm("bisect", "-s", script, *RANGE, "--json").json["transitions"]
    assert (step["change"], step["after"]) == ("introduced", "2.16.1")


def test_only_visible_modules_that_ones_own_script_imports_come_along(tmp_path):
    for name in ("helper.py", "unused.py", "json.py", "numpy.py"):
        (tmp_path / name).write_text("")
    (tmp_path / "linked.py").symlink_to(tmp_path / "unused.py")
    (tmp_path / "own.py").write_text(code := "import helper, json, linked, numpy\n")
    (tmp_path / "strange.py").write_text(f"# /// script\n# [tool.farm]\n# imported = true\n# ///\n{code}")
    assert list(find_scenario(str(tmp_path / "own.py"), "numpy").files) == ["helper.py"]
    assert find_scenario(str(tmp_path / "strange.py")).files == {}


def test_a_stray_byte_does_not_garble_the_rest_of_a_script(tmp_path):
    (tmp_path / "a.py").write_bytes("word = 'да'\n".encode() + b"# caf\xe9\n")
    assert find_scenario(str(tmp_path / "a.py")).code == "word = 'да'\n# café\n"


def test_no_answer_blames_a_subject_that_the_script_never_imports(fresh_farm, own_index):
    for version, day in (("1.0", "2023-01-01"), ("2.0", "2023-02-01")):
        own_index.add("dep", version, day)
        own_index.add("tensorflow", f"2.1{version[0]}.0", day, requires=[f"dep=={version}"])
    script = fresh_farm.script("import dep\nassert dep.V < (2,)")
    anyway = ("--package", "tensorflow")
    found = fresh_farm("bisect", "-s", script, *anyway, "--json").json
    (step,) = found["transitions"]
    assert found["subject_unused"] and [each["package"] for each in step["blame"]["culprits"]] == ["dep"]
    assert fresh_farm("bisect", "-s", script, "--tf", "..", "--markdown").out.startswith(
        "**The script never imports TensorFlow"
    )
    assert "never imported TensorFlow" in fresh_farm("run", "-s", script, "--tf", "latest").out
    assert (
        "never imported TensorFlow"
        in fresh_farm("blame", "-s", script, *anyway, "--good", "2.11", "--bad", "2.12").out
    )


def test_a_release_that_skips_the_failing_test_is_no_fix(farm):
    script = farm.script(
        "import unittest\nfrom tensorflow import V\nclass T(unittest.TestCase):\n"
        "    def test_fine(self): pass\n    def test_noise(self): assert V < (2, 14) or V > (2, 15)\n"
        "    @unittest.skipIf(V > (2, 17), 'gone')\n    def test_bug(self): assert V < (2, 14)",
        header='reported = { tensorflow = "2.14.0" }',
    )
    found = farm("bisect", "-s", script, *RANGE, "--json").json
    assert [(step["change"], step["after"]) for step in found["transitions"]] == [("introduced", "2.14.0")]
    assert found["points"][-1]["reason"] == "T.test_bug, the test that shows the symptom, did not run"


def test_modules_come_along_however_the_script_reaches_them(tmp_path):
    files = {"util/helper.py": "from . import inner", "util/inner.py": "", "lib/deep.py": "", "worker.py": ""}
    for name, code in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(code)
    code = "import sys; sys.path.append('lib')\nimport deep\nfrom util import helper\nhelper.run('worker.py')"
    (tmp_path / "own.py").write_text(code)
    assert set(find_scenario(str(tmp_path / "own.py")).files) == set(files)

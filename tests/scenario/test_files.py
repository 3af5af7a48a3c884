import pytest

from farm.model.errors import InputError
from farm.model.units import GIB
from farm.model.verdict import Pattern
from farm.scenario.files import find_scenario, named_scenarios, syntax_error

SCRIPT = """\
# /// script
# dependencies = ["tensorflow", "pandas>=1"]
#
# [tool.farm]
# title = "Café"
# reported = { tf = "2.13.0" }
# symptom = [{ kind = "crash", match = "Check failed" }, "plain text"]
# limits = { memory = "2GiB", timeout = "1m" }
#
# [tool.other]
# anything = 1
# ///
print("é")
"""


def saved(folder, content, name="my case.py"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return find_scenario(str(folder / name))


def header(*lines):
    return "".join(f"# {line}\n" for line in ("/// script", *lines, "///"))


def test_the_header(tmp_path):
    scenario = saved(tmp_path, SCRIPT)
    assert (scenario.name, scenario.title, scenario.reported) == ("my case", "Café", {"tensorflow": "2.13.0"})
    assert scenario.rule.symptom == (Pattern("crash", "Check failed"), Pattern(None, "plain text"))
    assert scenario.limits == {"memory": 2 * GIB, "timeout": 60}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_any_encoding_and_crlf_give_the_same_scenario(tmp_path, encoding):
    assert saved(tmp_path, SCRIPT.replace("\n", "\r\n").encode(encoding)) == saved(tmp_path, SCRIPT)


def test_a_declared_encoding_is_honoured_and_then_dropped(tmp_path):
    scenario = saved(tmp_path, '# -*- coding: koi8-r -*-\nword = "да"\n'.encode("koi8-r"))
    scope = {}
    exec(scenario.code.encode(), scope)
    assert scope["word"] == "да"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("# /// script\n# dependencies = []\nprint(1)", "never ends"),
        (header() + header(), "second"),
        ("# [tool.farm]\n# gpu = 'require'\n", "outside a header"),
        (header("[tool.farm]", "title = oops"), "line 3"),
        (header("[tool.farm]", "symptoms = []"), "did you mean symptom"),
        (header("[tool.farm]", "reported = { tensorflow = 2.10 }"), 'write "2.10"'),
        (header("[tool.farm]", 'symptom = [{ match = "(" }]'), "not a regular expression"),
        (header("[tool.farm]", 'symptom = [{ kind = "output" }]'), "nothing to look for"),
        (header("[tool.farm]", 'env = { NVIDIA_VISIBLE_DEVICES = "all" }'), "cannot set"),
        (header("[tool.farm]", 'files = ["../secret"]'), "outside the script's folder"),
        (header("[tool.farm]", 'files = [".ssh/key"]'), "hidden"),
        (header("[tool.farm]", 'files = ["absent.csv"]'), "no file"),
        (header('dependencies = ["x @ https://example.org/x.whl"]'), "plain name"),
        (header('dependencies = ["--index-url=x"]'), "plain name"),
        (header('dependencies = ["local.whl"]'), "plain name"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        (b"#" * (6 << 20), "over 5 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_wrong_script_is_explained(tmp_path, code, words):
    with pytest.raises(InputError, match=r"my case\.py") as raised:
        saved(tmp_path, code)
    assert words in str(raised.value)


def test_files_cannot_be_links(tmp_path):
    (tmp_path / "data").symlink_to("/etc/passwd")
    with pytest.raises(InputError, match="a link"):
        saved(tmp_path, header("[tool.farm]", 'files = ["data"]'))


@pytest.mark.parametrize("name", named_scenarios())
def test_shipped_scenarios_are_sound(name):
    scenario = find_scenario(name)
    assert scenario.title and syntax_error(scenario) is None

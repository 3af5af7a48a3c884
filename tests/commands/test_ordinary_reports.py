"""Reports as people write them: the words of a form hide no fix, and a step that farm skips hides no bug."""

import pytest

from farm.triage.reading.wishes import wishes_in

LIBRARY = """
def render(rows):
    if V == (1, 1, 0): raise TypeError("cannot render an empty cell")
    return "<table>"
"""
SCRIPT = "```python\nimport toyform\n{}\n```\n\n"
FORM = f"""# render fails

### Checks

- [x] I agree that issues should follow the Code of Conduct.

### Description

{SCRIPT.format("toyform.render([None])")}```
TypeError: cannot render an empty cell
```

Is this expected? I am not sure whether I should use another function. It should be an easy fix.

### Expected behavior

A clear and concise description of what you expected to happen.
The table should render without any errors.

### Last working toyform version

1.0.0

### Version

1.1.0
"""


def test_a_fixed_report_in_a_form_can_be_closed(fresh_farm, own_index):
    for day, version in enumerate(("1.0.0", "1.1.0", "1.2.0"), 1):
        own_index.add("toyform", version, f"2024-05-0{day}", code=LIBRARY)
    done = fresh_farm("triage", "-", "--package", "toyform", "--no-sandbox", "--json", stdin=FORM)
    [found] = done.json["reports"]
    assert (found["reported"], found["can_close"], found["gaps"]) == ("1.1.0", True, [])


@pytest.fixture
def imported(farm, tmp_path):
    def run(text):
        report = f"# It fails\n\n{text}\n```\nBufferError: the buffer is too small\n```\n"
        flags = ("--package", "toyform", "--out", str(tmp_path / "out.py"), "--force", "--json")
        return farm("import", "-", *flags, stdin=report).json

    return run


@pytest.mark.parametrize(
    "text",
    [
        "This worked in toyform version 1.0.0.\n\ntoyform version: 1.1.0",
        "- Previous toyform version: 1.0.0\n- Current toyform version: 1.1.0",
        "toyform version: 1.1.0 (1.0.0 is fine)",
        "It no longer works in toyform version 1.1.0",
    ],
)
def test_a_version_that_works_is_not_the_reported_one(imported, text):
    assert imported(f"{SCRIPT.format('toyform.dump([])')}{text}\n")["reported"] == {"toyform": "1.1.0"}


@pytest.mark.parametrize(
    ("line", "words", "step"),
    [
        ("# toyform.close()  # uncomment this to see the error\ntoyform.dump([])", "", "uncomment"),
        ("import sys\ntoyform.dump(sys.argv)", "```console\n$ python repro.py --fast\n```\n", "--fast"),
        ("toyform.dump([])", "```console\n$ python -W error repro.py\n```\n", "-W error"),
        ("toyform.dump([])", "Run it twice.\n", "twice"),
    ],
)
def test_a_step_that_farm_does_not_take_is_a_doubt(imported, line, words, step):
    [doubt] = imported(SCRIPT.format(line) + words)["doubts"]
    assert step in doubt


def test_extras_are_installed_unless_they_choose_a_device(imported):
    install = "```sh\npip install 'toyform[fast]==1.1.0' 'pandas[excel]' 'jax[cuda12]'\n```\n\n"
    found = imported(install + SCRIPT.format("toyform.dump([])"))
    assert found["dependencies"] == ["toyform[fast]", "pandas[excel]", "jax"]
    assert found["reported"] == {"toyform": "1.1.0"}


@pytest.mark.parametrize(
    "words",
    [
        "The list should be sorted without errors.",
        "It should return an object that can be pickled.",
        "It should parse the date as UTC.",
        "It also returns nothing for an empty list. Is this expected?",
        "The training should be reproducible.",
    ],
)
def test_words_about_a_result_are_still_an_expectation(words):
    assert [want.kind for wish in wishes_in(words) for want in wish.wants] == ["unknown"]


@pytest.mark.slow
def test_each_of_two_separate_causes_gets_its_loosest_limit(fresh_farm, own_index):
    for name in ("one", "two"):
        for version, day in (("1.0", "2023-01-01"), ("1.5", "2023-06-01"), ("2.0", "2024-01-01")):
            own_index.add(name, version, day)
    for version, day in (("1.0", "2023-02-01"), ("1.1", "2024-02-01")):
        own_index.add("web", version, day, requires=["one", "two"])
    script = fresh_farm.script("import web, one, two\nassert max(one.V, two.V) < (2,)")
    found = fresh_farm("blame", script, "--package", "web", "--good", "1.0", "--bad", "1.1", "--json").json
    assert sorted(found["remedy"]["install"]) == ["one<2", "two<2"]


def test_a_dependency_that_was_fixed_long_ago_is_not_held_back(fresh_farm, own_index):
    for minor in range(7):
        own_index.add("tool", f"1.{minor}", f"2023-0{minor + 1}-01")
    for minor in range(2):
        own_index.add("web", f"1.{minor}", f"2023-0{minor + 1}-10", requires=["tool"])
    script = fresh_farm.script("import web, tool\nassert tool.V[:2] != (1, 1)")
    found = fresh_farm("blame", script, "--package", "web", "--good", "1.0", "--bad", "1.1", "--json").json
    assert found["remedy"]["install"] == ["tool>=1.6"]

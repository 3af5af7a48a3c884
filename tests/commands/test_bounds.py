"""farm bounds, with a real resolver and a real sandbox. tests/search/test_bounds.py has the other cases."""

import re

import pytest

from tests.commands.test_projects import contents, write

CHECK = "import web, store\nassert web.V >= (2,), 'web is too old'\nassert store.V < (3,), 'store is too new'"


def test_bounds_of_an_application(fresh_farm, own_index, tmp_path):
    old_web = "import pages\nassert pages.V < (2,)"
    for month, code in enumerate((old_web, old_web, "import pages"), 1):
        own_index.add("web", f"{month}.0", f"2023-0{month}-01", code=code, requires=["pages"])
        own_index.add("store", f"{month}.0", f"2023-0{month}-05")
    own_index.add("pages", "1.0", "2022-12-01")
    own_index.add("pages", "2.0", "2023-02-20")
    own_index.add("idle", "1.0", "2022-12-01")
    files = {
        "requirements.txt": "web>=1.0,<3\nstore\nidle",
        "requirements-test.txt": "-r requirements.txt\npages==1.0\nstore==2.0",
        "check.py": CHECK,
    }
    folder = write(tmp_path / "app", files)
    before = contents(folder)
    words = ["bounds", folder, "--command", "python check.py", "--requirements", "requirements-test.txt"]

    done = fresh_farm(*words, "--check", "--json")
    found = {each.pop("package"): each for each in done.json["bounds"]}
    assert (done.code, done.json["verified"], contents(folder)) == (1, True, before)
    assert {
        name: (each["declared"], each["specifier"], each["problems"]) for name, each in found.items()
    } == {
        "idle": ("", "", []),
        "store": ("", ">=1.0,<3.0", ["missing_cap", "missing_lower"]),
        "web": (">=1.0,<3", ">=2.0", ["false_lower", "needless_cap"]),
    }
    assert ["never imports it" in gap["text"] for gap in done.json["gaps"]] == [True]
    counted = [int(number) for number in re.findall(r"(?m)^\[\w+, run (\d+)", done.err)]
    assert counted == list(range(1, done.json["executed"] + 1)), done.err

    (name,) = (line.split()[0] for line in fresh_farm("results", "list").out.splitlines() if "app-" in line)
    shown = fresh_farm("results", "show", name).out
    assert "web 1.0 fails: AssertionError: web is too old" in shown and "\n  store>=1.0,<3.0\n" in shown
    assert "| web | `>=1.0,<3` | 2.0 | 3.0 |" in fresh_farm(*words, "--markdown").out


def bounds_with_a_plugin(farm, folder, plugin, check):
    tests = f"-r requirements.txt\n{plugin}"
    files = {"requirements.txt": "core>=1.0", "requirements-test.txt": tests, "check.py": check}
    words = ["--command", "python check.py", "--requirements", "requirements-test.txt", "--json"]
    return farm("bounds", write(folder, files), *words).json


@pytest.mark.parametrize("requires", [["core"], []])
@pytest.mark.slow
def test_an_old_package_of_the_tests_makes_no_cap(fresh_farm, own_index, tmp_path, requires):
    for number in range(1, 5):
        own_index.add("core", f"{number}.0", f"2023-0{number}-01")
    own_index.add("plugin", "1.0", "2022-12-01", code="import core\nassert core.V < (2,)", requires=requires)
    own_index.add("plugin", "2.0", "2023-09-01", code="import core\nassert core.V > (2,)", requires=requires)
    [bound] = bounds_with_a_plugin(
        fresh_farm, tmp_path / "p", "plugin", "import core, plugin\nassert core.V < (4,)"
    )["bounds"]
    assert bound["specifier"] == ">=1.0,<4.0"


def test_a_new_package_of_the_tests_makes_no_lower_bound(fresh_farm, own_index, tmp_path):
    for number in (1, 2):
        day, code = f"2023-0{number}-01", f"import core\nassert core.V >= ({number},)"
        own_index.add("core", f"{number}.0", day)
        own_index.add("plugin", f"{number}.0", day, code=code, requires=["core"])
    own_index.add("tool", "7.0", "2023-09-01")
    found = bounds_with_a_plugin(fresh_farm, tmp_path / "p", "plugin\ntool>=7", "import core, plugin")
    assert (found["bounds"][0]["lowest"], found["bounds"][0]["problems"]) == ("1.0", [])


@pytest.mark.parametrize(
    ("check", "problems"), [("plugin.V >= (2,)", []), ("core.V >= (2,)", ["false_lower"])]
)
@pytest.mark.slow
def test_a_release_that_the_tests_packages_rule_out(fresh_farm, own_index, tmp_path, check, problems):
    for number in (1, 2):
        own_index.add("core", f"{number}.0", f"2023-0{number}-01")
        own_index.add("plugin", f"{number}.0", f"2023-0{number}-02", requires=[f"core>={number}"])
    found = bounds_with_a_plugin(
        fresh_farm, tmp_path / "p", "plugin>=2", f"import core, plugin\nassert {check}"
    )
    assert (found["bounds"][0]["lowest"], found["bounds"][0]["problems"]) == ("2.0", problems)
    assert any("plugin>=2" in gap["text"] for gap in found["gaps"]) == (not problems)


def test_the_oldest_releases_lift_only_the_ranges_of_the_tests_that_they_rule_out(
    fresh_farm, own_index, tmp_path
):
    for number in (1, 2):
        for name, requires in (("a", []), ("b", []), ("one", ["a"]), ("two", ["b"]), ("tool", [])):
            needs = [f"{each}>={number}" for each in requires]
            own_index.add(name, f"{number}.0", f"2023-0{number}-01", requires=needs)
    tests = "-r requirements.txt\none>=2\ntwo>=2\ntool>=2"
    files = {"requirements.txt": "a>=1\nb>=1", "requirements-test.txt": tests, "check.py": "import a, b"}
    words = ["--command", "python check.py", "--requirements", "requirements-test.txt"]
    text = fresh_farm("matrix", "--project", write(tmp_path / "p", files), *words).out
    assert "The tests ask for one>=2 and two>=2, which oldest rules out." in text


@pytest.mark.slow
def test_a_project_that_pins_an_old_pytest(real_farm, tmp_path):
    files = {"requirements.txt": "six\npytest==4.6.11", "test_a.py": "import six\ndef test_it(): pass"}
    words = ["--package", "six", "--versions", "1.16.0", "--python", "3.8", "--json"]
    [run] = real_farm("matrix", "--project", write(tmp_path / "p", files), *words).json["runs"]
    assert run["verdict"] == "pass"


def test_bad_input(farm, tmp_path):
    assert farm("bounds").refused(2, "does not look like a project")
    folder = write(tmp_path / "p", {"requirements.txt": "pytest", "test_a.py": ""})
    assert farm("bounds", folder).refused(2, "has no dependencies of its own")
    assert farm("bounds", folder, "tests").refused(2, "after --")

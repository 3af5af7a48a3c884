"""farm bounds, with a real resolver and a real sandbox. tests/search/test_bounds.py has the other cases."""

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

    (name,) = (line.split()[0] for line in fresh_farm("results", "list").out.splitlines() if "app-" in line)
    shown = fresh_farm("results", "show", name).out
    assert "web 1.0 fails: AssertionError: web is too old" in shown and "\n  store>=1.0,<3.0\n" in shown
    assert "| web | `>=1.0,<3` | 2.0 | 3.0 |" in fresh_farm(*words, "--markdown").out


def test_bad_input(farm, tmp_path):
    assert farm("bounds").refused(2, "does not look like a project")
    folder = write(tmp_path / "p", {"requirements.txt": "pytest", "test_a.py": ""})
    assert farm("bounds", folder).refused(2, "has no dependencies of its own")
    assert farm("bounds", folder, "tests").refused(2, "after --")

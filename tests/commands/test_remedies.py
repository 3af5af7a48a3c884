"""A remedy is installed as pip would install it today, and run, before it is given."""

import pytest

USES_OLD_NAME = "import web, tool\nassert tool.V < (2, 3), 'the old name is gone'"


def add_web(index):
    """`web` has no upper bound on `tool`, and its newest release needs the newest `tool`."""
    for version, day in (("2.2", "01-01"), ("2.3", "03-01"), ("3.0", "05-01")):
        index.add("tool", version, f"2023-{day}")
    for version, day, needs in (("1.0", "01-10", "2.2"), ("1.1", "03-10", "2.2"), ("2.0", "05-10", "3")):
        index.add("web", version, f"2023-{day}", code="import tool", requires=[f"tool>={needs}"])


def add_toy(index):
    for day, version in enumerate(("1.0.0", "1.1.0", "1.2.0", "1.2.1", "1.2.2", "1.3.0"), start=1):
        index.add("toy", version, f"2024-03-0{day}")


@pytest.mark.slow
def test_a_pin_that_fails_today_gives_way_to_a_limit_on_the_dependency(fresh_farm, own_index):
    add_web(own_index)
    script = fresh_farm.script(USES_OLD_NAME)
    remedy = fresh_farm("bisect", script, "--package", "web", "--json").json["remedy"]
    assert (remedy["install"], remedy["installed"]) == (["tool<2.3"], {"web": "1.1", "tool": "2.2"})
    blame = fresh_farm("blame", script, "--package", "web", "--good", "1.0", "--bad", "1.1", "--json").json
    assert blame["remedy"]["install"] == ["tool<2.3"]
    assert "pip install &#39;tool&lt;2.3&#39;" in (fresh_farm.results / "site/case/index.html").read_text()


def test_a_fix_keeps_its_lower_bound_and_limits_each_dependency_that_broke_since(fresh_farm, own_index):
    for name in ("one", "two"):
        own_index.add(name, "1.0", "2023-01-01")
        own_index.add(name, "2.0", "2024-01-01")
    for month in (2, 3):
        own_index.add("web", f"1.{month}", f"2023-0{month}-01", requires=["one", "two"])
    script = fresh_farm.script(
        "import web, one, two\nassert web.V >= (1, 3)\nif one.V > (2,): raise KeyError\n1 / (two.V < (2,))"
    )
    remedy = fresh_farm("bisect", script, "--package", "web", "--json").json["remedy"]
    assert sorted(remedy["install"]) == ["one<2", "two<2", "web>=1.3"]


@pytest.mark.slow
def test_the_fast_release_gets_a_limit_on_the_dependency_that_breaks_it_today(fresh_farm, own_index):
    own_index.add("tool", "1.0", "2023-01-01")
    for month, version in enumerate(("1.1", "1.2", "2.0", "2.1"), start=1):
        own_index.add("tool", version, f"2024-0{month}-01")
    own_index.add("web", "1.0", "2023-02-01", code="import tool\nassert tool.V < (2,)", requires=["tool"])
    own_index.add("web", "2.0", "2023-03-01", requires=["tool"])
    own_index.add("web", "3.0", "2023-04-01", requires=["tool"])  # faster again, but not as fast as 1.0
    script = fresh_farm.script("import web\nprint(f'cost={(10, 40, 14)[web.V[0] - 1]}')")
    found = fresh_farm("bisect", script, "--package", "web", "--metric", r"cost=(\S+)", "--json").json
    assert found["remedy"]["install"] == ["web<2", "tool<2"]


def test_a_remedy_says_how_much_of_the_slowdown_it_keeps(fresh_farm, own_index):
    for version, day in (("1.0", "2023-01-01"), ("1.1", "2024-01-01")):
        own_index.add("tool", version, day)
    for version, day in (("1.0", "2023-02-01"), ("2.0", "2023-03-01")):
        own_index.add("web", version, day, requires=["tool"])
    script = fresh_farm.script("import tool, web\nprint(f'cost={web.V[0] ** 3 * (1 + tool.V[1] / 4)}')")
    text = fresh_farm("bisect", script, "--package", "web", "--metric", r"cost=(\S+)").out
    assert "pip install 'web<2'" in text
    assert "Against the good environment, that was 1.25 times higher" in " ".join(text.split())


def test_a_range_ends_where_a_release_beyond_the_search_fails(fresh_farm, own_index):
    add_toy(own_index)
    script = fresh_farm.script("import toy\nassert (1, 1) <= toy.V < (1, 3)")
    found = fresh_farm("bisect", script, "--package", "toy", "--versions", "1.0..1.2", "--json").json
    assert found["remedy"]["install"] == ["toy>=1.1.0,<=1.2.2"]


def test_it_says_so_when_nothing_works(fresh_farm, own_index):
    own_index.add("tool", "1.0", "2023-01-01")
    own_index.add("tool", "2.0", "2024-01-01", requires=["tool-old-names"])
    own_index.add("tool-old-names", "1.0", "2023-01-01")
    own_index.add("web", "1.0", "2023-02-01", requires=["tool==1.0"], yanked=True)
    own_index.add("web", "2.0", "2024-02-01", requires=["tool"])
    script = fresh_farm.script("import web\nassert web.V < (2,)")
    flags = ("bisect", script, "--package", "web", "--versions", "1.0,2.0")
    found = fresh_farm(*flags, "--json").json
    assert found["remedy"] is None and "cannot be installed" in found["no_remedy"]
    assert fresh_farm(*flags).out.splitlines()[1].startswith("farm has no remedy: ")


@pytest.mark.parametrize(
    ("is_odd", "install"),
    [
        ("toy.V == (1, 2, 1)", "toy!=1.2.1"),
        ("toy.V == (1, 0, 0)", "toy>=1.1.0"),
        ("toy.V > (1, 2)", "toy<1.2"),
    ],
)
@pytest.mark.slow
def test_values_lead_away_from_the_odd_release(fresh_farm, own_index, is_odd, install):
    add_toy(own_index)
    script = fresh_farm.script(f"import toy\nprint(2.0 if {is_odd} else 1.0)")
    found = fresh_farm("bisect", script, "--package", "toy", "--values", "--survey", "all", "--json").json
    assert found["remedy"]["install"] == [install]


def test_what_the_user_has_fixed_belongs_to_the_remedy(fresh_farm, own_index):
    add_web(own_index)
    script = fresh_farm.script(USES_OLD_NAME)
    found = fresh_farm("bisect", script, "--package", "web==1.0", "--axis", "tool", "--json").json
    assert found["remedy"]["install"] == ["web==1.0", "tool<2.3"]


@pytest.mark.slow
def test_the_range_of_a_suite_is_run_today_although_no_release_breaks_it(farm, own_index):
    own_index.add("farm-toy-tool", "1.0", "2024-01-01")
    own_index.add("farm-toy-tool", "2.0", "2024-06-01")
    for month in (2, 3):
        own_index.add("farm-toy-web", f"1.{month}", f"2024-0{month}-01", requires=["farm-toy-tool"])
    (farm.folder / "project").mkdir()
    (farm.folder / "project/test_it.py").write_text(
        "import farm_toy_web, farm_toy_tool\ndef test_it():\n    assert farm_toy_tool.V < (2,)\n"
    )
    del farm.env["FARM_INDEX"]
    farm.env["FARM_EXTRA_INDEX"] = own_index.url
    flags = ("bisect", "--project", "project", "--package", "farm-toy-web")
    found = farm(*flags, "--json").json
    assert found["remedy"]["install"] == ["farm-toy-tool<2"]
    assert (found["suite"]["specifier"], found["suite"]["install"]) == (
        None,
        ["farm-toy-web>=1.2", "farm-toy-tool<2"],
    )
    assert "what pip installs today" in farm(*flags).out.splitlines()[0]

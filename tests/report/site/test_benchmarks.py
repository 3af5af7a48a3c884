"""The pages of `farm bench`, from made-up reports."""

import csv
import io
import subprocess
from dataclasses import replace
from urllib.parse import urljoin
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

from farm.model.errors import HostError
from farm.model.run import Measured
from farm.report.export import Export
from farm.report.site import scenario_folder, site_files, write_site
from farm.report.site.folder import benchmark_page
from farm.report.site.publish import publish
from farm.store.database import Store
from farm.store.forgetting import forget, what_to_forget
from tests.support.bench_reports import (
    CONDITIONS,
    SUITE,
    benchmark,
    cuda_report,
    large_report,
    report_of,
    small_report,
    store_report,
    store_with_runs,
)
from tests.support.made_up import PLACE, add, outcome_of

ATOM = "{http://www.w3.org/2005/Atom}"
THREE = ("1.0", "2.0", "3.0")


def site_of(store):
    return write_site(store, store.path.parent / "site").parent


def page(store, path):
    return BeautifulSoup((site_of(store) / path).read_text(), "html.parser")


def function_page(store, function):
    return page(store, f"suite/{benchmark_page(function)}")


def texts(parent, selector):
    return [" ".join(each.text.split()) for each in parent.select(selector)]


def standings(store):
    rows = page(store, "regressions.html").select(".regressions li")
    return [(row.a.text, row.select_one(".state").text) for row in rows]


def state(store):
    return page(store, "suite/index.html").select_one(".answer .state").text


def entries(store):
    feed = ElementTree.parse(site_of(store) / "regressions.atom")
    return [
        {tag.tag.removeprefix(ATOM): tag.text or tag.attrib for tag in each}
        for each in feed.iter(ATOM + "entry")
    ]


def timed(store, values, versions=THREE, day=None, name="time_a", scenario=SUITE, **more):
    store_report(store, report_of(benchmark(name, values, versions), **more), day, scenario)


def test_the_front_page_has_the_open_slowdowns_and_the_list_has_all(store):
    store_report(store, small_report())
    front = page(store, "index.html").select_one("#slower")
    assert texts(front, "li a") == ["Model.time_call(batch=1)", "peakmem_import"]
    assert "From 2.15.1 to 2.16.1: 2.1 times slower" in front.text
    assert "1 benchmark started to fail" in front.text
    assert standings(store) == [
        ("Model.time_call(batch=1)", "open on 2.18.0"),
        ("peakmem_import", "open on 2.18.0"),
        ("Model.time_call(batch=64)", "recovered in 2.17.0"),
        ("Model.time_save", "open on 2.18.0"),
    ]


def test_a_function_has_a_line_for_each_set_of_parameters(store):
    store_report(store, small_report())
    shown = function_page(store, "Model.time_call")
    (chart,) = shown.select("svg.lines")
    assert [each["d"].count("L") for each in chart.select(".line")] == [5, 5, 4]
    assert [each["d"].count("V") for each in chart.select(".bars")] == [6, 6, 5]
    assert len(chart.select(".step.slower")) == len(chart.select(".step.faster")) == 2
    assert texts(chart, ".none") == ["batch=512 on 2.13.1: skipped, too large"]
    for words in ("2 cores of A made-up processor", "keras 2.15.0 -> 3.0.5", "Layer.__call__", "+    slow()"):
        assert words in shown.text
    assert (
        "ValueError: no .keras suffix" in function_page(store, "Model.time_save").select_one("figure p").text
    )


@pytest.mark.parametrize(
    "values", [[0, 0, 0], [-3, 0, 2.5], [1e-12, 1, 1e15], [-2, -2, -2], ["fails: x"] * 3]
)
def test_any_values_stay_inside_the_chart(store, values):
    store_report(
        store,
        replace(
            report_of(benchmark("track_a", [1, 1, 1], THREE)),
            benchmarks=(benchmark("track_a", values, THREE, unit="things"),),
        ),
    )
    chart = function_page(store, "track_a").svg
    heights = [float(each.parent["d"].split()[1].partition("m")[0]) for each in chart.select("title")]
    assert len(heights) == 3 and all(20 < each < float(chart["viewbox"].split()[3]) for each in heights)
    assert heights == sorted(heights, reverse=True)


@pytest.mark.parametrize(
    ("values", "more", "expected"),
    [
        ([1, 1, 1], {}, "passing"),
        ([1, 1, 1], {"conclusion": "inconclusive"}, "unclear"),
        ([1, 2, 2], {}, "slower"),
        ([1, 2, 1], {}, "fixed"),
        ([1, 1, "fails: x"], {}, "failing"),
        (["fails: x"] * 3, {}, "failing"),
        ([1], {}, "measured"),
    ],
)
def test_the_state_of_a_suite(store, values, more, expected):
    timed(store, values, **more)
    assert state(store) == expected


def test_a_run_of_one_benchmark_does_not_clear_the_others(store):
    timed(store, [1, 1, 1], name="time_b", conclusion="inconclusive")
    timed(store, [1, 1, 1])
    assert state(store) == "unclear"
    timed(store, [1, 1, 1], name="time_b")
    assert state(store) == "passing"


def test_a_function_shows_only_its_newest_timings_of_the_same_versions(store):
    store_report(
        store, report_of(benchmark("time_a", [1, 1, 1], THREE), benchmark("time_b", [1, 1, 1], THREE))
    )
    timed(store, [2, 2, 2])
    assert texts(function_page(store, "time_a"), ".timings tbody td") == ["2 s"] * 3


def test_a_failure_in_other_runs_is_not_hidden_by_quiet_benchmarks(store):
    add(store, SUITE, "3.0", outcome_of(True))
    timed(store, [1, 1, 1])
    assert state(store) == "failing"


@pytest.mark.parametrize(
    ("values", "versions", "more", "expected"),
    [
        ([1, 1, 1], THREE, {}, []),
        ([1, 1, 1], THREE, {"conclusion": "inconclusive"}, ["open on 3.0"]),
        ([1, 1, 1], THREE, {"threshold": 1.5}, ["open on 3.0"]),
        ([1, 1, 1], THREE, {"conditions": replace(CONDITIONS, cores=1)}, ["open on 3.0"]),
        ([1, 1, 1], THREE, {"name": "time_b"}, ["open on 3.0"]),
        ([2, 2], ("3.0", "4.0"), {}, ["open on 3.0"]),
        ([1], ("4.0",), {}, ["open on 3.0"]),
        ([1, 1], ("1.0", "4.0"), {}, ["recovered in 4.0"]),
        ([1, 1.15, 1.15], THREE, {}, ["open on 3.0"]),
        ([1, 3], ("1.0", "4.0"), {}, ["open on 4.0", "open on 3.0"]),
    ],
)
def test_a_later_run_ends_a_regression_only_if_it_could_have_seen_it(store, values, versions, more, expected):
    timed(store, [1, 2, 2])
    timed(store, values, versions, **more)
    assert [standing for _, standing in standings(store)] == expected
    assert (state(store) == "slower") == any("open" in each for each in expected)


def test_a_slow_nightly_is_one_regression_however_many_nights_it_lasts(store):
    for day, value in enumerate([2, 2.1, 2, 1], 1):
        timed(store, [1, value], ("1.0", f"2.0.dev{day}"), f"2025-01-0{day}")
    assert standings(store) == [("time_a", "recovered in 2.0.dev4")]
    assert entries(store)[0]["published"].startswith("2025-01-01")


def test_a_narrower_run_keeps_what_the_wider_one_knew(store):
    store_report(store, small_report())
    for name in ("Model.time_call(batch=1)", "Model.time_call(batch=64)"):
        timed(store, [1, 2], ("2.15.1", "2.16.1"), name=name)
    found = dict(standings(store))
    assert found["Model.time_call(batch=1)"] == "open on 2.18.0"
    assert found["Model.time_call(batch=64)"] == "recovered in 2.17.0"
    shown = function_page(store, "Model.time_call")
    assert "keras 2.15.0 -> 3.0.5" in shown.text and "2.18.0" in texts(shown, "thead th")


def test_an_entry_of_the_feed_keeps_its_id_until_it_recovers(store):
    timed(store, [1, 2], ("1.0", "3.0"), "2025-01-01")
    (first,) = entries(store)
    edited = replace(SUITE, code=SUITE.code + "# edited\n")
    timed(store, [1, 1, 2.2], THREE, "2025-01-02", scenario=edited)
    (narrowed,) = entries(store)
    timed(store, [1, 1, 2.2, 1], (*THREE, "4.0"), "2025-01-03", scenario=edited)
    (recovered,) = entries(store)
    assert first["id"] == narrowed["id"] == recovered["id"]
    assert [each["updated"][:10] for each in (first, narrowed, recovered)] == ["2025-01-01"] * 2 + [
        "2025-01-03"
    ]
    assert recovered["published"] == first["published"] and recovered["title"].startswith("Recovered: time_a")


def test_the_feed_has_what_atom_requires_and_its_links_follow_the_site(store):
    salt = store.salt()
    store_report(store, small_report())
    site, found = site_of(store), entries(store)
    feed = ElementTree.parse(site / "regressions.atom").getroot()
    assert all(feed.findtext(ATOM + tag) for tag in ("id", "title", "updated", f"author/{ATOM}name"))
    assert len({each["id"] for each in found}) == 4 and all(
        each["title"] and each["updated"] for each in found
    )
    for link in feed.iter(ATOM + "link"):
        address = urljoin("https://example.org/a/b/regressions.atom", link.attrib["href"])
        assert (site / address.removeprefix("https://example.org/a/b/")).is_file()
    assert salt not in (site / "regressions.atom").read_text()


@pytest.mark.parametrize(
    ("other", "is_joined"),
    [
        ({}, True),
        ({"place": replace(PLACE, base="built anew")}, True),
        ({"host": "another"}, False),
        ({"host": ""}, False),
        ({"place": replace(PLACE, node="a node")}, False),
        ({"place": replace(PLACE, cpu="another")}, False),
        ({"cores": 1}, False),
        ({"device": "gpu"}, False),
        ({"gpu": "another"}, False),
    ],
)
def test_the_history_joins_only_one_host(store, other, is_joined):
    for day, conditions in enumerate((CONDITIONS, replace(CONDITIONS, **other), CONDITIONS), 1):
        timed(store, [day], [f"2.0.dev{day}"], f"2025-01-0{day}", conditions=conditions)
    assert joined(store) == ([3] if is_joined else [2, 1])


def joined(store):
    """The number of points on each line of the history."""
    return [each["d"].count("L") + 1 for each in function_page(store, "time_a").select("#history .line")]


def test_the_history_starts_anew_after_an_edit_or_with_an_older_version(store):
    edited = replace(SUITE, code=SUITE.code + "# edited\n")
    for day, (scenario, version) in enumerate(
        [(SUITE, "2.0")] * 2 + [(edited, "2.0")] * 3 + [(edited, "1.0")], 1
    ):
        timed(store, [day], [version], f"2025-01-0{day}", scenario=scenario)
    timed(store, [9], ["1.0"], "2025-01-09", scenario=edited, executed=0)
    assert joined(store) == [2, 3, 1]


def test_after_an_edit_the_old_answer_is_shown_but_does_not_count(store):
    timed(store, [1, 2, 2])
    store.adopt(replace(SUITE, code=SUITE.code + "# edited\n"))
    assert state(store) == "skipped" and not page(store, "index.html").select("#slower")
    assert "before the suite was edited" in function_page(store, "time_a").text


def test_unknown_hosts_are_never_joined(store):
    for day in (1, 2):
        timed(store, [day], ["2.0"], f"2025-01-0{day}", conditions=replace(CONDITIONS, host=""))
    assert joined(store) == [1, 1]


def test_the_heat_map_of_versions_by_cuda(store):
    store_report(store, cuda_report())
    for path in ("index.html", "suite/index.html"):
        rows = page(store, path).select(".heat tbody tr")
        assert [row.th.text for row in rows] == ["CUDA 11.8", "CUDA 12.2", "CUDA 12.5"]
        assert texts(rows[1], "div")[2:4] == ["1.30×", "2.9× ▲ 3 slower"]  # noqa: RUF001
        assert (texts(rows[0], "div")[-1], texts(rows[2], "div")[0]) == ("not tested", "fails")
    assert texts(function_page(store, "time_conv"), ".heat caption") == ["size=64", "size=256"]
    assert "2.9 ms ▲ 1 slower" in texts(function_page(store, "time_conv"), ".heat div")


def test_variants_may_have_different_versions(store):
    short, long = (
        benchmark("time_a", [1, 2], THREE[:2], variant="a"),
        benchmark("time_a", [1, 3], THREE[1:], variant="b"),
    )
    variants = [replace(each, label=label) for each, label in zip(cuda_report().variants, "ab", strict=False)]
    store_report(store, report_of(short, long, variants=tuple(variants)))
    rows = page(store, "suite/index.html").select(".timings tbody tr")
    assert [[bool(text) for text in texts(row, "td")] for row in rows] == [
        [True, True, False],
        [False, True, True],
    ]
    assert [standing for _, standing in standings(store)] == ["open on 3.0", "open on 2.0"]


def test_partial_runs_get_no_grid_no_charts_and_one_page(store):
    store_with_runs(store, large_report(100))
    site = site_of(store)
    assert not page(store, "suite/index.html").select(".grid, .chart")
    assert len(list(site.glob("suite/runs/*"))) == 1 and not list(site.rglob("*.png"))
    assert len(page(store, "suite/index.html").select(".timings tbody tr")) == 100
    assert len(list(csv.DictReader((site / "suite/benchmarks.csv").read_text().splitlines()))) == 600
    assert "36 runs" in page(store, "index.html").select_one(".lede").text


def test_an_interrupted_search_is_not_passing(store):
    add(store, SUITE, "1.0", outcome_of(False, only=()))
    add(store, SUITE, "1.0", outcome_of(False, only=("time_a",)), series="bench-1")
    assert state(store) == "unclear"


def test_a_matrix_has_a_chart_for_every_benchmark(store, monkeypatch):
    monkeypatch.setattr(scenario_folder, "MOST_DRAWN", 0)
    names = [f"time_call(n={n})" for n in range(20)]
    found = tuple(Measured(name, "suite", "measured", "s", 0.5) for name in names)
    for version in THREE:
        add(
            store,
            SUITE,
            version,
            outcome_of(False, benchmarks=found, metrics=dict.fromkeys(names, 0.5)),
            series="s",
        )
    assert texts(page(store, "suite/index.html"), "#usage h3") == [*names, "Peak memory"]


def test_private_values_are_in_no_file_and_no_name(store):
    secret = "hunter22sunshine"
    name = f"time_{secret}(key={secret}, at=/home/ann/data)"
    timed(store, [1, 2, f"fails: bad {secret}"], name=name, day="2025-01-01", notes=(secret,))
    timed(store, ["untestable: no answer from https://mirror.corp.example/x", 2, 4], name=name)
    # The reports were stored before the value was known to be private.
    store.adopt(replace(SUITE, env={"API_KEY": secret}, code=f"{SUITE.code}# {secret}"))
    site = site_of(store)
    assert "${API_KEY}" in page(store, "suite/index.html").select_one(".timings").text
    for file in site_files(site):
        for private in (secret, "/home/ann", "mirror.corp", CONDITIONS.host):
            assert private not in file + (site / file).read_text(), file


def test_forgetting_removes_the_pages_and_publishing_has_them(store, tmp_path):
    timed(store, [1, 2, 2], name="time_old")
    timed(store, [1, 3, 3])
    subprocess.run(["git", "init", "-q", tmp_path / "repository"], check=True)
    site = site_of(store)
    publish(site, tmp_path / "repository", store=store)
    published = subprocess.check_output(["git", "-C", tmp_path / "repository", "ls-tree", "-r", "gh-pages"])
    assert b"regressions.atom" in published and b"suite/benchmarks/time_old.html" in published
    forget(store, what_to_forget(store, "suite", store.benches("suite")[-1].id))
    assert not any("time_old" in name + (site / name).read_text() for name in site_files(site_of(store)))
    forget(store, what_to_forget(store, "suite"))
    assert [
        path.name for path in site_of(store).iterdir() if "suite" in path.name or "regr" in path.name
    ] == []


def test_another_store_does_not_replace_the_history(store, tmp_path):
    store_with_runs(store, small_report())
    with Store(tmp_path / "other") as other:
        store_with_runs(other, small_report())
        with pytest.raises(HostError, match="shows results of suite"):
            write_site(other, site_of(store))


def test_junit_fails_for_each_open_regression(store):
    store_with_runs(store, small_report())
    Export(store).write("junit", out := io.BytesIO())
    cases = ElementTree.fromstring(out.getvalue()).iter("testcase")
    failed = {case.get("name"): case.find("failure") is not None for case in cases}
    assert len(failed) == 5
    assert [name for name in failed if failed[name]] == [
        "Model.time_call(batch=1)",
        "Model.time_save",
        "peakmem_import",
    ]

"""The site in a real browser: from file://, and over HTTP under a sub-path."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.browser
PHONE = {"viewport": {"width": 375, "height": 700}}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def served(full_site):
    handler = partial(SimpleHTTPRequestHandler, directory=full_site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{quote(full_site.name)}"
        server.shutdown()


@pytest.fixture
def visit(browser, full_site):
    """Any console error, dialog, or request outside the site fails the test."""
    problems, contexts = [], []

    def visit(path, root=None, **options):
        root = root or full_site.as_uri()
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(root) or problems.append(request.url))
        page.goto(f"{root}/{path}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture(params=["file", "http"])
def root(request):
    return request.getfixturevalue("served") if request.param == "http" else None


def test_from_the_overview_to_a_marked_line_and_back(visit, root):
    page = visit("index.html", root)
    page.locator(".answers").get_by_role("link", name="window").click()
    expect(page.locator(".answer .sentence")).to_contain_text("and is fixed in TensorFlow 2.13.0")
    page.locator(".chart svg a[href]", has_text="2.6.0: fail").first.click()
    page.get_by_role("link", name="Go to the line").click()
    expect(page.locator("mark")).to_be_in_viewport()
    page.get_by_role("link", name="farm", exact=True).click()
    expect(page.locator("h1")).to_have_text("TensorFlow across releases")


def test_copy_buttons(visit, root):
    page = visit("window/index.html", root)
    transition = page.locator(".transition").first
    for button, start in (
        (transition.get_by_role("button", name="Copy Markdown"), "**It fails from TensorFlow 2.6.0"),
        (transition.locator(".side button").last, "uv run --with tensorflow==2.6.0 repro.py"),
        (page.locator("[data-copy=code]"), "import tensorflow as tf\n\n# Lists"),
        (page.locator("[data-copy=badge]"), f"[![farm](<{page.url.removesuffix('index.html')}badge.svg>)]"),
    ):
        handle = button.element_handle()
        handle.click()
        expect(page.get_by_role("button", name="Copied").first).to_be_visible()
        assert page.evaluate("navigator.clipboard.readText()").startswith(start)


def test_search_and_filter_survive_a_reload(visit, root):
    page = visit("index.html", root)
    names = page.locator(".answers > li:visible h2 a")
    page.keyboard.press("/")
    page.keyboard.type("check FAILED")
    expect(names).to_have_text(["flaky", "window"])
    page.get_by_role("button", name="fixed").click()
    page.reload()
    expect(names).to_have_text(["window"])
    expect(page.locator(".grid tbody:visible")).to_have_count(1)
    page.get_by_role("searchbox").fill("no such thing")
    expect(page.get_by_role("status")).to_have_text("Nothing matches.")


def test_the_list_of_runs_can_be_searched(visit):
    page = visit("factory/runs.html")
    page.get_by_role("searchbox").fill("fail")
    expect(page.locator("tbody tr:visible th")).to_have_text(["2.17.0", "2.14.0"])


def test_from_the_regressions_to_a_chart(visit, root):
    page = visit("regressions.html", root)
    page.get_by_role("searchbox").fill("time_call")
    page.get_by_role("button", name="recovered").click()
    expect(page.locator(".regressions li:visible a")).to_have_text(["Model.time_call(batch=64)"])
    page.locator(".regressions li:visible a").click()
    expect(page.locator("svg.lines .series")).to_have_count(3)
    page.locator(".top").get_by_role("link", name="suite").click()
    page.get_by_role("button", name="faster").click()
    expect(page.locator(".timings tbody tr:visible th")).to_have_text(["Model.time_call(batch=512)"])


def test_the_keyboard_moves_through_a_grid(visit):
    page = visit("factory/index.html")
    page.locator(".grid a[tabindex='0']").focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowDown", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("factory on TensorFlow 2.14.0")


def test_without_javascript_all_is_there_and_no_dead_control_shows(visit):
    page = visit("window/index.html", java_script_enabled=False)
    expect(page.locator("button:visible")).to_have_count(0)
    expect(page.locator(".chart svg").first).to_be_visible()
    page.get_by_text("The Markdown, to paste").click()
    expect(page.locator(".source pre")).to_be_visible()


def test_every_page_fits_a_phone(visit, full_site):
    page = visit("index.html", **PHONE)
    firsts = [min(folder.iterdir()) for folder in full_site.glob("*/runs")]
    for path in (
        full_site / "index.html",
        *full_site.glob("*/index.html"),
        full_site / "sobel/runs.html",
        full_site / "regressions.html",
        *full_site.glob("*/benchmarks/*"),
        *firsts,
    ):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 375, path


@pytest.mark.parametrize("options", [{}, PHONE], ids=["desktop", "phone"])
def test_the_labels_of_80_versions_do_not_collide(visit, options):
    page = visit("window/index.html", **options)
    boxes = page.locator(".strip small:visible").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) >= 2
    assert all(one["right"] <= other["left"] for one, other in pairwise(boxes))


def test_charts_follow_the_colour_scheme(visit):
    fills = [
        visit("window/index.html", color_scheme=scheme)
        .locator("svg path")
        .first.evaluate("e => getComputedStyle(e).fill")
        for scheme in ("light", "dark")
    ]
    assert fills == ["rgb(255, 255, 255)", "rgb(22, 27, 34)"]

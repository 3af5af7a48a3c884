"""Makes the README's pictures from real runs of TensorFlow: `make screenshot`.

With no argument it makes the picture of a search. With a results folder in which `make tf-bench` has run,
it makes the chart of one benchmark, and runs nothing.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from farm.report.site import write_site
from farm.report.site.folder import benchmark_page
from farm.store.database import Store

DOCS = Path(__file__).parent
SEARCH = ["bisect", "examples/repro.py", "--tf", "2.15..", "--blame"]
SUITE = "tf_bench"
WINDOW = {"width": 1000, "height": 1024}


@contextmanager
def opened(path, chromium):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport=WINDOW, device_scale_factor=1.5)
        page.goto(path.as_uri())
        yield page


def draw_search(folder, chromium):
    env = os.environ | {"FARM_RESULTS": str(folder)}
    subprocess.run([sys.executable, "-m", "farm", *SEARCH], cwd=DOCS.parent, env=env, check=True)
    with opened(folder / "site/repro/index.html", chromium) as page:
        page.screenshot(path=DOCS / "screenshot.png")


def draw_chart(folder, chromium, results, function):
    with Store(results) as store:
        write_site(store, folder / "site", repair=True)
    path = folder / "site" / SUITE / benchmark_page(function)
    if not path.exists():
        sys.exit(f"{results} has no timings of {function}: run `make tf-bench` first")
    with opened(path, chromium) as page:
        top, chart = (page.locator(part).first.bounding_box() for part in ("h1", "figure.plotted"))
        height = chart["y"] + chart["height"] - top["y"]
        clip = {"x": 0, "y": top["y"] - 16, "width": WINDOW["width"], "height": height + 32}
        page.screenshot(path=DOCS / "benchmark.png", clip=clip, full_page=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path)
    parser.add_argument("function", nargs="?", default="models.Train.time_train_on_batch")
    given = parser.parse_args()
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        sys.exit("The picture needs Chromium: apt-get install chromium")
    with tempfile.TemporaryDirectory() as name:
        if given.results:
            draw_chart(Path(name), chromium, given.results, given.function)
        else:
            draw_search(Path(name), chromium)


if __name__ == "__main__":
    main()

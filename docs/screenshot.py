"""Makes the README's picture from a real search of TensorFlow: `make screenshot`."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parent
SEARCH = ["bisect", "examples/repro.py", "--tf", "2.15..", "--blame"]
WINDOW = {"width": 1000, "height": 1024}


def main():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        sys.exit("The picture needs Chromium: apt-get install chromium")
    with tempfile.TemporaryDirectory() as results:
        env = os.environ | {"FARM_RESULTS": results}
        subprocess.run([sys.executable, "-m", "farm", *SEARCH], cwd=DOCS.parent, env=env, check=True)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            page = browser.new_page(viewport=WINDOW, device_scale_factor=1.5)
            page.goto(Path(results, "site/repro/index.html").as_uri())
            page.screenshot(path=DOCS / "screenshot.png")


if __name__ == "__main__":
    main()

"""`farm bounds` beside a plain bisection of each dependency with uv. Target: at most half the time.

Both are given their Pythons. In the cold round they have nothing else, and in the warm one they have the
caches of the first round, but no results. The bisection is also given its list of releases, and a day and a
Python on which the suite passes. `--confirm` runs both sides of each of farm's bounds in a plain environment.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.peers import timed
from benchmarks.plain_projects import PlainProject, clone, own_pythons
from farm.config.settings import load_settings
from farm.execution.opening import open_catalog
from farm.system.control import Control
from tests.support.driver import Farm

TARGET = 0.5
PYTHONS = ("3.7", "3.8", "3.9", "3.10", "3.11")
# The day of the tag, a Python, the tests' packages, and the right bounds of each dependency.
CASES = {
    "flask-login": (
        "2022-07-26",
        "3.9",
        "pytest asgiref blinker semantic-version",
        {"flask": ("1.0.4", "2.2.5"), "werkzeug": ("0.15.5", "2.2.3")},
    ),
    "oneofschema": ("2021-07-08", "3.9", "pytest mock", {"marshmallow": ("3.0.0", "3.26.2")}),
}


def bisected(plain, case, releases):
    """The bounds, and the number of steps. Other packages are of the day of the tag or the release."""
    day, python, tools, dependencies = case
    found, steps = {}, 0
    for name in dependencies:
        versions = [each.version for each in releases[name]]

        def passes(place, name=name):
            nonlocal steps
            steps += 1
            release = releases[name][place]
            wanted = [*tools.split(), *dependencies, f"{name}=={release.version}"]
            return plain.passes(python, [*wanted, "--exclude-newer", max(day, release.date)], wanted)

        def edge(good, bad):
            while abs(good - bad) > 1:
                middle = (good + bad) // 2
                good, bad = (middle, bad) if passes(middle) else (good, middle)
            return good

        start, last = sum(each.date <= day for each in releases[name]) - 1, len(versions) - 1
        highest = last if passes(last) else edge(start, last)
        found[name] = versions[edge(start, -1)], versions[highest]
    return found, steps


def confirmed(plain, answer):
    """Whether each bound passes, and the tested release beyond it fails, with the packages that farm had."""
    is_right = True
    for bound in answer["bounds"]:
        tried = [each for each in bound["releases"] if each["state"] in ("pass", "fail")]
        passing = [place for place, each in enumerate(tried) if each["state"] == "pass"]
        places = {passing[0] - 1, passing[0], passing[-1], passing[-1] + 1} if passing else set()
        for each in (each for place, each in enumerate(tried) if place in places):
            pins = [f"{name}=={version}" for name, version in each["installed"].items()]
            state = {True: "pass", False: "fail", None: "skip"}[plain.passes(each["python"], pins)]
            print(f"  {bound['package']} {each['version']}: farm says {each['state']}, plain says {state}")
            is_right &= state == each["state"]
    return is_right


def cache_with_pythons(shared, folder):
    """Also the answers that say which files a Python has."""
    for part in ("layers", "catalog"):
        (folder / part).mkdir(parents=True)
    subprocess.run(["cp", "-al", *shared.glob("layers/python-3*"), folder / "layers"], check=True)
    for memo in shared.glob("catalog/*.json"):
        with memo.open("rb") as file:
            start = file.read(300)
        if start.startswith(b"[") and b'"format":"conda"' in start:
            shutil.copy(memo, folder / "catalog")
    return folder


def race(name, given, work, catalog, pythons):
    folder = clone(name, work / "clone", given.clones)
    (work / "plain").mkdir()
    plain = PlainProject(clone(name, work / "copy", given.clones), work / "plain", pythons)
    cache, is_good = cache_with_pythons(catalog.layers.cache.root, work / "cache"), True
    for state in ("cold", "warm") if name in CASES else ("cold",):
        farm = Farm(work / state, FARM_CACHE=cache, FARM_RUNTIME=given.runtime)
        ours, done = timed(lambda farm=farm: farm("bounds", folder, "--json"))
        answer = done.json
        found = {each["package"]: (each["lowest"], each["highest"]) for each in answer["bounds"]}
        print(f"{name}, {state}: farm {ours}, {answer['executed']} runs, {found}", flush=True)
        if name in CASES:
            releases = {each: [r for r in catalog.releases(each) if r.final] for each in found}
            theirs, (bounds, steps) = timed(lambda known=releases: bisected(plain, CASES[name], known))
            share = ours.wall / theirs.wall
            print(
                f"{name}, {state}: uv {theirs}, {steps} runs, {bounds}\n  farm takes {share:.0%} of the time",
                flush=True,
            )
            is_good &= share <= TARGET and found == CASES[name][-1] and answer["verified"]
    return (not given.confirm or confirmed(plain, answer)) and is_good


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=["flask-login"], help="Those of plain_projects.py.")
    parser.add_argument("--clones", help="A folder with clones of them.")
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--confirm", action="store_true")
    given, settings, results = parser.parse_args(), load_settings(), []
    with open_catalog(settings, Control()) as catalog, tempfile.TemporaryDirectory() as copies:
        pythons = own_pythons(catalog, PYTHONS, Path(copies))
        for name in given.projects:
            with tempfile.TemporaryDirectory(dir=settings.cache.parent) as work:
                Path(work).chmod(0o755)
                results.append(race(name, given, Path(work), catalog, pythons))
    sys.exit(0 if all(results) else "farm missed the target, or a bound.")


if __name__ == "__main__":
    main()

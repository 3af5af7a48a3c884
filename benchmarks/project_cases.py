"""Which releases broke real projects at old tags: `python -m benchmarks.project_cases [NAME...]`.

It asks `farm blame` in each project's folder, with no date. It then confirms each culprit in a plain virtual
environment: beside the other limits of the remedy, the suite passes with `before` and fails with `after`.
That runs the projects' tests on this host.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from benchmarks.plain_projects import PlainProject, clone, own_pythons
from farm.config.settings import load_settings
from farm.execution.opening import open_catalog
from farm.system.control import Control

MOST_RUNS = {"flask-login": 25}
# For each project: what a plain environment needs, and the first bad release of each culprit.
CASES = {
    "flask-login": ("flask asgiref blinker semantic-version pytest==7.1.1", {"werkzeug": "2.3.0"}),
    "flask-wtf": (
        "flask wtforms flask-babel flask-reuploaded pytest==7.1.1",
        {"werkzeug": "2.3.0", "flask": "2.3.0"},
    ),
    "respx": ("httpx pytest pytest-asyncio pytest-cov trio starlette flask", {"httpx": "0.28.0"}),
    "flask-marshmallow": (
        "flask marshmallow packaging flask-sqlalchemy marshmallow-sqlalchemy pytest mock",
        {"flask": "3.0.0", "marshmallow": "4.0.0"},
    ),
    "oneofschema": ("", {}),
    "patsy": ("six numpy scipy pytest pytest-cov", {"numpy": "2.0.0"}),
}


def is_confirmed(plain, answer, culprit, needs):
    name, python = culprit["package"], answer["bad"]["python"]
    limits = [each for each in answer["remedy"]["install"] if Requirement(each).name != name]
    results = []
    for side in ("before", "after"):
        wanted = [*needs.split(), f"{name}=={culprit[side]}"]
        results.append(plain.passes(python, [*wanted, *limits], wanted))
    return results == [True, False]


def is_right(name, given, work, catalog):
    needs, expected = CASES[name]
    folder, start = clone(name, work / name, given.clones), time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "farm", "blame", "--json"], cwd=folder, capture_output=True, text=True
    )
    answer, seconds = json.loads(done.stdout or sys.exit(done.stderr[-2000:])), time.monotonic() - start
    found = {each["package"]: each["after"] for each in answer["culprits"]}
    plain = PlainProject(folder, work, own_pythons(catalog, {"3.11", answer["bad"]["python"]}, work))
    failing = (test for each in answer["since"]["failing_then"] for test in each["tests"])
    plain = replace(plain, arguments=[f"--deselect={test}" for test in failing])
    confirmed = sum(
        is_confirmed(plain, answer, each, needs) for each in answer["culprits"] if answer["remedy"]
    )
    named = ", ".join(f"{package} {version}" for package, version in found.items()) or answer["conclusion"]
    print(
        f"| {name} | {named} | {confirmed} of {len(found)} | {answer['executed']} | {seconds:.0f} |",
        flush=True,
    )
    return found == expected and confirmed == len(found) and answer["executed"] <= MOST_RUNS.get(name, 1000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(CASES), help=f"Of {', '.join(CASES)}.")
    parser.add_argument("--clones", help="A folder with clones of them.")
    given, wrong = parser.parse_args(), []
    print("| Project | First bad releases | Confirmed | New runs | Seconds |\n|---|---|--:|--:|--:|")
    with open_catalog(load_settings(), Control()) as catalog:
        for name in given.projects:
            with tempfile.TemporaryDirectory() as work:
                wrong += [] if is_right(name, given, Path(work), catalog) else [name]
    sys.exit(f"Wrong, or not confirmed: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()

"""Checks the catalog against the real index: every release resolves, and each minor imports."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from farm.config.settings import load_settings
from farm.execution.runner import open_runner
from farm.model.cell import Cell
from farm.model.errors import Untestable
from farm.model.scenario import Scenario
from farm.model.versions import minor_of
from farm.store.database import Store
from farm.system.control import Control

IMPORTS = "import sys, tensorflow\nassert 'wrapt' not in sys.modules or 'wrapt._wrappers' in sys.modules"


def resolves(catalog, versions):
    def problem(version):
        try:
            catalog.lock(Cell(version))
        except Untestable as error:
            return f"{version}: {error}"

    with ThreadPoolExecutor(4) as threads:
        problems = list(filter(None, threads.map(problem, versions)))
    print(
        f"{len(versions) - len(problems)} of {len(versions)} releases resolve",
        *problems,
        sep="\n",
        flush=True,
    )
    return not problems


def passes(runner, name, code, cells):
    results = [found[-1] for found in runner.of(Scenario(name, code)).results(cells)]
    print(f"{name}: {sum(result.verdict == 'pass' for result in results)} of {len(results)} pass")
    for result in results:
        libraries = " ".join(library.name for library in result.run.outcome.libraries)
        if result.verdict != "pass" or libraries:
            print(f"  {result.cell.label}: {result.judgement.reason}: {libraries}", flush=True)
    return all(result.verdict == "pass" for result in results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="resolve|import", default=["resolve", "import"])
    settings = load_settings({"gpus": "none", "timeout": "5m"})
    with (
        Store(settings.results) as store,
        open_runner(Scenario("none", ""), settings, store, Control()) as runner,
    ):
        catalog = runner.environments.catalog
        versions = catalog.select("tensorflow", [".."])
        firsts = {minor_of(version): Cell(version) for version in reversed(versions)}.values()
        parts = {
            "resolve": lambda: resolves(catalog, versions),
            "import": lambda: passes(runner, "imports", IMPORTS, list(firsts)),
        }
        sys.exit(sum(not parts[part]() for part in parser.parse_args().parts))


if __name__ == "__main__":
    main()

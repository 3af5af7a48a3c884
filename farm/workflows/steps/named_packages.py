"""Whether a scenario itself names a package, in its header or in an import."""

import sys
from itertools import accumulate
from pathlib import PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from farm.importer.requirements import requirements_of
from farm.model.scenario import Scenario
from farm.model.source import source_of


def asks_for(scenario: Scenario, package: str) -> bool:
    if any(canonicalize_name(Requirement(text).name) == package for text in scenario.dependencies):
        return True
    beside = {PurePosixPath(name).parts[0].removesuffix(".py") for name in scenario.files}
    files = (code.decode(errors="replace") for name, code in scenario.files.items() if name.endswith(".py"))
    sources = map(source_of, (scenario.code, *files))
    imports = (name.split(".") for source in sources for dots, name in source.imports if not dots)
    return any(
        _may_provide(package, parts)
        for parts in imports
        if parts[0] not in beside and parts[0] not in sys.stdlib_module_names
    )


def _may_provide(package: str, module: list[str]) -> bool:
    """By the usual ways to name a package: google-cloud-storage, python-dateutil, pyzmq, scikit-learn."""
    names = [canonicalize_name(name) for name in accumulate(module, "{}.{}".format)]
    usual = (f"python-{names[0]}", f"py{names[0]}", f"{names[0]}-py", f"{names[0]}-python")
    return package in (*names, *usual, *requirements_of((), module[:1]).inferred)

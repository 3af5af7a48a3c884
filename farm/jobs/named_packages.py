"""Whether a scenario itself names a package, in its header or in an import."""

import ast
import sys
import warnings
from collections.abc import Iterator
from itertools import accumulate
from pathlib import PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from farm.model.scenario import Scenario
from farm.scenario.importer.requirements import requirements_of

_IMPORTING_CALLS = ("import_module", "__import__", "importorskip", "find_spec")


def asks_for(scenario: Scenario, package: str) -> bool:
    if any(canonicalize_name(Requirement(text).name) == package for text in scenario.dependencies):
        return True
    beside = {PurePosixPath(name).parts[0].removesuffix(".py") for name in scenario.files}
    sources: list[str | bytes] = [scenario.code]
    sources += [code for name, code in scenario.files.items() if name.endswith(".py")]
    imports = (name.split(".") for source in sources for name in _imports(source))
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


def _imports(source: str | bytes) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return  # written for a newer Python than farm's own: the header can still name the package
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom(module=str(module), level=0):
                yield from (f"{module}.{alias.name}" for alias in node.names)
            case ast.Call(
                func=ast.Name(id=call) | ast.Attribute(attr=call), args=[ast.Constant(value=str(name)), *_]
            ) if call in _IMPORTING_CALLS:
                yield name

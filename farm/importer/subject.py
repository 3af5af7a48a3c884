"""Decides whether a report's script may use TensorFlow and, if not, which package it is about."""

import ast
import re

from farm.importer.names import third_party
from farm.importer.reproducer import Reproducer
from farm.importer.requirements import Requirements, distribution_of
from farm.model.source import find_all

_TENSORFLOW = re.compile(r"(?i)tensor ?flow|keras|\btf(?:\b|[_\d])|\btf(?:lite|p|ds|x)\b")
# These never import TensorFlow. Any other package may, and only a run can tell.
_INDEPENDENT = (
    "numpy scipy pandas sklearn skimage matplotlib seaborn sympy mpmath torch jax numba PIL cv2 yaml h5py "
    "pyarrow polars xarray joblib psutil tqdm pytest hypothesis requests"
)
_HELPERS = ("numpy", "pytest", "hypothesis", "matplotlib", "tqdm", "psutil")  # reports are rarely about these


def may_use_tensorflow(reproducer: Reproducer, report: str) -> bool:
    modules = reproducer.all_modules
    strings = (n.value for n in find_all(ast.Constant, *reproducer.nodes) if isinstance(n.value, str))
    # A string can be the code of a child process, or a name for importlib.
    loads = modules & {"subprocess", "importlib", "os", "runpy"} or re.search(
        r"\b(?:__import__|exec|importorskip)\(", reproducer.body
    )
    if any(map(_TENSORFLOW.search, (*modules, *(strings if loads else ())))):
        return True
    return bool(third_party(modules) - set(_INDEPENDENT.split())) and bool(_TENSORFLOW.search(report))


def likeliest_package(modules: set[str], requirements: Requirements, text: str) -> str | None:
    """Of the packages that the script imports, the one that the report speaks of most."""
    names = {module: distribution_of(module, requirements) for module in sorted(third_party(modules))}
    if None in names.values():
        return None  # the report may be about the unknown module, and anyone can register its name
    words = text.lower()

    def weight(module: str) -> tuple[bool, int]:
        return module not in _HELPERS, sum(map(words.count, {module.lower(), str(names[module])}))

    return names[max(names, key=weight)] if names else None

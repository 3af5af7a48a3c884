"""A script's packages, from its imports and `pip install` lines. Only plain names and versions are taken."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from farm.model.requirements import name_of
from farm.scenario.pip_lines import read_install
from farm.subjects import SUBJECTS
from farm.subjects.packages import PACKAGE_OF, WITH_TENSORFLOW
from farm.triage.reading.names import third_party

_MAX = 40
_TENSORFLOW = re.compile(r"(?:intel-)?(?:tensorflow|tf-nightly)(?:-(?:gpu|cpu|intel|macos|rocm|aarch64))?")
_FOR_A_DEVICE = re.compile(r"(?i)cuda|rocm|[cgt]pu")  # farm chooses these builds itself
_UNWANTED = frozenset(("pip", "setuptools", "wheel", "tensorflow-metal", "tb-nightly"))
_ONLY_WITH_TENSORFLOW = "tensorflow google grpc gast flatbuffers tensorboard tensorflow_estimator"
_WITH_PYTHON = ("distutils", "imp")  # in older releases
_LISTED = re.compile(r"(?m)^(?:\[pip3?\] )?([A-Za-z][\w.-]{1,60})(?:==| {2,60})\d+\.\d")  # by pip or conda


@dataclass
class ReportedRequirements:
    installed: dict[str, str] = field(default_factory=dict)  # name to requirement, from pip lines
    inferred: list[str] = field(default_factory=list)  # from imports
    refused: list[str] = field(default_factory=list)  # addresses, paths and options
    unknown: list[str] = field(default_factory=list)  # imported, and nothing is known to provide them
    tensorflow: str = ""  # how a pip line asked for TensorFlow itself
    unmet: list[str] = field(default_factory=list)  # what the reporter installed, and farm does not


def requirements_of(
    installs: Iterable[str], modules: Iterable[str], text: str = "", *, with_tensorflow: bool = True
) -> ReportedRequirements:
    """`text` is the report, in which the reporter may have pasted a list of the installed packages."""
    found = ReportedRequirements()
    for arguments in installs:
        install = read_install(arguments[:2000])
        found.refused += install.refused
        found.unmet += install.unmet
        for requirement in install.requirements:
            _add(requirement, found)
    listed = {canonicalize_name(name) for name in _LISTED.findall(text)}
    provided = f"{WITH_TENSORFLOW} {_ONLY_WITH_TENSORFLOW}".split() if with_tensorflow else []
    for module in sorted(third_party(modules) - {*provided, *_WITH_PYTHON}):
        own = canonicalize_name(module)
        name = PACKAGE_OF.get(module) or (own if own in listed else None)
        # A well-known name is often part of another, as torch is of torchinfo.
        if name in found.installed or (
            name not in SUBJECTS and any(own in other for other in found.installed)
        ):
            continue
        if name is None:
            found.unknown.append(module)
        elif not (module == "cv2" and any(other.startswith("opencv") for other in found.installed)):
            found.inferred.append(name)
    return found


def distribution_of(module: str, requirements: ReportedRequirements) -> str | None:
    """The package that provides a module, if it is well known or the report installs it."""
    name = canonicalize_name(module)
    return PACKAGE_OF.get(module) or (name if name in requirements.installed else None)


def _add(requirement: Requirement, found: ReportedRequirements) -> None:
    name = name_of(requirement)
    if _TENSORFLOW.fullmatch(name):
        found.tensorflow = f"{name}{requirement.specifier}"
        found.unmet += [name] if re.search("intel-|rocm", name) else []
    elif name == "keras-nightly":
        found.unmet.append(name)
    elif name not in _UNWANTED and len(found.installed) < _MAX:
        extras = ",".join(sorted(each for each in requirement.extras if not _FOR_A_DEVICE.search(each)))
        found.installed[name] = f"{name}{f'[{extras}]' if extras else ''}{requirement.specifier}"

"""A script's packages, from its imports and `pip install` lines. Only plain names and versions are taken."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from farm.model.requirements import name_of, plain_requirement
from farm.subjects import SUBJECTS
from farm.subjects.packages import PACKAGE_OF, WITH_TENSORFLOW
from farm.triage.reading.names import third_party

_MAX = 40
_PLAIN = re.compile(
    r"[A-Za-z0-9][\w.-]{0,60}(?:\[[\w,-]*\])?(?:,?(?:[=~!<>]=|[<>])[\w.*]{1,40}){0,4}", re.ASCII
)
_FILE = re.compile(r"\.(?:whl|zip|gz|tgz|bz2|txt|py|toml)$")
_TAKES_VALUE = re.compile(
    r"-\w*[rcefit]|--(?:requirement|constraint|editable|find-links|(?:extra-)?index(?:-url)?|target|prefix|root"
    r"|trusted-host|(?:no|only)-binary|platform|python(?:-version)?|proxy|cache-dir|timeout|retries|log|cert|src"
    r"|upgrade-strategy|use-\w+|progress-bar|config-settings|global-option|abi|implementation)"
)
_NAMES_PACKAGES = re.compile(r"-\w*[rce]|--(?:requirement|constraint|editable)")
_SENTENCE = re.compile(r"and|then|or|to|in|on|with|the|a|from|for|it|is|as|but|works|fails|if|so|of")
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
        _read_install(arguments[:2000], found)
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


def _read_install(arguments: str, found: ReportedRequirements) -> None:
    arguments = re.sub(r" *([=~!<>]=) *", r"\1", arguments)
    try:
        words = iter(shlex.split(arguments.replace(" @ ", "@"), comments=True))
    except ValueError:
        words = iter(arguments.split())
    for word in words:
        if _SENTENCE.fullmatch(word) or re.match(r"[|;&(]|\d?>", word):
            break
        if word.startswith("-"):
            if _TAKES_VALUE.fullmatch(word):
                found.refused.append(f"{word} {next(words, '')}")
                if _NAMES_PACKAGES.fullmatch(word):
                    found.unmet.append(found.refused[-1])
            elif "=" in word:
                found.refused.append(word)
            continue
        plain, ends, _ = word.partition(";")  # a marker, or the next command
        plain = plain.rstrip(",").removesuffix(".").replace(" ", "")
        requirement = plain_requirement(plain) if _PLAIN.fullmatch(plain) else None
        if requirement and not _FILE.search(plain):
            _add(requirement, found)
        else:
            found.refused.append(word)
            found.unmet.append(word)
        if ends and word.endswith(";"):
            break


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

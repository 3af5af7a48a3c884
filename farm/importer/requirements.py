"""A script's packages, from its imports and `pip install` lines. Only plain names and versions are taken."""

import ast
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from farm.importer.names import third_party
from farm.importer.package import NAMES_TENSORFLOW
from farm.importer.reproducer import Reproducer
from farm.model.source import find_all
from farm.oracles.needs import DISTRIBUTIONS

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
_UNWANTED = frozenset(("pip", "setuptools", "wheel", "tensorflow-metal", "tb-nightly"))
_WITH_TENSORFLOW = (
    "tensorflow keras numpy absl six wrapt termcolor google grpc h5py gast flatbuffers ml_dtypes "
    "packaging typing_extensions tensorboard tensorflow_estimator opt_einsum requests distutils imp "
    "__future__"
)
# An import is installed only if it is listed: any other name may be the reporter's own file, and
# farm would then run the code of whoever registered that name on the index.
_WELL_KNOWN = (
    "pandas scipy matplotlib seaborn sympy mpmath psutil tqdm pytest jax torch onnx tf2onnx onnxruntime "
    "tf_keras tensorflow_probability tensorflow_addons tensorflow_datasets tensorflow_hub tensorflow_text "
    "tensorflow_io tensorflow_model_optimization keras_core keras_nlp keras_cv keras_hub keras_tuner "
    "transformers memory_profiler dill cloudpickle joblib numba einops hypothesis ai_edge_litert pydot "
    "pyarrow sklearn skimage PIL cv2 yaml IPython"
)
_PACKAGE_OF = {name: DISTRIBUTIONS.get(name, canonicalize_name(name)) for name in _WELL_KNOWN.split()}
# Reports also call a package by its module's name, such as `sklearn` for scikit-learn.
PACKAGE_NAMES: dict[str, str] = {canonicalize_name(module): name for module, name in _PACKAGE_OF.items()}
USUALLY_WITH_TENSORFLOW = frozenset(("numpy", "h5py", "requests"))
# These never import TensorFlow. Any other package may, and only a run can tell.
_INDEPENDENT = (
    "numpy scipy pandas sklearn skimage matplotlib seaborn sympy mpmath torch jax numba PIL cv2 yaml h5py "
    "pyarrow polars xarray joblib psutil tqdm pytest hypothesis requests"
)
_HELPERS = ("numpy", "pytest", "hypothesis", "matplotlib", "tqdm", "psutil")  # reports are rarely about these


@dataclass
class Requirements:
    installed: dict[str, str] = field(default_factory=dict)  # name to requirement, from pip lines
    inferred: list[str] = field(default_factory=list)  # from imports
    refused: list[str] = field(default_factory=list)  # addresses, paths and options
    unknown: list[str] = field(default_factory=list)  # imported, and nothing is known to provide them
    tensorflow: str = ""  # how a pip line asked for TensorFlow itself
    unmet: list[str] = field(default_factory=list)  # what the reporter installed, and farm does not

    @property
    def all(self) -> tuple[str, ...]:
        return ("tensorflow", *self.installed.values(), *self.inferred)


def requirements_of(installs: Iterable[str], modules: Iterable[str]) -> Requirements:
    found = Requirements()
    for arguments in installs:
        _read_install(arguments[:2000], found)
    for module in sorted(third_party(modules) - set(_WITH_TENSORFLOW.split())):
        name = _PACKAGE_OF.get(module)
        if any(canonicalize_name(module) in other or other == name for other in found.installed):
            continue
        if name is None:
            found.unknown.append(module)
        elif not (module == "cv2" and any(other.startswith("opencv") for other in found.installed)):
            found.inferred.append(name)
    return found


def may_use_tensorflow(reproducer: Reproducer, report: str) -> bool:
    modules = reproducer.all_modules
    strings = (n.value for n in find_all(ast.Constant, *reproducer.nodes) if isinstance(n.value, str))
    # A string can be the code of a child process, or a name for importlib.
    loads = modules & {"subprocess", "importlib", "os", "runpy"} or re.search(
        r"\b(?:__import__|exec|importorskip)\(", reproducer.body
    )
    if any(map(NAMES_TENSORFLOW.search, (*modules, *(strings if loads else ())))):
        return True
    return bool(third_party(modules) - set(_INDEPENDENT.split())) and bool(NAMES_TENSORFLOW.search(report))


def likeliest_package(modules: set[str], requirements: Requirements, text: str) -> str | None:
    """Of the packages that the script imports, the one that the report speaks of most."""
    names = {module: _distribution_of(module, requirements) for module in sorted(third_party(modules))}
    if None in names.values():
        return None  # the report may be about the unknown module, and anyone can register its name
    words = text.lower()

    def weight(module: str) -> tuple[bool, int]:
        return module not in _HELPERS, sum(map(words.count, {module.lower(), str(names[module])}))

    return names[max(names, key=weight)] if names else None


def _distribution_of(module: str, requirements: Requirements) -> str | None:
    """The package that provides a module, if it is well known or the report installs it."""
    name = canonicalize_name(module)
    if module in USUALLY_WITH_TENSORFLOW or name in requirements.installed:
        return name
    return _PACKAGE_OF.get(module)


def _read_install(arguments: str, found: Requirements) -> None:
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
        if requirement := _plain(plain.rstrip(",").removesuffix(".")):
            _add(requirement, found)
        else:
            found.refused.append(word)
            found.unmet.append(word)
        if ends and word.endswith(";"):
            break


def _plain(word: str) -> Requirement | None:
    word = word.replace(" ", "")
    if not _PLAIN.fullmatch(word) or _FILE.search(word):
        return None
    try:
        return Requirement(word)
    except InvalidRequirement:
        return None


def _add(requirement: Requirement, found: Requirements) -> None:
    name = canonicalize_name(requirement.name)
    if _TENSORFLOW.fullmatch(name):
        found.tensorflow = f"{name}{requirement.specifier}"
        found.unmet += [name] if re.search("intel-|rocm", name) else []
    elif name == "keras-nightly":
        found.unmet.append(name)
    elif name not in _UNWANTED and len(found.installed) < _MAX:
        found.installed[name] = f"{name}{requirement.specifier}"

"""Decides which package a report is about."""

import ast
import re
from collections.abc import Iterator

from farm.model.source import find_all
from farm.subjects import SUBJECTS, subject_named
from farm.subjects.packages import INDEPENDENT, PACKAGE_NAMES
from farm.triage.reading import back_end
from farm.triage.reading.names import IMPORTS, third_party
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.requirements import Requirements, distribution_of
from farm.triage.reading.versions import packages_in

_TENSORFLOW_NAMES = frozenset(
    ("tensorflow", "keras", "tf_keras", "tf", "tnp", "layers", "Sequential", "Dense", "Input", "K")
)
_NAMES_TENSORFLOW = re.compile(r"(?i)tensor ?flow|keras|\btf(?:\b|[_\d])|\btf(?:lite|p|ds|x)\b")
_HELPERS = ("numpy", "pytest", "hypothesis", "matplotlib", "tqdm", "psutil")  # reports are rarely about these
_BUILT_ON = {"torchvision": "torch", "torchaudio": "torch", "flax": "jax", "optax": "jax", "jaxlib": "jax"}
_FRAME = re.compile(r"(?:site|dist)-packages[\\/]+(\w+)[\\/]")


def subject_names(report: Report, asked: str | None) -> frozenset[str]:
    """The modules and names by which a script is seen to use the package that the report may be about."""
    stated = asked or next(_stated(report), None)
    if not stated and _NAMES_TENSORFLOW.search(f"{report.title}\n{report.posts[0]}"):
        stated = "tensorflow"
    if stated in ("tensorflow", "keras"):
        return _TENSORFLOW_NAMES
    subjects = [subject_named(stated)] if stated else SUBJECTS.values()
    modules = {subject.modules[0] for subject in subjects}
    names = {name for name, line in IMPORTS.items() if line.split()[1].partition(".")[0] in modules}
    return frozenset(modules | names)


def package_of(
    report: Report, text: str, reproducer: Reproducer, requirements: Requirements, keras_on: str | None
) -> str | None:
    """The first that the script may use of those that the address, the form and the traceback name.

    `keras_on` is the back end, if the script uses Keras. None is the answer for an unknown package.
    """
    modules = third_party(reproducer.all_modules)
    imported = {module: distribution_of(_BUILT_ON.get(module, module), requirements) for module in modules}
    if keras_on not in (None, back_end.DEFAULT):
        # Then the dump of versions and the traceback show the back end too, whatever the report is about.
        return "keras" if _in_address(report) != keras_on else keras_on
    uses_tensorflow = _may_use_tensorflow(reproducer, text)
    is_indirect = bool(modules - INDEPENDENT)
    for name in _stated(report):
        if name in ("tensorflow", "keras"):
            if uses_tensorflow:
                return "tensorflow"
        elif name in imported.values() or (is_indirect and not uses_tensorflow):
            return name
    versions = packages_in(text)
    for module in _FRAME.findall(text)[:100] if "tensorflow" not in versions or not uses_tensorflow else ():
        if module in ("tensorflow", "keras") and uses_tensorflow:
            break
        if imported.get(module):
            return imported[module]
    if uses_tensorflow:
        return "tensorflow"
    if None in imported.values():
        return None  # the report may be about the unknown module, and anyone can register its name
    words = text.lower()

    def weight(module: str) -> tuple[bool, int]:
        return module not in _HELPERS, sum(map(words.count, {module.lower(), str(imported[module])}))

    return imported[max(sorted(imported), key=weight)] if imported else None


def _stated(report: Report) -> Iterator[str]:
    """The package in the report's address, and then those whose forms it looks like, the likeliest first."""
    if name := _in_address(report):
        yield name
    text = report.posts[0][:300_000]
    marks = {
        subject.name: sum(bool(re.search(mark, text, re.I | re.M)) for mark in subject.form_marks)
        for subject in SUBJECTS.values()
    }
    yield from sorted((name for name in marks if marks[name]), key=lambda name: -marks[name])


def _in_address(report: Report) -> str | None:
    found = re.match(r"https://github\.com/[\w-]+/([\w.-]+)/", report.source or "")
    return PACKAGE_NAMES.get(found[1].lower()) if found else None


def _may_use_tensorflow(reproducer: Reproducer, report: str) -> bool:
    modules = reproducer.all_modules
    strings = (n.value for n in find_all(ast.Constant, *reproducer.nodes) if isinstance(n.value, str))
    # A string can be the code of a child process, or a name for importlib.
    loads = modules & {"subprocess", "importlib", "os", "runpy"} or re.search(
        r"\b(?:__import__|exec|importorskip)\(", reproducer.body
    )
    if any(map(_NAMES_TENSORFLOW.search, (*modules, *(strings if loads else ())))):
        return True
    return bool(third_party(modules) - INDEPENDENT) and bool(_NAMES_TENSORFLOW.search(report))

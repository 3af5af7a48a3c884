"""Decides which package a report is about, and on which back end it ran Keras."""

import ast
import re
from collections.abc import Iterator, Mapping

from farm.model.source import find_all
from farm.subjects import SUBJECTS, subject_named
from farm.subjects.keras import BACK_ENDS
from farm.subjects.packages import INDEPENDENT, PACKAGE_NAMES
from farm.triage.reading.names import IMPORTS, module_of, third_party
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.requirements import ReportedRequirements, distribution_of
from farm.triage.reading.versions import packages_in
from farm.triage.reading.wording import affected

_TENSORFLOW_NAMES = frozenset(
    ("tensorflow", "keras", "tf_keras", "tf", "tnp", "layers", "Sequential", "Dense", "Input", "K")
)
_NAMES_TENSORFLOW = re.compile(r"(?i)tensor ?flow|keras|\btf(?:\b|[_\d])|\btf(?:lite|p|ds|x)\b")
_HELPERS = ("numpy", "pytest", "hypothesis", "matplotlib", "tqdm", "psutil")  # reports are rarely about these
_BUILT_ON = {"torchvision": "torch", "torchaudio": "torch", "flax": "jax", "optax": "jax", "jaxlib": "jax"}
_FRAME = re.compile(r"(?:site|dist)-packages[\\/]+(\w+)[\\/]")
_BACK_END = rf"\b(?:py)?({'|'.join(BACK_ENDS)}|tf)\b"
BACK_END_IN_CODE = re.compile(
    rf"""(?m)^[^#\n]{{0,100}}(?:KERAS_BACKEND['"]\]? ?[=,]|set_backend\() ?['"]{_BACK_END}"""
)
_BACK_END_IN_WORDS = re.compile(
    rf"(?i)back[ -]?end\W{{1,8}}(?:(?:is|to|set to)\W{{1,3}})?{_BACK_END}"
    rf"|{_BACK_END}\W{{1,3}}(?:as (?:the |a |my )?)?(?:keras )?back[ -]?end"
)


def subject_names(report: Report, asked: str | None) -> frozenset[str]:
    """The modules and names by which a script is seen to use the package that the report may be about."""
    stated = asked or next(_stated(report), None)
    if not stated and _NAMES_TENSORFLOW.search(f"{report.title}\n{report.posts[0]}"):
        stated = "tensorflow"
    if stated in ("tensorflow", "keras"):
        return _TENSORFLOW_NAMES
    subjects = [subject_named(stated)] if stated else SUBJECTS.values()
    modules = {subject.modules[0] for subject in subjects}
    names = {name for name, line in IMPORTS.items() if module_of(line) in modules}
    return frozenset(modules | names)


def package_of(
    report: Report,
    text: str,
    reproducer: Reproducer,
    requirements: ReportedRequirements,
    back_end: str | None,
) -> str | None:
    """The first that the script may use of those that the address, the form and the traceback name.

    `back_end` is that of Keras, if the script uses Keras. None is the answer for an unknown package.
    """
    if back_end not in (None, "tensorflow"):
        # Then the dump of versions and the traceback show the back end too, whatever the report is about.
        return back_end if _in_address(report) == back_end else "keras"
    modules = third_party(reproducer.all_modules)
    imported = {module: distribution_of(_BUILT_ON.get(module, module), requirements) for module in modules}
    uses_tensorflow = _may_use_tensorflow(reproducer, text)
    for name in _stated(report):
        if name in ("tensorflow", "keras"):
            if uses_tensorflow:
                return "tensorflow"
        elif name in imported.values() or (modules - INDEPENDENT and not uses_tensorflow):
            return name
    if not (uses_tensorflow and "tensorflow" in packages_in(text)):
        for module in _FRAME.findall(text)[:100]:
            if module in ("tensorflow", "keras") and uses_tensorflow:
                break
            if imported.get(module):
                return imported[module]
    if uses_tensorflow:
        return "tensorflow"
    if not imported or None in imported.values():
        return None  # the report may be about the unknown module, and anyone can register its name

    def weight(module: str) -> tuple[bool, int]:
        return module not in _HELPERS, sum(map(text.lower().count, {module.lower(), str(imported[module])}))

    return imported[max(sorted(imported), key=weight)]


def back_end_of(reproducer: Reproducer, variables: Mapping[str, str], text: str) -> str | None:
    """None if the script does not use Keras. `variables` are those that the report's commands set."""
    if "keras" not in reproducer.modules and not any("keras" in line for line in reproducer.imports):
        return None
    named = [*reversed(BACK_END_IN_CODE.findall(reproducer.body)), variables.get("KERAS_BACKEND")]
    if not re.search(r"\b(?:tf|tensorflow)(?:\.| import )keras", reproducer.body):
        named += re.findall(rf"keras[\\/]src[\\/]backend[\\/]{_BACK_END}", text)
        lines = re.sub(r"(?i)(back ?end[*:]{0,3})\n\s*", r"\1: ", text).split("\n")  # a form's field
        clauses = (clause for line in lines if "end" in line.lower() for clause in affected(line[:400]))
        named += [
            (found[1] or found[2]).lower() for found in map(_BACK_END_IN_WORDS.search, clauses) if found
        ]
    chosen = next(filter(None, named), None)
    return chosen if chosen in BACK_ENDS else "tensorflow"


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

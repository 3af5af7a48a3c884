"""Decides which package a report is about."""

import re

from farm.importer.names import IMPORTS
from farm.importer.report import Report
from farm.subjects import SUBJECTS, subject_named

_TENSORFLOW_NAMES = frozenset(
    ("tensorflow", "keras", "tf_keras", "tf", "tnp", "layers", "Sequential", "Dense", "Input", "K")
)
NAMES_TENSORFLOW = re.compile(r"(?i)tensor ?flow|keras|\btf(?:\b|[_\d])|\btf(?:lite|p|ds|x)\b")


def subject_names(report: Report, asked: str | None) -> frozenset[str]:
    """The modules and names by which a script is seen to use the package that the report may be about."""
    if asked in ("tensorflow", "keras") or (not asked and any(map(NAMES_TENSORFLOW.search, report.posts))):
        return _TENSORFLOW_NAMES
    subjects = [subject_named(asked)] if asked else SUBJECTS.values()
    modules = {subject.modules[0] for subject in subjects}
    names = {name for name, line in IMPORTS.items() if line.split()[1].partition(".")[0] in modules}
    return frozenset(modules | names)

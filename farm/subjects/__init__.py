"""What is particular to each package under test."""

from farm.subjects.subject import Subject
from farm.subjects.tensorflow import TENSORFLOW

SUBJECTS = {subject.name: subject for subject in (TENSORFLOW,)}
DEFAULT_SUBJECT = TENSORFLOW


def subject_named(name: str) -> Subject:
    """A package that is not in the table gets the defaults."""
    return SUBJECTS.get(name) or Subject(name, name, (name.replace("-", "_"),))

"""What is particular to each package under test. A new subject is one file here and one row of `SUBJECTS`."""

import regex

from farm.subjects import jax, keras, numpy, pandas, scikit_learn, tensorflow, torch
from farm.subjects.dependencies import ALL_DEPENDENCIES
from farm.subjects.subject import Subject

SUBJECTS = {
    subject.name: subject
    for subject in (
        tensorflow.TENSORFLOW,
        keras.KERAS,
        jax.JAX,
        torch.TORCH,
        numpy.NUMPY,
        scikit_learn.SCIKIT_LEARN,
        pandas.PANDAS,
    )
}
DEFAULT_SUBJECT = tensorflow.TENSORFLOW


def subject_named(name: str) -> Subject:
    """A package that is not in the table gets the defaults."""
    if name == ALL_DEPENDENCIES.name:
        return ALL_DEPENDENCIES
    return SUBJECTS.get(name) or Subject(name, name, (name.replace("-", "_"),))


def short_names() -> dict[str, str]:
    """From a subject's own selector, such as `tf`, to its name."""
    return {each.selector: each.name for each in SUBJECTS.values() if each.selector != Subject.selector}


def combined(field: str) -> regex.Pattern[str]:
    """One expression that matches any subject's patterns in this field. With `(?|`, they share groups.

    Use `finditer` on it. `findall` gives tuples as soon as two of the patterns have a group.
    """
    patterns = [pattern for subject in SUBJECTS.values() for pattern in getattr(subject, field)]
    return regex.compile(f"(?|{'|'.join(patterns)})")


# A script can use one subject while another is under test, so these apply to the output of every run.
LOG_LINE = combined("log_lines")
PROGRESS_LINE = combined("progress_lines")
ERROR_WRAPPING = combined("error_wrappings")
ERROR_PREAMBLE = combined("error_preambles")
ERROR_LABEL = combined("error_labels")
OP_IN_ERROR = combined("ops_in_errors")
UNKNOWN_NAMES = tuple(pattern for subject in SUBJECTS.values() for pattern in subject.unknown_names)

"""The words that every kind of answer shares."""

from farm.subjects import subject_named

# The verdicts of a script that really ran, and the verb for each.
RAN = {"pass": "passes", "fail": "fails", "other": "fails differently"}
_AXES = {"python": "Python", "cuda": "CUDA", "cudnn": "cuDNN", "date": "dependencies as of"}


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def axis_name(axis: str) -> str:
    return _AXES.get(axis) or subject_named(axis).title


def axis_title(axis: str) -> str:
    return capital(axis_name(axis)) if axis == "date" else axis_name(axis)


def on_axis(version: str, axis: str, package: str) -> str:
    """Such as "Python 3.9". A version of the package under test needs no name."""
    return version if axis == package else f"{axis_name(axis)} {version}"


def reduction_notice(reduction: str) -> str:
    return f"With no GPU, a reduced test ran instead: {reduction.rstrip('.')}."

"""One order for everything that can be on an axis: versions and ISO dates."""

from collections.abc import Iterable
from functools import cache

from packaging.version import InvalidVersion, Version

_ZERO = Version("0")
OLDEST, NEWEST = "oldest", "newest"  # of the dependencies that a project allows


@cache
def version_key(value: str) -> tuple[Version, str]:
    """Sorts 2.9 before 2.10. Anything else, such as a date, sorts as text before all versions."""
    try:
        return Version(value), value
    except InvalidVersion:
        return _ZERO, "" if value == OLDEST else value


def normal_version(text: str | None) -> str | None:
    """The standard way to write a version. None if the text is not a version."""
    try:
        return str(Version(text or ""))
    except InvalidVersion:
        return None


def in_order(values: Iterable[str]) -> list[str]:
    return sorted(set(values), key=version_key)


def minor_of(version: str) -> str:
    """`2.16` for `2.16.2`."""
    parsed = Version(version)
    return f"{parsed.major}.{parsed.minor}"


def is_nightly(version: str) -> bool:
    return version_key(version)[0].is_devrelease


def same_release(one: str, other: str) -> bool:
    """Compare only the first three numbers: a module and its wheel often write the rest differently."""
    ours, theirs = ((*version_key(each)[0].release, 0, 0)[:3] for each in (one, other))
    return ours == theirs or (0, 0, 0) in (ours, theirs)

"""Which Python a release runs on."""

import re

from farm.catalog.index import Release

# The supervisor needs 3.7. By these dates, a pure-Python release prefers a Python that existed in its time.
_RELEASED = {
    "3.7": "2018-06-27",
    "3.8": "2019-10-14",
    "3.9": "2020-10-05",
    "3.10": "2021-10-04",
    "3.11": "2022-10-24",
    "3.12": "2023-10-02",
    "3.13": "2024-10-07",
    "3.14": "2025-10-07",
    "3.15": "2026-10-01",
}
PYTHONS = tuple(_RELEASED)
# A release gets the first of these that it supports. In this order, Python seldom changes between releases.
_PREFERRED = ("3.11", "3.9", "3.8", "3.7")


def pythons_for(release: Release) -> list[str]:
    """The Pythons that a release has wheels for, its own first."""
    # If it has only source, the resolver will say what it accepts.
    supported = [python for python in PYTHONS if release.wheel(python) or not release.has_wheel]
    compiled = any(re.search(r"-cp3\d+-cp3", upload.filename) for upload in release.uploads)

    def preference(python: str) -> int:
        if not compiled and _RELEASED[python] > (release.date or "9999"):
            return len(_PREFERRED) + 1
        return (*_PREFERRED, python).index(python)

    return sorted(supported, key=preference)

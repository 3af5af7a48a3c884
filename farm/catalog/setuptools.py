"""The setuptools that users have without asking for it.

Up to Python 3.11, `venv` and conda put it into every environment. So many packages import it, or its
`pkg_resources`, and do not declare it.
"""

from packaging.version import Version

from farm.catalog.index import PYTHON_RELEASED, Index
from farm.model.cell import File

_FIRST_PYTHON_WITHOUT = Version("3.12")
# No `venv` supplies this one or a later one. They warn about `pkg_resources`, and from 82 they lack it.
_TOO_NEW = Version("80")


def supplied_setuptools(index: Index, python: str, cutoff: str | None) -> File | None:
    """The newest one at the cut-off. None if this Python comes without one, or the index has none."""
    if Version(python) >= _FIRST_PYTHON_WITHOUT:
        return None
    wheels = [
        (release.version, wheel)
        for release in index.releases("setuptools")
        if release.final and Version(release.version) < _TOO_NEW and (wheel := release.wheel(python))
    ]
    if not wheels:
        return None
    if cutoff:
        time = max(cutoff, PYTHON_RELEASED[python])  # one that is older than the Python may not run on it
        wheels = [(version, wheel) for version, wheel in wheels if (wheel.time or "") <= time] or wheels[:1]
    version, wheel = wheels[-1]
    return wheel.as_file("setuptools", version, "dependency")

"""A remedy in plain words."""

import shlex

from farm.model.remedy import Remedy
from farm.model.units import listing
from farm.report.words import axis_name

_PURPOSES = {
    "fix": "To get the fix",
    "avoid": "To avoid it",
    "earlier values": "To keep the earlier values",
    "usual values": "To get the usual values",
}


def remedy_in_words(remedy: Remedy | None) -> str:
    if remedy is None:
        return ""
    if remedy.failure:
        return f"farm has no remedy: {remedy.failure.rstrip('.')}."
    python = f", use Python {remedy.python}" if remedy.needs_that_python else ""
    command = f": `{shlex.join(['pip', 'install', *remedy.install])}`" if remedy.install else ""
    installed = listing([f"{axis_name(name)} {version}" for name, version in remedy.installed], 6)
    checked = f"Checked on {remedy.day}, when that gave {installed} on Python {remedy.python}."
    return f"{_PURPOSES[remedy.purpose]}{python}{command}. {checked}"

"""Sizes, durations, counts and lists as people type and read them."""

import re
from collections.abc import Sequence

from farm.model.errors import InputError

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
MAX_SIZE = 1 << 50  # 1024 TiB
MIN_SECONDS, MAX_SECONDS = 0.001, 7 * 24 * 3600

_AMOUNT = r"(\d+(?:\.\d*)?|\.\d+)\s*"
_SIZE = re.compile(_AMOUNT + r"(?:([kmgt])(?:i?b|i)?|b|bytes)?", re.IGNORECASE | re.ASCII)
_DURATION = re.compile(
    _AMOUNT + r"(ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)?", re.IGNORECASE | re.ASCII
)


def parse_size(value: object) -> int:
    """Bytes. As in Docker, `2g`, `2GB` and `2 GiB` all mean 2 x 1024^3."""
    found = _SIZE.fullmatch(" ".join(str(value).split()))
    if not found:
        raise InputError(f"{value!r} is not a size", "write it like 512MiB or 2GiB")
    amount = float(found[1]) * 1024 ** (" kmgt".index((found[2] or " ").lower()))
    if amount > MAX_SIZE:
        raise InputError(f"{value!r} is too large", "give 1024TiB or less")
    size = int(amount)
    if size < KIB:
        raise InputError(f"{value!r} is only {size} bytes", "give a unit, as in 512MiB or 2GiB")
    return size


def parse_duration(value: object) -> float:
    """Seconds, which is also the unit of a bare number."""
    found = _DURATION.fullmatch(" ".join(str(value).split()))
    if not found or not float(found[1]):
        raise InputError(f"{value!r} is not a duration above zero", "write it like 90s or 5m")
    unit = (found[2] or "s").lower()
    seconds = float(found[1]) * (0.001 if unit == "ms" else {"s": 1, "m": 60, "h": 3600}[unit[0]])
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise InputError(f"{value!r} is out of range", "give a duration from 1ms to 168h, which is 7 days")
    return seconds


def format_size(size: float) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            amount = size / unit
            return f"{round(amount, 1 if amount < 100 else 0):g} {name}"
    return f"{size:.0f} B"


def factor(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.{1 if ratio >= 2 else 2}f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int = 6) -> str:
    """Such as "a, b and c", or "a, b and 4 more"."""
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

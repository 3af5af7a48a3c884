"""Compares numbers, and the arrays that a script saved, within a tolerance."""

from dataclasses import replace

import numpy as np

from farm.model.values import Distance, Tolerance
from farm.oracles.values.arrays import Array

# Beside larger numbers, a number near 0 is mostly their rounding error. These are parts of the largest one.
_UP_TO_ONE = 1e-8
_ABOVE_ONE = 1e-12  # less, so that a count of 1e9 does not hide a change from 1.0 to 5.0
SINGLE_PRECISION = 2.4e-7  # two steps of a float32


def atol_in_an_array(numbers: Array, tolerance: Tolerance, precision: float = 0) -> float:
    if not tolerance.scales:
        return tolerance.atol
    largest = _largest_finite(np.abs(numbers)) or 0
    return max(tolerance.atol, _UP_TO_ONE * min(largest, 1), max(_ABOVE_ONE, precision) * largest)


def are_other_dates(before: Array, after: Array) -> Array:
    """As seconds or milliseconds since 1970, a date is so large that `rtol` would allow for hours."""
    found = np.zeros(before.shape, bool)
    if before.dtype == after.dtype == np.float64:
        for unit in (1, 1000):
            with np.errstate(all="ignore"):
                moved = np.round(np.abs(after - before) / unit, 3)
                found |= (before > 1e8 * unit) & (before < 4e9 * unit) & (moved > 0) & (moved % 60 == 0)
    return found


def compare_arrays(name: str, before: Array | None, after: Array | None, tolerance: Tolerance) -> Distance:
    other_kind = Distance(name, text=True, before=_kind_of(before), after=_kind_of(after))
    if before is None or after is None or before.shape != after.shape:
        return other_kind
    if before.dtype.kind not in "biufc" or after.dtype.kind not in "biufc":
        if before.dtype == after.dtype and before.tobytes() == after.tobytes():
            return Distance(name)
        return replace(other_kind, after=f"{other_kind.after}, with other content")

    precision = SINGLE_PRECISION if before.dtype.name in ("float16", "float32", "complex64") else 0
    atol = atol_in_an_array(before, tolerance, precision)
    distance, outside = measure(name, before.ravel(), after.ravel(), tolerance.rtol, atol)
    if tolerance.exact_integers and before.dtype.kind in "biu" and after.dtype.kind in "biu":
        outside = (before != after).ravel()
    elif tolerance.exact_integers:
        outside |= are_other_dates(before.ravel(), after.ravel())
    distance = replace(distance, numbers=int(outside.sum()), text=before.dtype != after.dtype)
    if distance.numbers:
        index = tuple(map(int, np.unravel_index(outside.argmax(), before.shape)))
        place = f"{list(index)} = " if index else ""
        return replace(distance, before=f"{place}{before[index]!s}", after=f"{place}{after[index]!s}")
    return replace(distance, before=other_kind.before, after=other_kind.after) if distance.text else distance


def _kind_of(array: Array | None) -> str:
    return "(not saved)" if array is None else f"{array.dtype} of shape {array.shape}"


def measure(
    name: str, before: Array, after: Array, rtol: float, atol: float | Array
) -> tuple[Distance, Array]:
    """Also returns which numbers are not within the tolerance. NaN equals NaN, and an infinity itself."""
    wide = np.result_type(before.dtype, after.dtype, np.float64)
    before, after = before.astype(wide), after.astype(wide)
    with np.errstate(all="ignore"):
        outside = ~np.isclose(after, before, rtol, atol, equal_nan=True)
        gap, size = np.abs(after - before), np.abs(before)
        allowed = atol + rtol * size
        max_abs, max_rel, tolerances = (
            _largest_finite(each) for each in (gap, np.where(gap == 0, 0, gap / size), gap / allowed)
        )
    not_finite = int((outside & ~np.isfinite(gap)).sum())
    distance = Distance(name, max_abs=max_abs, max_rel=max_rel, tolerances=tolerances, not_finite=not_finite)
    return distance, outside


def _largest_finite(sizes: Array) -> float | None:
    finite = sizes[np.isfinite(sizes)]
    return float(finite.max()) if finite.size else None

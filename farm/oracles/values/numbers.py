"""Reads the arrays that a script saved, and compares arrays and numbers within a tolerance."""

import io
from dataclasses import replace
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from farm.model.errors import Untestable
from farm.model.values import Distance, Tolerance

Array = NDArray[Any]
# Beside larger numbers, a number near 0 is mostly their rounding error. These are parts of the largest one.
_UP_TO_ONE = 1e-8
_ABOVE_ONE = 1e-12  # less, so that a count of 1e9 does not hide a change from 1.0 to 5.0
_SINGLE_PRECISION = 2.4e-7  # two steps of a float32


def arrays_in(name: str, content: bytes) -> dict[str, Array]:
    """Each field of a record array is an array of its own, so that its numbers get the tolerance."""
    file = io.BytesIO(content)
    try:  # `np.load` is not used, because it reserves as much memory as the file's header asks for
        is_first_format = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_format else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if dtype.hasobject:
            raise Untestable("it holds Python objects, which farm never unpickles. Save an array of numbers")
        flat = np.frombuffer(content, dtype, offset=file.tell())
        array = flat.reshape(shape, order="F" if is_fortran else "C")
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError, EOFError) as error:
        raise Untestable(f"it cannot be read as NumPy's format ({error})") from None
    return {f"{name}:{field}": array[field] for field in array.dtype.names or ()} or {name: array}


def atol_in_an_array(numbers: ArrayLike, tolerance: Tolerance, *, is_single: bool = False) -> float:
    """`is_single` says that the numbers have the precision of a float32, or less."""
    if not tolerance.scales:
        return tolerance.atol
    largest = _largest_finite(np.abs(numbers)) or 0
    part = _SINGLE_PRECISION if is_single else _ABOVE_ONE
    return max(tolerance.atol, _UP_TO_ONE * min(largest, 1), part * largest)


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

    is_single = before.dtype.name in ("float16", "float32", "complex64")
    atol = atol_in_an_array(before, tolerance, is_single=is_single)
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
    """The distance, and which numbers are outside the tolerance. NaN equals NaN, and inf equals inf."""
    wide = np.result_type(before.dtype, after.dtype, np.float64)
    before, after = before.astype(wide), after.astype(wide)
    with np.errstate(all="ignore"):
        outside = ~np.isclose(after, before, rtol, atol, equal_nan=True)
        gap, size = np.abs(after - before), np.abs(before)
        distance = Distance(
            name,
            max_abs=_largest_finite(gap),
            max_rel=_largest_finite(np.where(gap == 0, 0, gap / size)),
            tolerances=_largest_finite(gap / (atol + rtol * size)),
            not_finite=int((outside & ~np.isfinite(gap)).sum()),
        )
    return distance, outside


def _largest_finite(sizes: Array) -> float | None:
    finite = sizes[np.isfinite(sizes)]
    return float(finite.max()) if finite.size else None

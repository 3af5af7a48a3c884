"""Compares files whose format farm does not know. Their bytes get no tolerance."""

import re
from itertools import product

import numpy as np

from farm.model.units import count
from farm.model.values import Distance
from farm.oracles.values.clock import without_the_present
from farm.oracles.values.names import without_names
from farm.oracles.values.reading import Values
from farm.oracles.values.spelling import VersionStamps, without_farms_paths

_TEXT = re.compile(r"[ -~]{8,}")
_LENGTH = re.compile(r"[\x01-\x1f](\x00{0,7}[ -~]{0,30}<version>)")  # formats store a text after its length
_SCHEMA_IN_BASE64 = re.compile(r"(?s)(ARROW:schema).{1,4}[A-Za-z0-9+/=]+")  # Parquet repeats its stamps there
_PACKED_TIMES = (("f8", 1), ("u4", 1), ("u8", 1e3), ("u8", 1e6), ("u8", 1e9))  # a type, and units in a second
_MOST_SEARCHED = 1 << 20  # bytes. In more, some number would look like the present time by chance


def compare_bytes(name: str, before: Values, after: Values, versions: VersionStamps) -> tuple[Distance, bool]:
    """The distance between two files, and whether a version stamp was left out."""
    if before.binary[name] == after.binary[name]:
        return Distance(name), False
    texts = _without_noise(name, before), _without_noise(name, after)
    old, new = versions.left_out(*texts)
    has_versions = (old, new) != texts
    if has_versions:
        old, new = (_SCHEMA_IN_BASE64.sub(r"\1", _LENGTH.sub(r"\1", text)) for text in (old, new))
    if old == new:
        return Distance(name), has_versions
    shorter = min(len(old), len(new))
    first, second = (np.frombuffer(text[:shorter].encode("latin-1"), np.uint8) for text in (old, new))
    start = int(np.append(first != second, True).argmax())
    sizes = [count(len(side.binary[name]), "byte") for side in (before, after)]
    after_shows = f"{sizes[1]}, which differ from about byte {start} on"
    return Distance(name, text=True, before=sizes[0], after=after_shows), has_versions


def may_be_rounding(before: bytes, after: bytes, rtol: float) -> bool:
    """Whether both read as floats of usual sizes, which agree. The bytes alone cannot say that they are."""
    for dtype in (np.dtype("<f8"), np.dtype("<f4")):
        if len(before) == len(after) and not len(before) % dtype.itemsize:
            old, new = (np.frombuffer(side, dtype) for side in (before, after))
            with np.errstate(all="ignore"):
                sizes = np.abs(old[old != 0])
                if np.all((sizes > 1e-30) & (sizes < 1e15)) and np.allclose(new, old, rtol, 0):
                    return not before.isascii()
    return False


def _without_noise(name: str, values: Values) -> str:
    """The file without its paths, generated names and times, as text with one character for each byte."""
    runs = [run for run in (values, *values.others) if name in run.binary][:2]
    texts = [_without_packed_times(run.binary[name], run).decode("latin-1") for run in runs]
    strings = [_TEXT.findall(text) for text in texts]
    steady = strings[0]
    if len({len(each) for each in strings}) == 1:
        steady = [without_names(alike, values.code)[0] for alike in zip(*strings, strict=True)]
    cleaned = (without_the_present(values.timed(without_farms_paths(text))) for text in steady)
    return _TEXT.sub(lambda _: next(cleaned), texts[0])


def _without_packed_times(content: bytes, run: Values) -> bytes:
    """Puts zeros in place of each binary number that could be the time of the run."""
    if len(content) > _MOST_SEARCHED or not run.started:
        return content
    masked = bytearray(content)
    first, last = run.timed("").window
    for (kind, unit), order in product(_PACKED_TIMES, "<>"):
        dtype = np.dtype(order + kind)
        size = dtype.itemsize
        if len(content) >= size:
            numbers = np.ndarray(len(content) - size + 1, dtype, content, strides=(1,))
            with np.errstate(invalid="ignore"):
                for place in np.flatnonzero((numbers >= first * unit) & (numbers <= last * unit)):
                    masked[place : place + size] = bytes(size)
    return bytes(masked)

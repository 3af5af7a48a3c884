"""The arrays in the .npy and .npz files that a script saved. They are never unpickled."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from farm.model.errors import Untestable
from farm.model.run import MAX_SAVED
from farm.model.units import format_size

Array = NDArray[Any]
_DAMAGED = (
    *(ValueError, TypeError, OverflowError, SyntaxError, TokenError),  # from a header
    *(OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error),
)


def arrays_in(files: Mapping[str, bytes]) -> dict[str, Array]:
    """By name, such as `out.npy` or `out.npz:weights`. Raises Untestable if one of them cannot be read."""
    arrays: dict[str, Array] = {}
    for name, content in sorted(files.items()):
        try:
            members = _members(name, content) if name.endswith(".npz") else {name: content}
            for member, data in members.items():
                arrays |= _fields(member, _array(member, data))
        except _DAMAGED as error:
            raise Untestable(f"{name} cannot be read as NumPy's format ({error})") from None
        if sum(array.nbytes for array in arrays.values()) > MAX_SAVED:
            raise _too_large(name)
    return arrays


def _too_large(name: str) -> Untestable:
    return Untestable(f"with {name}, the saved arrays are over {format_size(MAX_SAVED)}: save fewer values")


def _members(name: str, content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_SAVED:
            raise _too_large(name)
        members = {}
        for member in archive.infolist():
            # With another method, or with no size given, zipfile would unpack more than the size says.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("NumPy does not compress in this way")
            with archive.open(member) as file:
                members[f"{name}:{member.filename.removesuffix('.npy')}"] = file.read(member.file_size)
        return members


def _fields(name: str, array: Array) -> dict[str, Array]:
    """Each field of a record array is an array of its own, so that its numbers get the tolerance."""
    return {f"{name}:{field}": array[field] for field in array.dtype.names or ()} or {name: array}


def _array(name: str, content: bytes) -> Array:
    """`np.load` is not used, because it reserves as much memory as the file's header asks for."""
    file = io.BytesIO(content)
    is_first_format = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_format else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise Untestable(f"{name} holds Python objects, which farm never unpickles: save an array of numbers")
    flat = np.frombuffer(content, dtype, offset=file.tell())
    return flat.reshape(shape, order="F" if is_fortran else "C")

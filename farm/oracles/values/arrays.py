"""The arrays in NumPy's format that a script saved. They are never unpickled."""

import io
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from farm.model.errors import Untestable

Array = NDArray[Any]


def arrays_in(name: str, content: bytes) -> dict[str, Array]:
    """Each field of a record array is an array of its own, so that its numbers get the tolerance."""
    try:
        array = _array(content)
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError, EOFError) as error:
        raise Untestable(f"it cannot be read as NumPy's format ({error})") from None
    return {f"{name}:{field}": array[field] for field in array.dtype.names or ()} or {name: array}


def _array(content: bytes) -> Array:
    """`np.load` is not used, because it reserves as much memory as the file's header asks for."""
    file = io.BytesIO(content)
    is_first_format = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_format else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise Untestable("it holds Python objects, which farm never unpickles. Save an array of numbers")
    flat = np.frombuffer(content, dtype, offset=file.tell())
    return flat.reshape(shape, order="F" if is_fortran else "C")

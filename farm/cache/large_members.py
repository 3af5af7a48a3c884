"""Inflates a wheel's large members while it downloads, so that their packed bytes never reach the disk.

The saved wheel has a hole in place of each. Nothing here is trusted: the wheel's hash is checked afterwards,
and a member is used only if the wheel's own directory lists one with the same place and sizes.
"""

import os
import shutil
import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from isal import isal_zlib

LARGE = 1 << 20  # packed bytes
CHUNK = 1 << 18
_INFLATE_ERROR = cast("type[Exception]", isal_zlib.error)  # its stubs make it an instance
_HEADER = struct.Struct("<4s2xHH8xIIHH")
_SIGNATURE, _SIZES_FOLLOW, _SIZE_IS_ELSEWHERE = b"PK\3\4", 8, 0xFFFFFFFF


def inflated_path(wheel: Path, start: int, packed: int, size: int) -> Path:
    return _folder(wheel) / f"{start}-{packed}-{size}"


def _folder(wheel: Path) -> Path:
    return wheel.with_name(f"{wheel.name}.members")


def save_wheel(source: IO[bytes], path: Path) -> None:
    """Reads all of `source`. From the first header that does not give its sizes, it only copies."""
    shutil.rmtree(_folder(path), ignore_errors=True)  # what an earlier attempt left
    _folder(path).mkdir()
    with path.open("wb") as wheel:
        while wheel.write(header := source.read(_HEADER.size)) == _HEADER.size:
            signature, flags, method, packed, size, name, extra = _HEADER.unpack(header)
            if signature != _SIGNATURE or flags & _SIZES_FOLLOW or _SIZE_IS_ELSEWHERE in (packed, size):
                break
            wheel.write(source.read(name + extra))
            if method == zipfile.ZIP_DEFLATED and packed >= LARGE:
                _save_member(_chunks(source, packed), size, inflated_path(path, wheel.tell(), packed, size))
                wheel.seek(packed, os.SEEK_CUR)
            else:
                wheel.writelines(_chunks(source, packed))
        shutil.copyfileobj(source, wheel, CHUNK)


def _save_member(chunks: Iterator[bytes], size: int, path: Path) -> None:
    """A damaged member is left out. Only the hash can tell whether the wheel or the download is at fault."""
    with path.open("wb") as file:
        is_sound = inflate(chunks, size, file.write)
    if not is_sound:
        path.unlink()
    for _ in chunks:
        pass


def _chunks(source: IO[bytes], size: int) -> Iterator[bytes]:
    while size and (chunk := source.read(min(size, CHUNK))):
        size -= len(chunk)
        yield chunk


def inflate(chunks: Iterable[bytes], size: int, write: Callable[[bytes], object]) -> bool:
    """Whether they held exactly `size` bytes. ISA-L takes half of zlib's time."""
    inflater, written = isal_zlib.decompressobj(-15), 0
    try:
        for data in chunks:
            while not inflater.eof and (chunk := inflater.decompress(data, 8 * CHUNK)):
                write(chunk)
                written, data = written + len(chunk), inflater.unconsumed_tail
                if written > size:
                    return False
    except _INFLATE_ERROR:
        return False
    return written == size

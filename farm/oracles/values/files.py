"""The files that a script wrote, as text, arrays and bytes. Archives are opened, and no code is run."""

import bz2
import gzip
import hashlib
import io
import json
import lzma
import pickletools
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

from farm.model.errors import Untestable
from farm.model.run import MAX_SAVED, MAX_SAVED_FILES
from farm.model.units import MIB, format_size
from farm.oracles.values.authors import NOTED
from farm.oracles.values.numbers import Array, arrays_in

MOST_TEXT = 4 * MIB  # in one file. Reading its numbers takes about a hundred times that in memory
OTHER_FILES = f"{NOTED}others"  # describes the files that were removed, are not plain or are too large
_Stream = IO[bytes] | io.BufferedIOBase
_DEEPEST = 4  # archives in archives
_ARRAYS = (".npy", ".npz")
_TOO_LARGE = (
    f"the script's files are over {format_size(MAX_SAVED)} or {MAX_SAVED_FILES} files, before or after"
    " unpacking. Save fewer values"
)
_DAMAGED = (ValueError, OSError, EOFError, RuntimeError, struct.error)
_DAMAGED_ARCHIVE = (*_DAMAGED, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)
_CONTROL = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f]")
# A longer version stamp moves all that follows it in a PDF, and may break its line elsewhere.
_LAYOUT_OF_A_PDF = re.compile(rb"\d{10} \d{5} [nf]\s+|startxref\s+\d+|[ \n](?=/|>>)")
_NO_CONTENT = re.compile(r"PROTO|FRAME|MEMOIZE|\w*PUT|MARK|STOP")  # among a pickle's operations


@dataclass
class Files:
    """By name, such as `out.csv`, `out.npz:weights` or `model.zip:config.json`."""

    texts: dict[str, str] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    binary: dict[str, bytes] = field(default_factory=dict)
    # The reason, and a digest if there is one. Two files with equal digests need no comparison.
    unread: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    _room: int = MAX_SAVED  # for what is unpacked

    def add(self, name: str, content: bytes, depth: int = 0) -> None:
        try:
            if name.endswith(".npy") or content.startswith(b"\x93NUMPY"):
                self.arrays |= arrays_in(name.removesuffix(".npy") if depth else name, content)
            elif depth < _DEEPEST and (members := self._members(name, content)):
                for member, data in members.items():
                    self.add(member, data, depth + 1)
            else:
                self._add_plain(name, content)
        except Untestable as reason:
            self.add_unread(name, str(reason), hashlib.sha256(content).hexdigest())

    def add_unread(self, name: str, reason: str, digest: str) -> None:
        """An array that cannot be read is always a gap, even if its bytes do not change."""
        self.unread[name] = reason, None if name.endswith(_ARRAYS) else digest

    def _add_plain(self, name: str, content: bytes) -> None:
        if content.startswith(b"\x80") and content.endswith(b"."):
            with suppress(*_DAMAGED):
                content, blocks = _in_a_pickle(content)
                self.binary |= {f"{name}:{place}": block for place, block in enumerate(blocks)}
        elif content.startswith(b"%PDF-"):
            content = _LAYOUT_OF_A_PDF.sub(b"", content)
        try:
            text = content.decode()
        except UnicodeDecodeError:
            text = None
        if text is None or _CONTROL.search(text):
            self.binary[name] = content
        elif len(text) > MOST_TEXT:
            raise Untestable(f"it has over {format_size(MOST_TEXT)} of text. Write less, or use `np.save`")
        else:
            self.texts[name] = text

    def _members(self, name: str, content: bytes) -> dict[str, bytes]:
        """It is empty if the file is no archive. The times and the order of the members are no values."""
        try:
            return dict(self._unpacked(name, content))
        except _DAMAGED_ARCHIVE as error:
            raise Untestable(f"it cannot be read as an archive ({error})") from None

    def _unpacked(self, name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
        file = io.BytesIO(content)
        if content.startswith(b"PK\x03\x04") or name.endswith(".npz"):
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    if not member.is_dir():
                        yield f"{name}:{member.filename}", self._read(_opened(archive, member, content))
        elif content[257:262] == b"ustar":
            with tarfile.open(fileobj=file, mode="r:") as tar:
                for entry in tar:
                    if entry.isfile() and (inside := tar.extractfile(entry)):
                        yield f"{name}:{entry.name}", self._read(inside)
                    elif not entry.isdir():
                        yield f"{name}:{entry.name}", f"link {entry.linkname}".encode()
        elif content.startswith(b"\x1f\x8b\x08"):
            yield name, self._read(gzip.GzipFile(fileobj=file))
        elif re.match(rb"BZh\d1AY&SY", content):
            yield name, self._read(bz2.BZ2File(file))
        elif content.startswith(b"\xfd7zXZ\0"):
            yield name, self._read(lzma.LZMAFile(file))  # noqa: SIM115 (`_read` closes it)
        elif content.startswith(b"\x89PNG\r\n\x1a\n"):
            yield from self._parts_of_an_image(name, content)

    def _read(self, file: _Stream) -> bytes:
        with file:
            return self._counted(file.read(max(self._room, 0) + 1))

    def _counted(self, content: bytes) -> bytes:
        self._room -= max(len(content), 512)  # so that the number of members has a limit too
        if self._room < 0:
            raise Untestable(_TOO_LARGE)
        return content

    def _parts_of_an_image(self, name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
        """A PNG has a checksum after each part, which a version stamp would change."""
        parts: dict[bytes, list[bytes]] = {}
        place = 8
        while place < len(content):
            size, kind = struct.unpack_from(">I4s", content, place)
            parts.setdefault(kind, []).append(content[place + 8 : place + 8 + size])
            place += size + 12
        pixels = zlib.decompressobj().decompress(b"".join(parts.pop(b"IDAT", [])), max(self._room, 0) + 1)
        parts.pop(b"tIME", None)
        yield f"{name}:text", b"\n".join(parts.pop(b"tEXt", [])).replace(b"\0", b": ")
        settings = b"".join(kind + b"".join(data) for kind, data in parts.items())
        yield f"{name}:image", settings + self._counted(pixels)


def files_in(saved: Mapping[str, bytes]) -> Files:
    files = Files()
    for name, content in sorted(saved.items()):
        if not name.startswith(NOTED):
            files.add(name, content)
    for name, state in json.loads(saved.get(OTHER_FILES, b"{}")).items():
        kind, _, digest = state.partition(" ")
        if kind == "large":
            files.add_unread(name, _TOO_LARGE, digest)
        elif kind != "removed" and name.endswith(_ARRAYS):
            files.add_unread(name, f"{name} is a link or a special file. Save the array itself", digest)
        else:
            files.texts[name] = f"({state})"
    return files


def _opened(archive: zipfile.ZipFile, member: zipfile.ZipInfo, content: bytes) -> _Stream:
    """With bzip2 and LZMA, zipfile unpacks all that it has read at once, however large that is."""
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return archive.open(member)
    if member.compress_type != zipfile.ZIP_BZIP2:
        raise ValueError("farm does not unpack this kind of compression")
    start = member.header_offset + 30 + sum(struct.unpack_from("<HH", content, member.header_offset + 26))
    return bz2.BZ2File(io.BytesIO(content[start : start + member.compress_size]))


def _in_a_pickle(content: bytes) -> tuple[bytes, list[bytes]]:
    """What it holds as text, and its blocks of bytes. It is only read as a list of operations."""
    words, blocks, end = [], [], 0
    for operation, argument, place in pickletools.genops(content):
        end = (place or 0) + 1
        if isinstance(argument, bytes | bytearray):
            words.append("bytes")
            blocks.append(bytes(argument))
        elif operation.name.endswith("GET"):
            words.append(f"again_{argument}")
        elif not _NO_CONTENT.fullmatch(operation.name):
            words.append(operation.name.lower() if argument is None else ascii(argument))
    if end < len(content):
        raise ValueError("something follows the pickle")
    return " ".join(words).encode(), blocks

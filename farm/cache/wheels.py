"""Unpacking a wheel into a layer: `site/` for site-packages, and `prefix/` for the rest."""

import os
import re
import struct
import zipfile
from collections.abc import Callable
from importlib.metadata import Distribution
from pathlib import Path
from typing import cast

from isal import isal_zlib

from farm.model.errors import Untestable
from farm.system.control import Control

_SCHEMES = {
    "purelib": "site",
    "platlib": "site",
    "scripts": "prefix/bin",
    "headers": "prefix/include",
    "data": "prefix",
}
_INFLATE_ERROR = cast("type[Exception]", isal_zlib.error)  # its stubs make it an instance
_CHUNK = 1 << 18
_LAUNCHER = "#!/usr/bin/env python\nimport sys\nfrom {module} import {first}\nsys.exit({function}())\n"


def unpack_wheel(wheel: Path, target: Path, wanted: Callable[[str], bool], control: Control) -> None:
    """Unpack the members that are `wanted`. No code from the wheel runs, and it can make no links."""
    made: set[str] = set()
    try:
        with zipfile.ZipFile(wheel) as archive, wheel.open("rb", buffering=0) as raw:
            for member in archive.infolist():
                if member.is_dir() or member.filename.endswith(".pyc") or not wanted(member.filename):
                    continue
                path = f"{target}/{_destination(member.filename)}"
                if (folder := os.path.dirname(path)) not in made:
                    os.makedirs(folder, exist_ok=True)
                    made.add(folder)
                executable = member.external_attr >> 16 & 0o100 or ".data/scripts/" in member.filename
                with open(
                    os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o755 if executable else 0o644), "wb"
                ) as file:
                    _inflate(archive, raw.fileno(), member, file.write, control)
    except (zipfile.BadZipFile, _INFLATE_ERROR, NotADirectoryError, IsADirectoryError) as error:
        raise Untestable(f"cannot be installed: {wheel.name} is not a valid wheel ({error})") from None
    _write_launchers(target)


def _destination(member: str) -> str:
    parts = member.split("/")
    if not parts[0] or ".." in parts:
        raise zipfile.BadZipFile(f"{member} would be written outside its folder")
    if parts[0].endswith(".data") and len(parts) > 2 and parts[1] in _SCHEMES:
        return "/".join((_SCHEMES[parts[1]], *parts[2:]))
    return f"site/{member}"


def _inflate(
    archive: zipfile.ZipFile,
    raw: int,
    member: zipfile.ZipInfo,
    write: Callable[[bytes], object],
    control: Control,
) -> None:
    """ISA-L takes half of zlib's time. The wheel's hash is already checked, so its CRCs are not."""
    if member.compress_type != zipfile.ZIP_DEFLATED:
        with archive.open(member) as source:
            while chunk := source.read(_CHUNK):
                write(chunk)
        return
    start = member.header_offset + 30 + sum(struct.unpack("<HH", os.pread(raw, 4, member.header_offset + 26)))
    end, inflater, written = start + member.compress_size, isal_zlib.decompressobj(-15), 0
    for offset in range(start, end, _CHUNK):
        control.check()
        data = os.pread(raw, min(_CHUNK, end - offset), offset)
        while not inflater.eof and (chunk := inflater.decompress(data, 8 * _CHUNK)):
            write(chunk)
            written, data = written + len(chunk), inflater.unconsumed_tail
            if written > member.file_size:
                break
    if written != member.file_size:
        raise zipfile.BadZipFile(f"{member.filename} has the wrong size")


def _write_launchers(target: Path) -> None:
    for script in target.glob("prefix/bin/*"):
        if script.is_file() and (content := script.read_bytes()).startswith(b"#!python"):
            script.write_bytes(b"#!/usr/bin/env python" + content[8:])
    try:
        packages = map(Distribution.at, target.glob("site/*.dist-info"))
        commands = [one for each in packages for one in each.entry_points.select(group="console_scripts")]
    except (TypeError, ValueError, OSError):  # entry_points.txt is malformed
        return
    for command in commands:
        call = re.match(r"([\w.]+)\s*:\s*((\w+)[\w.]*)", command.value)
        if call and re.fullmatch(r"\w[\w.-]*", command.name):
            script = target / "prefix" / "bin" / command.name
            script.parent.mkdir(parents=True, exist_ok=True)
            script.write_text(_LAUNCHER.format(module=call[1], function=call[2], first=call[3]))
            script.chmod(0o755)

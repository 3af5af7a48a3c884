"""Finds the distribution that a file, a module or a warning of native code belongs to."""

from __future__ import annotations

import posix  # its functions have none of farm's hooks, and none of a script's mocks
import sys

from _farm_base import FOLDER, SETTINGS, STANDARD_LIBRARY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType

PYTHON = "python"
CHUNK = 1 << 20
MOST_SEARCHED = 64 << 20  # bytes of one native library

_packages: dict[str, str] = {}  # by folder


def chunks_of(path: str) -> Iterator[bytes]:
    """There are none if the file cannot be read."""
    try:
        file = posix.open(path, posix.O_RDONLY)
    except OSError:
        return
    try:
        yield from iter(lambda: posix.read(file, CHUNK), b"")
    finally:
        posix.close(file)


def content_of(path: str) -> bytes:
    return b"".join(chunks_of(path))


def package_of(filename: str) -> str:
    """It is "" for farm's own code, for generated code, and for Python's import system."""
    site, separator, path = filename.rpartition("-packages/")
    if filename.startswith(FOLDER) or "importlib._bootstrap" in filename:
        return ""
    if not separator:
        return PYTHON if filename.startswith((STANDARD_LIBRARY, "<frozen ")) else ""
    site += separator
    top = path.partition("/")[0]
    # Several distributions can share a folder that has no __init__.py.
    key = top if posix.access(f"{site}{top}/__init__.py", posix.F_OK) else path
    if key not in _packages:
        _packages[key] = distribution_with(site, path) or top.partition(".")[0]
    return _packages[key]


def distribution_with(site: str, path: str) -> str | None:
    entries = [each for each in posix.listdir(site) if each.endswith(".dist-info")]
    line = f"\n{path},".encode()
    for entry in sorted(entries, key=lambda each: not each.lower().startswith(path[:4].lower())):
        if line in b"\n" + content_of(f"{site}{entry}/RECORD"):
            return entry.partition("-")[0].lower().replace("_", "-").replace(".", "-")
    return None


def file_of(module: object) -> str:
    """It runs none of the code of a lazy module."""
    try:
        return str(object.__getattribute__(module, "__file__"))
    except AttributeError:
        return ""


def package_of_module(name: str) -> str:
    return package_of(file_of(sys.modules.get(name))) or PYTHON


def native_package(category: type, text: str, frame: FrameType, line: str) -> str:
    """Native code has no frame. So this goes by the class, the message and the `line` that made the call."""
    if package_of_module(category.__module__) != PYTHON:
        return package_of_module(category.__module__)
    files = [file_of(each) for each in list(sys.modules.values())]
    files = [each for each in files if each.endswith(".so") and "-packages/" in each]
    start = text[:32].encode(errors="replace")
    for file in () if SETTINGS["is_timed"] else files:
        if posix.stat(file).st_size < MOST_SEARCHED and any(start in each for each in chunks_of(file)):
            return package_of(file)
    native = set(map(package_of, files))
    words = "".join(each if each.isalnum() else " " for each in text.lower()).split()
    for word in words:
        if word in native:
            return word
    first = text.partition(".")[0]
    if PYTHON in words or (first in sys.modules and package_of_module(first) == PYTHON):
        return PYTHON
    for name in frame.f_code.co_names:
        value = frame.f_globals.get(name) if name in line else None
        if issubclass(type(value), type(sys)):
            package = package_of(file_of(value))
        else:
            package = package_of_module((value if issubclass(type(value), type) else type(value)).__module__)
        if package in native:
            return package
    return PYTHON

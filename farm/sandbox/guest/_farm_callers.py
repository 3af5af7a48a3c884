"""Whether the present call is made for the script's own code, or by a library for itself."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType

    from farm.sandbox.guest import _farm_failures as failures
else:
    import _farm_failures as failures

ABOVE = os.path.dirname(failures.FOLDER) + "/above/"  # what a project gets of the folders above it
OWN_FOLDERS = (failures.WORK + "/", ABOVE, failures.FOLDER + "/user/")  # a project is installed in the last
# These modules of the standard library only ask for what their caller asks for.
FOR_PATHS = {"os", "genericpath", "posixpath", "pathlib", "glob", "codecs", "contextlib"}
FOR_VARIABLES = {"os", "posixpath", "pathlib", "_collections_abc", "collections", "string"}
FOR_MODULES = {"importlib", "_frozen_importlib", "_frozen_importlib_external", "sitecustomize"}
PYTEST_HELPERS = ("importorskip", "delenv", "delitem")
MOST_FRAMES = 60
MOST_ITEMS = 100  # of a list that a library is given
HAS_VARARGS, HAS_KEYWORDS = 4, 8  # flags of a code object


def is_own(frame: FrameType) -> bool:
    filename = frame.f_code.co_filename
    if filename.startswith("<"):  # the script may start `python -c`
        return filename in ("<string>", "<stdin>") and frame.f_globals.get("__name__") == "__main__"
    return filename.startswith(OWN_FOLDERS) or not filename.startswith("/")


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def callers() -> Iterator[FrameType]:
    """The innermost first, without farm's own."""
    frame: FrameType | None = sys._getframe(1)
    for _ in range(MOST_FRAMES):
        if frame is None:
            return
        if not package_of(frame).startswith("_farm_"):
            yield frame
        frame = frame.f_back


def own_call_through(packages: set[str]) -> list[str] | None:
    """The functions between the script's own code and this call. None if one is not of these packages."""
    names: list[str] = []
    for frame in callers():
        if is_own(frame):
            return names
        if package_of(frame) not in packages and frame.f_code.co_name not in PYTEST_HELPERS:
            break
        names.append(frame.f_code.co_name)
    return None


def library_frames() -> list[FrameType] | None:
    """Those between the script's own code and this call. None if the script only imported the library."""
    frames: list[FrameType] = []
    for frame in callers():
        if is_own(frame):
            return frames
        if package_of(frame) in FOR_MODULES:
            break
        frames.append(frame)
    return None


def text_of(value: object) -> str:
    """The text of a path, or "". It runs none of the script's code, as `__fspath__` could."""
    if type(value) is bytes:
        return value.decode("utf-8", "surrogateescape")
    if type(value) is str or type(value).__module__.partition(".")[0] == "pathlib":
        return str(value)
    return value.path if type(value) is os.DirEntry else ""


def paths_given_to(frame: FrameType) -> Iterator[str]:
    """Each argument of the call that may be a path, and each such item of its lists."""
    code, variables = frame.f_code, frame.f_locals
    number = code.co_argcount + code.co_kwonlyargcount
    number += bool(code.co_flags & HAS_VARARGS) + bool(code.co_flags & HAS_KEYWORDS)
    values = [variables.get(name) for name in code.co_varnames[:number]]
    for value in values:
        if type(value) in (list, tuple, dict) and len(value) <= MOST_ITEMS and len(values) < 5 * MOST_ITEMS:  # type: ignore[arg-type]
            values.extend(value.values() if type(value) is dict else value)  # type: ignore[arg-type]
        elif 0 < len(text_of(value)) < 1000:
            yield text_of(value)

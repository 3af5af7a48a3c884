"""For a comparison of values: notes which text the script wrote itself, and which is a library's log.

Text that is not noted, such as what native code writes, is left for farm to judge by its form.
"""

from __future__ import annotations

import os
import sys
from posix import close, write  # a script may replace those of `os` with mocks
from posix import open as open_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

    from farm.sandbox.guest import _farm_failures as failures
    from farm.sandbox.guest import _farm_hooks as hooks
else:
    import _farm_failures as failures
    import _farm_hooks as hooks

MOST_BYTES = 4 << 20  # that one process notes in each file
# These libraries only pass on the text that their caller gives them.
WRITERS = ("loguru", "structlog", "click", "typer", "rich", "colorama")
_noted: dict[str, int] = {}


def note(name: str, text: str) -> None:
    """The file is opened each time, because a script may close descriptors and use their numbers again."""
    _noted[name] = _noted.get(name, 0) + len(text)
    if _noted[name] > MOST_BYTES:
        return
    try:
        file = open_file(f"{failures.FOLDER}/{name}.noted", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            write(file, text.encode("utf-8", "replace"))
        finally:
            close(file)
    except OSError:  # no descriptor or no space is left, which must not fail the script's own write
        pass


def callers() -> Iterator[str]:
    """The kind of each frame, from the innermost one to the first that is the script's."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        filename, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        is_standard = filename.startswith((failures.STANDARD_LIBRARY, "<")) and "-packages/" not in filename
        if failures.own_file(filename):
            yield "script that warns" if "warn" in frame.f_code.co_names else "script"
            return
        if filename.startswith("<frozen importlib"):
            yield "import"
        elif module in ("warnings", "_py_warnings"):
            yield "warning"
        elif module == "logging":
            yield "logging"
        elif not (is_standard or filename.startswith(failures.FOLDER)):
            passes_on = module.partition(".")[0] in WRITERS or module.endswith("logging")
            yield "writer" if passes_on else "library"
        frame = frame.f_back


def author_of(text: str, kinds: list[str]) -> str | None:
    """None for what a library prints in a call, which may be a result that the script asked for."""
    if "warning" in kinds:
        # A warning from native code has the script's frame directly above it, as the script's own has.
        is_own = kinds[-1] == "script that warns" and "library" not in kinds and "warn(" in text
        return "own" if is_own else "library"
    if "library" in kinds:
        return "library" if "import" in kinds else None
    return "own" if kinds and kinds[-1].startswith("script") else None


def watch_stream(stream: Any, name: str) -> None:
    def on_written(_: int, text: str) -> None:
        kinds = list(callers())
        author = None if "logging" in kinds else author_of(text, kinds)
        if author:
            note(name if author == "own" else author, text)

    hooks.after(stream, "write", on_written)


def watch_logging(logging: Any) -> None:
    def on_formatted(text: str, _: object, record: object = None) -> None:
        # With `stacklevel`, a library's record names the script as its source.
        is_own = failures.own_file(str(getattr(record, "pathname", ""))) and "library" not in callers()
        note("logged" if is_own else "library", f"{text}\n")

    def on_opened(_: object, handler: Any) -> None:
        note("log_files", f"{os.path.relpath(handler.baseFilename, failures.WORK)}\n")

    hooks.after(logging.Handler, "format", on_formatted)
    hooks.after(logging.FileHandler, "_open", on_opened)


def start() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name):
            watch_stream(getattr(sys, name), name)
    hooks.HOOKS["logging"] = watch_logging

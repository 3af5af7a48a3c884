"""For a comparison of values: notes which text the script wrote itself, and which is a library's log.

Text that is not noted, such as what native code writes, is left for farm to judge by its form.
"""

from __future__ import annotations

import os
import sys

from _farm_base import WORK, after, after_import, append, is_a_library, own_file, stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MOST_BYTES = 4 << 20  # that one process notes in each file
# These libraries only pass on the text that their caller gives them.
WRITERS = ("loguru", "structlog", "click", "typer", "rich", "colorama")
_noted: dict[str, int] = {}


def note(name: str, text: str) -> None:
    _noted[name] = _noted.get(name, 0) + len(text)
    if _noted[name] <= MOST_BYTES:
        append(name + ".noted", text.encode("utf-8", "replace"))


def callers() -> Iterator[str]:
    """The kind of each frame, from the innermost one to the first that is the script's."""
    for frame in stack():
        filename, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if own_file(filename):
            yield "script that warns" if "warn" in frame.f_code.co_names else "script"
            return
        if filename.startswith("<frozen importlib"):
            yield "import"
        elif module in ("warnings", "_py_warnings"):
            yield "warning"
        elif module == "logging":
            yield "logging"
        elif is_a_library(filename) and not filename.startswith("<"):
            passes_on = module.partition(".")[0] in WRITERS or module.endswith("logging")
            yield "writer" if passes_on else "library"


def author_of(text: str, kinds: list[str]) -> str | None:
    """The author is None for what a library prints in a call: the script may have asked for that result."""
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

    after(stream, "write", on_written)


def watch_logging(logging: Any) -> None:
    def on_formatted(text: str, _: object, record: object = None) -> None:
        # With `stacklevel`, a library's record names the script as its source.
        is_own = own_file(str(getattr(record, "pathname", ""))) and "library" not in callers()
        note("logged" if is_own else "library", f"{text}\n")

    def on_opened(_: object, handler: Any) -> None:
        note("log_files", f"{os.path.relpath(handler.baseFilename, WORK)}\n")

    after(logging.Handler, "format", on_formatted)
    after(logging.FileHandler, "_open", on_opened)


def start() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name):
            watch_stream(getattr(sys, name), name)
    after_import("logging", watch_logging)

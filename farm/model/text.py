"""Decoding of files that people saved, and of what scripts print."""

import codecs
import re

from farm.model.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)

# Colours, cursor moves, links and the backspaces of progress bars say nothing outside a terminal.
_DECORATION = re.compile(r"\x1b\[[0-9;:?]{0,40}[A-Za-z]|\x1b\]8;[^\x07\x1b]{0,2000}(?:\x07|\x1b\\)|\x08+")


def without_decoration(output: str) -> str:
    """A script's output as farm shows it, and so as a pattern must see it."""
    return _DECORATION.sub("", output).replace("\r\n", "\n").replace("\r", "\n")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Only the bytes that are not UTF-8, so that one of them cannot garble the rest of a file."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("farm-windows-1252", _as_windows_1252)


def decode(data: bytes, name: str) -> str:
    """The text of a file, with LF line ends, however an editor saved it. `name` is for messages."""
    try:
        text = data.decode(_encoding(data), "farm-windows-1252")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{name} is not text: save it as UTF-8")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:512]
    if start[1::2].count(0) > len(start) / 4:
        return "utf-16-le"
    if start[0::2].count(0) > len(start) / 4:
        return "utf-16-be"
    return "utf-8"

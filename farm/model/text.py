"""Decoding of files that people saved."""

import codecs

from farm.model.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes, name: str, fallback: str = "cp1252") -> str:
    """The text of a file, with LF line ends, however an editor saved it. `name` is for messages."""
    try:
        try:
            text = data.decode(_encoding(data))
        except UnicodeDecodeError:
            text = data.decode(fallback)
    except (UnicodeDecodeError, LookupError):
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

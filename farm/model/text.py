"""Decoding the files that people saved, and cleaning what programs print."""

import codecs
import json
import re

from farm.model.errors import InputError

# Colours, cursor moves, links and the backspaces of progress bars mean nothing outside a terminal.
# Each alternative starts with a plain character, so that the search can skip all others.
TERMINAL_CODE = re.compile(
    r"\x1b\[[0-9;:?]{0,40}[A-Za-z]|\x1b\]8;[^\x07\x1b]{0,2000}(?:\x07|\x1b\\)|\x1b\(B|\x08\x08*"
)
# A password may hold quotes. But a comma between two quotes ends the address, as in JSON.
CREDENTIALS = re.compile(r"""(?<=://)(?:(?!["'],["'])[^/\s])*@""")


def without_decoration(output: str, *, is_pasted: bool = False) -> str:
    """A script's output as farm shows it, and so as a pattern must see it."""
    if is_pasted:  # GitHub stores the escape character as U+FFFD
        output = re.sub(r"\ufffd(?=\[[0-9;:?]{0,40}[A-Za-z]|\(B)", "\x1b", output)
    return TERMINAL_CODE.sub("", output).replace("\r\n", "\n").replace("\r", "\n")


def without_credentials(text: str) -> str:
    """Removes the user and the password from each address."""
    return CREDENTIALS.sub("", text)


def last_line(complaint: str, otherwise: str = "no reason was given") -> str:
    """A tool ends its error output with the cause."""
    return complaint.strip().rpartition("\n")[2] or otherwise


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """The one fallback. It reads only the invalid bytes, so that they cannot spoil the rest of a file."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("farm-windows-1252", _as_windows_1252)


def decode(data: bytes, name: str) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with LF line ends. `name` is for messages."""
    try:
        text = data.decode(json.detect_encoding(data), "farm-windows-1252")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{name} is not text", "save it as UTF-8")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")

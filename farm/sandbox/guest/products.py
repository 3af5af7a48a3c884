"""A part of the supervisor: it collects the files that farm's own code wrote, such as a trace or a wheel."""

from __future__ import annotations

import binascii
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def collect(work: str, given: dict[str, str], suffix: str, most_bytes: int) -> dict[str, Any]:
    """The files with this suffix in farm's folder, in base64. Each is cut after `most_bytes`."""
    files: dict[str, str] = {}
    for entry in list(os.scandir(os.path.join(os.path.dirname(work), ".farm"))):
        if entry.name.endswith(suffix) and entry.is_file(follow_symlinks=False) and len(files) < 4:
            with open(entry.path, "rb") as file:
                files[entry.name] = binascii.b2a_base64(file.read(most_bytes), newline=False).decode()
    return {"files": files}

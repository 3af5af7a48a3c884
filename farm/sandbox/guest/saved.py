"""A part of the supervisor: it collects the .npy and .npz files in the folder of a script that has ended."""

from __future__ import annotations

import binascii
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def collect(folder: str, given: dict[str, str], most_bytes: int, most_files: int) -> dict[str, Any]:
    """The files in base64, or a problem and its file. A file that is as it was `given` is left out."""
    files: dict[str, str] = {}
    if os.path.islink(folder):
        return {"problem": "link", "name": "the script's folder"}
    try:
        for path in array_files(folder):
            name = os.path.relpath(path, folder)
            if os.path.islink(path) or not os.path.isfile(path):
                return {"problem": "link", "name": name}
            with open(path, "rb") as file:
                content = file.read(max(most_bytes, len(given.get(name, ""))) + 1)
            text = binascii.b2a_base64(content, newline=False).decode()
            if text == given.get(name):
                continue
            files[name] = text
            most_bytes -= len(content)
            if most_bytes < 0 or len(files) > most_files:
                return {"problem": "size", "name": name}
    except OSError as error:
        return {"problem": "unreadable", "name": os.path.relpath(error.filename or folder, folder)}
    return {"files": files}


def array_files(folder: str) -> list[str]:
    """Hidden folders are left out: the script's folder is also its home, where libraries keep caches."""
    found, folders = [], [folder]
    while folders:
        for entry in list(os.scandir(folders.pop())):
            if not entry.is_dir(follow_symlinks=False):
                found += [entry.path] if entry.name.endswith((".npy", ".npz")) else []
            elif not entry.name.startswith("."):
                folders.append(entry.path)
    return sorted(found)

"""A part of the supervisor: it collects the files that a script wrote in its folder, after it has ended."""

from __future__ import annotations

import binascii
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ARRAYS = (".npy", ".npz")
UNPACKED = 946684800  # the modification time of a project's own files


def collect(
    folder: str,
    given: dict[str, str],
    most_bytes: int,
    most_files: int,
    mounted: list[str],
    only_arrays: bool,
) -> dict[str, Any]:
    """The files in base64, or a problem and its file. A file that is as it was `given` is left out."""
    files: dict[str, str] = {}
    if os.path.islink(folder):
        return {"problem": "link", "name": "the script's folder"}
    try:
        for path in files_in(folder, [os.path.join(folder, name) for name in mounted]):
            name, is_plain = os.path.relpath(path, folder), os.path.isfile(path) and not os.path.islink(path)
            if os.lstat(path).st_mtime == UNPACKED:
                continue
            if not name.endswith(ARRAYS) and (only_arrays or not is_plain):
                continue
            if not is_plain:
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


def files_in(folder: str, left_out: list[str]) -> list[str]:
    """Hidden folders are left out: the script's folder is also its home, where libraries keep caches."""
    found, folders = [], [folder]
    while folders:
        for entry in list(os.scandir(folders.pop())):
            if entry.path in left_out:
                continue
            if not entry.is_dir(follow_symlinks=False):
                found.append(entry.path)
            elif not entry.name.startswith(".") and entry.name != "__pycache__":
                folders.append(entry.path)
    return sorted(found)

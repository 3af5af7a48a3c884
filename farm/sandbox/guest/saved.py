"""A part of the supervisor: it collects the files that a script wrote in its folder, after it has ended."""

from __future__ import annotations

import binascii
import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_NOTED = 8 << 20  # bytes
UNPACKED = 946684800  # the modification time of a project's own files


def collect(
    folder: str, given: dict[str, str], most_bytes: int, most_files: int, mounted: list[str]
) -> dict[str, Any]:
    """The plain files in base64, or a problem and its file. A file that is as it was `given` is left out."""
    files: dict[str, str] = {}
    if was_replaced(folder):
        return {"problem": "link", "name": "the script's folder"}
    try:
        for name, path in written_in(folder, given, mounted, []):
            if is_plain(path):
                most_bytes -= os.path.getsize(path)
                if most_bytes < 0 or len(files) == most_files:
                    return {"problem": "size", "name": name}
                files[name] = encoded(read(path))
    except OSError as error:
        return {"problem": "unreadable", "name": os.path.relpath(error.filename or folder, folder)}
    return {"files": files}


def collect_values(
    folder: str,
    given: dict[str, str],
    most_bytes: int,
    most_files: int,
    mounted: list[str],
    named: list[str],
    beside: list[str],
) -> dict[str, Any]:
    """As `collect`, with the notes of `_farm_authors`. `.farm/others` describes the files not sent."""
    if was_replaced(folder):
        return {"problem": "link", "name": "the script's folder"}
    files: dict[str, str] = {}
    others = {name: "removed" for name in given if name and not os.path.lexists(os.path.join(folder, name))}
    try:
        written = written_in(folder, given, mounted, named) + written_beside(folder, tuple(beside), named)
        for name, path in sorted(written, key=lambda each: os.lstat(each[1]).st_size):
            if os.path.islink(path):
                others[name] = "link " + os.readlink(path)
            elif not is_plain(path):
                others[name] = "special"
            elif os.path.getsize(path) > most_bytes or len(files) == most_files:
                others[name] = "large " + digest_of(path)
            else:
                most_bytes -= os.path.getsize(path)
                files[name] = encoded(read(path))
        for entry in list(os.scandir(os.path.join(os.path.dirname(folder), ".farm"))):
            if entry.name.endswith(".noted") and is_plain(entry.path):
                files[".farm/" + entry.name[: -len(".noted")]] = encoded(read(entry.path, MOST_NOTED))
    except OSError as error:
        return {"problem": "unreadable", "name": os.path.relpath(error.filename or folder, folder)}
    files[".farm/others"] = encoded(json.dumps(others, ensure_ascii=False).encode("utf-8", "replace"))
    return {"files": files}


def was_replaced(folder: str) -> bool:
    """farm itself makes it a link for a project that needs the folders above it."""
    above = os.path.join(os.path.realpath(os.path.dirname(folder)), "above", "")
    return os.path.islink(folder) and not os.path.realpath(folder).startswith(above)


def is_plain(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def read(path: str, most_bytes: int = -1) -> bytes:
    with open(path, "rb") as file:
        return file.read(most_bytes)


def encoded(content: bytes) -> str:
    return binascii.b2a_base64(content, newline=False).decode()


def digest_of(path: str) -> str:
    import hashlib

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


def written_in(
    folder: str, given: dict[str, str], mounted: list[str], named: list[str]
) -> list[tuple[str, str]]:
    """The name and the path of each file that is new or changed."""
    written = []
    for path in files_in(folder, [os.path.join(folder, name) for name in mounted], named):
        name = os.path.relpath(path, folder)
        is_as_given = (
            name in given and is_plain(path) and encoded(read(path, len(given[name]) + 1)) == given[name]
        )
        if not is_as_given and os.lstat(path).st_mtime != UNPACKED:
            written.append((name, path))
    return written


def written_beside(folder: str, starts: tuple[str, ...], named: list[str]) -> list[tuple[str, str]]:
    """The files in the temporary folder, under those of its entries whose names have one of these starts."""
    paths = []
    for entry in list(os.scandir(os.path.dirname(folder))):
        if entry.name.startswith(starts) and entry.name not in (os.path.basename(folder), ".farm", "above"):
            paths += files_in(entry.path, [], named) if entry.is_dir(follow_symlinks=False) else [entry.path]
    return [(os.path.relpath(path, folder), path) for path in sorted(paths)]


def files_in(folder: str, left_out: list[str], named: list[str]) -> list[str]:
    """Hidden folders are left out unless the script `named` them: libraries keep their caches there."""
    found, folders = [], [folder]
    while folders:
        for entry in list(os.scandir(folders.pop())):
            if entry.path in left_out:
                continue
            if not entry.is_dir(follow_symlinks=False):
                found.append(entry.path)
            elif entry.name in named or not (entry.name.startswith(".") or entry.name == "__pycache__"):
                folders.append(entry.path)
    return sorted(found)

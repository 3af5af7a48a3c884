"""A part of the supervisor: it brings data in before a script starts, and collects files after its end."""

from __future__ import annotations

import binascii
import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_NOTED = 8 << 20  # bytes
UNPACKED = 946684800  # the modification time of a project's own files


def link(scratch: str, links: dict[str, str]) -> None:
    for name, target in links.items():
        path = os.path.join(scratch, "work", name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(target, path)


def mirror(scratch: str, caches: str, into: str, most_copied: int) -> None:
    """Libraries write locks into their caches and unpack archives again, so only large files are links."""
    import shutil

    files = []
    for folder, folders, names in os.walk(caches):
        place = os.path.join(scratch, into, os.path.relpath(folder, caches))
        os.makedirs(place, exist_ok=True)
        for name in [*folders, *names]:
            source, target = os.path.join(folder, name), os.path.join(place, name)
            if os.path.islink(source):
                os.symlink(os.readlink(source), target)
            elif os.path.isfile(source):
                files.append((os.path.getsize(source), source, target))
    for size, source, target in sorted(files):
        most_copied -= size
        if most_copied >= 0:
            shutil.copyfile(source, target)
        else:
            os.symlink(source, target)


def products(folder: str, given: dict[str, str], suffix: str, most_bytes: int) -> dict[str, Any]:
    """What farm's own code wrote, such as a trace or a wheel. Each file is cut after `most_bytes`."""
    return {"files": {each.name: encoded(each.path, most_bytes) for each in farms_own(folder, suffix)[:4]}}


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
                files[name] = encoded(path)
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
    """Like `collect`, but it adds the notes of `_farm_authors`, and lists in `.farm/others` what it omits."""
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
                files[name] = encoded(path)
        for entry in farms_own(folder, ".noted"):
            files[".farm/" + entry.name[: -len(".noted")]] = encoded(entry.path, MOST_NOTED)
    except OSError as error:
        return {"problem": "unreadable", "name": os.path.relpath(error.filename or folder, folder)}
    listed = json.dumps(others, ensure_ascii=False).encode("utf-8", "replace")
    files[".farm/others"] = binascii.b2a_base64(listed, newline=False).decode()
    return {"files": files}


def farms_own(folder: str, suffix: str) -> list[os.DirEntry[str]]:
    entries = os.scandir(os.path.join(os.path.dirname(folder), ".farm"))
    return [entry for entry in entries if entry.name.endswith(suffix) and is_plain(entry.path)]


def was_replaced(folder: str) -> bool:
    """Whether the script made its folder a link. farm makes one too, for a project that needs its parents."""
    above = os.path.join(os.path.realpath(os.path.dirname(folder)), "above", "")
    return os.path.islink(folder) and not os.path.realpath(folder).startswith(above)


def is_plain(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def encoded(path: str, most_bytes: int = -1) -> str:
    with open(path, "rb") as file:
        return binascii.b2a_base64(file.read(most_bytes), newline=False).decode()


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
        is_as_given = name in given and is_plain(path) and encoded(path, len(given[name]) + 1) == given[name]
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

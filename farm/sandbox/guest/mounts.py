"""A part of the supervisor: it makes data and downloaded caches appear in the working folder."""

from __future__ import annotations

import os
import shutil


def link(work: str, links: dict[str, str], caches: str | None, most_copied: int) -> None:
    for name, target in links.items():
        path = os.path.join(work, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(target, path)
    if caches:
        mirror(caches, work, most_copied)


def mirror(caches: str, work: str, most_copied: int) -> None:
    """Libraries write locks into their caches and unpack archives again, so only large files are links."""
    files = []
    for folder, folders, names in os.walk(caches):
        place = os.path.join(work, os.path.relpath(folder, caches))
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

"""The file that `farm export --out` writes."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from farm.model.errors import InputError
from farm.report.site.folder import Folder
from farm.store import stamp
from farm.store.database import FILE_NAME, Store
from farm.store.exports import note_export, was_exported
from farm.system.own_files import OutFile, checksum_of

_STORE_FILES = (*(FILE_NAME + ending for ending in ("", "-wal", "-shm", "-journal")), stamp.FILE_NAME)


@contextmanager
def destination(out: Path | None, store: Store, *, force: bool = False) -> Iterator[IO[bytes]]:
    """Only an unchanged export or an empty file is replaced, and only by an export that is complete."""
    if out is None:
        yield sys.stdout.buffer
    elif out.is_dir():
        raise InputError(f"{out} is a folder: name a file with --out")
    elif out.exists() and (not out.is_file() or out.parent == Path("/dev")):  # a pipe, or /dev/stdout
        with out.open("ab") as file:
            yield file
    else:
        output = OutFile(out)
        name = os.fsencode(output.target.name)
        _check(out, output.target, store.path.parent)
        is_free = force or not output.checksum or not output.target.stat().st_size
        with output.open() as file:
            yield file
            file.flush()
            is_the_same = checksum_of(Path(file.name)) == output.checksum
            if not (is_free or is_the_same or was_exported(store, name, str(output.checksum))):
                raise InputError(
                    f"{out} was edited, or is not an export of these results, so it was left as it is",
                    "name another file with --out, or pass --force to overwrite it",
                )
        note_export(store, name, str(output.checksum))


def _check(out: Path, target: Path, results: Path) -> None:
    if any(str(target) == os.path.realpath(results / name) for name in _STORE_FILES):
        raise InputError(f"{out} belongs to the store itself: name another file with --out")
    if target.name in Folder(target.parent).files:
        raise InputError(f"{out} is a part of the site: name another file with --out")

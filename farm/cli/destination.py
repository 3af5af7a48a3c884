"""The file that `farm export --out` writes."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from farm.model.errors import InputError
from farm.render.export import is_export
from farm.site.folder import Folder
from farm.store import stamp
from farm.store.database import FILE_NAME

_STORE_FILES = (*(FILE_NAME + ending for ending in ("", "-wal", "-shm", "-journal")), stamp.FILE_NAME)


@contextmanager
def destination(out: Path | None, results: Path) -> Iterator[IO[bytes]]:
    """Only an earlier export or an empty file is replaced, and only by an export that is complete."""
    if out is None:
        yield sys.stdout.buffer
    elif out.is_dir():
        raise InputError(f"{out} is a folder: name a file with --out")
    elif out.exists() and (not out.is_file() or out.parent == Path("/dev")):  # a pipe, or /dev/stdout
        with out.open("ab") as file:
            yield file
    else:
        target = Path(os.path.realpath(out))
        _check(out, target, results)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".farm-export-{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _check(out: Path, target: Path, results: Path) -> None:
    if any(str(target) == os.path.realpath(results / name) for name in _STORE_FILES):
        raise InputError(f"{out} belongs to the store itself: name another file with --out")
    if target.name in Folder(target.parent).files:
        raise InputError(f"{out} is a part of the site: name another file with --out")
    if os.path.lexists(target) and target.stat().st_size and not is_export(target):
        raise InputError(
            f"{out} exists and is not an export of farm, so it was left as it is: "
            "remove it, or name another file with --out"
        )

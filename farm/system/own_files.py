"""Writes a file that the user named with --out."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from farm.model.errors import InputError


def checksum_of(path: Path) -> str | None:
    """None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutFile:
    """It is replaced in one step, and only while it is as farm first saw it or last wrote it.

    The caller decides whether what is there at the start may be replaced.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.target = path, Path(os.path.realpath(path))
        self.checksum = checksum_of(self.target)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """If the block fails, the old file stays."""
        self.target.parent.mkdir(parents=True, exist_ok=True)
        draft = self.target.with_name(f".farm-{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as file:
                if self.checksum:  # a file that was closed to other users stays so
                    shutil.copymode(self.target, draft)
                yield file
            if checksum_of(self.target) != self.checksum:
                raise InputError(f"{self.path} was changed while farm was working, so farm left it as it is")
            self.checksum = checksum_of(draft)
            draft.replace(self.target)
        finally:
            draft.unlink(missing_ok=True)

    def write(self, text: str) -> None:
        with self.open() as file:
            file.write(text.encode())

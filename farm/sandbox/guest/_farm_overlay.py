"""Makes Python read an edited text in place of some installed files, under the files' own paths.

The importer compiles the edited text. `inspect`, `traceback` and AutoGraph get it too, through `linecache`.
"""

from __future__ import annotations

import io
import os
import sys

from _farm_base import SETTINGS, STANDARD_LIBRARY, after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SITE = os.path.join(STANDARD_LIBRARY, "site-packages")
IMPORTLIB: Any = sys.modules["_frozen_importlib_external"]


def edited_files() -> dict[str, bytes]:
    files: dict[str, list[bytes]] = {}
    for name, start, end, text in reversed(SETTINGS["edits"]):
        path = os.path.join(SITE, name)
        if path not in files:
            files[path] = []
            if os.path.exists(path):
                with open(path, "rb") as source:
                    files[path] = [line + b"\n" for line in source.read().splitlines()]
        files[path][start:end] = [text.encode()]
    return {path: b"".join(lines) for path, lines in files.items()}


FILES = edited_files()


def edited(path: object) -> bytes | None:
    return FILES.get(os.path.normpath(str(path)))


class AddedFiles:
    """Finds the modules that exist only in the overlay."""

    def find_spec(self, name: str, path: Any = None, target: object = None) -> Any:
        for folder in path or [SITE]:
            stem = os.path.join(folder, name.rpartition(".")[2])
            for file in (stem + "/__init__.py", stem + ".py"):
                if edited(file) is not None:
                    return IMPORTLIB.spec_from_file_location(name, file)
        return None


def redirect_tokenize(tokenize: Any) -> None:
    open_source = tokenize.open

    def open_edited(path: Any) -> Any:
        content = edited(path)
        return open_source(path) if content is None else io.StringIO(content.decode())

    tokenize.open = open_edited


def start() -> None:
    loader = IMPORTLIB.SourceFileLoader
    get_code, get_data = loader.get_code, loader.get_data

    def get_edited_code(self: Any, name: str) -> Any:
        content = edited(self.path)
        return get_code(self, name) if content is None else self.source_to_code(content, self.path)

    def get_edited_data(self: Any, path: str) -> Any:
        content = edited(path)
        return get_data(self, path) if content is None else content

    loader.get_code, loader.get_data = get_edited_code, get_edited_data
    sys.meta_path.append(AddedFiles())
    after_import("tokenize", redirect_tokenize)

"""The code cells of a notebook's file, in nbformat 3 or 4."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farm.model.errors import InputError
from farm.model.text import decode
from farm.model.units import MIB, format_size

MAX_NOTEBOOK = 512 * MIB  # with its outputs


@dataclass(frozen=True)
class CodeCell:
    source: str
    tags: tuple[str, ...] = ()


def code_cells(path: Path) -> list[CodeCell]:
    """Those that are not empty, so that they are numbered as in Jupyter after "Run All"."""
    if path.stat().st_size > MAX_NOTEBOOK:
        raise InputError(
            f"it is over {format_size(MAX_NOTEBOOK)}, the limit for a notebook", "clear its outputs"
        )
    try:
        notebook = json.loads(decode(path.read_bytes(), "it"))
        _check_language(notebook.get("metadata") or {})
        return [cell for cell in _cells(notebook) if cell.source.strip()]
    except json.JSONDecodeError as error:
        problem = f"its JSON breaks at line {error.lineno}"
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        problem = "it has no list of cells"
    raise InputError(f"it is not a notebook, since {problem}", "save it again from Jupyter or Colab")


def _check_language(metadata: dict[str, Any]) -> None:
    kernel, known = metadata.get("kernelspec") or {}, metadata.get("language_info") or {}
    language = str(kernel.get("language") or known.get("name") or metadata.get("language") or "python")
    if "python" not in language.lower():
        raise InputError(f"it is a notebook for {language[:40]}, and farm runs only Python")


def _cells(notebook: dict[str, Any]) -> Iterator[CodeCell]:
    is_old = "cells" not in notebook
    cells = (
        [cell for sheet in notebook["worksheets"] for cell in sheet["cells"]] if is_old else notebook["cells"]
    )
    for cell in cells:
        if cell["cell_type"] != "code":
            continue
        _check_language({"language": cell.get("language")})
        source = cell.get("input" if is_old else "source") or ""
        lacks_line_ends = is_old and isinstance(source, list) and not source[0].endswith("\n")
        text = ("\n" if lacks_line_ends else "").join(source).encode(errors="replace").decode()
        tags = (cell.get("metadata") or {}).get("tags") or ()
        yield CodeCell(re.sub(r"\r\n?", "\n", text), tuple(map(str, tags)))

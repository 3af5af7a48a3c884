"""The modules that a script imports from its own folder, which are copied into the sandbox."""

import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from farm.model.source import Source
from farm.scenario.header import MAX_FILES


def local_modules(code: str, script: Path, installed: Collection[str]) -> dict[str, bytes]:
    """Each file by its path from the script's folder, with those that they import in turn.

    A name in `installed` or in the standard library means that module, even if the folder has one too. So
    a script in a checkout of the package under test still tests the releases.
    """
    folder = script.resolve().parent
    left_out = {*installed, *sys.stdlib_module_names, script.stem, "scenario"}
    files: dict[str, bytes] = {}
    sources = [(Source(code), folder)]
    while sources:
        for module in _modules_used(*sources.pop(), folder, left_out):
            paths = [path for path in _files_of(module, folder) if str(path.relative_to(folder)) not in files]
            if sum(path.stat().st_size for path in paths) + sum(map(len, files.values())) > MAX_FILES:
                continue  # a checkout of a large library, which the script can have as a dependency
            for path in paths:
                files[str(path.relative_to(folder))] = content = path.read_bytes()
                sources.append((Source(content.decode("utf-8-sig", "replace")), path.parent))
    return files


def _modules_used(source: Source, own_folder: Path, folder: Path, left_out: Collection[str]) -> list[str]:
    """The dotted names, from the script's folder, of what a file may import or run."""
    package = own_folder.relative_to(folder).parts
    imported = [
        module for dots, module in source.imports if not dots and module.partition(".")[0] not in left_out
    ]
    relative = [
        ".".join((*package[: len(package) + 1 - dots], module)) for dots, module in source.imports if dots
    ]
    texts = [
        text.removeprefix("./").rstrip("/").replace("/", ".") for text in source.strings if len(text) < 200
    ]
    run = [text.removesuffix(".py") for text in texts if text.endswith(".py")]
    # Any text may be a folder that the file adds to sys.path.
    added = texts[:100] if any("sys.path" in line for line in source.lines) else []
    modules = {*imported, *relative, *run, *(f"{text}.{module}" for text in added for module in imported)}
    return sorted(module for module in modules if module.partition(".")[0] not in left_out)


def _files_of(module: str, folder: Path) -> Iterator[Path]:
    """A module's file, or all of a package's. Hidden files and links are never taken."""
    place = folder
    for part in module.split("."):
        if not part.isidentifier():
            return
        place = place / part
        if (place / "__init__.py").is_file():
            found = sorted(place.rglob("*.py"))
        elif place.with_suffix(".py").is_file():
            found = [place.with_suffix(".py")]
        else:
            continue  # it may be a package with no __init__.py
        visible = (path for path in found if "/." not in f"/{path.relative_to(folder)}")
        yield from (path for path in visible if path.is_file() and path.resolve() == path)
        return

"""What a wheel says about itself, read from its layer if the cache has that, or else from the index."""

import mmap
import re
from pathlib import Path

from farm.cache.layers import layers_of, subject_layer
from farm.catalog.catalog import Catalog
from farm.catalog.index import METADATA, read_member, requirements_in
from farm.model.cell import File, Lock

# The output of `git describe`. Its tag is no use: it is an rc for a release, and v1.12.1 for every nightly.
_DESCRIBED = re.compile(rb"-g(?<=\d-g)([0-9a-f]{7,40})['\0]")
_TAG = re.compile(rb"v\d+\.\d+\.\d+(?:-rc\d+)?-\d+$")
_LARGEST_FETCHED = 16 << 20


def requires_dist(catalog: Catalog, lock: Lock, file: File) -> list[str]:
    def read() -> list[str]:
        metadata = unpacked_metadata(catalog, lock, file)
        if not metadata and file.format == "wheel":
            with catalog.web.open_wheel(file) as wheel:
                metadata = read_member(wheel, METADATA)
        return requirements_in(metadata)

    return catalog.memo.remember(("requires", file.sha256), list[str], read)


def unpacked_metadata(catalog: Catalog, lock: Lock, file: File) -> bytes:
    """Empty if the cache does not have the file."""
    layer = next(layer for layer in layers_of(lock, headers=False) if layer.files == (file,))
    unpacked = catalog.layers.cache.files(layer.key).glob("site/*.dist-info/METADATA")
    return next((path.read_bytes() for path in unpacked), b"")


def commit_of(catalog: Catalog, wheel: File) -> str | None:
    """The commit that it was built from."""
    patterns, key = catalog.subject.commit_members, ("commit", wheel.sha256)
    if not patterns or wheel.format != "wheel":
        return None
    if known := catalog.memo.get(key, str):
        return known
    unpacked = catalog.layers.cache.files(subject_layer(wheel, catalog.subject).key)
    found = _on_disk(unpacked, patterns) if unpacked.is_dir() else _on_index(catalog, wheel, patterns)
    return found and catalog.memo.remember(key, str, lambda: found)


def _find(content: bytes | mmap.mmap) -> str | None:
    for found in _DESCRIBED.finditer(content):
        if _TAG.search(content[max(0, found.start() - 40) : found.start()]):
            return found[1].decode()
    return None


def _on_disk(folder: Path, patterns: tuple[str, ...]) -> str | None:
    libraries = [path for path in folder.rglob("*.so") if path.stat().st_size]
    for path in (path for pattern in patterns for path in libraries if re.search(pattern, str(path))):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if commit := _find(content):
                return commit
    return None


def _on_index(catalog: Catalog, wheel: File, patterns: tuple[str, ...]) -> str | None:
    with catalog.web.open_wheel(wheel) as archive:
        small = [member for member in archive.infolist() if member.compress_size <= _LARGEST_FETCHED]
        members = (member for pattern in patterns for member in small if re.search(pattern, member.filename))
        return next(filter(None, (_find(archive.read(member)) for member in members)), None)

"""What a package of a lock asks of other packages."""

from farm.cache.layers import layers_of
from farm.catalog.catalog import Catalog
from farm.catalog.index import METADATA, read_member, requirements_in
from farm.model.cell import File, Lock


def requires_dist(catalog: Catalog, lock: Lock, file: File) -> list[str]:
    """The Requires-Dist lines of its metadata."""
    return catalog.memo.remember(("requires", file.sha256), list[str], lambda: _read(catalog, lock, file))


def _read(catalog: Catalog, lock: Lock, file: File) -> list[str]:
    """From the unpacked package if the cache has it, or else from the index."""
    layer = next(layer for layer in layers_of(lock, headers=False) if layer.files == (file,))
    unpacked = catalog.layers.cache.files(layer.key).glob("site/*.dist-info/METADATA")
    metadata = next((path.read_bytes() for path in unpacked), b"")
    if not metadata and file.format == "wheel":
        with catalog.web.open_wheel(file) as wheel:
            metadata = read_member(wheel, METADATA)
    return requirements_in(metadata)

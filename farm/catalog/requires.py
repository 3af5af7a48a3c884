"""What a package of a lock asks of other packages."""

import re
from email import message_from_bytes

from farm.cache.layers import layers_of
from farm.catalog.catalog import Catalog
from farm.model.cell import File, Lock


def requires_dist(catalog: Catalog, lock: Lock, file: File) -> list[str]:
    """The Requires-Dist lines of its metadata."""
    return catalog.memo.remember(("requires", file.sha256), list[str], lambda: _read(catalog, lock, file))


def _read(catalog: Catalog, lock: Lock, file: File) -> list[str]:
    """From the unpacked package if it is at hand, else from the index."""
    layer = next(layer for layer in layers_of(lock, headers=False) if layer.files == (file,))
    unpacked = catalog.layers.cache.files(layer.key).glob("site/*.dist-info/METADATA")
    metadata = next((path.read_bytes() for path in unpacked), b"")
    if not metadata and file.format == "wheel":
        with catalog.web.open_wheel(file) as wheel:
            members = (name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            metadata = next(map(wheel.read, members), b"")
    return list(map(str, message_from_bytes(metadata).get_all("Requires-Dist", [])))

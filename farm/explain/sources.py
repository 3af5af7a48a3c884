"""The files of the packages that differ between two locks, read from the cache."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from farm.cache.entries import walk
from farm.cache.layers import Layer, layers_of
from farm.catalog.catalog import Catalog
from farm.explain.changes import CodeDiff
from farm.explain.trees import Codebase
from farm.model.cell import File, Lock

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def _package_of(file: File, lock: Lock) -> str:
    """A nightly or a GPU build is the same package as its release."""
    return lock.cell.package if file.role == "subject" else file.name.removesuffix("-nightly")


def version_of(package: str, lock: Lock) -> str | None:
    return next((file.version for file in lock.files if _package_of(file, lock) == package), None)


@contextmanager
def open_comparison(catalog: Catalog, good: Lock, bad: Lock) -> Iterator[CodeDiff]:
    """The layers stay in the cache during the block. On a cluster, this host has to download them too."""
    cache = catalog.layers.cache

    def tree(lock: Lock, other: Lock) -> Codebase:
        unchanged = {(file.name, file.version) for file in other.files}
        packages, places = {}, {}
        for layer in layers_of(lock, headers=False):
            file = layer.file
            if file.role not in ("subject", "dependency") or (file.name, file.version) in unchanged:
                continue
            for key in (layer.key, Layer(lock.having("python")).key):
                pins.enter_context(cache.pin(key))
            with cache.busy():
                catalog.layers.ensure(layer)
            site, package = cache.files(layer.key) / "site", _package_of(file, lock)
            for item in walk(site) if site.exists() else ():
                if item.is_file(follow_symlinks=False):
                    path = item.path[len(str(site)) + 1 :]
                    packages[path], places[path] = package, item.path
        found = Codebase(packages, lambda path: Path(places[path]).read_bytes())
        pins.callback(found.module.cache_clear)  # or the garbage collector would take seconds over them
        return found

    with ExitStack() as pins:
        # Otherwise, collecting garbage among millions of syntax nodes takes longer than parsing them.
        pins.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        yield CodeDiff(tree(good, bad), tree(bad, good))

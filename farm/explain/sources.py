"""The files of the packages that differ between two locks, read from the cache."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from farm.cache.entries import walk
from farm.cache.layers import Layer, layers_of
from farm.catalog.catalog import Catalog
from farm.catalog.links import repository_in
from farm.explain.changes import Comparison
from farm.explain.trees import Tree
from farm.model.cell import File, Lock
from farm.subjects import SUBJECTS

FOLDERS = tuple(pair for subject in SUBJECTS.values() for pair in subject.folders)
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def package_of(file: File, lock: Lock) -> str:
    """A nightly or a GPU build is the same package as its release."""
    return lock.cell.package if file.role == "subject" else file.name.removesuffix("-nightly")


def version_of(package: str, lock: Lock) -> str | None:
    found = (file.version for file in lock.files if package_of(file, lock) == package)
    return next(found, None)


@contextmanager
def open_comparison(catalog: Catalog, good: Lock, bad: Lock) -> Iterator[Comparison]:
    """The layers stay in the cache during the block. On a cluster, this host has to download them too."""
    cache = catalog.layers.cache

    def tree(lock: Lock, other: Lock) -> Tree:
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
            site, package = cache.files(layer.key) / "site", package_of(file, lock)
            for item in walk(site) if site.exists() else ():
                if item.is_file(follow_symlinks=False):
                    path = item.path[len(str(site)) + 1 :]
                    packages[path], places[path] = package, item.path
        found = Tree(packages, lambda path: Path(places[path]).read_bytes(), FOLDERS)
        pins.callback(found.module.cache_clear)  # or the garbage collector would take seconds over them
        return found

    with ExitStack() as pins:
        # Otherwise, collecting garbage among millions of syntax nodes takes longer than parsing them.
        pins.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        yield Comparison(tree(good, bad), tree(bad, good))


def repository_of(package: str, tree: Tree) -> str | None:
    """Its address on GitHub, if its metadata has one."""
    own = (path for path, owner in tree.packages.items() if owner == package)
    return next(
        (repository_in(tree.read(path)) for path in own if path.endswith(".dist-info/METADATA")), None
    )

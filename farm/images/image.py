"""Builds the image of a lock: its layers linked into one folder, with bytecode, ready to mount."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from farm.cache.entries import Entry, walk
from farm.cache.layers import UNPACKED, Layer, Layers, layers_of, side_by_side
from farm.images import cuda_paths
from farm.images.subject_files import SubjectFiles
from farm.model.cell import Lock
from farm.model.digest import digest
from farm.model.errors import HostError
from farm.model.installation import PREFIX, Installation
from farm.model.text import last_line
from farm.subjects import subject_named

FORMAT = 2  # raise it when the same layers would be put together differently
CUDA_FORMAT = 1  # the same, for a change that concerns only images with a CUDA stack
_LINK_ORDER = {"python": 0, "subject": 1}


@dataclass(frozen=True)
class Image:
    lock: Lock
    headers: bool = False  # whether it has the subject's C++ headers

    @cached_property
    def layers(self) -> list[Layer]:
        return layers_of(self.lock, headers=self.headers)

    @cached_property
    def key(self) -> str:
        revision = (FORMAT, CUDA_FORMAT) if self.lock.having("cuda") else FORMAT
        return f"image-{digest(revision, [(layer.key, layer.file.role) for layer in self.layers])}"

    @property
    def site(self) -> str:
        return f"lib/python{self.lock.cell.python}/site-packages"

    def places(self, layer: Layer) -> dict[str, str]:
        """Where a layer's two folders go. CUDA's do not depend on Python, so baked images share them."""
        role = layer.file.role
        if role in ("cuda", "behind"):
            return {"prefix": role, "site": role}
        return {"prefix": "", "site": self.site}


class Images:
    def __init__(self, layers: Layers) -> None:
        self.layers, self.cache, self.control = layers, layers.cache, layers.control
        self._turns: dict[str, threading.Lock] = {}  # so that a second thread repeats no part of a build

    @contextmanager
    def lease(self, image: Image) -> Iterator[Installation]:
        """Build what is missing, and keep all of it from eviction during the block."""
        built = not self.cache.has(image.key)
        with ExitStack() as pins:
            for key in (*(layer.key for layer in image.layers), image.key):
                pins.enter_context(self.cache.pin(key))
            with self._turns.setdefault(image.key, threading.Lock()):
                entry = self.cache.sound(image.key) or self._build(image)
            root = self.cache.files(image.key)
            yield Installation(entry.env, root=root, origins=entry.origins)
        if built:
            self.cache.trim()

    def has_room_for(self, image: Image) -> bool:
        missing = (layer for layer in image.layers if not self.cache.has(layer.key))
        return self.cache.has_room(UNPACKED * sum(layer.download for layer in missing))

    def _build(self, image: Image) -> Entry:
        label = f"{image.lock.cell.shown_package} {image.lock.cell.label}"
        with self.cache.busy(), self.control.progress.doing(f"building {label}"):
            largest_first = sorted(image.layers, key=lambda layer: -layer.download)
            side_by_side(self.layers.ensure, largest_first)
            subject = self._subject_files(image)

            def assemble(root: Path, _: Path) -> Entry:
                with self.cache.walking:
                    origins = self._link(image, root, subject)
                env = _set_up_cuda(image, root)
                if wrong := subject.first_wrong(root):
                    raise HostError(
                        f"the image of {label} would not hold that release, because another package has "
                        f"replaced {wrong}",
                        "remove that package from the script's dependencies",
                    )
                self._compile_bytecode(image, root)
                parents = tuple(layer.key for layer in image.layers)
                return Entry(label, parents, env=env, origins=origins)

            return self.cache.ensure(image.key, assemble)

    def _subject_files(self, image: Image) -> SubjectFiles:
        """Call this only after the image's layers are built."""

        def installed(layer: Layer) -> dict[str, str]:
            return {
                path: item.path
                for path, item in self.contents(image, layer)
                if path.startswith(f"{image.site}/") and not item.is_dir(follow_symlinks=False)
            }

        own = [installed(layer) for layer in image.layers if layer.file.role == "subject"]
        others = (installed(layer) for layer in image.layers if layer.file.role == "dependency")
        return SubjectFiles({path: source for files in own for path, source in files.items()}, others)

    def contents(self, image: Image, layer: Layer) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Each item of a layer, with its path in the image."""
        for folder, place in image.places(layer).items():
            source = self.cache.files(layer.key) / folder
            for item in walk(source) if source.exists() else ():
                yield (place + item.path[len(str(source)) :]).lstrip("/"), item

    def _link(self, image: Image, root: Path, subject: SubjectFiles) -> dict[str, tuple[str, str]]:
        """Where layers have the same path, Python's file wins, and then that of the package under test."""
        origins = {}
        taken: dict[str, bool] = {"": True}  # whether each path is a real folder
        for layer in sorted(image.layers, key=lambda layer: _LINK_ORDER.get(layer.file.role, 2)):
            place = image.places(layer)["site"]
            if layer.file.role != "python":
                (root / place).mkdir(parents=True, exist_ok=True)
                taken[place] = True
            for path, item in self.contents(image, layer):
                if path in taken or not taken.get(path.rpartition("/")[0]):
                    continue
                if layer.file.role == "dependency" and path in subject.displaced:
                    continue
                taken[path] = item.is_dir(follow_symlinks=False)
                if taken[path]:
                    os.mkdir(f"{root}/{path}")
                else:
                    os.link(item.path, f"{root}/{path}", follow_symlinks=False)
                    if item.name.startswith(("libcu", "libn")) and ".so" in item.name:
                        origins[f"{PREFIX}/{path}"] = (layer.file.name, layer.file.version)
        return origins

    def _compile_bytecode(self, image: Image, root: Path) -> None:
        lock = image.lock
        roots = list(subject_named(lock.cell.package).modules)
        for layer in image.layers:
            if layer.file.role == "subject" or layer.file.name in lock.requested:
                tops = (self.cache.files(layer.key) / "site").glob("*")
                roots += [top.stem for top in tops if top.stem.isidentifier()]
        python, keys = Layer(lock.having("python")).key, {layer.key for layer in image.layers}
        others = [entry for entry in self.cache.entries() if python in entry.parents]
        others.sort(key=lambda entry: -len(keys.intersection(entry.parents)))
        done = self.control.command(
            [
                # The layer's interpreter, since a package could have put code beside the image's.
                *(self.cache.files(python) / "prefix/bin/python", "-I", "-S", "-B"),
                *(Path(__file__).with_name("bytecode_walk.py"), root, PREFIX, ",".join(roots)),
                *(self.cache.files(entry.key) for entry in others[:4]),
            ]
        )
        if done.returncode:
            cause = last_line(done.stderr, f"exit {done.returncode}")
            raise HostError(f"cannot compile bytecode ({cause})", "check the free space on the cache's disk")


def _set_up_cuda(image: Image, root: Path) -> dict[str, str]:
    """Returns the image's environment variables."""

    def find(pattern: str) -> list[str]:
        return [str(path.relative_to(root)) for path in sorted(root.glob(pattern))]

    if image.lock.having("cuda"):
        for name in cuda_paths.TOOLS:
            (root / "cuda" / name).parent.mkdir(parents=True, exist_ok=True)
        for name, source in cuda_paths.tool_links(find).items():
            link = root / "cuda" / name
            with suppress(FileExistsError):
                link.symlink_to(os.path.relpath(root / source, link.parent))
        (root / image.site / "farm-cuda.pth").write_text("../../../cuda\n")
    return cuda_paths.variables(image.lock, find)

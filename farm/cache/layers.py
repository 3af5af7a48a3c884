"""One layer for each archive of a lock, and one for all of a Python or of the compiler."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from farm.cache.conda import Conda, rattler
from farm.cache.entries import Cache, Entry
from farm.cache.memo import Memo
from farm.cache.uv import Uv
from farm.cache.web import Web, save_as_it_is
from farm.config.settings import Settings
from farm.model.cell import File, Lock
from farm.model.digest import digest
from farm.model.errors import FarmError, HostError
from farm.model.installation import PREFIX
from farm.model.units import format_size
from farm.subjects import subject_named
from farm.subjects.subject import Subject
from farm.system.control import Control, Stopped
from farm.system.processor import this_processor

T = TypeVar("T")
R = TypeVar("R")
DOWNLOADS = 4
FORMAT = 1  # raise it when the same archive would unpack differently
UNPACKED = 4  # the most bytes on disk for each byte downloaded, counting the download itself
_UNUSED = ("conda-meta", "man", "share/man", "share/doc", "share/info", "lib/python3.*/test")


@dataclass(frozen=True)
class Layer:
    files: tuple[File, ...]
    leave_out: str | None = None  # a pattern of wheel members
    only: str | None = None
    python: str | None = None  # the minor that a source archive is built for

    @property
    def file(self) -> File:
        return next((file for file in self.files if file.name in ("python", "gcc")), self.files[0])

    @property
    def label(self) -> str:
        return f"{self.file.name} {self.file.version}{' headers' if self.only else ''}"

    @property
    def download(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def key(self) -> str:
        built_for = (self.python, *this_processor().key) if self.python else ((),)
        content = digest(FORMAT, [file.sha256 for file in self.files], self.leave_out, self.only, *built_for)
        return f"{re.sub(r'[^A-Za-z0-9.]+', '-', self.label)}-{content[:16]}"


def subject_layer(wheel: File, subject: Subject) -> Layer:
    return Layer((wheel,), leave_out=subject.headers)


def layers_of(lock: Lock, *, headers: bool) -> list[Layer]:
    """Bottom first: what most images share comes before what few do."""
    python, subject = lock.having("python"), subject_named(lock.cell.package)
    cudnn = [file for file in lock.having("cuda") if "cudnn" in file.name]
    stack = [file for file in lock.having("cuda") if file not in cudnn]
    layers = [*(Layer((file,)) for file in (*stack, *lock.having("behind"), *cudnn)), Layer(python)]
    if compiler := lock.having("compiler"):
        layers.append(Layer(compiler))
    for file in (*lock.having("dependency"), *lock.having("subject")):
        if file.format == "sdist":
            layers.append(Layer((file,), python=lock.cell.python))
        elif file.role == "subject":
            layers.append(subject_layer(file, subject))
            if headers and subject.headers:
                layers.append(Layer((file,), only=subject.headers))
        else:
            layers.append(Layer((file,)))
    return layers


def side_by_side(fetch: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Fetch a few items at once. After a failure, no more are started."""
    with ThreadPoolExecutor(DOWNLOADS) as threads:
        contexts = [copy_context() for _ in items]  # progress counts their runs as the caller's
        return list(threads.map(lambda context, item: context.run(fetch, item), contexts, items))


class Layers:
    """Builds layers into the cache, and holds the tools that fetch for it."""

    def __init__(self, settings: Settings, control: Control) -> None:
        self.cache = Cache(settings.cache, settings.cache_size, control)
        self.memo = Memo(settings.cache / "catalog", refresh=settings.rerun)
        self.conda = Conda(settings.channel, settings.cache / "conda", self.memo, control)
        self.control = control
        index, extra = settings.index or "", settings.extra_index
        self.web = Web(
            control,
            index,
            settings.channel,
            extra,
            merges=settings.merges_indexes,
            rules=settings.index_rules,
        )
        self.uv = Uv(settings.cache / "uv", self.web, control)
        self._early_failures: dict[str, FarmError] = {}
        self._interpreters: set[str] = set()  # the keys of those that this command has checked

    @contextmanager
    def interpreter(self, minor: str) -> Iterator[Path]:
        layer = Layer(self.conda.python(minor))
        with self.cache.pin(layer.key):
            if not self.cache.has(layer.key):
                size = format_size(layer.download)
                self.control.say_once(f"Downloading {size} for Python {layer.file.version}.")
            with self.cache.busy():
                if layer.key not in self._interpreters or not self.cache.has(layer.key):
                    self.ensure(layer)
                    self._interpreters.add(layer.key)
                yield self.cache.files(layer.key) / "prefix/bin/python"

    def fetch_early(self, layer: Layer) -> None:
        """Build a wheel's layer before an image needs it. A failure is raised when an image does."""
        with suppress(FarmError, Stopped), self.cache.pin(layer.key), self.cache.busy():
            self.ensure(layer, early=True)

    def ensure(self, layer: Layer, *, early: bool = False) -> Entry:
        """The caller has pinned the layer. For a source archive, it has had the wheel built."""

        def build(target: Path, spare: Path) -> Entry:
            if failure := self._early_failures.pop(layer.key, None):
                raise failure
            try:
                with self.control.progress.doing(f"fetching {layer.label}"):
                    self._build(layer, target, spare)
                    return Entry(layer.label, is_private=layer.file.is_own_build)
            except FarmError as error:
                if early:
                    self._early_failures[layer.key] = error
                raise

        return self.cache.ensure(layer.key, build, layer.download * UNPACKED)

    def built_wheel(self, source: File, python: str, build: Callable[[], tuple[str, bytes]]) -> Path:
        """The wheel of a source archive. If it is not kept yet, `build` gives its name and its content."""
        return self.memo.file(("built", source.sha256, python), build)

    def _build(self, layer: Layer, target: Path, spare: Path) -> None:
        from farm.cache.large_members import save_wheel
        from farm.cache.wheels import unpack_wheel

        def missing() -> tuple[str, bytes]:
            raise HostError(f"the cache has lost the wheel of {layer.label}", "run the command again")

        if layer.python:
            archives = [self.built_wheel(layer.file, layer.python, missing)]
        else:
            save = save_wheel if layer.file.format == "wheel" and not layer.only else save_as_it_is
            archives = side_by_side(lambda file: self.web.download(file, spare, save), layer.files)
        if layer.file.format == "conda":
            request = {"archives": archives, "target": target / "prefix", "cache": spare / "unpacked"}
            rattler(self.control, "install", prefix=PREFIX, **request)
            _tidy(target / "prefix")
            return

        def wanted(member: str) -> bool:
            if layer.only:
                return bool(re.search(layer.only, member))
            return not (layer.leave_out and re.search(layer.leave_out, member))

        unpack_wheel(archives[0], target, wanted, self.control)


def _tidy(prefix: Path) -> None:
    unused = _UNUSED if (prefix / "bin/gcc").exists() else (*_UNUSED, "lib/**/*.a")
    for path in (path for pattern in unused for path in list(prefix.glob(pattern))):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    # Python would ignore this bytecode once its source's time is stamped, so it is marked as unchecked.
    for path in list(prefix.rglob("*.pyc")):
        code = path.read_bytes()
        path.unlink()
        if "_sysconfigdata" not in path.name:  # its source was rewritten for the prefix
            path.write_bytes(code[:4] + b"\1\0\0\0" + code[8:])

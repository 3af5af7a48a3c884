"""The cache of layers: built once, checked before use, and evicted least recently used first.

An entry appears by one rename, so a half-built one is never seen. Its users hold a shared lock on it,
and eviction needs the exclusive one. An image is an entry too: it holds hard links into its `parents`,
and goes before any of them, or deleting them would free nothing.
"""

import os
import secrets
import shutil
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from farm.model.errors import HostError
from farm.model.units import GIB, MIB, format_size
from farm.runtime import locks
from farm.runtime.control import Control

DEFAULT_LIMIT = 30 * GIB
DISK_MARGIN = 256 * MIB
STAMP = 946684800  # every file's time, so that any write shows


@dataclass(frozen=True)
class Entry:
    label: str
    parents: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    origins: dict[str, tuple[str, str]] = field(default_factory=dict)
    # Filled in by the cache:
    key: str = ""
    size: int = 0  # on disk, without what is linked from its parents
    census: tuple[int, int] = (0, 0)  # paths and bytes
    used: float = 0


def walk(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Everything below a folder, each folder before its contents."""
    with os.scandir(folder) as found:
        items = sorted(found, key=lambda item: item.name)
    for item in items:
        yield item
        if item.is_dir(follow_symlinks=False):
            yield from walk(item.path)


@contextmanager
def disk_errors(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise HostError(
            f"cannot use the cache in {root} ({cause}): free some disk, or set FARM_CACHE"
        ) from error


class Cache:
    def __init__(self, root: Path, limit: int | None, control: Control) -> None:
        self.root, self._limit, self._control = root, limit, control
        self._layers, self._locks, self._work = (root / name for name in ("layers", "locks", "work"))
        self._counting = threading.Lock()
        self._sizes: dict[str, int] = {}
        with disk_errors(root):
            for folder in (self._layers, self._locks, self._work):
                folder.mkdir(parents=True, exist_ok=True)
            self._sweep()

    def files(self, key: str) -> Path:
        return self._layers / key / "files"

    def has(self, key: str) -> bool:
        return (self._layers / key).exists()

    def entry(self, key: str) -> Entry | None:
        path = self._layers / key / "entry.json"
        try:
            return replace(msgspec.json.decode(path.read_bytes(), type=Entry), used=path.stat().st_mtime)
        except (OSError, msgspec.DecodeError):
            return None

    def entries(self) -> list[Entry]:
        """Least recently used first, which puts any that cannot be read at the front."""
        found = (self.entry(key) or Entry(key, key=key) for key in os.listdir(self._layers))
        return sorted(found, key=lambda entry: entry.used)

    def sound(self, key: str) -> Entry | None:
        """The entry, if nothing in it was written, added or removed since it was built."""
        entry = self.entry(key)
        if entry is None:
            return None
        # In turn, since threads that count side by side spend longer handing the GIL over than counting.
        with self._counting, suppress(OSError):
            return entry if entry.census == _census(str(self.files(key))) else None
        return None

    @contextmanager
    def pin(self, key: str) -> Iterator[None]:
        """Keep an entry, built or not, from being evicted."""
        with locks.hold(self._locks / f"{key}.use", self._control, shared=True):
            try:
                yield
            finally:
                with suppress(OSError):
                    os.utime(self._layers / key / "entry.json", (time.time(),) * 2)

    def ensure(self, key: str, build: Callable[[Path, Path], Entry], estimate: int = 0) -> Entry:
        """Build a pinned entry unless it is there and sound. `build` gets the folder to fill, and a spare."""
        if entry := self.sound(key):
            return entry
        with disk_errors(self.root), locks.hold(self._locks / f"{key}.build", self._control):
            if entry := self.sound(key):
                return entry
            if self.has(key):
                self._control.progress.say(
                    f"{(self.entry(key) or Entry(key)).label} is damaged, so it is rebuilt."
                )
                self._remove(key)
            with self.workspace(reserve=estimate) as folder:
                self.trim(needed=estimate)
                draft, spare = folder / "entry", folder / "spare"
                (draft / "files").mkdir(parents=True)
                spare.mkdir()
                entry = _seal(replace(build(draft / "files", spare), key=key), draft / "files")
                (draft / "entry.json").write_bytes(msgspec.json.encode(entry))
                draft.rename(self._layers / key)
            return entry

    @contextmanager
    def workspace(self, reserve: int = 0) -> Iterator[Path]:
        """A temporary folder. If farm is killed, the next one to start removes it."""
        with ExitStack() as stack:
            with disk_errors(self.root), locks.hold(self._locks / "work", self._control, shared=True):
                folder = self._work / f"{secrets.token_hex(6)}-{reserve}"
                folder.mkdir()
                stack.enter_context(locks.attempt(folder))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            yield folder

    def _sweep(self) -> None:
        with ExitStack() as stack:
            with locks.hold(self._locks / "work", self._control):
                folders = [
                    f for f in self._work.iterdir() if stack.enter_context(locks.attempt(f, create=False))
                ]
            for folder in folders:
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def busy(self, *, alone: bool = False) -> Iterator[None]:
        """Held by every build and run on this cache. A timed run holds it `alone`."""
        with ExitStack() as stack:
            # A timed run waits inside the gate, so that a stream of others cannot starve it.
            with locks.hold(self._locks / "gate", self._control):
                stack.enter_context(locks.hold(self._locks / "busy", self._control, shared=not alone))
            yield

    def limit(self, used: int) -> int:
        """By default half of the disk that would be free without the cache, up to 30 GiB."""
        return self._limit or min(DEFAULT_LIMIT, (shutil.disk_usage(self.root).free + used) // 2)

    def trim(self, needed: int = 0, to: int | None = None) -> int:
        """Evict until the cache, with the builds under way, is within its limit. Returns the bytes freed."""
        used = self._used()
        reserved = sum(int(name.rpartition("-")[2]) for name in os.listdir(self._work) if name[-1].isdigit())
        limit = self.limit(used) if to is None else to
        shortfall = needed and needed + DISK_MARGIN - shutil.disk_usage(self.root).free
        freed, excess = 0, max(used + reserved - limit, shortfall)
        entries = self.entries() if excess > 0 or to == 0 else []
        for entry in entries:
            if freed >= excess and to != 0:
                break
            freed += self._evict([*(image for image in entries if entry.key in image.parents), entry])
        if needed and used - freed > limit:
            self._control.say_once(f"The images in use keep the cache over its {format_size(limit)} for now.")
        return freed

    def _used(self) -> int:
        """Every build asks, so each entry is read once."""
        known = self._sizes
        self._sizes = sizes = {
            key: known.get(key) or (self.entry(key) or Entry(key)).size for key in os.listdir(self._layers)
        }
        return sum(sizes.values())

    def _evict(self, entries: list[Entry]) -> int:
        """All of them, or none if one is in use."""
        with ExitStack() as stack:
            if not all(stack.enter_context(locks.attempt(self._locks / f"{e.key}.use")) for e in entries):
                return 0
            return sum(entry.size for entry in entries if self._remove(entry.key))

    def _remove(self, key: str) -> bool:
        # A rename needs no free space, and an unlocked folder under work/ is anyone's to finish removing.
        doomed = self._work / f"{secrets.token_hex(6)}-0"
        try:
            (self._layers / key).rename(doomed)
        except FileNotFoundError:
            return False
        shutil.rmtree(doomed, ignore_errors=True)
        return True


def _census(folder: str, parent: int | None = None) -> tuple[int, int] | None:
    """The paths and bytes below a folder, or None if a file has lost its stamp."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY, dir_fd=parent)
    try:
        names, size = os.listdir(handle), 0
        paths = len(names)
        for name in names:
            status = os.lstat(name, dir_fd=handle)
            if stat.S_ISDIR(status.st_mode):
                if not (below := _census(name, handle)):
                    return None
                paths, size = paths + below[0], size + below[1]
            elif status.st_mtime != STAMP:
                return None
            elif stat.S_ISREG(status.st_mode):
                size += status.st_size
        return paths, size
    finally:
        os.close(handle)


def _seal(entry: Entry, files: Path) -> Entry:
    """Stamp and count the files, and open them to the sandbox's user whatever the umask."""
    paths = size = on_disk = 0
    files.chmod(0o755)
    for item in walk(files):
        status = item.stat(follow_symlinks=False)
        mode = 0o755 if status.st_mode & 0o100 else 0o644
        if not item.is_symlink() and status.st_mode & 0o7777 != mode:
            os.chmod(item.path, mode)
        if status.st_mtime != STAMP:
            os.utime(item.path, (STAMP, STAMP), follow_symlinks=False)
        regular = item.is_file(follow_symlinks=False)
        paths, size = paths + 1, size + status.st_size * regular
        # Bytecode is shared between images that do not depend on each other, so each of them counts it.
        linked = entry.parents and regular and status.st_nlink > 1 and not item.name.endswith(".pyc")
        on_disk += 0 if linked else status.st_blocks * 512
    return replace(entry, size=on_disk, census=(paths, size))

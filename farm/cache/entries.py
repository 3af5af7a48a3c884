"""The cache of layers: built once, checked before use, and evicted least recently used first.

An entry is used only while its files match its record, so never when it is half built or half removed.
Its users hold a shared lock on it, and eviction needs the exclusive one. An image is an entry too. It holds
hard links into its `parents`, so it is evicted before them, or deleting them would free nothing.

The cache may share its folder with the user's own files, so farm deletes only what it can prove it made:
an entry whose record names its folder, files with farm's time stamp, and marked workspaces.
"""

import logging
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
from farm.system import folders, locks
from farm.system.control import Control
from farm.system.folders import disk_errors

log = logging.getLogger(__name__)
DEFAULT_LIMIT = 30 * GIB
DISK_MARGIN = 256 * MIB
STAMP = 946684800  # the modification time given to every file, so that any write can be seen
TOOLS = ("uv", "conda")  # each has a folder in the cache, with a marked one inside it
BUILD, COMMIT, DOWNLOADS = "build-", "commit-", "downloads-"  # keys of the user's own things start so
_PRIVATE = (BUILD, COMMIT, DOWNLOADS)
_WHOLE_PROJECT = "project-"  # an older farm kept a copy of every file of a project, which nothing uses now
FOLDERS = ("layers", "locks", "work", "catalog", *TOOLS)  # all that farm makes in the cache
_PARTS = ("files", "entry.json")


@dataclass(frozen=True)
class Entry:
    label: str
    parents: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    origins: dict[str, tuple[str, str]] = field(default_factory=dict)
    is_private: bool = False  # it holds files of the user, so only its owner can enter it
    # Filled in by the cache:
    key: str = ""
    size: int = 0  # on disk, without what is linked from its parents
    census: tuple[int, int] = (0, 0)  # the number of paths, and their bytes
    used: float = 0


def walk(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Everything below a folder, each folder before its contents."""
    with os.scandir(folder) as found:
        items = sorted(found, key=lambda item: item.name)
    for item in items:
        yield item
        if item.is_dir(follow_symlinks=False):
            yield from walk(item.path)


class Cache:
    def __init__(self, root: Path, limit: int | None, control: Control) -> None:
        self.root, self._limit, self._control = root, limit, control
        self._layers, self._locks, self._work = (root / name for name in ("layers", "locks", "work"))
        # Held while a thread goes through all files of an entry. Several at once would spend longer handing
        # over the GIL than working.
        self.walking = threading.Lock()
        self._sizes: dict[str, int] = {}
        with disk_errors(root):
            for folder in (self._layers, self._locks, self._work):
                folder.mkdir(parents=True, exist_ok=True)
            self._sweep()
            self._protect_older_entries()

    def files(self, key: str) -> Path:
        return self._layers / key / "files"

    def has(self, key: str) -> bool:
        return self.files(key).exists()

    def entry(self, key: str) -> Entry | None:
        path = self._layers / key / "entry.json"
        try:
            if not path.is_file():
                return None
            entry = replace(msgspec.json.decode(path.read_bytes(), type=Entry), used=path.stat().st_mtime)
        except (OSError, ValueError, msgspec.DecodeError):
            return None
        return entry if entry.key == key else None

    def entries(self) -> list[Entry]:
        """farm's own entries, least recently used first. Those with a damaged record come before all."""
        return sorted(filter(None, map(self._own, os.listdir(self._layers))), key=lambda entry: entry.used)

    def _own(self, key: str) -> Entry | None:
        """The entry in this folder, if farm built it there."""
        if os.path.islink(self._layers / key) or os.path.islink(self.files(key)):
            return None
        if entry := self.entry(key):
            return entry
        # Without a record, the proof is the lock that farm built it under, and the stamp on its files.
        with suppress(OSError):
            if (self._locks / f"{key}.build").exists() and any(map(_stamped, walk(self.files(key)))):
                return Entry(key, key=key)
        return None

    def foreign(self) -> list[Path]:
        """What lies among farm's entries, workspaces and tools' caches, but is not known to be farm's."""
        own = {self._layers / entry.key for entry in self.entries()}
        places = [self._layers, self._work, *(self.root / tool for tool in TOOLS)]
        own.update(folder for place in places[1:] for folder in folders.marked(place))
        return sorted(path for place in places for path in place.glob("*") if path not in own)

    def sound(self, key: str) -> Entry | None:
        """The entry, if nothing in it was written, added or removed since it was built."""
        entry = self.entry(key)
        if entry is None:
            return None
        with self.walking, suppress(OSError):
            return entry if entry.census == _census(str(self.files(key))) else None
        return None

    @contextmanager
    def lock(self, name: str, *, shared: bool = False) -> Iterator[None]:
        """For a block that writes to the cache. An OSError in it is reported as the disk's."""
        with disk_errors(self.root), locks.hold(self._locks / name, self._control, shared=shared):
            yield

    @contextmanager
    def pin(self, key: str) -> Iterator[None]:
        """Keep an entry, built or not, from being evicted."""
        with locks.hold(self._locks / f"{key}.use", self._control, shared=True):
            try:
                yield
            finally:
                self.mark_used(key)

    def mark_used(self, key: str) -> None:
        with suppress(OSError):
            if self.entry(key):
                os.utime(self._layers / key / "entry.json", (time.time(),) * 2)

    def ensure(self, key: str, build: Callable[[Path, Path], Entry], estimate: int = 0) -> Entry:
        """Build a pinned entry unless a sound one exists. `build` gets its folder and a spare one."""
        if entry := self.sound(key):
            return entry
        with self.lock(f"{key}.build"):
            if entry := self.sound(key):
                return entry
            log.debug("%s is not in the cache", key)
            if damaged := self._own(key):
                self._control.progress.say(f"{damaged.label} is damaged, so it is rebuilt.")
                self._remove(key)
            place = self._layers / key
            if place.is_symlink() or any(os.path.lexists(place / name) for name in _PARTS) or place.is_file():
                raise HostError(
                    f"farm needs to build in {place}, but cannot tell that it made what is there",
                    "move that away, or set FARM_CACHE to another folder",
                )
            with self.workspace(reserve=estimate) as folder:
                self.trim(needed=estimate)
                draft, spare = folder / "entry", folder / "spare"
                (draft / "files").mkdir(parents=True)
                spare.mkdir()
                entry = replace(build(draft / "files", spare), key=key)
                with self.walking:
                    entry = _seal(entry, draft / "files")
                (draft / "entry.json").write_bytes(msgspec.json.encode(entry))
                parents = filter(None, map(self.entry, entry.parents))
                if key.startswith(_PRIVATE) or any(each.is_private for each in (entry, *parents)):
                    (place if place.exists() else draft).chmod(0o700)
                if place.exists():  # it holds files that are not farm's
                    for name in _PARTS:
                        (draft / name).rename(place / name)
                else:
                    draft.rename(place)
            return entry

    @contextmanager
    def workspace(self, reserve: int = 0) -> Iterator[Path]:
        """A temporary folder that only its owner can enter. If farm is killed, the next one removes it."""
        with ExitStack() as stack:
            with self.lock("work", shared=True):
                folder = folders.make(self._work, str(reserve))
                stack.callback(folders.remove, folder)  # after the lock, since NFS keeps a file that is open
                # On NFS, other hosts would not see a lock on the folder itself.
                stack.enter_context(locks.hold(folders.mark_of(folder), self._control))
            yield folder

    def _sweep(self) -> None:
        with self.lock("work"):
            abandoned = [each for each in folders.marked(self._work) if locks.is_free(folders.mark_of(each))]
        for folder in abandoned:
            folders.remove(folder)

    def _protect_older_entries(self) -> None:
        """An older farm left copies of projects, which may hold secrets, open to all users."""
        for key in os.listdir(self._layers):
            entry = self._own(key) if key.startswith((*_PRIVATE, _WHOLE_PROJECT)) else None
            if entry:
                with suppress(OSError):  # such as another user's entry in a shared cache
                    (self._layers / key).chmod(0o700)
                if key.startswith(_WHOLE_PROJECT):
                    self.discard(entry)

    def discard(self, entry: Entry) -> bool:
        """Returns whether it is gone. It stays while it is in use."""
        with suppress(HostError, OSError):  # the cache may be read-only
            self._evict([entry])
        return not self._own(entry.key)

    def clear_tools(self) -> None:
        """Remove what uv and rattler have cached for farm."""
        with self.busy(alone=True):  # a build may be reading it
            for tool in TOOLS:
                for folder in folders.marked(self.root / tool):
                    folders.remove(folder)

    @contextmanager
    def busy(self, *, alone: bool = False) -> Iterator[None]:
        """Held by every build and run on this cache. A timed run holds it `alone`."""
        with ExitStack() as stack:
            # A timed run waits inside the gate, so that new runs cannot keep it waiting for ever.
            with locks.hold(self._locks / "gate", self._control):
                stack.enter_context(locks.hold(self._locks / "busy", self._control, shared=not alone))
            yield

    def limit(self, used: int) -> int:
        """By default half of the disk that would be free without the cache, up to 30 GiB."""
        return self._limit or min(DEFAULT_LIMIT, (shutil.disk_usage(self.root).free + used) // 2)

    def trim(self, needed: int = 0, to: int | None = None) -> int:
        """Evict until the cache, with the builds under way, is within its limit. Returns the bytes freed."""
        # One at a time, or each of several builds would free the whole excess for itself.
        with locks.locked(self._layers):
            used = self._used()
            limit = self.limit(used) if to is None else to
            freed, excess = 0, max(used + self._reserved() - limit, self._shortfall(needed))
            entries = self.entries() if excess > 0 or to == 0 else []
            for entry in entries:
                if freed >= excess and to != 0:
                    break
                freed += self._evict([*(image for image in entries if entry.key in image.parents), entry])
            if needed and used - freed > limit:
                self._control.say_once(
                    f"Images in use keep the cache over its limit of {format_size(limit)}."
                )
            return freed

    def has_room(self, needed: int) -> bool:
        """Whether so many more bytes fit without evicting anything."""
        used = self._used()
        return used + self._reserved() + needed <= self.limit(used) and self._shortfall(needed) <= 0

    def _reserved(self) -> int:
        """The bytes that the builds under way will need. The name of each workspace ends with its share."""
        return sum(int(folder.name.rpartition("-")[2]) for folder in folders.marked(self._work))

    def _shortfall(self, needed: int) -> int:
        """How many free bytes the disk lacks for a build of this size."""
        return needed and needed + DISK_MARGIN - shutil.disk_usage(self.root).free

    def _used(self) -> int:
        """The bytes in the cache. Every build asks for this, so each entry's size is read only once."""
        known = self._sizes
        keys = os.listdir(self._layers)
        self._sizes = sizes = {key: known.get(key) or (self._own(key) or Entry(key)).size for key in keys}
        return sum(sizes.values())

    def _evict(self, entries: list[Entry]) -> int:
        """Remove all of these, or none if one is in use. Returns the bytes freed."""
        with ExitStack() as stack:
            if not all(stack.enter_context(locks.attempt(self._locks / f"{e.key}.use")) for e in entries):
                return 0
            freed = 0
            for entry in entries:
                with suppress(OSError):  # such as another user's entry in a shared cache
                    if self._remove(entry.key):
                        log.debug("evicted %s", entry.key)
                        freed += entry.size
            return freed

    def _remove(self, key: str) -> bool:
        """This needs no free space. The record goes last, so an interrupted removal can be finished."""
        if not self._own(key):
            return False
        place, files, record = self._layers / key, self.files(key), self.entry(key)
        if files.is_dir():
            items = list(walk(files))
            # A file without the stamp is a changed file of farm's, unless there are more files than before.
            if record and len(items) <= record.census[0]:
                shutil.rmtree(files)
            else:
                _remove_stamped(files, items)
        if os.path.lexists(files):
            kept = files.rename(place / f"kept-{secrets.token_hex(4)}")
            self._control.progress.say(
                f"Files that farm did not write were in {files}. They are now in {kept}."
            )
        (place / "entry.json").unlink(missing_ok=True)
        with suppress(OSError):  # anything else in it stays
            place.rmdir()
        return True


def _stamped(item: os.DirEntry[str]) -> bool:
    return item.stat(follow_symlinks=False).st_mtime == STAMP


def _remove_stamped(files: Path, items: list[os.DirEntry[str]]) -> None:
    for item in reversed(items):
        if item.is_dir(follow_symlinks=False):
            with suppress(OSError):
                os.rmdir(item.path)
        elif _stamped(item):
            os.unlink(item.path)
    with suppress(OSError):
        files.rmdir()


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
        paths += 1
        size += status.st_size if regular else 0
        # Bytecode is shared between images that do not depend on each other, so each of them counts it.
        linked = entry.parents and regular and status.st_nlink > 1 and not item.name.endswith(".pyc")
        on_disk += 0 if linked else status.st_blocks * 512
    return replace(entry, size=on_disk, census=(paths, size))

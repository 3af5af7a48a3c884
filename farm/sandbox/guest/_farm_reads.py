"""Tells farm which files, folders and variables the script's own code asks for and does not find.

It also tells which ones the run makes or removes, since those are not its input. Only the host can see
whether one exists outside the sandbox.
"""

from __future__ import annotations

import atexit
import builtins
import io
import os
import sys
from os.path import dirname, join, normpath  # bound now, since a script may replace them with mocks
from posix import F_OK, access, getcwd, scandir, stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from farm.sandbox.guest import _farm_callers as callers
    from farm.sandbox.guest import _farm_failures as failures
    from farm.sandbox.guest._farm_observe import observe, observed
else:
    import _farm_callers as callers
    import _farm_failures as failures
    from _farm_observe import observe, observed

WORK, SCRATCH = failures.WORK, dirname(failures.FOLDER)
HOME = SCRATCH + "/work"  # WORK, or a link to it
# The system's own folders differ in every sandbox, and no flag brings them in.
SYSTEM = ("/dev", "/proc", "/sys", "/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/run", "/mnt/farm")
IGNORED = tuple(each + "/" for each in (*SYSTEM, "/.dockerenv", sys.prefix, failures.FOLDER))
# These look at a path in order to make, remove or spell it. A glob is told as its pattern.
NOT_READING = {"makedirs", "mkdir", "touch", "rmtree", "realpath", "resolve", "which", "glob", "rglob"}
REMOVING = {"pop", "__delitem__", "delenv"}
WRITING = os.O_WRONLY | os.O_CREAT
MOST_LOOKS = 20  # at the callers, for one path
MOST_TOLD = 3000  # lines of each kind
MOST_BYTES = 1 << 20  # from all processes together, so that there is room to tell of failures
MOST_SCANNED = 20000  # files, to find those that native code wrote

VARIABLES = vars(os.environ)["_data"]

_looks: dict[str, int] = {}
_told: dict[str, set[object]] = {
    kind: set() for kind in ("from", "asked", "made", "removed", "variable", "set", "database")
}
_missing: set[str] = set()
_listed_folders: set[str] = set()

with open(join(failures.FOLDER, "left_out")) as _file:
    LAID_OUT = stat(_file.fileno()).st_mtime_ns  # a file that is newer was written by the run
    LEFT_OUT = tuple(f"{WORK}/{name}/" for name in eval(_file.read()))


def tell_once(kind: str, value: object) -> None:
    if value not in _told[kind] and len(_told[kind]) < MOST_TOLD:
        _told[kind].add(value)
        if bytes_told() < (MOST_BYTES // 2 if kind in ("made", "removed") else MOST_BYTES):
            failures.tell(**{"read_" + kind: value})


def bytes_told() -> int:
    try:
        return stat(failures.TOLD_FD).st_size
    except OSError:  # the script closed it
        return 0


def located(text: str) -> str:
    """The absolute path, or "" if it cannot stand for anything of the user's."""
    if not text or text.startswith(IGNORED) or "\0" in text:
        return ""
    if text.startswith("~/"):
        text = HOME + text[1:]
    try:
        path = normpath(text if text.startswith("/") else join(getcwd(), text))
    except OSError:  # the script removed its working folder
        return ""
    if (path + "/").startswith(HOME + "/"):
        return WORK + path[len(HOME) :]
    if (path + "/").startswith(IGNORED):
        return ""
    top, slash, _ = path[len(SCRATCH) + 1 :].partition("/")
    top = f"{SCRATCH}/{top}/"
    is_temporary = slash and path.startswith(top) and not WORK.startswith(top) and access(top, F_OK)
    return "" if is_temporary else path


def tell_asked(text: str, path: str, pattern: str = "") -> None:
    missing, present = 0, path
    while not access(present, F_OK):
        missing, present = missing + 1, dirname(present)
    is_absolute = text.startswith(("/", "~/"))
    if is_absolute and not (missing or (path + "/").startswith((WORK + "/", callers.ABOVE))):
        return
    if text.startswith("~/"):
        tell_once("variable", "HOME")
    tell_once("from", WORK)
    tell_once("asked", (path, pattern, missing, is_absolute))
    if missing:
        _missing.add(path)
    elif pattern and (path + "/").startswith(WORK + "/"):
        _listed_folders.add(path)
        tell_new_files(path, is_deep=False)


def ask(text: str, path: str, pattern: str = "", is_a_glob: bool = False) -> None:
    """Tell of it if the script's own code asked, or gave the path to the library that asks."""
    if len(_looks) > MOST_SCANNED:
        _looks.clear()
    _looks[path + pattern] = looks = _looks.get(path + pattern, 0) + 1
    if looks > MOST_LOOKS:
        return
    if (path + "/").startswith(LEFT_OUT):  # it is the project's, whoever asks
        tell_asked(text, path, pattern)
        return
    frames = callers.library_frames()
    if frames is None:
        return
    functions = [frame.f_code.co_name for frame in frames]
    packages = set(map(callers.package_of, frames))
    if functions[:1] == ["rmtree"]:
        on_removed(path)
    if not is_a_glob and ("glob" in packages or NOT_READING.intersection(functions)):
        return
    if packages <= callers.FOR_PATHS:
        tell_asked(text, path, pattern)
        return
    for given in callers.paths_given_to(frames[-1]):
        named = located(given)
        if named in (path, f"{path}/{pattern}"):
            tell_asked(given, path, pattern)
        elif named and path.startswith(named + "/") and not access(named, F_OK):
            tell_asked(given, named)


def on_check(path: object, *_: object, dir_fd: object = None, **__: object) -> None:
    text = callers.text_of(path)
    if dir_fd is None and text and not text.startswith(IGNORED) and not access(text, F_OK):
        place = located(text)
        if place:
            ask(text, place)


def on_listing(path: object = None) -> None:
    text = "." if path is None else callers.text_of(path)
    place = located(text)
    if place:
        ask(text, place, "*")


def on_glob(pathname: object, root_dir: object = None, recursive: bool = False, **_: object) -> None:
    pattern = callers.text_of(pathname)
    parts = (pattern if recursive else pattern.replace("**", "*")).split("/")
    fixed = next((n for n, part in enumerate(parts) if set(part) & set("*?[")), len(parts))
    text = join(callers.text_of(root_dir), "/".join(parts[:fixed])) or "."
    place = located(text)
    if place and (fixed < len(parts) or not access(place, F_OK)):
        ask(text, place, "/".join(parts[fixed:]), is_a_glob=True)


def on_open(file: object, mode: object = "r", flags: object = 0, *_: object, **__: object) -> None:
    writes = set(mode) & set("wax") if type(mode) is str else type(flags) is int and flags & WRITING
    if writes:
        on_made(file)
    else:
        on_check(file)


def on_database(path: object) -> None:
    """SQLite makes an empty database where there is none. A script that looked for it first knows that."""
    place = located(callers.text_of(path))
    if place and place not in _missing and not access(place, F_OK):
        on_check(path)
        tell_once("database", place)


def on_made(path: object, *_: object, **__: object) -> None:
    place = located(callers.text_of(path))
    if not place:
        return
    if access(dirname(place), F_OK):
        tell_once("made", place)
    else:  # the folder to write in is missing
        on_check(dirname(callers.text_of(path)))


def on_removed(path: object, *_: object, dir_fd: object = None, **__: object) -> None:
    place = located(callers.text_of(path))
    if place and dir_fd is None and not (WORK + "/").startswith(place + "/"):
        tell_once("removed", place)


def on_renamed(src: object, dst: object, *_: object, **__: object) -> None:
    on_check(src)
    on_made(dst)


def on_command(command: object) -> None:
    """A program that is not Python has no hooks, so what its command names counts as asked for."""
    if callers.own_call_through({"subprocess", "os", "asyncio"}) is None:
        return
    words = list(map(callers.text_of, command if isinstance(command, (list, tuple)) else [command]))
    is_for_a_shell = len(words) == 1 or words[0].endswith("sh")
    if is_for_a_shell:
        words = " ".join(words).replace('"', " ").replace("'", " ").replace(";", " ").split()
    for word in words[:200]:
        for rest in word.split("$")[1:] if is_for_a_shell else ():
            name = "".join(each if each.isalnum() or each == "_" else " " for each in rest.lstrip("{"))
            name = name.partition(" ")[0]
            if name and os.fsencode(name) not in VARIABLES and f"{name}=" not in str(command):
                tell_once("variable", name)
    for word in words[1:200] if words[:1] != ["echo"] else ():
        folder = dirname(word) if "*" in word else word
        place = located(folder) if len(word) < 200 and not word.startswith("-") else ""
        if place and not access(place, F_OK):
            tell_asked(folder, place)


def on_variable(name: str) -> None:
    """Each use of `os.environ` encodes the name."""
    if name in _told["set"] or (name != "HOME" and os.fsencode(name) in VARIABLES):
        return
    if sys._getframe(2).f_code.co_name == "__setitem__":
        tell_once("set", name)
        return
    functions = callers.own_call_through(callers.FOR_VARIABLES)
    if functions is not None:  # a script that removes a variable does not want the host's value
        tell_once("variable" if REMOVING.isdisjoint(functions) else "set", name)


class MissingModules:
    """The last finder, which Python asks only for a module that the others do not have."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: object = None) -> None:
        if callers.own_call_through(callers.FOR_MODULES) is None:
            return
        for folder in filter(None, (located(callers.text_of(each) or ".") for each in path or sys.path)):
            for ending in (".py", "/__init__.py"):
                place = f"{folder}/{name.rpartition('.')[2]}{ending}"
                if not access(place, F_OK):
                    tell_asked(os.path.relpath(place) if place.startswith(WORK) else place, place)


def hook_glob(glob: Any) -> None:
    observe(glob, "iglob", on_glob)  # glob.glob calls it


def hook_pathlib(pathlib: Any) -> None:
    def on_path_glob(folder: object, pattern: object, **_: object) -> None:
        on_glob(pattern, folder, recursive=True)

    def on_rglob(folder: object, pattern: object, **_: object) -> None:
        on_glob("**/" + callers.text_of(pattern), folder, recursive=True)

    pathlib.Path.glob = observed(pathlib.Path.glob, on_path_glob)
    pathlib.Path.rglob = observed(pathlib.Path.rglob, on_rglob)


class Unobserved(str):
    """A path that farm itself lists. The audit hook takes only plain text for a path."""


def tell_new_files(top: str, is_deep: bool) -> None:
    folders, scanned = [top], 0
    while folders and scanned < MOST_SCANNED:
        try:
            for entry in scandir(Unobserved(folders.pop())):
                scanned += 1
                if entry.is_dir(follow_symlinks=False):
                    folders += [entry.path] if is_deep else []
                elif entry.stat(follow_symlinks=False).st_mtime_ns > LAID_OUT and not entry.is_symlink():
                    tell_once("made", entry.path)
        except OSError:
            continue


def tell_what_appeared() -> None:
    """Native code and other programs make files without Python's functions."""
    for path in list(_missing):
        if access(path, F_OK):
            tell_once("made", path)
            tell_new_files(path, is_deep=True)
    if _listed_folders:
        tell_new_files(WORK, is_deep=True)


EVENTS: dict[str, Callable[..., None]] = {
    "open": on_open,
    "os.listdir": on_listing,
    "os.scandir": on_listing,
    "sqlite3.connect": on_database,
}


def on_event(event: str, arguments: tuple[object, ...]) -> None:
    if event in EVENTS:
        try:  # noqa: SIM105
            EVENTS[event](*arguments)
        except Exception:  # the script's call must go on
            pass


def start() -> None:
    # An audit hook leaves `open` as it is, but makes `id` and a few other functions slower.
    if hasattr(sys, "addaudithook") and not access(join(failures.FOLDER, "timed"), F_OK):
        sys.addaudithook(on_event)
    else:
        observe(io, "open", on_open)
        vars(builtins)["open"] = io.open
        observe(os, "open", lambda path, flags, *_, **__: on_open(path, None, flags))
        observe(os, "listdir", on_listing)
        observe(os, "scandir", on_listing)
    actions: dict[str, Callable[..., None]] = {
        "stat": on_check,
        "lstat": on_check,
        "access": on_check,
        "chdir": on_check,
        "mkdir": on_made,
        "rename": on_renamed,
        "replace": on_renamed,
        "remove": on_removed,
        "unlink": on_removed,
        "rmdir": on_removed,
    }
    for name, action in actions.items():
        observe(os, name, action)
    os.environ.encodekey = observed(os.environ.encodekey, on_variable)
    sys.meta_path.append(MissingModules())
    atexit.register(tell_what_appeared)

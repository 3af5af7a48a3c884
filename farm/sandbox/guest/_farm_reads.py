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

from _farm_base import (
    FOLDER,
    LAST_CHECKS,
    SETTINGS,
    TOLD_FD,
    WORK,
    after_import,
    before,
    observe,
    observed,
    replace,
    stack,
    tell,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

SCRATCH = dirname(FOLDER)
HOME = SCRATCH + "/work"  # WORK, or a link to it
ABOVE = SCRATCH + "/above/"  # what a project gets of the folders above it
OWN_FOLDERS = (WORK + "/", ABOVE, FOLDER + "/user/")  # a project is installed in the last
LEFT_OUT = tuple(f"{WORK}/{name}/" for name in SETTINGS["left_out"])
# The system's own folders differ in every sandbox, and no flag brings them in.
SYSTEM = ("/dev", "/proc", "/sys", "/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/run", "/mnt/farm")
IGNORED = tuple(each + "/" for each in (*SYSTEM, "/.dockerenv", sys.prefix, FOLDER))
# These modules of the standard library only ask for what their caller asks for.
FOR_PATHS = {"os", "genericpath", "posixpath", "pathlib", "glob", "codecs", "contextlib"}
FOR_VARIABLES = {"os", "posixpath", "pathlib", "_collections_abc", "collections", "string"}
FOR_MODULES = {"importlib", "_frozen_importlib", "_frozen_importlib_external", "sitecustomize"}
PYTEST_HELPERS = ("importorskip", "delenv", "delitem")
# These look at a path in order to make, remove or spell it. A glob is told as its pattern.
NOT_READING = {"makedirs", "mkdir", "touch", "rmtree", "realpath", "resolve", "which", "glob", "rglob"}
REMOVING = {"pop", "__delitem__", "delenv"}
WRITING = os.O_WRONLY | os.O_CREAT
MOST_LOOKS = 20  # at the callers, for one path
MOST_TOLD = 3000  # lines of each kind
MOST_BYTES = 1 << 20  # from all processes together, so that there is room to tell of failures
MOST_SCANNED = 20000  # files, to find those that native code wrote
MOST_FRAMES = 60
MOST_ITEMS = 100  # of a list that a library is given
HAS_VARARGS, HAS_KEYWORDS = 4, 8  # flags of a code object

VARIABLES = vars(os.environ)["_data"]

_looks: dict[str, int] = {}
_told: dict[str, set[object]] = {
    kind: set() for kind in ("from", "asked", "made", "removed", "variable", "set", "database")
}
_missing: set[str] = set()
_listed_folders: set[str] = set()


def is_own(frame: FrameType) -> bool:
    filename = frame.f_code.co_filename
    if filename.startswith("<"):  # the script may start `python -c`
        return filename in ("<string>", "<stdin>") and frame.f_globals.get("__name__") == "__main__"
    return filename.startswith(OWN_FOLDERS) or not filename.startswith("/")


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def frames_from_script(may_pass: Callable[[FrameType], bool]) -> list[FrameType] | None:
    """The frames between this call and the script's own code, innermost first. None if one may not pass."""
    frames: list[FrameType] = []
    for _, frame in zip(range(MOST_FRAMES), stack()):
        if package_of(frame).startswith("_farm_"):
            continue
        if is_own(frame):
            return frames
        if not may_pass(frame):
            break
        frames.append(frame)
    return None


def own_call_through(packages: set[str]) -> list[FrameType] | None:
    return frames_from_script(
        lambda each: package_of(each) in packages or each.f_code.co_name in PYTEST_HELPERS
    )


def text_of(value: object) -> str:
    """The text of a path, or "". It runs none of the script's code, as `__fspath__` could."""
    if type(value) is bytes:
        return value.decode("utf-8", "surrogateescape")
    if type(value) is str or type(value).__module__.partition(".")[0] == "pathlib":
        return str(value)
    return value.path if type(value) is os.DirEntry else ""


def paths_given_to(frame: FrameType) -> Iterator[str]:
    """Each argument of the call that may be a path, and each such item of its lists."""
    code, variables = frame.f_code, frame.f_locals
    number = code.co_argcount + code.co_kwonlyargcount
    number += bool(code.co_flags & HAS_VARARGS) + bool(code.co_flags & HAS_KEYWORDS)
    values = [variables.get(name) for name in code.co_varnames[:number]]
    for value in values:
        if type(value) in (list, tuple, dict) and len(value) <= MOST_ITEMS and len(values) < 5 * MOST_ITEMS:  # type: ignore[arg-type]
            values.extend(value.values() if type(value) is dict else value)  # type: ignore[arg-type]
        elif 0 < len(text_of(value)) < 1000:
            yield text_of(value)


def tell_once(kind: str, value: object) -> None:
    if value not in _told[kind] and len(_told[kind]) < MOST_TOLD:
        _told[kind].add(value)
        if bytes_told() < (MOST_BYTES // 2 if kind in ("made", "removed") else MOST_BYTES):
            tell(**{"read_" + kind: value})


def bytes_told() -> int:
    try:
        return stat(TOLD_FD).st_size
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
    if is_absolute and not (missing or (path + "/").startswith((WORK + "/", ABOVE))):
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
    frames = frames_from_script(lambda each: package_of(each) not in FOR_MODULES)
    if frames is None:  # the script only imported the library that asks
        return
    functions = [frame.f_code.co_name for frame in frames]
    packages = set(map(package_of, frames))
    if functions[:1] == ["rmtree"]:
        on_removed(path)
    if not is_a_glob and ("glob" in packages or NOT_READING.intersection(functions)):
        return
    if packages <= FOR_PATHS:
        tell_asked(text, path, pattern)
        return
    for given in paths_given_to(frames[-1]):
        named = located(given)
        if named in (path, f"{path}/{pattern}"):
            tell_asked(given, path, pattern)
        elif named and path.startswith(named + "/") and not access(named, F_OK):
            tell_asked(given, named)


def on_check(path: object, *_: object, dir_fd: object = None, **__: object) -> None:
    text = text_of(path)
    if dir_fd is None and text and not text.startswith(IGNORED) and not access(text, F_OK):
        place = located(text)
        if place:
            ask(text, place)


def on_listing(path: object = None) -> None:
    text = "." if path is None else text_of(path)
    place = located(text)
    if place:
        ask(text, place, "*")


def on_glob(pathname: object, root_dir: object = None, recursive: bool = False, **_: object) -> None:
    pattern = text_of(pathname)
    parts = (pattern if recursive else pattern.replace("**", "*")).split("/")
    fixed = next((n for n, part in enumerate(parts) if set(part) & set("*?[")), len(parts))
    text = join(text_of(root_dir), "/".join(parts[:fixed])) or "."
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
    place = located(text_of(path))
    if place and place not in _missing and not access(place, F_OK):
        on_check(path)
        tell_once("database", place)


def on_made(path: object, *_: object, **__: object) -> None:
    place = located(text_of(path))
    if not place:
        return
    if access(dirname(place), F_OK):
        tell_once("made", place)
    else:  # the folder to write in is missing
        on_check(dirname(text_of(path)))


def on_removed(path: object, *_: object, dir_fd: object = None, **__: object) -> None:
    place = located(text_of(path))
    if place and dir_fd is None and not (WORK + "/").startswith(place + "/"):
        tell_once("removed", place)


def on_renamed(src: object, dst: object, *_: object, **__: object) -> None:
    on_check(src)
    on_made(dst)


def on_command(command: object) -> None:
    """A program that is not Python has no hooks, so what its command names counts as asked for."""
    if own_call_through({"subprocess", "os", "asyncio"}) is None:
        return
    words = list(map(text_of, command if isinstance(command, (list, tuple)) else [command]))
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
    frames = own_call_through(FOR_VARIABLES)
    if frames is not None:  # a script that removes a variable does not want the host's value
        tell_once("set" if any(frame.f_code.co_name in REMOVING for frame in frames) else "variable", name)


class MissingModules:
    """The last finder, which Python asks only for a module that the others do not have."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: object = None) -> None:
        if own_call_through(FOR_MODULES) is None:
            return
        for folder in filter(None, (located(text_of(each) or ".") for each in path or sys.path)):
            for ending in (".py", "/__init__.py"):
                place = f"{folder}/{name.rpartition('.')[2]}{ending}"
                if not access(place, F_OK):
                    tell_asked(os.path.relpath(place) if place.startswith(WORK) else place, place)


def hook_pathlib(pathlib: Any) -> None:
    def on_path_glob(folder: object, pattern: object, **_: object) -> None:
        on_glob(pattern, folder, recursive=True)

    def on_rglob(folder: object, pattern: object, **_: object) -> None:
        on_glob("**/" + text_of(pattern), folder, recursive=True)

    # These must stay plain functions: before 0.25, trio refuses any other kind of method in `Path`.
    for name, action in (("glob", on_path_glob), ("rglob", on_rglob)):
        before(pathlib.Path, name, observed(lambda *arguments, **keywords: None, action))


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
                elif (
                    entry.stat(follow_symlinks=False).st_mtime_ns > SETTINGS["laid_out"]
                    and not entry.is_symlink()
                ):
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
    if hasattr(sys, "addaudithook") and not SETTINGS["is_timed"]:
        sys.addaudithook(on_event)
    else:
        observe(io, "open", on_open)
        replace(builtins, "open", io.open)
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
    replace(os.environ, "encodekey", observed(os.environ.encodekey, on_variable))
    after_import("glob", lambda glob: observe(glob, "iglob", on_glob))  # glob.glob calls it
    after_import("pathlib", hook_pathlib)
    sys.meta_path.append(MissingModules())
    atexit.register(tell_what_appeared)
    LAST_CHECKS.append(tell_what_appeared)

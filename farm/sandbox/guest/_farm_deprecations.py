"""Tells farm of a deprecation, if the user's own code caused it. `_farm_warnings` notices the warnings."""

from __future__ import annotations

import _warnings
import posix
import sys

from _farm_base import FOLDER, SETTINGS, append, own_file, tell
from _farm_packages import PYTHON, content_of, native_package, package_of, package_of_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    Call = tuple[str, FrameType]  # a frame, and the package that it belongs to

MOST_TOLD = 300  # by all processes together
MOST_CHARACTERS = 600
INSTALLED = FOLDER + "/user/"  # where a project is installed
WARNINGS = ("warnings", "_py_warnings")
DECORATED = ("arg", "wrapped", "wrapped_", "function", "func", "fun")  # what decorators call their function
TAKES_ANYTHING = 4 | 8  # the flags of a code object with *args and **kwargs

own_modules: set[object] = set()  # the names of those that were seen so far
test = ""  # the id of the project's test that runs, or of the file that pytest imports


def own_name(filename: str) -> str | None:
    """As `own_file`, but also for an installed copy of the project, a doctest and a relative path."""
    if filename.startswith(INSTALLED):
        return filename.rpartition("-packages/")[2]
    if "-packages/" in filename:
        return None
    is_relative = filename.startswith("<doctest ") or not filename.startswith(("/", "<"))
    return filename if is_relative else own_file(filename)


def own_name_of(frame: FrameType) -> str | None:
    filename = frame.f_code.co_filename
    if filename == "<preamble>" or (filename in ("<string>", "<stdin>") and not frame.f_back):
        return filename
    # A library may give the code that it generates any name.
    return own_name(filename) if filename.startswith(("/", "<")) or filename.endswith(".py") else None


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def line_of(frame: FrameType) -> str:
    """Python 3.7 gives the last line of a long call, so there it starts where the brackets open."""
    lines = content_of(frame.f_code.co_filename).splitlines()[: frame.f_lineno]
    before = [b" ".join(lines[-number:-1]) for number in range(1, 20 if sys.version_info < (3, 8) else 2)]
    start = max(before, key=lambda text: text.count(b"(") - text.count(b")"))
    return b"".join([start, *lines[-1:]]).decode(errors="replace")


def calls_warn(frame: FrameType) -> bool:
    """If not, native code raised the warning. That has no frame."""
    code = frame.f_code
    names = [
        name
        for name in (*code.co_names, *code.co_varnames, *code.co_freevars)
        if name.endswith(("warn", "warn_explicit")) or frame.f_globals.get(name) is _warnings.warn
    ]
    line = line_of(frame) if names else ""
    return any(name + "(" in line for name in names) if line else bool(names)


def decorated_module(frame: FrameType) -> str | None:
    """If a decorator such as `warnings.deprecated` warns, the module of what it decorates."""
    if module_of(frame) in (*WARNINGS, "typing_extensions") or "deprecat" in module_of(frame):
        for value in map(frame.f_locals.get, DECORATED):
            if callable(value):
                return str(getattr(value, "__module__", None))
    return None


def calls_in(frames: list[FrameType]) -> list[Call]:
    """Without the frames that only pass a call on. The list is empty if the user's own API warns."""
    calls = [
        (package_of(each.f_code.co_filename), each) for each in frames if module_of(each) not in WARNINGS
    ]
    decorated = decorated_module(frames[0])
    if decorated:
        if own_name(str(getattr(sys.modules.get(decorated), "__file__", "scenario.py"))):
            return []
        calls = [(package_of_module(decorated), frames[0]), *(c for c in calls if c[1] is not frames[0])]
    calls = [call for call in calls if call[0]]
    return [call for call in calls if call[0] != PYTHON or calls[0][0] == PYTHON]


def is_a_helper(frame: FrameType) -> bool:
    name = frame.f_code.co_name
    return "warn" in name or "deprecat" in name or (name.startswith("_") and not name.endswith("__"))


def passes_on(caller: FrameType, called: FrameType) -> bool:
    """Whether the caller is a decorator's wrapper, reads the user's class, or is the method of a subclass."""
    code = caller.f_code
    if code.co_flags & TAKES_ANYTHING == TAKES_ANYTHING or code.co_name == "__init_subclass__":
        return True
    if code.co_name == "__new__" and "bases" in code.co_varnames:  # of a metaclass
        return True
    if code.co_name != called.f_code.co_name or "self" not in code.co_varnames:
        return False
    return caller.f_locals.get("self") is called.f_locals.get("self")


def library_at_fault(category: type, text: str, blamed: str, frames: list[FrameType]) -> str:
    """The package that warns the user's line, which called these frames. "" if it warns someone else."""
    calls = calls_in(frames)
    if not calls:
        return ""
    package, warner = calls[0]
    rest = [frame for _, frame in calls]
    while len(rest) > 1 and is_a_helper(rest[0]):
        del rest[0]
    deprecated, *callers = rest
    if any(each.f_code.co_name == "<module>" for each in callers):  # the user only imported the library
        return ""
    if blamed not in map(module_of, frames):  # `stacklevel` leads out of the libraries
        return package
    if any(other != package for other, _ in calls):
        return ""
    if not calls_warn(frames[0]) and native_package(category, text, frames[0], "") != package:
        return ""
    has_a_level = any(type(each) is tuple and "stacklevel" in each for each in warner.f_code.co_consts)
    # With `stacklevel`, a library that names itself has used its own deprecated function.
    if has_a_level or blamed != module_of(warner):
        return package if all(passes_on(each, deprecated) for each in callers) else ""
    return package


def named_place(category: type, text: str, blamed: str) -> list[tuple[str, int]]:
    """The user's line that `warn_explicit` or the compiler names, although it is not running."""
    path = str(getattr(sys.modules.get(blamed), "__file__", blamed + ".py"))
    name = own_name(path)
    if not name or SETTINGS["is_timed"] or not posix.access(path, posix.F_OK):
        return []
    import gc

    # No filter is given the line, but Python holds it in a tuple meanwhile.
    keys = (each for each in gc.get_referrers(text) if type(each) is tuple and len(each) == 3)
    return [(name, each[2]) for each in keys if each[1] is category and type(each[2]) is int][:1]


def record(category: type, text: str, blamed: str, frame: FrameType, silencers: set[str]) -> bool:
    """`blamed` is the module that Python names for the warning. Returns whether there is room for more."""
    stack = [frame]
    while stack[-1].f_back:
        stack.append(stack[-1].f_back)
    own = [each for each in stack if own_name_of(each)]
    own_modules.update(map(module_of, own))
    below = stack[: stack.index(own[0])] if own else stack
    path = [(str(own_name_of(each)), each.f_lineno) for each in reversed(own)]
    libraries = {module_of(each).partition(".")[0] for each in below}
    if any(name.partition(".")[0] in libraries and "testing" not in name for name in map(str, silencers)):
        return True  # a library hides a warning that it causes itself
    if blamed != "sys" and blamed not in map(module_of, stack):
        path = named_place(category, text, blamed)
        package = package_of(frame.f_code.co_filename) if path and calls_warn(frame) else PYTHON
    elif not own:
        return True
    elif below:
        package = library_at_fault(category, text, blamed, below)
    else:
        package = "" if calls_warn(frame) else native_package(category, text, frame, line_of(frame))
    if not (package and path):
        return True

    message = "".join(text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "...")
    key, told = ascii((path[-1], package, message)).encode() + b"\n", content_of(FOLDER + "/deprecations")
    if key in told:
        return True
    if told.count(b"\n") >= MOST_TOLD:
        return False
    append("deprecations", key)
    facts = {"category": category.__name__, "message": message, "package": package, "test": test}
    tell(deprecation={**facts, "frames": [*path[:-1][:10], path[-1]]})
    return True

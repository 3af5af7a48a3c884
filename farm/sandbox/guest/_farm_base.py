"""What all hooks share: the run's settings, the way to report to farm, and the ways to observe a call.

No hook imports anything that Python has not loaded anyway, so a script starts as it would without farm.
"""

from __future__ import annotations

import os
import posix  # its functions have none of farm's hooks, and none of a script's mocks
import sys
import time
from os import getpid, write  # bound now, since a script may replace them with mocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from functools import partial
    from types import FrameType
    from typing import Any
else:
    from _functools import partial  # it is built in, where functools would import several modules

TOLD_FD = 99
FOLDER = os.path.dirname(os.path.realpath(__file__))
WORK = os.path.realpath(os.path.join(os.path.dirname(FOLDER), "work"))  # `_farm_project` may move it
STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
# It is taken out of the environment, so that a Python that the script starts knows that it is a child.
MAIN_PID = getpid() if os.environ.pop("FARM_MAIN", None) else None
SETTINGS: dict[str, Any] = {}  # `farm.sandbox.request` writes them
AFTER_IMPORT: dict[str, list[Callable[[Any], None]]] = {}  # `sitecustomize` calls these with the module
# A benchmark's process skips the exit handlers, and calls these. Each may say why its run proves nothing.
LAST_CHECKS: list[Callable[[], object]] = []
_OBSERVED: list[tuple[Any, str, Any]] = []
now = time.monotonic


def start_run() -> None:
    """Read the settings, and open the file that `tell` writes. A forked run does this again."""
    with open(FOLDER + "/settings") as file:
        # A file that is newer than this one was written by the run.
        SETTINGS.update(eval(file.read()), laid_out=posix.fstat(file.fileno()).st_mtime_ns)
    told = os.open(FOLDER + "/told", os.O_WRONLY | os.O_APPEND)
    os.dup2(told, TOLD_FD, inheritable=False)
    os.close(told)


def in_main_process() -> bool:
    return getpid() == MAIN_PID


def tell(**facts: object) -> None:
    """Write one line, as a Python literal. JSON would need an import, which fails while Python exits."""
    try:  # noqa: SIM105
        write(TOLD_FD, ascii(facts).encode() + b"\n")
    except OSError:  # the script closed it
        pass


def append(name: str, data: bytes) -> None:
    """Add to a file in farm's folder. It is opened each time, because a script may close descriptors."""
    try:
        file = posix.open(f"{FOLDER}/{name}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            write(file, data)
        finally:
            posix.close(file)
    except OSError:  # no descriptor or no space is left, which must not make the script fail
        pass


def run_source(name: str, **scope: object) -> dict[str, Any]:
    """Run a piece of source that the subject supplies, if it does. Returns the names that it defines."""
    path = f"{FOLDER}/{name}"
    if os.path.exists(path):
        with open(path) as file:
            exec(compile(file.read(), path, "exec"), scope)
    return scope


def own_file(filename: str) -> str | None:
    """The file's name in the script's folder, or None if it is a library's."""
    if filename.startswith(WORK + "/"):
        return filename[len(WORK) + 1 :]
    return filename if filename == "scenario.py" else None


def is_a_library(filename: str) -> bool:
    """For a file that is not the script's: whether it is neither farm's nor in the standard library."""
    is_standard = filename.startswith((STANDARD_LIBRARY, "<frozen ")) and "-packages/" not in filename
    return not is_standard and not filename.startswith(FOLDER)


def stack() -> Iterator[FrameType]:
    """The frames that are running, the innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def after_import(name: str, action: Callable[[Any], None]) -> None:
    AFTER_IMPORT.setdefault(name, []).append(action)


def before(owner: Any, name: str, action: Callable[..., object]) -> None:
    """Call `action` with the same arguments before each call of a function or method."""
    original = getattr(owner, name)

    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        action(*arguments, **keywords)
        return original(*arguments, **keywords)

    setattr(owner, name, named_like(original, wrapper))


def after(owner: Any, name: str, action: Callable[..., object]) -> None:
    """Call `action` with the result and then the arguments, after each call of a function or method."""
    original = getattr(owner, name)

    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        action(result, *arguments)
        return result

    setattr(owner, name, named_like(original, wrapper))


def named_like(original: Any, function: Any) -> Any:
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(function, name, getattr(original, name))
    function.__wrapped__ = original
    return function


def _finished() -> Any:
    return
    yield


_generator = _finished()
next(_generator, None)
_throw = _generator.throw  # raises its argument from C code
_Method: Any = type(_finished.__get__(0))


class _StandIn(partial):  # type: ignore[type-arg]
    def __get__(self, instance: object, owner: object = None) -> Any:
        """It becomes a method only if the original would, which a built-in function does not."""
        is_a_method = instance is not None and hasattr(vars(self)["__wrapped__"], "__get__")
        return _Method(self, instance) if is_a_method else self

    def __repr__(self) -> str:
        return repr(vars(self)["__wrapped__"])

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])


def observed(original: Any, action: Callable[..., object]) -> Any:
    """A stand-in for `original`, which first calls `action` with the same arguments.

    Unlike `before`, it adds no frame to a traceback. It is for functions whose errors scripts often meet.
    """

    class Call(partial):  # type: ignore[type-arg]
        # Before Python 3.11, a frame that raises an error again stays in its traceback. So `__new__`
        # returns an instance in place of raising, and Python's look-up of `__init__` then calls `_throw`.
        __init__ = property(partial.__call__)

        def __new__(*arguments: Any, **keywords: Any) -> Any:
            try:  # noqa: SIM105
                action(*arguments[1:], **keywords)
            except Exception:  # wrong arguments are for the original to refuse
                pass
            try:
                return original(*arguments[1:], **keywords)
            except BaseException as error:
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                return partial.__new__(Call, _throw, error)

    return named_like(original, _StandIn(Call))


def observe(module: Any, name: str, action: Callable[..., object]) -> None:
    """Put the stand-in in the module, and wherever else the standard library expects this very function."""
    original = getattr(module, name)
    stand_in = observed(original, action)
    stand_in.__module__ = module.__name__  # pickle looks for it there
    replace(module, name, stand_in)
    for each in ("supports_dir_fd", "supports_fd", "supports_follow_symlinks", "supports_effective_ids"):
        functions = getattr(os, each)
        if original in functions:
            functions.add(stand_in)


def replace(owner: Any, name: str, stand_in: Any) -> None:
    _OBSERVED.append((owner, name, getattr(owner, name)))
    setattr(owner, name, stand_in)


def stop_observing() -> None:
    """Put the originals back, since a benchmark must not time the stand-ins."""
    while _OBSERVED:
        owner, name, original = _OBSERVED.pop()
        if isinstance(getattr(owner, name), _StandIn):  # or the script has replaced it in turn
            setattr(owner, name, original)


start_run()

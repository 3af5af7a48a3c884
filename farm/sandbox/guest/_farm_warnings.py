"""Sees every warning, also one that is ignored or comes from C, and changes nothing about it.

Python's C code tries the filters in their order, and reads their list directly. So the list starts with a
filter that only looks and never matches. Python code reads the list through its methods, which leave it out.
"""

from __future__ import annotations

import _warnings
import sys
from _thread import _local
from sys import _getframe  # bound now, since a script may replace it with a mock

import _farm_deprecations as deprecations
from _farm_base import SETTINGS, after_import, tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from functools import partial
    from types import FrameType
    from typing import Any
else:
    from _functools import partial

MOST_TEXTS = 5  # from one place, as when a loop puts its value into the message
MOST_PLACES = 20000
MOST_FRAMES = 60
MOST_WHILE_TIMED = 2000  # warnings and copies of the filters. Together they take a few milliseconds
AFTER_THE_FIRST = slice(1, None)

_present = _local()  # the text and the module of the warning that this thread is raising
_texts: dict[tuple[object, ...], set[str]] = {}  # by the place that raised them
_is_deprecation: dict[type, bool] = {}
_own_modules = deprecations.own_modules
_looks_left = float("inf")
_has_stopped = False


class Noting:
    """Stands for a regular expression. No Python code runs when it is asked to match."""

    def __init__(self, name: str) -> None:
        self.match = partial(setattr, _present, name)


class Looking:
    """Stands for a class of warnings. Python asks it last, when the text and the module are noted."""

    def __subclasscheck__(self, category: type) -> bool:
        look(category, _getframe(1))
        return False


class ShownBefore(tuple):  # type: ignore[type-arg]
    """A key in a module's record of the warnings that were shown. For those, Python tries no filter.

    Without `stacklevel`, all the lines that call a library share one key. So this one notices its look-ups.
    """

    __hash__ = tuple.__hash__

    def __eq__(self, other: Any) -> bool:
        frame = _getframe(1)
        if type(other) is tuple and frame.f_globals.get("__warningregistry__", {}).get(self):
            _present.text, _present.module = self[0], frame.f_globals.get("__name__")
            look(self[1], frame)
        return tuple.__eq__(self, other)


WATCHER = ("ignore", Noting("text"), Looking(), Noting("module"), 0)
MATCHES_NOTHING = ("ignore", None, (), None, 0)


def look(category: type, warner: FrameType) -> None:
    """This must be quick, since a loop may raise one warning a million times."""
    global _looks_left
    try:
        _looks_left -= 1
        if _looks_left < 0:
            stop()
        elif _is_deprecation.get(category, True):
            frame, name = warner, warner.f_globals.get("__name__")
            place: tuple[object, ...] = (_present.module, name, frame.f_lineno)
            while name not in _own_modules and frame.f_back and len(place) < 2 * MOST_FRAMES:
                frame = frame.f_back
                name = frame.f_globals.get("__name__")
                place += name, frame.f_lineno
            texts = _texts.get(place, ())
            if _present.text not in texts and len(texts) < MOST_TEXTS:
                on_new_warning(category, place, warner)
    except Exception:  # the script's call must go on
        pass


def on_new_warning(category: type, place: tuple[object, ...], frame: FrameType) -> None:
    if len(_texts) > MOST_PLACES or len(_is_deprecation) > MOST_PLACES:
        _texts.clear()
        _is_deprecation.clear()
    # NumPy's VisibleDeprecationWarning is a UserWarning.
    is_named_so = any("Deprecat" in each.__name__ for each in category.__mro__)
    _is_deprecation[category] = is_named_so or issubclass(category, FutureWarning)
    if not _is_deprecation[category]:
        return
    text, module = _present.text, _present.module
    _texts.setdefault(place, set()).add(text)
    if not deprecations.record(category, text, module, frame, set(silencers(category, text))):
        stop()
    elif (
        module == frame.f_globals.get("__name__") and module not in _own_modules and not SETTINGS["is_timed"]
    ):
        frame.f_globals["__warningregistry__"].setdefault(
            ShownBefore((text, category, frame.f_lineno)), False
        )


def present_filters() -> object:
    warnings: Any = sys.modules.get("warnings")
    # From Python 3.14, each thread may have filters of its own.
    return warnings._get_filters() if hasattr(warnings, "_get_filters") else getattr(warnings, "filters", [])


def silencers(category: type, text: str) -> Iterator[str]:
    """The modules that are inside `catch_warnings` now, and have set a filter for this warning there."""

    def first_match(filters: Filters) -> object:
        matching = (each for each in filters if issubclass(category, each[2]))
        return next((each for each in matching if each[1] is None or each[1].match(text)), None)

    filters = present_filters()
    while isinstance(filters, Filters) and filters.original is not None:
        if first_match(filters) is not first_match(filters.original):
            yield filters.copied_by
        filters = filters.original


def shown(filters: Filters) -> list[Any]:
    return list.__getitem__(filters, AFTER_THE_FIRST)


class Filters(list):  # type: ignore[type-arg]
    original: Filters | None = None
    copied_by = ""

    def __init__(self, filters: Iterable[object] = ()) -> None:
        list.__init__(self, (WATCHER, *filters))

    def __getitem__(self, index: Any) -> Any:
        return self.copy() if index == slice(None) else shown(self)[index]

    def copy(self) -> list[Any]:
        """`catch_warnings` puts a copy in the place of the filters, so the copy must have the watcher too."""
        global _looks_left
        if _has_stopped:
            return shown(self)
        _looks_left -= 1
        if _looks_left < 0:
            stop()
        copy = Filters(shown(self))
        frame: Any = _getframe(1)
        while frame and frame.f_globals.get("__name__") in (__name__, "warnings", "_py_warnings"):
            frame = frame.f_back
        copy.original, copy.copied_by = self, frame and frame.f_globals.get("__name__")
        return copy

    __copy__ = copy

    def insert(self, index: Any, item: object) -> None:
        """In one step, since threads may add filters at the same time."""
        list.insert(self, index + 1 if index >= 0 else max(index + list.__len__(self), 1), item)

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + shown(self)

    def __reduce_ex__(self, _: object) -> Any:
        return list, (shown(self),)


def without_the_watcher(name: str, changes: bool) -> Any:
    def method(self: Filters, *arguments: Any, **keywords: Any) -> Any:
        filters = shown(self)
        plain = [shown(each) if isinstance(each, Filters) else each for each in arguments]
        result = getattr(filters, name)(*plain, **keywords)
        if changes:
            list.__setitem__(self, AFTER_THE_FIRST, filters)
        return result

    return method


for _name in ("__len__", "__iter__", "__reversed__", "__repr__", "__eq__", "__ne__", "__add__", "index"):
    setattr(Filters, _name, without_the_watcher(_name, changes=False))
for _name in ("__setitem__", "__delitem__", "pop", "clear", "sort", "reverse"):
    setattr(Filters, _name, without_the_watcher(_name, changes=True))


def stop() -> None:
    """From now on, no warning is looked at. The list keeps its length, as Python may be reading it."""
    global _looks_left, _has_stopped
    if not _has_stopped:
        tell(deprecations_cut=True)
    _looks_left, _has_stopped = 0, True
    filters = present_filters()
    if isinstance(filters, Filters):
        list.__setitem__(filters, 0, MATCHES_NOTHING)


def hook_warnings(warnings: Any) -> None:
    if not isinstance(warnings.filters, Filters):
        warnings.filters = Filters(each for each in warnings.filters if each is not WATCHER)


def start() -> None:
    global _looks_left
    if SETTINGS["is_timed"]:
        _looks_left = MOST_WHILE_TIMED
    if "warnings" not in sys.modules:  # until it is imported, Python uses this list
        _warnings.filters.insert(0, WATCHER)  # type: ignore[arg-type]
    after_import("warnings", hook_warnings)

"""Observes the calls of a function without adding a frame to the tracebacks of its errors."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from functools import partial
    from typing import Any
else:
    from _functools import partial  # it is built in, where functools would import several modules


def _finished() -> Any:
    return
    yield


_generator = _finished()
next(_generator, None)
_throw = _generator.throw  # raises its argument from C code
_Method: Any = type(_finished.__get__(0))


class _Observed(partial):  # type: ignore[type-arg]
    def __get__(self, instance: object, owner: object = None) -> Any:
        """It becomes a method only if the original would, which a built-in function does not."""
        is_a_method = instance is not None and hasattr(vars(self)["__wrapped__"], "__get__")
        return _Method(self, instance) if is_a_method else self

    def __repr__(self) -> str:
        return repr(vars(self)["__wrapped__"])

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])


def observed(original: Any, action: Callable[..., object]) -> Any:
    """A stand-in for `original`, which first calls `action` with the same arguments."""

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

    stand_in = _Observed(Call)
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(stand_in, name, getattr(original, name))
    vars(stand_in)["__wrapped__"] = original
    return stand_in


def observe(module: Any, name: str, action: Callable[..., object]) -> None:
    """Put the stand-in in the module, and wherever else the standard library expects this very function."""
    original = getattr(module, name)
    stand_in = observed(original, action)
    stand_in.__module__ = module.__name__  # pickle looks for it there
    setattr(module, name, stand_in)
    for each in ("supports_dir_fd", "supports_fd", "supports_follow_symlinks", "supports_effective_ids"):
        functions = getattr(sys.modules["os"], each)
        if original in functions:
            functions.add(stand_in)

"""The errors that farm reports in one line, each with its exit code."""

from collections.abc import Iterable
from difflib import get_close_matches


class FarmError(Exception):
    """Something that farm can explain. The message names the cause and the remedy."""

    exit_code = 4


class InputError(FarmError):
    """A flag, a setting or a scenario is wrong."""

    exit_code = 2


class SetupError(InputError):
    """The script lacks a module, a file or some input, so its runs say nothing about any release."""

    @classmethod
    def of(cls, need: str | None) -> "SetupError":
        return cls(f"{need}. If this failure is the bug that you are looking for, name it with --match")


class HostError(FarmError):
    """farm or the host failed: the index, the engine, the disk. Never a verdict, never remembered."""


class Untestable(FarmError):
    """This cell cannot be tried here. It becomes a `skip`, with the message as its reason."""

    exit_code = 3


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, else the choices."""
    choices = sorted(known)
    if near := get_close_matches(word.lower(), choices, n=1):
        return f"did you mean {near[0]}?"
    return f"choose from {', '.join(choices)}"

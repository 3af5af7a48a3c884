"""-v, which every command takes."""

import inspect
import logging
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from farm.cli.options import set_parameters
from farm.render.text import one_line


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from farm.render.public import scrub

        # sys.stderr is looked up each time, because the live progress display replaces it.
        print(
            f"{record.relativeCreated / 1000:7.2f} s  {one_line(scrub(record.getMessage()))}", file=sys.stderr
        )


def _start_logging(asked: bool) -> None:
    logger = logging.getLogger("farm")
    if asked and not logger.handlers:
        logger.addHandler(_Handler())
        logger.setLevel(logging.DEBUG)


_HELP = "Show what farm does, and how long each step takes."
Verbose = Annotated[bool, typer.Option("--verbose", "-v", callback=_start_logging, help=_HELP)]


def with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def wrapper(verbose: bool, **given: Any) -> None:
        command(**given)

    flag = inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Verbose)
    set_parameters(wrapper, [*inspect.signature(command).parameters.values(), flag])
    return wrapper

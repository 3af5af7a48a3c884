"""The flags that commands share. Those that become settings come from `farm.config.options`."""

import inspect
import logging
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from farm.cli import completion
from farm.config.options import OPTIONS
from farm.config.values import LIMITS
from farm.model.errors import InputError
from farm.report.text import one_line

Flags = dict[str, Any]  # by the names that `load_settings` takes
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and progress on stderr.")]
Code = Annotated[
    str | None, typer.Option("-c", "--code", metavar="CODE", help="A script, in place of --scenario.")
]
Rtol = Annotated[str | None, typer.Option(metavar="R", help="Relative tolerance. Default: 1e-5.")]
Atol = Annotated[
    str | None, typer.Option(metavar="A", help="Absolute tolerance. Default: 1e-14, and more in an array.")
]
Markdown = Annotated[
    bool, typer.Option("--markdown", help="Print the answer as Markdown, to paste into an issue.")
]
Repo = Annotated[
    Path | None, typer.Option(metavar="PATH", help="A git clone of the package, to name the commit.")
]
Explain = Annotated[bool, typer.Option("--explain", help="Find the function that causes each change.")]

SELECTORS = ("tf", "cuda", "cudnn", "python", "with", "as_of", "package", "versions")
SANDBOX = ("gpus", "runtime", "bake", "base", "no_sandbox")
PROJECT = ("project", "test", "command", "extra", "requirements", "lift_pins", "pytest_args")
DATA = ("data", "allow_downloads")
RUNNING = (*LIMITS, *SANDBOX, "env", "gpu_type", "seed", "repeat", "jobs", "rerun", "fresh", "cluster")
_COMPLETIONS: dict[str, Callable[..., list[str]]] = {
    "scenarios": completion.scenarios,
    "package": completion.packages,
    "tf": completion.releases,
    "versions": completion.releases,
    "python": completion.pythons,
    "cuda": completion.stacks,
}


def check_format(as_json: bool, as_markdown: bool) -> None:
    if as_json and as_markdown:
        raise InputError("--json and --markdown both print to stdout", "give only one of them")


def takes(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags. It gets those that were set as its first argument, a `Flags`."""

    has_scripts = "scenarios" in names
    every = (*names, "pytest_args") if has_scripts and "pytest_args" not in names else names

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapper(**given: Any) -> None:
            flags = {name: given.pop(f"flag_{name}") for name in every}
            flags = {name: value for name, value in flags.items() if value not in (None, False, [])}
            command(_with_scripts(flags, has_projects="project" in names) if has_scripts else flags, **given)

        own = list(inspect.signature(command).parameters.values())[1:]
        added = [_parameter(name) for name in every]
        first = 1 if names[:1] == ("scenarios",) else 0
        _set_parameters(wrapper, [*added[:first], *own, *added[first:]])
        return wrapper

    return decorate


def _with_scripts(flags: Flags, *, has_projects: bool) -> Flags:
    """The arguments before `--` are scripts, or a project's folder. With --project, all are for pytest."""
    words = flags.pop("pytest_args", [])
    for_pytest = len(sys.argv) - sys.argv.index("--") - 1 if "--" in sys.argv else 0
    own = 0 if "project" in flags else max(0, len(words) - for_pytest)
    if own and has_projects and "scenarios" not in flags and Path(words[0]).is_dir():
        from farm.scenario.files import named_scenarios

        if words[0] not in named_scenarios():
            flags["project"], words, own = words[0], words[1:], 0
    scripts = [*flags.get("scenarios", ()), *words[:own]]
    return flags | {
        name: value for name, value in (("scenarios", scripts), ("pytest_args", words[own:])) if value
    }


def _set_parameters(command: Callable[..., None], parameters: list[inspect.Parameter]) -> None:
    """typer makes the flags from a command's signature."""
    keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]


def _parameter(name: str) -> inspect.Parameter:
    """A value stays text here, so that the same code reads a flag, a variable and farm.toml."""
    option = OPTIONS[name]
    kind: Any = list[str] | None if option.many else str | None
    flag: Any = (
        typer.Argument(metavar="SCRIPT", hidden=True, autocompletion=completion.scenarios)
        if name == "pytest_args"
        else typer.Option(
            *option.flags,
            metavar=option.metavar,
            help=f"{option.help} Default: {option.default}." if option.default else option.help,
            autocompletion=_COMPLETIONS.get(name),
        )
    )
    return inspect.Parameter(
        f"flag_{name}",
        inspect.Parameter.KEYWORD_ONLY,
        default=None if option.metavar else False,
        annotation=Annotated[kind if option.metavar else bool, flag],
    )


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from farm.report.public import scrub

        # sys.stderr is looked up each time, because the live progress display replaces it.
        message = one_line(scrub(record.getMessage()))
        print(f"{record.relativeCreated / 1000:7.2f} s  {message}", file=sys.stderr)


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
    _set_parameters(wrapper, [*inspect.signature(command).parameters.values(), flag])
    return wrapper

"""The flags that commands share. Those that become settings come from `farm.config.options`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from farm.config import values
from farm.config.options import OPTIONS

Flags = dict[str, Any]  # by the names that `load_settings` takes
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and progress on stderr.")]
Check = Annotated[bool, typer.Option("--check", help="Exit 1 on any `fail` or `other`.")]
Code = Annotated[
    str | None, typer.Option("-c", "--code", metavar="CODE", help="A script, in place of --scenario.")
]
MetricFlag = Annotated[
    str | None,
    typer.Option(
        "--metric",
        metavar="M",
        help="wall, cpu, peak_rss, import, rest, a benchmark function, or a regex with one group.",
    ),
]
HigherIsBetter = Annotated[bool, typer.Option("--higher-is-better", help="The metric is a rate or a score.")]
Threshold = Annotated[
    str | None,
    typer.Option("--threshold", metavar="PERCENT", help="The smallest change that counts. Default: 10%."),
]
BudgetFlag = Annotated[
    str | None,
    typer.Option(
        "--budget",
        metavar="TIME",
        help="Time for timed runs. Default: 200s, and more until there is an answer.",
    ),
]

SELECTORS = ("tf", "cuda", "cudnn", "python", "with", "as_of", "package", "versions")
LIMITS = tuple(values.LIMITS)
SANDBOX = ("gpus", "runtime", "bake", "base", "no_sandbox")
RUNNING = (*LIMITS, *SANDBOX, "gpu_type", "repeat", "jobs", "rerun", "cluster")


def takes(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags. It gets those that were set as its first argument, a `Flags`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapper(**given: Any) -> None:
            flags = {name: given.pop(f"flag_{name}") for name in names}
            command({name: value for name, value in flags.items() if value not in (None, False, [])}, **given)

        own = list(inspect.signature(command).parameters.values())[1:]
        added = [_parameter(name) for name in names]
        first = 1 if names[:1] == ("scenarios",) else 0
        ordered = [*added[:first], *own, *added[first:]]
        set_parameters(wrapper, ordered)
        return wrapper

    return decorate


def set_parameters(command: Callable[..., None], parameters: list[inspect.Parameter]) -> None:
    """typer makes the flags from a command's signature."""
    keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]


def _parameter(name: str) -> inspect.Parameter:
    """A value stays text here, so that the same code reads a flag, a variable and farm.toml."""
    option = OPTIONS[name]
    kind: Any = list[str] | None if option.many else str | None
    flag = typer.Option(
        *option.flags,
        metavar=option.metavar,
        help=f"{option.help} Default: {option.default}." if option.default else option.help,
        autocompletion=_scenario_names if name == "scenarios" else None,
    )
    return inspect.Parameter(
        f"flag_{name}",
        inspect.Parameter.KEYWORD_ONLY,
        default=None if option.metavar else False,
        annotation=Annotated[kind if option.metavar else bool, flag],
    )


def _scenario_names(incomplete: str) -> list[str]:
    from farm.scenario.files import named_scenarios

    return [name for name in named_scenarios() if name.startswith(incomplete)]

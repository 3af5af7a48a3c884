"""The flags that become settings, each declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

Flags = dict[str, Any]  # by the names that `load_settings` takes
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and progress on stderr.")]
Check = Annotated[bool, typer.Option("--check", help="Exit 1 on any `fail` or `other`.")]
Code = Annotated[
    str | None, typer.Option("-c", "--code", metavar="CODE", help="A script, in place of --scenario.")
]

SELECTORS = ("tf", "cuda", "cudnn", "python", "with", "as_of", "package", "versions")
LIMITS = ("memory", "cpus", "timeout", "processes", "scratch", "output")
SANDBOX = ("gpus", "runtime", "bake", "base", "no_sandbox")
RUNNING = (*LIMITS, *SANDBOX, "gpu_type", "repeat", "jobs", "rerun", "cluster")

# Values stay text here, so that a flag, a variable and farm.toml are read by the same code.
_ONE, _MANY, _SWITCH = str | None, list[str] | None, bool
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "scenarios": (_MANY, "NAME|PATH", "A scenario's name, or any script."),
    "tf": (_MANY, "VERSIONS", "2.14.0, 2.14, a list, 2.13..2.17, '>=2.13', latest or nightly."),
    "cuda": (_MANY, "VERSIONS", "CUDA stacks, none, or auto: the release's own where a GPU is used."),
    "cudnn": (_MANY, "VERSIONS", "cuDNN releases. Default: the release's own."),
    "python": (_MANY, "VERSIONS", "Python minors. Default: the release's own."),
    "with": (_MANY, "NAME=VERSIONS", "Pin another package. Several versions multiply the cells."),
    "as_of": (_MANY, "DATE|today", "Take dependencies as of this date. Default: release day."),
    "package": (_ONE, "NAME", "Test this distribution in place of TensorFlow."),
    "versions": (_MANY, "VERSIONS", "The releases of --package."),
    "match": (_ONE, "REGEX", "The symptom, in stdout or stderr."),
    "here": (_MANY, "PYTHON", "Also run in this existing environment, and show what differs."),
    "memory": (_ONE, "SIZE", "Memory for each run. Default: 4GiB."),
    "cpus": (_ONE, "N", "Cores for each run. Default: 2, and 1 for a timed run."),
    "timeout": (_ONE, "TIME", "Time for each run. Default: 60s."),
    "processes": (_ONE, "N", "Processes and threads for each run. Default: 1024."),
    "scratch": (_ONE, "SIZE", "Writable space for each run. Default: 1GiB."),
    "output": (_ONE, "SIZE", "Output kept of each stream. Default: 1MiB."),
    "gpus": (_ONE, "WHICH", "auto (as the scenario asks), none, all, a count, device=0,1 or UUIDs."),
    "gpu_type": (_MANY, "KINDS", "Kinds of GPU, such as T4,A100. Several multiply the cells."),
    "repeat": (_ONE, "N", "Top each cell up to N samples."),
    "jobs": (_ONE, "N", "Runs at once. Default: one for each core."),
    "runtime": (_ONE, "auto|docker|local", "Where scripts run. Default: auto."),
    "base": (_ONE, "IMAGE", "The base image. Default: Debian slim."),
    "cluster": (_ONE, "ADDRESS", "Run on this Ray cluster."),
    "bake": (_SWITCH, None, "Run from self-contained Docker images."),
    "rerun": (_SWITCH, None, "Run again, whatever is stored."),
    "no_sandbox": (_SWITCH, None, "Allow an imported scenario to run with no sandbox."),
    "yes": (_SWITCH, None, "Do not ask before a large matrix."),
}
_SPELLINGS = {"scenarios": ("--scenario", "-s"), "yes": ("--yes", "-y"), "jobs": ("--jobs", "-j")}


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
        parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in ordered]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    kind, metavar, text = _OPTIONS[name]
    spellings = _SPELLINGS.get(name, (f"--{name.replace('_', '-')}",))
    complete = _scenario_names if name == "scenarios" else None
    option = typer.Option(*spellings, metavar=metavar, help=text, autocompletion=complete)
    default = False if kind is _SWITCH else None
    return inspect.Parameter(
        f"flag_{name}", inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def _scenario_names(incomplete: str) -> list[str]:
    from farm.scenario.files import named_scenarios

    return [name for name in named_scenarios() if name.startswith(incomplete)]

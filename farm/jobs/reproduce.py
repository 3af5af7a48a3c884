"""Commands for other people: one that repeats a search, and one that runs a cell without farm."""

import shlex

from farm.jobs.axes import selector_flag
from farm.model.cell import Lock
from farm.model.digest import digest
from farm.model.scenario import Scenario
from farm.report.comment import SCRIPT_NAME
from farm.scenario.files import named_scenarios
from farm.settings import Settings


def uv_command(lock: Lock, scenario: Scenario) -> str | None:
    """None where part of the CUDA stack comes from conda, which uv cannot install."""
    stack = lock.having("cuda", "behind")
    if any(file.format != "wheel" for file in stack):
        return None
    named = [file for file in lock.files if file.role == "subject" or file.name in lock.requested]
    words = ["uv", "run", "--no-project", "--isolated", "--python", str(lock.cell.python)]
    if lock.cutoff:
        words += ["--exclude-newer", lock.cutoff]
        # These may be newer than the cut-off: pins, and a companion such as jaxlib that is uploaded late.
        late = [
            f for f in lock.having("dependency") if f in named or f.name.startswith(f"{lock.cell.package}lib")
        ]
        late += lock.having("subject") if lock.cell.as_of else ()
        words += [word for file in late for word in ("--exclude-newer-package", f"{file.name}=false")]
    words += [
        word for file in named if file not in stack for word in ("--with", f"{file.name}=={file.version}")
    ]
    lines, variables = [], [f"{name}={shlex.quote(value)}" for name, value in scenario.env.items()]
    if stack:
        folders = []
        for files in filter(None, (lock.having("cuda"), lock.having("behind"))):
            folders.append(f"{files[0].role}-{digest([file.sha256 for file in files])[:6]}")
            wheels = (f"{file.name}=={file.version}" for file in files)
            lines.append(shlex.join(["uv", "pip", "install", "--no-deps", "--target", folders[-1], *wheels]))
        globs = " ".join(f'"$PWD"/{folder}/nvidia/*/lib' for folder in folders)
        variables.append(f"LD_LIBRARY_PATH=$(printf %s: {globs})")
    command = " ".join([*variables, shlex.join([*words, "python", SCRIPT_NAME])])
    unavailable = "  # uv cannot download Python 3.7: have one on PATH" if lock.cell.python == "3.7" else ""
    return "\n".join([*lines, command + unavailable])


def farm_command(settings: Settings, scenario: Scenario, own: list[str]) -> str:
    """`own` holds the flags of bisect itself. Of the settings, only those that can change the answer."""
    words = ["farm", "bisect"]
    if scenario.path or scenario.name in named_scenarios():
        words += ["--scenario", scenario.path or scenario.name]
    else:
        words += ["-c", scenario.code] if len(scenario.code) < 300 else ["--scenario", SCRIPT_NAME]
    if settings.package != Settings.package:
        words += ["--package", settings.package]
    for axis, terms in settings.select.items():
        words += (selector_flag(axis, settings.package) + ",".join(terms)).split(" ", 1)
    if settings.match:
        words += ["--match", str(settings.match.match)]
    given = {**settings.limits, "repeat": settings.repeat, "gpus": settings.gpus != "auto" and settings.gpus}
    for name, value in given.items():
        words += [f"--{name}", str(value).removesuffix(".0")] if value else []
    return shlex.join([*words, *own])

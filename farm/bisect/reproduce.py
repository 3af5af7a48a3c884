"""Commands for other people: one that repeats a search, and one that runs a cell without farm."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from farm.config import values
from farm.config.options import flag_words
from farm.config.settings import Settings, data_folder
from farm.execution.builds import TOOLS_FOR_OLD_SOURCES
from farm.model.cell import Lock
from farm.model.digest import digest
from farm.model.scenario import SCRIPT_NAME, Scenario
from farm.model.units import GIB, KIB, MIB
from farm.model.versions import NEWEST
from farm.preparation.axes import selector_flag
from farm.preparation.default_package import missing_package
from farm.privacy.addresses import Scrubber
from farm.privacy.commands import public_command, quoted_for_a_shell
from farm.privacy.hiding import Hider
from farm.privacy.scenarios import folders_of, written_secrets
from farm.scenario.files import named_scenarios
from farm.subjects.dependencies import ALL_DEPENDENCIES

_SIZES = ("memory", "scratch", "output")
_PRIVATE_LABELS = frozenset(
    ("localhost", "localdomain", "local", "internal", "intranet", "private", "corp", "lan", "home")
)


def uv_command(lock: Lock, scenario: Scenario) -> str | None:
    """None for a project, with --seed, or where CUDA comes from conda, which uv cannot install."""
    stack = lock.having("cuda", "behind")
    if scenario.seed is not None or scenario.project or any(file.format != "wheel" for file in stack):
        return None
    values = {name: shlex.quote(value) for name, value in scenario.env.items()}
    values |= {name: f'"${{{name}}}"' for name in scenario.passed}
    variables = [f"{name}={value}" for name, value in values.items()]
    lines, folders = [], []
    for files in filter(None, (lock.having("cuda"), lock.having("behind"))):
        folder = f"{files[0].role}-{digest([file.sha256 for file in files])[:6]}"
        wheels = (f"{file.name}=={file.version}" for file in files)
        lines.append(shlex.join(["uv", "pip", "install", "--no-deps", "--target", folder, *wheels]))
        folders.append(f'"$PWD"/{folder}/nvidia/*/lib')
    if folders:
        variables.append(f"LD_LIBRARY_PATH=$(printf %s: {' '.join(folders)})")
    hider = Hider(written_secrets(scenario))
    arguments = quoted_for_a_shell(hider.hide_words(scenario.arguments), hider)
    command = " ".join([*variables, shlex.join(_uv_run(lock)), *arguments])
    if lock.cell.python == "3.7":
        command += "  # uv cannot download Python 3.7: have one on PATH"
    return _public("\n".join([*lines, command]), scenario)


def _uv_run(lock: Lock) -> list[str]:
    named = [file for file in lock.files if file.role == "subject" or file.name in lock.requested]
    if lock.supplied:  # uv's environments come without setuptools
        named.append(lock.supplied)
    words = ["uv", "run", "--no-project", "--isolated", "--python", str(lock.cell.python)]
    if lock.cutoff:
        words += ["--exclude-newer", lock.cutoff]
        # These may be newer than the cut-off: pins, and a companion such as jaxlib that is uploaded late.
        companion = f"{lock.cell.package}lib"
        late = [f for f in lock.having("dependency") if f in named or f.name.startswith(companion)]
        # A wheel with a build number, which is a sixth part of its name, may have come after release day.
        late += [f for f in lock.having("subject") if lock.cell.as_of or f.filename.count("-") == 5]
        cutoffs = {file.name: "false" for file in late}
        if lock.cutoff < TOOLS_FOR_OLD_SOURCES and any(file.format == "sdist" for file in lock.files):
            tools = {"setuptools", "wheel"}.difference(lock.requested, dict(lock.cell.pins))
            cutoffs |= dict.fromkeys(sorted(tools), TOOLS_FOR_OLD_SOURCES)
        for name, cutoff in cutoffs.items():
            words += ["--exclude-newer-package", f"{name}={cutoff}"]
    for file in named:
        if file not in lock.having("cuda", "behind"):
            words += ["--with", f"./{file.filename}" if file.is_own_build else f"{file.name}=={file.version}"]
    return [*words, "python", SCRIPT_NAME]


def farm_command(settings: Settings, scenario: Scenario, own: list[str], command: str = "bisect") -> str:
    """`own` holds the flags of that command. Only settings that can change the answer are included.

    The index, the channel and the cluster are left out, since their addresses may be private. So is
    --no-sandbox, which each person must choose for themselves.
    """
    words = ["farm", command]
    if command == "bench":
        words += _words_for_benchmarks(scenario)
    elif scenario.project:
        words += scenario.project.words(_from_here(scenario.path or "."))
    elif scenario.path or scenario.name_of_the_file in named_scenarios():
        words += ["--scenario", _from_here(scenario.path or scenario.name_of_the_file)]
    elif len(scenario.code) < 300:
        words += ["-c", scenario.code]
    else:
        words += ["--scenario", SCRIPT_NAME]
    if settings.named_release and settings.package not in settings.select:
        words += ["--package", f"{settings.package}=={settings.named_release}"]
    elif settings.subject is ALL_DEPENDENCIES:
        # Without it, a bisect of a project that names TensorFlow would be about TensorFlow.
        words += (
            ["--versions", NEWEST] if command == "bisect" and settings.package not in settings.select else []
        )
    elif settings.package != Settings.package or _would_be_refused(settings, scenario):
        words += ["--package", settings.package]
    for axis, terms in settings.select.items():
        flag, _, name = selector_flag(axis, settings.subject).partition(" ")
        for term in terms:  # one flag for each, since a comma can join two terms into one range
            words += [flag, name.removesuffix("=") + term if term.startswith("=") else name + term]
    words += flag_words(_public_settings(settings, scenario))
    words += [*own, *scenario.last_words]
    return _public(shlex.join(words), scenario, settings.private_addresses)


def _public_settings(settings: Settings, scenario: Scenario) -> dict[str, object]:
    """The other settings that can change the answer, each in a form that may be published."""
    return {
        "with": settings.added,
        "match": settings.match and settings.match.match,
        **_limits(settings, scenario),
        "seed": settings.seed,
        "repeat": settings.repeat,
        "gpus": settings.gpus != Settings.gpus and _any_host(settings.gpus),
        "gpu_type": ",".join(settings.gpu_type) or None,
        "runtime": settings.runtime != Settings.runtime and settings.runtime,
        "base": _public_image(settings.base, settings.private_addresses) if settings.base else None,
        "data": [path.name if path.is_absolute() else path for path in settings.data],
        "env": list(scenario.passed),
        "bake": settings.bake,
        "fresh": settings.fresh,
        "allow_downloads": settings.allow_downloads,
    }


def _public(command: str, scenario: Scenario, addresses: Sequence[str] = ()) -> str:
    folders = folders_of(scenario, Path(scenario.path) if scenario.path else None)
    return public_command(command, Hider(written_secrets(scenario)), Scrubber(addresses, folders))


def _words_for_benchmarks(scenario: Scenario) -> list[str]:
    folder, project = Path(scenario.path or scenario.name_of_the_file), scenario.project
    path = folder.joinpath(*(project.tests if project else ()))
    words = [path.name if path.parent == data_folder("scenarios") else _from_here(str(path))]
    if project and project.tests:
        return [*words, *replace(project, tests=()).words(_from_here(str(folder)))]
    return [*words, *(project.flags if project else ())]


def _from_here(path: str) -> str:
    """A path below the working folder stays whole, so that the command still works there."""
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path


def _would_be_refused(settings: Settings, scenario: Scenario) -> bool:
    """Whether farm would refuse the script if the command left out a --package that names the default."""
    is_only_named = settings.names_a_package and settings.package not in settings.select
    return is_only_named and bool(missing_package(scenario, replace(settings, names_a_package=False)))


def _limits(settings: Settings, scenario: Scenario) -> dict[str, str]:
    """The flags that bring the same limits into force where there is no farm.toml."""
    flags = dict(settings.limits)
    for name in values.LIMITS:  # memory comes first, and the default scratch space follows from it
        here = getattr(settings.limits_for(scenario), name)
        if here != getattr(Settings(limits=flags).limits_for(scenario), name):
            flags[name] = here
    return {name: _exact(amount, size=name in _SIZES) for name, amount in flags.items()}


def _exact(amount: float, *, size: bool) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size and amount % unit == 0:
            return f"{int(amount // unit)}{name}"
    return f"{Decimal(str(amount)).normalize():f}"


def _any_host(gpus: str) -> str:
    """A UUID identifies one card of this host, so others get only the number of cards."""
    return str(gpus.count(",") + 1) if "-" in gpus else gpus


def _public_image(image: str, private_addresses: Sequence[str]) -> str:
    """The name of an image, with REGISTRY in place of a host that looks private."""
    registry, slash, path = image.partition("/")
    if not slash or not (registry == "localhost" or "." in registry or ":" in registry):
        return image  # by Docker's own rule, it names no host
    host = registry.lower()
    private = (
        ":" in host
        or host.replace(".", "").isdigit()
        or not _PRIVATE_LABELS.isdisjoint(host.split("."))
        or any(host in address.lower() for address in private_addresses)
    )
    return f"REGISTRY/{path}" if private else image

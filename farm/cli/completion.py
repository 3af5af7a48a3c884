"""What the shell offers for a flag's value. Whatever goes wrong, it offers nothing and says nothing."""

import re
from contextlib import suppress

import typer

from farm.model.errors import FarmError

_WORDS = ("latest", "next", "nightly")


def scenarios(incomplete: str) -> list[str]:
    from glob import escape, glob

    from farm.scenario.files import named_scenarios

    scripts = sorted([*glob(f"{escape(incomplete)}*.py"), *glob(f"{escape(incomplete)}*/")])
    return [*scripts, *(name for name in named_scenarios() if name.startswith(incomplete))]


def packages(incomplete: str) -> list[str]:
    from farm.subjects.packages import KNOWN_PACKAGES

    return sorted(name for name in KNOWN_PACKAGES if name.startswith(incomplete))


def versions(context: typer.Context, incomplete: str) -> list[str]:
    """Of the package, or of the axis that the command line has named so far."""
    return _on(context, context.params.get("axis"), incomplete)


def releases(context: typer.Context, incomplete: str) -> list[str]:
    return _on(context, None, incomplete)


def pythons(context: typer.Context, incomplete: str) -> list[str]:
    return _on(context, "python", incomplete)


def stacks(context: typer.Context, incomplete: str) -> list[str]:
    return _on(context, "cuda", incomplete)


def _on(context: typer.Context, axis: str | None, incomplete: str) -> list[str]:
    from farm.cache.layers import Layers
    from farm.catalog.catalog import Catalog
    from farm.config.settings import load_settings
    from farm.system.control import Control

    typed = re.split(r",|\.\.", incomplete)[-1]  # the end of a list or a range
    with suppress(FarmError, OSError):
        settings = load_settings({"package": context.params.get("flag_package")})
        catalog = Catalog(settings.subject, Layers(settings, Control()))
        offered = [each.version for each in catalog.releases(axis or settings.package) if each.final]
        start = incomplete.removesuffix(typed)
        return [start + each for each in (*offered, *(() if axis else _WORDS)) if each.startswith(typed)]
    return []

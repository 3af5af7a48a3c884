"""What the shell offers for a flag's value. Whatever goes wrong, it offers nothing and says nothing."""

import re
from collections.abc import Callable
from contextlib import suppress

import typer

from farm.model.errors import FarmError

_WORDS = ("latest", "next", "nightly")


def _scenarios(incomplete: str) -> list[str]:
    from glob import escape, glob

    from farm.scenario.files import named_scenarios

    scripts = sorted([*glob(f"{escape(incomplete)}*.py"), *glob(f"{escape(incomplete)}*/")])
    return [*scripts, *(name for name in named_scenarios() if name.startswith(incomplete))]


def _packages(incomplete: str) -> list[str]:
    from farm.subjects.packages import KNOWN_PACKAGES

    return sorted(name for name in KNOWN_PACKAGES if name.startswith(incomplete))


def _on(axis: str | None) -> Callable[[typer.Context, str], list[str]]:
    """Offers the versions on this axis, or with None the releases of the package."""

    def offer(context: typer.Context, incomplete: str) -> list[str]:
        return _versions(context, axis, incomplete)

    return offer


def _on_the_named_axis(context: typer.Context, incomplete: str) -> list[str]:
    return _versions(context, context.params.get("axis"), incomplete)


def _versions(context: typer.Context, axis: str | None, incomplete: str) -> list[str]:
    from farm.cache.layers import Layers
    from farm.catalog.catalog import Catalog
    from farm.config.settings import load_settings
    from farm.system.control import Control

    typed = re.split(r",|\.\.", incomplete)[-1]  # the end of a list or a range
    with suppress(FarmError, OSError):
        settings = load_settings({"package": context.params.get("package")})
        catalog = Catalog(settings.subject, Layers(settings, Control()))
        offered = [each.version for each in catalog.releases(axis or settings.package) if each.final]
        start = incomplete.removesuffix(typed)
        return [start + each for each in (*offered, *(() if axis else _WORDS)) if each.startswith(typed)]
    return []


FOR_OPTION: dict[str, Callable[..., list[str]]] = {
    **dict.fromkeys(("scenarios", "pytest_args"), _scenarios),
    **dict.fromkeys(("tf", "versions", "baseline"), _on(None)),
    **dict.fromkeys(("good", "bad"), _on_the_named_axis),
    "package": _packages,
    "python": _on("python"),
    "cuda": _on("cuda"),
}

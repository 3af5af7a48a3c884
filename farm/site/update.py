"""Bringing the site up to date after a command has stored new results."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from farm.config.settings import Settings
from farm.model.errors import FarmError
from farm.site import write_site
from farm.store.database import Store
from farm.system.control import Progress


def update_site(
    store: Store, settings: Settings, progress: Progress, warn: Callable[[str], None] | None = None
) -> Path | None:
    """Return its first page. A failure is only a warning, since the answer is useful without the site."""
    try:
        with progress.doing("drawing the site"):
            return write_site(store, settings.results / "site", indexes=settings.private_addresses)
    except Exception as error:
        why = error if isinstance(error, FarmError) else f"{error!r}: `farm report` shows the details"
        (warn or progress.say)(f"The results are stored, but the site was not updated: {why}")
        return None


def prepare_drawing() -> None:
    """Import what draws the site, which takes a second."""
    for module in ("farm.site.overview", "farm.render.charts.draw", "matplotlib.backends.backend_svg"):
        with suppress(Exception):  # update_site reports it
            import_module(module)

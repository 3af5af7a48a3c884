"""Everything that a use case works with, opened when first needed and closed together."""

import logging
from contextlib import ExitStack, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Self

from farm.cache.layers import Layers
from farm.catalog.catalog import Catalog
from farm.config.settings import Settings
from farm.execution.pool import LocalPool, Pool
from farm.execution.probe import Prober
from farm.execution.worker import Worker
from farm.model.errors import FarmError
from farm.store.database import Store
from farm.system.control import Control, Progress


class Session:
    def __init__(self, settings: Settings, progress: Progress | None = None) -> None:
        self.settings = settings
        self.control = Control(progress)
        self.progress = self.control.progress
        self.page: Path | None = None  # the site's first page, once this session has written it
        self._warn = self.control.say_once if progress else logging.getLogger("farm").warning
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.control.stop()
        self._open.close()

    @cached_property
    def store(self) -> Store:
        return self._open.enter_context(Store(self.settings.results))

    @cached_property
    def layers(self) -> Layers:
        layers = Layers(self.settings, self.control)

        def trim() -> None:
            with suppress(OSError):
                layers.cache.trim()

        self._open.callback(trim)
        return layers

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.settings, self.layers, self.control)

    @cached_property
    def worker(self) -> Worker:
        worker = Worker(self.settings, self.layers, self.control)
        self._open.callback(worker.close)
        return worker

    @cached_property
    def pool(self) -> Pool:
        if self.settings.cluster:
            from farm.execution.cluster.pool import ClusterPool

            cluster = ClusterPool(self.settings, self.control)
            self._open.callback(cluster.close)
            cluster.open()
            return cluster
        pool = LocalPool(self.worker, self.settings.jobs, self.control, _load_site)
        self._open.callback(pool.close)
        return pool

    @cached_property
    def prober(self) -> Prober:
        return Prober(self.settings, self.store, self.catalog, self.pool, self.control)

    @property
    def site(self) -> Path:
        return self.settings.results / "site"

    def write_site(self) -> Path | None:
        """Bring the site up to date with the store, and return its first page.

        If that fails, it says why and returns None: the answer is worth having without the site.
        """
        try:
            from farm.site import write_site

            self.page = write_site(self.store, self.site, indexes=self.settings.private_addresses)
        except Exception as error:
            why = error if isinstance(error, FarmError) else f"{error!r}: `farm report` shows the details"
            self.page = None
            self._warn(f"The results are stored, but the site was not updated: {why}")
        return self.page


def _load_site() -> None:
    """Every job ends by drawing, and importing what draws takes a second."""
    for module in ("farm.site.overview", "farm.render.charts.draw", "matplotlib.backends.backend_svg"):
        with suppress(Exception):  # writing the site reports it
            import_module(module)

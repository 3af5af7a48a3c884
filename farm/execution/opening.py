"""Opening what runs need, and closing it again. Leaving any of these blocks stops the work in it."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from farm.cache.layers import Layers
from farm.catalog.catalog import Catalog
from farm.config.settings import Settings
from farm.execution.builds import Builder
from farm.execution.pool import LocalPool, Pool
from farm.execution.task import Task
from farm.execution.worker import Worker
from farm.model.run import Run
from farm.system.control import Control


@contextmanager
def open_catalog(settings: Settings, control: Control) -> Iterator[Catalog]:
    layers = Layers(settings, control)
    try:
        yield Catalog(settings.subject, layers)
    finally:
        control.stop()
        with suppress(OSError):
            layers.cache.trim()


@contextmanager
def open_worker(settings: Settings, control: Control) -> Iterator[tuple[Catalog, Worker]]:
    with open_catalog(settings, control) as catalog:
        worker = Worker(settings, catalog.layers, os.environ.get("CUDA_VISIBLE_DEVICES"))
        catalog.sources.build = worker.builder.wheel
        try:
            yield catalog, worker
        finally:
            control.stop()
            worker.close()


@contextmanager
def open_pool(settings: Settings, control: Control) -> Iterator[tuple[Catalog, Pool]]:
    """Its runs are made on the cluster if the settings name one, and otherwise on this host."""
    if settings.cluster:
        from farm.execution.cluster.pool import ClusterPool  # Ray is optional, and slow to import

        with open_catalog(settings, control) as catalog, closing(ClusterPool(settings, control)) as cluster:
            cluster.open()
            turn = threading.Lock()

            def run(tasks: Sequence[Task]) -> list[Run]:
                with turn:  # several threads resolve at once, and a cluster serves one caller
                    return list(cluster.run(tasks))

            catalog.sources.build = Builder(settings, catalog, run).wheel
            yield catalog, cluster
        return
    with (
        open_worker(settings, control) as (catalog, worker),
        closing(LocalPool(worker, settings.jobs)) as pool,
    ):
        yield catalog, pool

"""Joins the Docker sandbox to its base image and to baking, which `farm.sandbox` cannot import."""

from farm.config.settings import Settings
from farm.images.bake import Baker
from farm.images.base import base_image
from farm.images.image import Images
from farm.model.errors import HostError
from farm.model.run import Gpu
from farm.sandbox.docker import DockerRuntime
from farm.sandbox.engine import Engine, engine_expected
from farm.sandbox.interface import NotInstalled, Runtime
from farm.system.control import Control


class BakingRuntime(DockerRuntime):
    def __init__(self, engine: Engine, gpus: tuple[Gpu, ...], baker: Baker) -> None:
        super().__init__(engine, baker.base["Id"], gpus)
        self.baker = baker
        version, how = engine.info.get("ServerVersion", ""), "baked" if baker.always else "mounted"
        self.description = "; ".join([f"in Docker {version}, with {how} images", *self.loose_limits])


def open_runtime(settings: Settings, gpus: tuple[Gpu, ...], images: Images, control: Control) -> Runtime:
    try:
        engine = Engine.connect()
    except HostError:
        if settings.runtime != "auto" or settings.bake or engine_expected():
            raise
        raise NotInstalled("there is no Docker engine") from None
    base = base_image(engine, settings.base, images.cache, control)
    return BakingRuntime(engine, gpus, Baker(engine, base, images, always=settings.bake or engine.remote))

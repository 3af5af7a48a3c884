"""Joins the Podman sandbox to its base image, which `farm.sandbox` cannot import."""

from farm.config.settings import Settings
from farm.images.base import base_image
from farm.images.image import Images
from farm.model.run import Gpu
from farm.sandbox.interface import Runtime
from farm.sandbox.podman import Podman, PodmanRuntime
from farm.system.control import Control


def open_runtime(settings: Settings, gpus: tuple[Gpu, ...], images: Images, control: Control) -> Runtime:
    podman = Podman(control)
    return PodmanRuntime(podman, base_image(podman, settings.base, images.cache, control)["Id"], gpus)

"""The connection to a Docker engine, and the messages for its failures."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
import requests
import urllib3
from docker.context import ContextAPI
from docker.context.config import get_current_context_name
from docker.errors import APIError, DockerException, NotFound

from farm.images.tunnel import Tunnel
from farm.model.errors import HostError

TOOLKIT = (
    "install the NVIDIA Container Toolkit (the package nvidia-container-toolkit), run"
    " `sudo nvidia-ctk runtime configure --runtime=docker` and restart Docker; or use --runtime local"
)


@dataclass(frozen=True)
class Engine:
    api: docker.APIClient
    info: dict[str, Any]
    tunnel: Tunnel | None = None

    @classmethod
    def connect(cls) -> "Engine":
        with engine_errors():
            address = os.environ.get("DOCKER_HOST") or ContextAPI.kwargs_from_context().get("base_url", "")
            tunnel = Tunnel(address) if address.startswith("ssh://") else None
            environment = {"DOCKER_HOST": tunnel.address} if tunnel else None
            api = docker.from_env(timeout=15, max_pool_size=64, environment=environment).api
            engine = cls(api, api.info(), tunnel)
        api.timeout = 900  # loading a CUDA image is silent for minutes
        return engine

    @property
    def remote(self) -> bool:
        """Whether the engine is on another host, where it cannot see this host's files."""
        return bool(self.tunnel) or self.api.base_url != "http+docker://localhost"

    @property
    def is_on_this_host(self) -> bool:
        """Docker Desktop sees this host's files, but its virtual machine has its own cores and no GPU.

        Under WSL it shares the kernel, and so the cores and the GPUs too.
        """
        return not self.remote and self.info.get("KernelVersion", platform.release()) == platform.release()

    def has_security_option(self, name: str) -> bool:
        return any(f"name={name}" in option.split(",") for option in self.info.get("SecurityOptions") or ())

    def pull(self, image: str) -> None:
        with engine_errors():
            self.api.pull(image)

    def add(self, archive: Path, name: str) -> None:
        repository, tag = name.split(":")
        with engine_errors():
            self.api.import_image_from_data(
                archive.read_bytes(), repository, tag, changes=['CMD ["/bin/sh"]']
            )

    def inspect(self, image: str) -> dict[str, Any] | None:
        with engine_errors():
            try:
                return dict(self.api.inspect_image(image))
            except NotFound:
                return None


def engine_expected() -> bool:
    """Whether this host is set up with an engine, so that one that does not answer has stopped."""
    named = os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT")
    return bool(named) or get_current_context_name() != "default" or os.path.exists("/var/run/docker.sock")


@contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise _explain(str(error.explanation or error)) from error
    except (DockerException, requests.RequestException, urllib3.exceptions.HTTPError) as error:
        if "Permission denied" in str(error):
            raise HostError(
                "this user may not use the Docker engine", "join the docker group, or use --runtime local"
            ) from error
        raise HostError("the Docker engine does not answer", "start it, or use --runtime local") from error


def _explain(message: str) -> HostError:
    message = " ".join(message.split())
    if "could not select device driver" in message or "CDI device" in message:
        return HostError(f"Docker cannot pass a GPU through ({message})", TOOLKIT)
    if "nvidia-container-cli" in message:
        return HostError(f"the NVIDIA Container Toolkit failed ({message})", "check that nvidia-smi works")
    if "bind source path does not exist" in message:
        return HostError("the Docker engine cannot see farm's cache, so it cannot mount images", "use --bake")
    return HostError(f"the Docker engine refused: {message}")

"""The connection to a Docker engine, and the messages for its failures."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException, NotFound

from farm.model.errors import HostError

TOOLKIT_REMEDY = (
    "install the NVIDIA Container Toolkit (the package nvidia-container-toolkit), run"
    " `sudo nvidia-ctk runtime configure --runtime=docker` and restart Docker; or use --runtime local"
)


@dataclass(frozen=True)
class Engine:
    api: docker.APIClient
    info: dict[str, Any]

    @classmethod
    def connect(cls) -> "Engine":
        with engine_errors():
            api = docker.from_env(timeout=15, max_pool_size=64).api
            engine = cls(api, api.info())
        api.timeout = 900  # loading a CUDA image is silent for minutes
        return engine

    @property
    def remote(self) -> bool:
        """Whether the engine is on another host, where it cannot see this host's files."""
        return self.api.base_url != "http+docker://localhost"

    def inspect(self, image: str) -> dict[str, Any] | None:
        with engine_errors():
            try:
                return dict(self.api.inspect_image(image))
            except NotFound:
                return None


def engine_expected() -> bool:
    """Whether this host is set up with an engine, so that one that does not answer has stopped."""
    named = os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT")
    return bool(named) or os.path.exists("/var/run/docker.sock")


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
        return HostError(f"Docker cannot pass a GPU through ({message})", TOOLKIT_REMEDY)
    if "nvidia-container-cli" in message:
        return HostError(f"the NVIDIA Container Toolkit failed ({message})", "check that nvidia-smi works")
    if "bind source path does not exist" in message:
        return HostError("the Docker engine cannot see farm's cache, so it cannot mount images", "use --bake")
    return HostError(f"the Docker engine refused: {message}")

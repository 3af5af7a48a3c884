"""Pushing a baked image to a registry."""

import re

from farm.images.engine import Engine, engine_errors
from farm.model.errors import HostError, InputError

_HOST = r"(localhost(:\d+)?|[\w-]+(\.[\w-]+)+(:\d+)?|[\w-]+:\d+)"
_PART = r"[a-z0-9]+([._-]+[a-z0-9]+)*"


def check_repository(repository: str) -> None:
    """Docker takes a name with no host to mean its public registry, where nothing should go by mistake."""
    if not re.fullmatch(rf"{_HOST}(/{_PART})+", repository):
        raise InputError(
            f"{repository!r} is not a registry's host followed by a repository",
            "write it like registry.example.com/team/tf, in lower case, with no https:// and no tag",
        )


def push(engine: Engine, image: str, repository: str) -> str:
    """Returns the image's name in the registry. It keeps farm's tag, which names its contents."""
    tag = image.rpartition(":")[2]
    name = f"{repository}:{tag}"
    was_here = engine.inspect(name)
    if was_here and was_here["Id"] != (engine.inspect(image) or {}).get("Id"):
        raise HostError(f"another image is tagged {name}", "give it another tag")
    with engine_errors():
        engine.api.tag(image, repository, tag)
        try:
            for message in engine.api.push(repository, tag, stream=True, decode=True):
                if "error" in message:
                    remedy = f"check the address, and run `docker login {repository.partition('/')[0]}`"
                    raise HostError(f"could not push {name} ({message['error'].strip()})", remedy)
        finally:
            if not was_here:  # or this name would keep the image from being pruned
                engine.api.remove_image(name)
    return name

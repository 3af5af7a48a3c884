"""A lock as a Dockerfile, for building the same image without farm."""

import fnmatch
import re
import shlex
from functools import partial

from jinja2 import Environment, StrictUndefined

from farm.config.settings import data_folder
from farm.images import cuda_paths
from farm.images.base import recipe
from farm.model.cell import File, Lock
from farm.model.installation import PREFIX
from farm.subjects import subject_named


def dockerfile_of(lock: Lock, base: str | None) -> str:
    conda: dict[str, list[File]] = {}
    wheels: dict[str, list[File]] = {}
    for file in lock.having("python", "dependency") + lock.having("cuda") + lock.having("behind"):
        place = f"{PREFIX}/{file.role}" if file.role in ("cuda", "behind") else PREFIX
        (conda if file.format == "conda" else wheels).setdefault(place, []).append(file)
    expected = dict.fromkeys(path for file in lock.having("cuda", "behind") for path in _paths_of(file))
    find = partial(fnmatch.filter, expected)
    jinja = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    jinja.filters["quote"] = shlex.quote
    subject = subject_named(lock.cell.package)
    return jinja.from_string((data_folder("images") / "Dockerfile.j2").read_text()).render(
        title=" ".join(f"{subject.title} {lock.cell.label} on Python {lock.cell.python}".split()),
        digest=lock.digest,
        base=" ".join((base or recipe()["image"]).split()),
        prefix=PREFIX,
        python=lock.cell.python,
        sources=[file.name for file in lock.files if file.format == "sdist"],
        conda=conda,
        wheels=[*wheels.items(), (PREFIX, lock.having("subject"))],  # last, so that no package overwrites it
        links=cuda_paths.tool_links(find),
        env={"LANG": "C.UTF-8", **dict(subject.env), **cuda_paths.variables(lock, find)},
    )


def _paths_of(file: File) -> list[str]:
    """The paths that a CUDA package will have in the image, worked out without downloading it."""
    if file.format == "conda":
        extras = ["lib/libdevice.10.bc"] if file.name == "cudatoolkit" else []
        return [f"{file.role}/{path}" for path in ("lib", *extras)]
    # nvidia-cuda-runtime-cu12 unpacks to cuda_runtime. From CUDA 13 on, most wheels share one folder.
    named = re.fullmatch(r"nvidia-(.+)-cu\d+", file.name)
    folder = named[1].replace("-", "_") if named else "cu13"
    extras = ["bin/ptxas", "nvvm/libdevice/libdevice.10.bc"] if "nvcc" in file.name else []
    if "nvrtc" in file.name:
        major = file.version.partition(".")[0]
        extras = [f"lib/libnvrtc.so.{'11.2' if major == '11' else major}"]
    return [f"{file.role}/nvidia/{folder}/{path}" for path in ("lib", *extras)]

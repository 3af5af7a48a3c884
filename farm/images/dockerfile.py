"""A lock as a Dockerfile, for building the same image without farm."""

import re
import shlex

from jinja2 import Environment, StrictUndefined

from farm.config.settings import data_folder
from farm.images.base import recipe
from farm.images.image import cuda_env
from farm.model.cell import File, Lock
from farm.sandbox.interface import PREFIX
from farm.subjects import subject_named


def dockerfile_of(lock: Lock, base: str | None) -> str:
    conda: dict[str, list[File]] = {}
    wheels: dict[str, list[File]] = {}
    libraries: dict[str, None] = {}
    links: dict[str, str] = {}
    for file in lock.having("python", "dependency") + lock.having("cuda") + lock.having("behind"):
        place = f"{PREFIX}/{file.role}" if file.role in ("cuda", "behind") else PREFIX
        (conda if file.format == "conda" else wheels).setdefault(place, []).append(file)
        if place != PREFIX:
            folder = file.role if file.format == "conda" else f"{file.role}/nvidia/{_folder(file.name)}"
            libraries[f"{PREFIX}/{folder}/lib"] = None
            if file.role == "cuda" and file.name == "cudatoolkit":
                links["nvvm/libdevice/libdevice.10.bc"] = "cuda/lib/libdevice.10.bc"
            elif file.role == "cuda" and "nvcc" in file.name:
                links["bin/ptxas"] = f"{folder}/bin/ptxas"
                links.setdefault("nvvm/libdevice/libdevice.10.bc", f"{folder}/nvvm/libdevice/libdevice.10.bc")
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
        links=links,
        env={"LANG": "C.UTF-8", **dict(subject.env), **cuda_env(lock, list(libraries))},
    )


def _folder(wheel: str) -> str:
    """Where nvidia-cuda-runtime-cu12 unpacks to: cuda_runtime. From CUDA 13 on, most share one folder."""
    named = re.fullmatch(r"nvidia-(.+)-cu\d+", wheel)
    return named[1].replace("-", "_") if named else "cu13"

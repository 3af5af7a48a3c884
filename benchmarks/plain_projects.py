"""Real projects at old tags, and their suites in plain virtual environments, which owe nothing to farm."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

PROJECTS = {
    "flask-login": ("https://github.com/maxcountryman/flask-login", "0.6.2"),
    "oneofschema": ("https://github.com/marshmallow-code/marshmallow-oneofschema", "3.0.1"),
    "respx": ("https://github.com/lundberg/respx", "0.20.2"),
    "click-option-group": ("https://github.com/click-contrib/click-option-group", "v0.5.3"),
    "flask-wtf": ("https://github.com/wtforms/flask-wtf", "v1.1.1"),
    "flask-marshmallow": ("https://github.com/marshmallow-code/flask-marshmallow", "0.15.0"),
    "flask": ("https://github.com/pallets/flask", "1.1.2"),
    "patsy": ("https://github.com/pydata/patsy", "v0.5.3"),
    "keras-layer-normalization": ("https://github.com/CyberZHG/keras-layer-normalization", "b57dd4d9b2"),
}
_ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def clone(name, target, clones=None):
    """`clones` is a folder that may have a clone of that name, which saves the download."""
    address, tag = PROJECTS[name]
    source = Path(clones, name) if clones and Path(clones, name).exists() else address
    subprocess.run(
        ["git", "-c", "init.defaultBranch=main", "clone", "-q", "--no-checkout", source, target], check=True
    )
    subprocess.run(["git", "-C", target, "checkout", "-q", tag], check=True)
    return Path(target)


def own_pythons(catalog, minors, folder):
    """Copies of farm's Pythons. A plain environment would write its bytecode into the cache."""
    for minor in minors:
        with catalog.layers.interpreter(minor) as python:
            shutil.copytree(python.parents[1], folder / minor, symlinks=True)
    return {minor: folder / minor / "bin/python" for minor in minors}


@dataclass
class PlainProject:
    folder: Path
    work: Path  # for uv's cache, the project's wheel and the environment
    pythons: dict[str, Path]  # by minor
    arguments: Sequence[str] = ()  # for pytest

    def uv(self, *arguments):
        command = [find_uv_bin(), *map(str, arguments), "-q", "--cache-dir", self.work / "uv"]
        return subprocess.run(command, env=_ENV, capture_output=True, cwd=self.work).returncode == 0

    def wheel(self):
        """It is built once."""
        if not any(self.work.glob("dist/*.whl")):
            python = self.pythons["3.11"]
            assert self.uv("build", "--wheel", self.folder, "-o", self.work / "dist", "--python", python)
        return next(self.work.glob("dist/*.whl"))

    def passes(self, python, *installs):
        """Each of `installs` has arguments for `uv pip install`, and the first that works is used."""
        wheel, venv = self.wheel(), self.work / "venv"
        assert self.uv("venv", "--clear", "--python", self.pythons[python], venv)
        if not any(self.uv("pip", "install", "--python", venv, *each) for each in installs):
            return None
        assert self.uv("pip", "install", "--python", venv, "--no-deps", wheel)
        command = [venv / "bin/python", "-m", "pytest", "-q", "--tb=no", *self.arguments]
        return subprocess.run(command, env=_ENV, capture_output=True, cwd=self.folder).returncode == 0

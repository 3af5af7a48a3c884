"""Builds wheels in the sandbox, so that no code of a project or of a source package runs on the host."""

import io
import json
import re
import secrets
import tarfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from farm.catalog.catalog import Catalog
from farm.catalog.index import PYTHONS, Release
from farm.catalog.own_builds import OwnBuild, read_wheel
from farm.config.settings import Settings
from farm.config.toml import parse_toml
from farm.execution.pool import Pool
from farm.execution.worker import Task
from farm.images.image import Image
from farm.model.cell import Cell
from farm.model.digest import digest
from farm.model.errors import HostError, InputError, Untestable
from farm.model.run import MAX_BUILT, Outcome
from farm.model.scenario import Scenario
from farm.model.units import format_size
from farm.oracles.signatures import signature_of
from farm.sandbox.interface import guest
from farm.system.project_files import Member, archive_of

BUILD_SECONDS = 600
RECIPE_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_USUAL_PYTHON = "3.11"
_OLD_STYLE = "setuptools.build_meta:__legacy__"
_OLDEST_TOOLS = "2023-06-01T00:00:00+00:00"  # they run on Python 3.7 to 3.12, and still build old packages
_COMPILES = re.compile(r"ext[_-]modules|cythonize|cffi_modules|mesonpy|scikit_build")


@dataclass(frozen=True)
class Recipe:
    python: str
    requires: tuple[str, ...]
    backend: str
    backend_path: tuple[str, ...]
    needs_a_compiler: bool
    folder: str = ""  # in the archive
    editable: bool = False
    env: dict[str, str] = field(default_factory=dict)


def recipe_of(files: Mapping[str, bytes], python: str | None = None) -> Recipe:
    """`files` has the content of each of `RECIPE_FILES` that exists."""
    texts = {name: content.decode("utf-8-sig", "replace") for name, content in files.items() if content}
    if not texts:
        raise Untestable("does not build: it has neither pyproject.toml nor setup.py")
    try:
        project: dict[str, Any] = parse_toml(texts.get("pyproject.toml", ""))
        system = project.get("build-system", {"requires": ["setuptools"]})
        backend, path = str(system.get("build-backend", _OLD_STYLE)), tuple(system.get("backend-path", ()))
        requires = [*map(Requirement, system["requires"])]
        allowed = SpecifierSet(project.get("project", {}).get("requires-python", ""))
    except (InputError, InvalidRequirement, InvalidSpecifier, KeyError, AttributeError, TypeError) as error:
        raise Untestable(f"does not build: its pyproject.toml is not valid ({error})") from None
    if address := next((each for each in requires if each.url), None):
        raise Untestable(f"does not build: it needs {address.name} from an address, and not from the index")
    tools = [*map(str, requires), *(("setuptools", "wheel") if backend.startswith("setuptools") else ())]
    usable = (each for each in (_USUAL_PYTHON, *PYTHONS) if allowed.contains(f"{each}.99"))
    compiles = any(map(_COMPILES.search, texts.values()))
    return Recipe(python or next(usable, _USUAL_PYTHON), tuple(sorted(set(tools))), backend, path, compiles)


@dataclass(frozen=True)
class Builder:
    settings: Settings
    catalog: Catalog
    pool: Pool

    def build(self, label: str, archive: bytes, recipe: Recipe, time: str) -> dict[str, bytes]:
        """The wheel and what goes with it, by name. The tools are those of `time`. Raises Untestable."""
        products = self._attempt(label, archive, recipe, time, asks=True)
        if needs := products.get("needs.json"):
            try:
                more = [str(each) for each in map(Requirement, json.loads(needs)) if not each.url]
            except (ValueError, TypeError):
                raise Untestable(
                    "does not build: its back end asks for something that is no package"
                ) from None
            recipe = replace(recipe, requires=tuple(sorted({*recipe.requires, *more})))
            products = self._attempt(label, archive, recipe, time, asks=False)
        if any(len(content) >= MAX_BUILT for content in products.values()):
            raise InputError(f"the wheel of {label} is over {format_size(MAX_BUILT)}, the limit for a build")
        return products

    def with_older_tools_too(self, label: str, archive: bytes, recipe: Recipe, time: str) -> dict[str, bytes]:
        """Like `build`, but it falls back on older build tools, since newer ones refuse some old projects."""
        try:
            return self.build(label, archive, recipe, max(time, _OLDEST_TOOLS))
        except Untestable:
            if time > _OLDEST_TOOLS:
                with suppress(Untestable):
                    return self.build(label, archive, recipe, _OLDEST_TOOLS)
            raise

    def _attempt(
        self, label: str, archive: bytes, recipe: Recipe, time: str, *, asks: bool
    ) -> dict[str, bytes]:
        files = {
            "source.tar.gz": archive,
            "request.json": json.dumps({**vars(recipe), "asks": asks}).encode(),
        }
        scenario = Scenario(
            "the build", guest("build_wheel"), files=files, env=recipe.env, builds_a_wheel=True
        )
        cell = Cell(label, self.settings.package, recipe.python)
        lock = self.catalog.tools(cell, recipe.requires, time, with_a_compiler=recipe.needs_a_compiler)
        limits = self.settings.limits_for(scenario)
        limits = replace(limits, timeout=max(limits.timeout, BUILD_SECONDS))
        (run,) = self.pool.run([Task(secrets.token_hex(6), label, scenario, Image(lock), limits)])
        if run.outcome.error:
            raise HostError(run.outcome.error)
        products = {Path(name).stem: content for name, content in run.outcome.saved.items()}
        if run.outcome.exit_code != 0 or not any(name.endswith((".whl", ".json")) for name in products):
            raise Untestable(f"does not build: {_why_not(run.outcome)}")
        return products

    def dependency(self, name: str, release: Release, python: str) -> OwnBuild:
        """Build a package that the index has only as source. Its wheel is kept while locks name it."""
        layers, upload = self.catalog.layers, release.uploads[0]
        label = f"{name} {release.version}"

        def make() -> tuple[str, bytes]:
            with layers.cache.workspace() as folder:
                source = layers.web.download(upload.as_file(name, release.version, "dependency"), folder)
                members = _members_of(source)
            top = next(iter(members), "").partition("/")[0]
            files = {each: members.get(f"{top}/{each}", Member()).content for each in RECIPE_FILES}
            recipe = replace(recipe_of(files, python), folder=top)
            with layers.control.progress.doing(f"building {label} from its source"):
                products = self.with_older_tools_too(label, archive_of(members), recipe, upload.time or "")
            return next((Path(each).name, wheel) for each, wheel in products.items() if each.endswith(".whl"))

        try:
            wheel = read_wheel(layers.memo.file(("built", upload.sha256, python), make))
        except (Untestable, InputError) as error:
            raise Untestable(f"{label} comes only as source, and {error.cause}") from None
        version = f"{release.version}+built.h{digest(upload.sha256, python)[:7]}"
        return OwnBuild(name, Release(version, (replace(wheel.upload, time=upload.time),)), is_trusted=False)


def _members_of(source: Path) -> dict[str, Member]:
    """The plain files of a source distribution."""
    try:
        if zipfile.is_zipfile(source):
            with zipfile.ZipFile(source) as zipped:
                _check_size(sum(each.file_size for each in zipped.infolist()))
                return {
                    each.filename: Member(zipped.read(each))
                    for each in zipped.infolist()
                    if not each.is_dir()
                }
        with tarfile.open(source) as archive:
            _check_size(sum(each.size for each in archive))
            return {
                each.name.removeprefix("./"): Member(
                    (archive.extractfile(each) or io.BytesIO()).read(), bool(each.mode & 0o100)
                )
                for each in archive
                if each.isfile()
            }
    except (tarfile.TarError, zipfile.BadZipFile, EOFError):
        raise Untestable("its archive is damaged") from None


def _check_size(size: int) -> None:
    if size > MAX_BUILT:
        raise Untestable(f"its source is over {format_size(MAX_BUILT)}")


def _why_not(outcome: Outcome) -> str:
    signature = signature_of(outcome)
    return signature.text if signature else outcome.skip or "the build made no wheel"

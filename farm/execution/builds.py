"""Builds wheels in the sandbox, so that no code of a project or of a source package runs on the host."""

import io
import json
import re
import secrets
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from farm.catalog.catalog import Catalog
from farm.catalog.index import PYTHONS
from farm.catalog.own_builds import read_wheel
from farm.catalog.selectors import today
from farm.config.settings import Settings
from farm.config.toml import parse_toml
from farm.execution.task import Task
from farm.images.image import Image
from farm.model.cell import Cell, File
from farm.model.errors import HostError, InputError, Untestable
from farm.model.run import MAX_BUILT, Outcome, Run
from farm.model.scenario import Scenario
from farm.model.units import format_size
from farm.model.versions import version_key
from farm.oracles.signatures import signature_of
from farm.sandbox.interface import guest
from farm.system.project_files import Member, archive_of

BUILD_SECONDS = 600
RECIPE_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_USUAL_PYTHON = "3.11"
_OLD_STYLE = "setuptools.build_meta:__legacy__"
_OLDEST_TOOLS = "2023-06-01T00:00:00+00:00"  # they run on Python 3.7 to 3.12, and still build old packages
# Its setuptools still has `Feature` and `use_2to3`, and runs up to Python 3.11. One that is a year older
# loses the wheel that it builds.
TOOLS_FOR_OLD_SOURCES = "2020-01-01T00:00:00+00:00"
_FAILURE_SECONDS = 3600  # how long farm does not try a failed build again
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
    run: Callable[[Sequence[Task]], Iterable[Run]]  # such as a pool's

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
        (run,) = self.run([Task(secrets.token_hex(6), label, scenario, Image(lock), limits)])
        if run.outcome.error:
            raise HostError(run.outcome.error)
        products = {Path(name).stem: content for name, content in run.outcome.saved.items()}
        if run.outcome.exit_code != 0 or not any(name.endswith((".whl", ".json")) for name in products):
            raise Untestable(f"does not build: {_why_not(run.outcome)}")
        return products

    def wheel(self, source: File, python: str) -> Path:
        """The wheel of a release's source archive, which is built once and kept. Raises Untestable."""
        layers, label = self.catalog.layers, f"{source.name} {source.version}"
        failed = ("not built", layers.web.address, source.sha256, python)

        def build() -> tuple[str, bytes]:
            why = layers.memo.get(failed, str, _FAILURE_SECONDS)
            if not why:
                release = self.catalog.index.release(source.name, source.version)
                times = _times_of_tools(release.upload_for(python).time if release else None, python)
                try:
                    return self._from_source(source, python, times)
                except (Untestable, InputError) as error:
                    why = error.cause
                layers.memo.remember(failed, str, lambda: why, _FAILURE_SECONDS)
            raise Untestable(f"{label} comes only as source for Python {python}, and {why}")

        return layers.built_wheel(source, python, build)

    def builds_today(self, source: File, python: str) -> bool:
        """Whether `pip install` can build it, which takes the newest tools."""
        time = f"{today()}T00:00:00+00:00"

        def attempt() -> bool:
            with suppress(Untestable, InputError):
                return bool(self._from_source(source, python, [time]))
            return False

        return self.catalog.memo.remember(("builds", source.sha256, python, time), bool, attempt)

    def _from_source(self, source: File, python: str, times: Sequence[str]) -> tuple[str, bytes]:
        """Try the tools of each of these times."""
        layers, label = self.catalog.layers, f"{source.name} {source.version}"
        with (
            layers.control.progress.doing(f"building {label} from its source"),
            layers.cache.workspace() as folder,
        ):
            members = _members_of(layers.web.download(source, folder))
            tops = (name.rpartition("/")[0] for name in members if name.rpartition("/")[2] in RECIPE_FILES)
            top = min(tops, key=len, default="")
            files = {each: members.get(str(Path(top, each)), Member()).content for each in RECIPE_FILES}
            recipe, archive = replace(recipe_of(files, python), folder=top), archive_of(members)
            failures = []
            for time in times:
                try:
                    products = self.build(label, archive, recipe, time)
                    name = next(Path(each).name for each in products if each.endswith(".whl"))
                    (folder / name).write_bytes(products[name])
                    # A setuptools that is too old for pyproject.toml builds an empty package, named UNKNOWN.
                    if (built := read_wheel(folder / name).name) != source.name:
                        raise Untestable(f"does not build: the result is a wheel of {built}")
                    return name, products[name]
                except Untestable as failure:
                    failures.append(failure)
        raise failures[0]


def _times_of_tools(uploaded: str | None, python: str) -> list[str]:
    """The times whose build tools are tried on a release. Its own comes first, if they run on this Python."""
    is_new = version_key(python) >= version_key("3.12")
    oldest = _OLDEST_TOOLS if is_new else TOOLS_FOR_OLD_SOURCES
    return list(dict.fromkeys((max(uploaded or _OLDEST_TOOLS, oldest), _OLDEST_TOOLS, oldest)))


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

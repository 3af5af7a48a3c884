"""Builds the wheel of a commit in the sandbox, from `git archive`, and keeps it in the cache."""

import json
import re
import secrets
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from farm.cache.entries import Entry
from farm.catalog.index import PYTHONS, Release
from farm.catalog.own_builds import OwnBuild, read_wheel
from farm.config.toml import parse_toml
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
from farm.system.git import Clone
from farm.workflows.steps.context import Context

BUILD_SECONDS = 300
_USUAL_PYTHON = "3.11"
_OLD_STYLE = "setuptools.build_meta:__legacy__"


@dataclass(frozen=True)
class CommitBuilder:
    context: Context
    clone: Clone
    time: str  # every commit gets the tools and the dependencies of this time, so that only the commit varies
    pins: ExitStack  # keeps the wheels in the cache

    def build(self, sha: str, version: str) -> OwnBuild:
        """Raises Untestable if the commit does not build."""
        cache, subject = self.context.catalog.layers.cache, self.context.settings.subject
        key = f"commit-{version}-{digest(sha, self.clone.subfolder, guest('build_wheel'))[:16]}"

        def make(target: Path, spare: Path) -> Entry:
            with self.context.control.progress.doing(f"building the commit {version}"):
                name, content = self._wheel(sha, version, spare / "source.tar.gz")
            (target / Path(name).name).write_bytes(content)
            return Entry(f"the wheel of the commit {version}")

        self.pins.enter_context(cache.pin(key))
        cache.ensure(key, make)
        wheel = read_wheel(next(cache.files(key).glob("*.whl")))
        if wheel.name not in subject.aliases:
            raise InputError(
                f"the clone builds {wheel.name}, not {subject.name}", f"add --package {wheel.name}"
            )
        return OwnBuild(
            wheel.name, Release(version, (replace(wheel.upload, time=self.time),)), is_trusted=False
        )

    def _wheel(self, sha: str, version: str, archive: Path) -> tuple[str, bytes]:
        context = self.context
        python, requires, request = self._recipe(sha)
        self.clone.archive(sha, archive)
        if archive.stat().st_size > MAX_BUILT:
            raise InputError(
                f"the source of {version} is over {format_size(MAX_BUILT)}, the limit for --commits"
            )
        tagged = re.search(r"\d+(?:\.\d+)*", self.clone.last_tag(sha))
        scenario = Scenario(
            "the build",
            guest("build_wheel"),
            files={"source.tar.gz": archive.read_bytes(), "request.json": json.dumps(request).encode()},
            env={"SETUPTOOLS_SCM_PRETEND_VERSION": tagged[0] if tagged else "0"},  # an archive has no tags
            builds_a_wheel=True,
        )
        lock = context.catalog.tools(Cell(version, context.settings.package, python), requires, self.time)
        limits = context.settings.limits_for(scenario)
        limits = replace(limits, timeout=max(limits.timeout, BUILD_SECONDS))
        (run,) = context.prober.pool.run([Task(secrets.token_hex(6), sha, scenario, Image(lock), limits)])
        if run.outcome.error:
            raise HostError(run.outcome.error)
        if not run.outcome.saved:
            raise Untestable(f"does not build: {_why_not(run.outcome)}")
        name, content = next(iter(run.outcome.saved.items()))
        if len(content) >= MAX_BUILT:
            raise InputError(
                f"the wheel of {version} is over {format_size(MAX_BUILT)}, the limit for --commits"
            )
        return name, content

    def _recipe(self, sha: str) -> tuple[str, list[str], dict[str, Any]]:
        """The Python, the packages that the build needs, and what the script in the sandbox is told."""
        folder = self.clone.subfolder
        text = self.clone.read(sha, f"{folder}pyproject.toml").decode("utf-8-sig", "replace")
        if not (text or any(self.clone.read(sha, folder + name) for name in ("setup.py", "setup.cfg"))):
            raise Untestable("does not build: it has neither pyproject.toml nor setup.py")
        try:
            project = parse_toml(text)
            system = project.get("build-system", {"requires": ["setuptools"]})
            backend = str(system.get("build-backend", _OLD_STYLE))
            requires = [
                *map(Requirement, system["requires"]),
                *([Requirement("wheel")] if backend.startswith("setuptools") else []),
            ]
            allowed = SpecifierSet(project.get("project", {}).get("requires-python", ""))
        except (
            InputError,
            InvalidRequirement,
            InvalidSpecifier,
            KeyError,
            AttributeError,
            TypeError,
        ) as error:
            raise Untestable(f"does not build: its pyproject.toml is not valid ({error})") from None
        if address := next((each for each in requires if each.url), None):
            raise Untestable(
                f"does not build: it needs {address.name} from an address, and not from the index"
            )
        python = next(
            (each for each in (_USUAL_PYTHON, *PYTHONS) if allowed.contains(f"{each}.99")), _USUAL_PYTHON
        )
        request = {"folder": folder, "backend": backend, "backend_path": system.get("backend-path", [])}
        return python, sorted(map(str, requires)), request


def _why_not(outcome: Outcome) -> str:
    signature = signature_of(outcome)
    return signature.text if signature else outcome.skip or "the build made no wheel"

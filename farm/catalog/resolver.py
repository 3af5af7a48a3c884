"""Chooses the packages of an environment, as they were on the day of its release."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from farm.cache.layers import Layers, side_by_side
from farm.cache.stand_ins import ENDING, StandIns
from farm.cache.uv import Unresolvable
from farm.catalog.index import FRESH_SECONDS, GLIBC, PYTHON_RELEASED, Index, Release, Upload
from farm.catalog.own_builds import OwnBuilds
from farm.catalog.source_releases import NEVER_BUILT, SourceReleases
from farm.model.cell import File
from farm.model.errors import HostError, Untestable
from farm.model.requirements import name_of
from farm.model.text import without_credentials
from farm.system.processor import this_processor

# Part of the key of every stored resolution and lock. Raise the number when a change here or in the catalog
# could choose other files for the same request.
POLICY = (8, GLIBC, NEVER_BUILT)
# No `venv` supplies a later one. Those warn about `pkg_resources`, and from 82 they lack it.
_SUPPLIED_SETUPTOOLS = SpecifierSet("<80")
_MOST_BUILDS = 3  # of one package in one resolution. A conflict could otherwise have all its releases built
_MISSING_PIN = re.compile(r"no version of ([\w.-]+)(?:\{[^}]*\})?==")


@dataclass(frozen=True)
class Resolution:
    python: str
    cutoff: str | None
    files: tuple[File, ...] = ()
    pylock: str = ""  # given back to uv, so that it changes only the versions that it must
    sources: tuple[str, ...] = ()  # packages that had no wheel by the cut-off
    late: tuple[str, ...] = ()  # packages that the cut-off does not apply to
    excluded: tuple[str, ...] = ()  # packages that are left out, whatever requires them
    takes_the_oldest: bool = False  # of the packages that are named


@dataclass
class Resolver:
    index: Index
    layers: Layers
    own: OwnBuilds
    sources: SourceReleases

    @property
    def basis(self) -> object:
        """What every answer depends on, besides the request."""
        return self.layers.web.address, self.layers.conda.address, POLICY

    def release(
        self, name: str, release: Release, pythons: Sequence[str], as_of: str | None, excluded: Sequence[str]
    ) -> Resolution:
        """The subject alone, on the first of `pythons` that it resolves on."""
        failure: Untestable | None = None
        build = self.own.made(release.version)
        tries = ((python, cutoff) for python in pythons for cutoff in _cutoffs(name, release, python, as_of))
        for python, cutoff in tries:
            key: tuple[object, ...] = ("release", self.basis, name, release.version, python, cutoff, excluded)
            start = Resolution(python, cutoff, late=(name,), excluded=tuple(excluded))
            if build:
                key += (build.url,)
            resolve = partial(self._with_late_pins, start, [f"{name}=={release.version}"], compiles=True)
            try:
                return self.layers.memo.remember(key, Resolution, resolve, shelf_life(cutoff))
            except Unresolvable as error:
                failure = failure or error
        raise failure or Untestable(f"{name} {release.version} has no wheel for Python 3.7 or later")

    def extend(
        self, base: Resolution, subject: str, requirements: Sequence[str], aliases: Sequence[str]
    ) -> Resolution:
        """Add a scenario's packages and a cell's pins, moving as little else as possible.

        The subject's `aliases` are left out, since they would install another release over it.
        """
        parsed = [Requirement(text) for text in requirements]
        pinned = {name_of(each): s.version for each in parsed for s in each.specifier if s.operator == "=="}
        installed = {file.name for file in base.files}
        wanted = [subject, *requirements]
        excluded = tuple(alias for alias in aliases if alias not in installed)
        start = replace(base, late=(*base.late, *pinned), excluded=excluded)
        try:
            return self._with_late_pins(start, wanted)
        except Unresolvable:
            # A pin that is newer than the release may need packages that are newer too.
            releases = filter(None, (self.index.release(name, v) for name, v in pinned.items()))
            newest = max((u.time for release in releases for u in release.uploads if u.time), default="")
            if not base.cutoff or newest <= base.cutoff:
                raise
            return self._with_late_pins(replace(start, cutoff=day_after(newest)), wanted)

    def tools(self, python: str, requirements: Sequence[str], time: str) -> Resolution:
        """What a build needs, as of `time` if that is possible. Only wheels are taken."""
        start = Resolution(python, day_after(time))
        if not requirements:
            return start

        def resolve() -> Resolution:
            try:
                return self._compile(start, requirements, None)
            except Unresolvable:
                return self._compile(replace(start, cutoff=None), requirements, None)

        key = ("tools", self.basis, python, start.cutoff, requirements)
        return self.layers.memo.remember(key, Resolution, resolve, shelf_life(start.cutoff))

    def _with_late_pins(self, start: Resolution, wanted: list[str], *, compiles: bool = False) -> Resolution:
        """A package that another pins exactly may have been uploaded a few days after it."""
        while True:
            try:
                return self._with_builds(start, wanted, compiles=compiles)
            except Unresolvable as error:
                late = set(_MISSING_PIN.findall(error.detail)) - set(start.late)
                if not late or not start.cutoff:
                    raise
                start = replace(start, late=(*start.late, *sorted(late)))

    def _with_builds(self, start: Resolution, wanted: list[str], *, compiles: bool) -> Resolution:
        """Build the source archives that uv chose, and ask it again with what they require.

        A package that does not build must do with its wheels. So must one whose chosen release has wheels for
        other Pythons, because compiling it takes long, unless `compiles` is set or `start` has that release.
        """
        python, withheld, rounds = start.python, set(NEVER_BUILT), Counter[str]()
        failures: dict[str, Untestable] = {}
        if start.takes_the_oldest:  # the first source archives of a package seldom run
            unlimited = (name_of(text) for text in wanted if text and not Requirement(text).specifier)
            withheld |= {name for name in unlimited if any(r.has_wheel for r in self.index.releases(name))}

        def build(file: File) -> list[str] | Untestable:
            try:
                return self.sources.requirements(file, python)
            except Untestable as failure:
                return failure

        while True:
            told = StandIns(frozenset(withheld), self.sources.known_requirements(python))
            try:
                resolution = self._compile(start, wanted, told)
            except Unresolvable as error:
                named = set(re.findall(r"[\w-]+", error.detail))
                raise next((failures[name] for name in failures if name in named), error) from None
            to_build, is_settled = [], True
            for file in (each for each in resolution.files if each.name in resolution.sources):
                is_compiled = file.format == "sdist" and self._release(file.name, file.version).has_wheel
                takes_long = is_compiled and not compiles and file not in start.files
                if takes_long or rounds[file.name] > _MOST_BUILDS:
                    withheld.add(file.name)
                else:
                    to_build.append(file)
            for file, required in zip(to_build, side_by_side(build, to_build), strict=True):
                if isinstance(required, Untestable):
                    failures[file.name] = required
                    withheld.add(file.name)
                elif required != told.requirements.get((file.name, file.version), []):
                    rounds[file.name] += 1
                    is_settled = False
            if is_settled and withheld == told.withheld:
                return resolution

    def _release(self, name: str, version: str) -> Release:
        if release := self.index.release(name, version):
            return release
        raise HostError(f"the index's list of {name} changed while farm was running", "run the command again")

    def _compile(self, start: Resolution, wanted: Sequence[str], stand_ins: StandIns | None) -> Resolution:
        """Run uv once. Without `stand_ins` it sees only real wheels."""
        # A marker's string can hold a line break. uv would obey a next line of `-e PATH`, on the host.
        if broken := next((text for text in wanted if "\n" in text or "\r" in text), None):
            raise Untestable(f"cannot be installed: the requirement {broken[:80]!r} has a line break")
        builds = {text: build for text in wanted if (build := self.own.made(text.partition("==")[2]))}
        wanted = [f"{builds[text].name} @ {builds[text].url}" if text in builds else text for text in wanted]
        flags = []
        if start.cutoff:
            flags += ["--exclude-newer", start.cutoff]
            flags += _each("--exclude-newer-package", (f"{name}=false" for name in start.late))
        with self.layers.interpreter(start.python) as python, self.layers.cache.workspace() as folder:
            output = folder / "pylock.toml"
            if start.pylock:
                output.write_text(start.pylock)
            target = f"{this_processor().name}-manylinux_2_{GLIBC}"
            platform = ["--python", str(python), "--python-platform", target]
            arguments = ["pip", "compile", "-", "--no-header", "-o", output.name]
            arguments += ["--resolution", "lowest-direct"] if start.takes_the_oldest else []
            if start.excluded:
                (folder / "excluded.txt").write_text("\n".join(start.excluded))
                arguments += ["--excludes", "excluded.txt"]
            self.layers.uv.run([*arguments, *platform, *flags], folder, "\n".join(wanted), stand_ins)
            pylock = without_credentials(output.read_text())
        own = {build.name: build.release for build in builds.values()}
        files, sources = [], []
        for package in tomllib.loads(pylock).get("packages", ()):
            name = package["name"]
            if name in own:
                continue
            if "wheels" not in package:
                why = f"it needs {name} from an address, and not from the index"
                raise Untestable(f"cannot be installed: {why}")
            wheels = (each for each in map(_upload, package["wheels"]) if not each.filename.endswith(ENDING))
            listed = Release(package["version"], tuple(wheels))
            if not listed.wheel(start.python):
                sources.append(name)
                # A wheel of this version, however late, saves a build.
                listed = self._release(name, listed.version)
            files.append(listed.upload_for(start.python).as_file(name, package["version"], "dependency"))
        files += (each.uploads[0].as_file(name, each.version, "dependency") for name, each in own.items())
        return replace(start, files=tuple(files), pylock=pylock, sources=tuple(sources))


def supplied_setuptools(index: Index, python: str, cutoff: str | None) -> File | None:
    """The newest setuptools at the cut-off. None if this Python comes without one, or the index has none.

    Up to Python 3.11, `venv` and conda put it into every environment. So many packages import it, or its
    `pkg_resources`, and do not declare it.
    """
    if Version(python) >= Version("3.12"):
        return None
    releases = (each for each in index.matching("setuptools", _SUPPLIED_SETUPTOOLS) if each.final)
    wheels = [(each.version, wheel) for each in releases if (wheel := each.wheel(python))]
    if not wheels:
        return None
    if cutoff:
        time = max(cutoff, PYTHON_RELEASED[python])  # one that is older than the Python may not run on it
        wheels = [(version, wheel) for version, wheel in wheels if (wheel.time or "") <= time] or wheels[:1]
    version, wheel = wheels[-1]
    return wheel.as_file("setuptools", version, "dependency")


def shelf_life(cutoff: str | None) -> float:
    """A resolution stays valid for ever once its cut-off has passed."""
    passed = cutoff and datetime.fromisoformat(cutoff) < datetime.now(UTC)
    return float("inf") if passed else FRESH_SECONDS


def cutoff_of(day: str | None) -> str | None:
    """The end of that day. None for a day that has not ended."""
    end = day_after(f"{day}T00:00:00+00:00") if day else None
    return end if shelf_life(end) > FRESH_SECONDS else None


def _cutoffs(name: str, release: Release, python: str, as_of: str | None) -> list[str | None]:
    """The best first. A wheel that was built again may need packages that release day did not have."""
    if as_of:
        return [cutoff_of(as_of)]
    uploaded = release.upload_times(python)
    if not uploaded:
        raise HostError(
            f"the index gives no upload time for {name}, so release day is unknown",
            "set FARM_INDEX to one that does, or pass --as-of today",
        )
    return [day_after(time) for time in uploaded]


def day_after(time: str) -> str:
    return (datetime.fromisoformat(time) + timedelta(days=1)).isoformat(timespec="seconds")


def _each(flag: str, items: Iterable[str]) -> list[str]:
    return [part for item in items for part in (flag, item)]


def _upload(entry: dict[str, Any]) -> Upload:
    filename = entry.get("name") or unquote(entry["url"].rpartition("/")[2])
    sha256 = entry.get("hashes", {}).get("sha256", "")
    return Upload(filename, entry["url"], sha256, entry.get("size", 0), None)

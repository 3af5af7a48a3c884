"""What exists on each axis, and the lock of a cell."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, cached_property, partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from farm.cache.layers import Layers
from farm.catalog import selectors
from farm.catalog.companions import late_companions
from farm.catalog.cuda import Cuda
from farm.catalog.dependency_locks import Mix, lock_of_dependencies, pythons_of_a_day
from farm.catalog.here import Existing, inspect_environment
from farm.catalog.index import FRESH_SECONDS, PYTHON_RELEASED, PYTHONS, RECHECK_SECONDS, Index, Release
from farm.catalog.own_builds import OwnBuild, OwnBuilds, read_wheel, split_wheels
from farm.catalog.project_locks import ProjectResolver, check_pins, without_a_wheel
from farm.catalog.resolver import Resolver, shelf_life, supplied_setuptools
from farm.catalog.source_releases import NEVER_BUILT, SourceReleases, worth_searching
from farm.model.cell import BUILT_IN_AXES, Cell, File, Lock
from farm.model.errors import HostError, InputError, Untestable
from farm.model.gaps import Gap
from farm.model.requirements import allows_python, name_of
from farm.model.scenario import Scenario
from farm.model.versions import OLDEST, in_order, version_key
from farm.subjects import DEFAULT_SUBJECT, SUBJECTS
from farm.subjects.dependencies import ALL_DEPENDENCIES
from farm.subjects.packages import DISTRIBUTIONS
from farm.subjects.subject import Subject
from farm.system.processor import AARCH64, this_processor

_FIRST_DAY = f"{PYTHON_RELEASED[PYTHONS[0]]}T00:00:00+00:00"
_TITLES = {"python": "Python", "cuda": "CUDA", "cudnn": "cuDNN"}
_PACKAGE_OF_MODULE = {
    module.lower(): DISTRIBUTIONS[module]
    for module in ("sklearn", "skimage", "cv2", "PIL", "yaml", "dateutil")
} | {"pytorch": "torch"}


class Catalog:
    def __init__(self, subject: Subject, layers: Layers) -> None:
        self.subject, self.layers, self._control = subject, layers, layers.control
        self.memo, self.web, self.conda = layers.memo, layers.web, layers.conda
        self.index = Index(self.memo, self.web, layers.control)
        self.own, self._read_wheel = OwnBuilds(), cache(read_wheel)
        self.sources = SourceReleases(layers)
        self._resolver = Resolver(self.index, layers, self.own, self.sources)
        self._existing: dict[str, Existing] = {}
        self.gaps: dict[str, Gap] = {}  # by axis

    @cached_property
    def cuda(self) -> Cuda:
        if not self.subject.cuda_table:
            raise InputError(f"{self.subject.name} has no CUDA table", "pin NVIDIA's wheels with --with")
        return Cuda(self.subject, self.index, self.layers)

    def releases(self, axis: str, max_age: float = FRESH_SECONDS) -> list[Release]:
        """Everything on an axis other than `date`, oldest first, with pre-releases and yanked releases."""
        if axis == "python":
            return [Release(python) for python in PYTHONS]
        if axis in ("cuda", "cudnn"):
            return self.cuda.stacks() if axis == "cuda" else self.cuda.cudnns()
        # The index may have an empty package, or a stranger's, under the name of a module.
        if meant := _PACKAGE_OF_MODULE.get(axis):
            raise InputError(f"{axis} is the name of a module, not of its package", f"did you mean {meant}?")
        releases = self.index.releases(axis, max_age)
        if not releases:
            raise InputError(f"{axis!r} is neither an axis nor a package on the index", self._hint(axis))
        if axis in self.index.outdated:
            self.gaps[axis] = Gap(
                "releases",
                f"The index did not answer, so farm used an old list of the releases of {axis}, which ends at"
                f" {releases[-1].version}. There may be newer ones: run the command again when it answers.",
            )
        if axis != self.subject.name:
            return releases
        oldest = version_key(self.subject.oldest)
        usable = (each for each in releases if each.has_wheel or axis not in NEVER_BUILT)
        return [each for each in usable if version_key(each.version) >= oldest] or releases

    def _hint(self, name: str) -> str:
        """Suggest an axis with a similar name, or a well-known package that the index has."""
        axes = BUILT_IN_AXES if name != self.subject.name else ()
        packages = {*SUBJECTS, *DISTRIBUTIONS.values(), *DEFAULT_SUBJECT.usual_suspects, self.subject.name}
        for word in (name.lower(), *name.lower().split("-")):
            for near in get_close_matches(word, {*packages, *axes} - {name}, cutoff=0.7):
                if near in axes or self.index.releases(near):
                    return f"did you mean {near}?"
        return "check the spelling and FARM_INDEX"

    def nightlies(self) -> list[Release]:
        releases = self.index.releases(self.subject.nightly) if self.subject.nightly else []
        return [release for release in releases if release.has_wheel and not release.yanked]

    def select(self, axis: str, terms: Sequence[str]) -> list[str]:
        """The values that a selector names, in order. For `cuda` they may be "none" and "auto"."""
        if axis == "date":
            return selectors.select_dates(terms)
        if axis == ALL_DEPENDENCIES.name:
            return in_order(terms)
        paths, terms = split_wheels(terms)
        if paths:
            own = [self._add_wheel(axis, path) for path in paths]
            return in_order([*own, *(self.select(axis, terms) if terms else ())])
        terms = selectors.split(terms)
        words: list[str] = [word for word in ("none", "auto") if word in terms and axis == "cuda"]
        terms = [term for term in terms if term not in words]
        if not terms:
            return words
        title = self.subject.title if axis == self.subject.name else _TITLES.get(axis, axis)
        nightly = axis == self.subject.name and any("nightly" in term or "dev" in term for term in terms)

        def among(max_age: float) -> list[str]:
            releases = [*self.releases(axis, max_age), *(self.nightlies() if nightly else ())]
            return selectors.select(title, terms, sorted(releases, key=lambda r: version_key(r.version)))

        exact = all(term.replace(".", "").isdigit() and term.count(".") >= 2 for term in terms)
        try:
            return [*words, *among(float("inf") if exact else FRESH_SECONDS)]
        except selectors.UnknownVersion:  # it may have come out since the list was cached
            with suppress(HostError):
                return [*words, *among(RECHECK_SECONDS)]
            return [*words, *among(FRESH_SECONDS)]

    def _add_wheel(self, axis: str, path: Path) -> str:
        """Returns its version, with a part of its hash. It gets the dependencies of that release's day."""
        wheel = self._read_wheel(path)
        if wheel.name not in (self.subject.aliases if axis == self.subject.name else [axis]):
            remedy = f"use --package {wheel.name}, or --with {wheel.name}={path}"
            raise InputError(f"{path} is a wheel of {wheel.name}, not of {axis}", remedy)
        version = f"{wheel.version.public}+own.h{wheel.upload.sha256[:7]}"
        release = self.index.release(wheel.name, wheel.version.public)
        times = [upload.time for upload in release.uploads if upload.time] if release else []
        upload = replace(wheel.upload, time=min(times, default=f"{selectors.today()}T00:00:00+00:00"))
        self.own.add(OwnBuild(wheel.name, Release(version, (upload,))))
        self._control.say_once(f"{path} is shown as {version}.")
        return version

    def tools(
        self, cell: Cell, requirements: Sequence[str], time: str, *, with_a_compiler: bool = False
    ) -> Lock:
        """The cell's Python with these packages, and without the subject."""
        resolution = self._resolver.tools(str(cell.python), requirements, time)
        compiler = self.conda.compiler() if with_a_compiler else ()
        files = (*self.conda.python(resolution.python), *compiler, *resolution.files)
        return Lock(cell, files, resolution.cutoff, tuple(sorted(map(name_of, requirements))))

    def candidates(self, axis: str, cell: Cell, terms: Sequence[str] | None = None) -> list[str]:
        """What a search along an axis through `cell` can try, in order: `terms`, or all that suit it."""
        if axis == "date":
            return selectors.select_dates(terms or [".."], self.release(cell).date)
        if terms:
            return [value for value in self.select(axis, terms) if value not in ("none", "auto")]
        if axis == "python":
            return in_order(self.pythons(cell))
        if axis in ("cuda", "cudnn"):
            stack = self.cuda.fill_in(cell).cuda
            offered = self.cuda.stacks() if axis == "cuda" else self.cuda.cudnns(stack)
            return [r.version for r in offered if r.final and self._fits(cell.at(axis, r.version))]
        if self.own and not self.index.releases(axis):
            return []  # the user's own package
        releases = worth_searching(self.releases(axis)) if axis == self.subject.name else self.releases(axis)
        return [release.version for release in releases if release.final]

    def _fits(self, cell: Cell) -> bool:
        try:
            self.cuda.check(self.cuda.fill_in(cell))
        except Untestable:
            return False
        return True

    def pythons(self, cell: Cell) -> list[str]:
        if cell.package == ALL_DEPENDENCIES.name:
            return pythons_of_a_day(cell.as_of, None)
        return self.release(cell).pythons()

    def _distribution(self, cell: Cell) -> str:
        if build := self.own.get(cell.version):
            return build.name
        if name := self.subject.cpu_build_in(cell):
            return name
        return self.distribution_of(cell.version, cuda=bool(cell.cuda or cell.cudnn))

    def distribution_of(self, version: str, *, cuda: bool = False) -> str:
        """The name under which the index has this release of the subject for this host."""
        return self.subject.distribution(version, cuda=cuda, aarch64=this_processor() == AARCH64)

    def release(self, cell: Cell) -> Release:
        if build := self.own.get(cell.version):
            return build.release
        if release := self.index.release(self._distribution(cell), cell.version):
            return release
        raise Untestable(f"the index has no {self._distribution(cell)} {cell.version}")

    def existing(self, python: str) -> Existing:
        if python not in self._existing:
            found = inspect_environment(python, self.subject, self._control)
            self._existing |= {python: found, found.environment.python: found}
        return self._existing[python]

    def fill_in(self, cell: Cell) -> Cell:
        """The cell with its CUDA stack named, if it has one. This downloads no package."""
        if not (cell.cuda or cell.cudnn):
            return cell
        if this_processor() == AARCH64:
            raise Untestable("needs a CUDA stack, and farm has those only for x86-64")
        return self.cuda.fill_in(cell)

    def known_lock(self, cell: Cell, scenario: Scenario | None = None) -> Lock | None:
        """The cell's lock, if it was made before and still holds."""
        key = self._key(cell, scenario)
        lock = self.memo.get(key, Lock)
        return lock and self.memo.get(key, Lock, shelf_life(lock.cutoff))

    def foreseen(self, cell: Cell, scenario: Scenario) -> File | None:
        """The subject's wheel in a lock that is not yet made, if no requirement could rule that wheel out."""
        pins = dict(cell.pins).keys() - {self.subject.cpu_build_in(cell)}
        wishes = (cell.here, pins, cell.as_of, scenario.requires_python, self._requirements(scenario))
        if any(wishes) or cell.package == ALL_DEPENDENCIES.name or self.known_lock(cell, scenario):
            return None
        release = self.release(cell)
        pythons = _pythons_to_try(release, cell.python, SpecifierSet())
        wheel = release.wheel(pythons[0]) if pythons else None
        return wheel.as_file(self._distribution(cell), release.version, "subject") if wheel else None

    def lock(self, cell: Cell, scenario: Scenario | None = None) -> Lock:
        """Raises Untestable for a cell that cannot be installed, and HostError when that is not known."""
        if cell.here:
            return self.existing(cell.here).lock
        self.own.get(cell.version)  # a commit is built now, because its wheel is a part of the key
        if known := self.known_lock(cell, scenario):
            return known
        with self._control.progress.doing(f"resolving {cell.label}"):
            key = self._key(cell, scenario)
            return self.memo.remember(key, Lock, lambda: self._lock(cell, scenario), 60)

    def mixed_lock(self, cell: Cell, scenario: Scenario, mix: Mix) -> Lock:
        """Like `lock`, for a search that varies all the dependencies of a project."""
        key = [*self._key(cell, scenario), mix]
        known = self.memo.get(key, Lock)
        resolve = partial(lock_of_dependencies, cell, scenario, self._resolver, mix)
        with self._control.progress.doing(f"resolving {cell.label}"):
            return self.memo.remember(key, Lock, resolve, shelf_life(known.cutoff if known else None))

    def _key(self, cell: Cell, scenario: Scenario | None) -> list[object]:
        """All that can change the cell's lock."""
        python = scenario and scenario.requires_python
        wishes = (self._requirements(scenario), python, self._behind(cell, scenario))
        key = ["lock", self._resolver.basis, replace(cell, own_python=True), wishes]
        if cell.cuda or cell.cudnn:
            key.append(self.cuda.revision)
        if scenario and scenario.project:
            key += [(scenario.dependencies, scenario.project.lifts_pins), *scenario.project.constraints]
            key += [scenario.project.own] if cell.version == OLDEST else []
        builds = map(self.own.made, (cell.version, *dict(cell.pins).values()))
        return key + [build.release for build in builds if build]

    def _behind(self, cell: Cell, scenario: Scenario | None) -> dict[str, str]:
        return scenario.behind if scenario and (cell.cuda or cell.cudnn) else {}

    def _requirements(self, scenario: Scenario | None) -> list[str]:
        """The header's dependencies, without any version of the subject, since the cell chooses that."""
        subject = self.subject
        wanted = {f"{subject.name}[{subject.extra}]"} if subject.extra else set()
        for requirement in map(Requirement, scenario.dependencies if scenario else ()):
            if name_of(requirement) not in subject.aliases:
                wanted.add(str(requirement))
            elif requirement.extras and not subject.cuda_table:
                wanted.add(f"{subject.name}[{','.join(sorted(requirement.extras))}]")
        return sorted(wanted)

    def _choose_pythons(self, cell: Cell, scenario: Scenario | None, extra: Sequence[str]) -> list[str]:
        """The Pythons to try, the best first. `extra` has the scenario's requirements."""
        release, allowed = self.release(cell), SpecifierSet((scenario and scenario.requires_python) or "")
        pythons = _pythons_to_try(release, cell.python, allowed)
        if not pythons:
            asker = "project" if scenario and scenario.project else "header"
            asked = f"{allowed}, which the {asker} asks for" if allowed else "3.7 or later"
            if cell.python and cell.python not in release.pythons():
                asked = cell.python
            raise Untestable(f"{self._distribution(cell)} {cell.version} has no wheel for Python {asked}")
        if not scenario or not scenario.project or cell.python:
            return pythons
        # A project's old pin may have no wheel for the release's own Python, and have one for another.
        for python in release.pythons():
            if without_a_wheel(extra, python, self.index):
                allowed &= f"!={python}.*"
            elif allows_python(allowed, python):
                break
        return _pythons_to_try(release, None, allowed) or pythons

    def _lock(self, cell: Cell, scenario: Scenario | None) -> Lock:
        if cell.package == ALL_DEPENDENCIES.name and scenario:
            return lock_of_dependencies(cell, scenario, self._resolver)
        cell = self.fill_in(cell)
        if cell.cuda:
            self.cuda.check(cell)
        name, release, pins = self._distribution(cell), self.release(cell), dict(cell.pins)
        aliases = [alias for alias in self.subject.aliases if alias != name]
        for package in pins:
            if package in aliases:
                raise InputError(
                    f"{package} is another build of {self.subject.title}, so it would replace the release "
                    "under test",
                    f"remove that pin, or test it with --package {package}",
                )
        extra = [text for text in self._requirements(scenario) if name_of(text) not in pins]
        pythons = self._choose_pythons(cell, scenario, extra)
        if scenario:
            check_pins(scenario, cell, self.subject, pythons[0])
        # A package that farm does not know may be empty and depend on its own -cpu build.
        excluded = aliases if self.subject.nightly else []
        try:
            resolution = self._resolver.release(name, release, pythons, cell.as_of, excluded)
        except Untestable:
            if cell.as_of or not self.own.made(cell.version):
                raise
            # An own build may need packages that are newer than the release whose version it has.
            resolution = self._resolver.release(name, release, pythons, str(selectors.today()), excluded)

        if not cell.as_of and (extra or pins) and (resolution.cutoff or _FIRST_DAY) < _FIRST_DAY:
            resolution = replace(resolution, cutoff=_FIRST_DAY)  # a pytest of 2014 does not run on Python 3.7
        itself = f"{name}=={release.version}"
        exact = [f"{package}=={version}" for package, version in cell.pins if package != name]
        if not cell.as_of:
            exact += late_companions(self.subject, release, resolution, [*extra, *exact], self.index)
        if scenario and scenario.project:
            resolver = ProjectResolver(self._resolver, resolution, itself, aliases, exact)
            constraints = [text for text in scenario.project.constraints if name_of(text) not in pins]
            resolution = resolver.resolve(extra, constraints, lifts_pins=scenario.project.lifts_pins)
        elif extra or exact:
            resolution = self._resolver.extend(resolution, itself, [*extra, *exact], aliases)
        stack = self.cuda.files(cell, self._behind(cell, scenario)) if cell.cuda else []
        taken = {file.name for file in stack if file.role == "cuda" and file.name not in pins}
        packages = [replace(f, role="subject") if f.name == name else f for f in resolution.files]
        files = (
            *self.conda.python(resolution.python),
            *(file for file in stack if file.role == "behind" or file.name in taken),
            *(file for file in packages if file.name not in taken),
        )
        own_python = cell.python is None or cell.python == release.pythons()[0]
        cell = replace(cell, python=resolution.python, own_python=own_python)
        lock = Lock(cell, files, resolution.cutoff, tuple(sorted(map(name_of, extra))))
        if "setuptools" in lock.packages:
            return lock
        return lock.supplying(supplied_setuptools(self.index, resolution.python, resolution.cutoff))


def _pythons_to_try(release: Release, wanted: str | None, allowed: SpecifierSet) -> list[str]:
    """The best first. A compiled wheel names its Python, so only a pure one is tried on older ones too."""
    pythons = [p for p in release.pythons() if wanted in (None, p) and allows_python(allowed, p)]
    wheel = release.wheel(pythons[0]) if pythons else None
    if wheel and not wheel.filename.endswith("-any.whl"):
        return pythons[:1]
    return [python for python in pythons if version_key(python) <= version_key(pythons[0])]

"""The releases that a package index has for Linux on this host's processor."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC
from functools import cache
from zipfile import ZipFile

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from farm.cache.memo import Memo
from farm.cache.stand_ins import SOURCE
from farm.cache.web import ATTEMPTS, Web
from farm.model.cell import File, Role
from farm.model.errors import HostError
from farm.model.requirements import allows_python
from farm.model.text import without_credentials
from farm.model.versions import in_order, normal_version, version_key
from farm.system.control import Control
from farm.system.processor import this_processor

FRESH_SECONDS = 300  # how long a list of releases, or a resolution as of today, is used
RECHECK_SECONDS = 60  # how fresh a list must be to say that a release is not on it
GLIBC = 31  # wheels may need glibc up to 2.31, which Debian 11 and Ubuntu 20.04 have
METADATA = r"^[^/]+\.dist-info/METADATA$"  # the pattern of that member of a wheel
_ONLY_FOR_PYTHON_2 = re.compile(r".*-(py|cp)2\d*-none-any\.whl")
_BUILD_NUMBER = re.compile(r"[^-]+-[^-]+-(\d+)([^-]*)(?:-[^-]+){3}\.whl")
# The supervisor needs 3.7. By these dates, a pure-Python release prefers a Python that existed in its time.
PYTHON_RELEASED = {
    "3.7": "2018-06-27",
    "3.8": "2019-10-14",
    "3.9": "2020-10-05",
    "3.10": "2021-10-04",
    "3.11": "2022-10-24",
    "3.12": "2023-10-02",
    "3.13": "2024-10-07",
    "3.14": "2025-10-07",
    "3.15": "2026-10-01",
}
PYTHONS = tuple(PYTHON_RELEASED)
# A release gets the first of these that it supports. In this order, Python seldom changes between releases.
_PREFERRED = ("3.11", "3.9", "3.8", "3.7")


@dataclass(frozen=True)
class Upload:
    filename: str
    url: str
    sha256: str
    size: int
    time: str | None  # ISO, UTC
    requires_python: str | None = None
    yanked: bool = False

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    @property
    def build(self) -> tuple[int, str]:
        """A wheel that was built again has a higher build number. One without a number has the lowest."""
        numbered = _BUILD_NUMBER.fullmatch(self.filename)
        return (int(numbered[1]), numbered[2]) if numbered else (-1, "")

    def allows(self, python: str) -> bool:
        return _allows(self.requires_python, python)

    def rank(self, python: str) -> int | None:
        """How well this wheel suits a Python minor (lower is better), or None if it does not."""
        if not self.is_wheel or not self.allows(python):
            return None
        tag = "-".join(self.filename.removesuffix(".whl").split("-")[-3:])
        return _rank(tag, python, this_processor().name)

    def as_file(self, name: str, version: str, role: Role) -> File:
        if not self.sha256:
            raise HostError(f"the index gives no SHA-256 for {self.filename}", "use an index that does")
        kind = "wheel" if self.is_wheel else "sdist"
        return File(name, version, role, kind, self.sha256, self.size, self.url, self.filename)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Release:
    version: str
    uploads: tuple[Upload, ...] = ()

    @property
    def yanked(self) -> bool:
        return bool(self.uploads) and all(upload.yanked for upload in self.uploads)

    @property
    def has_wheel(self) -> bool:
        """A pure wheel for Python 2 does not count, since the source beside it often suits Python 3 too."""
        wheels = [upload.filename for upload in self.uploads if upload.is_wheel]
        return bool(wheels) and not (self.source and all(map(_ONLY_FOR_PYTHON_2.fullmatch, wheels)))

    @property
    def source(self) -> Upload | None:
        return next((upload for upload in self.uploads if not upload.is_wheel), None)

    def upload_for(self, python: str) -> Upload:
        """Its wheel for this Python, or else its source archive."""
        return self.wheel(python) or self.source or self.uploads[0]

    @property
    def final(self) -> bool:
        """Whether a selector takes it without naming it."""
        return not self.yanked and not version_key(self.version)[0].is_prerelease

    @property
    def date(self) -> str | None:
        return min((upload.time[:10] for upload in self.uploads if upload.time), default=None)

    def wheel(self, python: str) -> Upload | None:
        """The wheel that pip takes: of those with the best tags, that with the highest build number."""
        suitable = [upload for upload in self.uploads if upload.rank(python)]
        suitable.sort(key=lambda upload: upload.build, reverse=True)
        return min(suitable, key=lambda upload: (upload.yanked, upload.rank(python)), default=None)

    def upload_times(self, python: str) -> list[str]:
        """When its wheel for this Python first came out, and then when it was built again, if it was."""
        chosen = self.upload_for(python)
        if not chosen.time:
            return []
        builds = [
            each for each in self.uploads if chosen.is_wheel and each.rank(python) == chosen.rank(python)
        ]
        return sorted({chosen.time, min((each.time for each in builds if each.time), default=chosen.time)})

    def pythons(self) -> list[str]:
        """The Pythons that it has wheels for, or without wheels those that it allows. Its own comes first."""
        if self.has_wheel:
            supported = [python for python in PYTHONS if self.wheel(python)]
        else:
            supported = [python for python in PYTHONS if not self.source or self.source.allows(python)]
        compiled = any(re.search(r"-cp3\d+-cp3", upload.filename) for upload in self.uploads)
        return in_order_of_preference(supported, None if compiled else self.date)


def in_order_of_preference(pythons: Sequence[str], day: str | None) -> list[str]:
    """A Python that came out after the day comes last."""

    def preference(python: str) -> int:
        if PYTHON_RELEASED[python] > (day or "9999"):
            return len(_PREFERRED) + 1
        return (*_PREFERRED, python).index(python)

    return sorted(pythons, key=preference)


def read_member(wheel: ZipFile, pattern: str) -> bytes:
    return next((wheel.read(name) for name in wheel.namelist() if re.search(pattern, name)), b"")


def requirements_in(metadata: bytes) -> list[str]:
    from packaging.metadata import parse_email

    return parse_email(metadata)[0].get("requires_dist", [])


@cache
def _allows(requires_python: str | None, python: str) -> bool:
    with suppress(InvalidSpecifier):
        return allows_python(requires_python, python)
    return True


@cache
def _rank(tag: str, python: str, processor: str) -> int | None:
    try:
        own = tags.parse_tag(tag)
    except ValueError:
        return None
    return min(filter(None, map(_tag_ranks(python, processor).get, own)), default=None)


@cache
def _tag_ranks(python: str, processor: str) -> dict[tags.Tag, int]:
    version = tuple(map(int, python.split(".")))
    name = f"cp{version[0]}{version[1]}"
    platforms = [f"manylinux_2_{minor}_{processor}" for minor in range(GLIBC, 4, -1)]
    platforms += [f"manylinux{year}_{processor}" for year in (2014, 2010, 1)]
    platforms.append(f"linux_{processor}")  # of an own build, or on an index such as PyTorch's
    abi = f"{name}m" if version < (3, 8) else name
    ordered = [*tags.cpython_tags(version, [abi], platforms), *tags.compatible_tags(version, name, platforms)]
    return {tag: rank for rank, tag in enumerate(ordered, start=1)}


@dataclass
class Index:
    memo: Memo
    web: Web
    control: Control
    outdated: set[str] = field(default_factory=set)  # packages whose old list was used, for want of a new one

    def releases(self, name: str, max_age: float = FRESH_SECONDS) -> list[Release]:
        """They come oldest first. The list is empty for a name that the index does not know."""
        key = ("releases", self.web.address, name)
        stale = self.memo.get(key, list[Release])
        if stale and self.outdated:  # the index has failed already
            if not self.memo.get(key, list[Release], max_age):
                self.outdated.add(name)
            return stale
        try:
            attempts = 1 if stale else ATTEMPTS
            return self.memo.remember(key, list[Release], lambda: self._fetch(name, attempts), max_age)
        except LookupError:
            return []
        except HostError:
            if not stale or max_age < FRESH_SECONDS:
                raise
            self.outdated.add(name)
            self.control.say_once("The index does not answer, so releases come from the cached list.")
            return stale

    def release(self, name: str, version: str) -> Release | None:
        """A known release needs no fresh list, and an unknown one may be newer than the list."""
        for max_age in (float("inf"), RECHECK_SECONDS):
            for release in self.releases(name, max_age):
                if normal_version(version) and Version(release.version) == Version(version):
                    return release
        return None

    def matching(self, name: str, specifier: SpecifierSet) -> list[Release]:
        releases = {release.version: release for release in self.releases(name)}
        return [releases[version] for version in specifier.filter(releases)]

    def _fetch(self, name: str, attempts: int) -> list[Release]:
        from farm.cache.pages import fetch_pages, packages_on  # it imports large libraries

        our_wheels = re.compile(rf".*(-any|[-.](manylinux[\d_]+|linux)_{this_processor().name}[\w.]*)\.whl")
        uploads: dict[str, list[Upload]] = {}
        for package in packages_on(fetch_pages(self.web, name, attempts), name):
            is_ours = our_wheels.fullmatch(package.filename) or SOURCE.fullmatch(package.filename)
            if is_ours and (version := normal_version(package.version)):
                time = package.upload_time
                upload = Upload(
                    package.filename,
                    without_credentials(package.url),
                    package.digests.get("sha256", ""),
                    package.size or 0,
                    time.astimezone(UTC).isoformat(timespec="seconds") if time else None,
                    package.requires_python,
                    package.is_yanked,
                )
                uploads.setdefault(version, []).append(upload)
        if not uploads:
            raise LookupError(name)
        return [Release(version, tuple(uploads[version])) for version in in_order(uploads)]

"""Wheels on this host that take the place of a release: the user's own, and those built from commits."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from farm.catalog.index import METADATA, Release, Upload, read_member
from farm.model.errors import InputError, Untestable


@dataclass(frozen=True)
class Wheel:
    name: str
    version: Version
    upload: Upload  # without a time


@dataclass(frozen=True)
class OwnBuild:
    name: str
    release: Release  # its time is the day that its dependencies are taken from

    @property
    def url(self) -> str:
        return self.release.uploads[0].url


def read_wheel(path: Path) -> Wheel:
    from packaging.metadata import parse_email

    try:
        name, version, _, _ = parse_wheel_filename(path.name)
        with ZipFile(path) as archive:
            metadata = read_member(archive, METADATA)
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except InvalidWheelFilename:
        remedy = "keep the name that the build gave it"
        raise InputError(f"{path} is not named like a wheel", remedy) from None
    except BadZipFile:
        raise InputError(f"{path} is not a wheel, or is cut short", "build it again") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not metadata:
        raise InputError(f"{path} is not a wheel, because it has no METADATA", "build it again")
    python = parse_email(metadata)[0].get("requires_python")
    upload = Upload(path.name, path.absolute().as_uri(), sha256, path.stat().st_size, None, python)
    return Wheel(name, version, upload)


def split_wheels(terms: Sequence[str]) -> tuple[list[Path], list[str]]:
    """The paths of wheels among a selector's terms, and the other terms."""
    paths, others = [], []
    for term in terms:
        is_one_path = term.endswith(".whl") and Path(term).expanduser().is_file()  # it may have a comma
        parts = [term] if is_one_path else [part.strip() for part in term.split(",")]
        wheels = [part for part in parts if part.endswith(".whl")]
        paths += [Path(part).expanduser() for part in wheels]
        rest = ",".join(part for part in parts if part not in wheels) if wheels else term
        others += [rest] if rest or not wheels else []
    return paths, others


class OwnBuilds:
    """The own builds of a command, by version. The version of an own build is never that of a release."""

    def __init__(self) -> None:
        self._made: dict[str, OwnBuild | Untestable] = {}
        self._makers: dict[str, tuple[Callable[[], OwnBuild], threading.Lock]] = {}

    def __bool__(self) -> bool:
        return bool(self._made or self._makers)

    def add(self, build: OwnBuild) -> None:
        self._made[build.release.version] = build

    def add_later(self, version: str, make: Callable[[], OwnBuild]) -> None:
        """`make` is called when the build is first needed. It raises Untestable if that fails."""
        self._makers.setdefault(version, (make, threading.Lock()))

    def made(self, version: str) -> OwnBuild | None:
        """The build, if it is already made. Unlike `get`, this never makes one."""
        build = self._made.get(version)
        return build if isinstance(build, OwnBuild) else None

    def get(self, version: str) -> OwnBuild | None:
        if version in self._makers:
            make, making = self._makers[version]
            with making:
                try:
                    self._made[version] = self._made.get(version) or make()
                except Untestable as failure:
                    self._made[version] = failure
        if isinstance(build := self._made.get(version), Untestable):
            raise build
        return build

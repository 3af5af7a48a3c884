"""Releases that must be built from their source archive: which ones are worth it, and what they require."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from farm.cache.layers import Layers
from farm.catalog.index import METADATA, Release, read_member, requirements_in
from farm.model.cell import File
from farm.model.errors import HostError

BuildWheel = Callable[[File, str], Path]  # takes a source archive and a Python. Raises Untestable
# Building one of these takes a toolchain and minutes, so an older wheel beats a newer source archive.
NEVER_BUILT = ("grpcio", "h5py", "jaxlib", "ml-dtypes", "numpy", "optree", "pandas", "pillow", "scipy")
_FOR_PYTHON_3 = "2013-01-01"  # few releases from before this day run on it


def worth_searching(releases: Sequence[Release]) -> list[Release]:
    """A package's releases without those that have no wheel and are compiled or very old."""
    first = next((each for each in releases if each.has_wheel), None)
    is_pure = not first or any(upload.filename.endswith("-any.whl") for upload in first.uploads)
    recent = (each for each in releases if is_pure and (each.date or _FOR_PYTHON_3) >= _FOR_PYTHON_3)
    buildable = {each.version for each in recent if each.source}
    return [each for each in releases if each.has_wheel or each.version in buildable] or list(releases)


def _cannot_build(source: File, python: str) -> Path:
    raise HostError(f"{source.name} {source.version} must be built, and this command has no sandbox")


@dataclass
class SourceReleases:
    layers: Layers
    build: BuildWheel = _cannot_build  # `farm.execution.opening` sets it
    _known: dict[str, dict[tuple[str, str], list[str]]] = field(default_factory=dict)  # by Python

    def known_requirements(self, python: str) -> dict[tuple[str, str], list[str]]:
        """What `requirements` has found in this command, by name and version."""
        return dict(self._known.get(python, {}))

    def requirements(self, file: File, python: str) -> list[str]:
        """Those of a source archive, or of the wheel that came out later. Raises Untestable."""

        def download() -> list[str]:
            with self.layers.cache.workspace() as folder:
                return _requirements_of(self.layers.web.download(file, folder))

        if file.format == "sdist":
            found = _requirements_of(self.build(file, python))
        else:
            found = self.layers.memo.remember(("requires", file.sha256), list[str], download)
        self._known.setdefault(python, {})[file.name, file.version] = found
        return found


def _requirements_of(wheel: Path) -> list[str]:
    try:
        with ZipFile(wheel) as archive:
            return [" ".join(each.split()) for each in requirements_in(read_member(archive, METADATA))]
    except BadZipFile:
        raise HostError(f"{wheel.name} is not a wheel", "check the proxy and FARM_INDEX") from None

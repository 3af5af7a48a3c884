"""Made-up wheels that stand for source archives, so that uv can choose a release without building it.

To learn what a source archive requires, uv would run its code on the host. So uv may take only wheels, and
the relay lists a made-up wheel beside each source archive. farm builds those that uv chose, in the sandbox.
"""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from farm.model.versions import normal_version

SOURCE = re.compile(r".*\.(tar\.gz|zip|tar\.bz2|tgz)")
ENDING = "-0source-py30-none-any.whl"  # the tag with the lowest priority, so that any real wheel wins


@dataclass(frozen=True)
class StandIns:
    """What one run of uv is told about source archives."""

    withheld: Collection[str] = ()  # the packages of which it may take only real wheels
    # By name and version. A release that is not yet built seems to require nothing.
    requirements: Mapping[tuple[str, str], Sequence[str]] = field(default_factory=dict)

    def metadata(self, name: str, version: str) -> bytes:
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {each}" for each in self.requirements.get((name, version), ())]
        return "".join(f"{line}\n" for line in lines).encode()


def stand_ins_for(name: str, files: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """`files` are the entries of the package's page. Each stand-in has the date of its source archive."""
    from pypi_simple import UnparsableFilenameError, parse_filename

    found: dict[str, dict[str, Any]] = {}
    for file in (each for each in files if SOURCE.fullmatch(each["filename"])):
        with suppress(UnparsableFilenameError):
            if version := normal_version(parse_filename(file["filename"], name)[1]):
                filename = f"{name.replace('-', '_')}-{version}{ENDING}"
                copied: dict[str, Any] = {
                    key: file[key] for key in ("requires-python", "yanked", "upload-time") if key in file
                }
                sha256 = hashlib.sha256(filename.encode()).hexdigest()  # uv tells files apart by their hash
                own = {"url": quote(filename), "hashes": {"sha256": sha256}, "core-metadata": True}
                found.setdefault(filename, {"filename": filename, **copied, **own})
    return list(found.values())

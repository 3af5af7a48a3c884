"""Where a package's changes can be read."""

import re

from farm.model.versions import in_order, is_nightly
from farm.subjects import subject_named

_GITHUB = re.compile(
    rb"(?m)^(?:Home-page|Project-URL):.*?(https://github\.com/[\w.-]+/[\w.-]+?)(?:\.git)?/?\r?$"
)


def repository_in(metadata: bytes) -> str | None:
    found = _GITHUB.search(metadata)
    return found[1].decode() if found else None


def changes_between(package: str, versions: tuple[str, str], metadata: bytes) -> str | None:
    """Its commits if farm knows how it names its tags, and otherwise its page of releases."""
    subject = subject_named(package)
    if any("+" in version or is_nightly(version) for version in versions):
        return None
    if subject.repository:
        return f"{subject.repository}/compare/{'...'.join(map(subject.tag.format, in_order(versions)))}"
    repository = repository_in(metadata)
    return repository and f"{repository}/releases"

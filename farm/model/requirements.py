"""Questions about one requirement, such as `numpy>=1.26; python_version < "3.12"`."""

import re

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ARCHIVE = re.compile(r"\.(?:whl|zip|gz|tar|tgz|bz2|xz)$")


def plain_requirement(text: str) -> Requirement | None:
    """The requirement, if the text names a package on an index. An address or a file gives None."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return None
    return None if requirement.url or ARCHIVE.search(requirement.name) else requirement


def name_of(requirement: Requirement | str) -> str:
    """The canonical name of its package."""
    if isinstance(requirement, str):
        requirement = Requirement(requirement)
    return canonicalize_name(requirement.name)


def allows_python(specifier: SpecifierSet | str | None, python: str) -> bool:
    """Whether it allows the newest patch of a Python minor, such as 3.11."""
    return SpecifierSet(str(specifier or "")).contains(f"{python}.99")


def applies_to(requirement: Requirement, python: str) -> bool:
    """Whether its marker holds on this system, with the newest patch of a Python minor."""
    place = {"python_version": python, "python_full_version": f"{python}.99", "extra": ""}
    return not requirement.marker or requirement.marker.evaluate(place)


def with_defaults(requirements: tuple[str, ...], defaults: tuple[str, ...]) -> tuple[str, ...]:
    """Add each default whose package is not required already."""
    named = set(map(name_of, requirements))
    return (*requirements, *(each for each in defaults if name_of(each) not in named))


def with_no_upper_limit(text: str) -> str:
    """`numpy>=1.24,<2` and `numpy==1.24.*` both become `numpy>=1.24`."""
    requirement, clauses = Requirement(text), []
    for each in requirement.specifier:
        if each.operator in ("==", "~="):
            clauses.append(f">={each.version.removesuffix('.*').partition('+')[0]}")
        elif each.operator[0] != "<":
            clauses.append(str(each))
    requirement.specifier = SpecifierSet(",".join(clauses))
    return str(requirement)


def has_lower_limit(limits: SpecifierSet) -> bool:
    return any(each.operator[0] in ">=~" for each in limits)

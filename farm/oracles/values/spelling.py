"""What differs between environments although the values are the same: spelling, paths and versions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import regex

from farm.subjects import SUBJECTS

_SPELLINGS = tuple(
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        *(spelling for subject in SUBJECTS.values() for spelling in subject.spellings),
        (r"<(?:\w+\.)+(?=\w+ object at 0x)", "<"),  # releases move a class from one module to another
        (r"\bnumpy\._core\b", "numpy.core"),
        (r"(?m)[\u2500-\u257f]|^[_=]{20,}$", " "),  # the borders of a table
        # The date of the build and the compiler in `sys.version`:
        (r"\(\w+, \w{3} +\d+ \d{4}, [\d:]+\) ?\n?|\| packaged by [\w-]+ \| |\[GCC [\d.]+\]", ""),
    )
)
# Each pattern starts with a fixed character and then looks back, which is far quicker on a long text.
_PUT_THERE = {  # by farm
    r"/(?<![\w/.+-]/)(?:[\w.+-]+/)*(lib|bin|include)/python3?[\d.]*[mt]?\b": r"<python>/\1",
    r"\.cpython-3\d+[mt]?\b": ".cpython",
    r"/(?<![\w/.+-]/)(?:[\w.+-]+/)*farm-run-\w+": "/tmp",  # the scratch space where there is no sandbox
    r"0x(?<= at 0x)[0-9a-fA-F]+(?=[>,;])": "<address>",  # some are fixed for each build of Python
}
_SCALAR_TYPE = re.compile(r"np\.(\w+)\(")
_PRINTS_A_VERSION = re.compile(r"(?:print|write)\([\w.]*(?:__version__|version\([^()]*\))\)")


@dataclass(frozen=True)
class Spelling:
    """How one run spelled a value for which there is a common form."""

    rule: int
    printed: str
    common: str

    @property
    def type(self) -> str | None:
        found = _SCALAR_TYPE.match(self.printed)
        return found[1] if found else None


def respelled(text: str) -> tuple[str, list[Spelling]]:
    found = []
    for rule, (pattern, replacement) in enumerate(_SPELLINGS):
        found += [Spelling(rule, match[0], match.expand(replacement)) for match in pattern.finditer(text)]
        text = pattern.sub(replacement, text)
    return text, found


def without_farms_paths(text: str) -> str:
    for pattern, replacement in _PUT_THERE.items():
        text = re.sub(pattern, replacement, text)
    return text


class VersionStamps:
    """The versions that differ between two environments. Each side maps a package to its version."""

    def __init__(self, before: Mapping[str, str], after: Mapping[str, str], code: str) -> None:
        self._changed = [
            (package, *forms)
            for package in before.keys() & after.keys()
            for forms in zip(_forms(before[package]), _forms(after[package]), strict=True)
            if forms[0] != forms[1]
        ]
        self._changed.sort(key=lambda each: (-len(each[1]), each))
        self._is_printed_alone = bool(_PRINTS_A_VERSION.search(code))

    def left_out(self, before: str, after: str) -> tuple[str, str]:
        """A version is left out only if each text has that of its own environment."""
        for package, old, new in self._changed:
            if old in before and new in after:
                pattern = re.compile(f"{self._pattern(package, old)}|{self._pattern(package, new)}")
                if pattern.search(before) and pattern.search(after):
                    before, after = (pattern.sub(_masked, text) for text in (before, after))
        return before, after

    def _pattern(self, package: str, version: str) -> str:
        alone = rf"(?<![\d.]){re.escape(version)}(?!\d|\.\d)"
        if not re.fullmatch(r"[\d.]+", version) or version.count(".") > 1:
            return f"(){alone}"
        # A version such as 2.0 could be a result, so something must say that it is a version.
        name = re.sub(r"\\?[-_.]", "[-_.]?", re.escape(package))
        start = r"|(?m:^)(?=[\d.]+$)" if self._is_printed_alone else ""
        return rf"((?i:{name}|(?<!<)version)[\W_]{{0,6}}|\bv{start}){alone}"


def _masked(match: re.Match[str]) -> str:
    return f"{match[1] or match[2] or ''}<version>"


def _forms(version: str) -> Iterator[str]:
    """As it is, as a tuple, as in `sys.version_info`, and without its last parts."""
    numbers = [*re.findall(r"\d+", version), "0", "0", "0"]
    yield version
    yield "({}, {}, {}".format(*numbers)
    yield "major={}, minor={}, micro={}".format(*numbers)
    yield "{}.{}".format(*numbers)

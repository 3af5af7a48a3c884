"""Finds the versions that a report names: of the package under test, of Python, of CUDA and of the rest.

Each one is only a proposal. The index says which are releases, and runs say which of them show the symptom.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from farm.model.versions import minor_of, version_key
from farm.subjects.packages import as_package
from farm.triage.reading.names import ALIASES
from farm.triage.reading.wording import clauses_of, says_it_works

_MOST_OTHERS = 3  # further releases to try
_VERSION = re.compile(
    r"(?<![\d.])(?P<number>\d{1,4}(?:\.\d{1,3}){1,3}|(?i:(?<=keras )|(?<=numpy ))[123](?![.\d]\d))(?!\d)"
    r"(?P<early>[.-]?(?:dev\d*|rc|alpha|beta|[ab]\d)|[ -]?nightly)?"
)
_NAME_BEFORE = re.compile(
    r"(?i)(?<![\w.\\-])(?P<name>[a-z][\w-]{0,40}?)(?:-(?:[cg]pu|nightly|intel|macos))?(?:\[[\w-]+\]|/\w+)?"
    r"[*`'\"]{0,3}(?P<label>\.__version__\W*|[ _:*-]{0,4}(?:library|ver(?:sions?|\.))(?: is)?[\W_]*"
    r"| *(?:==|:|\|)[*`'\" |]*| {2,}[*`]*|[ =(-]?[*`>=]* ?)v?$"
)
# Words that stand before a version, and that are no name of a package. The index has many of them.
_NO_NAME = re.compile(
    r"(?i)[a-z]|a[nst]|i[fnst]|o[fnr]|to|my|the|and|but|for|from|with|since|until|after|before|between|than"
    r"|was|not|us(?:e|ing)|latest|current|previous|last|old|new|installed|affect\w+|releases?|versions?"
)
_OF_THE_MACHINE = re.compile(
    r"(?i)os(?:-release|x)?|lib(?:c|hdf5|netcdf)|kernel|platform|system|build|linux|ubuntu|debian|centos"
    r"|fedora|windows|mac-?os|darwin|docker|conda|cud(?:a.*|nn)|driver|gcc|clang|cmake|bazel|compiler|glibc|pip"
)
_IN_A_LIST = re.compile(r"(?i)(?:[:|]|==|  )\W*v?$|_version|version\W*:")
_A_PYTHON = re.compile(r"3\.(?:[5-9]|1\d)\b|2\.7\b")
# A message about other releases, a template's example, or a command, which is read elsewhere.
_IS_NO_FACT = re.compile(
    r"(?i)deprecat|\bremoved (?:in|from)\b|\bcompiled (?:using|against)\b|\brequires\b|TF [12]\.0: "
    r"|pip3? install|\.cc:\d"
)
_DESCRIBED = re.compile(r"(?:GIT_VERSION:)?v?(\d\.\d+\.\d+)(?:-(?:rc|alpha|beta)\d+)?-(\d+)-g[0-9a-f]{5,}")
_LEFT_OUT = re.compile(
    r"https?://\S+|\((?:e\.g\.[^)]*|[a-z][^()\d]{0,90})\)|\+[\w.]+|\((?:main|default|tags).*"
)
_A_GPU = re.compile(
    r"(?i)nvidia|cuda\(id|cudadevice|geforce|[rg]tx|tesla|quadro|titan|\b[vahpklt]\d{1,3}\b|\d ?gi?b"
)
_GPU_FIELD = re.compile(
    r"(?im)(?:\bgpu (?:models? and \w+|model|type)|^device info|^\W{0,6}GPU(?: 0)?(?=\W*[:|]))\W*(.*)"
)


@dataclass
class NamedVersions:
    reported: dict[str, str] = field(default_factory=dict)
    also: list[str] = field(default_factory=list)  # further versions that it may affect
    worked: str | None = None  # a version of the same package on which the script is said to work
    nightly: str | None = None  # the nightly that was named, if `reported` has its release instead
    approximate: bool = False  # it was seen on a nightly or a release candidate, not on a release
    is_stated: bool = True  # False: the package's release is one on which a run showed the symptom
    gpu: str = ""  # the reporter's model
    # Each word that is followed by a version. Only those that name a package mean anything.
    packages: dict[str, str] = field(default_factory=dict)
    listed: list[str] = field(default_factory=list)  # those that stand in a list, or in a field of a form
    guesses: list[str] = field(default_factory=list)


class Mention(NamedTuple):
    name: str  # "" if the text leaves that open
    is_listed: bool
    version: str
    early: str  # what makes it a pre-release, such as "rc" or ".dev20230208"
    works: bool
    line: int


def versions_in(text: str, package: str, releases: Collection[str], *, implied: bool) -> NamedVersions:
    """With `implied`, a version without a name is the package's. `releases` has the package's, if known."""
    mentions, found = mentions_in(text, package), NamedVersions(packages=packages_in(text))
    minors = set(map(minor_of, releases))

    def is_own(each: Mention) -> bool:
        if not (each.name == package or (implied and not each.name)) or "." not in each.version:
            return False
        if not minors:  # Keras 3 goes with TensorFlow 2
            return bool(each.name) or package != "tensorflow" or each.version < "3"
        return minor_of(each.version) in minors or bool(each.early and each.name)

    own = [each for each in mentions if is_own(each)]
    good = [each.version for each in own if each.works]
    failing = [each for each in own if not each.works and (each.is_listed or each.version not in good)]
    failing.sort(key=lambda each: (not (each.name and each.is_listed), not each.name and each.is_listed))
    if failing:
        first = max((m for m in failing if m.line == failing[0].line), key=lambda m: version_key(m.version))
        others = [each.version for each in failing if each.name or not each.is_listed]
        others = [each for each in others if not f"{first.version}.".startswith(f"{each}.")]
        found.reported[package], found.also = first.version, list(dict.fromkeys(others))[:_MOST_OTHERS]
        if found.also:
            found.guesses.append(f"took {first.version}, and triage also tries {', '.join(found.also)}")
        if first.early:
            day = re.search(r"dev\d{8}", first.early)
            found.approximate, found.nightly = True, f"{first.version}.{day[0]}" if day else None
            found.guesses.append(f"took {first.version} for {found.nightly or 'its pre-release'}")
    found.worked = _nearest_before(found.reported.get(package), good)
    pythons = [each for each in mentions if each.name == "python" and _A_PYTHON.match(each.version)]
    if pythons := sorted((each for each in pythons if not each.works), key=lambda each: not each.is_listed):
        found.reported["python"] = minor_of(pythons[0].version)
    found.reported |= _cuda(text)
    found.listed = [each.name for each in mentions if each.is_listed and each.name in found.packages]
    gpus = (each.strip() for each in _GPU_FIELD.findall(text) if not re.search(r"(?i)cpu|n/a", each))
    found.gpu = next(filter(_A_GPU.search, gpus), "")
    return found


def packages_in(text: str) -> dict[str, str]:
    """A field of a form or a row of a list is preferred to a sentence. After that, the first one counts."""
    mentions = [each for each in mentions_in(text, "") if not each.works]
    mentions.sort(key=lambda each: version_key(each.version), reverse=True)
    mentions.sort(key=lambda each: (not each.is_listed, each.line))
    packages: dict[str, str] = {}
    for each in mentions:
        if each.name not in ("", "python") and not _OF_THE_MACHINE.fullmatch(each.name):
            packages.setdefault(each.name, each.version + (each.early if "." in each.early else ""))
    return packages


@lru_cache(maxsize=8)
def mentions_in(text: str, package: str) -> list[Mention]:
    mentions: list[Mention] = []
    for number, (line, label, is_good) in enumerate(_lines(text)):
        previous = None
        for clause, works in clauses_of(line):
            for found in () if _IS_NO_FACT.search(clause) else _VERSION.finditer(clause):
                if owner := _owner(found, label, previous, package):
                    early = found["early"] or "nightly" * ("nightly" in clause.lower())
                    previous = Mention(*owner, found["number"], early, works or is_good, number)
                    mentions.append(previous)
    return mentions


def _owner(found: re.Match[str], label: str, last: Mention | None, package: str) -> tuple[str, bool] | None:
    """Whose version it is, and whether it stands in a list or a field. None if it is only a number."""
    before, number = found.string[max(0, found.start() - 80) : found.start()], found["number"]
    named = _NAME_BEFORE.search(before)
    word, is_listed = named["name"].lower() if named else "", bool(label or _IN_A_LIST.search(before))
    if named and not _NO_NAME.fullmatch(word):
        is_a_value = named["label"] == "=" and number.count(".") < 2
        return None if is_a_value else (_as_a_name(word), is_listed)
    if not (named or re.search(r"(?:^\W*|\d[/ ]+)v?$", before)) or before.endswith(" -"):
        return None
    words = [_as_a_name(w) for w in re.findall(r"[A-Za-z][\w-]*", label) if not _NO_NAME.fullmatch(w)]
    if _A_PYTHON.match(number) and ("python" in words or "sys" in words) and not (number < "3" and words[1:]):
        return "python", True
    distance = abs(int(last.version.split(".")[0]) - int(number.split(".")[0])) if last else 0
    if last and distance <= (0 if last.name == "python" else 1):  # "works with NumPy 1.26, and not with 2.0"
        return None if "/" in label or re.fullmatch(r"[\d.]+ ", before) else (last.name, last.is_listed)
    if label and not last and (not word or "version" in word):
        names = [each for each in words if each not in ("python", "print", "import", "information")]
        return package if package in words else "".join(names[:1]), True
    is_plain = number.count(".") > 1 or word.startswith(("version", "in", "on", "since", "between"))
    return ("", is_listed) if is_plain and not _A_PYTHON.match(number) else None


def _as_a_name(word: str) -> str:
    name = as_package(ALIASES.get(word.lower(), word).partition(".")[0])
    return "python" if name in ("py", "cpython", "python3") else name


def _lines(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each line with a number, the label above it, and whether that is one such as "Working:"."""
    label, is_good = "", False
    for line in (each[:400] for each in text.split("\n")):
        if re.search(r"\d\.\d|(?i:keras|numpy) \d|Python3", line):
            line = re.sub(r"\\Python3(\d\d?)\\|/python3\.(\d+)", r" Python 3.\1\2 ", _LEFT_OUT.sub("", line))
            yield _DESCRIBED.sub(_tag_if_alone, line), label, is_good
            label = label if re.search(r"(?i)python|sys\.", label) and re.match(r"\W*\d", line) else ""
            is_good &= bool(re.fullmatch(r"\W*[\w-]+\W+[\d.]+", line))  # a list goes on
        elif not re.fullmatch(r"\s*(?:```[^`]*|`*)|`{3,}[\w-]*", line):
            label = _LEFT_OUT.sub("", line) if len(line) < 160 and "version" in line.lower() else ""
            is_good = len(line) < 60 and bool(re.search(r"^#|[:*]$", line)) and says_it_works(line)


def _tag_if_alone(described: re.Match[str]) -> str:
    """The tag in the output of `git describe` is only where a branch began."""
    is_alone = not _VERSION.search(described.string, described.end())
    return described[1] if is_alone and int(described[2]) < 1000 else ""


def _nearest_before(failed: str | None, worked: list[str]) -> str | None:
    """If none is older than the release that failed, the oldest of the later ones."""
    good = [each for each in worked if not f"{failed}.".startswith(f"{each}.") and minor_of(each) != failed]
    older = [each for each in good if not failed or version_key(each) < version_key(failed)]
    return max(older, key=version_key) if older else min(good, key=version_key, default=None)


def _cuda(text: str) -> dict[str, str]:
    """cuDNN is below 10, and farm's releases use CUDA 10 or later. cuDNN logs 9.20.0 as 92000."""
    found: dict[str, str] = {}
    text = re.sub(".*Driver Version.*", "", text)
    for words in re.findall(r"(?i)\bcud(?:a|nn)\b[^\d#]{0,50}\d.{0,80}", text):
        for number in re.findall(r"(?<![\d.])(?:\d{1,2}(?:\.\d{1,3}){1,2}|(?<=version )\d{4,5}\b)", words):
            parts = list(map(int, number.split(".")))
            if len(parts) == 1:
                major, rest = divmod(parts[0], 1000 if len(number) == 4 else 10_000)
                parts = [major, *divmod(rest, 100)]
            if 10 <= parts[0] < 20 and "cuda" in words.lower():
                found.setdefault("cuda", f"{parts[0]}.{parts[1]}")
            elif 5 <= parts[0] < 10 and "cudnn" in words.lower():
                found.setdefault("cudnn", ".".join(map(str, parts)))
    return dict(sorted(found.items()))

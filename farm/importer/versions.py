"""Finds the versions that a report names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from packaging.utils import canonicalize_name

from farm.model.versions import version_key

_LABEL_END = r"\**(?: ?\([^)]{0,60}\))?[*_?` \t]*(?:[:=|-]|\bis\b)?[*_`\"' \t|:]*(?P<value>.*)"
_FIELDS = {
    "tensorflow": r"(?<![\w.])(?:tensor ?flow|tf)(?:-[cg]pu)?[ _-]?ver(?:sions?|\.)",
    "python": r"\bpython[ _]?version",
    "cuda": r"\bcuda(?: ?(?:/|and|&|,) ?cudnn)?(?: toolkit)?[ _]?versions?",
    "gpu": r"\bgpu (?:model(?: and memory)?|type)",
}
_NUMBER = r"\d{1,2}(?:\.\d{1,3}){1,3}"
_DESCRIBE = re.compile(r"v?(\d\.\d+\.\d+)(?:-(?:rc|alpha|beta)\d+)?-(\d+)-g[0-9a-f]{5,}")
_RELEASE = re.compile(
    r"(?<![\d.])(?P<release>[012]\.\d{1,2}(?:\.\d{1,2})?)(?!\d)"
    r"(?P<early>[.-]?(?:dev(?P<day>\d{8})?|rc|alpha|beta|[ab]\d)|[ -]?nightly)?",
    re.IGNORECASE,
)
_MENTION = re.compile(
    r"(?<![\w.])(?:tensor ?flow|tf)(?:[-_](?:gpu|cpu|nightly|intel|macos))*(?:\[[\w-]+\])?[*`]*"
    r"(?: version)?[ \t:=|>(_*`-]{0,40}v?(?P<value>[12]\.\d[\w.+-]*)",
    re.IGNORECASE,
)
_WORKS = re.compile(
    r"(?<![\\/])\b(?:works?|worked|working|fine|ok|okay|good|pass(?:es|ed)?|fixed|unaffected)\b", re.I
)
_BROKEN = re.compile(r"(?:not|n't|no longer|stopped) work|fail|crash|broke|error|raise|abort", re.I)
_CLAUSES = re.compile(r"[,;!?]\s|\.\s|\s(?:but|while|whereas|and|vs\.?)\s|\)\s|\((?=[a-z ]+\d)")
_ADVICE = re.compile(
    r"(?i)downgrad|work.?around|\bfix(?:es)?\b|\bsolve|\bresolve|\bit was\b|used to|\bbefore\b"
)
# `numpy==1.26.4`, `Keras version: 3.0.5`, `NumPy 2`, or a row of `pip list`. Not `numpy=1.5` or `numpy -1.0`.
_PACKAGE = re.compile(
    r"(?<![\w./\\-])(?P<name>[A-Za-z][\w-]{1,40}?)(?:\.__version__)?[*`'\"]{0,3}"
    r"(?:(?P<label>(?i:[ _]version)(?: is)?[*`]{0,3}[ :=|]{1,40}| ?(?:==|:|\|)[*`]{0,3} {0,40}| {2,60})"
    r"| |[=-](?=\d+\.\d+\.\d))[*`'\"]{0,3}v?"
    r"(?P<version>\d{1,4}(?:\.\d{1,3}){0,3}(?:\.?(?:rc|a|b|dev|post)\d+)?)(?:\.[x*])?(?![\w+]|\.\d)"
)
_MAJORS = ("keras 2", "keras 3", "numpy 1", "numpy 2")
_HEADING = re.compile(r"(?i)[\W_]{0,8}(?P<name>[a-z][\w-]{1,40}) version[\W_]{0,5}")
_PRINTS_VERSION = re.compile(r"(?:tf|tensorflow)\.(?:__version__|version\.VERSION)\)?(?: *# *(.*)|$)")
_BARE = re.compile(r"\b(?:on|in|with|since|to) v?(\d+\.\d+(?:\.\d+)?)\b")
# The words that stand before a version in a sentence. Any other word may be another package's name.
_IN_PASSING = (
    r"(?:\b(?:since|on|in|with|upgrading to)(?: version)?|(?:^\W*|\b(?:the|my|using|is) )version)"
    r" v?(?=[12]\.\d\d?\.\d)"
)


@dataclass
class Versions:
    reported: dict[str, str] = field(default_factory=dict)
    also: list[str] = field(default_factory=list)  # further TensorFlow versions that it is said to affect
    worked: str | None = None  # a version of the same package on which the script is said to work
    nightly: str | None = None  # the nightly that was named, if `reported` has its release instead
    approximate: bool = False  # it was seen on a nightly or a release candidate, not on a release
    gpu: str = ""  # the reporter's model
    # Each word that is followed by a version. Only those that name a package in use mean anything.
    packages: dict[str, str] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)


def versions_in(text: str, installed: str, *, implied: bool) -> Versions:
    """`installed` is how pip was asked for TensorFlow. With `implied`, a bare version is TensorFlow's."""
    lines = [line[:400] for line in text.split("\n") if "Driver Version" not in line]  # the driver's CUDA
    found = Versions()
    values = list(_field(lines, "tensorflow"))
    if not any(_tensorflow(value, found) for value in values):
        mention = next((m for m in (installed, *_mentions(lines, implied)) if _tensorflow(m, found)), None)
        undated = any(re.search(r"(?i)nightly|master|-g[0-9a-f]{6}", v) for v in (*values, installed))
        if mention is None and undated:
            found.approximate = True
            found.guesses.append("it was seen on an undated nightly, so no version is recorded")
    pythons = [*_field(lines, "python"), *_pythons(lines)]
    pythons = [clause for value in pythons for clause in _affected(value)]
    pythons += [f"3.{minor}" for line in lines for minor in re.findall(r"\\Python3(\d\d?)\\", line)]
    if python := next(filter(None, (re.search(r"(?<![\d.])[23]\.\d\d?(?!\d)", v) for v in pythons)), None):
        found.reported["python"] = python[0]
    _cuda(lines, found.reported)
    found.packages = _packages(lines)
    gpus = [*_field(lines, "gpu"), *_after(r"^[\W_]{0,6}GPU[*_]{0,2} ?[:|]", lines)]
    found.gpu = next((value for value in gpus if _names_a_gpu(value)), "")
    return found


def _affected(line: str) -> list[str]:
    """The clauses of a line, except those that say where the script works."""
    return [clause for clause in _CLAUSES.split(line) if not _says_it_works(clause)]


def _pythons(lines: list[str]) -> Iterator[str]:
    pattern = r"\bpython[*: =|]{0,6}v?(?=[23]\.\d)"
    for line in lines:
        if _after(pattern, [line]):
            clauses = _affected(line)
            # "It works on Python 3.11 but fails on 3.12."
            yield from _after(pattern, clauses) or _after(r"\b(?:on|in|with) (?=3\.\d)", clauses)


def _packages(lines: list[str]) -> dict[str, str]:
    """A field of a form or a row of a list is preferred to a sentence. After that, the first one counts."""
    listed: dict[str, str] = {}
    said: dict[str, str] = {}
    filled = [line for line in lines if line.strip("`shel \t")]
    for line, below in pairwise([*filled, ""]):
        if (heading := _HEADING.fullmatch(line)) and re.match(r"\W{0,3}v?\d", below):
            line = f"{heading['name']} version: {below.strip()}"
        if not re.search(r"\d", line) or "pip" in line.partition(" install ")[0][-6:]:
            continue  # what pip installs is read with the commands, where workarounds are left out
        name = ""
        for clause in _CLAUSES.split(line):
            named = list(_PACKAGE.finditer(clause))
            affected = not _says_it_works(clause) and not _ADVICE.search(clause)
            # "It works with NumPy 1.26 but fails with 2.0."
            if affected and name and (bare := _BARE.search(clause)) and _BROKEN.search(clause):
                said.setdefault(name, bare[1])
            for found in named:
                word = canonicalize_name(found["name"])
                name = "" if affected else word
                if affected and ("." in found["version"] or f"{word} {found['version']}" in _MAJORS):
                    (listed if found["label"] else said).setdefault(word, found["version"])
    return said | listed


def _names_a_gpu(value: str) -> bool:
    known = r"nvidia|geforce|[rg]tx|tesla|quadro|titan|\b[vahpklbt]\d{1,3}s?\b|\b[1-5]0[5-9]0|\d ?gi?b"
    return bool(re.search(f"(?i){known}", value)) and not re.search(r"(?i)cpu|not used|n/a|\bm[1-4]\b", value)


def _field(lines: list[str], name: str) -> Iterator[str]:
    """What stands after a form's label: on its line, or on the next one that has text."""
    label = re.compile(f"(?:{_FIELDS[name]}){_LABEL_END}", re.IGNORECASE)
    for index, line in enumerate(lines):
        if (found := label.search(line)) and "print(" not in line:
            below = (text for text in lines[index + 1 : index + 5] if text.strip("`shel \t"))
            if value := found["value"].strip():
                yield value
            elif not re.match(r"\s*(?:#|- )", value := next(below, "")):
                # In a copied page, the next line may be the next label.
                other = name not in value.lower() and re.match(r"(?i)(?!tf)[a-z/ ]+ version|os ", value)
                yield "" if other else value


def _after(pattern: str, lines: list[str]) -> list[str]:
    return [line[found.end() :] for line in lines if (found := re.search(pattern, line, re.IGNORECASE))]


def _mentions(lines: list[str], implied: bool) -> list[str]:
    """The versions that are named outside a form's fields, except those on which the script works."""
    named = []
    for above, line in pairwise(["", *lines]):
        if shown := _PRINTS_VERSION.search(above):
            named += re.findall(r"^\W*(?:Out\S+ \W?)?([12]\.\d[\w.+-]*)", shown[1] or line)
        is_template_or_log = re.search(r"TF [12]\.0: `?python|site-packages|\.cc:\d", line)
        if re.search(r"[12]\.\d", line) and _MENTION.search(line) and not is_template_or_log:
            here: list[str] = []
            for clause in _affected(line):
                bare = re.findall(r"\b(?:on|in|with|since|to|version) v?([12]\.\d[\w.+-]*)", clause)
                here += _MENTION.findall(clause) or bare
            named.append(", ".join(here))
    named.sort(key=lambda value: value in ("2.0", "1.0"))
    prose = _after(_IN_PASSING, [clause for line in lines[:200] for clause in _affected(line)])
    prose += _after(r"^\W*(?:affected )?versions?\W+(?=[12]\.\d)|\bVERSION ?= ?(?=[12]\.\d)", lines)
    return named + [value[:30] for value in prose] if implied else named


def _says_it_works(clause: str) -> bool:
    return bool(_WORKS.search(clause)) and not _BROKEN.search(clause)


def _tensorflow(value: str, found: Versions) -> bool:
    """Reads one field or mention, and says whether it held a version."""
    value = re.sub(
        r"(?i)\b(?:keras|python|numpy|cuda|cudnn|addons|tfp|metal)\W{0,4}(?:version\W{0,3})?[\d.]+", "", value
    )
    # The tag in `git describe` is only where the branch began: the version after it is the true one.
    described = _DESCRIBE.search(value)
    clauses = _affected(_DESCRIBE.sub(" ", value))
    releases = [release for clause in clauses for release in _RELEASE.finditer(clause)]
    if not releases:
        if described and int(described[2]) < 1000:
            found.reported["tensorflow"] = described[1]
        return "tensorflow" in found.reported
    newest = max(releases, key=lambda release: version_key(release["release"])[0])
    version = found.reported["tensorflow"] = newest["release"]
    found.also = sorted({release["release"] for release in releases} - {version}, key=version_key)
    if found.also:
        found.guesses.append(f"took {version}, the newest of the versions named ({', '.join(found.also)})")
    if newest["early"] or "nightly" in value.lower():
        found.approximate = True
        found.nightly = f"{version}.dev{newest['day']}" if newest["day"] else None
        named = found.nightly or "the pre-release named"
        found.guesses.append(f"took {version}, the release nearest to {named}")
    return True


def _cuda(lines: list[str], reported: dict[str, str]) -> None:
    fields = list(_field(lines, "cuda"))
    text = "\n".join([*fields, *(line for line in lines if "cud" in line.lower())][:300])
    text = re.sub(r"(?i)cuda ?(?:/|and|&|,) ?cudnn", "", text)
    filler = (
        r"(?:[ _-]?(?:toolkit|runtime|library|version|compilation tools, release|cu1\d))*[ \t:=*`|_v-]{0,30}"
    )
    cuda = re.findall(rf"(?i)(?<![a-z])cuda{filler}({_NUMBER}|(?:9|1\d)\b)", text)
    cudnn = re.findall(rf"(?i)cudnn(?:\d(?= ))?{filler}({_NUMBER}|\d{{4,6}}\b|[5-9]\b)", text)
    # Numbers with no label, as in "11.2 / 8.1". cuDNN is below 10, and farm's releases use CUDA 10 or later.
    for value in fields[:1]:
        numbers = re.findall(rf"(?<![\d.]){_NUMBER}|\b1\d\b|(?<=/)[7-9](?![\d.])|\b\d{{4,6}}\b", value)
        for number in [each for each in numbers if each not in cuda + cudnn]:
            is_old_cuda = not cuda and number in ("8.0", "9.0", "9.1", "9.2")
            is_cuda = is_old_cuda or 10 <= int(number.partition(".")[0]) < 20
            (cuda if is_cuda else cudnn).insert(0, number)
    if cuda := [version for version in cuda if 7 <= int(version.partition(".")[0]) < 20]:
        reported["cuda"] = ".".join(cuda[0].split(".")[:2])
    if cudnn := [version for version in map(_cudnn, cudnn) if re.match(r"[5-9](?:\.|$)", version)]:
        reported["cudnn"] = cudnn[0]


def _cudnn(written: str) -> str:
    """cuDNN logs itself as one number: 8902 is 8.9.2, and from 9 on 92000 is 9.20.0."""
    if written.isdecimal() and len(written) >= 4:
        major, rest = divmod(int(written), 1000 if len(written) == 4 else 10_000)
        return f"{major}.{rest // 100}.{rest % 100}"
    return ".".join(str(int(part)) for part in written.split(".")[:3])

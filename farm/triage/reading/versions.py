"""Finds the versions that a report names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from packaging.utils import canonicalize_name

from farm.subjects.packages import PACKAGE_NAMES
from farm.subjects.subject import Subject
from farm.triage.reading import fields
from farm.triage.reading.releases import releases_in, with_upgrades_spelled_out

_PYTHON_FIELD = r"\bpython[ _]?version"
_CUDA_FIELD = r"\bcuda(?: ?(?:/|and|&|,) ?cudnn)?(?: toolkit)?[ _]?versions?"
_GPU_FIELD = r"\bgpu (?:models? and configuration|model(?: and memory)?|type)|^device info|^jax\.devices"
# A row of a dump or of `conda list`, and the line that `print(sys.version)` gives.
_PYTHON_ROW = (
    r"^\W*python\W{1,40}(?=[23]\.\d)|^(?:\S+ )?(?=3\.\d+\.\d+\S* (?:\((?:main|default|tags|v3)|\| packaged))"
)
_NUMBER = r"\d{1,2}(?:\.\d{1,3}){1,3}"
_ADVICE = re.compile(
    r"(?i)downgrad|work.?around|\bfix(?:es)?\b|\bsolve|\bresolve|\bit was\b|used to|\bbefore\b"
)
# `numpy==1.26.4`, `Keras version: 3.0.5`, `NumPy 2`, or a row of `pip list`. Not `numpy=1.5` or `numpy -1.0`.
_PACKAGE = re.compile(
    r"(?<![\w./\\-])(?P<name>[A-Za-z][\w-]{1,40}?)(?:\.__version__)?[*`'\"]{0,3}"
    r"(?:(?P<label>(?i:[ _]version)(?: is)?[*`]{0,3}[ :=|]{1,40}| {0,40}(?:==|:|\|)[*`]{0,3} {0,40}| {2,60})"
    r"| |[=-](?=\d+\.\d+\.\d))[*`'\"]{0,3}v?"
    r"(?P<version>\d{1,4}(?:\.\d{1,3}){0,3}(?:\.?(?:rc|a|b|dev|post)\d+)?)(?:\.[x*]|\+[\w.]{1,40})?(?![\w+]|\.\d)"
)
_MAJORS = ("keras 2", "keras 3", "numpy 1", "numpy 2")
_HEADING = re.compile(r"(?i)[\W_]{0,8}(?P<name>[a-z][\w-]{1,40}) version[\W_]{0,5}")
_BARE = re.compile(r"\b(?:on|in|with|since|to) v?(\d+\.\d+(?:\.\d+)?)\b")


@dataclass
class Versions:
    reported: dict[str, str] = field(default_factory=dict)
    also: list[str] = field(default_factory=list)  # further versions that it is said to affect
    worked: str | None = None  # a version of the same package on which the script is said to work
    nightly: str | None = None  # the nightly that was named, if `reported` has its release instead
    approximate: bool = False  # it was seen on a nightly or a release candidate, not on a release
    gpu: str = ""  # the reporter's model
    # Each word that is followed by a version. Only those that name a package in use mean anything.
    packages: dict[str, str] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)

    def fill_from(self, later: "Versions", package: str | None) -> None:
        """Takes from a later post only what is still missing."""
        if package in later.reported and package not in self.reported:
            self.also, self.nightly, self.approximate = later.also, later.nightly, later.approximate
            self.guesses = later.guesses
        self.reported = {**self.reported, **later.reported, **self.reported}
        self.packages = later.packages | self.packages
        self.worked, self.gpu = self.worked or later.worked, self.gpu or later.gpu


def versions_in(text: str, subject: Subject | None, installed: str, *, implied: bool) -> Versions:
    """`installed` is how pip was asked for the subject. With `implied`, a bare version is the subject's."""
    lines, working = _lines(text)
    found = Versions()
    if subject:
        own = releases_in(lines, working, subject, installed, implied=implied)
        reported = {subject.name: own.failed} if own.failed else {}
        found = Versions(reported, own.also, own.worked, own.nightly, own.approximate, guesses=own.guesses)
    pythons = [*fields.field(lines, _PYTHON_FIELD), *fields.after(_PYTHON_ROW, lines), *_pythons(lines)]
    pythons = [clause for value in pythons for clause in fields.affected(value)]
    pythons += [f"3.{minor}" for line in lines for minor in re.findall(r"\\Python3(\d\d?)\\", line)]
    minors = (re.search(r"(?<![\d.])(?:2\.7|3\.\d\d?)(?!\d)", value) for value in pythons)
    if python := next(filter(None, minors), None):
        found.reported["python"] = python[0]
    _cuda(lines, found.reported)
    found.packages = _packages(lines)
    gpus = [*fields.field(lines, _GPU_FIELD), *fields.after(r"^[\W_]{0,6}GPU(?: 0)?[*_]{0,2} ?[:|]", lines)]
    found.gpu = next((value for value in gpus if _names_a_gpu(value)), "")
    return found


def packages_in(text: str) -> dict[str, str]:
    return _packages(_lines(text)[0])


def _lines(text: str) -> tuple[list[str], list[str]]:
    """The lines of a report, and apart from them those about an environment in which the script works."""
    lines = [line[:400] for line in text.split("\n") if "Driver Version" not in line]  # the driver's CUDA
    return fields.without_working_blocks([with_upgrades_spelled_out(line) for line in lines])


def _pythons(lines: list[str]) -> Iterator[str]:
    pattern = r"(?<![\w-])python[*: =|]{0,6}v?(?=[23]\.\d)"
    for line in lines:
        if fields.after(pattern, [line]):
            clauses = fields.affected(line)
            # "It works on Python 3.11 but fails on 3.12."
            yield from fields.after(pattern, clauses) or fields.after(r"\b(?:on|in|with) (?=3\.\d)", clauses)


def _packages(lines: list[str]) -> dict[str, str]:
    """A field of a form or a row of a list is preferred to a sentence. After that, the first one counts."""
    listed: dict[str, str] = {}
    said: dict[str, str] = {}
    filled = [line for line in lines if fields.has_text(line)]
    for line, below in pairwise([*filled, ""]):
        if (heading := _HEADING.fullmatch(line)) and re.match(r"\W{0,3}v?\d", below):
            line = f"{heading['name']} version: {below.strip()}"
        if not re.search(r"\d", line) or "pip" in line.partition(" install ")[0][-6:]:
            continue  # what pip installs is read with the commands, where workarounds are left out
        name = ""
        for clause in fields.clauses_of(line):
            named = list(_PACKAGE.finditer(clause))
            affected = not fields.says_it_works(clause) and not (
                _ADVICE.search(clause) or fields.HISTORY.search(clause)
            )
            # "It works with NumPy 1.26 but fails with 2.0."
            if affected and name and (bare := _BARE.search(clause)) and fields.says_it_is_broken(clause):
                said.setdefault(name, bare[1])
            for found in named:
                written = canonicalize_name(found["name"])
                word = PACKAGE_NAMES.get(written, written)
                name = "" if affected else word
                if affected and ("." in found["version"] or f"{word} {found['version']}" in _MAJORS):
                    (listed if found["label"] else said).setdefault(word, found["version"])
    return said | listed


def _names_a_gpu(value: str) -> bool:
    known = r"nvidia|cuda\(id|cudadevice|geforce|[rg]tx|tesla|quadro|titan"
    known += r"|\b[vahpklbt]\d{1,3}s?\b|\b[1-5]0[5-9]0|\d ?gi?b"
    return bool(re.search(f"(?i){known}", value)) and not re.search(r"(?i)cpu|not used|n/a|\bm[1-4]\b", value)


def _cuda(lines: list[str], reported: dict[str, str]) -> None:
    values = list(fields.field(lines, _CUDA_FIELD))
    text = "\n".join([*values, *(line for line in lines if "cud" in line.lower())][:300])
    text = re.sub(r"(?i)cuda ?(?:/|and|&|,) ?cudnn", "", text)
    filler = (
        r"(?:[ _-]?(?:toolkit|runtime|library|version|compilation tools, release|cu1\d))*[ \t:=*`|_v-]{0,30}"
    )
    cuda = re.findall(rf"(?i)(?<![a-z])cuda{filler}({_NUMBER}|(?:9|1\d)\b)", text)
    cudnn = re.findall(rf"(?i)cudnn(?:\d(?= ))?{filler}({_NUMBER}|\d{{4,6}}\b|[5-9]\b)", text)
    # Numbers with no label, as in "11.2 / 8.1". cuDNN is below 10, and farm's releases use CUDA 10 or later.
    for value in values[:1]:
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

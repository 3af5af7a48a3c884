"""Finds the versions that a report names: of the package under test, of Python, of CUDA and of the rest."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from packaging.utils import canonicalize_name

from farm.model.versions import minor_of, version_key
from farm.subjects import SUBJECTS
from farm.subjects.packages import PACKAGE_NAMES
from farm.subjects.subject import Subject
from farm.triage.reading.names import aliases_of
from farm.triage.reading.wording import affected, clauses_of, says_it_is_broken, says_it_works

_LABEL_END = r"\**(?: ?\([a-z][^)]{0,90}\))?[*_?` \t]*(?:[:=|-]|\bis\b)?[*_`\"' \t|:]*(?P<value>.*)"
# What a message says of other releases: "will be removed in pandas 3.0".
_HISTORY = re.compile(r"(?i)deprecat|\bremoved (?:in|from)\b|\bcompiled (?:using|against)\b|\brequires\b")
# Before a label, as in "Last working pandas version".
_NAMES_A_GOOD_ONE = re.compile(
    r"(?i)(?<!not )(?<!non-)(?<!never )(?<!longer )"
    r"\b(?:working|good|previous|old|unaffected|work(?:s|ed)(?: fine)? (?:in|on|with)) $"
)
_UPGRADE = re.compile(
    r"(?i)\b(?:(?:up|down)grad|updat|migrat|switch|mov|bump)\w* (?P<before>(?:[\w-]+ ){0,3}?)from"
    r" (?P<name>(?:[a-z][\w-]*[ =]{1,2}){0,2})v?(?P<one>\d+\.\d[\w.]*) to (?:[a-z][\w-]*[ =]{1,2}){0,2}v?"
    r"(?P<other>\d+(?:\.\d+)+)"
)
_WORKAROUND = re.compile(r"(?i)downgrad|revert|roll(?:ed|ing)? back|going back")
_ADVICE = re.compile(
    r"(?i)downgrad|work.?around|\bfix(?:es)?\b|\bsolve|\bresolve|\bit was\b|used to|\bbefore\b"
)

_DESCRIBE = re.compile(r"v?(\d\.\d+\.\d+)(?:-(?:rc|alpha|beta)\d+)?-(\d+)-g[0-9a-f]{5,}")
_EARLY = r"(?P<early>[.-]?(?:dev(?P<day>\d{8})?|rc|alpha|beta|[ab]\d)|[ -]?nightly)?"
_BUILDS = r"(?:[-_](?:gpu|cpu|nightly|intel|macos))*"
_NEIGHBOURS = "python cuda cudnn addons tfp metal jaxlib scipy ubuntu debian centos macos gcc bazel"
_NOT_PYTHON = r"(?!3\.(?:[6-9]|1\d))"  # a number such as 3.11 is more likely to be Python's
_MAJORS = {"tensorflow": "[12]", "keras": "[23]"}
_ALL_VERSIONS = re.compile(r"(?i)#{1,6} (?:installed |python and numpy )?versions?:?")
_EXAMPLES = ("tf 2.8", "2.8")  # what TensorFlow's form shows in its empty field
_LAST_FIELD = re.compile(r"(?i)\W{0,8}(?:relevant log output|other info ?/ ?logs)|-{3,}$|_{3,}$")
_OWN_MACHINE = re.compile(
    r"(?i)\b(?:I|we)(?: am|'m| are|'re)? (?:currently )?(?:us(?:e|ing)|run(?:ning)?|on)\b"
)

_PYTHON_FIELD = r"\bpython[ _]?version"
_CUDA_FIELD = r"\bcuda(?: ?(?:/|and|&|,) ?cudnn)?(?: toolkit)?[ _]?versions?"
_GPU_FIELD = r"\bgpu (?:models? and configuration|model(?: and memory)?|type)|^device info|^jax\.devices"
# A row of a dump or of `conda list`, and the line that `print(sys.version)` gives.
_PYTHON_ROW = (
    r"^\W*python\W{1,40}(?=[23]\.\d)|^(?:\S+ )?(?=3\.\d+\.\d+\S* (?:\((?:main|default|tags|v3)|\| packaged))"
)
_NUMBER = r"\d{1,2}(?:\.\d{1,3}){1,3}"
# `numpy==1.26.4`, `Keras version: 3.0.5`, `NumPy 2`, or a row of `pip list`. Not `numpy=1.5` or `numpy -1.0`.
_PACKAGE = re.compile(
    r"(?<![\w./\\-])(?P<name>[A-Za-z][\w-]{1,40}?)(?:\.__version__)?[*`'\"]{0,3}"
    r"(?:(?P<label>(?i:[ _]version)(?: is)?[*`]{0,3}[ :=|]{1,40}| {0,40}(?:==|:|\|)[*`]{0,3} {0,40}| {2,60})"
    r"| |[=-](?=\d+\.\d+\.\d))[*`'\"]{0,3}v?"
    r"(?P<version>\d{1,4}(?:\.\d{1,3}){0,3}(?:\.?(?:rc|a|b|dev|post)\d+)?)(?:\.[x*]|\+[\w.]{1,40})?(?![\w+]|\.\d)"
)
_MAJORS_ALONE = ("keras 2", "keras 3", "numpy 1", "numpy 2")
_HEADING = re.compile(r"(?i)[\W_]{0,8}(?P<name>[a-z][\w-]{1,40}) version[\W_]{0,5}")
_BARE = re.compile(r"\b(?:on|in|with|since|to) v?(\d+\.\d+(?:\.\d+)?)\b")
_A_GPU = re.compile(
    r"(?i)nvidia|cuda\(id|cudadevice|geforce|[rg]tx|tesla|quadro|titan"
    r"|\b[vahpklbt]\d{1,3}s?\b|\b[1-5]0[5-9]0|\d ?gi?b"
)
_NO_GPU = re.compile(r"(?i)cpu|not used|n/a|\bm[1-4]\b")


@dataclass
class NamedVersions:
    reported: dict[str, str] = field(default_factory=dict)
    also: list[str] = field(default_factory=list)  # further versions that it is said to affect
    worked: str | None = None  # a version of the same package on which the script is said to work
    nightly: str | None = None  # the nightly that was named, if `reported` has its release instead
    approximate: bool = False  # it was seen on a nightly or a release candidate, not on a release
    gpu: str = ""  # the reporter's model
    # Each word that is followed by a version. Only those that name a package in use mean anything.
    packages: dict[str, str] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)

    def fill_from(self, later: "NamedVersions", package: str | None) -> None:
        """Takes from a later post only what is still missing."""
        if package in later.reported and package not in self.reported:
            self.also, self.nightly, self.approximate = later.also, later.nightly, later.approximate
            self.guesses = later.guesses
        self.reported = {**self.reported, **later.reported, **self.reported}
        self.packages = later.packages | self.packages
        self.worked, self.gpu = self.worked or later.worked, self.gpu or later.gpu


def versions_in(
    text: str, subject: Subject | None, installed: str = "", *, implied: bool = False
) -> NamedVersions:
    """`installed` is how pip was asked for the subject. With `implied`, a bare version is the subject's."""
    lines, working = _lines(text)
    found = _ReleaseFinder(subject, implied).find(lines, working, installed) if subject else NamedVersions()
    found.reported |= _python(lines) | _cuda(lines)
    found.packages = _packages(lines)
    gpus = [*_field(lines, _GPU_FIELD), *_after(r"^[\W_]{0,6}GPU(?: 0)?[*_]{0,2} ?[:|]", lines)]
    found.gpu = next((value for value in gpus if _A_GPU.search(value) and not _NO_GPU.search(value)), "")
    return found


def packages_in(text: str) -> dict[str, str]:
    return _packages(_lines(text)[0])


def _lines(text: str) -> tuple[list[str], list[str]]:
    """The lines of a report, and apart from them those below a title such as "Working environment:"."""
    outside: list[str] = []
    inside: list[str] = []
    above, fenced, works = "", False, False
    for whole in text.split("\n"):
        if "Driver Version" in whole:
            continue  # it names the driver's CUDA
        line = _UPGRADE.sub(_spelled_out, whole[:400]) if " from " in whole else whole[:400]
        is_fence = line.lstrip().startswith("```") and line.count("```") == 1
        if is_fence and not fenced:
            is_title = len(above) < 60 and bool(re.match(r"#{1,6} |\*\*[^*]+\*\*$|.*:$", above))
            works = is_title and says_it_works(above) and not re.search(r"(?i)but|around", above)
        fenced ^= is_fence
        works &= fenced and not line.startswith("### ")  # a form's heading ends a fence that was left open
        (inside if works and not is_fence else outside).append(line)
        above = line.strip() or above
    return outside, inside


def _spelled_out(upgrade: re.Match[str]) -> str:
    """Turns "upgraded from X 1.5 to 2.0", or a downgrade, into a clause for each version."""
    name = upgrade["name"] or upgrade["before"]
    old, new = sorted((upgrade["one"], upgrade["other"]), key=version_key)
    return f"; it fails on {name}{new}; it worked on {name}{old};"


def _field(lines: list[str], label: str) -> Iterator[str]:
    """What stands after a form's label: on its line, or on the next one that has text."""
    labelled = re.compile(f"(?:{label}){_LABEL_END}", re.IGNORECASE)
    for index, line in enumerate(lines):
        found = labelled.search(line)
        if not found or "print(" in line or _NAMES_A_GOOD_ONE.search(line[: found.start()]):
            continue
        below = next(filter(_has_text, lines[index + 1 : index + 5]), "")
        # In a copied page, the next line may be the next label.
        is_label = re.match(r"(?i)\s*(?:#|- )|(?!tf)[a-z/ ]+ version|os ", below)
        if found["value"].strip() or not is_label:
            yield found["value"].strip() or below


def _has_text(line: str) -> bool:
    return not re.fullmatch(r"`{3,}[\w-]*|`*", line.strip())


def _after(pattern: str, lines: list[str]) -> list[str]:
    return [line[found.end() :] for line in lines if (found := re.search(pattern, line, re.IGNORECASE))]


def _spellings(subject: Subject) -> str:
    words = {subject.name, subject.title, subject.modules[0], *aliases_of(subject.modules[0])}
    spelled = "|".join(sorted(re.escape(word.lower()) for word in words))
    return spelled.replace("tensorflow", "tensor ?flow")


class _ReleaseFinder:
    """Finds the releases of one package on which the script fails, and one on which it worked."""

    def __init__(self, subject: Subject, implied: bool) -> None:
        self.package, self.implied = subject.name, implied
        name = rf"(?<![\w.-])(?:{_spellings(subject)})"
        others = [_spellings(each) for each in SUBJECTS.values() if each.name != subject.name]
        others += [word for word in _NEIGHBOURS.split() if word != subject.name]
        major = _MAJORS.get(subject.name, rf"{_NOT_PYTHON}\d{{1,4}}")
        self.bare = rf"{_NOT_PYTHON}{major}"
        self.label = (
            rf"{name}(?:-[cg]pu|/python|/jaxlib)?[ _-]?ver(?:sions?|\.)(?: information| are you using)?"
            rf"|{name} (?:library|installation)(?= \()"
        )
        self.row = re.compile(
            rf"(?i)(?:\[pip3?\]|\[conda\]|\W{{0,20}}) ?{name}{_BUILDS}(?: *[:|=]=?| {{2}}) *+(\d.*)"
        )
        self.mention = re.compile(
            rf"(?i){name}{_BUILDS}(?:\[[\w-]+\])?[*`]*(?: version)?[ \t:=|>(_*`-]{{0,40}}v?"
            rf"({major}\.\d[\w.+-]*)"
        )
        self.printed = re.compile(rf"{name}\.(?:__version__|version\.VERSION)\)?(?: *# *(.*)|$)")
        self.release = re.compile(rf"(?i)(?<![\d.])(?P<release>{major}\.\d\d?(?:\.\d\d?)?)(?!\d){_EARLY}")
        self.foreign = re.compile(
            rf"(?i)\b(?:{'|'.join(others)})\W{{0,4}}(?:version\W{{0,3}})?v?[\d.]+"
            r"|\b3\.\d+\.\d+\S* [(|].*|\+[\w.]+"  # Python's own sys.version, and the label of a build
        )

    def find(self, lines: list[str], working: list[str], installed: str) -> NamedVersions:
        in_fields, own = list(_field(lines, self.label)), self._on_the_machine(lines)
        values = [*in_fields, *self._in_rows(lines), installed, *self._under_heading(lines)]
        first = next(filter(self._newest, [*values, *self._in_sentences(lines), *own]), "")
        # People leave the form's example in its field, or forget what they have installed.
        minors = {minor_of(each) for each in (self._newest(first), *self._read(first).also) if each}
        others = [
            each for each in own[:5] if self._newest(each) and minor_of(self._newest(each)) not in minors
        ]
        if others and first in _EXAMPLES:
            found = self._read(", ".join(others))
        else:
            # In a copied page, what follows the form's last field may be other people's comments.
            form = self._on_the_machine(list(takewhile(lambda line: not _LAST_FIELD.match(line), lines)))
            found = self._read(", ".join([first, *(each for each in others if each in form)]))
            found.also += [self._newest(each) for each in others if each not in form]
        if not found.reported and re.search(
            r"(?i)nightly|master|-g[0-9a-f]{6}", " ".join([*in_fields, installed])
        ):
            found.approximate = True
            found.guesses.append("it was seen on an undated nightly, so no version is recorded")
        said = (*_field(working, self.label), *self._in_rows(working), *self._said_to_work(lines))
        found.worked = _nearest_before(
            found.reported.get(self.package), filter(None, map(self._newest, said))
        )
        return found

    def _on_the_machine(self, lines: list[str]) -> list[str]:
        """What the reporter has, by a dump of versions, a line that prints it, or "I am using"."""
        named = self._in_rows(lines)
        for above, line in pairwise(["", *filter(_has_text, lines)]):
            if shown := self.printed.search(above):
                named += re.findall(r"^\W*(?:Out\S+ \W?)?(\d+\.\d[\w.+-]*)", shown[1] or line)
            if said := _OWN_MACHINE.search(line):
                sentence = line[said.end() :].partition(". ")[0]
                named += [] if says_it_works(sentence) else self.mention.findall(sentence)[:1]
        return named

    def _under_heading(self, lines: list[str]) -> Iterator[str]:
        """A bare number in the part of a form that asks for all versions."""
        for index in (index for index, line in enumerate(lines) if _ALL_VERSIONS.fullmatch(line)):
            section = takewhile(lambda line: not line.startswith("#"), lines[index + 1 : index + 8])
            yield from (line for line in section if re.match(rf"\W{{0,2}}v?{self.bare}\.\d", line))

    def _in_rows(self, lines: list[str]) -> list[str]:
        rows = [found[1].split()[0] for found in map(self.row.match, lines) if found]
        return [", ".join(rows[:5])] if rows else []

    def _in_sentences(self, lines: list[str]) -> list[str]:
        """The versions that are named outside a form's fields, except those on which the script works."""
        named = []
        for line in lines:
            is_template_or_log = re.search(r"TF [12]\.0: `?python|site-packages|\.cc:\d", line)
            if re.search(r"\d\.\d", line) and self.mention.search(line) and not is_template_or_log:
                clauses = [c for c in affected(line) if not (_WORKAROUND.search(c) or _HISTORY.search(c))]
                named.append(", ".join(version for each in clauses for version in self._in_clause(each)))
        named.sort(key=lambda value: value in ("2.0", "1.0"))
        if not self.implied:
            return named
        # These words stand before a version in a sentence. Any other word may be another package's name.
        in_passing = (
            r"(?:\b(?:since|on|in|with|upgrading to)(?: version)?|(?:^\W*|\b(?:the|my|using|is) )version)"
            rf" v?(?={self.bare}\.\d\d?\.\d)"
        )
        prose = _after(in_passing, [each for line in lines[:200] for each in affected(line)])
        prose += _after(rf"(?:^\W*(?:affected )?versions?\W+|\bVERSION ?= ?)(?={self.bare}\.\d)", lines)
        return named + [value[:30] for value in prose]

    def _in_clause(self, clause: str) -> list[str]:
        bare = rf"(?i)\b(?:on|in|with|since|to|from|version) v?({self.bare}\.\d[\w.+-]*)"
        return self.mention.findall(clause) or re.findall(bare, clause)

    def _said_to_work(self, lines: list[str]) -> Iterator[str]:
        for line in (line for line in lines if re.search(r"\d\.\d", line)):
            # In "it fails with NumPy 2.0 and works with 1.26", both numbers are NumPy's.
            if self.mention.search(line) or (self.implied and not self.foreign.search(line)):
                for clause in clauses_of(line):
                    if says_it_works(clause) or _WORKAROUND.search(clause):
                        yield from self._in_clause(clause)

    def _newest(self, value: str) -> str:
        return self._read(value).reported.get(self.package, "")

    def _read(self, value: str) -> NamedVersions:
        """The releases in one field or sentence."""
        clauses = affected(self.foreign.sub("", _DESCRIBE.sub(" ", value)))
        releases = [release for clause in clauses for release in self.release.finditer(clause)]
        if not releases:
            # The tag in `git describe` is only where the branch began, so it counts last.
            described = _DESCRIBE.search(value)
            return NamedVersions(
                {self.package: described[1]} if described and int(described[2]) < 1000 else {}
            )
        newest = max(releases, key=lambda release: version_key(release["release"])[0])
        version = newest["release"]
        also = sorted({each["release"] for each in releases} - {version}, key=version_key)
        found = NamedVersions({self.package: version}, also)
        if also:
            found.guesses.append(f"took {version}, the newest of the versions named ({', '.join(also)})")
        if newest["early"] or "nightly" in value.lower():
            found.approximate = True
            found.nightly = f"{version}.dev{newest['day']}" if newest["day"] else None
            found.guesses.append(
                f"took {version}, the release nearest to {found.nightly or 'the pre-release named'}"
            )
        return found


def _nearest_before(failed: str | None, worked: Iterable[str]) -> str | None:
    """If none is older than the release that failed, the oldest of the later ones."""
    if not failed:
        return max(worked, key=version_key, default=None)
    # 2.16 and 2.16.1 may be the same release.
    good = [
        each
        for each in worked
        if any(a != b for a, b in zip(each.split("."), failed.split("."), strict=False))
    ]
    older = [each for each in good if version_key(each) < version_key(failed)]
    return max(older, key=version_key) if older else min(good, key=version_key, default=None)


def _python(lines: list[str]) -> dict[str, str]:
    values = [*_field(lines, _PYTHON_FIELD), *_after(_PYTHON_ROW, lines)]
    mention = r"(?<![\w-])python[*: =|]{0,6}v?(?=[23]\.\d)"
    for clauses in (affected(line) for line in lines if _after(mention, [line])):
        # "It works on Python 3.11 but fails on 3.12."
        values += _after(mention, clauses) or _after(r"\b(?:on|in|with) (?=3\.\d)", clauses)
    text = " ".join(clause for value in values for clause in affected(value))
    minors = re.findall(r"(?<![\d.])(?:2\.7|3\.\d\d?)(?!\d)", text)
    minors += [f"3.{minor}" for line in lines for minor in re.findall(r"\\Python3(\d\d?)\\", line)]
    return {"python": minors[0]} if minors else {}


def _packages(lines: list[str]) -> dict[str, str]:
    """A field of a form or a row of a list is preferred to a sentence. After that, the first one counts."""
    listed: dict[str, str] = {}
    said: dict[str, str] = {}
    filled = [line for line in lines if _has_text(line)]
    for line, below in pairwise([*filled, ""]):
        if (heading := _HEADING.fullmatch(line)) and re.match(r"\W{0,3}v?\d", below):
            line = f"{heading['name']} version: {below.strip()}"
        if not re.search(r"\d", line) or "pip" in line.partition(" install ")[0][-6:]:
            continue  # what pip installs is read with the commands, where workarounds are left out
        name = ""
        for clause in clauses_of(line):
            counts = not (says_it_works(clause) or _ADVICE.search(clause) or _HISTORY.search(clause))
            bare = _BARE.search(clause)  # as in "It works with NumPy 1.26 but fails with 2.0."
            if counts and name and bare and says_it_is_broken(clause):
                said.setdefault(name, bare[1])
            for found in _PACKAGE.finditer(clause):
                written = canonicalize_name(found["name"])
                word = PACKAGE_NAMES.get(written, written)
                name = "" if counts else word
                if counts and ("." in found["version"] or f"{word} {found['version']}" in _MAJORS_ALONE):
                    (listed if found["label"] else said).setdefault(word, found["version"])
    return said | listed


def _cuda(lines: list[str]) -> dict[str, str]:
    values = list(_field(lines, _CUDA_FIELD))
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
    cuda = [".".join(each.split(".")[:2]) for each in cuda if 7 <= int(each.partition(".")[0]) < 20]
    cudnn = [each for each in map(_cudnn, cudnn) if re.match(r"[5-9](?:\.|$)", each)]
    return {name: found[0] for name, found in (("cuda", cuda), ("cudnn", cudnn)) if found}


def _cudnn(written: str) -> str:
    """cuDNN logs itself as one number: 8902 is 8.9.2, and from 9 on 92000 is 9.20.0."""
    if written.isdecimal() and len(written) >= 4:
        major, rest = divmod(int(written), 1000 if len(written) == 4 else 10_000)
        return f"{major}.{rest // 100}.{rest % 100}"
    return ".".join(str(int(part)) for part in written.split(".")[:3])

"""The versions that a report names, in all their spellings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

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
_WORKS = re.compile(r"\b(?:works?|worked|working|fine|ok|okay|good|pass(?:es|ed)?|fixed|unaffected)\b", re.I)
_BROKEN = re.compile(r"(?:not|n't|no longer|stopped) work|fail|crash|broke|error|raise|abort", re.I)
_CLAUSES = re.compile(r"[,;!?]\s|\.\s|\s(?:but|while|whereas|and|vs\.?)\s|\)\s|\((?=[a-z ]+\d)")


@dataclass
class Versions:
    reported: dict[str, str] = field(default_factory=dict)
    also: list[str] = field(default_factory=list)  # further TensorFlow versions that it is said to affect
    nightly: str | None = None  # the dated nightly that `reported` stands in for
    approximate: bool = False  # it was seen on a nightly or a release candidate, not on a release
    gpu: str = ""  # the reporter's model
    guesses: list[str] = field(default_factory=list)


def versions_in(text: str, installed: str = "") -> Versions:
    """`installed` is how a pip line asked for TensorFlow."""
    lines = [line[:400] for line in text.split("\n") if "Driver Version" not in line]  # the driver's CUDA
    found = Versions()
    values = list(_field(lines, "tensorflow"))
    if not any(_tensorflow(value, found) for value in values):
        mention = next((m for m in (installed, *_mentions(lines)) if _tensorflow(m, found)), None)
        if mention is None and any(
            re.search(r"(?i)nightly|master|-g[0-9a-f]{6}", v) for v in (*values, installed)
        ):
            found.approximate = True
            found.guesses.append("it was seen on an undated nightly, so no version is recorded")
    pythons = [*_field(lines, "python"), *_after(r"\bpython[*: =|]{0,6}v?(?=[23]\.\d)", lines)]
    if python := next(filter(None, (re.search(r"(?<![\d.])[23]\.\d\d?(?!\d)", v) for v in pythons)), None):
        found.reported["python"] = python[0]
    _cuda(lines, found.reported)
    gpus = [*_field(lines, "gpu"), *_after(r"^[\W_]{0,6}GPU[*_]{0,2} ?[:|]", lines)]
    found.gpu = next((value for value in gpus if _names_a_gpu(value)), "")
    return found


def _names_a_gpu(value: str) -> bool:
    known = r"nvidia|geforce|[rg]tx|tesla|quadro|titan|\b[vahpklbt]\d{1,3}s?\b|\b[1-5]0[5-9]0|\d ?gi?b"
    return bool(re.search(f"(?i){known}", value)) and not re.search(r"(?i)cpu|not used|n/a|\bm[1-4]\b", value)


def _field(lines: list[str], name: str) -> Iterator[str]:
    """What stands after a form's label: on its line, or on the next one that has text."""
    label = re.compile(f"(?:{_FIELDS[name]}){_LABEL_END}", re.IGNORECASE)
    for index, line in enumerate(lines):
        if (found := label.search(line)) and "print(" not in line:
            value = found["value"].strip()
            below = (text for text in lines[index + 1 : index + 5] if text.strip("`shel \t"))
            if not value and not re.match(r"\s*(?:#|- )", value := next(below, "")):
                # In a copied page, the next line may be the next label.
                other = name not in value.lower() and re.match(r"(?i)(?!tf)[a-z/ ]+ version|os ", value)
                yield "" if other else value
            elif found["value"].strip():
                yield value


def _after(pattern: str, lines: list[str]) -> list[str]:
    compiled = re.compile(pattern, re.IGNORECASE)
    return [line[found.end() :] for line in lines if (found := compiled.search(line))]


def _mentions(lines: list[str]) -> list[str]:
    """Versions named in passing, those on which it is said to work left out."""
    named = []
    for above, line in zip(["", *lines], lines, strict=False):
        if shown := re.search(
            r"(?:tf|tensorflow)\.(?:__version__|version\.VERSION)\)?(?: *# *(.*)|$)", above
        ):
            named += re.findall(r"^\W*(?:Out\S+ \W?)?([12]\.\d[\w.+-]*)", shown[1] or line)
        if re.search(r"[12]\.\d", line) and not re.search(
            r"TF [12]\.0: `?python|site-packages|\.cc:\d", line
        ):
            here: list[str] = []
            for clause in _CLAUSES.split(line) if _MENTION.search(line) else ():
                if not _says_it_works(clause):
                    bare = re.findall(r"\b(?:on|in|with|since|to|version) v?([12]\.\d[\w.+-]*)", clause)
                    here += [found["value"] for found in _MENTION.finditer(clause)] or bare
            named.append(", ".join(here))
    prose = _after(r"\b(?:since|on|in|with|version|upgrading to) v?(?=[12]\.\d\d?\.\d)", lines[:200])
    prose += _after(r"^\W*(?:affected )?versions?\W+(?=[12]\.\d)|\bVERSION ?= ?(?=[12]\.\d)", lines)
    return sorted(named, key=lambda value: value in ("2.0", "1.0")) + [value[:30] for value in prose]


def _says_it_works(clause: str) -> bool:
    return bool(_WORKS.search(clause)) and not _BROKEN.search(clause)


def _tensorflow(value: str, found: Versions) -> bool:
    """Reads one field or mention, and says whether it held a version."""
    value = re.sub(
        r"(?i)\b(?:keras|python|numpy|cuda|cudnn|addons|tfp|metal)\W{0,4}(?:version\W{0,3})?[\d.]+", "", value
    )
    # The tag in `git describe` is only where the branch began: the version after it is the true one.
    described = _DESCRIBE.search(value)
    clauses = [clause for clause in _CLAUSES.split(_DESCRIBE.sub(" ", value)) if not _says_it_works(clause)]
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
        found.guesses.append(
            f"took {version}, the release nearest to {found.nightly or 'the pre-release named'}"
        )
    return True


def _cuda(lines: list[str], reported: dict[str, str]) -> None:
    fields = list(_field(lines, "cuda"))
    text = "\n".join([*fields, *(line for line in lines if "cud" in line.lower())][:300])
    text = re.sub(r"(?i)cuda ?(?:/|and|&|,) ?cudnn", "", text)
    filler = (
        r"(?:[ _-]?(?:toolkit|runtime|library|version|compilation tools, release|cu1\d))*[ \t:=*`|_v-]{0,30}"
    )
    cuda = [m[1] for m in re.finditer(rf"(?i)(?<![a-z])cuda{filler}({_NUMBER}|(?:9|1\d)\b)", text)]
    cudnn = [
        m[1] for m in re.finditer(rf"(?i)cudnn(?:\d(?= ))?{filler}({_NUMBER}|\d{{4,6}}\b|[5-9]\b)", text)
    ]
    # Unlabelled, as in "11.2 / 8.1". cuDNN has not reached 10, and farm's releases began at CUDA 10.
    for value in fields[:1]:
        numbers = [
            n
            for n in re.findall(rf"(?<![\d.]){_NUMBER}|\b1\d\b|(?<=/)[7-9](?![\d.])|\b\d{{4,6}}\b", value)
            if n not in cuda + cudnn
        ]
        for number in numbers:
            is_cuda = 10 <= int(number.partition(".")[0]) < 20 or (
                not cuda and number in ("8.0", "9.0", "9.1", "9.2")
            )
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

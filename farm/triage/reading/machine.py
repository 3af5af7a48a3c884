"""Finds how the reporter's system and processor differ from Linux on x86-64."""

import re
from dataclasses import dataclass

_SYSTEMS = {
    "WSL on Windows": r"(?i)\bwsl ?2?\b",
    "Windows": r"\bWindows\b|(?i:\bwindows[ -]?(?:1[01]|[78]|server)\b|\b(?:on|os\W{1,6}) ?windows\b"
    r"|\bwin ?(?:1[01]|32|64)\b|win_amd64|^\W*windows\W*$)|\b[A-Za-z]:\\\w",
    "macOS": r"(?i)\bmac ?os|\bos ?x\b|\bdarwin\b|\bmac(?:book)?\b|apple (?:silicon|m\d)"
    r"|(?-i:(?<![\w:])/Users/)",
    "Android": r"(?i)\bandroid\b",
    "iOS": r"\biOS\b|\biPhone\b",
    "FreeBSD": r"(?i)\bfreebsd\b",
}
_PROCESSORS = {
    "ARM": r"(?i:\b(?:aarch64|arm64|armv\d|graviton|raspberry pi|jetson|apple (?:silicon|m\d))"
    r"|\bmac.{0,30}\bm[1-5]\b|\bm[1-5] (?:mac|pro|max|ultra|chip))|\bARM\b",
    "POWER": r"(?i)ppc64|\bpower ?(?:pc|9|10)\b",
    "s390x": r"(?i)s390x",
    "RISC-V": r"(?i)\brisc-?v",
    "a TPU": r"(?<!with )\bTPUs?\b(?![:/])",
}
_MODEL = re.compile(
    r"(?i)^[\W_]{0,6}(?:cpu|processor)(?: (?:model|type|name))?[*_]{0,2} ?[:|][*_ ]*"
    r"([^|]{0,30}(?:intel|amd|xeon|ryzen|epyc|\bi[3579]\b)[^|]{0,50})"
)
_BUILDS = {
    "a build from source": r"(?im)^\W*source\W*\n\s*source\s*$|installed from[^:\n]{0,30}:\W*source\b"
    r"|\b(?:built|compiled) from source",
    "a build from conda": r"(?i)\b(?:with|from|via) conda-forge|installed (?:from|with|via|using)\W+conda",
    "another vendor's build or plug-in": r"(?i)\bintel[-_](?:tensorflow|extension)"
    r"|\btensorflow[-_](?:metal|rocm|directml)|--config=mkl",
}
# The examples and questions of issue forms.
_EXAMPLE = re.compile(r"(?i)\((?:e\.g\.|if compil)[^)]{0,100}\)|<!--.*?-->|^\W{0,4}\[ \].*")
_CLAUSES = re.compile(
    r"(?i)[;!?]\s|\.\s|\s(?:but|while|whereas|although|though|yet|except|unlike)\s"
    # "Works on Linux and crashes on Windows" is two clauses, and "works on Linux and Windows" is one.
    r"|(?:[,(]|\s(?:and|-))\s?"
    r"(?=(?:\w+ ){0,4}(?:fail|crash|break|broke|hang|rais|throw|error|not\b|only|happen))"
)
_UNAFFECTED = re.compile(
    r"(?i)(?<!not )(?<!n't )(?<![\\/])\b(?:works?|worked|fine)\b|(?:\bnot|n't) (?:tried|tested|happen|occur)"
)


@dataclass(frozen=True)
class Machine:
    systems: tuple[str, ...] = ()  # those other than Linux
    processors: tuple[str, ...] = ()  # those other than x86-64
    cpu: str = ""  # the model
    build: str = ""  # of the package, if it is not the published wheel


def machine_in(text: str) -> Machine:
    lines = [_EXAMPLE.sub("", line[:400]) for line in text.split("\n")]
    # A failed start of CUDA or of a TPU is logged on machines that have none.
    said = "\n".join(
        clause
        for line in dict.fromkeys(lines)
        if not re.search(r"\.(?:cc|h):\d+\]", line)
        for clause in _CLAUSES.split(line)
        if not _UNAFFECTED.search(clause)
    )
    systems = [name for name, pattern in _SYSTEMS.items() if re.search(pattern, said, re.MULTILINE)]
    if "WSL on Windows" in systems and "Windows" in systems:
        systems.remove("Windows")
    return Machine(
        tuple(systems),
        tuple(name for name, pattern in _PROCESSORS.items() if re.search(pattern, said)),
        next((found[1].strip(" *_") for found in map(_MODEL.match, lines) if found), ""),
        next((name for name, pattern in _BUILDS.items() if re.search(pattern, "\n".join(lines))), ""),
    )

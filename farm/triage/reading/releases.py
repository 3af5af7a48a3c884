"""Finds the releases of one package on which a report's script fails, and one on which it worked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from farm.model.versions import minor_of, version_key
from farm.subjects import SUBJECTS
from farm.subjects.subject import Subject
from farm.triage.reading import fields
from farm.triage.reading.names import aliases_of

_DESCRIBE = re.compile(r"v?(\d\.\d+\.\d+)(?:-(?:rc|alpha|beta)\d+)?-(\d+)-g[0-9a-f]{5,}")
_EARLY = r"(?P<early>[.-]?(?:dev(?P<day>\d{8})?|rc|alpha|beta|[ab]\d)|[ -]?nightly)?"
_BUILDS = r"(?:[-_](?:gpu|cpu|nightly|intel|macos))*"
_NEIGHBOURS = "python cuda cudnn addons tfp metal jaxlib scipy ubuntu debian centos macos gcc bazel"
_NOT_PYTHON = r"(?!3\.(?:[6-9]|1\d))"  # a number such as 3.11 is more likely to be Python's
_MAJORS = {"tensorflow": "[12]", "keras": "[23]"}
_HEADING = re.compile(r"(?i)#{1,6} (?:installed |python and numpy )?versions?:?")
_EXAMPLES = ("tf 2.8", "2.8")  # what TensorFlow's form shows in its empty field
_LAST_FIELD = re.compile(r"(?i)\W{0,8}(?:relevant log output|other info ?/ ?logs)|-{3,}$|_{3,}$")
_UPGRADE = re.compile(
    r"(?i)\b(?:(?:up|down)grad|updat|migrat|switch|mov|bump)\w* (?P<before>(?:[\w-]+ ){0,3}?)from"
    r" (?P<name>(?:[a-z][\w-]*[ =]{1,2}){0,2})v?(?P<one>\d+\.\d[\w.]*) to (?:[a-z][\w-]*[ =]{1,2}){0,2}v?"
    r"(?P<other>\d+(?:\.\d+)+)"
)
_OWN_MACHINE = re.compile(
    r"(?i)\b(?:I|we)(?: am|'m| are|'re)? (?:currently )?(?:us(?:e|ing)|run(?:ning)?|on)\b"
)
_WORKAROUND = re.compile(r"(?i)downgrad|revert|roll(?:ed|ing)? back|going back")


@dataclass
class Releases:
    failed: str | None = None
    also: list[str] = field(default_factory=list)  # further versions that it is said to affect
    worked: str | None = None
    nightly: str | None = None  # the nightly that was named, if `failed` is its release
    approximate: bool = False  # it was seen on a nightly or a release candidate, not on a release
    guesses: list[str] = field(default_factory=list)


def with_upgrades_spelled_out(line: str) -> str:
    """Rewrites "upgrading from X 1.5 to 2.0" as "X 2.0; it worked on X 1.5;", and a downgrade likewise."""

    def spelled_out(found: re.Match[str]) -> str:
        name = found["name"] or found["before"]
        old, new = sorted((found["one"], found["other"]), key=version_key)
        return f"; it fails on {name}{new}; it worked on {name}{old};"

    return _UPGRADE.sub(spelled_out, line) if " from " in line else line


def _spellings(subject: Subject) -> str:
    words = {subject.name, subject.title, subject.modules[0], *aliases_of(subject.modules[0])}
    spelled = "|".join(sorted(re.escape(word.lower()) for word in words))
    return spelled.replace("tensorflow", "tensor ?flow")


class _Reader:
    """The patterns for one package."""

    def __init__(self, subject: Subject) -> None:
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

    def on_the_machine(self, lines: list[str]) -> list[str]:
        """What the reporter has, by a dump of versions, a line that prints it, or "I am using"."""
        named = self.in_rows(lines)
        for above, line in pairwise(["", *filter(fields.has_text, lines)]):
            if shown := self.printed.search(above):
                named += re.findall(r"^\W*(?:Out\S+ \W?)?(\d+\.\d[\w.+-]*)", shown[1] or line)
            if said := _OWN_MACHINE.search(line):
                sentence = line[said.end() :].partition(". ")[0]
                named += [] if fields.says_it_works(sentence) else self.mention.findall(sentence)[:1]
        return named

    def under_heading(self, lines: list[str]) -> Iterator[str]:
        """A bare number in the part of a form that asks for all versions."""
        for index in (index for index, line in enumerate(lines) if _HEADING.fullmatch(line)):
            section = takewhile(lambda line: not line.startswith("#"), lines[index + 1 : index + 8])
            yield from (line for line in section if re.match(rf"\W{{0,2}}v?{self.bare}\.\d", line))

    def in_rows(self, lines: list[str]) -> list[str]:
        rows = [found[1].split()[0] for found in map(self.row.match, lines) if found]
        return [", ".join(rows[:5])] if rows else []

    def in_sentences(self, lines: list[str], *, implied: bool) -> list[str]:
        """The versions that are named outside a form's fields, except those on which the script works."""
        named = []
        for line in lines:
            is_template_or_log = re.search(r"TF [12]\.0: `?python|site-packages|\.cc:\d", line)
            if re.search(r"\d\.\d", line) and self.mention.search(line) and not is_template_or_log:
                clauses = (
                    each
                    for each in fields.affected(line)
                    if not (_WORKAROUND.search(each) or fields.HISTORY.search(each))
                )
                named.append(", ".join(version for each in clauses for version in self._in_clause(each)))
        named.sort(key=lambda value: value in ("2.0", "1.0"))
        # These words stand before a version in a sentence. Any other word may be another package's name.
        in_passing = (
            r"(?:\b(?:since|on|in|with|upgrading to)(?: version)?|(?:^\W*|\b(?:the|my|using|is) )version)"
            rf" v?(?={self.bare}\.\d\d?\.\d)"
        )
        prose = fields.after(in_passing, [each for line in lines[:200] for each in fields.affected(line)])
        heading = rf"(?:^\W*(?:affected )?versions?\W+|\bVERSION ?= ?)(?={self.bare}\.\d)"
        prose += fields.after(heading, lines)
        return named + [value[:30] for value in prose] if implied else named

    def _in_clause(self, clause: str) -> list[str]:
        bare = rf"(?i)\b(?:on|in|with|since|to|from|version) v?({self.bare}\.\d[\w.+-]*)"
        return self.mention.findall(clause) or re.findall(bare, clause)

    def working(self, lines: list[str], *, implied: bool) -> Iterator[str]:
        for line in lines:
            if not re.search(r"\d\.\d", line):
                continue
            # In "it fails with NumPy 2.0 and works with 1.26", both numbers are NumPy's.
            bare_is_ours = self.mention.search(line) or (implied and not self.foreign.search(line))
            for clause in fields.clauses_of(line) if bare_is_ours else ():
                if fields.says_it_works(clause) or _WORKAROUND.search(clause):
                    yield from self._in_clause(clause)

    def read(self, value: str) -> Releases | None:
        """The releases in one field or sentence, if it has any."""
        # The tag in `git describe` is only where the branch began: the version after it is the true one.
        described = _DESCRIBE.search(value)
        clauses = fields.affected(self.foreign.sub("", _DESCRIBE.sub(" ", value)))
        releases = [release for clause in clauses for release in self.release.finditer(clause)]
        if not releases:
            return Releases(described[1]) if described and int(described[2]) < 1000 else None
        newest = max(releases, key=lambda release: version_key(release["release"])[0])
        version = newest["release"]
        found = Releases(version, sorted({each["release"] for each in releases} - {version}, key=version_key))
        if found.also:
            found.guesses.append(
                f"took {version}, the newest of the versions named ({', '.join(found.also)})"
            )
        if newest["early"] or "nightly" in value.lower():
            found.approximate = True
            found.nightly = f"{version}.dev{newest['day']}" if newest["day"] else None
            named = found.nightly or "the pre-release named"
            found.guesses.append(f"took {version}, the release nearest to {named}")
        return found


def releases_in(
    lines: list[str], working_lines: list[str], subject: Subject, installed: str, *, implied: bool
) -> Releases:
    """`installed` is how pip was asked for the package. With `implied`, a bare version is the package's."""
    reader = _Reader(subject)
    in_fields = list(fields.field(lines, reader.label))
    own = reader.on_the_machine(lines)
    values = (
        *in_fields,
        *reader.in_rows(lines),
        installed,
        *reader.under_heading(lines),
        *reader.in_sentences(lines, implied=implied),
        *own,
    )
    first = next(filter(reader.read, values), "")
    # People leave the form's example in its field, or forget what they have installed.
    others = [value for value in own[:5] if _is_another_minor(reader.read(first), reader.read(value))]
    # In a copied page, what follows the form's last field may be other people's comments.
    form = list(takewhile(lambda line: not _LAST_FIELD.match(line), lines))
    in_the_form = reader.on_the_machine(form) if others else []
    later = [value for value in others if value not in in_the_form and first not in _EXAMPLES]
    others = [value for value in others if value not in later]
    first = "" if others and first in _EXAMPLES else first
    found = reader.read(", ".join((first, *others))) or Releases()
    found.also += [each.failed for each in map(reader.read, later) if each and each.failed]
    undated = any(re.search(r"(?i)nightly|master|-g[0-9a-f]{6}", each) for each in (*in_fields, installed))
    if not found.failed and undated:
        found.approximate = True
        found.guesses.append("it was seen on an undated nightly, so no version is recorded")

    said = (
        *fields.field(working_lines, reader.label),
        *reader.in_rows(working_lines),
        *reader.working(lines, implied=implied),
    )
    good = [each.failed for each in map(reader.read, said) if each and each.failed]
    found.worked = _nearest_before(found.failed, good)
    return found


def _is_another_minor(one: Releases | None, other: Releases | None) -> bool:
    if not (one and one.failed and other and other.failed):
        return False
    return minor_of(other.failed) not in map(minor_of, (one.failed, *one.also))


def _may_be_one(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def _nearest_before(failed: str | None, good: list[str]) -> str | None:
    """If none is older than the release that failed, the oldest of the later ones."""
    if failed:
        good = [each for each in good if not _may_be_one(failed, each)]
    older = [each for each in good if not failed or version_key(each) < version_key(failed)]
    return max(older, key=version_key) if older else min(good, key=version_key, default=None)

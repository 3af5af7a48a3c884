"""Finds private values in text, also where they are escaped or cut short, and replaces them."""

import base64
import html
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from farm.model.digest import digest
from farm.model.secret import PLACEHOLDER, Secret
from farm.model.text import TERMINAL_CODE
from farm.oracles.signatures import normalise
from farm.privacy.variables import names_a_secret
from farm.privacy.words import is_common, looks_random

T = TypeVar("T")
BLOCK = 4  # the shortest piece of a value that is looked for
LONG = 8  # from this length, a piece of a key is not there by chance
MARK = "\ue000"  # from Unicode's area for private use
_MARKED = re.compile(rf"{MARK}(\w+) (\w+) (\d+) (\d+){MARK}")
_CUTS = ("..", "…", "**")
_ESCAPE = re.compile(rf"(\\[nrt]|%[0-9A-F]{{2}}|{TERMINAL_CODE.pattern})$")
# These fields identify something that is public, so a value that equals one is a coincidence.
IDENTIFIERS = frozenset(
    ("scenario", "package", "axis", "version", "versions", "runs", "run", "pins", "install")
)


@dataclass(frozen=True)
class _Occurrence:
    """A part of a text that is a private value, or a piece of one."""

    start: int
    end: int
    secret: Secret
    form: str  # one way to write the value
    offset: int = 0  # where in `form` this place starts


class Hider:
    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self.secrets = {secret: order for order, secret in enumerate(dict.fromkeys(secrets))}

    def hide(self, text: str) -> str:
        """The text with ${NAME} in place of each value."""
        return self._replaced(text, lambda place: place.secret.placeholder)

    def hide_words(self, words: Sequence[str]) -> list[str]:
        """Hides the values in the words of a command, where a flag tells what the next word is."""
        return self.hide("\0".join(words)).split("\0") if words else []

    def hide_in(self, value: T) -> T:
        """Hides the values in an answer. Its command is left alone, because it is made without them."""
        kept = {*IDENTIFIERS, "command"}
        return mapped(value, lambda text, _: self.hide(text), kept) if self.secrets else value

    def mark(self, text: str) -> str:
        """Puts a mark in place of each value, which `restore` can undo if it knows the value."""

        def mark(place: _Occurrence) -> str:
            where = f"{place.offset} {place.end - place.start}"
            return f"{MARK}{place.secret.name} {_label(place.form)} {where}{MARK}"

        return self._replaced(text, mark)

    def restore(self, text: str) -> str:
        """The mark of a value that is not known becomes ${NAME}."""

        def original(mark: re.Match[str]) -> str:
            form = self._by_label.get((mark[1], mark[2]))
            return f"${{{mark[1]}}}" if form is None else form[int(mark[3]) :][: int(mark[4])]

        return _MARKED.sub(original, text)

    @cached_property
    def _forms(self) -> list[tuple[Secret, str]]:
        return [(secret, form) for secret in self.secrets for form in _forms_of(secret)]

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], str]:
        return {(secret.name, _label(form)): form for secret, form in self._forms}

    @cached_property
    def _blocks(self) -> dict[str, list[tuple[Secret, str, int]]]:
        """Short pieces of the values, with their offsets. Each piece that must be hidden holds one."""
        blocks: dict[str, list[tuple[Secret, str, int]]] = {}
        for secret, form in self._forms:
            if not secret.is_common:
                step = BLOCK if _is_a_key(secret) else len(form)
                for offset in {*range(0, len(form) - BLOCK, step), len(form) - BLOCK}:
                    blocks.setdefault(form[offset : offset + BLOCK], []).append((secret, form, offset))
        return blocks

    def _replaced(self, text: str, replacement: Callable[[_Occurrence], str]) -> str:
        if not self.secrets:
            return text
        places = sorted([*self._distinct(text), *self._common(text)], key=self._rank)
        taken = [found.span() for found in PLACEHOLDER.finditer(text)] if places else []
        pieces, done = [], 0
        for place in places:
            if place.end > done and not any(start < place.start and place.end < end for start, end in taken):
                overlap = max(0, done - place.start)
                rest = replace(place, start=place.start + overlap, offset=place.offset + overlap)
                pieces += [text[done : rest.start], replacement(rest)]
                done = place.end
        return "".join([*pieces, text[done:]]) if pieces else text

    def _rank(self, place: _Occurrence) -> tuple[int, int, bool, int]:
        """Of two values at one place, the longer wins, then the whole one, and then the earlier one."""
        is_a_piece = place.end - place.start < len(place.form)
        return place.start, -place.end, is_a_piece, self.secrets[place.secret]

    def _distinct(self, text: str) -> Iterator[_Occurrence]:
        blocks: Iterable[str] = self._blocks
        if len(text) < len(self._blocks):
            blocks = self._blocks.keys() & {text[at : at + BLOCK] for at in range(len(text))}
        reached: dict[tuple[Secret, str, int], _Occurrence] = {}
        for block in blocks:
            at = text.find(block)
            while at >= 0:
                for secret, form, offset in self._blocks[block]:
                    known = reached.get((secret, form, at - offset))
                    if not (known and known.start <= at < known.end):
                        place = _widened(text, at, secret, form, offset)
                        reached[secret, form, at - offset] = place
                        if _is_the_value(text, place):
                            yield place
                at = text.find(block, at + 1)

    def _common(self, text: str) -> Iterator[_Occurrence]:
        """A common word counts only beside its name. A password also counts where it stands alone."""
        for secret, form in self._forms:
            if secret.is_common and form in text:
                value, label = re.escape(form), re.escape(secret.label)
                joint = r"[= \0]" if secret.label.startswith("-") else r"""\\?["']?[ \t]*[=:][ \t]*"""
                patterns = [rf"""(?<![\w-]){label}{joint}\\?["']{{0,3}}({value})(?![\w-]|\.\w)"""]
                if names_a_secret(secret.label):
                    patterns += [rf"""(?<=["'\[])({value})(?=["'\]])""", rf"(?m)^({value})\n"]
                for pattern in patterns:
                    for found in re.finditer(pattern, text):
                        yield _Occurrence(*found.span(1), secret, form)


def _label(form: str) -> str:
    return digest(form)[:6]


def _forms_of(secret: Secret) -> list[str]:
    value = secret.value
    escaped = [repr(value)[1:-1], repr(f'"{value}')[2:-1], repr(value.encode())[2:-1]]
    escaped += [json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]]
    escaped.append(value.encode("unicode_escape").decode())  # in the id of a test
    forms = [value, *escaped, *(repr(each)[1:-1] for each in escaped), value.replace("'", "'\"'\"'")]
    if secret.is_common:
        return list(dict.fromkeys(forms))
    forms += [quote(value), quote(value, safe=""), quote_plus(value), re.escape(value)]
    forms += [html.escape(value), html.escape(value, quote=False), " ".join(value.split())]
    forms += [html.escape(value).replace("&quot;", "&#34;").replace("&#x27;", "&#39;")]
    if _is_a_key(secret):
        forms += [value.upper(), value.lower(), base64.b64encode(value.encode()).decode().rstrip("=")]
        signatures = (normalise(each) for each in (value, *escaped))
        forms += [each for each in signatures if not re.fullmatch(r"<\w+>", each)]
    return [form for form in dict.fromkeys(forms) if form == value or not is_common(form)]


def _is_a_key(secret: Secret) -> bool:
    """Any long piece of a key is private too. The pieces of an address or a path are not."""
    if "://" in secret.value:
        return False
    return names_a_secret(secret.label) or (looks_random(secret.value) and not secret.value.startswith("/"))


def _widened(text: str, at: int, secret: Secret, form: str, offset: int) -> _Occurrence:
    start, end, shift = at, at + BLOCK, at - offset
    while start > max(0, shift) and text[start - 1] == form[start - 1 - shift]:
        start -= 1
    while end < min(len(text), shift + len(form)) and text[end] == form[end - shift]:
        end += 1
    return _Occurrence(start, end, secret, form, start - shift)


def _is_the_value(text: str, place: _Occurrence) -> bool:
    piece = text[place.start : place.end]
    before, after = text[max(0, place.start - 12) : place.start], text[place.end : place.end + 3]
    starts_a_word = not (piece[0].isalnum() and before[-1:].isalnum()) or bool(_ESCAPE.search(before))
    ends_a_word = not (piece[-1].isalnum() and after[:1].isalnum())
    if piece.isdigit() and (re.search(r"\d\.$", before) or re.match(r"\.\d", after)):
        return False
    if piece == place.form:
        return (starts_a_word and ends_a_word) or (len(piece) >= LONG and _is_a_key(place.secret))
    is_start, is_end = place.offset == 0, place.offset + len(piece) == len(place.form)
    if is_start and starts_a_word and after.startswith(_CUTS):
        return True
    if is_end and ends_a_word and before.endswith(_CUTS):
        return True
    if len(piece) < LONG or is_common(piece.strip(" _-./:")):
        return False
    if is_start and not after and len(text) > 200:  # a long message is cut with no mark
        return True
    stands_alone = starts_a_word and not re.search(r"\w", after[:1]) and not before.endswith("_")
    is_no_chance = len(piece) >= 2 * LONG or (looks_random(piece) and names_a_secret(place.secret.label))
    return _is_a_key(place.secret) and (stands_alone or is_no_chance or before.endswith(_CUTS))


def mapped(value: T, change: Callable[[str, str], str], kept: Collection[str] = (), field: str = "") -> T:
    """A copy of a model value or a container. `change` gets each string in it, and the name of its field."""
    copy: Any = value
    if isinstance(value, str):
        copy = change(value, field)
    elif isinstance(value, tuple | list):
        items = [mapped(item, change, kept, field) for item in value]
        copy = getattr(value, "_make", type(value))(items)
    elif isinstance(value, dict):
        copy = {
            mapped(key, change, kept, field): mapped(item, change, kept, field) for key, item in value.items()
        }
    elif is_dataclass(value) and not isinstance(value, type):
        # Built without __init__: a changed pattern is only shown, and need not still compile.
        copy = object.__new__(type(value))
        for name in value.__dataclass_fields__:
            item = getattr(value, name)
            is_kept = not item or (name in kept and not _holds_records(item))
            vars(copy)[name] = item if is_kept else mapped(item, change, kept, name)
    result: T = copy
    return result


def _holds_records(item: object) -> bool:
    return is_dataclass(item[0] if isinstance(item, tuple) else item)

"""Whether two error messages say one thing in different words, or speak of different things.

A word is taken for a name (of an op, an argument, a property) unless it is known to be mere wording. So a
rewording with rare words is reported as another failure, which gives a wider answer but never a wrong one.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

# Only the last part of a dotted name counts, since modules move.
_WORD = re.compile(r"(?<!\w)(?:[A-Za-z_]\w*\.)*([A-Za-z_]\w*)")
_SOURCE_FILE = re.compile(r"\S+\.(?:cc|h|cpp|c):")
# A list of what is allowed, which grows with each release.
_CHOICES = re.compile(
    r"(?i)\b(?:allowed|supported|valid|one of|among)\b[^:,]{0,20}:? \W?(?:\w+\W?, \W?){4,}\w*"
)
_PUBLIC_NAME = re.compile(r"\b(?:tf|np|jnp|torch)\.([a-z]\w*)\.(\w+)\b(?!\.\w)")  # its module does not move
_CONTRACTION = re.compile(r"(?i)\b(?:can'?not|can't|won't)\b|(?<=\w)n't\b")
_QUOTED = re.compile(r"""(?<!\w)['"`]([A-Za-z_]\w*)['"`]|\b(a)(?= (?:must|should|is|has|and)\b|[:=,]|$)""")
# These numbers name something. Any other is a value, which may differ from run to run.
_NAMING_NUMBER = re.compile(
    r"(?i)\b(status|code|errno|argument|arg|operand|parameter|input|output)[ :=#\[(]+(-?\d+)\b(?![-.,]\w)"
)
_FILLER = "an the of to in is be for but and got check failed vs nan inf"
_WORDING = """
    a about accept actual after agree all allow already also although always any appear are argument as
    assume at attempt available bad because been before being both by call can case cause compatible
    consider correct could current currently detect did differ different disagree do does due during each
    either else encounter ensure equal error even exactly exception exist expect fail failure find found
    from function get give given had handle happen has have here hint however if illegal implement
    impossible improper incompatible inconsistent incorrect instead into invalid issue it its just known
    lack legal like longer made make match may me meant might mismatch miss missing must need neither never
    no none nor not note now object occur on once one only op operation or other ought our parameter pass
    perhaps permit please possible probably problem proper provide raise rather receive recognize refuse
    register reject require same saw see seem seen shall should since so some sorry specified specify still
    such supplied supply support sure than that their them then there these they this those though thus
    tried tries try unable unavailable unexpected unimplemented unknown unrecognized unsupported use usually
    valid via was we were what when where whereas which while whose will with within without work would
    wrong yet you your
"""
_SYNONYMS = {
    "dim": "dimension",
    "dimensional": "dimension",
    "dtype": "type",
    "arg": "argument",
    "bound": "range",
}


def _stem(word: str) -> str:
    """One form for `support`, `supports` and `supported`. A name from code, such as `Conv2D`, stays whole."""
    if not word.isalpha() or not word[1:].islower():
        return word.lower()
    singular = re.sub(r"(?<=\w\w[^s])s$", "", word.lower())
    return re.sub(r"(?<=\w\w)(?:ed|ing|e)$", "", _SYNONYMS.get(singular, singular))


_FILLER_STEMS = frozenset(map(_stem, _FILLER.split()))
_WORDING_STEMS = frozenset(map(_stem, _WORDING.split()))


@dataclass(frozen=True)
class _MessageWords:
    every: frozenset[str]
    names: frozenset[str]


@lru_cache(maxsize=4096)
def _words(message: str) -> _MessageWords:
    text = _CONTRACTION.sub(" not", _CHOICES.sub("", _SOURCE_FILE.sub("", message)))
    text = re.sub(r"\b(?:length|size)-1\b", "dimension", _PUBLIC_NAME.sub(r"\1_\2", text))
    quoted = {_stem(found[1] or found[2]) for found in _QUOTED.finditer(text)}
    every = frozenset(map(_stem, _WORD.findall(text))) - _FILLER_STEMS | quoted
    return _MessageWords(every, every - _WORDING_STEMS | quoted)


def names_conflict(one: str, other: str) -> bool:
    """Whether each message names something that the other does not mention."""
    numbers = [{(word.lower(), n) for word, n in _NAMING_NUMBER.findall(text)} for text in (one, other)]
    if numbers[0] - numbers[1] and numbers[1] - numbers[0]:
        return True
    first, second = _words(one), _words(other)
    return bool(first.names - second.names) and bool(second.names - first.names)


def mostly_the_same_words(one: str, other: str) -> bool:
    """It is also true if one message is the other one plus a hint."""
    first, second = _words(one), _words(other)
    if len(first.names) >= 2 and first.names == second.names:
        return True
    shared, sizes = len(first.every & second.every), (len(first.every), len(second.every))
    return first.every == second.every or shared > 0.3 * sum(sizes) or 3 <= shared == min(sizes)


def reworded(one: str, other: str) -> bool:
    if not _words(one).every and not _words(other).every:  # such as the key in `KeyError: 17`
        return _whole_numbers(one) == _whole_numbers(other)
    return mostly_the_same_words(one, other) and not names_conflict(one, other)


def _whole_numbers(message: str) -> list[str]:
    return re.findall(r"(?<![\d.])-?\d+(?![\d.])", message)

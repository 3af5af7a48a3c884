"""For runs whose private values are not known, because an earlier farm stored them as they were printed.

Nothing can be searched for in such a run, so only the words that are known to be harmless are shown.
"""

import builtins
import re
from collections.abc import Iterable

from farm.model.run import Outcome
from farm.oracles.signatures import failures_of, members_of
from farm.privacy.words import common_words

# The fields of those records that can hold what a test printed or raised.
PRINTED_FIELDS = frozenset(
    {"message", "said", "reason", "text", "next_line", "line", "notes", "symptom", "error", "errors", "cured"}
    | {"id", "test", "tests", "passed_tests", "only", "flaky", "dependent", "before", "after", "path"}
    | {"skip", "idle", "unmet_need", "quoted_lines", "metric_problems", "problem"}
)
_WORD = r"""[^\s"'`()\[\]{}<>=,;:]+"""
_PIECE = re.compile(rf"""\$\{{\w+\}}|(?:(?<![\w"'])|(?<=\bb))(["'])(?P<quoted>.+?)\1|{_WORD}""")
_HARMLESS = re.compile(r"[\W_]*|-?\d{1,3}(\.\d+){0,2}(e-?\d+|[%s])?|\d{4}-\d\d-\d\d|[\w./-]+\.py|[A-Za-z]\W?")


class KnownWords:
    def __init__(self, names: Iterable[str], outcomes: Iterable[Outcome]) -> None:
        """`names` are public, such as those of packages. So are a run's code and its tests' names."""
        texts = set(names)
        for outcome in outcomes:
            texts.update(test.id.partition("[")[0] for test in outcome.tests)
            raised = [each.raised for each in failures_of(outcome) if each.raised]
            texts.update(text for each in raised for one in members_of(each) for text in (one.type, one.line))
        text = " ".join(texts)
        self._own = {*re.findall(_WORD, text), *re.findall(r"\w+", text), *dir(builtins)}
        self._hidden: dict[str, int] = {}

    def __call__(self, text: str) -> str:
        return _PIECE.sub(self._shown, text)

    def _shown(self, found: re.Match[str]) -> str:
        if quoted := found["quoted"]:
            is_kept = quoted in self._own or re.fullmatch(r"\$\{\w+\}", quoted)
            return found[0] if is_kept else f"{found[1]}{self._placeholder(quoted)}{found[1]}"
        word = found[0].rstrip(".?!")
        if word.startswith("${") or self._is_known(word) or all(map(self._is_known, word.split("/"))):
            return found[0]
        return self._placeholder(word) + found[0][len(word) :]

    def _is_known(self, word: str) -> bool:
        if _HARMLESS.fullmatch(word) or word in self._own or self._own.issuperset(word.split(".")):
            return True
        if word.startswith("--"):
            return common_words().issuperset(word[2:].split("-"))
        return (word.lower() if word.isupper() else word[:1].lower() + word[1:]) in common_words()

    def _placeholder(self, text: str) -> str:
        """Numbered, so that two tests or two outputs that differ still do."""
        return f"${{HIDDEN{self._hidden.setdefault(text, len(self._hidden) + 1)}}}"

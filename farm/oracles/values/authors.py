"""Tells the script's own lines from the libraries' logs, which change with every release."""

import ast
import re
from collections.abc import Callable, Collection, Mapping

from farm.model.source import find_all, source_of
from farm.model.text import without_decoration
from farm.oracles.logs import LIBRARY_FRAMES, WARNING
from farm.subjects import LOG_LINE, PROGRESS_LINE

NOTED = ".farm/"  # among a run's saved files, the folder of what the sandbox noted about its output
_PROGRESS_BAR = re.compile(r"\d+%\|.*\||^\d+it \[")  # tqdm
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*|[:='{}]")
_PYTHON_LOG = re.compile(f"(?:DEBUG|INFO|WARNING|ERROR):|{WARNING.pattern}")
_ONLY_VALUES = re.compile(r"(?:[\s\[\](),.+\-\dej]|nan|inf|True|False)+")
_NOTED_CALL = re.compile(r"print|logging\.\w+")
_WITH_A_LEVEL = re.compile(r"[\W\d]{0,30}(?:[\w.]+\W{1,4})?(?:DEBUG|INFO|WARN(?:ING)?|\w*Warning)[\]: ]")
_LOOKED_AT = 2000  # characters of a line


class Authors:
    """`saved` has the notes of `_farm_authors`. A line that is not in them is judged by its form."""

    def __init__(self, saved: Mapping[str, bytes], code: str) -> None:
        def noted(*names: str) -> set[str]:
            text = "\n".join(saved.get(NOTED + name, b"").decode(errors="replace") for name in names)
            return {line.strip() for line in without_decoration(text).split("\n")} - {""}

        self.log_files = noted("log_files")
        self._own = {stream: noted(stream, "logged") for stream in ("stdout", "stderr")}
        self._library = noted("library")
        self._written_by_the_script = self._own["stdout"] | self._own["stderr"]
        tree = source_of(code).tree
        in_notes: set[ast.AST] = set()
        if any(name.startswith(NOTED) for name in saved):  # what these calls write needs no guess
            for call in find_all(ast.Call, tree):
                if _NOTED_CALL.fullmatch(ast.unparse(call.func)):
                    in_notes.update(find_all(ast.Constant, call))
        strings = (each.value for each in find_all(ast.Constant, tree) if each not in in_notes)
        labels = [re.split(r"[{%]", text)[0].strip() for text in strings if isinstance(text, str)]
        self._looks_own = _looks_own(labels)

    def split(self, name: str, text: str) -> tuple[str, list[str]]:
        """The script's own text in a stream or a file, and the lines of the libraries."""
        own: list[str] = []
        logs = LIBRARY_FRAMES.findall(text) if "Traceback (most" in text else []
        for line in (LIBRARY_FRAMES.sub("", text) if logs else text).split("\n"):
            (own if self._is_own(name, line) else logs).append(line)
        return "\n".join(own), logs

    def _is_own(self, name: str, line: str) -> bool:
        if line.strip() in self._own.get(name, self._written_by_the_script):
            return True
        if line.strip() in self._library:
            return False
        if name not in self._own:
            return True
        if is_log_or_progress(line) or _WITH_A_LEVEL.match(line):
            return False
        return name == "stdout" or self._looks_own(line)


def is_progress(line: str) -> bool:
    return bool(PROGRESS_LINE.match(line[:_LOOKED_AT]) or _PROGRESS_BAR.search(line[:_LOOKED_AT]))


def is_log_or_progress(line: str) -> bool:
    return bool(LOG_LINE.match(line[:_LOOKED_AT])) or is_progress(line)


def own_lines(stderr: str, labels: Collection[str]) -> str:
    return "\n".join(filter(_looks_own(labels), without_decoration(stderr).split("\n")))


def _looks_own(labels: Collection[str]) -> Callable[[str], bool]:
    """For stderr, where `tf.print` writes: a line has only values and labels, or it starts with a label."""
    starts = tuple(label for label in labels if len(label) > 1)
    words = {*":='{}", *(word for label in labels for word in _WORD.findall(label))}

    def is_own(line: str) -> bool:
        line = line[:_LOOKED_AT]
        if _ONLY_VALUES.fullmatch(line) or (line.startswith(starts) and not _PYTHON_LOG.match(line)):
            return True
        rest = _WORD.sub(lambda word: "" if word[0] in words else word[0], line)
        return bool(_ONLY_VALUES.fullmatch(rest) and re.search(r"\d|nan|inf|True|False", rest))

    return is_own

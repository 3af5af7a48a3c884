"""Symptoms that are a line of text: a warning, a logged error, or an error pasted without its type."""

import ast
import re

from farm.model.source import find_all
from farm.model.verdict import Pattern
from farm.triage.reading.logs import EXCEPTION, TRACEBACK, logged
from farm.triage.reading.phrases import escape, phrase_of
from farm.triage.reading.prints import label_of
from farm.triage.reading.syntax import parse

Found = tuple[list[Pattern], str]  # the patterns of a symptom, and the line that showed it

# Harmless lines that TensorFlow logs when it starts, each with the words that a report about it would use.
_NOISE = tuple(
    (re.compile(line), re.compile(words, re.IGNORECASE))
    for line, words in (
        (
            r"Unable to register cu\w+ factory",
            r"factor(?:y|ies)|unable to register|already (?:been )?registered",
        ),
        (r"computation placer already registered", r"computation placer"),
        (r"TF-TRT|TensorRT|libnvinfer", r"TF-TRT|TensorRT|libnvinfer"),
        (r"oneDNN", r"oneDNN (?:message|log|warning)"),
        (r"cuInit|CUDA_ERROR_NO_DEVICE", r"cuInit"),
        (
            r"Could not (?:load dynamic library|find cuda drivers)|Cannot dlopen",
            r"dynamic library|dlopen|dlerror",
        ),
        (r"NUMA", r"(?!)"),
        (r"is deprecated|absl::InitializeLog|cpu_feature_guard|All log messages", r"deprecat"),
    )
)
_ABOUT_A_MESSAGE = re.compile(r"(?i)\b(?:warn\w*|log(?:s|ged|ging)?|messages?|errors?|spam\w*|stderr)\b")
_STATUS = re.compile(r"\b(?:INVALID_ARGUMENT|OUT_OF_RANGE|INTERNAL|Invalid argument|Out of range): ")
_OP_ERROR = re.compile(r"\{\{function_node .*|^(?!.*\{\{function_node ).*\[Op:\w+\].*")
_SOUNDS_LIKE_AN_ERROR = re.compile(
    r"(?:(?:Error|ERROR): ?)?(?P<message>(?:Could ?not|Cannot|Can't|Failed to|Unable to"
    r"|Invalid|Unknown|Unsupported|Incompatible|\{\{function_node) .*|.*\[Op:\w+\].*)"
)
_BARE_WARNING = re.compile(r"\W*(?:[A-Z]\w+)Warning: (.*)")


def logged_message(lines: list[str], prose: str, code: str, *, quoted_only: bool) -> Found | None:
    """A line logged by a script that exits 0. Logs are full of lines that the report is not about."""
    only_starts_up = not re.search(r"\b(?!print|list_\w+_devices|len|is_gpu_available)\w+\(", code)
    quoted_only &= not only_starts_up  # such a script has no value to get wrong
    about_message = bool(_ABOUT_A_MESSAGE.search(prose))
    said = prose.lower()
    best_rank, message = 0, ""
    for level, text in list(dict.fromkeys(filter(None, map(logged, lines))))[:200]:
        words = re.findall(r"[a-z]+", text.lower())[:30]
        quoted = any(" ".join(words[i : i + 4]) in said for i in range(len(words) - 3))
        if noise := next((meant for line, meant in _NOISE if line.search(text)), None):
            meant = quoted or noise.search(prose) or (only_starts_up and about_message and level == "E")
            rank = 1 + ("cuDNN" in text) if meant and not quoted_only and (only_starts_up or quoted) else 0
        else:
            rank = 4 if quoted else 0 if quoted_only else {"E": 3, "W": about_message}.get(level, 0)
        if rank > best_rank and phrase_of(text):
            best_rank, message = rank, text
    if not best_rank:
        return None
    factory = re.search(r"Unable to register \w+ factory", message)
    # The executor puts its own words before an op's error, and they change more often.
    tail = _STATUS.split(message)[-1]
    match = escape(factory[0]) if factory else phrase_of(tail) or phrase_of(message)
    return [Pattern("output", match)], next(line for line in lines if message in line)


def warning_with_traceback(lines: list[str], prose: str) -> Found | None:
    """A warning that the report is about, if the pasted traceback is only a part of its text."""
    start = next((index for index, line in enumerate(lines) if TRACEBACK.search(line)), None)
    if start is None:
        return None
    if lines[start - 1].startswith("Exception ignored"):
        raised = list(filter(None, map(EXCEPTION.match, lines[start:])))
        only_this = sum(bool(TRACEBACK.search(line)) for line in lines) == 1
        phrase = phrase_of(raised[0]["message"] or "") if raised and only_this else ""
        return ([Pattern("output", phrase)], raised[0][0]) if phrase else None
    warnings = [
        found[1] for found in map(logged, lines[max(0, start - 4) : start + 1]) if found and found[0] == "W"
    ]
    warnings = [text for text in warnings if not any(noise.search(text) for noise, _ in _NOISE)]
    in_the_title = re.search(r"(?i)warn", prose.partition("\n")[0])
    says_so = re.search(
        r"(?i)\bwarn(?:s|ings?)\b[^.]{0,40}\b(?:traceback|stack ?trace)|\b(?:only|just) a warning", prose
    )
    if warnings and (in_the_title or says_so or "AutoGraph could not" in warnings[0]):
        phrase = phrase_of(TRACEBACK.split(warnings[0])[0])
        return ([Pattern("output", phrase)], warnings[0]) if phrase else None
    return None


def caught_message(lines: list[str], code: str) -> list[str] | None:
    """The message that an `except` block printed after its own label, and the lines below it."""
    handlers = [each for each in find_all(ast.ExceptHandler, *parse(code) or ()) if each.name]
    printing = [
        s for each in handlers for s in each.body if any(n.id == each.name for n in find_all(ast.Name, s))
    ]
    labels = sorted(filter(None, map(label_of, printing)), key=len, reverse=True)[:20]
    for index, line in enumerate(lines):
        label = next((each for each in labels if line.startswith(each)), None)
        op_error = _OP_ERROR.search(line) if "Op:" in line or "{{" in line else None
        if label or (op_error and not logged(line)):
            message = op_error[0] if op_error and not label else line.removeprefix(label or "")
            return [message.lstrip("['\": "), *lines[index + 1 : index + 50]]
    return None


def unlabelled_error(lines: list[str], prose: str) -> Found | None:
    """A pasted message with neither an exception's type nor the marks of a log."""
    written = set(prose.split("\n")[1:])
    for line in lines:
        warning = _BARE_WARNING.match(line)
        error = _SOUNDS_LIKE_AN_ERROR.match(line)
        is_pasted = line not in written or not re.search(r"\b(?:I|my|we)\b|\?$", line)
        is_noise = any(noise.search(line) for noise, _ in _NOISE)
        message = warning[1] if warning else error["message"] if error and is_pasted and not is_noise else ""
        if len(phrase := phrase_of(message)) > 20:
            return [Pattern("output", phrase)], line
    return None

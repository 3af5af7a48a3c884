"""Masks for the output in a report. It comes from one run, so its noise cannot be measured."""

import regex

from farm.model.text import without_decoration
from farm.oracles.values.authors import is_log_or_progress
from farm.oracles.values.spelling import respelled

_MASKS = {
    r"(?<=\bat )0x[0-9a-fA-F]+\b|\b0x(?:0000)?[5-7][0-9a-f]{11}\b": "<address>",
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b": "<id>",
    r"(?<![\w/.])/(?:tmp|opt|usr|root|home|var|work)\b(?:/[\w.+-]+)*/?": "<path>",
    r"(?<![\w.])v?\d+\.\d+\.\d+(?![\d.]*\.\d+\.)(?:[-+.]?[A-Za-z0-9]+)*": "<version>",
}


def clean(text: str) -> str:
    lines = without_decoration(text).split("\n")
    text, _ = respelled("\n".join(line.rstrip() for line in lines if not is_log_or_progress(line)))
    for pattern, replacement in _MASKS.items():
        text = regex.sub(pattern, replacement, text)
    return text

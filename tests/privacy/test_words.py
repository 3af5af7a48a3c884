"""The list of common words must cover what farm itself writes, or a private value could mangle it."""

import ast
import re
from pathlib import Path

import pytest

import farm
from farm.model.source import find_all, is_docstring
from farm.privacy.words import common_words, is_common

FARM = Path(farm.__file__).parent
WRITERS = (
    "bisect",
    "blame",
    "commands",
    "explain",
    "model",
    "oracles",
    "remedy",
    "report",
    "search",
    "shrink",
)
SENTENCE = re.compile(r"[^\\|]*[a-z]+ [a-z]+ [a-z]+[^\\|]*")  # and no regular expression


def texts_of(path):
    """Its sentences, and the codes that records can hold, such as the verdicts."""
    tree = ast.parse(path.read_text())
    docstrings = {node.value for node in ast.walk(tree) if is_docstring(node)}
    literals = (node for node in find_all(ast.Subscript, tree) if ast.unparse(node.value) == "Literal")
    codes = set(find_all(ast.Constant, *literals)) if path.parent.name == "model" else ()
    for node in set(find_all(ast.Constant, tree)) - docstrings:
        if isinstance(node.value, str) and (node in codes or SENTENCE.fullmatch(node.value)):
            yield node.value


def unlisted_words():
    paths = [path for name in WRITERS for path in (FARM / name).rglob("*.py")]
    text = " ".join(text for path in paths for text in texts_of(path))
    return sorted(set(re.findall(r"[a-z]+", text.lower())) - common_words())


def test_each_word_that_farm_writes_is_listed():
    assert unlisted_words() == [], "add these to farm/privacy/common_words.txt"


@pytest.mark.parametrize("value", ["test", "Release", "localhost", "2.16.1", "abc"])
def test_a_word_of_an_answer_or_a_log_is_common(value):
    assert is_common(value)


@pytest.mark.parametrize("value", ["hunter22", "sunshine", "bisect_right", "dataclass", "heuristic"])
def test_no_other_word_is_common_even_if_farms_source_has_it(value):
    assert not is_common(value)

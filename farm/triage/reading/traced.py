"""The statement that failed for the reporter, as the pasted traceback shows it. The script may lack it."""

import ast
import re
from dataclasses import dataclass
from itertools import pairwise

from farm.model.source import called_name, find_all
from farm.triage.reading.names import names_in
from farm.triage.reading.syntax import parse

_TOP_FRAME = re.compile(r"""\s*File "(?![^"]*(?:-packages|runpy))[^"]*", line \d+, in <module>""")
_NOTEBOOK_FRAME = re.compile(r"\W*(?:<ipython-input|(?:Cell|Input) In ?\[)")
_MARKED_LINE = re.compile(r"-+> +\d+ +(\S.*)")


@dataclass(frozen=True)
class Missing:
    """A failing statement whose call is nowhere in the script."""

    text: str
    can_be_added: bool  # the reporter also gives it as a step, and the script defines all that it uses


def missing_statement(script: str, output: list[str], prose: str) -> Missing | None:
    text = _failing_statement(output)
    statements, nodes = parse(text) or [], parse(script) or []
    calls = find_all(ast.Call, *statements)
    in_script = {called_name(call) for call in find_all(ast.Call, *nodes)}
    if not calls or all(called_name(call) in (*in_script, "print") for call in calls):
        return None
    is_defined = names_in(statements).needed <= names_in(nodes).defined
    return Missing(text, is_defined and f"`{text}`" in prose)


def _failing_statement(output: list[str]) -> str:
    """The outermost statement of the first traceback, or ""."""
    for index, (line, below) in enumerate(pairwise(output)):
        if _TOP_FRAME.match(line):
            return below.strip()
        if _NOTEBOOK_FRAME.match(line):
            marked = filter(None, map(_MARKED_LINE.match, output[index + 1 : index + 8]))
            return next((found[1] for found in marked), "")
    return ""

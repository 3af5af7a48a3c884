"""The comments in which a reporter notes what a line of the script gave."""

import ast
import io
import re
import tokenize
from contextlib import suppress
from itertools import pairwise

from farm.triage.reading.edits import edited, insertion
from farm.triage.reading.names import names_in
from farm.triage.reading.printed import Pasted
from farm.triage.reading.prints import Print, prints_in
from farm.triage.reading.sentences import IS_WRONG, Reader, Stated
from farm.triage.reading.syntax import parse


def remarks_on(prints: list[Print], script: str, pasted: list[Pasted], reader: Reader) -> dict[Print, Stated]:
    """For each print, what the comments beside it and right below it say."""
    comments, lines = comments_in(script), script.split("\n")
    # The comments at the end of a block are not in the script.
    last = {each.after: each.lines for each in pasted if each.lines[0].startswith("#")}
    found = {}
    for each in prints:
        end = number = each.statement.end_lineno or 0
        while lines[number].lstrip().startswith("#"):
            number += 1
        below = lines[end:number]
        introduces_the_next = bool(below and lines[number].strip())
        below = [line.strip() for line in below or last.get(ast.unparse(each.statement), [])]
        text = "\n".join(line.lstrip("# ") for line in below if line.startswith("#"))
        text = re.sub(r"\n(?=[A-Z][a-z]+[ :])", "; ", text).replace("\n", " ")
        stated = reader.stated_in(comments.get(end, ""), is_comment=True)
        if not introduces_the_next or re.match(
            r"(?i)[\W\d]|out|expect|actual|prints|tf\.|array|tensor\(|true|false|nan", text
        ):
            more = reader.stated_in(text[:5000], is_comment=True)
            stated.seen += more.seen
            stated.expected += more.expected
            stated.is_emphasised |= more.is_emphasised
        if stated.seen or stated.expected:
            found[each] = stated
    return found


def strings_as_output(nodes: list[ast.stmt]) -> list[Pasted]:
    """People also paste the output into a long string below the code."""
    found = []
    for above, node in pairwise(nodes):
        match node:
            case ast.Expr(ast.Constant(str(text))):
                found.append(Pasted("", ast.unparse(above), [], False, text.split("\n"), fenced=True))
    return found


def with_results_printed(script: str, pasted: list[Pasted], reader: Reader) -> str:
    """Adds a print for each value that the report shows and the script only computes."""
    nodes, comments = parse(script) or [], comments_in(script)
    assignments = {node: name for node in nodes if (name := _assigned_name(node))}
    noted = [node for node in assignments if _notes_a_result(comments.get(node.end_lineno or 0, ""), reader)]
    defined, own = names_in(nodes).defined, set(map(ast.unparse, nodes))
    typed = [each.after for each in pasted if each.is_echo and each.after not in own]
    asked = [text for text in dict.fromkeys(typed) if _only_looks_at(text, defined)]
    prints = [each for each in prints_in(nodes, reader.modules) if not each.is_about_machine]
    if not (prints or noted or asked) and nodes and nodes[-1] in assignments:
        noted = [nodes[-1]]
    edits = []
    for node in noted:
        comment = comments.get(node.end_lineno or 0)
        added = f"print({assignments[node]})" + (f"  # {comment}" if comment else "")
        edits.append(insertion(((node.end_lineno or 0) + 1, 0), f"{added}\n"))
    return edited(script, edits) + "".join(f"{text}\n" for text in asked)


def comments_in(script: str) -> dict[int, str]:
    """By line number."""
    comments = {}
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(script).readline):
            if token.type == tokenize.COMMENT:
                comments[token.start[0]] = token.string.lstrip("# ")[:1000]
    return comments


def _assigned_name(node: ast.stmt) -> str:
    match node:
        case ast.Assign(targets=[ast.Name(name)], value=value) if not isinstance(value, ast.Constant):
            return name
    return ""


def _notes_a_result(comment: str, reader: Reader) -> bool:
    """A value alone, such as a shape, usually only explains the line."""
    stated = reader.stated_in(comment, is_comment=True)
    has_a_verb = re.search(r"(?i)\b(?:returns|gives|produces|yields|got)\b", comment)
    return bool(
        stated.seen and (stated.expected or has_a_verb or IS_WRONG.search(comment) or "nan" in stated.seen)
    )


def _only_looks_at(statement: str, defined: set[str]) -> bool:
    """Whether something typed at a prompt only shows one of the script's variables."""
    shown = re.fullmatch(r"(?:print\()?(\w+)(?:\.(?:numpy\(\)|shape|dtypes?))?\)?", statement)
    return bool(shown and shown[1] in defined)

"""The scripts of a report beside its reproducer, and the part of a post that belongs to each script."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from farm.model.source import find_all
from farm.triage.reading.blocks import Block
from farm.triage.reading.reproducer import Reproducer, candidates_in, joined, score_of
from farm.triage.reading.snippets import FAILS, RAISES_RIGHTLY, Post
from farm.triage.reading.statements import Snippet, Statement


def other_scripts(posts: list[Post], chosen: Reproducer, subject: frozenset[str]) -> Iterator[Reproducer]:
    """Each one that uses the package and does something that the reproducer does not."""
    taken, seen = set(map(id, chosen.snippets)), [actions_of(chosen)]
    bodies: set[str] = set()
    for number, post in enumerate(posts):
        for candidate in candidates_in(post, number, subject):
            # A script may have been given another one's block, for the names that it defines.
            own = [each for each in candidate.snippets if id(each) not in taken and each.section != "log"]
            script = _with_setup(joined(own, number), chosen) if own else None
            if script is None or not _is_a_script(script, own[-1], subject):
                continue
            # A copy of a script may show its right result, in a comment or at a prompt.
            may_expect = "#" in script.body or "removed prompts" in script.changes
            if script.body in bodies:
                continue
            bodies.add(script.body)
            if may_expect or not any(actions_of(script) <= actions for actions in seen):
                seen.append(actions_of(script))
                yield script


def actions_of(script: Reproducer) -> set[str]:
    """Its definitions and calls. With `print` around it, a call is the same one."""
    nodes = [node for node in script.nodes if not isinstance(node, ast.Import | ast.ImportFrom)]
    others = (node for node in nodes if not isinstance(node, ast.Expr))
    calls = (call for call in find_all(ast.Call, *nodes) if ast.unparse(call.func) != "print")
    looks = (node for node in nodes if isinstance(node, ast.Expr) and not find_all(ast.Call, node))
    return set(map(ast.unparse, (*others, *calls, *looks)))


def _is_a_script(script: Reproducer, last: Snippet, subject: frozenset[str]) -> bool:
    """Reports also quote the library's source, and name calls in passing."""
    acts = any(statement.acts for statement in last.statements) or script.entry_points
    if not (acts and score_of(script, set(), subject) and script.uses(subject)):
        return False
    if RAISES_RIGHTLY.search(last.lead):
        return False
    if last.inline:
        return last.claim == FAILS and not script.undefined
    return not script.undefined or any(statement.names.modules for statement in last.statements)


def _with_setup(script: Reproducer, chosen: Reproducer) -> Reproducer:
    """Adds the reproducer's statements that define the names which this script lacks."""
    missing = script.needed - script.defined
    setup: list[Statement] = []
    for statement in reversed(chosen.statements):
        if statement.names.defined & missing or (statement.names.starred and missing):
            setup.insert(0, statement)
            missing = missing - statement.names.defined | statement.names.needed
    if setup:
        last = script.snippets[-1]
        script.add(replace(last, statements=setup, damaged=[], changes=[]), first=True)
    return script


def parts_of(blocks: list[Block], starts: list[int]) -> tuple[dict[int, list[Block]], list[Block]]:
    """The blocks that belong to the script in each of the blocks `starts`, and those that all share."""
    starts = sorted(set(starts))
    between = {block.section for block in blocks[starts[0] : starts[-1]]}
    # A form has one section for all the logs, and one for all the expectations.
    shared = {"log", "expected"} - between - {blocks[starts[-1]].section}
    end = next((at for at in range(starts[-1], len(blocks)) if blocks[at].section in shared), len(blocks))
    parts = {start: blocks[start:stop] for start, stop in pairwise([*starts, end])}
    parts[starts[0]][:0] = blocks[: starts[0]]
    for earlier, later in pairwise(starts):
        if len(parts[earlier]) > 1 and not parts[earlier][-1].fenced:
            parts[earlier][-1], introduction = _without_introduction(parts[earlier][-1])
            parts[later].insert(0, introduction)
    return parts, blocks[end:]


def _without_introduction(block: Block) -> tuple[Block, Block]:
    """The prose between two scripts, cut before its last paragraph, or else before its last sentence."""
    text = "\n".join(block.lines).strip()
    cuts = list(re.finditer(r"\n\n", text)) or list(re.finditer(r"(?<=[.!?])\s|\n", text))
    cut = cuts[-1].end() if cuts else 0
    if not cuts and text.endswith("."):
        cut = len(text)
    return replace(block, lines=text[:cut].split("\n")), replace(block, lines=text[cut:].split("\n"))

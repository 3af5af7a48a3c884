"""Large libraries that a script imports only to compare their result with that of the package under test."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from farm.model.source import FUNCTIONS, find_all
from farm.triage.reading.edits import TextEdit, edited, end_of, start_of
from farm.triage.reading.flow import (
    imports_one_of,
    names_read,
    own_nodes,
    reached_from,
    root_name,
    statements_in,
)
from farm.triage.reading.names import names_in
from farm.triage.reading.prints import is_print, label_of, prints_in
from farm.triage.reading.syntax import parse

# For each module: its packages, how its arrays are printed, and what installing it means.
_LIBRARIES = {
    "torch": (("torch",), r"tensor\(|torch\.", "its usual build, since the index has no CPU build"),
    "jax": (("jax", "jaxlib"), r"(?:Device)?Array\(", "its CPU build"),
    "tensorflow": (("tensorflow",), r"<?tf\.Tensor", "its usual build"),
}
# Such a value is printed like one of NumPy, so its line could be from any print.
_BECOMES_PLAIN = re.compile(r"\.(?:numpy|item|tolist)\(|^print\((?:f'|float\(|int\(|np\.)|\bjax\b")


@dataclass
class References:
    script: str  # without the lines that were left out
    sentences: list[str] = field(default_factory=list)  # what was done with each library
    left_out: list[str] = field(default_factory=list)  # packages
    installed: list[str] = field(default_factory=list)
    statements: list[ast.stmt] = field(default_factory=list)  # those that were left out
    forms: list[str] = field(default_factory=list)  # how the arrays of their libraries are printed

    @property
    def labels(self) -> set[str]:
        return set(filter(None, map(label_of, self.statements)))

    def printed(self, line: str, other_label: str) -> bool:
        """Whether the line is from a print that was left out. `other_label` is of a print that stays."""
        if any(line.startswith(label) and len(label) > len(other_label) for label in self.labels):
            return True
        return not other_label and any(re.match(form, line) for form in self.forms)


def without_references(script: str, subject: Collection[str], log: str) -> References:
    """`subject` holds the modules of the package under test, and `log` is what the reporter pasted."""
    found = References(script)
    for module, (packages, form, build) in _LIBRARIES.items():
        if module in subject or module not in script or f"site-packages/{module}/" in log:
            continue
        separated = _with_separate_imports(found.script, module)
        nodes = parse(separated) or []
        theirs = reached_from(imports_one_of([module]), nodes)
        ours = reached_from(imports_one_of(subject), nodes)
        if not theirs or not ours - theirs or _feeds_the_subject(theirs, nodes, subject):
            continue
        shorter = _without(theirs, separated, nodes)
        if _can_go(theirs, ours, nodes, subject) and _is_whole(shorter, nodes):
            found.script = shorter
            found.left_out += packages
            found.statements += theirs
            found.forms.append(form)
            found.sentences.append(f"{module} is only a reference in the script, so its lines were left out")
        else:
            found.installed += packages
            found.sentences.append(f"{module} is only a reference in the script, and is installed in {build}")
    return found


def _with_separate_imports(script: str, module: str) -> str:
    """`import a, b` as one statement for each module, if one of them is this module."""
    edits = []
    for node in filter(imports_one_of([module]), parse(script) or []):
        if isinstance(node, ast.Import) and node.names[1:]:
            lines = "\n".join(f"import {ast.unparse(alias)}" for alias in node.names)
            edits.append((start_of(node), end_of(node), lines))
    return edited(script, edits)


def _feeds_the_subject(theirs: set[ast.stmt], nodes: list[ast.stmt], subject: Collection[str]) -> bool:
    """Whether the library's values or functions go into a call of the package under test."""
    imports = list(filter(imports_one_of(subject), statements_in(nodes)))
    names = names_in(imports).defined
    computing = (each for each in theirs if not is_print(each) and "assert" not in ast.unparse(each)[:40])
    calls = (node for each in computing for node in own_nodes(each) if isinstance(node, ast.Call))
    return any(root_name(call) in names for call in calls)


def _can_go(
    theirs: set[ast.stmt], ours: set[ast.stmt], nodes: list[ast.stmt], subject: Collection[str]
) -> bool:
    """Whether the script still shows the same of the package under test, and its output can be told apart."""
    prints = prints_in(nodes, subject)
    staying = [each.statement for each in prints if each.uses_subject and each.statement not in theirs]
    of_values = (each for each in staying if not re.search(r"\.(?:shape|dtype)", ast.unparse(each)))
    shown = {name for each in of_values for name in names_read(each)}
    computed = names_in(each for each in ours - theirs if isinstance(each, ast.Assign)).defined
    for statement in theirs & ours:  # it compares the two results
        is_a_check = "assert" in ast.unparse(statement) or not isinstance(statement, ast.Assign | ast.Expr)
        if is_a_check or (is_print(statement) and not label_of(statement)):
            return False
        if not staying or (names_read(statement) & computed) - shown:
            return False
    unlabelled = [each for each in prints if not each.label]
    is_mixed = {each.statement in theirs for each in unlabelled} == {True, False}
    return not (is_mixed and any(_BECOMES_PLAIN.search(ast.unparse(each)) for each in theirs))


def _without(theirs: set[ast.stmt], script: str, nodes: list[ast.stmt]) -> str:
    """A statement in a block becomes `pass`, since the block may hold nothing else."""
    lines, done = script.split("\n"), (0, 0)
    edits: list[TextEdit] = []
    for node in statements_in(nodes):
        returns_theirs = isinstance(node, FUNCTIONS) and theirs.intersection(find_all(ast.Return, node))
        if start_of(node) < done or not (node in theirs or returns_theirs):
            continue
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        line, column = done = end_of(node)
        rest = lines[line - 1].encode()[column:].strip()
        if node.col_offset == 0 and (not rest or rest.startswith(b"#")):
            edits.append(((first, 0), (line + 1, 0), ""))
        else:
            edits.append(((first, node.col_offset), done, "pass"))
    return edited(script, edits)


def _is_whole(shorter: str, nodes: list[ast.stmt]) -> bool:
    """Whether the shorter script still defines every name that it uses."""
    left = parse(shorter)
    if not left:
        return False
    before, after = names_in(nodes), names_in(left)
    return after.needed - after.defined <= before.needed - before.defined

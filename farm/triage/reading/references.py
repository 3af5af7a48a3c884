"""Large libraries that a script imports only to compare their result with that of the package under test."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from farm.model.source import find_all
from farm.triage.reading.edits import end_of
from farm.triage.reading.flow import imports_one_of, own_nodes, reached_from, root_name, statements_in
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
        nodes = parse(found.script) or []
        theirs = reached_from(imports_one_of([module]), nodes)
        ours = reached_from(imports_one_of(subject), nodes)
        if not theirs or not ours - theirs or _feeds_the_subject(theirs, nodes, subject):
            continue
        if shorter := _without(theirs, ours, found.script, nodes):
            found.script = shorter
            found.left_out += packages
            found.statements += theirs
            found.forms.append(form)
            found.sentences.append(f"{module} is only a reference in the script, so its lines were left out")
        else:
            found.installed += packages
            found.sentences.append(f"{module} is only a reference in the script, and is installed in {build}")
    return found


def _feeds_the_subject(theirs: set[ast.stmt], nodes: list[ast.stmt], subject: Collection[str]) -> bool:
    """Whether the library's values or functions go into a call of the package under test."""
    imports = list(filter(imports_one_of(subject), statements_in(nodes)))
    names = names_in(imports).defined
    computing = (each for each in theirs if not is_print(each) and "assert" not in ast.unparse(each)[:40])
    calls = (node for each in computing for node in own_nodes(each) if isinstance(node, ast.Call))
    return any(root_name(call) in names for call in calls)


def _without(theirs: set[ast.stmt], ours: set[ast.stmt], script: str, nodes: list[ast.stmt]) -> str | None:
    """The script without the library's statements, or None if it needs them."""
    if len(names_in(theirs).modules) > 1:
        return None  # as in `import numpy, torch`
    prints = prints_in(nodes, ())
    shown = names_in(each.statement for each in prints if each.statement not in theirs and not each.is_shape)
    computed = names_in(each for each in ours - theirs if isinstance(each, ast.Assign)).defined
    # A comparison of the two results can go only if the script still shows its own.
    for statement in ours.intersection(find_all(ast.stmt, *theirs)):
        is_no_check = isinstance(statement, ast.Assign) or label_of(statement)
        if not (is_no_check and shown.needed and names_in([statement]).needed & computed <= shown.needed):
            return None
    unlabelled = [each for each in prints if not each.label]
    is_mixed = {each.statement in theirs for each in unlabelled} == {True, False}
    if is_mixed and any(_BECOMES_PLAIN.search(ast.unparse(each)) for each in theirs):
        return None  # the pasted lines of the two libraries could not be told apart
    gone = {number for each in theirs for number in range(each.lineno, end_of(each)[0] + 1)}
    shorter = "\n".join(line for number, line in enumerate(script.split("\n"), 1) if number not in gone)
    # Nothing else may change, as it would if a statement shares its line, or is a part of a function.
    staying = [ast.dump(node) for node in nodes if node not in theirs]
    return shorter if list(map(ast.dump, parse(shorter) or [])) == staying else None

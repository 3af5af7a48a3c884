"""The statements of a script that show a value, and whether that value is the same in every run."""

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from farm.model.source import FUNCTIONS, called_name, find_all, last_name
from farm.triage.reading.edits import Edit, edited, end_of, insertion, start_of, with_opening
from farm.triage.reading.flow import imports_one_of, reached_from, root_name, statements_in

_PRINTS = ("print", "display", "pprint")
_MAKE_DATA = (
    "constant",
    "convert_to_tensor",
    "Variable",
    "array",
    "tensor",
    "ones",
    "zeros",
    "numpy",
    "float",
)
# Calls that return nothing, or something long that nobody reads.
_NOT_SHOWN = re.compile(
    r"(?:set|enable|disable|experimental_enable|assert|save|load|write|allocate|register|use|clear|reset)\w*"
    r"|\w*seed|fit|compile|build|summary|adapt|convert|export|read|invoke|append|extend|update|watch|backward"
    r"|step|zero_grad|apply_gradients|eval|train|main|close|collect|sleep|\w*filter\w*|run_functions_eagerly"
    r"|analyze|info|exit|makedirs|mkdir|resize_tensor_input"
)
_RANDOM = re.compile(
    r"rand(?:n|int|perm|_like|n_like)?|random(?:_\w+)?|(?:truncated_|standard_)?normal|uniform|shuffle|choice"
    r"|permutation|sample|default_rng|RandomState|[Dd]ropout|empty(?:_like)?|train_test_split|make_[a-z]+s?"
)
_HAS_RANDOM_WEIGHTS = re.compile(
    r"\w*(?:Dense|Conv[123][Dd]|LSTM|GRU|RNN|Embedding|Attention)\w*|Linear|add_weight|RandomForest\w+|KMeans"
)
_OF_THE_MACHINE = re.compile(
    r"__version__|__file__|\w*VERSION|version(?:_info)?|show_\w+|\w*devices?|gpu_device_name|is_\w+_available"
    r"|is_built_with_\w+|is_available|get_build_info|time|timeit|perf_counter|monotonic|process_time|now"
    r"|memory_info|virtual_memory|getrusage|get_traced_memory|get_memory_info|getpid|platform"
)


@dataclass(frozen=True)
class Print:
    statement: ast.Expr
    label: str  # the fixed text with which its line starts
    is_bare: bool  # an expression alone, which only a REPL shows
    is_random: bool
    is_about_machine: bool  # a version, a device, a time
    uses_subject: bool
    is_input: bool  # it shows data as the script wrote it down
    is_shape: bool  # it shows only a shape, a length or a type


def prints_in(nodes: list[ast.stmt], subject: Collection[str]) -> list[Print]:
    """`subject` holds the modules of the package under test. A print of fixed text is left out."""
    calls = find_all(ast.Call, *nodes)
    random = reached_from(set(_unseeded(calls)).__contains__, nodes)
    of_machine = reached_from(_asks_the_machine, nodes)
    computed = reached_from(_computes, nodes)
    of_subject = reached_from(imports_one_of(subject), nodes)
    functions = [node for node in statements_in(nodes) if isinstance(node, FUNCTIONS)]
    in_functions = set(find_all(ast.stmt, *functions))  # their arguments may come from anywhere
    bare = _bare_expressions(nodes, {f.name for f in functions if not _returns_a_value(f)})
    found = []
    for node in statements_in(nodes):
        if isinstance(node, ast.Expr) and (node in bare or _prints_a_value(node)):
            may_be_random = node in random or bool(random and node in in_functions)
            found.append(
                Print(
                    node,
                    label=label_of(node),
                    is_bare=node in bare,
                    is_random=may_be_random and not _shows_only_a_shape(node),
                    is_about_machine=node in of_machine,
                    uses_subject=node in of_subject or node in in_functions,
                    is_input=node not in computed and node not in in_functions,
                    is_shape=_shows_only_a_shape(node),
                )
            )
    return found


def is_print(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and called_name(statement.value) in _PRINTS


def label_of(statement: ast.stmt) -> str:
    """The fixed text with which a `print` call starts its last line, or ""."""
    calls = find_all(ast.Call, statement) if is_print(statement) else []
    first: ast.AST | None = calls[0].args[0] if calls and calls[0].args else None
    while isinstance(first, ast.BinOp | ast.JoinedStr | ast.Call | ast.Attribute):
        first = next(ast.iter_child_nodes(first), None)
    if isinstance(first, ast.Constant) and isinstance(first.value, str):
        return re.split(r"[{%]", first.value)[0].strip().split("\n")[-1]
    return ""


def shown_as_in_a_repl(script: str, prints: list[Print], labels: Mapping[Print, str]) -> str:
    """Makes the bare expressions print, and starts the output of some prints with a new label."""
    edits: list[Edit] = []
    for each in prints:
        node, label = each.statement, labels.get(each)
        if each.is_bare:
            before, after = (f'print("{label}", repr(', "))") if label else ("sys.displayhook(", ")")
            if isinstance(node.value, ast.Tuple):
                before, after = f"{before}(", f"){after}"
            edits += [insertion(start_of(node), before), insertion(end_of(node), after)]
        elif label and isinstance(node.value, ast.Call):
            line, column = end_of(node.value.func)
            column = script.split("\n")[line - 1].encode().find(b"(", column)
            edits.append(Edit(start_of(node), (line, column + 1), f'{_printer(node.value)}("{label}", '))
    changed = edited(script, edits)
    needs_sys = any(each.is_bare and each not in labels for each in prints)
    return with_opening(changed, "import sys") if needs_sys else changed


def _printer(call: ast.Call) -> str:
    return ast.unparse(call.func) if called_name(call) == "print" else "print"


def _prints_a_value(node: ast.Expr) -> bool:
    return is_print(node) and len(find_all(ast.Name, node)) > 1


def _bare_expressions(nodes: list[ast.stmt], procedures: set[str]) -> set[ast.stmt]:
    """Those in a loop are left out, because they would flood the output."""
    found: set[ast.stmt] = set()
    for node in nodes:
        if isinstance(node, ast.With | ast.Try | ast.If):
            found |= _bare_expressions(node.body, procedures)
        elif isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant) and not is_print(node):
            name, owner = called_name(node.value), root_name(node.value)
            adds_a_layer = name == "add" and owner not in ("tf", "np", "jnp", "torch", "ops", "keras")
            if not (name in procedures or _NOT_SHOWN.fullmatch(name) or adds_a_layer or owner == "plt"):
                found.add(node)
    return found


def _returns_a_value(function: ast.stmt) -> bool:
    return any(node.value for node in find_all(ast.Return, function))


def _unseeded(calls: list[ast.Call]) -> list[ast.Call]:
    """The calls that give other numbers in each run."""
    seeds = [call for call in calls if re.fullmatch(r"seed|set_seed|\w+_seed", called_name(call))]
    if any(called_name(call) == "set_random_seed" for call in seeds):
        return []  # Keras seeds every library
    seeded = {root_name(call) for call in seeds}
    sets_weights = any(called_name(call) in ("set_weights", "load_state_dict") for call in calls)
    found = []
    for call in calls:
        name, owner = called_name(call), root_name(call)
        has_own_seed = any(keyword.arg in ("random_state", "kernel_initializer") for keyword in call.keywords)
        if has_own_seed or "jax" in ast.unparse(call.func)[:4]:
            continue
        if name in ("default_rng", "RandomState"):
            is_random = not (call.args or call.keywords)
        elif _HAS_RANDOM_WEIGHTS.fullmatch(name):
            is_random = "torch" not in seeded and not sets_weights
        else:
            from_a_generator = owner in ("rng", "rs", "gen", "generator")  # it is judged where it is made
            is_random = bool(_RANDOM.fullmatch(name)) and owner not in seeded and not from_a_generator
        if is_random:
            found.append(call)
    return found


def _computes(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return called_name(node) not in (*_PRINTS, *_MAKE_DATA)
    return isinstance(node, ast.BinOp | ast.Compare | ast.Subscript | ast.For)


def _asks_the_machine(node: ast.AST) -> bool:
    if called_name(node) == "device" or last_name(node) == "device":
        return False  # it chooses a device, and the values that follow are still results
    named = isinstance(node, ast.Attribute) or called_name(node)
    return bool(named and _OF_THE_MACHINE.fullmatch(called_name(node) or last_name(node)))


def _shows_only_a_shape(node: ast.Expr) -> bool:
    described = [
        each
        for each in find_all(ast.expr, node)
        if (isinstance(each, ast.Attribute) and each.attr in ("shape", "dtype", "dtypes", "ndim"))
        or called_name(each) in ("shape", "len", "type", "size")
    ]
    others = set(find_all(ast.Name, node)) - set(find_all(ast.Name, *described))
    return bool(described) and all(name.id in _PRINTS for name in others)

"""The statements of a script that show a value, and whether that value is the same in every run."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from farm.model.source import FUNCTIONS, called_name, find_all
from farm.triage.reading.edits import TextEdit, edited, end_of, insertion, start_of, with_opening
from farm.triage.reading.flow import imports_one_of, reached_from, root_name, statements_in

_PRINTS = ("print", "display", "pprint")
_MAKES_DATA = re.compile(r"constant|convert_to_tensor|Variable|array|tensor|ones|zeros|numpy|float")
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
    r"__version__|__file__|\w*VERSION|version(?:_info)?|show_\w+|\w*devices|\w+device|gpu_device_name"
    r"|is_\w+_available|is_built_with_\w+|is_available|get_build_info|time|timeit|perf_counter|monotonic|now"
    r"|process_time|memory_info|virtual_memory|getrusage|get_traced_memory|get_memory_info|getpid|platform"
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
    random = reached_from(set(_unseeded(find_all(ast.Call, *nodes))).__contains__, nodes)
    of_machine = reached_from(_asks_the_machine, nodes)
    functions = [node for node in statements_in(nodes) if isinstance(node, FUNCTIONS)]
    in_functions = set(find_all(ast.stmt, *functions))  # their arguments may come from anywhere
    if random:
        random |= in_functions
    computed = reached_from(_computes, nodes) | in_functions
    of_subject = reached_from(imports_one_of(subject), nodes) | in_functions
    procedures = {f.name for f in functions if not any(node.value for node in find_all(ast.Return, f))}
    bare = set(_bare_expressions(nodes, procedures))
    return [
        Print(
            node,
            label=label_of(node),
            is_bare=node in bare,
            is_random=node in random and not _shows_only_a_shape(node),
            is_about_machine=node in of_machine,
            uses_subject=node in of_subject,
            is_input=node not in computed,
            is_shape=_shows_only_a_shape(node),
        )
        for node in statements_in(nodes)
        if isinstance(node, ast.Expr) and (node in bare or (is_print(node) and find_all(ast.Name, node)[1:]))
    ]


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
    edits: list[TextEdit] = []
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
            printer = ast.unparse(node.value.func) if called_name(node.value) == "print" else "print"
            edits.append((start_of(node), (line, column + 1), f'{printer}("{label}", '))
    changed = edited(script, edits)
    needs_sys = any(each.is_bare and each not in labels for each in prints)
    return with_opening(changed, "import sys") if needs_sys else changed


def _bare_expressions(nodes: list[ast.stmt], procedures: set[str]) -> Iterator[ast.stmt]:
    """Those in a loop are left out, because they would flood the output."""
    for node in nodes:
        if isinstance(node, ast.With | ast.Try | ast.If):
            yield from _bare_expressions(node.body, procedures)
        elif isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant) and not is_print(node):
            name, owner = called_name(node.value), root_name(node.value)
            adds_a_layer = name == "add" and owner not in ("tf", "np", "jnp", "torch", "ops", "keras")
            if not (name in procedures or _NOT_SHOWN.fullmatch(name) or adds_a_layer or owner == "plt"):
                yield node


def _unseeded(calls: list[ast.Call]) -> Iterator[ast.Call]:
    """The calls that give other numbers in each run."""
    names = set(map(called_name, calls))
    if "set_random_seed" in names:
        return  # Keras seeds every library
    seeded = {root_name(call) for call in calls if re.fullmatch(r"(?:\w+_)?seed", called_name(call))}
    # JAX always takes a key, and a generator is judged where it is made.
    seeded |= {"jax", "rng", "rs", "gen", "generator"}
    for call in calls:
        name = called_name(call)
        if name in ("default_rng", "RandomState"):
            is_random = not (call.args or call.keywords)
        elif _HAS_RANDOM_WEIGHTS.fullmatch(name):
            is_random = "torch" not in seeded and not names & {"set_weights", "load_state_dict"}
        else:
            is_random = bool(_RANDOM.fullmatch(name)) and root_name(call) not in seeded
        if is_random and not any(
            each.arg in ("random_state", "kernel_initializer") for each in call.keywords
        ):
            yield call


def _computes(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return called_name(node) not in _PRINTS and not _MAKES_DATA.fullmatch(called_name(node))
    return isinstance(node, ast.BinOp | ast.Compare | ast.Subscript | ast.For)


def _asks_the_machine(node: ast.AST) -> bool:
    name = node.attr if isinstance(node, ast.Attribute) else called_name(node)
    return bool(_OF_THE_MACHINE.fullmatch(name))


def _shows_only_a_shape(node: ast.Expr) -> bool:
    described = [
        each
        for each in find_all(ast.expr, node)
        if (isinstance(each, ast.Attribute) and each.attr in ("shape", "dtype", "dtypes", "ndim"))
        or called_name(each) in ("shape", "len", "type", "size")
    ]
    others = set(find_all(ast.Name, node)) - set(find_all(ast.Name, *described))
    return bool(described) and all(name.id in _PRINTS for name in others)

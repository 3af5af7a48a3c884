"""The benchmarks and checks that a script defines, and that neither it nor farm calls."""

import ast
import re
from collections.abc import Iterator, Sequence

from farm.model.gaps import Gap
from farm.model.source import FUNCTIONS, Source, find_all, is_docstring, is_main_block, last_name
from farm.model.units import listing

HOW_TO_BE_CALLED = "add the calls, or write each as a top-level `time_` or `test_` function with no arguments"
_AnyFunction = ast.FunctionDef | ast.AsyncFunctionDef
_BENCHMARK = re.compile(r"(?:time|timeraw|peakmem|mem|track)_\w+")  # asv's names
_SURELY_A_BENCHMARK = ("time_", "timeraw_", "peakmem_")  # `mem_usage` and `track_loss` are often helpers
_LOOK_UPS = {"globals", "locals", "vars", "dir", "getmembers", "inspect.getmembers", "eval", "exec"}
_RUNS_NOTHING = (*FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign, ast.Pass)


def uncalled_gaps(names: Sequence[str]) -> tuple[Gap, ...]:
    if not names:
        return ()
    return (Gap("uncalled", f"The script defines {listing(names, 5)}, which never ran: {HOW_TO_BE_CALLED}."),)


def uncalled_benchmarks(source: Source, measured: Sequence[str]) -> list[str]:
    """`measured` are the functions that farm times. With any, the main block and the tests do not run."""
    running = [each for each in source.tree.body if not (measured and is_main_block(each))]
    used = _used_names(running)
    if not measured and _looks_up_functions(source):
        return []
    is_a_suite = bool(measured) or only_defines(source)
    stored = (each for each in source.nodes if isinstance(getattr(each, "ctx", None), ast.Store))
    is_parametrised = "params" in map(last_name, stored)
    used_anywhere = _used_names(source.tree.body)
    inherited = {each.partition(".")[2] for each in measured}
    found = []
    for owner, function in _definitions(running):
        name = function.name
        if name in used or _name(owner, function) in measured or (owner and name in inherited):
            continue
        if owner and _is_handed_on(owner, source, used):
            continue
        if _BENCHMARK.fullmatch(name):
            takes_nothing = _needed_arguments(function) <= bool(owner)
            has_the_form = takes_nothing or is_parametrised or bool(function.decorator_list)
            is_left_out = has_the_form and (is_a_suite or name.startswith(_SURELY_A_BENCHMARK))
            is_left_out &= bool(owner) or name not in used_anywhere  # or it is a helper of the main block
        else:
            is_left_out = bool(measured) and name.startswith("test")
        if is_left_out:
            found.append(_name(owner, function))
    return found


def uncalled_functions(source: Source) -> list[str]:
    """In a script without tests or benchmarks: the unused functions that hold all its work or checks."""
    body = source.tree.body
    used = _used_names(body)
    if _looks_up_functions(source):
        return []
    unused = [each for each in body if isinstance(each, FUNCTIONS) and each.name not in used]
    rest = [each for each in body if each not in unused]
    plain = [each for each in unused if not each.decorator_list and not _needed_arguments(each)]
    if not find_all(ast.Assert, *rest):
        checks = [each.name for each in plain if each.name == "main" or find_all(ast.Assert, each)]
        if checks:
            return checks
    if not all(map(_runs_nothing, body)):
        return []
    assigns = (each for each in rest if isinstance(each, ast.Assign | ast.AnnAssign))
    if find_all(ast.Call, *assigns):
        return [each.name for each in plain if find_all(ast.Call, *each.body)]
    waiting = (each for each in _definitions(body) if (each[0] or each[1]).name not in used)
    return [_name(*each) for each in waiting if not _is_tried_as_defined(*each)]


def _is_tried_as_defined(owner: ast.ClassDef | None, function: _AnyFunction) -> bool:
    """A script may only try a base class or a decorator, and then needs no call."""
    if owner and (owner.bases or owner.keywords or owner.decorator_list):
        return True
    return not find_all(ast.Call, *function.body) and not find_all(ast.Assert, *function.body)


def _name(owner: ast.ClassDef | None, function: _AnyFunction) -> str:
    return f"{owner.name}.{function.name}" if owner else function.name


def only_defines(source: Source) -> bool:
    """Whether it checks nothing, and runs nothing after its first definition."""
    body = source.tree.body
    first = next((n for n, each in enumerate(body) if isinstance(each, (*FUNCTIONS, ast.ClassDef))), 0)
    return all(map(_runs_nothing, body[first:])) and not find_all(ast.Assert, *body[:first])


def _looks_up_functions(source: Source) -> bool:
    """Whether it uses `globals` or the like. Then it may call a function that it never names."""
    calls = (call for call in find_all(ast.Call, source.tree) if last_name(call.func) in _LOOK_UPS)
    return any(ast.unparse(call.func) in _LOOK_UPS for call in calls)


def _runs_nothing(statement: ast.stmt) -> bool:
    return is_docstring(statement) or isinstance(statement, _RUNS_NOTHING)


def _definitions(statements: Sequence[ast.stmt]) -> Iterator[tuple[ast.ClassDef | None, _AnyFunction]]:
    for statement in statements:
        if isinstance(statement, FUNCTIONS):
            yield None, statement
        elif isinstance(statement, ast.ClassDef):
            yield from ((statement, each) for each in statement.body if isinstance(each, FUNCTIONS))
        elif isinstance(statement, ast.If | ast.Try | ast.With):
            yield from _definitions([*statement.body, *getattr(statement, "orelse", ())])


def _used_names(statements: Sequence[ast.stmt]) -> set[str]:
    """Giving a function `params`, or deriving a class from another, is not a use."""
    harmless: set[ast.AST] = {base for each in find_all(ast.ClassDef, *statements) for base in each.bases}
    attributes = find_all(ast.Attribute, *statements)
    harmless |= {each.value for each in attributes if isinstance(each.ctx, ast.Store)}
    harmless |= {each.value for each in attributes if each.attr in ("params", "param_names", "setup")}
    names: list[ast.Name | ast.Attribute] = [*find_all(ast.Name, *statements), *attributes]
    used = {last_name(each) for each in names if isinstance(each.ctx, ast.Load) and each not in harmless}
    # timeit and getattr take the name as text.
    calls = (call for call in find_all(ast.Call, *statements) if last_name(call.func) != "print")
    texts = (each.value for call in calls for each in call.args if isinstance(each, ast.Constant))
    return used | {word for text in texts if isinstance(text, str) for word in re.findall(r"\w+", text)}


def _is_handed_on(base: ast.ClassDef, source: Source, used: set[str]) -> bool:
    """Whether the script uses the class for more than calling some of its benchmarks by name."""
    if any(_BENCHMARK.fullmatch(each.name) and each.name in used for _, each in _definitions([base])):
        return False
    names = {base.name}
    for each in source.statements:
        if isinstance(each, ast.ClassDef) and not names.isdisjoint(map(last_name, each.bases)):
            names.add(each.name)
    return not used.isdisjoint(names)


def _needed_arguments(function: _AnyFunction) -> int:
    return len(function.args.posonlyargs) + len(function.args.args) - len(function.args.defaults)

"""The ways to make a script simpler. Each function offers steps, and a run decides on each."""

import ast
import copy
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from farm.explain.units import FUNCTIONS, bound_names, is_docstring
from farm.model.source import called_name, find_all
from farm.shrink.pruning import own_parts
from farm.shrink.script import Rewrite, Script, identity, in_place_of

LONGEST_LINE = 88


@dataclass(frozen=True)
class Step:
    key: tuple[object, ...]  # a step that failed is not offered again under the same key
    rewrites: Mapping[int, Rewrite]


def _step(kind: object, node: ast.AST, rewrite: Rewrite) -> Step:
    return Step((kind, identity(node)), {identity(node): rewrite})


def _expressions(script: Script, protected: Collection[int]) -> Iterator[ast.AST]:
    for statement in script.statements:
        parts = [] if identity(statement) in protected else own_parts(statement)
        in_text = {id(each) for text in parts if isinstance(text, ast.JoinedStr) for each in ast.walk(text)}
        yield from (each for each in parts if id(each) not in in_text)


def deletions(script: Script, protected: Collection[int]) -> Iterator[Step]:
    for node in script.statements:
        if not isinstance(node, ast.Pass):
            yield _step("delete", node, lambda _: None)


def unwrappings(script: Script, protected: Collection[int]) -> Iterator[Step]:
    """A block's body without the block, and a function without its decorators."""
    for node in script.statements:
        if isinstance(node, ast.For):
            yield _step("unwrap", node, _first_turn)
        elif isinstance(node, ast.If | ast.While | ast.Try | ast.With):
            yield _step("unwrap", node, _body)
        if isinstance(node, ast.If) and node.orelse:
            yield _step("else", node, lambda node: list(node.orelse))
        if getattr(node, "decorator_list", None):
            yield _step("undecorate", node, partial(_with, "decorator_list", []))


def _with(field: str, value: object, node: Any) -> Any:
    setattr(node, field, value)
    return node


def _body(node: Any) -> list[ast.stmt]:
    items = (each for each in getattr(node, "items", ()) if each.optional_vars)
    return [*(_assign(each.optional_vars, each.context_expr) for each in items), *node.body]


def _first_turn(loop: ast.For) -> list[ast.stmt]:
    items, first = loop.iter, _parsed(f"next(iter({ast.unparse(loop.iter)}))")
    if isinstance(items, ast.Call) and called_name(items) == "range":
        first = items.args[0] if len(items.args) > 1 else ast.Constant(0)
    elif isinstance(items, ast.List | ast.Tuple) and items.elts:
        first = items.elts[0]
    body = Script(ast.Module(loop.body, []))
    exits = (
        []
        if find_all(ast.For, body.tree)
        else [*find_all(ast.Break, body.tree), *find_all(ast.Continue, body.tree)]
    )
    return [
        _assign(loop.target, first),
        *body.rewritten({identity(each): lambda _: None for each in exits}).tree.body,
    ]


def _assign(target: ast.expr, value: ast.expr) -> ast.stmt:
    return ast.Assign([target], value, lineno=0)


def _parsed(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


def inlined_calls(script: Script, protected: Collection[int]) -> Iterator[Step]:
    """The body of a function in place of its only call."""
    names = [each.id for each in find_all(ast.Name, script.tree)]
    functions = {each.name: each for each in script.statements if isinstance(each, ast.FunctionDef)}
    for statement in script.statements:
        for call in () if isinstance(statement, (*FUNCTIONS, ast.While)) else own_parts(statement):
            if (
                isinstance(call, ast.Call)
                and isinstance(call.func, ast.Name)
                and names.count(call.func.id) == 1
            ):
                function = functions.get(call.func.id)
                if function and (step := _inlined(function, statement, call)):
                    yield step


def _inlined(function: ast.FunctionDef, statement: ast.stmt, call: ast.Call) -> Step | None:
    own, body = function.args, [each for each in function.body if not is_docstring(each)] or function.body
    ending = body[-1] if isinstance(body[-1], ast.Return) else None
    exits = [each for each in find_all(ast.Return, function) if each is not ending]
    starred = any(isinstance(each, ast.Starred) for each in call.args) or any(
        not each.arg for each in call.keywords
    )
    if (
        function.decorator_list
        or own.vararg
        or own.kwarg
        or starred
        or exits
        or find_all(ast.Yield, function)
        or statement in ast.walk(function)
    ):
        return None
    parameters = [each.arg for each in (*own.posonlyargs, *own.args)]
    values = dict(zip(reversed(parameters), reversed(own.defaults), strict=False))
    values |= {each.arg: value for each, value in zip(own.kwonlyargs, own.kw_defaults, strict=True) if value}
    values |= dict(zip(parameters, call.args, strict=False)) | {
        str(each.arg): each.value for each in call.keywords
    }
    lines = [
        _assign(ast.Name(name, ast.Store()), value)
        for name, value in values.items()
        if ast.unparse(value) != name
    ]
    lines += [each for each in body if each is not ending]
    result: ast.expr = ast.Constant(None)
    if ending and ending.value:  # a statement of its own, since it may be the one that fails
        lines.append(
            in_place_of(ending, _assign(ast.Name(f"{function.name}_result", ast.Store()), ending.value))
        )
        result = ast.Name(f"{function.name}_result", ast.Load())
    is_all = isinstance(statement, ast.Expr) and statement.value is call
    rewrites: dict[int, Rewrite] = {
        identity(function): lambda _: None,
        identity(call): lambda _: result,
        identity(statement): lambda node: [*copy.deepcopy(lines), *([] if is_all else [node])],
    }
    return Step(("inline", identity(function)), rewrites)


def parts_in_place_of_wholes(script: Script, protected: Collection[int]) -> Iterator[Step]:
    """Such as `x` for `relu(x)`, `x.astype(t)` or `x * 2`."""
    modules = {
        name
        for each in script.statements
        if isinstance(each, ast.Import | ast.ImportFrom)
        for name in bound_names(each)
    }
    for node in _expressions(script, protected):
        parts: list[ast.expr] = []
        if isinstance(node, ast.Call):
            owner = node.func.value if isinstance(node.func, ast.Attribute) else None
            is_method = owner and (
                ast.unparse(owner).partition(".")[0] not in modules or find_all(ast.Call, owner)
            )
            parts = [*node.args[:1], *([owner] if owner and is_method else [])]
            parts = [
                each
                for each in parts
                if find_all(ast.Name, each) and not isinstance(each, ast.Starred | ast.List | ast.Tuple)
            ]
        elif isinstance(node, ast.BinOp):
            parts = [node.left, node.right]
        elif isinstance(node, ast.IfExp):
            parts = [node.body, node.orelse]
        for part in parts:
            yield _step(("part", identity(part)), node, partial(_find, identity(part)))


def _find(wanted: int, node: ast.AST) -> ast.AST:
    return next((each for each in ast.walk(node) if identity(each) == wanted), node)


def fewer_arguments(script: Script, protected: Collection[int]) -> Iterator[Step]:
    """Keywords, the entries of a dictionary, and the items of a list of calls."""
    for node in _expressions(script, protected):
        if isinstance(node, ast.keyword):
            yield _step("drop", node, lambda _: None)
        elif (
            isinstance(node, ast.List | ast.Set)
            and len(node.elts) > 1
            and (len(node.elts) > 5 or find_all(ast.Call, node))
        ):
            yield from (_step("drop", each, lambda _: None) for each in node.elts)
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key:
                    yield Step(
                        ("drop", identity(key)), dict.fromkeys(map(identity, (key, value)), lambda _: None)
                    )


def smaller_numbers(script: Script, protected: Collection[int]) -> Iterator[Step]:
    """Sizes and counts. Equal numbers change together, since they often have to agree."""
    places: dict[int, list[int]] = {}
    for node in _expressions(script, protected):
        if isinstance(node, ast.Constant) and type(node.value) is int and node.value > 2:
            places.setdefault(node.value, []).append(identity(node))
    for number, nodes in places.items():
        yield Step(("number", number), dict.fromkeys(nodes, partial(_with, "value", 2)))


def halved_numbers(script: Script, protected: Collection[int]) -> Iterator[Step]:
    """For a large number that cannot be 2, such as the turn of a loop in which it fails."""
    for step in smaller_numbers(script, protected):
        if isinstance(number := step.key[1], int) and number > 16:
            yield Step(("half", number), dict.fromkeys(step.rewrites, partial(_with, "value", number // 2)))


def inlined_variables(script: Script, protected: Collection[int]) -> Iterator[Step]:
    """A variable's value in place of its only use, and no variable for a value that is never used."""
    names = find_all(ast.Name, script.tree)
    line_of = {id(part): each for each in script.statements for part in own_parts(each)}
    for node in script.statements:
        if not (
            isinstance(node, ast.Assign)
            and len(node.targets) == 1
            and isinstance(target := node.targets[0], ast.Name)
        ):
            continue
        others = [each for each in names if each.id == target.id and each is not target]
        if not others:
            yield _step("unname", node, lambda node: in_place_of(node, ast.Expr(node.value)))
            continue
        is_plain = isinstance(node.value, ast.Constant | ast.Name) and len(ast.unparse(node.value)) < 12
        if any(isinstance(each.ctx, ast.Store) for each in others) or (len(others) > 1 and not is_plain):
            continue
        lengths = (len(ast.unparse(line_of[id(each)]).partition("\n")[0]) for each in others)
        if max(lengths) + len(ast.unparse(node.value)) - len(target.id) <= LONGEST_LINE:
            uses: dict[int, Rewrite] = {identity(each): partial(_copy_of, node.value) for each in others}
            yield Step(("variable", identity(node)), {**uses, identity(node): lambda _: None})


def _copy_of(value: ast.expr, _: ast.AST) -> ast.expr:
    return _parsed(ast.unparse(value))


def literal_values(script: Script, values: Mapping[int, tuple[str, list[str]]]) -> Iterator[Step]:
    """`values` gives, for an assignment, the import that its literals need and the literals to try."""
    for number, (needs, literals) in values.items():
        node = script.nodes.get(number)
        for literal in literals if isinstance(node, ast.Assign) else ():
            yield Step(
                ("literal", number, literal),
                {number: partial(_literal, literal, "" if needs in script.code.splitlines() else needs)},
            )


def _literal(literal: str, needs: str, node: ast.Assign) -> list[ast.stmt]:
    node.value = _parsed(literal)
    return [*ast.parse(needs).body, node]

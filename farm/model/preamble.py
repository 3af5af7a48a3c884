"""The first statements of a script, which a parent process can run once for many forked runs."""

import ast
import sys
from functools import lru_cache
from itertools import takewhile

from farm.model.source import is_docstring, source_of


@lru_cache(maxsize=64)
def preamble_of(code: str, own_modules: frozenset[str]) -> str | None:
    """Its leading imports, with the variables that it sets for them. None if no package is among them.

    The script runs them again, so each must do nothing new the second time.
    """

    def can_be_repeated(statement: ast.stmt) -> bool:
        if modules := _modules(statement):
            return own_modules.isdisjoint(modules)
        match statement:
            case ast.Assign(targets=[ast.Subscript(value=owner, slice=ast.Constant())], value=ast.Constant()):
                return ast.unparse(owner) == "os.environ"
            case ast.Expr(value=ast.Call(func=function, args=[ast.Constant(), ast.Constant()])):
                return ast.unparse(function) == "os.environ.setdefault"
        return is_docstring(statement)

    leading = list(takewhile(can_be_repeated, source_of(code).tree.body))
    while leading and sys.stdlib_module_names.issuperset(_modules(leading[-1])):
        leading.pop()
    return "\n".join(ast.unparse(each) for each in leading if not is_docstring(each)) or None


def _modules(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Import(names=names):
            return [each.name.partition(".")[0] for each in names]
        case ast.ImportFrom(module=str(module), level=0):
            return [module.partition(".")[0]]
    return []

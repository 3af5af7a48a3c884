"""The Python files of one side, and which file of the other side each of them is."""

import ast
import copy
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import TypeVar

from farm.explain.units import Module
from farm.model.source import IMPORTS

_Node = TypeVar("_Node", bound=ast.AST)
_DEFINED = re.compile(rb"\n[ \t]*(?:def|class) (\w+)")
_SAME_FILE, _MOVED_FILE = (
    0.5,
    0.3,
)  # the least share of definitions that two versions of a file have in common
_MOST_RENAMED = 400  # with more new files than this, only those of the same name are compared


class Tree:
    def __init__(
        self,
        packages: Mapping[str, str],
        read: Callable[[str], bytes],
        folders: Iterable[tuple[str, str]] = (),
    ) -> None:
        """`packages` gives the distribution of each path. `folders` is as in `Subject`."""
        self.packages, self._folders = packages, dict(folders)
        self.read, self.read_once = cache(read), read
        self.module = cache(lambda path: Module(self.read(path)))
        self.defined = cache(lambda path: set(_DEFINED.findall(b"\n" + self.read(path))))

    def __contains__(self, path: object) -> bool:
        return path in self.packages

    @cached_property
    def python_files(self) -> list[str]:
        return sorted(path for path in self.packages if path.endswith(".py"))

    @cached_property
    def by_ending(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.python_files:
            found.setdefault(_ending(path), []).append(path)
        return found

    @cached_property
    def by_name(self) -> dict[str, str]:
        """The path of each module."""
        return {self.name_of(path): path for path in self.python_files}

    def name_of(self, path: str) -> str:
        top, *rest = path.removesuffix(".py").removesuffix("/__init__").split("/")
        return ".".join([self._folders.get(top, top), *rest])

    def source_of(self, node: ast.ImportFrom, path: str) -> str:
        """The full name of the module that a statement in `path` imports from."""
        if not node.level:
            return node.module or ""
        package = [*self.name_of(path).split("."), *([""] if path.endswith("/__init__.py") else [])]
        return ".".join(filter(None, [*package[: -node.level], node.module]))


def _ending(path: str) -> str:
    return "/".join(path.split("/")[-2 if path.endswith("/__init__.py") else -1 :])


class Crossing:
    """From the files and the imports of `source` to those of `target`. Releases move and rename files."""

    def __init__(self, source: Tree, target: Tree) -> None:
        self.source, self.target = source, target
        self.path = cache(self._path)

    def _path(self, path: str) -> str | None:
        source, target = self.source, self.target
        if path in target and (not source.defined(path) or self._likeness(path, path) >= _SAME_FILE):
            return path
        namesakes = target.by_ending.get(_ending(path), [])
        if not source.defined(path):
            close = [each for each in namesakes if _parts_in_common(path, each) >= path.count("/")]
            return max(close, key=lambda each: _parts_in_common(path, each), default=None)
        return self._best(path, namesakes, _MOVED_FILE) or (
            path if path in target else self._best(path, self._new_files, _SAME_FILE)
        )

    @cached_property
    def _new_files(self) -> list[str]:
        new = [path for path in self.target.python_files if path not in self.source]
        return new if len(new) <= _MOST_RENAMED else []

    def _best(self, path: str, others: list[str], least: float) -> str | None:
        best = max(
            others, key=lambda each: (self._likeness(path, each), _parts_in_common(path, each)), default=None
        )
        return best if best and self._likeness(path, best) >= least else None

    def _likeness(self, path: str, other: str) -> float:
        ours, theirs = self.source.defined(path), self.target.defined(other)
        return 2 * len(ours & theirs) / (len(ours) + len(theirs))

    def module_name(self, name: str) -> str:
        path = self.source.by_name.get(name)
        other = path and self.path(path)
        return self.target.name_of(other) if other else name

    def translated(self, node: _Node, path: str) -> _Node:
        """A copy of a node in `path`, whose imports name the target's modules in full."""
        return with_full_imports(node, path, self.source, self.module_name)


def _parts_in_common(one: str, other: str) -> int:
    return len(set(one.split("/")) & set(other.split("/")))


def with_full_imports(node: _Node, path: str, tree: Tree, rename: Callable[[str], str] = str) -> _Node:
    if not any(isinstance(each, IMPORTS) for each in ast.walk(node)):
        return node

    class Rewriter(ast.NodeTransformer):
        def visit_Import(self, node: ast.Import) -> ast.AST:
            names = [
                ast.alias(rename(each.name), each.asname) if each.asname else each for each in node.names
            ]
            return ast.copy_location(ast.Import(names), node)

        def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | list[ast.stmt]:
            source, singles = tree.source_of(node, path), list[ast.stmt]()
            for each in node.names:
                module, name, full = rename(source), each.name, f"{source}.{each.name}"
                if full in tree.by_name and "." in rename(full):
                    module, _, name = rename(full).rpartition(".")
                bound = each.asname or each.name
                single = ast.ImportFrom(module, [ast.alias(name, None if bound == name else bound)], 0)
                singles.append(ast.copy_location(single, node))
            return singles if len(singles) > 1 else singles[0]

    rewritten: _Node = Rewriter().visit(copy.deepcopy(node))
    return rewritten

"""The Python files of one side, and which file of the other side each of them is."""

import ast
import copy
import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import TypeVar

from farm.explain.units import Module
from farm.model.source import IMPORTS
from farm.subjects import SUBJECTS

_Code = TypeVar("_Code", ast.stmt, ast.Module)
_OTHER_NAMES = dict(pair for subject in SUBJECTS.values() for pair in subject.folders)
_DEFINED = re.compile(rb"\n[ \t]*(?:def|class) (\w+)")
# The least share of their definitions that two versions of a file have in common.
_SAME_FILE, _MOVED_FILE = 0.5, 0.3
_MOST_RENAMED = 400  # with more new files than this, only those of the same name are compared


class Codebase:
    def __init__(self, packages: Mapping[str, str], read: Callable[[str], bytes]) -> None:
        """`packages` gives the distribution of each path."""
        self.packages = packages
        self.python_files = sorted(path for path in packages if path.endswith(".py"))
        self.read, self.read_once = cache(read), read
        self.module = cache(lambda path: Module(self.read(path)))
        self.defined = cache(lambda path: set(_DEFINED.findall(b"\n" + self.read(path))))

    def __contains__(self, path: object) -> bool:
        return path in self.packages

    @cached_property
    def by_ending(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.python_files:
            found.setdefault(_ending(path), []).append(path)
        return found

    @cached_property
    def by_name(self) -> dict[str, str]:
        """The path of each module."""
        return {module_name(path): path for path in self.python_files}


def public_path(path: str) -> str:
    """With the name by which its top folder is imported, such as `tensorflow` for `tensorflow_core`."""
    top, slash, rest = path.partition("/")
    return _OTHER_NAMES.get(top, top) + slash + rest


def module_name(path: str) -> str:
    return public_path(path.removesuffix(".py").removesuffix("/__init__")).replace("/", ".")


def imported_from(node: ast.ImportFrom, path: str) -> str:
    """The full name of the module that a statement in `path` imports from."""
    if not node.level:
        return node.module or ""
    parts = public_path(path).split("/")[: -node.level]
    return ".".join(filter(None, [*parts, node.module]))


def _ending(path: str) -> str:
    return "/".join(path.split("/")[-2 if path.endswith("/__init__.py") else -1 :])


class Crossing:
    """From the files and the imports of `source` to those of `target`. Releases move and rename files."""

    def __init__(self, source: Codebase, target: Codebase) -> None:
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
        if moved := self._best(path, namesakes, _MOVED_FILE):
            return moved
        return path if path in target else self._best(path, self._new_files, _SAME_FILE)

    @cached_property
    def _new_files(self) -> list[str]:
        new = [path for path in self.target.python_files if path not in self.source]
        return new if len(new) <= _MOST_RENAMED else []

    def _best(self, path: str, others: list[str], least: float) -> str | None:
        alike = (each for each in others if self._likeness(path, each) >= least)
        return max(
            alike, key=lambda each: (self._likeness(path, each), _parts_in_common(path, each)), default=None
        )

    def _likeness(self, path: str, other: str) -> float:
        ours, theirs = self.source.defined(path), self.target.defined(other)
        return 2 * len(ours & theirs) / (len(ours) + len(theirs))

    def _renamed(self, name: str) -> str:
        path = self.source.by_name.get(name)
        other = path and self.path(path)
        return module_name(other) if other else name

    def translated(self, node: _Code, path: str) -> _Code:
        """A copy of a node in `path`, whose imports name the target's modules in full."""
        return with_full_imports(node, path, self.source, self._renamed)


def _parts_in_common(one: str, other: str) -> int:
    return len(set(one.split("/")) & set(other.split("/")))


def with_full_imports(node: _Code, path: str, tree: Codebase, rename: Callable[[str], str] = str) -> _Code:
    if not any(isinstance(each, IMPORTS) for each in ast.walk(node)):
        return node

    class Rewriter(ast.NodeTransformer):
        def visit_Import(self, node: ast.Import) -> ast.AST:
            for each in node.names:
                if each.asname:
                    each.name = rename(each.name)
            return node

        def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | list[ast.stmt]:
            source, singles = imported_from(node, path), list[ast.stmt]()
            for each in node.names:
                module, name, full = rename(source), each.name, f"{source}.{each.name}"
                if full in tree.by_name and "." in rename(full):
                    module, _, name = rename(full).rpartition(".")
                bound = each.asname or each.name
                single = ast.ImportFrom(module, [ast.alias(name, None if bound == name else bound)], 0)
                singles.append(ast.copy_location(single, node))
            return singles if len(singles) > 1 else singles[0]

    rewritten: _Code = Rewriter().visit(copy.deepcopy(node))
    return rewritten

"""Where a scenario's benchmarks are, and which functions and methods of a script are benchmarks.

A reproducer may have a callback with such a name. If farm took it for a benchmark, it would not run as the
main program, and its failure would be lost. So the name alone is never enough.
"""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from farm.model import source
from farm.model.source import FUNCTIONS, called_name, find_all, last_name, names_in

# py-cpuinfo had no wheel before 9.0.0, so an older day would give a plugin that no longer works with pytest.
PYTEST_PLUGIN = ("pytest-benchmark>=3.2.3", "py-cpuinfo==9.0.0")
WARMUP = ".warmup"  # after the name of a time_ function: the time of its first call
_NAME = r"(?:(?:time|timeraw|mem|peakmem|track)_\w+|(?:Time|Timeraw|Mem|PeakMem|Track)[A-Z_]\w+)"
ASV_DEFINITION = re.compile(rf"^[ \t]*def\s+({_NAME})\s*\(|\.benchmark_name\s*=", re.MULTILINE)
PYTEST_DEFINITION = re.compile(
    r"""\bdef\s+\w+\s*\((?:[^()]*,)?\s*benchmark(?:_weave)?\s*[,:)]|getfixturevalue\(\s*["']benchmark["']"""
)
_HOOKS = ("setup", "teardown", "setup_cache")
_PARAMETERS = ("params", "setup_cache", "parameterize")  # what can give a benchmark its arguments
_TIMERS = ("timeit", "repeat", "Timer")  # of the timeit module
_COMPILERS = ("function", "jit", "compile", "no_grad", "inference_mode")  # decorators that register nothing
_MARKS = ("parameterize", "skip_for_params", "skip_params_if", "skip_benchmark", "skip_benchmark_if")
_HARMLESS_CALLS = ("sys", "time", "statistics", *_TIMERS)  # in a main block, beside the built-in ones
_DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class BenchSuite:
    """Benchmarks that are found when they are imported."""

    form: Literal["asv", "pytest"]
    root: str = ""  # for asv: their folder, from that of the project
    package: str = ""  # the name under which that folder is imported. Empty for a script
    modules: tuple[str, ...] = ()  # dotted names below `root`, or pytest's files. Empty: all
    arguments: tuple[str, ...] = ()  # for pytest
    sizes_objects: bool = False  # whether it has a mem_ benchmark
    requirements: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # files with benchmarks that cannot run together with these


@dataclass(frozen=True)
class BenchChoice:
    pattern: str = ""  # from --bench
    modules: tuple[str, ...] | None = None  # only these are imported
    only: tuple[str, ...] | None = None  # these are measured. Empty: all are listed, and none is measured
    effort: float = 1  # the share of asv's own time for warming up and for measuring
    hash_seed: int | None = None  # the same in all the runs of one round, since it changes some times
    turns: int = 8  # how often a run with time to spare measures each one. It takes their median


def only_has_pytest_benchmarks(code: str) -> bool:
    """Whether the script has tests, and each of them takes pytest-benchmark's fixture."""
    if not PYTEST_DEFINITION.search(code) or benchmark_functions(code, ""):
        return False
    functions = find_all(ast.FunctionDef, *(source.parse(code) or ()))
    tests = [each for each in functions if each.name.startswith("test")]
    return bool(tests) and all("benchmark" in (one.arg for one in each.args.args) for each in tests)


@lru_cache(maxsize=64)
def benchmark_functions(code: str, metric: str | None) -> tuple[str, ...]:
    """`metric` is None unless a header or a flag asks for a measurement. It is "" if none is named."""
    written = ASV_DEFINITION.findall(code)
    if not written:
        return ()
    named = re.split(r"[.(]", metric or "")[0]
    if (statements := source.parse(code)) is None:  # it may be for a newer Python
        return (named,) if named and named in written else ()
    script = _BenchmarkScript(statements)
    if named in script.candidates:
        helpers = script.used_outside_main - {named}
    elif metric is not None or script.only_defines():
        helpers = script.used_outside_main | script.used_in_main
    else:
        return ()
    return tuple(each for name, own in script.candidates.items() if name not in helpers for each in own)


class _BenchmarkScript:
    def __init__(self, statements: list[ast.stmt]) -> None:
        self._main: list[ast.stmt] = []
        self._rest: list[ast.stmt] = []
        for each in statements:
            if source.is_main_block(each):
                self._main += [*each.body, *each.orelse]
            else:
                self._rest.append(each)
        self._defined = {each.name: each for each in self._rest if isinstance(each, _DEFINITIONS)}
        attributes = (node.attr for node in find_all(ast.Attribute, *self._rest))
        self._has_parameters = not {*names_in(*self._rest), *attributes, *self._defined}.isdisjoint(
            _PARAMETERS
        )
        self.candidates: dict[str, list[str]] = {}  # each function or class, and its benchmarks
        for name, each in self._defined.items():
            if benchmarks := self._benchmarks_of(each):
                self.candidates[name] = benchmarks
        self.used_in_main = set(_uses(self._main))
        self.used_outside_main = set(_uses(self._rest))

    def _benchmarks_of(self, definition: ast.stmt) -> list[str]:
        if isinstance(definition, ast.FunctionDef):
            return [definition.name] if self._has_the_form(definition, 0) else []
        if not isinstance(definition, ast.ClassDef) or definition.name.startswith("_"):
            return []
        return [f"{definition.name}.{name}" for name in dict.fromkeys(self._methods(definition))]

    def _methods(self, owner: ast.ClassDef) -> Iterator[str]:
        for base in (self._defined.get(last_name(each)) for each in owner.bases):
            if isinstance(base, ast.ClassDef) and base.lineno < owner.lineno:
                yield from self._methods(base)
        functions = [each for each in owner.body if isinstance(each, ast.FunctionDef)]
        has_cache = any(each.name == "setup_cache" for each in functions)
        is_inherited = bool(owner.bases) and any(each.name == "setup" for each in functions)
        yield from (each.name for each in functions if self._has_the_form(each, 1, has_cache or is_inherited))

    def _has_the_form(
        self, function: ast.FunctionDef, own_arguments: int, may_take_more: bool = False
    ) -> bool:
        needed = len(function.args.args) - len(function.args.defaults)
        can_be_called = needed <= own_arguments or may_take_more or self._has_parameters
        return can_be_called and bool(re.fullmatch(_NAME, function.name))

    def only_defines(self) -> bool:
        """Whether the script is its benchmark functions and what they need, with nothing else to run."""
        used = self.used_in_main | self.used_outside_main
        free = [self._defined[name] for name in self.candidates if name not in used]
        if not free or any(map(_is_test, self._defined.values())):
            return False
        hooks = [self._defined[name] for name in _HOOKS if name in self._defined]
        work = self._reached([*free, *hooks])
        names = (node for node in _walk_top_level(self._rest) if isinstance(node, ast.Name))
        data = set(names_in(*work)) & {name.id for name in names if isinstance(name.ctx, ast.Store)}
        if self._main and not self._main_can_be_skipped(free, work):
            return False
        builders = {name for name, each in self._defined.items() if find_all(ast.Global, each)}
        # Before the last function, a benchmark may do anything to build its data.
        after = self._rest[self._rest.index(free[-1]) + 1 :]
        stops = any(isinstance(each, ast.Raise) for each in self._rest)
        return not stops and _only_builds(after, data | builders)

    def _main_can_be_skipped(self, free: list[_Definition], work: list[ast.stmt]) -> bool:
        """A benchmark's main block is never run, so it may only print, time, and repeat their `work`."""
        reached = self._reached(self._main)
        decorators = (each for function in free for each in function.decorator_list)
        if any((called_name(each) or last_name(each)) not in (*_COMPILERS, *_MARKS) for each in decorators):
            return False  # a decorator may hand the function to what the main block runs
        if find_all(ast.Assert, *reached):
            return False
        called = {call.func for call in find_all(ast.Call, *self._rest)}
        passed_on = _uses(self._rest, called)
        if not self.candidates.keys().isdisjoint([*_uses(self._main), *passed_on]):
            return False
        own = [statement for statement in reached if statement not in work]
        if any(_first_name(node.exc or node) != "SystemExit" for node in find_all(ast.Raise, *own)):
            return False
        repeated = {ast.unparse(call.func) for call in find_all(ast.Call, *work)}
        calls = (call for call in find_all(ast.Call, *own) if ast.unparse(call.func) not in repeated)
        return all(_first_name(call) in (*_HARMLESS_CALLS, *self._defined, *dir(builtins)) for call in calls)

    def _reached(self, start: Iterable[ast.stmt]) -> list[ast.stmt]:
        """These statements, and the script's own helpers that they lead to."""
        found, unseen = list(start), dict(self._defined)
        for statement in found:
            found += [unseen.pop(name) for name in names_in(statement) if name in unseen]
        return found


def _walk_top_level(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    waiting = list(statements)
    while waiting:
        if not isinstance(node := waiting.pop(), _DEFINITIONS):
            yield node
            waiting += ast.iter_child_nodes(node)


def _uses(statements: Iterable[ast.stmt], ignored: Iterable[ast.AST] = ()) -> Iterator[str]:
    """The names that are called or passed on. Timing a function, or giving it a `setup`, is neither."""
    harmless = set(ignored)
    for node in find_all(ast.AST, *statements):  # a node comes before its children
        match node:
            case ast.ClassDef(bases=bases):
                harmless.update(bases)
            case ast.Attribute(value=ast.Name() as name, attr=attribute, ctx=context):
                if isinstance(context, ast.Store) or attribute in (
                    *_HOOKS,
                    "params",
                    "param_names",
                    "__name__",
                    "__doc__",
                ):
                    harmless.add(name)
            case ast.Call(args=arguments, keywords=keywords) if called_name(node) in _TIMERS:
                harmless.update(arguments, (keyword.value for keyword in keywords))
            case ast.For(iter=ast.Tuple(elts=names) | ast.List(elts=names), body=body):
                if len(names) > 1 and _times_or_prints(body):
                    harmless.update(names)
            case ast.Subscript(value=ast.Call(), slice=ast.Constant(value=str(text))):  # globals()["name"]
                yield text
            case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=str(text)), *_]):
                yield text
            case ast.Name(id=text, ctx=ast.Load()) if node not in harmless:
                yield text


def _times_or_prints(body: list[ast.stmt]) -> bool:
    return any(called_name(call) in (*_TIMERS, "print") for call in find_all(ast.Call, *body))


def _only_builds(statements: list[ast.stmt], builders: set[str]) -> bool:
    """Assignments build data, and so does a call such as `model.compile()` that starts with a builder."""
    for node in _walk_top_level(statements):
        if isinstance(node, ast.Assert | ast.Raise):
            return False
        if isinstance(node, ast.Expr) and not source.is_docstring(node) and _first_name(node) not in builders:
            return False
    return True


def _is_test(definition: _Definition) -> bool:
    if isinstance(definition, ast.ClassDef):
        return any(last_name(base).endswith("TestCase") for base in definition.bases)
    return definition.name.startswith("test") and bool(find_all(ast.Assert, definition))


def _first_name(node: ast.AST) -> str:
    """`model`, for `model.layers[0].build()`."""
    while isinstance(node, ast.Expr | ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""

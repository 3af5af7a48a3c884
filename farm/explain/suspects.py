"""Which changes can be the cause, the likeliest first. The order only saves runs: it proves nothing."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property

from farm.explain.branches import branches_of, deciding_attributes, stored_attributes
from farm.explain.changes import OTHER, SIDES, Change, Comparison, Side
from farm.explain.trace import Trace
from farm.explain.units import Unit
from farm.model.source import FUNCTIONS, find_all, last_name, source_of

MOST_FILES = 300  # with more changed files than this, only the code that ran is searched
_LIKELY = 3  # the least score of a change that is tried before the others
_WORD = re.compile(r"[^\W\d]\w{2,}")
_QUOTED = re.compile(r"['\"`](\w{3,})['\"`]")


class Suspects:
    def __init__(self, comparison: Comparison, traces: dict[Side, Trace], script: str, symptom: str) -> None:
        self._comparison, self._traces = comparison, traces
        tree = source_of(script).tree
        self._script_attributes = {each.attr for each in find_all(ast.Attribute, tree)}
        self._script_attributes |= {
            each.name for node in find_all(ast.ImportFrom, tree) for each in node.names
        }
        self._script_words, self._script_members = _words(tree), _members(tree)
        self._symptom_words = set(_WORD.findall(symptom))
        self._quoted = set(_QUOTED.findall(symptom))
        self.score, self._deciding = cache(self._score), cache(self._deciding_in)

    def likely(self) -> list[Change]:
        return [change for change in self.near() if self.score(change) >= _LIKELY]

    def near(self) -> list[Change]:
        """The functions that ran, the statements in their files, and the names that the script uses."""
        return self._near

    def everything(self, packages: Collection[str]) -> list[Change] | None:
        """Every change in a module of these packages that was imported. None if there are too many."""
        pairs = [
            pair for pair in self._imported if self._comparison.trees["bad"].packages[pair[1]] in packages
        ]
        if len(pairs) > MOST_FILES:
            return None
        return self._ranked(
            [*(change for pair in pairs for change in self._comparison.changes_in(*pair)), *self._near]
        )

    def unreadable(self, packages: Collection[str], *, only_used: bool) -> list[str]:
        """The changed files that ran and that farm's Python cannot parse."""
        trees = self._comparison.trees
        return [
            bad
            for good, bad in (self._used if only_used else self._imported)
            if trees["bad"].packages[bad] in packages
            and not (trees["good"].module(good).is_readable and trees["bad"].module(bad).is_readable)
        ]

    @cached_property
    def methods(self) -> list[Change]:
        return [each for each in self._near if len(each.units) == 1 and each.unit.scope and self._ran(each)]

    def is_in_the_failure(self, change: Change) -> bool:
        return any(
            self._traces[side].failed_in(change.path(side), unit) for side, unit in change.units.items()
        )

    def is_named_by_the_script(self, change: Change) -> bool:
        return not self._script_attributes.isdisjoint({change.unit.short_name, *change.unit.binds})

    def names_package(self, package: str) -> bool:
        return package.replace("-", "_") in self._script_words

    def related(self, change: Change, others: Collection[Change]) -> Iterator[frozenset[Change]]:
        """Ever larger sets with which a change may run, if it cannot run alone."""
        words, scope = self._changed_words(change), change.unit.scope or change.name
        callers = {
            each
            for each in others
            if words & _names(each.unit) or self._changed_words(each) & _names(change.unit)
        }
        whole_file = self._comparison.changes_in(change.good, change.bad)
        members = {each for each in whole_file if scope in (each.unit.scope, each.name)}
        for group in (callers, callers | members, callers | {*whole_file}):
            yield frozenset({change, *group})

    def rebased_classes(self, changes: Iterable[Change]) -> list[frozenset[Change]]:
        """Each class that the script names and that has other base classes now, with its changed members.

        Such members fit only their own side's base classes, so they cannot be tried one by one.
        """
        found = []
        for change in changes:
            if change.is_header and change.unit.kind == "class" and change.name in self._script_words:
                good, bad = (
                    [*map(last_name, node.bases)]
                    for side in SIDES
                    for node in change.units[side].nodes[:1]
                    if isinstance(node, ast.ClassDef)
                )
                members = [
                    each
                    for each in self._comparison.changes_in(change.good, change.bad)
                    if each.unit.scope == change.name
                ]
                if {*good} - {"object"} != {*bad} - {"object"} and any(map(self._ran, members)):
                    found.append(frozenset({change, *members}))
        return found

    # Finding them

    def _pairs(self, paths: dict[Side, Iterable[str]]) -> list[tuple[str, str]]:
        found = (self._comparison.pair(side, path) for side in SIDES for path in paths[side])
        return sorted(set(filter(None, found)))

    @cached_property
    def _imported(self) -> list[tuple[str, str]]:
        return self._pairs({side: self._traces[side].imported for side in SIDES})

    @cached_property
    def _used(self) -> list[tuple[str, str]]:
        return self._pairs({side: self._traces[side].used_files for side in SIDES})

    @cached_property
    def _near(self) -> list[Change]:
        def is_near(change: Change) -> bool:
            return change.unit.kind != "function" or self._ran(change) or self.is_named_by_the_script(change)

        changes_in = self._comparison.wanted_changes_in
        found = [change for pair in self._used for change in changes_in(*pair, is_near)]
        named = self._pairs({side: filter(self._may_export, self._traces[side].imported) for side in SIDES})
        for pair in filter(self._changes_a_name_of_the_script, named):
            found += changes_in(*pair, self.is_named_by_the_script)
        return self._ranked(self._with_moves(found))

    def _may_export(self, path: str) -> bool:
        return (
            path.endswith("/__init__.py") or path.rpartition("/")[2].removesuffix(".py") in self._script_words
        )

    def _changes_a_name_of_the_script(self, pair: tuple[str, str]) -> bool:
        """By the text alone, because parsing every imported file would take longer than the runs."""
        good, bad = (
            set(self._comparison.trees[side].read(path).splitlines())
            for side, path in zip(SIDES, pair, strict=True)
        )
        return not self._script_attributes.isdisjoint(
            _WORD.findall(b" ".join(good ^ bad).decode(errors="replace"))
        )

    def _with_moves(self, changes: list[Change]) -> list[Change]:
        """A function that ran in one file on one side, and in another on the other, is one change."""
        ran = {side: self._only_on(side) for side in SIDES}
        moved = [
            Change(
                name, good[0][0], ran["bad"][name][0][0], {"good": good[0][1], "bad": ran["bad"][name][0][1]}
            )
            for name, good in ran["good"].items()
            if len(good) == 1 and len(ran["bad"].get(name, ())) == 1
        ]
        halves = {(each.name, side, each.path(side)) for each in moved for side in SIDES}
        rest = [
            each
            for each in changes
            if not any((each.name, side, each.path(side)) in halves for side in each.units)
        ]
        return [*rest, *filter(self._comparison.differs, moved)]

    def _only_on(self, side: Side) -> dict[str, list[tuple[str, Unit]]]:
        """The functions that ran on this side, and that the same file does not define on the other."""
        comparison, trace, found = self._comparison, self._traces[side], dict[str, list[tuple[str, Unit]]]()
        for path in sorted(
            path for path in trace.used_files if path in comparison.trees[side] and path.endswith(".py")
        ):
            other = comparison.leaving[side].path(path)
            if other and not comparison.pair(side, path):
                continue
            twins = comparison.trees[OTHER[side]].module(other).units if other else {}
            for name, unit in comparison.trees[side].module(path).units.items():
                is_gone = name not in twins or twins[name].kind == "import"
                if unit.kind == "function" and is_gone and trace.depth(path, unit) is not None:
                    found.setdefault(name, []).append((path, unit))
        return found

    # Ranking them

    def _ranked(self, changes: Iterable[Change]) -> list[Change]:
        useful = filter(self._can_matter_alone, dict.fromkeys(changes))
        return sorted(useful, key=lambda change: (-self.score(change), change.bad, change.name))

    def _can_matter_alone(self, change: Change) -> bool:
        """A plain definition that only the bad side has is unused once its users are swapped."""
        unit = change.unit
        if list(change.units) != ["bad"] or unit.scope or self.is_named_by_the_script(change):
            return True
        if unit.kind == "import":  # it may be there for what importing it does
            text = self._comparison.trees["bad"].read(change.bad)
            return all(text.count(name.encode()) == 1 for name in unit.binds) and not self._may_export(
                change.bad
            )
        is_plain = all(
            isinstance(node, ast.Assign | ast.AnnAssign) or getattr(node, "decorator_list", None) == []
            for node in unit.nodes
        )
        return not (unit.binds and is_plain) or unit.name.startswith("__")

    def _ran(self, change: Change) -> bool:
        return bool(self._depths(change))

    def _depths(self, change: Change) -> list[float]:
        found = (self._traces[side].depth(change.path(side), unit) for side, unit in change.units.items())
        return [depth for depth in found if depth is not None]

    def _changed_words(self, change: Change) -> set[str]:
        statements = self._comparison.changed_statements(change)
        good, bad = (_words(*statements[side]) for side in SIDES)
        return good | bad

    def _score(self, change: Change) -> float:
        unit, named = change.unit, self.is_named_by_the_script(change)
        on_the_way = len({*re.split(r"[/.]", change.bad), unit.scope} & self._script_words)
        in_symptom = unit.short_name in self._symptom_words
        if unit.kind != "function" or not self._ran(change):
            by_name = (
                1 + in_symptom + 0.5 * on_the_way + 8 * self._is_what_the_script_imports(change)
            ) * named
            by_use = 4 * self.is_in_the_failure(change) + 3 * self._is_read(change)
            by_use += 7 * (unit.kind == "statement" and self._adds_or_drops_a_quoted_name(change))
            return by_name + by_use + 0.5 * (unit.kind != "import")
        if (
            len(change.units) == 1
        ):  # it matters alone only if it overrides a method, or if it is the missing name
            return 3 * bool(unit.scope or named) + 4 * in_symptom
        executed = self._executed(change)
        words = {side: _words(*executed[side]) for side in SIDES}
        different = words["good"] ^ words["bad"]
        score = 4.0 if any(executed.values()) else -2.0
        score += 2 * self.is_in_the_failure(change) + 2 * named + 0.5 * on_the_way
        score += 3 * (unit.scope in self._script_words)  # a method of a class that the script names
        score += 2 * bool(different & self._called_on_one_side) + min(
            3, 1.5 * len(different & self._symptom_words)
        )
        score += bool(different & self._script_words) + 6 * self._share_of_the_slowdown(change)
        stored = stored_attributes([*executed["good"], *executed["bad"]])
        score += 8 * bool(stored and stored & self._deciding(change.good, change.bad))
        return score - min(1.0, 0.1 * min(self._depths(change)))

    def _deciding_in(self, *paths: str) -> set[str]:
        """The attributes on which the two runs branched apart, in one pair of files."""
        good, bad = (
            branches_of(
                self._comparison.trees[side].module(path).units.values(), self._traces[side].lines[path]
            )
            for side, path in zip(SIDES, paths, strict=True)
        )
        return deciding_attributes(good, bad)

    def _adds_or_drops_a_quoted_name(self, change: Change) -> bool:
        """True if the error is about 'reshape', and only one side has `setattr(array, "reshape", ...)`."""
        good, bad = (_words(*change.units[side].nodes) if side in change.units else set() for side in SIDES)
        return not self._quoted.isdisjoint(good ^ bad)

    def _is_what_the_script_imports(self, change: Change) -> bool:
        """True of `Adam` in `keras/optimizers/__init__.py`, if the script says `optimizers.Adam`."""
        module = self._comparison.trees["bad"].name_of(change.bad).rpartition(".")[2]
        return not change.is_header and any(
            (module, name) in self._script_members for name in change.unit.binds
        )

    def _executed(self, change: Change) -> dict[Side, list[ast.AST]]:
        """The changed statements that ran. A new annotation of a function does not count."""
        found = {}
        statements = self._comparison.changed_statements(change)
        for side in SIDES:
            lines = self._traces[side].lines[change.path(side)] | self._traces[side].stack[change.path(side)]
            signatures = {_signature(each) for each in statements[OTHER[side]] if isinstance(each, FUNCTIONS)}
            found[side] = [
                each
                for each in statements[side]
                if (
                    _signature(each) not in signatures
                    if isinstance(each, FUNCTIONS)
                    else not lines.isdisjoint(_lines(each))
                )
            ]
        return found

    def _is_read(self, change: Change) -> bool:
        """Whether a function that ran in its file uses a value that both sides define."""
        if len(change.units) < 2 or change.unit.kind == "import":
            return change.unit.scope != "" and any(
                change.unit.short_name in self._words_that_ran(side, change.path(side)) for side in SIDES
            )
        return any(
            not _names(change.unit).isdisjoint(self._words_that_ran(side, change.path(side)))
            or (change.is_header and self._ran(change))
            for side in SIDES
        )

    def _words_that_ran(self, side: Side, path: str) -> set[str]:
        text = self._comparison.trees[side].module(path).lines
        return {
            word
            for line in self._traces[side].lines[path]
            for word in re.findall(r"\w+", "".join(text[line - 1 : line]))
        }

    @cached_property
    def _called_on_one_side(self) -> set[str]:
        def called(side: Side) -> set[str]:
            tree, names = self._comparison.trees[side], set[str]()
            for path, lines in self._traces[side].calls.items():
                text = tree.read(path).splitlines() if path in tree else []
                heads = (re.search(rb"def (\w+)", b" ".join(text[line - 1 : line + 12])) for line in lines)
                names |= {head[1].decode() for head in heads if head}
            return names

        return called("good") ^ called("bad")

    def _share_of_the_slowdown(self, change: Change) -> float:
        good, bad = (self._traces[side].seconds_in(change.path(side), change.units[side]) for side in SIDES)
        return max(0.0, bad - 2 * good) / max(self._longest_call, 1.0)

    @cached_property
    def _longest_call(self) -> float:
        return max(
            (each for lines in self._traces["bad"].seconds.values() for each in lines.values()), default=0
        )


def _members(script: ast.Module) -> set[tuple[str, str]]:
    """Each name that the script takes from a module, after the last part of that module's name.

    `layers` in `keras.layers.Dense` is left out, because it is only the way to another name.
    """
    renamed = {each.asname: each.name.rpartition(".")[2] for each in find_all(ast.alias, script)}
    attributes = find_all(ast.Attribute, script)
    inner = {each.value for each in attributes}
    owners = ((last_name(each.value), each.attr) for each in attributes if each not in inner)
    imports = find_all(ast.ImportFrom, script)
    return {(renamed.get(owner, owner), name) for owner, name in owners} | {
        ((node.module or "").rpartition(".")[2], each.name) for node in imports for each in node.names
    }


def _names(unit: Unit) -> set[str]:
    """How other code refers to it."""
    return (
        {unit.scope.rpartition(".")[2]} if unit.short_name == "__init__" else {unit.short_name, *unit.binds}
    )


def _words(*nodes: ast.AST) -> set[str]:
    words = set()
    for each in (each for node in nodes for each in ast.walk(node)):
        for name in ("id", "attr", "arg", "name", "module", "value"):
            if isinstance(text := getattr(each, name, None), str) and len(text) < 200:
                words |= {*re.findall(r"\w+", text)}
    return words


def _lines(node: ast.AST) -> set[int]:
    return {each.lineno for each in ast.walk(node) if hasattr(each, "lineno")}


def _signature(node: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    values = (*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults))
    return repr(([each.arg for each in find_all(ast.arg, node.args)], [*map(ast.dump, values)]))

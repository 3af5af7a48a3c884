"""Which changes can be the cause, the likeliest first. The order only saves runs: it proves nothing."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property

from farm.explain.changes import OTHER, SIDES, CodeDiff, Delta, Side
from farm.explain.new_time import NewShares
from farm.explain.trace import Trace
from farm.explain.trees import module_name
from farm.explain.units import Unit
from farm.model.source import FUNCTIONS, find_all, last_name, source_of

MOST_FILES = 300  # with more changed files than this, only the code that ran is searched
_LIKELY = 3  # the least score of a change that is tried before the others
_WORD = re.compile(r"[^\W\d]\w{2,}")
_QUOTED = re.compile(r"['\"`](\w{3,})['\"`]")


class Suspects:
    def __init__(
        self, comparison: CodeDiff, traces: dict[Side, Trace], script: str, symptom: str, hot: NewShares
    ) -> None:
        self._hot = hot
        self._comparison, self._trees, self._traces = comparison, comparison.trees, traces
        tree = source_of(script).tree
        imported = (each.name for node in find_all(ast.ImportFrom, tree) for each in node.names)
        self._script_attributes = {*imported, *(each.attr for each in find_all(ast.Attribute, tree))}
        self._script_words, self._script_members = _words(tree), _members(tree)
        self._symptom_words = set(_WORD.findall(symptom))
        self._quoted = set(_QUOTED.findall(symptom))
        self._imported = self._pairs({side: traces[side].imported for side in SIDES})
        self._used = self._pairs({side: traces[side].used_files for side in SIDES})
        self.score, self._deciding = cache(self._score), cache(self._deciding_in)
        self._words_that_ran = cache(self._words_in_lines_that_ran)

    def likely(self) -> list[Delta]:
        return [change for change in self.near if self.score(change) >= _LIKELY]

    def everything(self, packages: Collection[str]) -> list[Delta] | None:
        """Every change in a module of these packages that was imported. None if there are too many."""
        pairs = [pair for pair in self._imported if self._trees["bad"].packages[pair[1]] in packages]
        if len(pairs) > MOST_FILES:
            return None
        changes = [change for pair in pairs for change in self._comparison.changes_in(*pair)]
        return self._ranked([*changes, *self.near])

    def unreadable(self, packages: Collection[str], *, only_used: bool) -> list[str]:
        """The changed files that ran and that farm's Python cannot parse."""
        trees = self._trees
        return [
            bad
            for good, bad in (self._used if only_used else self._imported)
            if trees["bad"].packages[bad] in packages
            and not (trees["good"].module(good).is_readable and trees["bad"].module(bad).is_readable)
        ]

    @cached_property
    def methods(self) -> list[Delta]:
        """The methods that ran, and that only one side has."""
        return [each for each in self.near if len(each.units) == 1 and each.unit.scope and self._ran(each)]

    def is_in_the_failure(self, change: Delta) -> bool:
        units = change.units.items()
        return any(self._traces[side].failed_in(change.path(side), unit) for side, unit in units)

    def is_named_by_the_script(self, change: Delta) -> bool:
        return not self._script_attributes.isdisjoint({change.unit.short_name, *change.unit.binds})

    def names_package(self, package: str) -> bool:
        return package.replace("-", "_") in self._script_words

    def related(self, change: Delta, others: Collection[Delta]) -> Iterator[frozenset[Delta]]:
        """Ever larger sets with which a change may run, if it cannot run alone."""
        words, scope = self._changed_words(change), change.unit.scope or change.name
        names = _names(change.unit)
        callers = {each for each in others if words & _names(each.unit) or names & self._changed_words(each)}
        whole_file = self._comparison.changes_in(change.good, change.bad)
        members = {each for each in whole_file if scope in (each.unit.scope, each.name)}
        for group in (callers, callers | members, callers | {*whole_file}):
            yield frozenset({change, *group})

    def rebased_classes(self, changes: Iterable[Delta]) -> list[frozenset[Delta]]:
        """Each class that the script names and that has other base classes now, with its changed members.

        Such members fit only their own side's base classes, so they cannot be tried one by one.
        """
        found = []
        for change in changes:
            if change.is_header and change.unit.kind == "class" and change.name in self._script_words:
                good, bad = (_bases(change.units[side].nodes[0]) for side in SIDES)
                whole_file = self._comparison.changes_in(change.good, change.bad)
                members = [each for each in whole_file if each.unit.scope == change.name]
                if good != bad and any(map(self._ran, members)):
                    found.append(frozenset({change, *members}))
        return found

    # Finding them

    def _pairs(self, paths: dict[Side, Iterable[str]]) -> list[tuple[str, str]]:
        found = (self._comparison.pair(side, path) for side in SIDES for path in paths[side])
        return sorted(set(filter(None, found)))

    @cached_property
    def near(self) -> list[Delta]:
        """The functions that ran, the statements in their files, and the names that the script uses."""

        def is_near(change: Delta) -> bool:
            return change.unit.kind != "function" or self._ran(change) or self.is_named_by_the_script(change)

        changes_in = self._comparison.wanted_changes_in
        found = [change for pair in self._used for change in changes_in(*pair, is_near)]
        named = self._pairs({side: filter(self._may_export, self._traces[side].imported) for side in SIDES})
        for pair in filter(self._changes_a_name_of_the_script, named):
            found += changes_in(*pair, self.is_named_by_the_script)
        return self._ranked(self._with_moves(found))

    def _may_export(self, path: str) -> bool:
        name = path.rpartition("/")[2].removesuffix(".py")
        return path.endswith("/__init__.py") or name in self._script_words

    def _changes_a_name_of_the_script(self, pair: tuple[str, str]) -> bool:
        """It looks only at the text, because parsing every imported file would take longer than the runs."""
        good, bad = self._trees["good"].read(pair[0]), self._trees["bad"].read(pair[1])
        changed = b" ".join({*good.splitlines()} ^ {*bad.splitlines()}).decode(errors="replace")
        return not self._script_attributes.isdisjoint(_WORD.findall(changed))

    def _with_moves(self, changes: list[Delta]) -> list[Delta]:
        """A function that ran in one file on one side, and in another on the other, is one change."""
        good, bad = (self._only_on(side) for side in SIDES)
        moved = []
        for name in good:
            if len(good[name]) == len(bad.get(name, ())) == 1:
                (good_path, good_unit), (bad_path, bad_unit) = *good[name], *bad[name]
                moved.append(Delta(name, good_path, bad_path, {"good": good_unit, "bad": bad_unit}))
        halves = {unit for each in moved for unit in each.units.values()}
        rest = [each for each in changes if halves.isdisjoint(each.units.values())]
        return [*rest, *filter(self._comparison.differs, moved)]

    def _only_on(self, side: Side) -> dict[str, list[tuple[str, Unit]]]:
        """The functions that ran on this side, and that the same file does not define on the other."""
        tree, trace = self._trees[side], self._traces[side]
        found: dict[str, list[tuple[str, Unit]]] = {}
        for path in sorted(trace.used_files.intersection(tree.python_files)):
            other = self._comparison.leaving[side].path(path)
            if other and not self._comparison.pair(side, path):
                continue
            twins = self._trees[OTHER[side]].module(other).units if other else {}
            for name, unit in tree.module(path).units.items():
                is_gone = name not in twins or twins[name].kind == "import"
                if unit.kind == "function" and is_gone and trace.depth(path, unit) is not None:
                    found.setdefault(name, []).append((path, unit))
        return found

    # Ranking them

    def _ranked(self, changes: Iterable[Delta]) -> list[Delta]:
        useful = filter(self._can_matter_alone, dict.fromkeys(changes))
        return sorted(useful, key=lambda change: (-self.score(change), change.bad, change.name))

    def _can_matter_alone(self, change: Delta) -> bool:
        """A plain definition that only the bad side has is unused once its users are swapped."""
        unit = change.unit
        if list(change.units) != ["bad"] or unit.scope or self.is_named_by_the_script(change):
            return True
        if unit.kind == "import":  # it may be there for what importing it does
            text = self._trees["bad"].read(change.bad)
            is_unused = all(text.count(name.encode()) == 1 for name in unit.binds)
            return is_unused and not self._may_export(change.bad)
        is_plain = all(
            isinstance(node, ast.Assign | ast.AnnAssign) or getattr(node, "decorator_list", None) == []
            for node in unit.nodes
        )
        return not (unit.binds and is_plain) or unit.name.startswith("__")

    def _ran(self, change: Delta) -> bool:
        return bool(self._depths(change))

    def _depths(self, change: Delta) -> list[float]:
        found = (self._traces[side].depth(change.path(side), unit) for side, unit in change.units.items())
        return [depth for depth in found if depth is not None]

    def _changed_words(self, change: Delta) -> set[str]:
        statements = self._comparison.changed_statements(change)
        return _words(*statements["good"], *statements["bad"])

    def _score(self, change: Delta) -> float:
        unit, named = change.unit, self.is_named_by_the_script(change)
        on_the_way = len({*re.split(r"[/.]", change.bad), unit.scope} & self._script_words)
        in_symptom = unit.short_name in self._symptom_words
        if unit.kind != "function" or not self._ran(change):
            score = 0.5 * (unit.kind != "import")
            score += 4 * self.is_in_the_failure(change) + 3 * self._is_read(change)
            score += 7 * (unit.kind == "statement" and self._adds_or_drops_a_quoted_name(change))
            if named:
                score += 1 + in_symptom + 0.5 * on_the_way + 8 * self._is_what_the_script_imports(change)
            return score
        if len(change.units) == 1:  # it matters alone only if it overrides a method, or is the missing name
            return 3 * bool(unit.scope or named) + 4 * in_symptom
        executed = self._executed(change)
        different = _words(*executed["good"]) ^ _words(*executed["bad"])
        score = 4.0 if any(executed.values()) else -2.0
        score += 2 * self.is_in_the_failure(change) + 2 * named + 0.5 * on_the_way
        score += 3 * (unit.scope in self._script_words)  # a method of a class that the script names
        score += 2 * bool(different & self._called_on_one_side)
        score += min(3, 1.5 * len(different & self._symptom_words))
        score += bool(different & self._script_words) + 6 * self._share_of_the_slowdown(change)
        score += 12 * self._hot.get((change.bad, unit.short_name), 0)
        # A changed default shows where the two runs took different branches, far from the change.
        attributes = find_all(ast.Attribute, *executed["good"], *executed["bad"])
        stored = {each.attr for each in attributes if isinstance(each.ctx, ast.Store)}
        score += 8 * bool(stored and stored & self._deciding(change.good, change.bad))
        return score - min(1.0, 0.1 * min(self._depths(change)))

    def _deciding_in(self, good_path: str, bad_path: str) -> set[str]:
        """The attributes on which the two runs branched apart, in one pair of files."""
        good = self._traces["good"].branches(good_path, self._trees["good"].module(good_path).units.values())
        bad = self._traces["bad"].branches(bad_path, self._trees["bad"].module(bad_path).units.values())
        return {key[1] for key in good.keys() & bad.keys() if good[key] != bad[key]}

    def _adds_or_drops_a_quoted_name(self, change: Delta) -> bool:
        """True if the error is about 'reshape', and only one side has `setattr(array, "reshape", ...)`."""
        good, bad = (_words(*(piece.node for piece in change.pieces(side))) for side in SIDES)
        return not self._quoted.isdisjoint(good ^ bad)

    def _is_what_the_script_imports(self, change: Delta) -> bool:
        """True of `Adam` in `keras/optimizers/__init__.py`, if the script says `optimizers.Adam`."""
        module = module_name(change.bad).rpartition(".")[2]
        return not change.is_header and any(
            (module, name) in self._script_members for name in change.unit.binds
        )

    def _executed(self, change: Delta) -> dict[Side, list[ast.AST]]:
        """The changed statements that ran. A new annotation of a function does not count."""
        found: dict[Side, list[ast.AST]] = {"good": [], "bad": []}
        statements = self._comparison.changed_statements(change)
        for side in SIDES:
            lines = self._traces[side].lines[change.path(side)] | self._traces[side].stack[change.path(side)]
            signatures = {_signature(each) for each in statements[OTHER[side]] if isinstance(each, FUNCTIONS)}
            for each in statements[side]:
                if isinstance(each, FUNCTIONS):
                    counts = _signature(each) not in signatures
                else:
                    counts = any(getattr(part, "lineno", None) in lines for part in ast.walk(each))
                found[side] += [each] if counts else []
        return found

    def _is_read(self, change: Delta) -> bool:
        """Whether a function that ran in its file uses a member, or a value that both sides define."""
        unit = change.unit
        words = self._words_that_ran("good", change.good) | self._words_that_ran("bad", change.bad)
        if len(change.units) < 2 or unit.kind == "import":
            return bool(unit.scope) and unit.short_name in words
        return bool(_names(unit) & words) or (change.is_header and self._ran(change))

    def _words_in_lines_that_ran(self, side: Side, path: str) -> set[str]:
        lines = enumerate(self._trees[side].module(path).lines, 1)
        ran = (text for number, text in lines if number in self._traces[side].lines[path])
        return set(re.findall(r"\w+", " ".join(ran)))

    @cached_property
    def _called_on_one_side(self) -> set[str]:
        def called(side: Side) -> set[str]:
            tree, names = self._trees[side], set[str]()
            for path, lines in self._traces[side].calls.items():
                text = tree.read(path).splitlines() if path in tree else []
                heads = (re.search(rb"def (\w+)", b" ".join(text[line - 1 : line + 12])) for line in lines)
                names |= {head[1].decode() for head in heads if head}
            return names

        return called("good") ^ called("bad")

    def _share_of_the_slowdown(self, change: Delta) -> float:
        good, bad = (self._traces[side].seconds_in(change.path(side), change.units[side]) for side in SIDES)
        return max(0.0, bad - 2 * good) / max(self._traces["bad"].longest_call, 1.0)


def _members(script: ast.Module) -> set[tuple[str, str]]:
    """Each name that the script takes from a module, after the last part of that module's name.

    `layers` in `keras.layers.Dense` is left out, because it is only the way to another name.
    """
    renamed = {each.asname: each.name.rpartition(".")[2] for each in find_all(ast.alias, script)}
    attributes = find_all(ast.Attribute, script)
    inner = {each.value for each in attributes}
    owners = ((last_name(each.value), each.attr) for each in attributes if each not in inner)
    members = {(renamed.get(owner, owner), name) for owner, name in owners}
    for node in find_all(ast.ImportFrom, script):
        members |= {((node.module or "").rpartition(".")[2], each.name) for each in node.names}
    return members


def _bases(node: ast.stmt) -> set[str]:
    return {*map(last_name, getattr(node, "bases", ()))} - {"object"}


def _names(unit: Unit) -> set[str]:
    """The names by which other code refers to it."""
    if unit.short_name == "__init__":
        return {unit.scope.rpartition(".")[2]}
    return {unit.short_name, *unit.binds}


def _words(*nodes: ast.AST) -> set[str]:
    words = set()
    for each in find_all(ast.AST, *nodes):
        for name in ("id", "attr", "arg", "name", "module", "value"):
            if isinstance(text := getattr(each, name, None), str) and len(text) < 200:
                words |= {*re.findall(r"\w+", text)}
    return words


def _signature(node: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    values = (*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults))
    return repr(([each.arg for each in find_all(ast.arg, node.args)], [*map(ast.dump, values)]))

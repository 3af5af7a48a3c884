"""What a report's script gives on the releases that matter, and which results an expectation is about."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property

from farm.execution.runner import Runner
from farm.model.cell import Cell
from farm.model.run import Outcome
from farm.model.source import called_name, find_all
from farm.model.triage import Trial
from farm.triage.environment import asked_for
from farm.triage.reading import Imported
from farm.triage.reading.expectations import Expectation
from farm.triage.reading.flow import root_name
from farm.triage.reading.syntax import parse
from farm.triage.reading.wishes import Want
from farm.triage.watching import Place, Watched, WatchRecord, places_in, watch

_LONG_RUNNING = ("timeout", "growth", "oom")


@dataclass
class Results:
    """It runs the script only for a question that needs it, and at most once in each environment."""

    runner: Runner
    account: Imported
    trial: Trial  # passes
    failing: Trial | None  # shows the symptom
    earlier: Cell | None = None  # passes, and is older than the bug

    @cached_property
    def places(self) -> list[Place]:
        return places_in(self.runner.scenario.code, self.account.reader.modules)

    @cached_property
    def nodes(self) -> list[ast.stmt]:
        return parse(self.runner.scenario.code) or []

    @cached_property
    def asked(self) -> list[str]:
        texts = (self.expression(each) for each in self.account.expectations)
        own = {ast.unparse(place.expression) for place in self.places}
        return [text for text in dict.fromkeys(texts) if text and text not in own]

    @cached_property
    def outcome(self) -> Outcome:
        return self.runner.store.with_output(self.trial.result.run).outcome

    @cached_property
    def now(self) -> Watched:
        """Empty if watching changed how the script ends."""
        watched = watch(self.runner, asked_for(self.trial), self.places, self.asked)
        return watched if watched.exit_code == self.outcome.exit_code else Watched()

    @cached_property
    def then(self) -> Watched:
        if self.failing is None or self.is_long_running:
            return Watched()
        return watch(self.runner, asked_for(self.failing), self.places, ())

    @cached_property
    def before_the_bug(self) -> Watched:
        return watch(self.runner, self.earlier, self.places, ()) if self.earlier else Watched()

    @property
    def is_long_running(self) -> bool:
        signature = self.failing and self.failing.result.judgement.signature
        return bool(signature and signature.kind in _LONG_RUNNING)

    @cached_property
    def assertions(self) -> str:
        calls = [
            c for c in find_all(ast.Call, *self.nodes) if re.match(r"assert|raises|warns", called_name(c))
        ]
        return "\n".join(map(ast.unparse, [*find_all(ast.Assert, *self.nodes), *calls]))

    # Which expressions an expectation is about

    def expression(self, expectation: Expectation) -> str:
        """The code that it quotes, if that is a call with arguments or a variable of the script."""
        match parse(expectation.wish.code):
            case [ast.Expr(ast.Call(ast.Name(name), args, keywords) as call)] if args or keywords:
                # The prose may leave out the module before a function's name.
                own = (each.func for each in find_all(ast.Call, *self.nodes) if called_name(each) == name)
                return ast.unparse(ast.Call(next(own, call.func), args, keywords))
            case [ast.Expr(value)]:
                stored = {n.id for n in find_all(ast.Name, *self.nodes) if isinstance(n.ctx, ast.Store)}
                has_arguments = any(call.args or call.keywords for call in find_all(ast.Call, value))
                return ast.unparse(value) if has_arguments or root_name(value) in stored else ""
        return ""

    def meant(self, expectation: Expectation) -> list[int]:
        """The numbers of the places whose values it may be about."""
        places = dict(enumerate(self.places))
        if text := self.expression(expectation):
            own = [n for n, place in places.items() if ast.unparse(place.expression) == text]
            return own or [len(places) + self.asked.index(text)]
        if own := [n for n, place in places.items() if ast.unparse(place.statement) == expectation.statement]:
            return own
        words = set(re.findall(r"\w+", expectation.wish.words))
        results = [n for n, place in places.items() if place.uses_subject]
        named = [
            n for n in results if words & set(map(called_name, find_all(ast.Call, places[n].expression)))
        ]
        # What was right on the reported release already is not what the report asks for.
        new = [n for n in results if texts_at(self.now, n) != texts_at(self.then, n)]
        return [n for n in named if n in new] or named or new or results

    @property
    def expects_none(self) -> bool:
        return any(Want("value", "None") in each.wish.wants for each in self.account.expectations)


def texts_at(watched: Watched, place: int) -> list[str]:
    """Without the addresses in the default `repr` of an object."""
    forms = (each.forms for each in watched.of("value", [place]))
    return [re.sub(r" at 0x\w+", "", each.get("plain") or each.get("repr", "")) for each in forms]


def text_of(record: WatchRecord) -> str:
    return f"{record.types[0]}: {record.forms.get('str', '')}"

"""What the store holds, for people who want to see or remove it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farm.model.errors import InputError, suggestion
from farm.model.exchange import Exchange
from farm.model.explanation import Explanation
from farm.model.finding import Blame, Finding
from farm.model.values import ValueHistory
from farm.store.database import Store, Stored
from farm.store.names import name_at

Answer = Finding | Blame | Explanation | ValueHistory | Exchange


@dataclass(frozen=True)
class Listed:
    name: str
    runs: int
    last_run: str | None  # ISO time


def listed_scenarios(store: Store) -> list[Listed]:
    rows = store.query(
        "SELECT scenario, count(DISTINCT seq), max(started) FROM revisions"
        " LEFT JOIN results USING (scenario) LEFT JOIN runs ON run = seq GROUP BY scenario ORDER BY scenario"
    )
    return [Listed(*row) for row in rows]


def stored_name(store: Store, typed: str) -> str:
    """`typed` is a stored name, or the path of a script that has been run."""
    names = store.revisions()
    if typed in names:
        return typed
    if (name := name_at(store, Path(typed))) in names:
        return str(name)
    remedy = suggestion(Path(typed).stem, names) if names else "no results are stored here"
    raise InputError(f"no results are stored as {typed!r}", remedy)


def answers_of(store: Store, name: str) -> list[Stored[Answer]]:
    """The newest first."""
    findings = store.findings(name)
    searched = [each.value.values for each in findings]
    comparisons = [each for each in store.value_histories(name) if each.value not in searched]
    answers: list[Stored[Any]] = [*findings, *comparisons, *store.blames(name), *store.explanations(name)]
    answers += store.exchanges(name)
    return sorted(answers, key=lambda each: -each.id)


def answer_numbered(store: Store, name: str, number: int) -> Stored[Answer]:
    answers = {each.id: each for each in answers_of(store, name)}
    if number not in answers:
        known = f"choose from {', '.join(map(str, sorted(answers)))}" if answers else "it has only runs"
        raise InputError(f"{name} has no search {number}", known)
    return answers[number]

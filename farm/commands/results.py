"""farm results: finding and removing what is stored. None of it runs anything."""

from dataclasses import dataclass
from pathlib import Path

from farm.config.settings import Settings
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.model.units import count, listing
from farm.model.verdict import Result
from farm.preparation.copies import remove_copies
from farm.store import forgetting
from farm.store.database import Store
from farm.store.overview import Answer, answer_numbered, answers_of, every_script, stored_name


def stored_scenario(store: Store, typed: str) -> Scenario:
    """The current version of its script."""
    scenario = store.scenario(stored_name(store, typed))
    assert scenario
    return scenario


def stored_answer(store: Store, scenario: Scenario, search: int | None) -> tuple[Answer, Scenario] | None:
    """The answer with this number, or the newest for the current script, and the script that it is about."""
    if search is None:
        current = (each for each in answers_of(store, scenario.name) if each.script == scenario.digest)
        return next(((each.value, scenario) for each in current), None)
    stored = answer_numbered(store, scenario.name, search)
    scripts = {each.digest: each for each in every_script(store) if each.name == scenario.name}
    return stored.value, scripts[stored.script]


def plain_results(store: Store, scenario: Scenario) -> list[Result]:
    """Without the mixed environments of blame and explain."""
    return [each for each in store.results(scenario.name, scenario.digest) if not each.cell.mixed]


def result_on(store: Store, scenario: Scenario, version: str) -> Result:
    """The newest result on this version that did not pass, or else the newest."""
    every = plain_results(store, scenario)
    found = [
        each
        for each in every
        if version in (each.cell.version, each.cell.label, *dict(each.cell.pins).values())
    ]
    if not found:
        known = listing(list(dict.fromkeys(each.cell.label for each in every)), 30)
        raise InputError(
            f"{scenario.name} has no run on {version}", f"it has runs on {known}" if every else None
        )
    return min(reversed(found), key=lambda each: each.verdict == "pass")


def result_of_run(store: Store, run: str) -> Result:
    find = "SELECT scenario, script FROM results JOIN runs ON run = seq WHERE id = ?"
    return next(each for each in store.results(*store.query(find, run)[0]) if each.run.id == run)


@dataclass(frozen=True)
class Removal:
    what: forgetting.Forgotten
    search: int | None
    answers: int

    def __str__(self) -> str:
        name = self.what.scenario
        whose = name if self.what.is_whole else f"search {self.search} of {name}"
        return f"{whose}, with {count(len(self.what.runs), 'run')} and {count(self.answers, 'answer')}"


def plan_removal(store: Store, typed: str, search: int | None) -> Removal:
    name = stored_name(store, typed)
    if search is not None:
        answer_numbered(store, name, search)  # refuses a wrong number
    what = forgetting.what_to_forget(store, name, search)
    return Removal(what, search, sum(each.id in what.documents for each in answers_of(store, name)))


def remove(store: Store, removal: Removal, settings: Settings) -> list[Path]:
    """Remove exactly what the user agreed to. Returns the copies in the cache that are still in use."""
    name, what = removal.what.scenario, removal.what
    with store.transaction():
        if forgetting.what_to_forget(store, name, removal.search) != what:
            raise InputError(f"{name} got new results meanwhile, so nothing was removed", "try again")
        scripts = [each for each in every_script(store) if each.name == name and what.is_whole]
        forgetting.forget(store, what)
    return list(remove_copies(scripts, settings))

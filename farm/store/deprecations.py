"""The deprecations in stored runs, for reports that do not ask the index."""

from collections.abc import Mapping, Sequence
from functools import cache

from farm.model.deprecations import DeprecationHistory
from farm.model.scenario import Scenario
from farm.model.verdict import Result
from farm.oracles.deprecations import histories_of, seen_runs
from farm.store.database import Store
from farm.subjects import subject_named

_RELEASES = "releases"  # the kind of document
_Releases = dict[str, list[str]]


def keep_releases(store: Store, scenario: Scenario, releases: Mapping[str, list[str]]) -> None:
    """Only with a package's releases can a report say that one of them is the first to warn."""
    with store.transaction():
        name = store.name_of(scenario)
        known = _releases(store, name)
        if known != {**known, **releases}:
            store.insert(_RELEASES, {**known, **releases}, name, scenario.digest)
            store.touch(name)


def _releases(store: Store, name: str) -> _Releases:
    return next((each.value for each in store.documents(_RELEASES, _Releases, name, most=1)), {})


def stored_deprecations(
    store: Store, scenario: Scenario, results: Sequence[Result]
) -> list[DeprecationHistory]:
    if not any(each.run.outcome.deprecations for each in results):
        return []
    lock_of = cache(store.lock)

    def is_of_a_commit(result: Result) -> bool:
        """Only its search knows the order of the commits."""
        lock = lock_of(result.run.lock or "")
        return bool(result.cell.mixed and lock and any(file.is_own_build for file in lock.files))

    real = (each for each in results if not subject_named(each.cell.package).cpu_build_in(each.cell))
    runs = seen_runs((each for each in real if not is_of_a_commit(each)), lock_of)
    return histories_of(scenario.name, runs, _releases(store, scenario.name))

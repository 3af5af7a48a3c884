"""Checks that a failure is a release's own, and does not come from something that the release forces.

Each check runs a release that passes, under the same conditions as the one that failed.
"""

from collections.abc import Sequence

from farm.bounds.declared import DirectDependency
from farm.bounds.trials import Attempt, Standing, Trials
from farm.catalog.dependency_locks import Mix
from farm.model.cell import Lock
from farm.model.units import listing


def why_it_proves_nothing(trials: Trials, dependency: DirectDependency, version: str) -> dict[str, str]:
    """For a release that fails, and those like it: why they cannot be tested. Empty if the failure counts."""
    failing = trials.having("fail", dependency.name, version)
    return _needs_another_python(trials, dependency, version, failing) or _rules_out_what_the_tests_need(
        trials, dependency, version, failing
    )


def _needs_another_python(
    trials: Trials, dependency: DirectDependency, version: str, failing: Sequence[Lock]
) -> dict[str, str]:
    """The project itself may fail on the only Python that this release has."""
    pythons, python = {lock.cell.python for lock in trials.passing}, failing[0].cell.python
    if any(lock.cell.python in pythons for lock in failing):
        return {}
    mix = Mix(trials.requirements(trials.passing_range), trials.nearest({dependency.name: version}), True)
    if _standing(trials, trials.install({}, mix, python=python), failing[0]) != "fail":
        return {}
    own = {each: set(one.pythons()) for each, one in dependency.releases.items()}
    alike = [each for each in own if own[each] == own[version] and not own[each] & pythons]
    why = f"it needs another Python, and on Python {python} the suite fails anyway"
    return dict.fromkeys((version, *alike), why)


def _rules_out_what_the_tests_need(
    trials: Trials, dependency: DirectDependency, version: str, failing: Sequence[Lock]
) -> dict[str, str]:
    """It was installed with a package that the tests do not allow, which may be why they fail."""
    scenario, name, versions = trials.suite.runner.scenario, dependency.name, dependency.versions
    if not all(scenario.unmet_needs_of_tests(lock.packages) for lock in failing):
        return {}
    near, unmet = trials.nearest({name: version}), scenario.unmet_needs_of_tests(failing[0].packages)
    passing = near.packages.get(name)
    if passing not in dependency.releases:
        return {}
    pins = {name: passing} | {each: failing[0].packages[each] for each in unmet}
    control = trials.install(pins, Mix(trials.requirements(), near, keeps_all=True))
    if _standing(trials, control, failing[0]) == "pass":
        return {}
    place = versions.index(version)
    beyond = versions[: place + 1] if place < versions.index(passing) else versions[place:]
    needs = listing(list(unmet.values()), 3)
    return dict.fromkeys(beyond, f"the tests need {needs}, which {name} {version} rules out")


def _standing(trials: Trials, control: Attempt, failing: Lock) -> Standing:
    suite = trials.suite
    if isinstance(control, Lock):
        suite.try_first([control], suite.probe_of(suite.reading(failing)[0]))
        trials.note([control])
    return suite.standing(control)

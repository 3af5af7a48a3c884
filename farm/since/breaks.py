"""Describes a break: when its releases came out, who requires them, and which tests fail."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from farm.execution.environments import Environments
from farm.model.cell import Lock, differences
from farm.model.errors import Untestable
from farm.model.finding import BadRelease, Break
from farm.model.requirements import name_of
from farm.model.versions import version_key
from farm.oracles.failing_tests import by_error
from farm.search.suites.baseline import Baseline
from farm.since.limits import Step


def break_of(
    steps: Sequence[Step],
    baseline: Baseline,
    today: Lock,
    held: Sequence[str] = (),
    *,
    is_quick: bool = False,
) -> Break:
    """The first step is that of the limit, and the others are its partners. `is_quick` resolves nothing."""
    environments = baseline.runner.environments
    releases = tuple(_bad_release(step, today, environments) for step in steps)
    errors = tuple(by_error(steps[0].broken.items()))
    day = None if is_quick else _first_day(releases, baseline.lock, environments)
    installed = steps[0].bad.packages
    beside = tuple(f"{name} {installed[name]}" for name in held if name in installed)
    return Break(releases, errors, day, beside)


def _bad_release(step: Step, today: Lock, environments: Environments) -> BadRelease:
    name, after = step.package, step.after
    release = environments.catalog.index.release(name, after) if after else None
    holder = next((lock for lock in (today, step.bad) if name in lock.packages), step.good)
    project, asking = environments.scenario.project, {"the script": environments.needs(holder, None)}
    if project and name in map(name_of, project.own):
        asking = {"the project": environments.needs(holder, None)}
    elif project:  # without the lower bound, which may be farm's own
        caps = environments.needs(holder, None).items()
        asking = {"the tests": {each: SpecifierSet(",".join(_caps(bound))) for each, bound in caps}}
    for file in holder.having("dependency"):
        asking[f"{file.name} {file.version}"] = environments.needs(holder, file)
    bounds = {who: needs[name] for who, needs in asking.items() if name in needs}
    others = differences(step.good.packages, step.bad.packages).items()
    return BadRelease(
        name,
        step.before,
        after,
        release.date if release else None,
        tuple(f"{who} ({bound})" if bound else who for who, bound in bounds.items()),
        not any(map(_caps, bounds.values())),
        step.untested,
        tuple(
            f"{each} {old or 'absent'} -> {new or 'absent'}" for each, (old, new) in others if each != name
        ),
        environments.changes_of(name, (step.before, after), step.bad) if after else None,
    )


def _first_day(releases: Sequence[BadRelease], good: Lock, environments: Environments) -> str | None:
    """Another package's bound may have kept a release away for a while after it came out."""
    if not all(each.released and not each.untested for each in releases):
        return None
    day = max(str(each.released) for each in releases)
    with suppress(Untestable):
        if day > str(good.cell.as_of):
            packages = environments.lock(replace(good.cell, as_of=day)).packages
            got = ((packages.get(each.package, "0"), str(each.after)) for each in releases)
            if all(version_key(version) >= version_key(after) for version, after in got):
                return day
    return None


def _caps(bound: SpecifierSet) -> list[str]:
    return [str(clause) for clause in bound if clause.operator in ("<", "<=", "==", "===", "~=")]

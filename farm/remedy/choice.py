"""Gives an answer its remedy: it chooses what to try, and `RemedyTrials` tries it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from packaging.requirements import Requirement

from farm.execution.environments import Environments
from farm.model.cell import BUILT_IN_AXES, Lock
from farm.model.finding import Blame, Finding, Purpose, Remedy, Transition
from farm.model.versions import in_order, is_nightly, minor_of, version_key
from farm.remedy.ranges import Requirements, good_range, merged
from farm.remedy.trials import (
    LikeTheGoodSide,
    Objection,
    RemedyTrials,
    limits_from,
    unless_it_passes,
)
from farm.search.axis import Axis
from farm.search.judge import Judge
from farm.search.readings import ReadingJudge
from farm.search.suites.judge import goes_by_tests, why_suite_fails

_USUAL_RUNS = 6  # for the display of progress


def with_remedy(finding: Finding, axis: Axis, judge: Judge) -> Finding:
    if finding.commits or finding.subject_unused or axis.name in ("cuda", "cudnn"):
        return finding
    with judge.runner.progress.phase("remedy", _USUAL_RUNS):
        if finding.suite and finding.suite.specifier and axis.name not in BUILT_IN_AXES:
            return _for_a_suite(finding, axis, judge)
        if finding.conclusion != "changes":
            return finding
        if axis.name in BUILT_IN_AXES:
            return replace(finding, remedy=_from_the_last_blame(finding, axis, judge))
        return finding if finding.suite else replace(finding, remedy=_along(finding, axis, judge))


def blame_with_remedy(blame: Blame, good: Lock, bad: Lock, judge: Judge) -> Blame:
    with judge.runner.progress.phase("remedy", _USUAL_RUNS):
        return replace(blame, remedy=_around_the_culprits(blame, good, bad, judge))


def _along(finding: Finding, axis: Axis, judge: Judge) -> Remedy | None:
    found = good_range(finding, axis)
    if not found or _is_not_a_release(found.newest):
        return None
    deciding = [step for step in finding.main_transitions if finding.good_and_bad(step)][-1:]
    if judge.runner.scenario.rule.wrong_values and any(step.change == "changed" for step in deciding):
        return None  # a wrong value came or went, and the right one is not known
    good, bad = (judge.runner.environments.lock(axis.cell(version)) for version in (found.newest, found.bad))
    objection: Objection = LikeTheGoodSide(judge, good, bad)
    if like := judge.likeness_after(finding):
        objection = unless_it_passes(like)
    trials = _trials(good, {axis.name}, judge, objection)
    ranges = _loose_and_tight(axis.name + found.specifier, found.newest)
    return trials.loosest(
        found.purpose, [(), *ranges], _other_culprits(deciding, axis, judge.runner.environments)
    )


def _for_a_suite(finding: Finding, axis: Axis, judge: Judge) -> Finding:
    """The range to paste is run too, even if no release breaks the suite."""
    suite = finding.suite
    assert suite and suite.specifier
    passing = list(Requirement(suite.specifier).specifier.filter(suite.whole))
    if not passing:
        return finding
    good = judge.runner.environments.lock(axis.cell(passing[-1]))
    trials = _trials(good, {axis.name}, judge, partial(why_suite_fails, judge.runner, good))
    ranges = _loose_and_tight(suite.specifier, passing[-1])
    breaks = [step for step in finding.transitions if version_key(step.after) > version_key(passing[-1])]
    purpose: Purpose = "fix" if finding.transitions and not breaks else "avoid"
    pasted = trials.loosest(purpose, ranges, _other_culprits(breaks[:1], axis, judge.runner.environments))
    own = [each for each in pasted.install if Requirement(each).name == axis.name]
    limits = tuple(each for each in pasted.install if each not in (*own, *trials.held))
    remedy: Remedy | None = pasted
    if limits and purpose == "avoid":  # a limit on a dependency may be enough alone
        remedy = trials.loosest(purpose, [(), tuple(own)], [limits])
    elif not finding.transitions and pasted.install == merged(trials.held, ranges[0]):
        remedy = None  # nothing is broken
    suite = replace(suite, specifier=own[0] if own and not limits else None, install=(*own, *limits))
    return replace(finding, suite=suite, remedy=remedy)


def _from_the_last_blame(finding: Finding, axis: Axis, judge: Judge) -> Remedy | None:
    """A date or a Python is nothing to install, so only blame can name a package."""
    for step in reversed(finding.transitions):
        if step.blame and (versions := finding.good_and_bad(step)):
            good, bad = (judge.runner.environments.lock(axis.cell(version)) for version in versions)
            return _around_the_culprits(step.blame, good, bad, judge)
    return None


def _around_the_culprits(blame: Blame, good: Lock, bad: Lock, judge: Judge) -> Remedy | None:
    stack = {file.name for lock in (good, bad) for file in lock.having("cuda")}
    if blame.conclusion != "found" or stack & {*blame.at_fault} or _is_not_a_release(good.cell.version):
        return None
    objection: Objection = LikeTheGoodSide(judge, good, bad)
    if goes_by_tests(judge):
        objection = partial(why_suite_fails, judge.runner, good)
    selected = (good.cell.package, *judge.runner.environments.selection)
    varied = {name for name in selected if good.cell.on(name) != bad.cell.on(name)}
    trials = _trials(good, varied, judge, objection)
    purpose: Purpose = "fix" if blame.is_a_fix else "avoid"
    if isinstance(judge, ReadingJudge):
        purpose = "usual values" if blame.is_a_fix else "earlier values"
    if blame.at_fault == ["python"]:
        trials.base = replace(trials.base, python=minor_of(str(blame.culprits[0].good)))
        return replace(trials.loosest(purpose, [()]), needs_that_python=True)
    if not (known := limits_from(blame, judge.runner.environments)):
        return None
    sides = reversed(in_order([good.cell.version, bad.cell.version]))
    ranges = [(f"{good.cell.package}<={each}",) for each in sides if not _is_not_a_release(each)]
    return trials.loosest(purpose, [(), *ranges], known)


def _trials(good: Lock, varied: set[str], judge: Judge, objection: Objection) -> RemedyTrials:
    """What the user has fixed stays fixed. What was `varied`, and all else, is as new as it can be."""
    cell, subject, environments = good.cell, good.cell.package, judge.runner.environments
    held = [f"{name}=={v}" for name, v in cell.pins if name in environments.selection and name not in varied]
    base = cell
    if subject not in varied and cell.version != environments.catalog.select(subject, ["latest"])[-1]:
        held.insert(0, f"{subject}=={cell.version}")
    elif subject in varied and not environments.settings.good_env:
        base = environments.without_defaults(cell)
    return RemedyTrials(judge, good, objection, base, tuple(held))


def _loose_and_tight(requirement: str, newest_good: str) -> list[Requirements]:
    """The loose one may install a release that the search did not test."""
    return [(requirement,), merged([requirement, f"{Requirement(requirement).name}<={newest_good}"])]


def _other_culprits(
    steps: Iterable[Transition], axis: Axis, environments: Environments
) -> list[Requirements]:
    """No limit at all, and then those on the packages that blame has named besides the searched one."""
    ways: list[list[Requirements]] = []
    for step in steps:
        for blame in filter(None, (each.blame for each in step.reasons or [step])):
            others = tuple(each for each in blame.culprits if each.package != axis.name)
            # A suite that breaks only with both may break in more ways when the other one is newer still.
            if others == blame.culprits or (step.reasons and not any(each.tied for each in blame.culprits)):
                own = limits_from(replace(blame, culprits=others), environments) if others else []
                ways += [own] if own and own not in ways else []
    limits = ways[0] if len(ways) == 1 else [merged(*(own[-1] for own in ways))]
    return list(dict.fromkeys([(), *limits]))


def _is_not_a_release(version: str) -> bool:
    """pip cannot get a nightly or a wheel of the user's own under the package's name."""
    return is_nightly(version) or "+" in version

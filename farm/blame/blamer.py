"""Blame's strategy: from a good and a bad environment to the packages that make the difference."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from farm.blame.culprits import find_culprits
from farm.blame.mixes import BEHIND, Mix, Mixer, on_one_python
from farm.execution.environments import Environments
from farm.model.cell import Cell, Lock, differences
from farm.model.errors import Untestable
from farm.model.finding import Blame, Culprit, Transition
from farm.model.units import listing
from farm.model.verdict import Likeness
from farm.model.versions import in_order, version_key
from farm.search.axis import Axis, first_of_each_minor
from farm.search.judge import Difference, Judge, NoDifference
from farm.search.locate import locate
from farm.search.timings.rounds import BudgetSpent
from farm.subjects import subject_named

_RUNS_TO_VERIFY = 8  # for the display of progress
_NOT_GOOD = {"fail": "still shows it", "other": "behaves like neither side", "skip": "could not be tested"}


@dataclass(frozen=True)
class Blamer:
    judge: Judge
    any_failure: bool = False
    narrows: bool = True  # whether it goes on to search the releases of each culprit

    @property
    def environments(self) -> Environments:
        return self.judge.runner.environments

    def between(self, good: Lock, bad: Lock) -> Blame:
        halvings = len(differences(good.packages, bad.packages)).bit_length()
        with self.judge.runner.progress.phase("blame", _RUNS_TO_VERIFY + 2 * halvings):
            blame = self._between(good, bad)
        return replace(blame, changes=self._link(blame, bad))

    def _link(self, blame: Blame, bad: Lock) -> str | None:
        named = [each for each in blame.culprits if each.package in blame.at_fault]
        if len(named) != 1 or not ((one := named[0]).good and one.bad):
            return None
        return self.environments.changes_of(one.package, (one.before or one.good, one.after or one.bad), bad)

    def _between(self, good: Lock, bad: Lock) -> Blame:
        blame = Blame(self.judge.runner.scenario.name, good.cell, bad.cell, "inconclusive")
        if good.digest == bad.digest:
            return replace(blame, conclusion="no-difference", notes=("Both install the same files.",))
        difference = self.judge.compare(good, bad, any_failure=self.any_failure)
        if isinstance(difference, NoDifference):
            blame = noted(blame, f"{difference.reason[0].upper()}{difference.reason[1:].rstrip('.')}.")
            blame = replace(
                blame, gaps=(*blame.gaps, *difference.gaps), notes=(*blame.notes, *difference.notes)
            )
            return replace(blame, conclusion="no-difference") if difference.proven else blame
        blame = replace(blame, symptom=difference.symptom, error=difference.error)
        try:
            return self._explain(blame, difference, good, bad)
        except BudgetSpent:
            return noted(blame, "The two differ, but finding the cause needs more samples: raise --budget.")

    def _explain(self, blame: Blame, difference: Difference, good: Lock, bad: Lock) -> Blame:
        if good.cell.python == bad.cell.python:
            return self._among_packages(blame, difference, good, bad)
        is_one_release = good.cell.version == bad.cell.version
        if is_one_release and good.cell.pins == bad.cell.pins:
            return self._between_pythons(blame, difference, good, bad)
        shared = on_one_python(self.environments, good, bad)
        if shared is None and is_one_release:
            return self._between_pythons(blame, difference, good, bad)
        if shared is None:
            return self._between_neighbours(blame, good, bad)
        # If one side changes when only its Python does, the cause lies between those two.
        answers = difference.like(shared[0]), difference.like(shared[1])
        if answers[0] == "fail":
            return self._between_pythons(blame, difference, good, shared[0])
        if answers[1] == "pass":
            return self._between_pythons(blame, difference, shared[1], bad)
        python = shared[0].cell.python
        if answers != ("pass", "fail"):
            outcome = _NOT_GOOD["skip" if "skip" in answers else "other"]
            return noted(blame, f"On Python {python}, which both can use, one of them {outcome}.")
        blame = noted(blame, f"Both were compared on Python {python}.")
        return self._among_packages(blame, difference, *shared)

    def _among_packages(
        self, blame: Blame, difference: Difference, good: Lock, bad: Lock, *, bad_is_a_mix: bool = False
    ) -> Blame:
        mixer = Mixer(self.environments, good, bad)
        swaps = mixer.swaps
        blame = replace(blame, compared=len(swaps.changed))
        if not swaps.changed:
            return noted(blame, "The two behave differently, but hold the same version of every package.")
        # A subject that the script never imports is treated like any other package.
        subject = "" if self.judge.runner.subject_unused else good.cell.package
        found = find_culprits(
            swaps,
            lambda mixes: difference.like_each([*map(mixer.lock, mixes)]),
            subject,
            difference.width,
            subject_named(good.cell.package).usual_suspects,
        )
        suspects, without_them = listing(found.names), mixer.lock(swaps.reverting(found.names))
        outcome = difference.surely_like(without_them) if found.reverted == "pass" else found.reverted
        hides_another = found.reverted == "other" and not difference.graded and not bad_is_a_mix
        if hides_another and (past := self._past_another_failure(blame, difference, mixer, without_them)):
            return past
        if outcome != "pass":
            note = f"The suspect is {suspects}, but with that put back the bad environment"
            return noted(blame, f"{note} {_NOT_GOOD[outcome]}.")
        if found.unproven:
            return noted(
                blame,
                f"The symptom goes away when {suspects} is put back. But it is not known whether the cause"
                f" includes {listing(found.unproven)}: the mixes that would show this could not be tested.",
            )

        culprits = [Culprit(name, *swaps.changed[name], tied=name in found.tied) for name in found.names]
        if found.together and not found.tied:
            for number, culprit in enumerate(culprits):
                # Try its releases in the bad environment if the pins there allow it, else in the good one.
                # What only its good version requires is new there, and is installed along with it.
                held = swaps.dragged_back([culprit.package]) - {culprit.package}
                is_free = not any(swaps.changed[name][1] for name in held) and not bad_is_a_mix
                use_bad = is_free or len(culprits) > 1
                culprits[number] = self._narrow(difference, culprit, bad if use_bad else good)
        elif found.together and found.names[0] == good.cell.package:
            culprits[0] = self._narrow(difference, culprits[0], bad)
        elif not found.together:  # in the bad environment, each cause would hide the others
            culprits = [each if each.tied else self._narrow(difference, each, good) for each in culprits]
        culprits = [self._narrow_partner(difference, each, good, bad) for each in culprits]
        blame = replace(blame, conclusion="found", culprits=tuple(culprits), together=found.together)
        if found.tied and (alone := _partner_alone(difference, mixer, found.names)):
            blame = noted(replace(blame, alone=subject_named(good.cell.package).partner), alone)
        put_back = [f"{each.package} {each.good}" if each.good else f"no {each.package}" for each in culprits]
        forced = sorted(swaps.dragged_back(found.names) - {*found.names})
        also = f" Version requirements also put back {listing(forced)}." if forced else ""
        return noted(
            blame, f"The bad environment {difference.cured} when it is given {listing(put_back)}.{also}"
        )

    def _past_another_failure(
        self, blame: Blame, difference: Difference, mixer: Mixer, rest: Lock
    ) -> Blame | None:
        """`rest`, the bad environment without the suspects, fails in another way. Remove that cause first."""
        second = Mixer(self.environments, mixer.good, rest)

        def any_failure(mix: Mix) -> Likeness:
            answer = difference.like(second.lock(mix))
            return "fail" if answer == "other" else answer

        other = find_culprits(second.swaps, partial(map, any_failure), mixer.good.cell.package)
        bad = mixer.lock(mixer.swaps.reverting(other.names))
        if other.reverted != "pass" or difference.like(bad) != "fail":
            return None
        note = f"The bad environment also fails in another way, so {listing(other.names)} stayed reverted."
        return self._among_packages(noted(blame, note), difference, mixer.good, bad, bad_is_a_mix=True)

    def _between_pythons(self, blame: Blame, difference: Difference, good: Lock, bad: Lock) -> Blame:
        """One release on two Pythons, which may also have been given different dependencies."""
        moved = differences(good.packages, bad.packages)
        del moved["python"]
        # A package that only one side has cannot be held at the other side's version.
        shared = {name: (old, new) for name, (old, new) in moved.items() if old and new}
        summary = f"{bad.cell.version} is good on Python {good.cell.python} and bad on {bad.cell.python}"
        is_python = not shared
        for other_side, (lock, expected) in enumerate(((bad, "fail"), (good, "pass"))):
            if is_python:
                break
            crossed = self._with_pins(lock, {name: pair[other_side] for name, pair in shared.items()})
            answer = difference.like(crossed) if crossed else "skip"
            is_python = answer == expected
            if crossed and not is_python and answer in ("pass", "fail"):
                pair = (crossed, bad) if lock is bad else (good, crossed)
                return self._among_packages(blame, difference, *pair)
        if not is_python:
            return noted(
                blame,
                f"{summary}, but the two also differ in {listing(list(moved))}. Neither Python gave an answer"
                " with the packages of the other, so the cause may be Python or any of these packages.",
            )
        culprit = self._narrow(difference, Culprit("python", good.cell.python, bad.cell.python), bad)
        blame = noted(replace(blame, conclusion="found", culprits=(culprit,)), f"{summary}.")
        doubt = [name for name in moved if name not in shared]
        for lock, expected in ((good, "pass"), (bad, "fail")):
            extra = lock.supplied
            if extra and extra.name in doubt and difference.like(_without_setuptools(lock)) == expected:
                doubt.remove(extra.name)
        if doubt:
            return noted(blame, f"These change with Python, and were not ruled out: {listing(doubt)}.")
        return blame

    def _with_pins(self, lock: Lock, pins: Mapping[str, str]) -> Lock | None:
        """None if the packages cannot be installed in these versions."""
        with suppress(Untestable):
            return self.environments.lock(replace(lock.cell.with_pins(pins), mixed=True))
        return None

    def _between_neighbours(self, blame: Blame, good: Lock, bad: Lock) -> Blame:
        """Releases that are far apart share no Python, so first find two neighbours that differ."""
        ends = Culprit(good.cell.package, good.cell.version, bad.cell.version)
        cell = self.environments.without_defaults(bad.cell)
        step = self._find_change(ends, cell)
        apart = f"{ends.good} and {ends.bad} cannot be installed on one Python"
        if not step or {step.before, step.after} == {ends.good, ends.bad}:
            return noted(blame, f"{apart}, so no packages can be swapped.")
        versions = [step.before, step.after]
        if version_key(good.cell.version) > version_key(bad.cell.version):
            versions.reverse()
        locks = [self.environments.lock(replace(cell, version=version)) for version in versions]
        return noted(self._between(*locks), f"{apart}, so they were first narrowed to these two.")

    def _narrow(self, difference: Difference, culprit: Culprit, host: Lock) -> Culprit:
        """Bisect the culprit's own releases, with all other packages as in `host`."""
        name = culprit.package
        in_stack = any(file.name == name for file in host.having("cuda"))
        if not self.narrows:
            return culprit
        if not culprit.good or not culprit.bad or name.endswith(BEHIND) or (in_stack and "cudnn" not in name):
            return culprit
        moving = replace(culprit, package="cudnn") if in_stack else culprit
        cell = self.environments.without_defaults(host.cell) if name == host.cell.package else host.cell
        versions = self._releases(moving, cell)
        if len(versions) == 2:
            return replace(culprit, before=versions[0], after=versions[1])
        with suppress(Untestable, BudgetSpent):
            ends = (self.environments.lock(cell.at(moving.package, v)) for v in (culprit.good, culprit.bad))
            differs = tuple(map(difference.like, ends)) == ("pass", "fail")
            if differs and (step := self._find_change(moving, cell)):
                return replace(culprit, before=step.before, after=step.after)
        return culprit

    def _narrow_partner(self, difference: Difference, culprit: Culprit, good: Lock, bad: Lock) -> Culprit:
        """A subject's first release with Keras 3 accepts several of them, so the change may be in any."""
        name, first = culprit.package, subject_named(culprit.package).search_from
        is_the_partner = culprit.tied and name == subject_named(good.cell.package).partner
        if not (self.narrows and is_the_partner and culprit.good and culprit.bad):
            return culprit
        older, newer = in_order([culprit.good, culprit.bad])
        if not version_key(older) < version_key(first) <= version_key(newer):
            return culprit
        host, like_the_newer = (bad, "fail") if newer == culprit.bad else (good, "pass")
        first = next(
            each for each in self._releases(culprit, host.cell) if version_key(each) >= version_key(first)
        )
        with suppress(Untestable, BudgetSpent):
            if difference.like(self.environments.lock(host.cell.at(name, first))) == like_the_newer:
                return replace(culprit, before=older, after=first)
        inside = replace(culprit, good=first) if newer == culprit.bad else replace(culprit, bad=first)
        inside = self._narrow(difference, inside, host)
        return replace(culprit, before=inside.before, after=inside.after, tied=not inside.after)

    def _releases(self, culprit: Culprit, cell: Cell) -> Sequence[str]:
        """From the older to the newer of its two versions, without backported patches in between."""
        low, high = in_order([str(culprit.good), str(culprit.bad)])
        offered = self.environments.releases(culprit.package, cell)
        if culprit.package == cell.package and subject_named(cell.package).backports:
            main = first_of_each_minor(offered)
            if any(version_key(low) < version_key(version) <= version_key(high) for version in main):
                offered = main
        return [low, *(v for v in offered if version_key(low) < version_key(v) < version_key(high)), high]

    def _find_change(self, culprit: Culprit, cell: Cell) -> Transition | None:
        """The change that is nearest to the good version, or the largest step of a timing."""
        versions = self._releases(culprit, cell)
        finding = locate(
            replace(Axis.line(culprit.package, cell, versions), reported=culprit.bad), self.judge
        )
        if finding.conclusion != "changes" or not finding.transitions:
            return None
        if finding.metric:
            return max(finding.transitions, key=lambda step: abs(math.log(step.ratio or 1)))
        return finding.transitions[0 if versions[0] == culprit.good else -1]


def _without_setuptools(lock: Lock) -> Lock:
    cell = replace(lock.cell.with_pins({"setuptools": "absent"}), mixed=True)
    return replace(lock.supplying(None), cell=cell)


def _partner_alone(difference: Difference, mixer: Mixer, culprits: Sequence[str]) -> str | None:
    """The older release of the subject often runs with the newer partner, though its pin forbids that."""
    subject = subject_named(mixer.good.cell.package)
    partner = subject.partner
    if not partner or set(culprits) != {subject.name, partner} or difference.graded:
        return None
    swaps = mixer.swaps.without_requirement(subject.name, partner)
    good, bad = (version or "0" for version in swaps.changed[partner])
    introduced = version_key(good) < version_key(bad)
    newer, host = (bad, mixer.good) if introduced else (good, mixer.bad)
    if version_key(newer) < version_key(subject_named(partner).search_from):
        return None
    mix = swaps.applying([partner]) if introduced else swaps.reverting([partner])
    if (subject.name in mix) == introduced:
        return None  # other pins tie them too
    if difference.surely_like(mixer.lock(mix)) != ("fail" if introduced else "pass"):
        return None
    result = "shows the symptom too" if introduced else "passes too"
    return (
        f"The change is in {subject_named(partner).title}: {subject.title} {host.cell.version} {result}"
        f" when it is given {partner} {newer}, although it does not ask for that version."
    )


def noted(blame: Blame, note: str) -> Blame:
    return replace(blame, notes=(*blame.notes, note))

"""Which package makes the difference between a good and a bad cell."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from farm.model.cell import Cell, Lock, differences
from farm.model.errors import InputError, Untestable
from farm.model.finding import Blame, Culprit, Finding, Transition
from farm.model.run import mixed_hosts
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.model.versions import in_order, version_key
from farm.search.blame import Answer, find_culprits
from farm.search.lines import release_tree, single_line
from farm.search.mixes import Mix
from farm.search.timing_blame import BudgetSpent
from farm.workflows.session import Session
from farm.workflows.steps.axes import (
    Axis,
    axis_name,
    check_syntax,
    check_used,
    fixed_cell,
    is_tree,
    selector_flag,
)
from farm.workflows.steps.by_verdict import Comparison, Method, NoComparison, Watch
from farm.workflows.steps.measure import Measure, method_for
from farm.workflows.steps.mixing import BEHIND, Mixer, on_one_python

_NOT_GOOD = {"fail": "still shows it", "other": "behaves like neither side", "skip": "could not be tested"}


def run_blame(
    session: Session,
    scenario: Scenario,
    good: str,
    bad: str,
    *,
    axis: str | None = None,
    measure: Measure | None = None,
    watch: Watch | None = None,
) -> Blame:
    """`good` and `bad` are selectors on the axis that each name one version. Either may be the newer."""
    method = method_for(session, scenario, measure or Measure(), watch)
    store = session.store  # a database that farm must refuse is refused before any work
    name = axis_name(session, scenario, axis)
    base = fixed_cell(session, scenario, name)
    cells = [
        base.at(name, _one(session, name, flag, term)) for flag, term in (("--good", good), ("--bad", bad))
    ]
    if cells[0] == cells[1]:
        raise InputError(f"--good and --bad are both {cells[0].on(name)}: give two different versions")
    check_syntax(session, scenario, cells)
    check_used(session, scenario, name, base)
    start = session.prober.executed
    try:
        locks = [session.prober.lock(scenario, cell) for cell in cells]
    except Untestable as reason:
        found = Blame(
            scenario.name, cells[0], cells[1], "inconclusive", notes=(f"Cannot be tested: {reason}.",)
        )
    else:
        found = Blamer(session, scenario, method).between(*locks)
    if name == base.package and session.prober.never_imported_the_subject(scenario):
        found = _noted(found, f"The script never imported {session.settings.subject.title}.")
    if name in session.settings.select:
        flag = selector_flag(name, base.package).rstrip(" =")
        found = _noted(found, f"{flag} had no effect, because --good and --bad name the versions of {name}.")
    if hosts := mixed_hosts(session.prober.hosts):
        found = _noted(found, f"The runs were made on {hosts}, which can change a verdict.")
    found = replace(found, executed=session.prober.executed - start)
    store.adopt(scenario)
    store.add_blame(scenario, found)
    session.write_site()
    return found


def _one(session: Session, axis: str, flag: str, term: str) -> str:
    chosen = session.catalog.select(axis, [term])
    if len(chosen) != 1:
        raise InputError(f"{flag} {term} names {len(chosen)} versions: give one")
    return chosen[0]


def sides(finding: Finding, step: Transition) -> tuple[str, str] | None:
    """A transition's good and bad version, or None if neither is good."""
    passing = {point.version for point in finding.points if point.verdict == "pass"}
    if step.change == "slower" or (step.change != "faster" and step.before in passing):
        return step.before, step.after
    return (step.after, step.before) if step.after in passing else None


@dataclass(frozen=True)
class Blamer:
    session: Session
    scenario: Scenario
    method: Method
    any_failure: bool = False

    def between(self, good: Lock, bad: Lock) -> Blame:
        blank = Blame(self.scenario.name, good.cell, bad.cell, "inconclusive")
        if good.digest == bad.digest:
            return replace(blank, conclusion="no-difference", notes=("Both resolve to the same files.",))
        comparison = self.method.compare(good, bad, any_failure=self.any_failure)
        if isinstance(comparison, NoComparison):
            note = f"{comparison.reason[0].upper()}{comparison.reason[1:].rstrip('.')}."
            return replace(
                blank, conclusion="no-difference" if comparison.alike else "inconclusive", notes=(note,)
            )
        blank = replace(blank, symptom=comparison.symptom, notes=comparison.notes)
        try:
            return self._explain(blank, comparison, good, bad)
        except BudgetSpent:
            return _noted(blank, "The two differ, but finding the cause needs more samples: raise --budget.")

    def _explain(self, blank: Blame, comparison: Comparison, good: Lock, bad: Lock) -> Blame:
        if good.cell.python == bad.cell.python:
            return self._swap(blank, comparison, good, bad)
        if good.cell.version == bad.cell.version:
            return self._pythons(blank, comparison, good, bad)
        shared = on_one_python(self.session, self.scenario, good, bad)
        if shared is None:
            return self._closer(blank, good, bad)
        # If a side changes with its Python alone, the cause lies between those two.
        answers = comparison.like(shared[0]), comparison.like(shared[1])
        if answers[0] == "fail":
            return self._pythons(blank, comparison, good, shared[0])
        if answers[1] == "pass":
            return self._pythons(blank, comparison, shared[1], bad)
        python = shared[0].cell.python
        if answers != ("pass", "fail"):
            outcome = "could not be tested" if "skip" in answers else "behaves like neither side"
            return _noted(blank, f"On Python {python}, which both can use, one of them {outcome}.")
        return self._swap(_noted(blank, f"Both were compared on Python {python}."), comparison, *shared)

    def _swap(
        self, blank: Blame, comparison: Comparison, good: Lock, bad: Lock, *, cleared: bool = False
    ) -> Blame:
        """`cleared` says that `bad` is itself a mix, which no resolver can move along an axis."""
        mixer = Mixer(self.session, good, bad)
        swaps = mixer.swaps
        blank = replace(blank, compared=len(swaps.changed))
        if not swaps.changed:
            return _noted(blank, "The two behave differently, but hold the same version of every package.")
        # A subject that is never imported is one more package, which a mix may clear.
        subject = "" if self.session.prober.never_imported_the_subject(self.scenario) else good.cell.package
        found = find_culprits(swaps, lambda mix: comparison.like(mixer.lock(mix)), subject)
        reverted = found.reverted
        if reverted == "pass":
            reverted = comparison.surely_like(mixer.lock(swaps.reverting(found.names)))
        if found.reverted == "other" and not comparison.graded and not cleared:
            rest = mixer.lock(swaps.reverting(found.names))
            if past := self._past_another_failure(blank, comparison, mixer, rest):
                return past
        if reverted != "pass":
            return _noted(
                blank,
                f"The suspect is {listing(found.names)}, but with that put back the bad environment"
                f" {_NOT_GOOD[reverted]}.",
            )
        if found.unproven:
            return _noted(
                blank,
                f"The bad environment is good with {listing(found.names)} put back. But it is not known"
                f" whether the cause includes {listing(found.unproven)}: the mixes that would show this"
                " could not be tested.",
            )
        culprits = [Culprit(name, *swaps.changed[name], tied=name in found.tied) for name in found.names]
        if found.together and not found.tied:
            free = [swaps.dragged_back([name]) == {name} and not cleared for name in found.names]
            # Move a culprit in the bad cell if its pins allow that, else in the good one.
            hosts = [bad if loose or len(culprits) > 1 else good for loose in free]
            culprits = [
                self._narrow(comparison, each, host) for each, host in zip(culprits, hosts, strict=True)
            ]
        elif found.names[0] == good.cell.package and found.together:
            culprits[0] = self._narrow(comparison, culprits[0], bad)
        blank = replace(blank, conclusion="found", culprits=tuple(culprits), together=found.together)
        along = tuple(sorted(swaps.dragged_back(found.names) - {*found.names}))
        dragged = f", and {listing(along)} as its pins demand" if along else ""
        return _noted(
            blank, f"Verified: the bad environment is good with {listing(found.names)} reverted{dragged}."
        )

    def _past_another_failure(
        self, blank: Blame, comparison: Comparison, mixer: Mixer, rest: Lock
    ) -> Blame | None:
        """`rest`, the bad cell without its suspects, fails in another way. Revert the cause of that first."""
        good, second = mixer.good, Mixer(self.session, mixer.good, rest)

        def any_failure(mix: Mix) -> Answer:
            answer = comparison.like(second.lock(mix))
            return "fail" if answer == "other" else answer

        other = find_culprits(second.swaps, any_failure, good.cell.package)
        cleared = mixer.lock(mixer.swaps.reverting(other.names))
        if other.reverted != "pass" or comparison.like(cleared) != "fail":
            return None
        note = f"The bad environment also fails in another way, so {listing(other.names)} stayed reverted."
        return self._swap(_noted(blank, note), comparison, good, cleared, cleared=True)

    def _pythons(self, blank: Blame, comparison: Comparison, good: Lock, bad: Lock) -> Blame:
        """One release on two Pythons, each of which may have been given other dependencies."""
        moved = {
            name: pair for name, pair in differences(good.packages, bad.packages).items() if name != "python"
        }
        # A package that only one side has cannot be held at the other side's version.
        shared = {name: (old, new) for name, (old, new) in moved.items() if old and new}
        crossings = ((bad, "fail"), (good, "pass")) if shared else ()
        for side, (lock, expected) in enumerate(crossings):
            crossed = self._with_pins(lock, {name: pair[side] for name, pair in shared.items()})
            answer = comparison.like(crossed) if crossed else "skip"
            if answer == expected:
                break
            if crossed and answer in ("pass", "fail"):
                return self._swap(blank, comparison, *((crossed, bad) if lock is bad else (good, crossed)))
        else:
            if crossings:
                return _noted(
                    blank,
                    f"{bad.cell.version} is good on Python {good.cell.python} and bad on {bad.cell.python},"
                    f" but the two also differ in {listing(tuple(moved))}. Neither Python gave an answer with"
                    " the packages of the other, so the cause may be Python or any of these packages.",
                )
        doubt = tuple(name for name in moved if name not in shared)
        culprit = Culprit("python", good.cell.python, bad.cell.python)
        blank = replace(blank, conclusion="found", culprits=(self._narrow(comparison, culprit, bad),))
        blank = _noted(
            blank, f"{bad.cell.version} is good on Python {culprit.good} and bad on {culprit.bad}."
        )
        return (
            _noted(blank, f"Changing with Python, and not ruled out: {listing(doubt)}.") if doubt else blank
        )

    def _with_pins(self, lock: Lock, pins: Mapping[str, str]) -> Lock | None:
        """None if the packages cannot be installed in these versions."""
        cell = replace(lock.cell, pins=tuple(sorted({**dict(lock.cell.pins), **pins}.items())), mixed=True)
        try:
            return self.session.prober.lock(self.scenario, cell)
        except Untestable:
            return None

    def _closer(self, blank: Blame, good: Lock, bad: Lock) -> Blame:
        """Releases far apart share no Python, so first find two neighbours that differ."""
        ends = Culprit(good.cell.package, good.cell.version, bad.cell.version)
        step = self._edge(ends, self._free(bad.cell))
        pair = (step.before, step.after) if step else ()
        if not pair or {*pair} == {ends.good, ends.bad}:
            return _noted(
                blank, "The two releases cannot be installed on one Python, so no packages can be swapped."
            )
        ordered = pair if version_key(good.cell.version) < version_key(bad.cell.version) else pair[::-1]
        locks = [
            self.session.prober.lock(self.scenario, replace(self._free(bad.cell), version=each))
            for each in ordered
        ]
        note = (
            f"{ends.good} and {ends.bad} cannot be installed on one Python,"
            " so they were first narrowed to these two."
        )
        return _noted(self.between(*locks), note)

    def _narrow(self, comparison: Comparison, culprit: Culprit, host: Lock) -> Culprit:
        """Bisect the culprit's own releases, with the rest as in `host`."""
        name = culprit.package
        stack = {file.name for file in host.having("cuda")}
        if (
            not culprit.good
            or not culprit.bad
            or name.endswith(BEHIND)
            or (name in stack and "cudnn" not in name)
        ):
            return culprit
        moving = replace(culprit, package="cudnn") if name in stack else culprit
        cell = self._free(host.cell) if name == host.cell.package else host.cell
        versions = self._releases(moving, cell)
        if len(versions) == 2:
            return replace(culprit, before=versions[0], after=versions[1])
        with suppress(Untestable, BudgetSpent):
            ends = (
                self.session.prober.lock(self.scenario, cell.at(moving.package, v))
                for v in (culprit.good, culprit.bad)
            )
            if tuple(map(comparison.like, ends)) == ("pass", "fail") and (step := self._edge(moving, cell)):
                return replace(culprit, before=step.before, after=step.after)
        return culprit

    def _releases(self, culprit: Culprit, cell: Cell) -> Sequence[str]:
        """From the older to the newer of its two versions. Of a tree, only the main line between."""
        low, high = in_order([str(culprit.good), str(culprit.bad)])
        offered = self.session.catalog.candidates(culprit.package, cell)
        if is_tree(culprit.package, cell):
            main = release_tree(offered).main
            if any(version_key(low) < version_key(version) <= version_key(high) for version in main):
                offered = list(main)
        return [low, *(v for v in offered if version_key(low) < version_key(v) < version_key(high)), high]

    def _edge(self, culprit: Culprit, cell: Cell) -> Transition | None:
        """The change nearest to the good version, or the largest step of a timing."""
        versions = self._releases(culprit, cell)
        finding = self.method.search(Axis(culprit.package, cell, single_line(versions), culprit.bad))
        if finding.conclusion != "changes" or not finding.transitions:
            return None
        if finding.metric:
            return max(finding.transitions, key=lambda step: abs(math.log(step.ratio or 1)))
        return finding.transitions[0 if versions[0] == culprit.good else -1]

    def _free(self, cell: Cell) -> Cell:
        """A lock's cell, free to take each release's own Python and CUDA unless those were chosen."""
        chosen = self.session.settings.selection(self.scenario, matrix=False)
        if "python" not in chosen:
            cell = replace(cell, python=None, own_python=True)
        return cell if {"cuda", "cudnn"} & {*chosen} else replace(cell, cuda=cell.cuda and "auto", cudnn=None)


def _noted(blame: Blame, note: str) -> Blame:
    return replace(blame, notes=(*blame.notes, note))

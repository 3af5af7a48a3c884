"""The search along an axis: first the main line, then the patches and the nightlies beside each change.

It chooses the lines and drives the runs. What a run means, and which runs a line needs, is for the judge.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from farm.model.finding import Finding, Phase
from farm.search.axis import Axis, Survey
from farm.search.evidence import DECISIVE, VERDICT_OF, Boundary, Evidence, Line, Need, Wanted
from farm.search.judge import Judge


def locate(axis: Axis, judge: Judge, survey: Survey | None = None) -> Finding:
    """Where the environments change. The transitions of the finding have no causes yet."""
    evidence = judge.evidence(replace(axis, survey=survey or axis.survey))
    return evidence.finding(search(evidence))


def search(evidence: Evidence) -> list[Line]:
    """Makes runs until nothing is needed. Returns the lines that were searched."""
    asked: Wanted = {}
    announced: list[Boundary] = []
    while True:
        main = _main_line(evidence)
        changes = evidence.boundaries(main.versions)
        patches, nightlies = _patch_lines(evidence, main, changes), _nightly_lines(evidence, main, changes)
        needs = _needs(evidence, main, patches, nightlies, asked)
        if evidence.is_hopeless or not (first := next(needs, None)):
            return [line for line in (main, *patches, *nightlies) if line.versions]
        phase, need = first
        _show(evidence, phase)
        if need.stage == "further" and changes != announced:
            announced = changes
            if early := evidence.early_finding(main):
                evidence.runner.progress.settled(early)
        for change in changes:
            for place in (change.low, change.high):
                evidence.runner.spare(evidence.axis.target(main.versions[place]))
        if need.stage == "confirming" and not evidence.is_flaky:
            _prefetch(evidence, need, (later for _, later in needs if later.stage == "further"))
        asked |= need.runs
        evidence.gather(need)


def _needs(
    evidence: Evidence, main: Line, patches: list[Line], nightlies: list[Line], asked: Wanted
) -> Iterator[tuple[Phase, Need]]:
    """The needs that are not met, the most important first."""

    def unmet(needs: Iterable[Need]) -> Iterator[Need]:
        for need in needs:
            runs = {version: max(number, evidence.fewest_runs) for version, number in need.runs.items()}
            # Nothing is asked for twice, because a version that cannot be installed never gets more runs.
            runs = {
                v: number for v, number in runs.items() if number > max(asked.get(v, 0), evidence.runs(v))
            }
            if runs:
                yield replace(need, runs=runs)

    for need in unmet(evidence.first_needs()):
        yield "searching", need
    for need in unmet(evidence.needs(main) if main.versions else ()):
        yield "confirming" if need.stage == "confirming" else "searching", need
    # No minor's patches depend on another's, so they run side by side.
    firsts = (need for line in patches for need in islice(unmet(evidence.needs(line)), 1))
    together = islice(firsts, 1) if evidence.goes_in_rounds else firsts
    if runs := {version: number for need in together for version, number in need.runs.items()}:
        yield "patches", Need("further", runs)
    for line in nightlies:
        for need in unmet(evidence.needs(line)):
            yield "nightlies", replace(need, stage="further")
    for need in unmet(evidence.last_needs()):
        yield "confirming", need


def _main_line(evidence: Evidence) -> Line:
    """If the first release of a minor gives no answer, its first patch that gives one is added."""
    axis, versions = evidence.axis, set(evidence.axis.main)
    for first, *patches in axis.patches.values():
        if evidence.state(first) not in (None, *DECISIVE) and not evidence.goes_in_rounds:
            versions.add(next((each for each in patches if evidence.state(each) in DECISIVE), first))
    return Line("main", sorted(versions, key=axis.place.__getitem__), frozenset(axis.landmarks))


def _patch_lines(evidence: Evidence, main: Line, changes: list[Boundary]) -> list[Line]:
    """The minors around each change, the newest one, and those whose own results ask for it.

    Where one way of failing becomes another, no patch is tried, since neither minor has a release to advise.
    """
    patches = evidence.axis.patches
    minors = [evidence.axis.branch.get(version, "") for version in main.versions]
    wanted = {*minors[-1:], *(minor for minor in patches if evidence.must_search(patches[minor][1:]))}
    for change in changes:
        if all(evidence.state(main.versions[side]) != "pass" for side in (change.low, change.high)):
            continue
        wanted.update(minors[change.low : change.high + 1])
        # A fix that was backported to one minor may have gone further back.
        place = minors.index(minors[change.low])
        while place and evidence.boundaries(patches.get(minors[place], ())):
            place -= 1
            wanted.add(minors[place])
    return [Line(minor, line, () if changes else line) for minor, line in patches.items() if minor in wanted]


def _nightly_lines(evidence: Evidence, main: Line, changes: list[Boundary]) -> list[Line]:
    """The nightlies before each change, those after the newest usable release, and any that ask for it."""
    axis, nightlies = evidence.axis, evidence.axis.nightlies
    changed = {main.versions[change.high] for change in changes}
    usable = [each for each in main.versions if evidence.state(each) in DECISIVE or each in changed]
    lines, left = [], list(nightlies)
    for place, release in enumerate(usable):
        between = [each for each in left if axis.place[each] < axis.place[release]]
        left = left[len(between) :]
        if between and release in changed:
            # It starts with the last nightly from before the older release's branch was cut.
            earlier = nightlies[: nightlies.index(between[0])]
            lines.append(Line("nightly", [*earlier[-1:], *between]))
        elif evidence.must_search(between):
            lines.append(Line("nightly", [*usable[:place][-1:], *between, release]))
    if left:
        lines.append(Line("nightly", [*usable[-1:], *left]))
    return lines


def _show(evidence: Evidence, phase: Phase) -> None:
    axis, progress = evidence.axis, evidence.runner.progress
    if not axis.name:  # a few environments that are compared as a part of other work
        return
    verdicts = {version: VERDICT_OF[state] for version in axis.versions if (state := evidence.state(version))}
    progress.searching({axis.name: axis.main, **axis.patches, "nightly": axis.nightlies}, verdicts)
    progress.foresee(phase)


def _prefetch(evidence: Evidence, need: Need, later: Iterable[Need]) -> None:
    """Each core that `need` leaves idle builds an image for the needs that follow."""
    runner = evidence.runner
    idle = runner.width - sum(number - evidence.runs(version) for version, number in need.runs.items())
    untested = (evidence.first_target(v) for each in later for v in each.runs if not evidence.runs(v))
    for target in islice((each for each in untested if not runner.is_built(each)), max(idle, 0)):
        runner.prefetch(target)

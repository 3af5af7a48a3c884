"""How a scenario stands: one sentence, a few words for its badge, and its strip of versions."""

import math
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, get_args

from farm.model.finding import Finding, Transition
from farm.model.reasons import Reason
from farm.model.run import mixed_installations
from farm.model.units import count
from farm.model.verdict import Verdict
from farm.model.versions import in_order, is_nightly, version_key
from farm.oracles.timing import format_value
from farm.render.agreement import later_news, line_of, set_aside
from farm.render.answer import headline
from farm.render.evidence import Evidence, Line, axis_title
from farm.render.grid import Square
from farm.render.text import one_line
from farm.store.database import Stored

State = Literal["failing", "slower", "fixed", "newest passes", "passing", "unclear", "skipped"]
STATES: tuple[State, ...] = get_args(State)
MOST_MARKS = 120  # of a longer range, such as years of dates, only some untested versions are drawn
_MOST_NAMED = 4
_RECOVERED = 1.25  # times the level before a slowdown
_VERBS = {"pass": "passes", "fail": "fails", "other": "fails differently"}


@dataclass(frozen=True)
class Mark:
    """One version in a strip. With neither verdict nor run, nothing is known of it."""

    version: str
    verdict: Verdict | None = None
    run: str | None = None  # None with a verdict: inferred
    text: str = "not tested"
    height: float | None = None  # of a measured value, from 0 to 1
    turn: bool = False  # the first version after a change
    linked: bool = True  # whether its run has a page


@dataclass(frozen=True)
class Status:
    state: State
    sentence: str
    badge: str
    axis: str = ""
    marks: tuple[Mark, ...] = ()
    basis: str = ""  # what the sentence rests on
    caveats: tuple[str, ...] = ()
    searched: bool = False  # whether the sentence is that of the first search


def status_of(evidence: Evidence) -> Status:
    current = [stored for stored in evidence.findings if evidence.is_current(stored)]
    # A search that could run nothing has less to say than the reason why.
    if current and not (evidence.line and all(p.verdict == "skip" for p in current[0].value.points)):
        status = _searched(current[0], evidence)
    elif evidence.line:
        status = _sampled(evidence.line, evidence)
    else:
        return Status("skipped", "has not been run in its present form", "not run")
    marks = tuple(
        mark if mark.run in evidence.by_run else replace(mark, linked=False) for mark in status.marks
    )
    return replace(status, marks=marks, caveats=(*status.caveats, *_circumstances(status, evidence)))


def _circumstances(status: Status, evidence: Evidence) -> list[str]:
    shown = [result for mark in status.marks if mark.run and (result := evidence.result([mark.run]))]
    ran = [result for result in shown if result.verdict not in ("skip", "error")]
    caveats = []
    if evidence.scenario.reduction and any(result.run.device == "cpu" for result in ran):
        caveats.append(reduction_notice(evidence.scenario.reduction))
    mixed = (s for r in ran if r.verdict == "fail" for s in mixed_installations(r.run.outcome.libraries))
    return [*caveats, *(f"{text[0].upper()}{text[1:]}." for text in list(dict.fromkeys(mixed))[:2])]


def reduction_notice(reduction: str) -> str:
    return f"With no GPU, a reduction ran: {reduction.rstrip('.')}."


# From a search


def _searched(stored: Stored[Finding], evidence: Evidence) -> Status:
    finding = stored.value
    if (later := later_news(stored, evidence)) and (line := line_of(finding, evidence)):
        return _overtaken(line, later, evidence)
    marks = finding_marks(finding)
    state, badge = _outcome(finding, marks)
    sentence = headline(finding)
    if state == "failing" and finding.transitions and not badge.endswith(f" {finding.transitions[-1].after}"):
        sentence += f"; still {badge}"
    tested = sum(point.verdict not in ("skip", "error") for point in finding.points)
    inferred = (
        0 if finding.metric else len(finding.inferred.keys() - {point.version for point in finding.points})
    )
    basis = [f"Bisected: {tested} tested" + (f", {inferred} inferred" if inferred else "")]
    basis += [f"by {finding.metric}"] if finding.metric else []
    basis += ["on the GPU"] if finding.device == "gpu" else []
    caveats: tuple[str, ...] = ()
    if old := set_aside(stored, evidence):
        marks = tuple(
            Mark(mark.version, text="not tested by the search") if mark.version in old else mark
            for mark in marks
        )
        caveats = (
            f"In older runs that the search could not reuse, it {_in_words(old)}. "
            "The search infers otherwise: run those versions again to settle it.",
        )
    return Status(state, sentence, badge, finding.axis, marks, ", ".join(basis), caveats, searched=True)


def _in_words(squares: dict[str, Square]) -> str:
    where = {
        verdict: [at for at, square in squares.items() if square.verdict == verdict] for verdict in _VERBS
    }
    return " and ".join(f"{_VERBS[verdict]} on {_names(at)}" for verdict, at in where.items() if at)


def _overtaken(line: Line, later: dict[str, Square], evidence: Evidence) -> Status:
    """The search is no longer the answer, so the state, the sentence and the strip all come from the runs."""
    status = _sampled(line, evidence, "not bisected again")
    said = _in_words(later)
    caveat = f"In runs that the search does not account for, it {said}. Bisect again for a new answer."
    status = replace(status, caveats=(caveat, *status.caveats))
    newest = [at for at, square in line.squares.items() if square.verdict in _VERBS][-1]
    return status if newest in later else replace(status, state="unclear", badge="bisect again")


def finding_marks(finding: Finding, *, nightlies: bool = False) -> tuple[Mark, ...]:
    """The releases of a search's range, or its nightlies."""
    points = {point.version: point for point in finding.points}
    versions = in_order([*finding.versions, *points])
    versions = [v for v in versions if is_nightly(v) == nightlies] or ([] if nightlies else versions)
    if finding.axis == finding.package and not nightlies:
        versions = _without_unknown_patches(versions, {*points, *finding.inferred})
    every = math.ceil(len(versions) / MOST_MARKS)
    versions = [v for place, v in enumerate(versions) if v in points or place % every == 0]
    turns = {transition.after for transition in finding.transitions}
    logs = [math.log(point.estimate) for point in points.values() if point.estimate]
    marks = []
    for version in versions:
        if point := points.get(version):
            text, height = str(point.verdict), None
            if point.estimate:
                text = format_value(point.estimate, finding.unit)
                # Never less than a doubling from floor to ceiling, so that noise stays flat.
                height = (math.log(point.estimate) - min(logs)) / max(max(logs) - min(logs), math.log(2))
            elif 0 < point.failures < len(point.runs):
                text = f"{point.verdict} {point.failures}/{len(point.runs)}"
            run = point.runs[0] if point.runs else "-"
            marks.append(Mark(version, point.verdict, run, text, height, version in turns))
        elif (verdict := finding.inferred.get(version)) and not finding.metric:
            marks.append(Mark(version, verdict, None, f"{verdict} (inferred, not tested)"))
        else:
            marks.append(Mark(version))
    return tuple(marks)


def _without_unknown_patches(versions: list[str], known: set[str]) -> list[str]:
    """Two releases in three are patches that no search needs, and they would crowd out the rest."""
    minors = groupby(versions, key=lambda version: version_key(version)[0].release[:2])
    return [
        v for _, group in minors for place, v in enumerate(group) if not place or v in known or is_nightly(v)
    ]


def _outcome(finding: Finding, marks: tuple[Mark, ...]) -> tuple[State, str]:
    if finding.conclusion == "inconclusive":
        return "unclear", "inconclusive"
    main = [transition for transition in finding.transitions if transition.line == "main"]
    main = main or list(finding.transitions)
    last = main[-1] if main else None

    def at(version: str) -> str:
        return _titled(finding.axis, finding.package, version)

    change = last and f"{last.change} {'by' if last.untestable else 'in'} {at(last.after)}"
    if finding.metric:
        if not last or not change:
            return "passing", "no step found"
        return _pace(main), change
    newest = next((m for m in reversed(marks) if m.run and m.verdict in _VERBS), None)
    if newest is None or newest.verdict == "other":
        return "unclear", f"fails differently on {at(newest.version)}" if newest else "inconclusive"
    if newest.verdict == "fail":
        return "failing", f"fails on {at(newest.version)}"
    if last and change and last.change == "fixed":
        return "fixed", change
    failed = any(mark.verdict in ("fail", "other") for mark in marks)
    return "newest passes" if failed else "passing", f"passes on {at(newest.version)}"


def _pace(steps: list[Transition]) -> State:
    """A small gain after a large loss is no fix: the steps since the best level must cancel out."""
    loss = 0.0
    for step in steps:
        size = abs(math.log(step.ratio or 2))
        loss = loss + size if step.change == "slower" else max(loss - size, 0)
    if steps[-1].change == "slower" or loss > math.log(_RECOVERED):
        return "slower"
    return "fixed" if any(step.change == "slower" for step in steps) else "passing"


# From a matrix alone, which says nothing of the versions in between


def _sampled(line: Line, evidence: Evidence, search: str = "not bisected") -> Status:
    squares = line.squares
    ran = {version: square for version, square in squares.items() if square.verdict in _VERBS}
    turns = {after for before, after in zip(ran, list(ran)[1:], strict=False) if _differ(ran, before, after)}
    marks = tuple(replace(_mark(at, square), turn=at in turns) for at, square in squares.items())
    if not ran:
        last = list(squares.values())[-1].shown
        reason = one_line(last.judgement.reason, 160)
        if any(square.verdict == "error" for square in squares.values()):
            broken = next(square for square in squares.values() if square.verdict == "error")
            reason = one_line(broken.shown.judgement.reason, 160)
            return Status("unclear", f"could not be run: {reason}", "error", line.axis, marks)
        if last.reason_code == Reason.NEEDS_GPU:
            return Status("skipped", reason, "needs a GPU", line.axis, marks)
        return Status("skipped", f"skipped: {reason}", "skipped", line.axis, marks)

    newest, square = list(ran.items())[-1]
    failed = any(square.verdict != "pass" for square in ran.values())
    states: dict[str, State] = {"fail": "failing", "pass": "newest passes" if failed else "passing"}
    badge = f"{_VERBS[square.verdict]} on {_titled(line.axis, square.cell.package, newest)}"
    basis = ", ".join(filter(None, (f"{len(ran)} tested, {search}", line.fixed)))
    on_line = {id(square) for square in squares.values()}
    elsewhere = [s for s in evidence.grid.squares if id(s) not in on_line and s.verdict == "fail"]
    caveats = []
    if flaky := [f"{at} ({s.text})" for at, s in ran.items() if s.disagree]:
        caveats.append(f"Samples disagree on {_names(flaky)}.")
    if elsewhere and square.verdict != "fail":
        caveats.append(f"It {'also ' if failed else ''}fails on {_names([s.label for s in elsewhere])}.")
    state = "unclear" if elsewhere and not failed else states.get(square.verdict, "unclear")
    return Status(state, _sentence(line.axis, ran), badge, line.axis, marks, basis, tuple(caveats))


def _differ(squares: dict[str, Square], one: str, other: str) -> bool:
    return squares[one].verdict != squares[other].verdict


def _sentence(axis: str, ran: dict[str, Square]) -> str:
    *older, (newest, square) = ran.items()
    package = square.cell.package
    verb, name = _VERBS[square.verdict], _titled(axis, package, newest)
    if not older:
        return f"{verb} on {name}, the only one tested"
    if all(earlier.verdict == square.verdict for _, earlier in older):
        first = _titled(axis, package, older[0][0])
        if square.verdict == "pass":
            return f"passes on {'both' if len(ran) == 2 else f'all {len(ran)}'} tested, {first} to {newest}"
        return f"still {verb} on the newest tested, {name}, as on every one tested from {older[0][0]}"
    before = dict(older)
    clauses = [
        f"{_VERBS[verdict]} on {_titled(axis, package, where)}"
        for verdict in (("fail", "other") if square.verdict == "pass" else _VERBS)
        if verdict != square.verdict and (where := _stretches(before, verdict))
    ]
    if square.verdict != "pass" and (where := _stretches(before, square.verdict)):
        return "; ".join([*clauses, f"{verb} on {where}, and on the newest tested, {newest}"])
    return "; ".join([*clauses, f"{verb} on the newest tested, {newest}"])


def _stretches(ran: dict[str, Square], verdict: str) -> str:
    names = []
    for found, group in groupby(ran, key=lambda version: ran[version].verdict):
        versions = list(group)
        if found == verdict:
            long = len(versions) > 3
            names += (
                [f"the {len(versions)} tested from {versions[0]} to {versions[-1]}"] if long else versions
            )
    return _names(names)


def _mark(version: str, square: Square) -> Mark:
    return Mark(version, square.verdict, square.shown.run.id, square.text)


def _titled(axis: str, package: str, version: str) -> str:
    if axis == package:
        return version
    return f"dependencies as of {version}" if axis == "date" else f"{axis_title(axis)} {version}"


def _names(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], count(len(names) - _MOST_NAMED + 1, "other")]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))

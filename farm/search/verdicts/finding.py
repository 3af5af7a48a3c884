"""Writes the finding of a finished search."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from farm.model.finding import Conclusion, Finding, Point, Transition
from farm.model.units import count
from farm.model.verdict import Verdict
from farm.model.versions import minor_of, version_key
from farm.oracles.same_failure import same_failure
from farm.search.axis import Lines
from farm.search.verdicts.absence import ruled_out, ruled_out_note
from farm.search.verdicts.boundaries import boundaries, confidence, inferred
from farm.search.verdicts.evidence import State, View

_VERDICTS: dict[State, Verdict] = {
    "fail": "fail",
    "pass": "pass",
    "variant": "other",
    "other": "other",
    "absent": "skip",
    "skip": "skip",
}
_LEAST_CONFIDENCE = 0.9
_MOST_NOTES = 6  # about versions that gave no answer


def conclude(
    blank: Finding,
    lines: Lines,
    searched: Sequence[tuple[str, Sequence[str]]],
    view: View,
    order: Sequence[str],
) -> Finding:
    transitions = [step for name, line in searched for step in _transitions(name, line, view)]
    transitions = [_beside_nightlies(step, transitions, lines, view) for step in transitions]
    places = {version: place for place, version in enumerate(order, 1)}
    points = tuple(_point(each, view, lines.line_of(each), places[each]) for each in view.seen)
    obstacle = replace(blank, points=points).obstacle
    doubts = [f"Nothing could be tested: {obstacle}."] if obstacle else _doubts(view, transitions)
    unchanged: Conclusion = "always" if view.having("fail") else "never"
    conclusion: Conclusion = "inconclusive" if doubts else "changes" if transitions else unchanged
    rates = ruled_out(view) if conclusion == "never" else None
    walked = {*lines.releases, *view.seen, *(version for _, line in searched for version in line)}
    every_line = [*(line for _, line in searched), *lines.patches.values()]
    return replace(
        blank,
        symptom=view.learned.text if view.learned else blank.symptom,
        symptom_origin=_origin(view),
        conclusion=conclusion,
        versions=tuple(version for version in lines.versions if version in walked),
        points=points,
        transitions=tuple(transitions),
        inferred={
            each: _VERDICTS[state] for line in every_line for each, state in inferred(line, view).items()
        },
        ruled_out=rates,
        notes=(
            *doubts,
            *_unanswered(view, transitions),
            *_caveats(view),
            *([ruled_out_note(rates)] if rates else []),
            *blank.notes,
        ),
    )


def verdicts_so_far(view: View) -> dict[str, Verdict]:
    return {version: _VERDICTS[seen.state] for version, seen in view.seen.items()}


def _transitions(name: str, line: Sequence[str], view: View) -> Iterator[Transition]:
    for boundary in boundaries(line, view):
        between = line[boundary.low + 1 : boundary.high]
        untried = tuple(version for version in between if version not in view.seen)
        some = count(len(untried), "version")
        note = f"the change may also be in {some} between them that farm did not try"
        yield Transition(
            name,
            line[boundary.low],
            line[boundary.high],
            boundary.change,
            untestable=tuple(version for version in between if version in view.seen),
            untried=untried,
            notes=(note,) if untried else (),
            confidence=confidence(line, boundary, view),
        )


def _beside_nightlies(step: Transition, every: Sequence[Transition], lines: Lines, view: View) -> Transition:
    """Say why a change on the main line was not narrowed to a day."""
    if step.line != "main" or not lines.nightlies:
        return step
    span = version_key(step.before), version_key(step.after)
    within = [each for each in lines.nightlies if span[0] < version_key(each) < span[1]]
    if any(each.line == "nightly" and each.change == step.change and each.after in within for each in every):
        return step
    if not within:
        note = f"no nightly lies between these two: the oldest on the index is {lines.nightlies[0]}"
    elif len(within) == 1 and view.state(within[0]) in (None, "pass", "fail"):
        note = f"the change was not narrowed to a day, because only one nightly lies between: {within[0]}"
    elif {view.state(within[0]), view.state(within[-1])} <= {"skip", "absent", "other"}:
        note = f"neither the first nor the last nightly of {minor_of(step.after)} gave an answer"
    else:
        note = (
            f"the nightlies from {within[0]} to {within[-1]} do not show this change: "
            "it was made on another day, or on the release branch"
        )
    return replace(step, notes=(*step.notes, note))


def _why_absent(version: str, view: View) -> str:
    """A release lacks a name that the script uses. If an older one has that name, it was removed."""
    older = takewhile(lambda each: each != version, view.seen)
    was_removed = any(view.state(each) in ("pass", "fail") for each in older)
    return f"too {'new' if was_removed else 'old'} for the script"


def _point(version: str, view: View, line: str, order: int) -> Point:
    seen = view.seen[version]
    shown = seen.shown
    return Point(
        version,
        _VERDICTS[seen.state],
        line,
        order,
        f"{_why_absent(version, view)}: {shown.reason}" if seen.state == "absent" else shown.reason,
        shown.signature,
        (shown.run, *(sample.run for sample in seen.samples if sample is not shown)),
        seen.failures,
    )


def _origin(view: View) -> str:
    if view.learned_at is None:
        return ""
    why = "the reported version" if view.learned_at == view.reported else "the newest failure seen"
    return f"learned at {view.learned_at}, {why}"


def _doubts(view: View, transitions: Sequence[Transition]) -> list[str]:
    """The reason why there is no answer, if there is none."""
    failing, passing, reported = view.having("fail"), view.having("pass"), view.reported
    if not failing and not passing:
        return ["No version passed or showed the symptom."]
    if not failing and reported and reported not in passing:
        return [f"The symptom was not seen, but {reported}, where it was reported, gave no answer."]
    if failing and passing and not transitions:
        return [f"{failing[0]} fails and {passing[0]} passes, but nothing between them could be compared."]
    if view.odds.flaky and sum(seen.failures for seen in view.seen.values()) == 1:
        runs = view.runs(failing[0])
        return [f"The symptom showed once in {runs} runs of {failing[0]}, which is too rare to bisect."]
    if any(step.confidence is not None and step.confidence < _LEAST_CONFIDENCE for step in transitions):
        return ["The symptom is too rare to bisect with this number of runs: raise --repeat."]
    return []


def _unanswered(view: View, transitions: Sequence[Transition]) -> list[str]:
    """Notes on the versions that gave no answer. Neighbours with the same reason share a note."""
    told = {side for step in transitions if step.change == "changed" for side in (step.before, step.after)}
    groups: list[list[str]] = []
    for version in view.seen:
        if not groups or not _one_reason(view, groups[-1][0], version):
            groups.append([])
        groups[-1].append(version)
    groups = [group for group in groups if view.state(group[0]) not in ("pass", "fail")]
    notes = [_note(group, view) for group in groups if not told.intersection(group)]
    if len(notes) > _MOST_NOTES:
        more = len(notes) - _MOST_NOTES + 1
        notes[_MOST_NOTES - 1 :] = [f"{more} more ranges of versions gave no answer: see --json."]
    return notes


def _one_reason(view: View, first: str, second: str) -> bool:
    one, other = view.seen[first], view.seen[second]
    if one.state != other.state or one.state in ("absent", "pass", "fail"):
        return one.state == other.state
    ours, theirs = one.shown.signature, other.shown.signature
    if ours and theirs:
        return same_failure(ours, theirs)
    return other.shown.reason in (one.shown.reason, one.shown.reason.replace(first, second))


def _note(group: Sequence[str], view: View) -> str:
    seen = view.seen[group[-1]]
    span = group[0] if len(group) == 1 else f"{len(group)} versions tried from {group[0]} to {group[-1]}"
    reason = seen.shown.reason.rstrip(".")
    if seen.state == "absent":
        why = _why_absent(group[0], view).capitalize()
        return f"{why}: {span} ({reason}). If that is the bug, name it with --match."
    if seen.state == "skip":
        return f"Could not be tested: {span} ({reason})."
    return f"Failing in another way, which may hide the symptom: {span} ({reason})."


def _caveats(view: View) -> Iterator[str]:
    failing = [view.seen[version] for version in view.having("fail")]
    if (reported := view.reported) and view.state(reported) == "pass":
        yield f"The symptom did not show in {count(view.runs(reported), 'run')} of the reported {reported}."
    if forked := sum(bool(sample.parent) for seen in view.seen.values() for sample in seen.samples):
        yield (
            f"{count(forked, 'run')} were forked after the script's imports, since such runs showed the"
            " symptom too. --fresh turns that off."
        )
    if view.odds.flaky:
        failures, runs = sum(seen.failures for seen in failing), sum(len(seen.samples) for seen in failing)
        yield (
            f"The symptom is flaky: it showed in {failures} of {runs} runs of the versions that have it. "
            "A version that is not next to a change, and passed only a few times, may have it too."
        )

"""The conclusion of a search by verdicts, and its notes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from farm.model.finding import Conclusion, Finding, Transition
from farm.model.units import count
from farm.oracles.same_failure import same_failure
from farm.search.evidence import State
from farm.search.verdicts.absence import ruled_out
from farm.search.verdicts.states import States

_LEAST_CONFIDENCE = 0.9
_MOST_NOTES = 6  # about versions that gave no answer


def concluded(finding: Finding, states: States, reported: str | None) -> Finding:
    """`finding` has its points and its transitions."""
    doubts = _doubts(states, finding.transitions, reported)
    if finding.obstacle:
        doubts = [f"Nothing could be tested: {finding.obstacle}."]
    conclusion: Conclusion = "never"
    if doubts:
        conclusion = "inconclusive"
    elif finding.transitions:
        conclusion = "changes"
    elif _having(states, "fail"):
        conclusion = "always"
    else:
        passes = {version: set(states.of[version].passes) for version in _having(states, "pass")}
        finding = replace(finding, ruled_out=ruled_out(passes))
    return replace(
        finding,
        symptom=states.learned.text if states.learned else finding.symptom,
        symptom_origin=_origin(states, reported),
        conclusion=conclusion,
        notes=(*doubts, *_unanswered(states, finding.transitions), *_caveats(states, reported)),
    )


def why_absent(version: str, states: States) -> str:
    """A release lacks a name that the script uses. If an older one has that name, it was removed."""
    older = takewhile(lambda each: each != version, states.of)
    was_removed = any(states.of[each].state in ("pass", "fail") for each in older)
    return f"too {'new' if was_removed else 'old'} for the script"


def _having(states: States, state: State) -> list[str]:
    return [version for version, seen in states.of.items() if seen.state == state]


def _origin(states: States, reported: str | None) -> str:
    if states.learned_at is None:
        return ""
    why = "the reported version" if states.learned_at == reported else "the newest failure seen"
    return f"learned at {states.learned_at}, {why}"


def _doubts(states: States, transitions: Sequence[Transition], reported: str | None) -> list[str]:
    """The reason why there is no answer, if there is none."""
    failing, passing = _having(states, "fail"), _having(states, "pass")
    if not failing and not passing:
        return ["No version passed or showed the symptom."]
    if not failing and reported and reported not in passing:
        return [f"The symptom was not seen, but {reported}, where it was reported, gave no answer."]
    if failing and passing and not transitions:
        return [f"{failing[0]} fails and {passing[0]} passes, but nothing between them could be compared."]
    if states.odds.flaky and sum(seen.failures for seen in states.of.values()) == 1:
        runs = len(states.of[failing[0]].runs)
        return [f"The symptom showed once in {runs} runs of {failing[0]}, which is too rare to bisect."]
    if any(step.confidence is not None and step.confidence < _LEAST_CONFIDENCE for step in transitions):
        return ["The symptom is too rare to bisect with this number of runs: raise --repeat."]
    return []


def _unanswered(states: States, transitions: Sequence[Transition]) -> list[str]:
    """Notes on the versions that gave no answer. Neighbours with the same reason share a note."""
    told = {side for step in transitions if step.change == "changed" for side in (step.before, step.after)}
    groups: list[list[str]] = []
    for version in states.of:
        if not groups or not _one_reason(states, groups[-1][0], version):
            groups.append([])
        groups[-1].append(version)
    groups = [group for group in groups if states.of[group[0]].state not in ("pass", "fail")]
    notes = [_note(group, states) for group in groups if not told.intersection(group)]
    if len(notes) > _MOST_NOTES:
        more = len(notes) - _MOST_NOTES + 1
        notes[_MOST_NOTES - 1 :] = [f"{more} more ranges of versions gave no answer: see --json."]
    return notes


def _one_reason(states: States, first: str, second: str) -> bool:
    one, other = states.of[first], states.of[second]
    if one.state != other.state or one.state in ("absent", "pass", "fail"):
        return one.state == other.state
    ours, theirs = one.shown.signature, other.shown.signature
    if ours and theirs:
        return same_failure(ours, theirs)
    return other.shown.reason in (one.shown.reason, one.shown.reason.replace(first, second))


def _note(group: Sequence[str], states: States) -> str:
    seen = states.of[group[-1]]
    span = group[0] if len(group) == 1 else f"{len(group)} versions tried from {group[0]} to {group[-1]}"
    reason = seen.shown.reason.rstrip(".")
    if seen.state == "absent":
        why = why_absent(group[0], states).capitalize()
        return f"{why}: {span} ({reason}). If that is the bug, name it with --match."
    if seen.state == "skip":
        return f"Could not be tested: {span} ({reason})."
    return f"Failing in another way, which may hide the symptom: {span} ({reason})."


def _caveats(states: States, reported: str | None) -> Iterator[str]:
    if reported in _having(states, "pass"):
        runs = len(states.of[reported].runs)
        yield f"The symptom did not show in {count(runs, 'run')} of the reported {reported}."
    if states.odds.flaky:
        failing = [states.of[version] for version in _having(states, "fail")]
        failures, runs = sum(seen.failures for seen in failing), sum(len(seen.runs) for seen in failing)
        yield (
            f"The symptom is flaky: it showed in {failures} of {runs} runs of the versions that have it. "
            "A version that is not next to a change, and passed only a few times, may have it too."
        )

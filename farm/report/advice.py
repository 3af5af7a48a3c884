"""The first words of a finding: which package is at fault, and since when."""

from collections.abc import Sequence

from farm.model.finding import Culprit, Finding, Transition
from farm.model.slowdowns import Slowdown, on_the_newest
from farm.model.units import listing
from farm.model.versions import minor_of, version_key
from farm.report.transitions import describe
from farm.report.words import Advice, axis_name, capital, remedy_in_words


def advice(finding: Finding) -> Advice | None:
    """None if no transition is certain."""
    steps, remedy = finding.main_transitions, remedy_in_words(finding.remedy)
    if finding.remedy and not steps:  # a suite whose range to paste did not pass as it stood
        return Advice(
            f"No release of {axis_name(finding.axis)} that was tested breaks the suite with the dependencies"
            " of its day, but the suite was not seen to pass with what pip installs today",
            remedy,
        )
    if finding.conclusion != "changes" or not steps or finding.subject_unused or finding.commits:
        return None
    at_fault = _at_fault(finding, steps)
    clauses: list[str] = []
    for step in steps:
        verb = describe(finding, step).verb
        clauses.append(f"{verb.later if clauses else verb.first} {_place(finding, step, at_fault)}")
    story = ", and ".join(filter(None, (", ".join(clauses[:-1]), clauses[-1])))
    if (left := on_the_newest(finding)) and left.is_disputed:
        story += f"; {_doubt(finding, left)}"
    if not at_fault:
        return Advice(capital(story), remedy)
    names = listing([axis_name(name) for name in at_fault])
    # What was never mended may be meant, as the removal of a function is.
    if _is_mended(steps) and len(at_fault) == 1 and not finding.suite:
        return Advice(f"{'An' if names[0].upper() in 'AEIOX' else 'A'} {names} bug: {story}", remedy)
    return Advice(f"A change in {names}: {story}", remedy)


def _doubt(finding: Finding, left: Slowdown) -> str:
    seen = "most of the loss seems gone" if left.is_slow_by_steps else "the loss seems to be back"
    return f"{seen} on {axis_name(finding.axis)} {left.version}, but no single step was proven"


def _is_mended(steps: Sequence[Transition]) -> bool:
    """A gain in speed mends something only after a loss."""
    was_slower = any(step.change == "slower" for step in steps)
    return steps[-1].change == "fixed" or (steps[-1].change == "faster" and was_slower)


def _at_fault(finding: Finding, steps: Sequence[Transition]) -> list[str]:
    """The packages that cause every change. A break keeps its cause when later releases fail differently."""
    kept = list(steps)
    while kept and finding.is_between_failures(kept[-1]):
        kept.pop()
    decisive = kept if kept and kept[-1].change == "introduced" else steps
    causes = [_causes(finding, step) for step in decisive]
    return [name for name in causes[-1] if all(name in each for each in causes)]


def _causes(finding: Finding, step: Transition) -> list[str]:
    """Empty if other packages changed too, and nothing has told them apart."""
    found = step.explain
    if found and found.package and (found.conclusion == "native" or found.breaks_good):
        return [found.package]
    blames = [reason.blame for reason in step.reasons] or [step.blame]
    if all(blame and blame.conclusion == "found" for blame in blames):
        return list(dict.fromkeys(name for blame in blames if blame for name in blame.at_fault))
    is_alone = not step.confounders and not any(blames) and not any(r.is_another_cause for r in step.reasons)
    return [finding.axis] if is_alone and finding.axis != "date" else []


def _place(finding: Finding, step: Transition, at_fault: Sequence[str]) -> str:
    title = axis_name(finding.axis)
    place = f"{title} {step.after}"
    if step.untestable or step.untried:
        place = f"a version between {title} {step.before} and {step.after}"
    blamed = step.blame.culprits if step.blame and step.blame.conclusion == "found" else ()
    others = {
        each.package: each for each in blamed if each.good and each.bad and each.package != finding.axis
    }
    causes = at_fault or _causes(finding, step)
    culprits = [others[name] for name in causes if name in others]
    if not culprits:
        return place
    ends_it = step.change in ("fixed", "faster") or (step.blame and step.blame.is_a_fix)
    if ends_it and len(culprits) == 1 and culprits[0].after and finding.axis not in causes:
        return f"{axis_name(culprits[0].package)} {culprits[0].after}"
    return f"{place}, which brings {listing([_brought(each) for each in culprits])}"


def _brought(culprit: Culprit) -> str:
    old, new = sorted((str(culprit.good), str(culprit.bad)), key=version_key)
    old_major, new_major = (version.partition(".")[0] for version in (old, new))
    if culprit.package == "python":
        new = minor_of(new)
    elif culprit.tied and old_major != new_major:
        new = new_major
    return f"{axis_name(culprit.package)} {new}"

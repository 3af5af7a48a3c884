"""The first words of an answer: which package is at fault, and what to install."""

from collections.abc import Sequence
from dataclasses import dataclass

from farm.model.finding import Blame, Culprit, Finding, Transition
from farm.model.gaps import Gap
from farm.model.units import listing
from farm.model.versions import minor_of, version_key
from farm.report.gaps import gap_lines
from farm.report.remedy import remedy_in_words
from farm.report.text import one_line
from farm.report.words import axis_name, capital

_MENDS = ("fixed", "faster")


@dataclass(frozen=True)
class Advice:
    headline: str  # a sentence, without its full stop
    remedy: str = ""  # sentences, with the command between backticks

    @property
    def lines(self) -> list[str]:
        return [f"{self.headline}.", *filter(None, [self.remedy])]


def opening_lines(gaps: Sequence[Gap], advice: Advice | None = None) -> list[str]:
    """For a terminal, with an empty line after them."""
    lines = [*gap_lines(gaps), *(advice.lines if advice else ())]
    return [*map(one_line, lines), ""] if lines else []


def advice_on(finding: Finding, history: Sequence[tuple[Transition, str]]) -> Advice | None:
    """`history` has each transition with its words, such as "24 times slower". None if none is certain."""
    main = [pair for pair in history if pair[0].line == "main"] or list(history)
    if finding.remedy and not main:
        return Advice(_only_today(finding), remedy_in_words(finding.remedy))
    if finding.conclusion != "changes" or not main or finding.subject_unused or finding.commits:
        return None
    steps = [step for step, _ in main]
    decisive = _without_later_errors(finding, steps)
    at_fault = _at_fault(finding, decisive)
    clauses = [
        _clause(finding, step, verb, at_fault, steps[:place]) for place, (step, verb) in enumerate(main)
    ]
    story = ", and ".join(filter(None, (", ".join(clauses[:-1]), clauses[-1])))
    story = story if finding.suite or story.startswith("the ") else f"it {story}"
    if not at_fault:
        return Advice(capital(story), remedy_in_words(finding.remedy))
    names = listing([axis_name(name) for name in at_fault])
    # What was never mended may be meant, as the removal of a function is.
    is_a_bug = _is_mended(steps) and len(at_fault) == 1 and not finding.suite
    opening = f"{'An' if names[0] in 'AEIOU' else 'A'} {names} bug" if is_a_bug else f"A change in {names}"
    return Advice(f"{opening}: {story}", remedy_in_words(finding.remedy))


def _only_today(finding: Finding) -> str:
    """Of a suite whose range to paste did not pass as it stood."""
    return (
        f"No release of {axis_name(finding.axis)} that was tested breaks the suite with the dependencies"
        " of its day, but the suite was not seen to pass with what pip installs today"
    )


def _without_later_errors(finding: Finding, steps: Sequence[Transition]) -> Sequence[Transition]:
    """A break keeps its cause and its remedy when later releases fail with another error."""
    kept = list(steps)
    while kept and finding.is_between_failures(kept[-1]):
        kept.pop()
    return kept if kept and kept[-1].change == "introduced" else steps


def _is_mended(steps: Sequence[Transition]) -> bool:
    """A gain in speed mends something only after a loss."""
    was_slower = any(step.change == "slower" for step in steps)
    return steps[-1].change == "fixed" or (steps[-1].change == "faster" and was_slower)


def _causes(finding: Finding, step: Transition) -> list[str]:
    """Empty if other packages changed too, and nothing has told them apart."""
    if step.explain and step.explain.conclusion != "inconclusive" and step.explain.package:
        return [step.explain.package]
    blames = [reason.blame for reason in step.reasons] or [step.blame]
    if all(blame and blame.conclusion == "found" for blame in blames):
        return list(dict.fromkeys(name for blame in blames if blame for name in blame.at_fault))
    is_alone = not step.confounders and not any(blames) and not any(r.is_another_cause for r in step.reasons)
    return [finding.axis] if is_alone and finding.axis != "date" else []


def _at_fault(finding: Finding, steps: Sequence[Transition]) -> list[str]:
    """The packages that are a cause of every change."""
    causes = [_causes(finding, step) for step in steps]
    return [name for name in causes[-1] if all(name in each for each in causes)]


def _culprit(step: Transition, package: str) -> Culprit | None:
    culprits = step.blame.culprits if step.blame and step.blame.conclusion == "found" else ()
    return next((each for each in culprits if each.package == package), None)


def _clause(
    finding: Finding, step: Transition, verb: str, at_fault: Sequence[str], earlier: Sequence[Transition]
) -> str:
    title = axis_name(finding.axis)
    place = f"{title} {step.after}"
    if step.untestable or step.untried:
        place = f"a version between {title} {step.before} and {step.after}"
    others = [name for name in at_fault or _causes(finding, step) if name != finding.axis]
    culprits = [each for name in others if (each := _culprit(step, name)) and each.good and each.bad]
    if step.change in _MENDS and len(culprits) == 1 and culprits[0].after and finding.axis not in at_fault:
        place = f"{axis_name(culprits[0].package)} {culprits[0].after}"
    elif culprits:
        place += f", which brings {listing([_brought(each) for each in culprits])}"
    if finding.suite:
        return f"{verb} at {place}"
    if step.change == "introduced" and verb in ("introduced", "back"):
        return f"fails {'again ' if verb == 'back' else ''}from {place}"
    if step.change in ("fixed", "slower", "faster"):
        return f"is {verb} {'in' if step.change == 'fixed' else 'from'} {place}"
    return f"{verb.replace('the output changes', 'gives other output') if earlier else verb} in {place}"


def _brought(culprit: Culprit) -> str:
    old, new = sorted((str(culprit.good), str(culprit.bad)), key=version_key)
    majors = [version.partition(".")[0] for version in (old, new)]
    is_a_new_major = majors[0] != majors[1] and culprit.tied
    shown = minor_of(new) if culprit.package == "python" else majors[1] if is_a_new_major else new
    return f"{axis_name(culprit.package)} {shown}"


def advice_on_blame(blame: Blame) -> Advice | None:
    if blame.conclusion != "found":
        return None
    named = [each for each in blame.culprits if each.package in blame.at_fault]
    is_mended = all(
        each.good and each.bad and version_key(each.good) > version_key(each.bad) for each in named
    )
    names = listing([axis_name(each.package) for each in named])
    remedy = remedy_in_words(blame.remedy)
    if len(named) > 1 or not (named[0].good and named[0].bad):
        return Advice(f"The cause is {names}", remedy)
    one = named[0]
    place = f"{names} {one.after}" if one.after else f"a release between {names} {one.bad} and {one.good}"
    if is_mended:
        return Advice(f"A bug in {names}: it is fixed in {place}", remedy)
    place = place if one.after else f"a release between {names} {one.good} and {one.bad}"
    return Advice(f"A change in {names}: it comes with {place}", remedy)

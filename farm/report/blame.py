"""A blame in plain words."""

from farm.model.finding import Blame, Culprit
from farm.model.units import count, listing
from farm.model.versions import version_key
from farm.report.advice import advice_on_blame, opening_lines
from farm.report.text import indented_line
from farm.subjects import subject_named


def blame_headline(blame: Blame) -> str:
    if blame.conclusion == "no-difference":
        return "no difference between the two environments"
    if blame.conclusion != "found":
        return "inconclusive"
    if len(blame.culprits) == 1:
        return _culprit(blame.culprits[0])
    joint = ", together" if blame.together else " (all must be put back)"
    return listing(tuple(map(_culprit, blame.culprits)), len(blame.culprits)) + joint


def _culprit(culprit: Culprit) -> str:
    if culprit.good is None:
        text = f"the presence of {culprit.package} {culprit.bad}"
    elif culprit.bad is None:
        text = f"the absence of {culprit.package} {culprit.good}"
    elif version_key(culprit.good) < version_key(culprit.bad):
        text = f"{culprit.package} {culprit.before or culprit.good} -> {culprit.after or culprit.bad}"
    else:
        broken, fixed = culprit.before or culprit.bad, culprit.after or culprit.good
        text = f"{culprit.package} {broken}, fixed in {culprit.package} {fixed}"
    return f"{text} (its version could not be changed alone)" if culprit.tied else text


def blame_answer(blame: Blame) -> str:
    return "\n".join([*opening_lines(blame.gaps, advice_on_blame(blame)), blame_evidence(blame)])


def blame_evidence(blame: Blame) -> str:
    title = subject_named(blame.bad.package).title
    good, bad = blame.files or (f"{title} {cell.label}" for cell in (blame.good, blame.bad))
    python = f", on Python {blame.bad.python}" if blame.files and blame.bad.python else ""
    lines = [
        f"{blame.scenario}: {blame.error or blame.symptom}" if blame.symptom else blame.scenario,
        f"  good: {good}{python and f', on Python {blame.good.python}'}",
        f"   bad: {bad}{python}",
        f"  {'cause: ' if blame.conclusion == 'found' else ''}{blame_headline(blame)}",
    ]
    lines += [
        f"      the good environment has {each.package} {each.good}, and the bad one {each.bad}"
        for each in blame.culprits
        if each.before and {each.before, each.after} != {each.good, each.bad}
    ]
    lines += [f"      changes: {blame.changes}"] if blame.changes else []
    if blame.conclusion == "found" and blame.compared:
        lines.append(f"The two environments differ in {count(blame.compared, 'package')}.")
    lines += blame.notes
    return "\n".join(map(indented_line, lines))

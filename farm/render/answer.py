"""A finding or a blame in plain words."""

from dataclasses import dataclass
from textwrap import wrap

from farm.model.finding import Blame, Culprit, Finding, Point, Transition
from farm.model.units import count, listing
from farm.model.verdict import VERDICTS
from farm.model.versions import version_key
from farm.oracles.timing import format_value
from farm.render.text import one_line
from farm.subjects import subject_named

_AXIS_TITLES = {"python": "Python", "cuda": "CUDA", "cudnn": "cuDNN", "date": "dependencies as of"}
_DOES = {"pass": "passes", "fail": "fails", "other": "fails differently"}
_NAMED_CONFOUNDERS = 4


@dataclass(frozen=True)
class Step:
    """One transition in words: `verb` `place` (`contrast`), then the details."""

    verb: str
    place: str
    contrast: str
    details: tuple[str, ...]
    transition: Transition


def headline(finding: Finding) -> str:
    """One sentence, such as "introduced in 2.14.0, fixed in 2.20.0"."""
    if finding.subject_unused:
        return f"the script never imports {axis_title(finding)}; {_history(finding)}"
    return _history(finding)


def _history(finding: Finding) -> str:
    told = steps(finding)
    main = [step for step in told if step.transition.line == "main"] or told
    if not main:
        return _no_change(finding)
    sentence = ", ".join(f"{step.verb} {step.place}" for step in main)
    if finding.conclusion == "inconclusive":
        return f"inconclusive: perhaps {sentence}"
    causes = [_cause(finding, step.transition.blame) for step in main]
    return f"{sentence}; {causes[0]}" if len(main) == 1 and causes[0] else sentence


def answer(finding: Finding) -> str:
    """The whole answer as plain text, safe for a terminal."""
    lines = [one_line(f"{finding.scenario}: {subject_line(finding)}", 300)]
    told = steps(finding)
    if not told or finding.conclusion == "inconclusive" or finding.subject_unused:
        lines.append(f"  {one_line(headline(finding))}")
    openings = [f"{step.verb} {step.place.partition(' ')[0]}" for step in told]
    for step, opening in zip(told, openings, strict=True):
        aligned = opening.ljust(max(map(len, openings)) if step.transition.line == "main" else 0)
        lines.append(f"  {aligned} {step.place.partition(' ')[2]}   ({step.contrast})")
        details = [*step.details, *filter(None, [_link(step.transition)])]
        lines += [f"      {one_line(detail)}" for detail in details]
    lines += [one_line(line) for line in (*context(finding), coverage(finding))]
    lines += _tested(finding)
    return "\n".join([*lines, *(f"Note: {one_line(note)}" for note in finding.notes)])


def _tested(finding: Finding) -> list[str]:
    lines = []
    for verdict in VERDICTS if finding.metric is None else ():
        if versions := " ".join(point.version for point in finding.points if point.verdict == verdict):
            lines += wrap(
                versions,
                100,
                initial_indent=f"  {verdict:<6}",
                subsequent_indent=" " * 8,
                break_on_hyphens=False,
            )
    return lines


def subject_line(finding: Finding) -> str:
    """What was looked for."""
    return finding.symptom or finding.metric or "any failure"


def axis_title(finding: Finding) -> str:
    return _AXIS_TITLES.get(finding.axis) or subject_named(finding.axis).title


def context(finding: Finding) -> list[str]:
    """Whether it is still there, where the symptom came from, and what was held fixed."""
    main = [point for point in finding.points if point.line != "nightly"]
    lines = [f"The symptom was {finding.symptom_origin}."] if finding.symptom_origin else []
    if finding.transitions and finding.metric is None and main and main[-1].verdict == "fail":
        lines.insert(0, f"It still fails at the end of the range, {main[-1].version}.")
    if finding.subject_unused:
        lines.append(
            f"The script ran beside each release of {axis_title(finding)}, with that release's dependencies."
            " To search the package that it does use, add --package NAME."
        )
    if finding.cell and finding.axis != finding.package:
        lines.append(f"The rest stayed at {subject_named(finding.package).title} {finding.cell.label}.")
    return lines


def coverage(finding: Finding) -> str:
    """What was tested, what is only inferred, and what is neither."""
    tried = {point.version: point.verdict for point in finding.points}
    versions = {*finding.versions, *tried}
    skipped = sum(verdict == "skip" for verdict in tried.values())
    inferred = len(versions & finding.inferred.keys() - tried.keys())
    unknown = len(versions) - len(tried) - inferred
    noun = {"date": "date", "python": "Python version"}.get(finding.axis, "release")
    amount = f"{len(tried) - skipped} of {count(len(versions), noun)}"
    rest = [
        f"{skipped} could not be tested" if skipped else "",
        f"{inferred:,} only inferred from their neighbours" if inferred > 1 else "1 only inferred" * inferred,
        f"{unknown:,} not looked at" if unknown else "",
    ]
    where = "a GPU" if finding.device == "gpu" else "the CPU"
    return "; ".join(filter(None, [f"Tested {amount} on {where}", *rest])) + "."


def steps(finding: Finding) -> list[Step]:
    points = {point.version: point for point in finding.points}
    told, gone = [], False
    for transition in finding.transitions:
        before, after = points.get(transition.before), points.get(transition.after)
        verb = _verb(finding, transition, before, after, gone and transition.line == "main")
        gone = gone or (transition.change == "fixed" and transition.line == "main")
        details = [
            *_evidence(finding, transition, before, after),
            *_suspects(finding, transition),
            *transition.notes,
        ]
        place, contrast = _place(finding, transition), _contrast(finding, transition, before, after)
        if _starts_behind_another_failure(transition, points):
            first = f"{_axis_prefix(finding)}{transition.untestable[0]}"
            verb, place = (
                "stops passing",
                f"in {first}, in another way; the symptom shows from {transition.after}",
            )
            details[0] = (
                "the other failure may hide the symptom, so that was introduced"
                f" between {transition.before} and {transition.after}"
            )
            details[1:1] = _failures(points[transition.untestable[0]], points[transition.after])
        told.append(Step(verb, place, contrast, tuple(details), transition))
    return told


def _starts_behind_another_failure(step: Transition, points: dict[str, Point]) -> bool:
    between = {points[version].verdict if version in points else None for version in step.untestable}
    return step.change == "introduced" and between == {"other"}


def _failures(*sides: Point) -> list[str]:
    """How each side fails. Where two failures read alike, the lines of the script tell them apart."""
    failing = [side for side in sides if side.verdict != "pass"]
    alike = len({side.reason for side in failing}) < len(failing)
    return [
        f"{side.version}: {side.signature.in_full if alike and side.signature else side.reason}"
        for side in failing
    ]


def _axis_prefix(finding: Finding) -> str:
    return "" if finding.axis == finding.package else f"{axis_title(finding)} "


def _verb(finding: Finding, step: Transition, before: Point | None, after: Point | None, gone: bool) -> str:
    if step.change in ("slower", "faster"):
        return _speed(finding, step)
    if step.change != "changed":
        return "back" if gone and step.change == "introduced" else step.change
    if before and before.verdict == "pass":
        return "stops passing"
    if after and after.verdict == "fail":
        return "the symptom starts"
    return "starts passing" if after and after.verdict == "pass" else "fails differently"


def _speed(finding: Finding, step: Transition) -> str:
    worse = step.change == "slower"
    word: str = step.change
    if finding.unit == "B":
        word = "more memory" if worse != finding.higher_is_better else "less memory"
    elif finding.unit != "s":
        word = "worse" if worse else "better"
    return f"{_times(max(step.ratio, 1 / step.ratio))} times {word}" if step.ratio else word


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.{1 if ratio >= 2 else 2}f}"


def _place(finding: Finding, step: Transition) -> str:
    name = _axis_prefix(finding)
    if step.untestable:
        return f"between {name}{step.before} and {step.after}"
    if step.line != "main":
        return f"in the {'nightly' if step.line == 'nightly' else 'patch'} {step.after}"
    return f"{'with' if finding.axis == 'date' else 'in'} {name}{step.after}"


def _contrast(finding: Finding, step: Transition, before: Point | None, after: Point | None) -> str:
    if step.change == "changed" and before and after and "pass" not in (before.verdict, after.verdict):
        return f"{step.before} fails {'in another way' if after.verdict == 'fail' else 'too'}"
    if finding.metric is None:
        sides = [before, after] if step.untestable else [before]
        return ", ".join(f"{point.version} {_DOES[point.verdict]}" for point in sides if point) or step.before
    if before and after and before.estimate and after.estimate:
        old, new = (format_value(value, finding.unit) for value in (before.estimate, after.estimate))
        return f"{old} on {step.before}, {new} on {step.after}"
    return f"against {step.before}"


def _evidence(finding: Finding, step: Transition, before: Point | None, after: Point | None) -> list[str]:
    lines = []
    if step.untestable:
        lines.append(f"cannot be narrowed: nothing can be told from {listing(step.untestable)}")
    if step.ratio and step.interval:
        low, high = sorted(end if step.ratio >= 1 or not end else 1 / end for end in step.interval)
        lines.append(f"interval: {_times(low)} to {_times(high)} times")
    if finding.metric is not None or not (before and after):
        return lines
    sides = (before, after)
    if step.change == "changed":
        lines += _failures(before, after)
    elif step.confidence is not None:
        counts = ", ".join(f"{side.failures} of {len(side.runs)} on {side.version}" for side in sides)
        lines.append(f"failing runs: {counts}; confidence {percent(step.confidence)}")
    return lines


def percent(confidence: float) -> str:
    """Rounded down, and never 100%."""
    return f"{min(int(confidence * 100), 99)}%"


def _suspects(finding: Finding, step: Transition) -> list[str]:
    if step.blame and step.blame.conclusion == "found":
        return [f"cause: {blame_headline(step.blame)}", *step.blame.notes]
    lines = [f"blame: {blame_headline(step.blame)}", *step.blame.notes] if step.blame else []
    if step.confounders:
        hint = "" if step.blame else " (--blame tells which is the cause)"
        lines.append(f"also changing here: {listing(step.confounders, _NAMED_CONFOUNDERS)}{hint}")
    return lines


def _link(step: Transition) -> str | None:
    return step.compare and f"changes{' (approximate)' if step.approximate else ''}: {step.compare}"


def _cause(finding: Finding, blame: Blame | None) -> str:
    """Worth a headline only when it is not the package that was searched."""
    if not blame or not blame.culprits or finding.axis in (each.package for each in blame.culprits):
        return ""
    return f"the cause is {blame_headline(blame)}"


def _no_change(finding: Finding) -> str:
    if finding.obstacle:
        return f"inconclusive: nothing could be tested ({finding.obstacle})"
    judged = [point for point in finding.points if point.verdict in ("pass", "fail")]
    if finding.conclusion == "inconclusive" or not judged:
        return f"inconclusive: {'the runs do not settle it' if judged else 'no version gave an answer'}"
    if finding.conclusion == "changes":
        return "changes, but at no single version (see the notes)"
    name = _axis_prefix(finding)
    first, last = judged[0].version, judged[-1].version
    span = f"{name}{first}" if first == last else f"{name}{first} to {last}"
    if finding.metric is not None:
        return f"no step found in the versions measured ({span})"
    if finding.conclusion == "always":
        return f"fails on every version that gave an answer ({span})"
    return f"not seen on any version tested ({span})"


def blame_headline(blame: Blame) -> str:
    if blame.conclusion != "found":
        return "no difference between the two" if blame.conclusion == "no-difference" else "inconclusive"
    if len(blame.culprits) == 1:
        return _culprit(blame.culprits[0])
    joint = ", together" if blame.together else ": revert them all"
    return listing(tuple(map(_culprit, blame.culprits)), len(blame.culprits)) + joint


def _culprit(culprit: Culprit) -> str:
    if culprit.good is None:
        text = f"{culprit.package} {culprit.bad} being installed"
    elif culprit.bad is None:
        text = f"{culprit.package} {culprit.good} being absent"
    elif version_key(culprit.good) < version_key(culprit.bad):
        text = f"{culprit.package} {culprit.before or culprit.good} -> {culprit.after or culprit.bad}"
    else:
        text = f"{culprit.package} {culprit.before or culprit.bad}, mended by {culprit.after or culprit.good}"
    return f"{text} (tied by pins)" if culprit.tied else text


def blame_answer(blame: Blame) -> str:
    title = subject_named(blame.bad.package).title
    lines = [
        f"{blame.scenario}: {blame.symptom}" if blame.symptom else blame.scenario,
        f"  good: {title} {blame.good.label}",
        f"   bad: {title} {blame.bad.label}",
        f"  {'cause: ' if blame.conclusion == 'found' else ''}{blame_headline(blame)}",
    ]
    lines += [
        f"      the good cell has {each.package} {each.good}, and the bad one {each.bad}"
        for each in blame.culprits
        if each.before and {each.before, each.after} != {each.good, each.bad}
    ]
    if blame.conclusion == "found" and blame.compared:
        lines.append(f"Compared {count(blame.compared, 'package')} that differ between the two.")
    lines += blame.notes
    return "\n".join(line[: len(line) - len(line.lstrip())] + one_line(line) for line in lines)

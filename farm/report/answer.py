"""A finding in plain words."""

import math
from dataclasses import dataclass
from itertools import groupby
from textwrap import wrap

from farm.model.finding import Blame, FailingTests, Finding, Point, Transition
from farm.model.units import count, factor, listing
from farm.model.verdict import VERDICTS
from farm.oracles.timing import format_value
from farm.report import suite
from farm.report.advice import Advice, advice_on, opening_lines
from farm.report.blame import blame_headline
from farm.report.explanation import explanation_lines
from farm.report.text import indented_line, one_line
from farm.report.values import comparison_headline, step_in_words
from farm.report.words import RAN, axis_name, on_axis
from farm.subjects import subject_named

_NAMED_CONFOUNDERS = 4


@dataclass(frozen=True)
class Step:
    """One transition in words, such as "fixed" (verb) "in 2.13.0" (place), "2.12.0 fails" (contrast)."""

    verb: str
    place: str
    contrast: str
    details: tuple[str, ...]
    transition: Transition


def headline(finding: Finding) -> str:
    """One sentence, such as "introduced in 2.14.0, fixed in 2.20.0"."""
    if finding.subject_unused:
        return f"the script never imports {axis_name(finding.axis)}; {_history(finding)}"
    return _history(finding)


def _history(finding: Finding) -> str:
    told = steps(finding)
    main = [step for step in told if step.transition.line == "main"] or told
    if not main:
        return _no_change(finding)
    places = [(verb, [step.place for step in same]) for verb, same in groupby(main, lambda step: step.verb)]
    sentence = ", ".join(f"{verb} {listing(each, len(each))}" for verb, each in places)
    if finding.conclusion == "inconclusive":
        return f"inconclusive: perhaps {sentence}"
    causes = [_cause(finding, step.transition.blame) for step in main]
    return f"{sentence}; {causes[0]}" if len(main) == 1 and causes[0] else sentence


def advice(finding: Finding) -> Advice | None:
    return advice_on(finding, [(step.transition, step.verb) for step in steps(finding)])


def answer(finding: Finding) -> str:
    """The whole answer as plain text, safe for a terminal."""
    lines = [
        *opening_lines(finding.gaps, advice(finding)),
        one_line(f"{finding.scenario}: {subject_line(finding)}", 300),
    ]
    told = steps(finding)
    if not told or finding.conclusion == "inconclusive" or finding.subject_unused:
        lines.append(f"  {one_line(headline(finding))}")
    # The versions of the main line are aligned, after "introduced in" or "fixed in".
    width = max((len(f"{step.verb} {step.place.split()[0]}") for step in told), default=0)
    for step in told:
        if finding.suite:
            lines += _suite_step(step)
            continue
        preposition, _, version = step.place.partition(" ")
        opening = f"{step.verb} {preposition}".ljust(width if step.transition.line == "main" else 0)
        lines.append(f"  {opening} {version}   ({step.contrast})")
        lines += [f"      {one_line(detail)}" for detail in step.details]
        if explanation := step.transition.explain:
            lines += [f"      {line}".rstrip() for line in explanation_lines(explanation)]
        if link := step.transition.compare:
            approximate = " (approximate)" if step.transition.approximate else ""
            lines.append(f"      changes{approximate}: {one_line(link)}")
    for sentence, below in suite.set_apart(finding):
        lines += [sentence, *(indented_line(f"    {line}") for line in below)]
    lines += [one_line(line) for line in (*context(finding), coverage(finding))]
    lines += [*_tested(finding), *(f"Note: {one_line(note)}" for note in finding.notes)]
    lines += [f"{f'{label}:':<25}{one_line(text)}" for label, text in suite.ranges(finding)]
    return "\n".join([*lines, *map(one_line, suite.other_causes(finding))])


def _suite_step(step: Step) -> list[str]:
    reasons, lines = step.transition.reasons, [f"  {step.verb} {step.place}   ({step.contrast})"]
    for reason in reasons[: suite.MOST_ERRORS]:
        first, *rest = map(one_line, reason_lines(reason))
        rest += explanation_lines(reason.explain) if reason.explain else []
        lines += [f"      {first}", *(f"          {line}".rstrip() for line in rest)]
    return [*lines, *(f"      {one_line(line)}" for line in (*suite.more_errors(reasons), *step.details))]


def reason_lines(reason: FailingTests) -> list[str]:
    """The error, where it is raised, and the package that causes it."""
    lines = suite.error_lines(reason)
    if blame := reason.blame:
        label = "blame" if blame.conclusion != "found" else "package" if reason.explain else "cause"
        lines += [f"{label}: {blame_headline(blame)}", *(blame.notes if label == "blame" else ())]
    return lines


def _tested(finding: Finding) -> list[str]:
    rows: dict[str, list[str]] = {verdict: [] for verdict in VERDICTS}
    for point in finding.points if finding.metric is None else ():
        rows.setdefault(result_of(finding, point), []).append(point.version)
    width, lines = max(len(label) for label in rows) + 1, []
    for label, versions in rows.items():
        first, later = f"  {label:<{width}}", " " * (width + 2)
        lines += wrap(
            " ".join(versions), 100, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
        )
    return lines


def result_of(finding: Finding, point: Point) -> str:
    """The verdict. In a search for values, a version that passes is named by its group."""
    if not finding.values or point.verdict != "pass" or any(each.signature for each in finding.points):
        return point.verdict
    group = finding.values.of(point.version).group
    return "unstable" if group is None else f"group {group + 1}"


def subject_line(finding: Finding) -> str:
    """What was looked for. Once it was seen, that is the error itself and not its pattern."""
    if finding.suite:
        return count(finding.suite.tests, "test")
    is_a_pattern = not (finding.symptom_origin or finding.metric or finding.by_values)
    seen = [point.reason for point in finding.points if point.verdict == "fail" and is_a_pattern]
    return next(filter(None, reversed(seen)), None) or finding.symptom or finding.metric or "any failure"


def context(finding: Finding) -> list[str]:
    """Whether it still fails, where the symptom came from, and what was held fixed."""
    main = [point for point in finding.points if point.line != "nightly"]
    lines = [f"The symptom was {finding.symptom_origin}."] if finding.symptom_origin else []
    if finding.suite:
        lines += suite.basis(finding)
    elif finding.transitions and finding.metric is None and main and main[-1].verdict == "fail":
        lines.insert(0, f"It still fails at the end of the range, {main[-1].version}.")
    if finding.subject_unused:
        lines.append(
            f"Each release of {axis_name(finding.axis)} was installed with its dependencies, but not used."
            " To search the package that the script uses, add --package NAME."
        )
    if finding.cell and finding.axis != finding.package:
        lines.append(f"Every run used {subject_named(finding.package).title} {finding.cell.label}.")
    return lines


def coverage(finding: Finding) -> str:
    """What was tested, what is only inferred, and what is neither."""
    tried = {point.version: point.verdict for point in finding.points}
    versions = {*finding.versions, *tried}
    skipped = sum(verdict == "skip" for verdict in tried.values())
    inferred = len(versions & finding.inferred.keys() - tried.keys())
    unknown = len(versions) - len(tried) - inferred
    noun = {"date": "date", "python": "Python version"}.get(
        finding.axis, "commit" if finding.commits else "release"
    )
    device = "a GPU" if finding.device == "gpu" else "the CPU"
    parts = [f"Tested {len(tried) - skipped} of {count(len(versions), noun)} on {device}"]
    rest = {
        "could not be tested": skipped,
        "only inferred from the results on both sides": inferred,
        "not looked at": unknown,
    }
    parts += [f"{number:,} {words}" for words, number in rest.items() if number]
    return "; ".join(parts) + "."


def steps(finding: Finding) -> list[Step]:
    if finding.suite:
        return [_step_of_a_suite(finding, step) for step in finding.transitions]
    points = {point.version: point for point in finding.points}
    told, was_fixed = [], False
    for step in finding.transitions:
        before, after = points.get(step.before), points.get(step.after)
        verb, place = _verb(finding, step, before, after), _place(finding, step)
        if step.line == "main":
            verb = "back" if was_fixed and step.change == "introduced" else verb
            was_fixed = was_fixed or step.change == "fixed"
        details, contrast = [], _contrast(finding, step, before, after)
        between = {points[version].verdict if version in points else None for version in step.untestable}
        if step.change == "introduced" and between == {"other"}:
            first = step.untestable[0]
            verb = "stops passing"
            place = f"in {named(finding, first)}, with another failure; the symptom appears from {step.after}"
            details = [
                "the other failure may hide the symptom, so the symptom was introduced"
                f" between {step.before} and {step.after}",
                *_failures(points[first], points[step.after]),
            ]
        elif step.untestable:
            why = "could not be tested" + (" or failed in another way" if "other" in between else "")
            details = [f"the exact version is unknown, because {listing(step.untestable)} {why}"]
        evidence = _evidence(finding, step, before, after)
        if finding.values and (words := step_in_words(finding.values, step.before, step.after)):
            evidence = words[2]
            verb, contrast = words[:2] if step.change == "changed" else (verb, contrast)
        if step.after in finding.commits and not step.untestable:
            details.append(f"commit: {finding.commits[step.after]}")
        details += [*evidence, *_suspects(finding, step), *step.notes]
        told.append(Step(verb, place, contrast, tuple(details), step))
    return told


def _step_of_a_suite(finding: Finding, step: Transition) -> Step:
    verb, place = suite.verb_and_place(step, named(finding, step.after))
    details = [f"{listing(step.untestable)} could not be tested"] if step.untestable else []
    if not all(reason.blame or reason.explain for reason in step.reasons):
        details += _suspects(finding, step)
    return Step(verb, place, suite.contrast(step), (*details, *step.notes), step)


def _failures(*sides: Point) -> list[str]:
    """How each side fails. If two failures have the same text, their places in the script are added."""
    failing = [side for side in sides if side.verdict != "pass"]
    alike = len({side.reason for side in failing}) < len(failing)
    return [
        f"{side.version}: {side.signature.in_full if alike and side.signature else side.reason}"
        for side in failing
    ]


def named(finding: Finding, version: str) -> str:
    return on_axis(version, finding.axis, finding.package)


def _verb(finding: Finding, step: Transition, before: Point | None, after: Point | None) -> str:
    if step.change in ("slower", "faster"):
        return _speed(finding, step)
    if step.change != "changed":
        return step.change
    if before and before.verdict == "pass":
        return "stops passing"
    if after and after.verdict == "fail" and after.signature and after.signature.test:
        return "the symptom starts"
    return "starts passing" if after and after.verdict == "pass" else "fails differently"


def _speed(finding: Finding, step: Transition) -> str:
    worse = step.change == "slower"
    word: str = step.change
    if finding.unit == "B":
        word = "more memory" if worse != finding.higher_is_better else "less memory"
    elif finding.unit != "s":
        word = "worse" if worse else "better"
    return f"{factor(max(step.ratio, 1 / step.ratio))} times {word}" if step.ratio else word


def _place(finding: Finding, step: Transition) -> str:
    if step.untestable:
        return f"between {named(finding, step.before)} and {step.after}"
    if step.line != "main":
        return f"in the {'nightly' if step.line == 'nightly' else 'patch'} {step.after}"
    return f"{'with' if finding.axis == 'date' else 'in'} {named(finding, step.after)}"


def _contrast(finding: Finding, step: Transition, before: Point | None, after: Point | None) -> str:
    if step.change == "changed" and before and after and "pass" not in (before.verdict, after.verdict):
        return f"{step.before} fails {'in another way' if after.verdict == 'fail' else 'too'}"
    if finding.metric is None:
        sides = [before, after] if step.untestable else [before]
        return ", ".join(f"{point.version} {RAN[point.verdict]}" for point in sides if point) or step.before
    if before and after and before.estimate and after.estimate:
        old, new = (format_value(value, finding.unit) for value in (before.estimate, after.estimate))
        return f"{old} on {step.before}, {new} on {step.after}"
    return f"compared with {step.before}"


def _is_at_odds(ratio: float, before: float | None, after: float | None) -> bool:
    return bool(before and after and not math.isclose(after / before, ratio, rel_tol=0.15))


def _evidence(finding: Finding, step: Transition, before: Point | None, after: Point | None) -> list[str]:
    lines = []
    if step.ratio and step.interval:
        low, high = sorted(end if step.ratio >= 1 or not end else 1 / end for end in step.interval)
        lines.append(f"confidence interval: {factor(low)} to {factor(high)} times")
    if step.ratio and before and after and _is_at_odds(step.ratio, before.estimate, after.estimate):
        lines.append(
            "the factor compares runs that were made side by side. The two values cover all runs,"
            " and give another factor because the machine's speed varied"
        )
    if finding.metric is not None or not (before and after):
        return lines
    sides = (before, after)
    if step.change == "changed":
        lines += _failures(before, after)
    elif step.confidence is not None:
        counts = ", ".join(f"{side.failures} of {len(side.runs)} on {side.version}" for side in sides)
        percent = min(int(step.confidence * 100), 99)  # rounded down, and never 100
        lines.append(f"failing runs: {counts}; confidence {percent}%")
    return lines


def _suspects(finding: Finding, step: Transition) -> list[str]:
    if step.blame and step.blame.conclusion == "found":
        return [f"{'package' if step.explain else 'cause'}: {blame_headline(step.blame)}", *step.blame.notes]
    lines = [f"blame: {blame_headline(step.blame)}", *step.blame.notes] if step.blame else []
    if step.confounders:
        is_explained = step.explain and step.explain.conclusion != "inconclusive"
        has_no_good_side = finding.is_between_failures(step)
        hint = "" if step.blame or is_explained or has_no_good_side else " (add --blame to find the cause)"
        lines.append(f"these also changed: {listing(step.confounders, _NAMED_CONFOUNDERS)}{hint}")
    return lines


def _cause(finding: Finding, blame: Blame | None) -> str:
    """The headline names the cause only when it is not the package that was searched."""
    if not blame or not blame.culprits or finding.axis in (each.package for each in blame.culprits):
        return ""
    return f"the cause is {blame_headline(blame)}"


def _no_change(finding: Finding) -> str:
    if finding.obstacle and not (finding.suite and finding.suite.whole):
        return f"inconclusive: nothing could be tested ({finding.obstacle})"
    if finding.gaps and finding.conclusion == "inconclusive":
        return "inconclusive: no change was seen, but farm could not look at everything"
    if sentence := suite.no_change(finding):
        return sentence
    if finding.values:
        is_unstable = finding.values.conclusion == "unstable"
        return f"{'inconclusive: ' if is_unstable else ''}{comparison_headline(finding.values)}"
    judged = [point for point in finding.points if point.verdict in ("pass", "fail")]
    if finding.conclusion == "inconclusive" or not judged:
        return f"inconclusive: {'the runs give no clear answer' if judged else 'no version gave an answer'}"
    if finding.conclusion == "changes":
        return "it changes, but not at a single version (see the notes)"
    first, last = judged[0].version, judged[-1].version
    span = named(finding, first) + ("" if first == last else f" to {last}")
    if finding.metric is not None:
        return f"no change found between the versions measured ({span})"
    if finding.conclusion == "always":
        return f"fails on every version that gave an answer ({span})"
    but = ", but the printed numbers differ" if finding.numbers_differ else ""
    return f"not seen on any version tested ({span}){but}"

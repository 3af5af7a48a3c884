"""The strip of versions, in which each version has a mark."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from farm.model.bench import BenchReport
from farm.model.finding import Finding, Point
from farm.model.values import ValueHistory
from farm.model.verdict import Verdict
from farm.model.versions import in_order, is_nightly, version_key
from farm.oracles.timing import format_value
from farm.report.bench_records import versions_of

MOST_MARKS = 120  # of a longer range, such as years of dates, only some untested versions are drawn
_CHANGE_LOOKS = {"slower": ("slower", "▲"), "fails": ("fail", "✗"), "faster": ("faster", "▼")}
_VERDICTS: dict[str, Verdict] = {"steady": "pass", "unstable": "pass", "fails": "fail"}


@dataclass(frozen=True)
class Mark:
    """With neither verdict nor run, nothing is known of its version."""

    version: str
    verdict: Verdict | None = None
    run: str | None = None  # None with a verdict: inferred
    text: str = "not tested"
    height: float | None = None  # of a measured value, from 0 to 1
    turn: bool = False  # the first version after a change
    linked: bool = True  # whether its run has a page
    look: str = ""  # in a strip of values, where the verdict says little: its class in the style sheet
    sign: str = ""


def finding_marks(finding: Finding, *, nightlies: bool = False) -> list[Mark]:
    """The releases of a search's range, or its nightlies."""
    points = {point.version: point for point in finding.points}
    versions = list(finding.versions) if finding.commits else in_order([*finding.versions, *points])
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
                # The scale covers at least a factor of 2, so that noise looks flat.
                height = (math.log(point.estimate) - min(logs)) / max(max(logs) - min(logs), math.log(2))
            elif 0 < point.failures < len(point.runs):
                text = f"{point.verdict} {point.failures}/{len(point.runs)}"
            run = point.runs[0] if point.runs else "-"
            marks.append(Mark(version, point.verdict, run, text, height, version in turns))
        elif (verdict := finding.inferred.get(version)) and not finding.metric:
            marks.append(Mark(version, verdict, None, f"{verdict} (inferred, not tested)"))
        else:
            marks.append(Mark(version))
    return marks if finding.values else list(_with_groups(marks, points))


def _with_groups(marks: Iterable[Mark], points: dict[str, Point]) -> Iterator[Mark]:
    """Where a judge reads a value, every run may pass. So the marks show which versions gave the same one."""
    last = None
    for mark in marks:
        point = points.get(mark.version)
        if point and point.group is not None:
            last = replace(
                mark, text=point.reason, look=f"group-{point.group % 6}", sign=str(point.group + 1)
            )
            yield last
        elif last and not point and mark.verdict == "pass":
            text = f"{last.text} (inferred, not tested)"
            yield replace(mark, text=text, look=f"{last.look} inferred", sign=last.sign)
        else:
            yield mark


def bench_marks(report: BenchReport) -> list[Mark]:
    """Each version shows how many benchmarks change there. No mark is green for the lack of a change."""
    measured = {one.version for each in report.benchmarks for one in each.timings if one.state == "measured"}
    marks = []
    for version in versions_of(report):
        kinds = Counter[str](each.change for each in report.changes if each.after == version)
        found = [(kind, kinds[kind]) for kind in _CHANGE_LOOKS if kinds[kind]]
        if found:
            look, arrow = _CHANGE_LOOKS[found[0][0]]
            sign = f"{arrow} {found[0][1]}"  # only the worst kind has room
            text = ", ".join(f"{kind}: {number}" for kind, number in found)
            marks.append(Mark(version, text=text, turn=True, linked=False, look=look, sign=sign))
        elif version in measured:
            marks.append(Mark(version, text="no change found", linked=False, look="measured"))
        else:
            marks.append(Mark(version, "skip", text="nothing was measured", linked=False, look="skip"))
    return marks


def _without_unknown_patches(versions: list[str], known: set[str]) -> list[str]:
    """Most releases are patches that the search did not need. They would fill the strip."""
    kept = []
    for _, minor in groupby(versions, key=lambda version: version_key(version)[0].release[:2]):
        first, *patches = minor
        kept += [first, *(patch for patch in patches if patch in known or is_nightly(patch))]
    return kept


def with_values(marks: Iterable[Mark], history: ValueHistory) -> Iterator[Mark]:
    """Each version shows its group of values. An inferred one shows that of the version before it."""
    tested = {each.version: each for each in history.versions}
    turns = {change.after for change in history.changes}
    last = Mark("")
    for mark in marks:
        if not (values := tested.get(mark.version)):
            is_inferred = mark.verdict == last.verdict == "pass"
            text, look = f"{last.text} (inferred, not tested)", f"{last.look} inferred"
            yield replace(mark, text=text, look=look, sign=last.sign) if is_inferred else mark
            continue
        turn = mark.turn or mark.version in turns
        last = Mark(
            mark.version, _VERDICTS.get(values.state, "skip"), values.runs[0], values.state, turn=turn
        )
        if values.group is not None:
            number = values.group + 1
            sign = str(number) if len(history.groups) > 1 else "="
            last = replace(last, text=f"group {number}", look=f"group-{values.group % 6}", sign=sign)
        elif values.state == "unstable":
            last = replace(last, look="unstable", sign="~")
        yield last

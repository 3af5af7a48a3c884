"""The current state of a scenario: one sentence, a few words for its badge, and its strip of versions."""

from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Literal, get_args

from farm.model.cell import NO_PACKAGE
from farm.model.errors import Reason
from farm.model.finding import BaselineResult, Finding
from farm.model.gaps import distinct
from farm.model.run import mixed_installations
from farm.model.slowdowns import on_the_newest
from farm.model.units import count, listing
from farm.model.values import ValueHistory
from farm.model.verdict import Verdict
from farm.model.versions import version_key
from farm.report.agreement import disagreements, line_of
from farm.report.answer import headline
from farm.report.bench import bench_headline
from farm.report.bench_records import BenchRecords
from farm.report.exchange import exchange_headline
from farm.report.grid import Square
from farm.report.marks import Mark, bench_marks, finding_marks, with_values
from farm.report.records import GridLine, Records
from farm.report.text import one_line
from farm.report.transitions import named
from farm.report.values import comparison_headline
from farm.report.words import RAN, capital, gap_lines, on_axis, reduction_notice
from farm.store.database import Stored

ScenarioState = Literal[
    "failing",
    "slower",
    "changed",
    "unstable",
    "fixed",
    "newest passes",
    "passing",
    "measured",
    "unclear",
    "skipped",
]
STATES: tuple[ScenarioState, ...] = get_args(ScenarioState)
_BAD = ("failing", "slower", "changed", "unstable")
_MOST_NAMED = 3


@dataclass
class ScenarioStatus:
    state: ScenarioState
    sentence: str
    badge: str
    axis: str = ""
    marks: list[Mark] = field(default_factory=list)
    basis: str = ""  # what the sentence is based on
    caveats: list[str] = field(default_factory=list)
    searched: bool = False  # whether the sentence is that of the first search
    values_id: int | None = None  # if it is about the values: the id of that search or comparison
    bench_id: int | None = None  # if it is about the benchmarks: the id of the leading report


def status_of(records: Records) -> ScenarioStatus:
    status = _of_runs(records)
    if not (records.benches and records.benches.is_current):
        return status
    timed = _benchmarked(records.benches)
    # One bad answer must not be hidden by a better one to another question.
    first, second = timed, status
    if status.state in _BAD and timed.state not in _BAD:
        first, second = status, timed
    if second.state in _BAD:
        first.caveats.append(f"In other runs: {second.sentence}.")
    return first


def _of_runs(records: Records) -> ScenarioStatus:
    current = records.current
    # If the search could test nothing, the reason for that is more useful than its answer.
    if current and not (records.line and all(p.verdict == "skip" for p in current[0].value.points)):
        status = _searched(current[0], records)
    elif records.exchange:
        found = records.exchange.value
        states: dict[str, ScenarioState] = {"compatible": "passing", "incompatible": "failing"}
        state = states.get(found.conclusion, "unclear")
        return ScenarioStatus(state, exchange_headline(found), found.conclusion, basis="Writers by readers")
    elif records.line:
        status = _sampled(records.line, records)
    elif records.bench_results:
        return ScenarioStatus("unclear", "its benchmarks were started, but there is no answer", "no answer")
    else:
        return ScenarioStatus("skipped", "has not been run since the script changed", "not run")
    status = _with_baseline(_with_comparison(status, records), records)
    _add_gaps(status, records)
    status.marks = [replace(mark, linked=mark.run in records.by_run) for mark in status.marks]
    status.caveats += _circumstances(status, records)
    return status


def _add_gaps(status: ScenarioStatus, records: Records) -> None:
    """A scenario is not called passing while something could hide its symptom."""
    results = [result for square in records.grid.squares for result in square.results]
    if status.searched:
        search = records.current[0]
        later = (result.judgement.gaps for result in results if result.run.started > search.created)
        gaps = distinct(search.value.gaps, *later)
    else:
        compared = (each.value.gaps for each in records.comparisons if each.id == status.values_id)
        gaps = distinct(*compared, *(result.judgement.gaps for result in results))
    if gaps and status.state in ("passing", "newest passes"):
        status.state, status.badge = "unclear", "inconclusive"
        status.sentence += ", but farm could not look at everything"
    status.caveats[:0] = gap_lines(gaps)


def _circumstances(status: ScenarioStatus, records: Records) -> list[str]:
    shown = [result for mark in status.marks if mark.run and (result := records.result([mark.run]))]
    ran = [result for result in shown if result.verdict in RAN]
    caveats = []
    if records.scenario.reduction and any(result.run.device == "cpu" for result in ran):
        caveats.append(reduction_notice(records.scenario.reduction))
    mixed = (s for r in ran if r.verdict == "fail" for s in mixed_installations(r.run.outcome.libraries))
    return [*caveats, *(f"{capital(text)}." for text in list(dict.fromkeys(mixed))[:2])]


# From farm bench


def _benchmarked(benches: BenchRecords) -> ScenarioStatus:
    report = benches.lead.value
    basis = count(len({each.name for each in report.benchmarks}), "benchmark")
    basis += f", timed on {count(report.conditions.cores, 'core')}" if report.conditions.place else ""
    basis += ", on the GPU" if report.conditions.device == "gpu" else ""
    status = ScenarioStatus("unclear", bench_headline(report).rstrip("."), "inconclusive", report.axis)
    status.basis, status.bench_id, status.caveats = basis, benches.lead.id, gap_lines(report.gaps)
    status.marks = bench_marks(report)
    slower = {each.change.name for each in benches.open if each.change.change == "slower"}
    failing = benches.failing
    unsure = [each for each in benches.reports if each.value.conclusion == "inconclusive" or each.value.gaps]
    if slower:
        status.state, status.badge = "slower", f"{len(slower)} slower"
    elif failing:
        status.state, status.badge = "failing", f"{len(failing)} failing"
    elif report.conclusion == "measured":
        status.state, status.badge = "measured", "not compared"
    elif not unsure:
        status.state, status.badge = "fixed" if benches.regressions else "passing", "no open regression"
    if report.regressions and not benches.open:
        status.sentence += ". Every regression has recovered"
    if others := slower - {each.name for each in report.regressions}:
        status.sentence = (
            f"Other runs found {count(len(others), 'slower benchmark')}. In the newest: {status.sentence}"
        )
    if unsure and unsure[0] is not benches.lead:
        status.caveats.append("Another run, of other benchmarks or versions, could not look at everything.")
    if failing:
        verb = "fails" if len(failing) == 1 else "fail"
        status.caveats.append(f"{listing(failing, _MOST_NAMED)} {verb} on the newest version tested.")
    return status


# From a search


def _searched(stored: Stored[Finding], records: Records) -> ScenarioStatus:
    finding = stored.value
    old, later = disagreements(stored, records)
    if later and (line := line_of(finding, records)):
        return _outdated(line, later, records)
    basis = f"Bisected: {sum(point.verdict in RAN for point in finding.points)} tested"
    if finding.metric:
        basis += f", by {finding.metric}"
    elif inferred := finding.inferred.keys() - {point.version for point in finding.points}:
        basis += f", {len(inferred)} inferred"
    if finding.device == "gpu":
        basis += ", on the GPU"
    marks = finding_marks(finding)
    status = ScenarioStatus("unclear", headline(finding), "inconclusive", finding.axis, marks, basis)
    status.searched = True
    if finding.conclusion != "inconclusive":
        _conclude(status, finding)
    if old:
        status.marks = [
            Mark(m.version, text="not tested by the search") if m.version in old else m for m in marks
        ]
        status.caveats.append(
            f"In older runs that the search could not reuse, it {_in_words(old)}. "
            "The search inferred a different result. Run those versions again to check."
        )
    return status


def _conclude(status: ScenarioStatus, finding: Finding) -> None:
    """Sets the state and the badge."""
    steps = finding.main_transitions
    last = steps[-1] if steps else None
    change = f"{last.change} {'by' if last.untestable else 'in'} {named(finding, last.after)}" if last else ""
    ran = [mark for mark in status.marks if mark.run and mark.verdict in RAN]
    if finding.metric:
        status.state, status.badge = "passing", change or "no change found"
        if left := on_the_newest(finding):
            status.state = "slower" if left.is_slow_by_steps else "fixed"
            if left.is_disputed:
                status.state = "unclear"
        elif finding.conclusion == "changes" and not steps:
            status.state, status.badge = "unclear", "changes, in no single version"
    elif ran:
        newest = ran[-1]
        status.badge = f"{RAN[str(newest.verdict)]} on {named(finding, newest.version)}"
        status.state = _state(newest.verdict, any(mark.verdict in ("fail", "other") for mark in status.marks))
        if last and newest.verdict == "fail" and finding.transitions[-1].after != newest.version:
            status.sentence += f"; still {status.badge}"
        if last and newest.verdict == "pass" and last.change == "fixed":
            status.state, status.badge = "fixed", change
        elif last and newest.verdict == "pass" and (finding.values or finding.passes_differ):
            status.state, status.badge = "changed", change  # nothing says which result is the right one


def _state(newest: Verdict | None, has_failed: bool) -> ScenarioState:
    if newest == "pass":
        return "newest passes" if has_failed else "passing"
    return "failing" if newest == "fail" else "unclear"


def _in_words(squares: dict[str, Square]) -> str:
    clauses = []
    for verdict, verb in RAN.items():
        if versions := [at for at, square in squares.items() if square.verdict == verdict]:
            clauses.append(f"{verb} on {listing(versions, _MOST_NAMED)}")
    return " and ".join(clauses)


def _outdated(line: GridLine, later: dict[str, Square], records: Records) -> ScenarioStatus:
    """Other runs have changed the answer, so the status comes from the runs and not from the search."""
    status = _sampled(line, records, "not bisected again")
    said = _in_words(later)
    caveat = f"In runs that the search did not use, it {said}. Run farm bisect again for a new answer."
    status.caveats.insert(0, caveat)
    newest = [at for at, square in line.squares.items() if square.verdict in RAN][-1]
    return status if newest in later else replace(status, state="unclear", badge="bisect again")


# From a comparison with a baseline, which can find a slowdown although every run passes


def _with_baseline(status: ScenarioStatus, records: Records) -> ScenarioStatus:
    """A failure, or what a search found to be wrong, stays the answer."""
    open_checks = [each for each in records.baseline if each.standing in ("slower", "inconclusive", "error")]
    if not open_checks:
        return status
    open_checks.sort(key=lambda each: (_is_overtaken(each, records), each.standing != "slower"))
    first, sentences = open_checks[0], [_check_in_words(each, records) for each in open_checks]
    if len(sentences) > _MOST_NAMED + 1:
        sentences[_MOST_NAMED:] = [f"{len(sentences) - _MOST_NAMED} more comparisons are slower or undecided"]
    caveats = [f"{sentence}." for sentence in sentences]
    quiet = ("passing", "newest passes", "fixed")
    if status.state not in quiet and (status.state != "unclear" or first.standing != "slower"):
        return replace(status, caveats=caveats + status.caveats)
    state: ScenarioState = "slower" if first.standing == "slower" else "unclear"
    badge = f"slower on {records.label(first.cell)}" if state == "slower" else "inconclusive"
    if state == "slower" and _is_overtaken(first, records):
        state, badge = "newest passes", f"was {badge}"
    slow = {each.cell.on(status.axis) for each in open_checks if each.standing == "slower"}
    marks = [
        replace(mark, text="slower", look="slower", sign="▲", turn=True) if mark.version in slow else mark
        for mark in status.marks
    ]
    basis = f"Compared with {records.label(first.baseline)}"
    return ScenarioStatus(state, sentences[0], badge, status.axis, marks, basis, caveats[1:] + status.caveats)


def _check_in_words(check: BaselineResult, records: Records) -> str:
    cell, baseline = records.label(check.cell), records.label(check.baseline)
    if check.standing == "slower":
        return f"{check.metric} is worse on {cell} than on {baseline}: {check.reason}"
    return f"{check.metric} on {cell} could not be compared with {baseline}: {check.reason}"


def _is_overtaken(check: BaselineResult, records: Records) -> bool:
    """Whether a newer version is as fast as the same baseline again."""
    return any(
        (other.metric, other.baseline) == (check.metric, check.baseline)
        and other.standing in ("same", "faster")
        and version_key(other.cell.version) > version_key(check.cell.version)
        for other in records.baseline
    )


# From values, which can change although every run passes


def _with_comparison(status: ScenarioStatus, records: Records) -> ScenarioStatus:
    """A failure stays the answer. Otherwise the newest comparison of values is."""
    lead = records.current[0].value if status.searched else None
    is_quiet = status.state in ("passing", "newest passes") and not (lead and lead.transitions)
    searches = [s for s in records.current if s.value.by_values and not disagreements(s, records).newer]
    answers = [(s.id, s.value.values, s.value) for s in searches if s.value.values]
    compared = [(s.id, s.value, None) for s in records.comparisons]
    if not (answers or compared) or not (is_quiet or (lead and lead.by_values)):
        return status
    number, history, search = max((*answers, *compared), key=lambda answer: answer[0])
    found = replace(_of_values(history, search), searched=bool(search and search is lead), values_id=number)
    return status if (found.state, status.state) == ("passing", "newest passes") else found


def _of_values(history: ValueHistory, search: Finding | None) -> ScenarioStatus:
    outcomes: dict[str, tuple[ScenarioState, str]] = {
        "differs": ("changed", "values differ"),
        "unstable": ("unstable", "unstable values"),
        "same": ("passing", "same values"),
    }
    conclusion = "" if search and search.subject_unused else history.conclusion
    state, badge = outcomes.get(conclusion, ("unclear", "inconclusive"))
    if (newest := history.versions[-1]).state == "fails":
        state, badge = "failing", f"fails on {newest.version}"
    marks = finding_marks(search) if search else [Mark(each.version) for each in history.versions]
    basis = f"{'Bisected' if search else 'Compared'}: {len(history.having('steady', 'unstable'))} gave values"
    basis += ", numbered by group" if len(history.groups) > 1 else ""
    sentence = headline(search) if search else comparison_headline(history)
    marks = list(with_values(marks, history))
    return ScenarioStatus(state, sentence, badge, history.axis or "", marks, basis)


# From a matrix alone, which says nothing of the versions in between


def _sampled(line: GridLine, records: Records, search: str = "not bisected") -> ScenarioStatus:
    squares = line.squares
    ran = {version: square for version, square in squares.items() if square.verdict in RAN}
    turns = {after for before, after in pairwise(ran) if ran[before].verdict != ran[after].verdict}
    marks = [Mark(at, s.verdict, s.shown.run.id, s.text, turn=at in turns) for at, s in squares.items()]
    if not ran:
        errors = [square for square in squares.values() if square.verdict == "error"]
        result = (errors[0] if errors else list(squares.values())[-1]).shown
        reason = one_line(result.judgement.reason, 160)
        if errors:
            return ScenarioStatus("unclear", f"could not be run: {reason}", "error", line.axis, marks)
        if result.reason_code == Reason.NEEDS_GPU:
            return ScenarioStatus("skipped", reason, "needs a GPU", line.axis, marks)
        return ScenarioStatus("skipped", f"skipped: {reason}", "skipped", line.axis, marks)

    newest, square = list(ran.items())[-1]
    failed = any(square.verdict != "pass" for square in ran.values())
    badge = f"{RAN[square.verdict]} on {on_axis(newest, line.axis, square.cell.package)}"
    basis = ", ".join(filter(None, (f"{len(ran)} tested, {search}", line.fixed)))
    on_line = {id(square) for square in squares.values()}
    elsewhere = [s for s in records.grid.squares if id(s) not in on_line and s.verdict == "fail"]
    caveats = []
    if flaky := [f"{at} ({s.text})" for at, s in ran.items() if s.disagree]:
        caveats.append(f"Repeated runs disagree on {listing(flaky, _MOST_NAMED)}.")
    if elsewhere and square.verdict != "fail":
        labels = listing([s.label for s in elsewhere], _MOST_NAMED)
        caveats.append(f"It {'also ' if failed else ''}fails on {labels}.")
    state = "unclear" if elsewhere and not failed else _state(square.verdict, failed)
    return ScenarioStatus(state, _sentence(line.axis, ran), badge, line.axis, marks, basis, caveats)


def _sentence(axis: str, ran: dict[str, Square]) -> str:
    *older, (newest, square) = ran.items()
    package = square.cell.package
    verb = RAN[square.verdict]
    if axis == NO_PACKAGE:
        return "; ".join(f"{RAN[each.verdict]} with the {end} dependencies" for end, each in ran.items())
    if not older:
        return f"{verb} on {on_axis(newest, axis, package)}, the only version tested"
    if all(earlier.verdict == square.verdict for _, earlier in older):
        first = on_axis(older[0][0], axis, package)
        if square.verdict == "pass":
            every = "both" if len(ran) == 2 else f"all {len(ran)}"
            return f"passes on {every} versions tested, {first} to {newest}"
        return f"{verb} on every version tested, from {first} to the newest, {newest}"
    places = {verdict: _stretches(dict(older), verdict) for verdict in RAN}
    alike = places.pop(square.verdict)
    clauses = [f"{RAN[verdict]} on {on_axis(at, axis, package)}" for verdict, at in places.items() if at]
    also = f" {alike}, and on" if alike and square.verdict != "pass" else ""
    return "; ".join([*clauses, f"{verb} on{also} the newest version tested, {newest}"])


def _stretches(ran: dict[str, Square], verdict: str) -> str:
    """The versions with this verdict, in words. More than three in a row are given as a range."""
    names = []
    for found, group in groupby(ran, key=lambda version: ran[version].verdict):
        versions = list(group)
        if found == verdict and len(versions) > 3:
            names.append(f"the {len(versions)} versions tested from {versions[0]} to {versions[-1]}")
        elif found == verdict:
            names += versions
    return listing(names, _MOST_NAMED) if names else ""

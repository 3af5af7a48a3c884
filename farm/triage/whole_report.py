"""One answer from those about each script of a report. "Fixed" needs every script and every expectation."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from farm.execution.runner import Runner
from farm.model.cell import Cell
from farm.model.finding import Finding, Transition
from farm.model.gaps import Gap, distinct
from farm.model.triage import Status, Triage, Trial
from farm.model.units import count, listing
from farm.model.verdict import Rule
from farm.model.versions import version_key
from farm.oracles.judgement import judgement_of
from farm.triage.case import Case
from farm.triage.draft import Draft
from farm.triage.evidence import OWN_FAULT
from farm.triage.expectations import check
from farm.triage.observing import prepared
from farm.triage.reading.account import Imported
from farm.triage.reading.package import FactsOf
from farm.triage.reading.symptom import NO_ERROR
from farm.triage.results import Results

_MOST_SCRIPTS = 8  # beside the reproducer
_ALL_CLEAR: tuple[Status, ...] = ("fixed", "does not reproduce")
_STILL_WRONG: tuple[Status, ...] = ("still broken", "output changed", "fails differently")


def answer_report(case: Case, facts_of: FactsOf) -> Triage:
    main, account = _answer_script(case), case.draft.account
    if main.status in ("error", "needs a GPU"):
        return main
    answers, gaps = [], []
    for number, other in enumerate(account.others[:_MOST_SCRIPTS], 2):
        draft, label = _draft_of(other, number, case.draft), other.label
        is_a_check = other.is_a_check and main.status in _ALL_CLEAR
        is_a_bug = not other.only_shows_a_result and _shows_a_bug(draft, other, main)
        if not (is_a_bug or is_a_check):
            continue
        answer = _answer_script(Case(case.report, prepared(draft, facts_of)))
        if answer.finding and not main.finding and main.status in ("cannot tell", "fails differently"):
            return replace(answer, notes=(*answer.notes, f"This is about {label}. With another, {main.why}."))
        if other.only_shows_a_result and answer.status in _STILL_WRONG:
            main = without_a_fix(qualified(main, answer.status, answer.why), case.draft.runner)
        elif is_a_bug or answer.status not in _ALL_CLEAR or _fixed_in(answer) not in (None, _fixed_in(main)):
            answers.append(replace(answer, label=label))
        if answer.status not in (*_ALL_CLEAR, *_STILL_WRONG) and not answer.gaps:
            gaps.append(Gap("script", f"farm could not decide about {label}: {answer.why}."))
    if left := account.others[_MOST_SCRIPTS:]:
        gaps.append(Gap("script", f"farm did not run {count(len(left), 'more script')} of the report."))
    main = _with_gaps(_combined(replace(main, label=account.label), answers) if answers else main, gaps)
    if main.status not in _STILL_WRONG and all(each.verdict != "fail" for each in main.trials):
        # The answer or its notes name the facts that were not used. A program must see them as gaps too.
        unused = [*(f"farm used {each}" for each in main.differences), *account.doubts]
        main = replace(main, gaps=distinct(main.gaps, (Gap("environment", f"{each}.") for each in unused)))
    return main


def _draft_of(account: Imported, number: int, main: Draft) -> Draft:
    """--match replaces only the symptom of the reproducer."""
    held = account.requiring([each for each in main.account.dependencies if "==" in each]).dependencies
    own = main.with_scenario(name=f"{main.runner.scenario.name}-script-{number}", match=None)
    return replace(own.amended(replace(account, dependencies=held, versions=main.account.versions)), notes=())


def _shows_a_bug(draft: Draft, other: Imported, main: Triage) -> bool:
    """For a script that may be a workaround, a comparison or another person's. Runs decide that."""
    if other.is_said_to_fail or (main.status not in _ALL_CLEAR and main.finding):
        return other.is_said_to_fail
    if other.may_be_a_bug and main.reported:
        reported = draft.first_run(draft.start)
        if reported.verdict == "fail" and not OWN_FAULT.search(reported.reason):
            return True
    rule = main.scenario.rule if main.scenario else Rule()
    # Another script prints other things, so a value or farm's own last line is no symptom in it.
    if not rule.symptom or rule.wrong_values or NO_ERROR in rule.symptom:
        return False
    newest = draft.runner.store.with_output(draft.first_run(draft.newest).result.run)
    return judgement_of(newest, rule).verdict == "fail"


def _answer_script(case: Case) -> Triage:
    answer = case.answer()
    draft, runner, account = case.draft, case.draft.runner, case.draft.account
    answer = replace(answer, gaps=distinct(answer.gaps, runner.gaps))
    newest = next((each for each in reversed(answer.trials) if each.version == draft.newest.version), None)
    # A further script with no symptom may be there only to show the right result.
    only_expects = account.is_a_check and answer.status == "cannot tell" and not draft.rule.symptom
    if newest and newest.verdict == "pass" and not account.symptom.metric:
        if answer.status in _ALL_CLEAR or only_expects:
            answer = _with_expectations(answer, case, newest)
        if only_expects and answer.status == "cannot tell" and not answer.gaps:
            answer = replace(answer, status="does not reproduce", why=f"it passes on {newest.label}")
    lines = listing([f"`{line}`" for line in account.damaged], 2)
    gap = Gap("script", f"farm left out {lines}, which is not valid Python. Correct it, and try again.")
    answer = _with_gaps(answer, [gap] if answer.status == "fixed" and account.damaged else [])
    return answer if answer.status == "fixed" else without_a_fix(answer, runner)


def _with_expectations(answer: Triage, case: Case, newest: Trial) -> Triage:
    runner, account = case.draft.runner, case.draft.account
    failing = next((each for each in answer.trials if each.verdict == "fail"), None)
    fix, start = _last(answer.finding, "fixed"), _last(answer.finding, "introduced")
    earlier = Cell(start.before, newest.result.cell.package) if start else None
    results = Results(runner, account, newest, failing, earlier)
    unmet, unknown = check(results)
    gone = f"it reproduces on {failing.label}. The symptom is gone" if failing else "the symptom is not seen"
    gone += f" from {fix.after}" if fix else ""
    if unmet:
        why = f"{gone}, but on {newest.label} the script {'; and it '.join(unmet)}"
        status: Status = "output changed" if failing else "cannot tell"
        gaps = distinct(answer.gaps, unknown)
        if not failing:
            gaps += (Gap("expectation", f"On {newest.label} the script {unmet[0]}."),)
        return replace(qualified(answer, status, why), gaps=gaps)
    if answer.status == "does not reproduce":
        return answer
    if unknown or not (answer.finding and fix):
        return _with_gaps(answer, unknown)
    later = [each for each in answer.finding.versions if version_key(each) >= version_key(fix.after)]
    first = _first_right(results, later, case.python)
    if first == fix.after:
        return answer
    why = f"{answer.why}. The symptom is gone from {fix.after}, and the result is as expected from {first}"
    finding = _from_release(answer.finding, first)
    runner.store.add_finding(runner.scenario, finding)
    return replace(answer, why=why, finding=finding, is_qualified=True, fixed_in=first)


def _first_right(results: Results, versions: list[str], python: str | None) -> str:
    """The first of the releases without the symptom that does what the report expects. The last one does."""
    kinds = {want.kind for each in results.account.expectations for want in each.wish.wants}

    def is_right(version: str) -> bool:
        cell = Cell(version, results.trial.result.cell.package, python=python)
        trial = Trial(tuple(results.runner.results([cell])[0]))
        return trial.verdict == "pass" and not check(replace(results, trial=trial))[0]

    if kinds <= {"runs", "survives", "correct", "unknown"} or len(versions) < 2 or is_right(versions[0]):
        return versions[0]
    return versions[bisect_left(versions, True, 1, len(versions) - 1, key=is_right)]


def _from_release(finding: Finding, first: str) -> Finding:
    """The remedy was run with a newer release than `first`, so a higher floor installs the same."""
    remedy = finding.remedy
    if remedy and version_key(dict(remedy.installed).get(finding.package, "0")) >= version_key(first):
        others = [each for each in remedy.install if Requirement(each).name != finding.package]
        remedy = replace(remedy, install=(f"{finding.package}>={first}", *others))
    else:
        remedy = None
    return replace(finding.without_fixes(), remedy=remedy)


def _last(finding: Finding | None, change: str) -> Transition | None:
    steps = reversed(finding.transitions) if finding else ()
    return next((step for step in steps if step.line == "main" and step.change == change), None)


def without_a_fix(answer: Triage, runner: Runner) -> Triage:
    """The search knows only the symptom, so what it calls a fix is none here. The site must agree."""
    finding = answer.finding
    if finding and answer.is_qualified and _last(finding, "fixed"):
        runner.store.add_finding(runner.scenario, finding := finding.without_fixes())
    elif finding and finding.remedy and finding.remedy.purpose == "fix":
        finding = replace(finding, remedy=None)
    return replace(answer, finding=finding)


def qualified(answer: Triage, status: Status, why: str) -> Triage:
    return replace(answer, status=status, why=why, can_close=False, is_qualified=True, differences=())


def _with_gaps(answer: Triage, gaps: Sequence[Gap]) -> Triage:
    answer = replace(answer, gaps=distinct(answer.gaps, gaps))
    if not answer.gaps or answer.status not in _ALL_CLEAR:
        return answer
    fix = _last(answer.finding, "fixed")
    why = f"{answer.why}. The symptom is gone from {fix.after}" if fix else answer.why
    why += ", but farm could not check everything"
    finding = answer.finding and replace(answer.finding, remedy=None)
    return replace(qualified(answer, "cannot tell", why), finding=finding, differences=answer.differences)


def _fixed_in(answer: Triage) -> str | None:
    fix = _last(answer.finding, "fixed")
    return answer.fixed_in or (fix.after if fix and answer.status == "fixed" else None)


def _combined(main: Triage, others: list[Triage]) -> Triage:
    every = [main, *others]
    statuses = [each.status for each in every]
    status = next((each for each in (*_STILL_WRONG, "error") if each in statuses), main.status)
    if status in _ALL_CLEAR and "fixed" in statuses:
        status = "fixed"
    finding, blame = main.finding, main.blame
    # Only the remedy for the latest fix serves all the scripts.
    last = max(every, key=lambda each: version_key(_fixed_in(each) or "0"))
    remedy = last.remedy if status == "fixed" and all(each in _ALL_CLEAR for each in statuses) else None
    sentences = []
    for each in every:
        state = f"fixed in {fixed_in}" if (fixed_in := _fixed_in(each)) else each.status
        sentences.append(f"{each.label}: {state} ({each.why})")
    return replace(
        main,
        status=status,
        why="; ".join(sentences),
        can_close=main.can_close and status == "fixed",
        finding=finding and replace(finding, remedy=remedy),
        blame=blame and replace(blame, remedy=None),
        gaps=distinct(*(each.gaps for each in every)),
        others=tuple(others),
        scripts=tuple(sentences),
        is_qualified=True,
    )

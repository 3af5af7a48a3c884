"""What the runs of an imported script allow farm to say. Each rule guards against one wrong answer."""

import re
from dataclasses import dataclass, replace

from farm.model.errors import Reason
from farm.model.finding import Finding
from farm.model.triage import Status, Trial
from farm.model.units import count, listing
from farm.model.versions import version_key
from farm.oracles.same_failure import nearly_the_same_exception, same_failure
from farm.search.verdicts.odds import RUNS_TO_RULE_OUT
from farm.triage.evidence import OWN_FAULT, is_the_bug, surely_the_bug
from farm.triage.facts import Facts, PrintedPair
from farm.triage.reading.symptom import REFUSAL
from farm.triage.results import quoted

_NO_GPU = re.compile(r"(?i)\bgpu\b|\bcuda\b|NCHW|channels_first")


@dataclass(frozen=True)
class Ruling:
    status: Status
    why: str
    can_close: bool = False
    search: bool = False  # a bisection would add to it
    differences: tuple[str, ...] = ()  # from the report's environment. `why` starts with them


def with_differences(facts: Facts, ruling: Ruling) -> Ruling:
    """Start the answer with the differences from the report's environment, so that nobody misses them."""
    if not (differences := facts.differences):
        return ruling
    used = listing(differences, len(differences))
    return replace(ruling, why=f"farm used {used}, and there {ruling.why}", differences=differences)


def rule_on(facts: Facts) -> Ruling:
    first = facts.first
    for trial in (first, facts.newest, facts.today or first):
        if trial.verdict == "error":
            return Ruling("error", f"farm could not run {trial.label}: {trial.reason}")
    if first.verdict in ("fail", "other") and (need := first.outcome.unmet_need):
        return Ruling("cannot tell", need)
    for trial in (first, facts.newest):
        if trial.outcome.subject_unused:
            return _without_the_subject(facts, trial)
    if first.result.reason_code == Reason.NEEDS_GPU:
        reason = facts.account.gpu_reason or "--gpus asks for one"
        return Ruling("needs a GPU", f"nothing was run: {reason}, and this machine has no GPU available")
    if facts.may_be_right and (first.verdict == "pass" or first.verdict == facts.newest.verdict == "fail"):
        return _about_two_ways(facts)
    if facts.newest.verdict == "fail" and facts.today and facts.today.verdict == "pass":
        why = f"{facts.newest.label} fails with the dependencies of its release day, and passes with today's"
        return Ruling("caused by a dependency", why)
    if first.verdict == "fail" and (facts.named or is_the_bug(facts.account, first, facts.is_gone_elsewhere)):
        if not facts.named and (shown := facts.account.symptom.evidence):
            why = f"{first.label} fails with {first.reason}, and the report shows {quoted(shown)}"
            return Ruling("fails differently", f"{why}. The search is about the first of these", search=True)
        return _reproduced(facts, first)
    if facts.named and facts.newest.verdict == "fail":
        why = f"it reproduces on {facts.newest.label}, though not on the reported {first.label}"
        return Ruling("still broken", why, search=True)
    if first.verdict == "skip":
        return Ruling("cannot tell", f"{first.label} could not be tried: {first.reason}")
    if first.verdict != "pass" and not _prints_another_value(first):
        return _failed_otherwise(facts, first)
    return _not_seen(facts, first) if facts.named else _passed_with_no_symptom(facts, first)


def _without_the_subject(facts: Facts, trial: Trial) -> Ruling:
    ended = "" if trial.verdict == "pass" else f" and ended with {trial.reason}"
    why = f"the script does not use {facts.subject}: on {trial.label} it never imported it{ended}"
    return Ruling("cannot tell", f"{why}. To test another package, add `--package NAME`")


def _about_two_ways(facts: Facts) -> Ruling:
    about = "the report says that only one way to run the code raises an error"
    if facts.may_need_a_gpu:
        return Ruling("needs a GPU", f"{about}, and {facts.account.gpu_reason}")
    why = f"{about}, so the error may be right. Make the script run both ways and assert that they agree"
    return Ruling("cannot tell", why)


def _reproduced(facts: Facts, first: Trial) -> Ruling:
    newest, seen = facts.newest, f"it reproduces on {first.label}"
    sure = facts.named or surely_the_bug(facts.account, first)
    unsure = "" if sure else "; the report names no error, so check that this failure is the one it means"
    outputs = facts.outputs if facts.named else None
    if newest.verdict == "fail" and outputs and outputs.is_partly_wrong:
        return _after_the_wrong_value(facts, outputs, seen)
    if newest.verdict == "fail":
        also = "" if newest.label == first.label else f"{first.label} and on "
        return Ruling("still broken", f"it reproduces on {also}{facts.the_newest}{unsure}", search=True)
    if facts.unpinned and facts.unpinned.verdict == "pass":
        why = f"{seen}, but not with the dependencies of that release's day{unsure}"
        return Ruling("caused by a dependency", why)
    if version_key(first.version) > version_key(newest.version):
        why = f"{seen}, which is newer than {facts.the_newest}{unsure}"
        return Ruling("still broken" if facts.is_latest else "cannot tell", why, search=True)
    refuses = newest.verdict == "other" and REFUSAL.line_in(newest.reason)  # a usual fix of a wrong value
    if outputs and (_prints_another_value(newest) or refuses):
        return _after_the_wrong_value(facts, outputs, seen)
    if newest.verdict == "other":
        return _with_another_failure(facts, first, seen)
    if newest.verdict == "skip":
        why = f"{seen}, but {newest.label} could not be tried: {newest.reason}"
        return Ruling("cannot tell", why, search=True)
    if facts.swallowed:
        why = f"{seen}; on {newest.label} the script catches an error that may hide it: {facts.swallowed}"
        return Ruling("cannot tell", why, search=True)
    if facts.python and newest.result.cell.python != facts.python:
        why = f"{seen} and was not seen on its usual Python, and {newest.label} cannot run on {facts.python}"
        return Ruling("cannot tell", f"{why}, so its passes do not show a fix", search=True)

    if outputs and not outputs.is_right:
        return _after_the_wrong_value(facts, outputs, seen)

    does = "prints the value that the report expects" if outputs else "passes"
    does = f"raises an exception in its place ({newest.signature.text})" if newest.signature else does
    gone = f"{seen}, and {facts.the_newest}, {does} in {count(len(newest.results), 'run')}"
    if facts.may_need_a_gpu:
        return Ruling("needs a GPU", f"on the CPU, {gone}; but {facts.account.gpu_reason}", search=True)
    if len(newest.results) < facts.passes_needed:
        return Ruling("cannot tell", f"{gone}, which is too few to rule out a rare failure", search=True)
    closes = sure and facts.is_latest and not facts.unmatched
    # A different build of the subject is only mentioned last, because it did reproduce the symptom.
    gone += "".join(f"; farm used {each}" for each in facts.stand_in)
    fixed = Ruling("fixed", gone + unsure, can_close=closes, search=True)
    return with_differences(replace(facts, stand_in=()), fixed)


def _with_another_failure(facts: Facts, first: Trial, seen: str) -> Ruling:
    newest, old, new = facts.newest, first.signature, facts.newest.signature
    why = f"{seen}, and {newest.label} fails in another way, which does not show a fix: {newest.reason}"
    if old and new and old.kind == new.kind == "growth":
        slopes = f"{first.reason}, but on {facts.the_newest}, {newest.reason}"
        why = f"on {first.label}, {slopes}. The reported leak may be fixed, with a much smaller one left"
    elif old and new and (same_failure(old, new) or nearly_the_same_exception(old, new)):
        why = f"{seen}, and {facts.the_newest}, raises the same error in other words"
        return Ruling("still broken", f"{why}: {newest.reason}", search=True)
    return Ruling("fails differently", why, search=True)


def _failed_otherwise(facts: Facts, first: Trial) -> Ruling:
    search = facts.reported is None and not OWN_FAULT.search(first.reason)  # an older release may show it
    if OWN_FAULT.search(first.reason) or facts.account.doubts:
        return Ruling("cannot tell", f"the script fails for its own reasons on {first.label}: {first.reason}")
    if facts.lacked_a_gpu or (first.result.run.device == "cpu" and _NO_GPU.search(first.reason)):
        why = f"on the CPU, {first.label} fails in a way that the report does not show: {first.reason}"
        return Ruling("needs a GPU", why)
    if not facts.named:
        why = f"{_no_symptom(facts)}; on {first.label} the script fails: {first.reason}"
        return Ruling("cannot tell", why, search=search)
    why = f"{first.label} fails, but not as the report shows: {first.reason}"
    return Ruling("fails differently", why, search=search)


def _no_symptom(facts: Facts) -> str:
    if unseen := facts.account.symptom.unseen:
        return f"the report is about {unseen}, and farm found no symptom in it to look for"
    return "the report shows no error, so it has no symptom that farm can see"


def _passed_with_no_symptom(facts: Facts, first: Trial) -> Ruling:
    account, outputs = facts.account, facts.outputs
    if account.symptom.metric:
        return Ruling("cannot tell", "the search of the script's time or memory has no answer", search=True)
    if outputs and outputs.has_values and facts.may_need_a_gpu and not outputs.differ:
        why = f"the report does not show the wrong value, and {account.gpu_reason}"
        return Ruling("needs a GPU", f"{why}, so the values from a CPU say nothing of it")
    if outputs and (outputs.has_values or outputs.differ):
        return _with_no_pasted_value(facts, first, outputs)
    why = f"{_no_symptom(facts)}. The script exits 0 on {first.label}, which proves nothing"
    advice = "add an assert for the right behaviour, or give --match"
    return Ruling("cannot tell", f"{why}: {advice}", search=facts.reported is None)


def _not_seen(facts: Facts, first: Trial) -> Ruling:
    account = facts.account
    if facts.today and facts.today.verdict == "fail":
        why = f"{first.label} passes with the dependencies of its release day, and fails with today's"
        return Ruling("caused by a dependency", why)
    if facts.lacked_a_gpu:
        why = f"it is not seen on the CPU with {first.label}, but {account.gpu_reason}"
        return Ruling("needs a GPU", why)
    if doubt := facts.swallowed or next(iter(account.doubts), None):
        catches = "the script catches an error that may hide it: " if facts.swallowed else ""
        return Ruling("cannot tell", f"it is not seen on {first.label}, but {catches}{doubt}")
    if facts.outputs and not facts.outputs.was_only_right:
        # Such a script may have other input than the reporter's, so it disproves nothing.
        why = f"{first.label} does not print the reported value. Its output ends with"
        return with_differences(facts, Ruling("cannot tell", f"{why} {quoted(facts.outputs.reported)}"))
    if facts.reported is None:
        why = f"the report names no release, and it is not seen on {facts.the_newest}"
        return Ruling("cannot tell", why, search=True)
    if unclear := next((each for each in facts.also if each.verdict != "pass"), None):
        why = f"it is not seen on {first.label}, but {unclear.label} could not be checked: {unclear.reason}"
        return with_differences(facts, Ruling("cannot tell", why))
    passed = {t.label: t for t in (first, *facts.also, facts.newest) if t.verdict == "pass"}
    runs = f"in {count(len(first.results), 'run')} on {first.label}"
    runs += f" (it raises {first.signature.text})" if first.signature else ""
    runs += "".join(f", nor on {label}" for label in list(passed)[1:])
    if facts.newest.verdict != "pass":
        runs += f", while {facts.newest.label} could not be checked: {facts.newest.reason}"
    fewest = min(len(trial.results) for trial in (first, *passed.values()))
    if facts.stand_in or facts.unmatched or fewest < RUNS_TO_RULE_OUT:
        why = f"the symptom did not show {runs}, which does not rule it out where it was reported"
        return with_differences(facts, Ruling("cannot tell", why))
    if "python" not in account.versions.reported and first.result.cell.python:
        runs += f". The report names no Python version, so farm used {first.result.cell.python}"
    return with_differences(facts, Ruling("does not reproduce", f"the symptom did not show {runs}"))


def confirmed_by_search(ruling: Ruling, finding: Finding, *, dated: bool) -> Ruling:
    """A report can be closed only if the search found the fix, and nothing after it.

    `dated`: the release that failed is no older than the one in the report.
    """
    if ruling.status != "fixed":
        return ruling
    last = finding.points[-1]
    if finding.conclusion != "changes" or last.verdict != "pass":
        but = "the search could not confirm a fix"
        but = f"{last.version} fails again" if last.verdict in ("fail", "other") else but
        return replace(ruling, status="cannot tell", why=f"{ruling.why}, but {but}", can_close=False)
    if ruling.can_close and not dated:
        why = f"{ruling.why}; the report may be about a later build than the one that failed here"
        return replace(ruling, why=why, can_close=False)
    return ruling


# Reports about a wrong value. A value that changed is not a value that was fixed.


def _prints_another_value(trial: Trial) -> bool:
    """Whether it ended well, with neither the wrong value nor the expected one."""
    return trial.verdict == "other" and trial.signature is not None and trial.signature.kind == "value"


def _after_the_wrong_value(facts: Facts, outputs: PrintedPair, seen: str) -> Ruling:
    """The reported release printed the wrong value, and the newest is not known to print the right one."""
    newest, signature = facts.newest, facts.newest.signature
    if signature and signature.kind != "value":
        now = f"raises an exception in its place ({signature.text})"
    elif outputs.is_partly_wrong:
        now = f"prints the wrong value in fewer places: {quoted(outputs.other)}"
    else:
        now = f"prints {quoted(outputs.other)}"
        now += f" in place of {quoted(outputs.reported)}" if outputs.differ else ""
    unknown = "farm cannot know whether that is right"
    if _prints_another_value(newest) and (expected := facts.account.symptom.rule.expected):
        unknown = f"That is not the value that the report expects, {quoted(expected)}"
    return Ruling("output changed", f"{seen}, and {facts.the_newest}, {now}. {unknown}", search=True)


def with_the_reports_change(ruling: Ruling, facts: Facts, finding: Finding | None) -> Ruling:
    """A search for values finds every change. Point out the last one whose old value the report shows."""
    for change in reversed(finding.values.changes) if finding and finding.values else ():
        for old, new in ((each.before, each.after) for each in change.distances):
            if len(old) > 2 and old.strip() in facts.account.words:
                why = f"the report shows {quoted(old)}, which becomes {quoted(new)} in {change.after}"
                return Ruling("output changed", f"{why}. farm cannot know which is right")
    return ruling


def _with_no_pasted_value(facts: Facts, first: Trial, outputs: PrintedPair) -> Ruling:
    other, unknown = outputs.other_trial, "farm did not find the wrong value in the report, so it cannot"
    if not outputs.is_steady:
        why = f"the output differs from run to run. {unknown} compare it: give the script fixed input"
        return Ruling("cannot tell", why)
    if outputs.differ:
        does = f"prints {quoted(outputs.other)}" if other.verdict == "pass" else f"fails with {other.reason}"
        why = f"{first.label} prints {quoted(outputs.reported)}, and {other.label} {does}"
        why += f". {unknown} say whether this is the bug, or whether it is fixed"
        return Ruling("output changed" if outputs.has_values else "cannot tell", why, search=True)
    same = "prints" if other.label == first.label else f"and {other.label} print the same"
    why = f"{first.label} {same} output, which ends with {quoted(outputs.reported)}. {unknown} recognise it"
    return Ruling("cannot tell", f"{why}. If it is in that output, it is not fixed", search=True)

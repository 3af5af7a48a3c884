"""The answers to a report about a wrong value. A value that changed is not a value that was fixed."""

from farm.model.triage import Trial
from farm.triage.facts import Facts, Ruling
from farm.triage.outputs import Outputs
from farm.triage.reading.symptom import REFUSAL


def _quoted(line: str) -> str:
    return "`" + line.replace("`", "'") + "`" if line else "nothing"


def prints_another_value(trial: Trial) -> bool:
    """Whether it ended well, with neither the wrong value nor the expected one."""
    signature = trial.result.judgement.signature
    return trial.verdict == "other" and signature is not None and signature.kind == "value"


def is_refusal(trial: Trial) -> bool:
    """Whether it rejects the input with an exception, which is a usual way to fix a wrong value."""
    signature = trial.result.judgement.signature
    return trial.verdict == "other" and signature is not None and REFUSAL.line_in(signature.text) is not None


def after_the_wrong_value(facts: Facts, outputs: Outputs, seen: str) -> Ruling:
    """The reported release printed the wrong value, and the newest is not known to print the right one."""
    newest, signature = facts.newest, facts.newest.result.judgement.signature
    if signature and signature.kind != "value":
        now = f"raises an exception in its place ({signature.text})"
    elif outputs.is_partly_wrong:
        now = f"prints the wrong value in fewer places: {_quoted(outputs.newest)}"
    else:
        now = f"prints {_quoted(outputs.newest)}"
        now += f" in place of {_quoted(outputs.reported)}" if outputs.differ else ""
    if prints_another_value(newest):
        unknown = f"That is not the value that the report expects, {_quoted(outputs.expected)}"
    else:
        unknown = "farm cannot know whether that is right"
    why = f"{seen}, and {newest.label}, {facts.the_newest}, {now}. {unknown}"
    return Ruling("output changed", why, search=True)


def without_the_wrong_value(first: Trial, outputs: Outputs) -> Ruling:
    """Such a script may have other input than the reporter's, so it disproves nothing."""
    why = f"{first.label} does not print the reported value. Its output ends with {_quoted(outputs.reported)}"
    if not outputs.is_steady:
        why += ", and differs from run to run"
    return Ruling("cannot tell", why)


def with_no_pasted_value(facts: Facts, first: Trial, outputs: Outputs) -> Ruling | None:
    """None if a comparison of the two releases says nothing."""
    newest = facts.newest
    unknown = "The report does not show the wrong value, so farm cannot"
    if not outputs.is_steady:
        why = f"the output differs from run to run. {unknown} compare it: give the script fixed input"
        return Ruling("cannot tell", why)
    if newest.verdict != "pass" or newest.label == first.label:
        return None
    if outputs.differ:
        why = f"{first.label} prints {_quoted(outputs.reported)}, and {newest.label} prints"
        why += f" {_quoted(outputs.newest)}. {unknown} say whether this is the bug, or whether it is fixed"
        return Ruling("output changed", why, search=True)
    if not outputs.reported:
        return None
    why = f"{first.label} and {newest.label} print the same, which ends with {_quoted(outputs.reported)}"
    return Ruling("cannot tell", f"{why}. {unknown} recognise it. If it is in that output, it is not fixed")

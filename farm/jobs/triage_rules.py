"""What the runs of an imported script allow farm to say. Each rule guards against one wrong answer."""

import re
from dataclasses import dataclass, replace

from farm.model.finding import Finding
from farm.model.triage import Status, Trial
from farm.scenario.importer import Imported
from farm.scenario.importer.device import ONLY_OWNS_ONE

# How a script fails for want of something that only the reporter's machine had.
_OWN_FAULT = re.compile(
    r"^(?:NameError|SyntaxError|IndentationError|FileNotFoundError|PermissionError|URLError|EOFError)\b"
    r"|No module named '(?!tensorflow\.|keras\.)|No such file|[Ff]ile (?:not found|does not exist)"
    r"|No file or dir|URL fetch failure|name resolution|Network is unreachable|ConnectionError"
    r"|Read-only file system"
)
_NO_GPU = re.compile(r"(?i)\bgpu\b|\bcuda\b|NCHW|channels_first")
# In the output of a script that catches everything: it may never have reached the bug.
SWALLOWED = re.compile(
    r"has no attribute|is not defined|No module named|cannot import name|keyword argument|positional argument"
)
_CHECKS = re.compile(r"(?m)^[^#\n]*\bassert")
_CHECK_FAILED = re.compile(
    r"AssertionError|Condition .* did not hold|not equal to tolerance|assertion failed"
)


@dataclass(frozen=True)
class Facts:
    account: Imported
    named: bool  # the symptom came from the report or from --match, and was not learned
    exact: bool  # False: a release stands in for a nightly, or for one that farm does not have
    reported: Trial | None  # None: the report names no version
    newest: Trial
    is_latest: bool  # False: --tf stops short of the latest release
    today: Trial | None = None  # the reported release with today's dependencies
    swallowed: str | None = None  # a line that the passing script printed, which matches SWALLOWED


@dataclass(frozen=True)
class Ruling:
    status: Status
    why: str
    can_close: bool = False
    search: bool = False  # a bisection would add to it


def is_the_bug(account: Imported, trial: Trial) -> bool:
    """Whether a failure can stand for a report that names no symptom."""
    signature = trial.result.judgement.signature
    if trial.verdict != "fail" or signature is None or _OWN_FAULT.search(trial.reason):
        return False
    if signature.kind == "crash" or _checks_itself(account, trial):
        return True
    return signature.kind == "exception" and not account.symptom.unseen and not account.doubts


def _checks_itself(account: Imported, trial: Trial) -> bool:
    return bool(_CHECKS.search(account.code) and _CHECK_FAILED.search(trial.reason))


def rule_on(facts: Facts) -> Ruling:
    first = facts.reported or facts.newest
    for trial in (first, facts.newest):
        if trial.verdict == "error":
            return Ruling("error", f"farm could not run {trial.label}: {trial.reason}")
    if first.verdict == "skip" and first.reason.startswith("needs a GPU"):
        reason = facts.account.gpu_reason or "--gpus asks for one"
        return Ruling("needs a GPU", f"nothing was run: {reason}, and this machine has none to give")
    if first.verdict == "fail" and (facts.named or is_the_bug(facts.account, first)):
        return _reproduced(facts, first)
    if facts.named and facts.newest.verdict == "fail":
        why = f"it reproduces on {facts.newest.label}, though not on the reported {first.label}"
        return Ruling("still broken", why, search=True)
    if first.verdict == "skip":
        return Ruling("cannot tell", f"{first.label} could not be tried: {first.reason}")
    return _not_seen(facts, first) if first.verdict == "pass" else _failed_otherwise(facts, first)


def _reproduced(facts: Facts, first: Trial) -> Ruling:
    newest, seen = facts.newest, f"it reproduces on {first.label}"
    if newest.verdict == "fail":
        also = "" if newest.label == first.label else f" and on {newest.label}"
        return Ruling("still broken", f"{seen}{also}, {_the_newest(facts)}", search=True)
    if newest.verdict == "other":
        why = f"{seen}, and {newest.label} fails in another way, which is no fix: {newest.reason}"
        return Ruling("fails differently", why, search=True)
    if newest.verdict == "skip":
        return Ruling(
            "cannot tell", f"{seen}, but {newest.label} could not be tried: {newest.reason}", search=True
        )
    if facts.swallowed:
        why = f"{seen}; on {newest.label} the script catches an error that may hide it: {facts.swallowed}"
        return Ruling("cannot tell", why, search=True)

    refusal = newest.reason.removeprefix("accepted: ")
    gone = f"{seen}, and {newest.label}, {_the_newest(facts)}, "
    gone += "passes" if refusal == newest.reason else f"raises an exception in its place ({refusal})"
    signature = first.result.judgement.signature
    if _used_a_gpu(facts, first) and facts.account.gpu_reason != ONLY_OWNS_ONE:
        return Ruling("needs a GPU", f"on the CPU, {gone}; but {facts.account.gpu_reason}", search=True)
    if not (facts.named or _checks_itself(facts.account, first) or (signature and signature.kind == "crash")):
        why = f"{gone}; the report names no error, so check that this failure is the one it means"
        return Ruling("fixed", why, search=True)
    return Ruling("fixed", gone, can_close=facts.is_latest, search=True)


def _the_newest(facts: Facts) -> str:
    return "the newest release" if facts.is_latest else "the newest in the range asked for"


def _used_a_gpu(facts: Facts, trial: Trial) -> bool:
    """Whether the reporter may have run on a GPU what farm ran on the CPU."""
    return facts.account.gpu != "no" and trial.result.run.device == "cpu"


def _failed_otherwise(facts: Facts, first: Trial) -> Ruling:
    if _OWN_FAULT.search(first.reason) or facts.account.doubts:
        return Ruling("cannot tell", f"the script fails for its own reasons on {first.label}: {first.reason}")
    if _used_a_gpu(facts, first) or (first.result.run.device == "cpu" and _NO_GPU.search(first.reason)):
        why = f"on the CPU, {first.label} fails in a way that the report does not show: {first.reason}"
        return Ruling("needs a GPU", why)
    if not facts.named:
        return Ruling(
            "cannot tell", f"{_no_symptom(facts)}; on {first.label} the script fails: {first.reason}"
        )
    return Ruling("fails differently", f"{first.label} fails, but not as the report shows: {first.reason}")


def _no_symptom(facts: Facts) -> str:
    if unseen := facts.account.symptom.unseen:
        return f"the report is about {unseen}, which is no symptom that farm can see"
    return "the report shows no error, so it has no symptom that farm can see"


def _not_seen(facts: Facts, first: Trial) -> Ruling:
    account = facts.account
    if not facts.named:
        why = f"{_no_symptom(facts)}. The script exits 0 on {first.label}, which proves nothing"
        return Ruling("cannot tell", f"{why}: add an assert for the right behaviour, or give --match")
    if facts.today and facts.today.verdict == "fail":
        why = f"{first.label} passes with the dependencies of its release day, and shows it with today's"
        return Ruling("caused by a dependency", why)
    if _used_a_gpu(facts, first):
        return Ruling(
            "needs a GPU", f"it is not seen on the CPU with {first.label}, but {account.gpu_reason}"
        )
    if doubt := facts.swallowed or next(iter(account.doubts), None):
        catches = "the script catches an error that may hide it: " if facts.swallowed else ""
        return Ruling("cannot tell", f"it is not seen on {first.label}, but {catches}{doubt}")
    if facts.reported is None:
        why = f"the report names no release, and it is not seen on {first.label}, {_the_newest(facts)}"
        return Ruling("cannot tell", why, search=True)
    runs = f"in {len(first.results)} runs on {first.label}"
    instead = f" (it raises {first.reason.removeprefix('accepted: ')})" if first.reason != "exit 0" else ""
    newest = (
        f", nor on {facts.newest.label}" if facts.newest.verdict == "pass" and facts.newest != first else ""
    )
    if not facts.exact:
        why = f"the reported build could not be tried, and it is not seen {runs}{instead}{newest}"
        return Ruling("cannot tell", why)
    return Ruling("does not reproduce", f"the symptom did not show {runs}{instead}{newest}")


def borne_out(ruling: Ruling, finding: Finding, *, dated: bool) -> Ruling:
    """A report can be closed only if the search found the fix, and nothing after it.

    `dated`: the release that failed is no older than the one in the report.
    """
    if not ruling.can_close:
        return ruling
    last = finding.points[-1]
    if last.verdict in ("fail", "other"):
        return replace(ruling, why=f"{ruling.why}, but {last.version} fails again", can_close=False)
    if finding.conclusion != "changes":
        return Ruling("cannot tell", f"{ruling.why}, but the search could not confirm a fix")
    if not dated:
        why = f"{ruling.why}; the report may be about a later build than the one that failed here"
        return replace(ruling, why=why, can_close=False)
    return ruling

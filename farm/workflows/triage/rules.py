"""What the runs of an imported script allow farm to say. Each rule guards against one wrong answer."""

import re
from dataclasses import dataclass, replace

from farm.importer import Imported
from farm.model.errors import Reason
from farm.model.finding import Finding
from farm.model.triage import Status, Trial
from farm.model.units import count, listing
from farm.model.versions import version_key
from farm.search.odds import RUNS_TO_RULE_OUT
from farm.workflows.triage.evidence import OWN_FAULT, is_the_bug, surely_the_bug

_NO_GPU = re.compile(r"(?i)\bgpu\b|\bcuda\b|NCHW|channels_first")
# In the output of a script that catches everything: it may never have reached the bug.
SWALLOWED = re.compile(
    r"has no attribute|is not defined|No module named|cannot import name|keyword argument|positional argument"
)


@dataclass(frozen=True)
class Facts:
    account: Imported
    named: bool  # the symptom came from the report or from --match, and was not learned
    reported: Trial | None  # None: the report names no version
    newest: Trial
    is_latest: bool  # False: the range ends before the latest release
    subject: str  # its title
    today: Trial | None = None  # the reported release with today's dependencies
    swallowed: str | None = None  # a line that the passing script printed, which matches SWALLOWED
    also: tuple[Trial, ...] = ()  # the other releases that the report names or may mean
    unpinned: Trial | None = None  # the reported release without the package versions that the report names
    python: str | None = None  # the report's Python, if the symptom showed on it and not on the usual one
    # How the runs differ from the report, each as "what farm used (what the report has)":
    stand_in: tuple[str, ...] = ()  # the release
    unmatched: tuple[str, ...] = ()  # Python and packages
    machine: tuple[str, ...] = ()  # system, processor and GPU

    @property
    def differences(self) -> tuple[str, ...]:
        return *self.stand_in, *self.unmatched, *self.machine


@dataclass(frozen=True)
class Ruling:
    status: Status
    why: str
    can_close: bool = False
    search: bool = False  # a bisection would add to it
    differences: tuple[str, ...] = ()  # from the report's environment. `why` starts with them


def about_an_unknown_package(package: str | None) -> Ruling:
    """Installing a subject may build its dependencies on this host, so a report alone cannot choose any."""
    seems = f"the report seems to be about `{package}`, which farm does not know"
    why = seems if package else "farm could not tell which package the report is about"
    return Ruling(
        "cannot tell", f"{why}. To test a package that you trust, add `--package {package or 'NAME'}`"
    )


def rule_on(facts: Facts) -> Ruling:
    first = facts.reported or facts.newest
    for trial in (first, facts.newest):
        if trial.verdict == "error":
            return Ruling("error", f"farm could not run {trial.label}: {trial.reason}")
    if first.verdict in ("fail", "other") and (need := first.result.run.outcome.unmet_need):
        return Ruling("cannot tell", need)
    for trial in (first, facts.newest):
        if trial.result.run.outcome.subject_unused:
            return _without_the_subject(facts, trial)
    if first.result.reason_code == Reason.NEEDS_GPU:
        reason = facts.account.gpu_reason or "--gpus asks for one"
        return Ruling("needs a GPU", f"nothing was run: {reason}, and this machine has no GPU available")
    if first.verdict == "fail" and (facts.named or is_the_bug(facts.account, first)):
        return _reproduced(facts, first)
    if facts.named and facts.newest.verdict == "fail":
        why = f"it reproduces on {facts.newest.label}, though not on the reported {first.label}"
        return Ruling("still broken", why, search=True)
    if first.verdict == "skip":
        return Ruling("cannot tell", f"{first.label} could not be tried: {first.reason}")
    return _not_seen(facts, first) if first.verdict == "pass" else _failed_otherwise(facts, first)


def _without_the_subject(facts: Facts, trial: Trial) -> Ruling:
    if trial.verdict != "pass" and OWN_FAULT.search(trial.reason):
        why = f"the script fails for its own reasons on {trial.label}, before it imports {facts.subject}"
        return Ruling("cannot tell", f"{why}: {trial.reason}")
    ended = "" if trial.verdict == "pass" else f" and ended with {trial.reason}"
    return Ruling(
        "cannot tell",
        f"the script does not use {facts.subject}: on {trial.label} it never imported it{ended}."
        " To test another package, add `--package NAME`",
    )


def _reproduced(facts: Facts, first: Trial) -> Ruling:
    newest, seen = facts.newest, f"it reproduces on {first.label}"
    sure = facts.named or surely_the_bug(facts.account, first)
    unsure = "" if sure else "; the report names no error, so check that this failure is the one it means"
    if newest.verdict == "fail":
        also = "" if newest.label == first.label else f" and on {newest.label}"
        return Ruling("still broken", f"{seen}{also}, {_the_newest(facts)}{unsure}", search=True)
    if facts.unpinned and facts.unpinned.verdict == "pass":
        why = f"{seen}, but not with the dependencies of that release's day{unsure}"
        return Ruling("caused by a dependency", why)
    if version_key(first.result.cell.version) > version_key(newest.result.cell.version):
        why = f"{seen}, which is newer than {newest.label}, {_the_newest(facts)}{unsure}"
        return Ruling("still broken" if facts.is_latest else "cannot tell", why, search=True)
    if newest.verdict == "other":
        why = f"{seen}, and {newest.label} fails in another way, so it is not fixed: {newest.reason}"
        return Ruling("fails differently", why, search=True)
    if newest.verdict == "skip":
        return Ruling(
            "cannot tell", f"{seen}, but {newest.label} could not be tried: {newest.reason}", search=True
        )
    if facts.swallowed:
        why = f"{seen}; on {newest.label} the script catches an error that may hide it: {facts.swallowed}"
        return Ruling("cannot tell", why, search=True)
    if facts.python and newest.result.cell.python != facts.python:
        why = f"{seen} and was not seen on its usual Python, and {newest.label} cannot run on {facts.python}"
        return Ruling("cannot tell", f"{why}, so its passes do not show a fix", search=True)

    refusal = _refusal(newest)
    gone = f"{seen}, and {newest.label}, {_the_newest(facts)}, "
    gone += f"raises an exception in its place ({refusal})" if refusal else "passes"
    gone += f" in {count(len(newest.results), 'run')}"
    if _used_a_gpu(facts, first) and not facts.account.only_owns_gpu:
        return Ruling("needs a GPU", f"on the CPU, {gone}; but {facts.account.gpu_reason}", search=True)
    if len(newest.results) < RUNS_TO_RULE_OUT:
        return Ruling("cannot tell", f"{gone}, which is too few to rule out a rare failure", search=True)
    closes = sure and facts.is_latest and not facts.unmatched
    # A different build of the subject is only mentioned last, because it did reproduce the symptom.
    gone += "".join(f"; farm used {each}" for each in facts.stand_in)
    fixed = Ruling("fixed", gone + unsure, can_close=closes, search=True)
    return _with_differences(replace(facts, stand_in=()), fixed)


def _refusal(trial: Trial) -> str | None:
    """The exception that a passing run raised in place of the crash."""
    signature = trial.result.judgement.signature
    return signature.text if signature else None


def _with_differences(facts: Facts, ruling: Ruling) -> Ruling:
    """Start the answer with the differences from the report's environment, so that nobody misses them."""
    if not (differences := facts.differences):
        return ruling
    used = listing(differences, len(differences))
    return replace(ruling, why=f"farm used {used}, and there {ruling.why}", differences=differences)


def _the_newest(facts: Facts) -> str:
    return "the newest release" if facts.is_latest else "the newest in the range asked for"


def _used_a_gpu(facts: Facts, trial: Trial) -> bool:
    """Whether farm used the CPU although the reporter may have used a GPU."""
    return facts.account.gpu != "no" and trial.result.run.device == "cpu"


def _failed_otherwise(facts: Facts, first: Trial) -> Ruling:
    if OWN_FAULT.search(first.reason) or facts.account.doubts:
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
        why = f"{first.label} passes with the dependencies of its release day, and fails with today's"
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
    if unclear := next((t for t in (*facts.also, facts.today) if t and _may_hide_it(facts, t)), None):
        why = f"it is not seen on {first.label}, but {unclear.label} could not be checked: {unclear.reason}"
        return _with_differences(facts, Ruling("cannot tell", why))
    passed = {t.label: t for t in (first, *facts.also, facts.newest) if t.verdict == "pass"}
    runs = f"in {count(len(first.results), 'run')} on {first.label}"
    runs += f" (it raises {refusal})" if (refusal := _refusal(first)) else ""
    runs += "".join(f", nor on {label}" for label in list(passed)[1:])
    if facts.newest.verdict != "pass":
        runs += f", while {facts.newest.label} could not be checked: {facts.newest.reason}"
    if facts.stand_in or facts.unmatched or len(first.results) < RUNS_TO_RULE_OUT:
        why = f"the symptom did not show {runs}, which does not rule it out where it was reported"
        return _with_differences(facts, Ruling("cannot tell", why))
    if "python" not in account.versions.reported and first.result.cell.python:
        runs += f". The report names no Python version, so farm used {first.result.cell.python}"
    return _with_differences(facts, Ruling("does not reproduce", f"the symptom did not show {runs}"))


def _may_hide_it(facts: Facts, trial: Trial) -> bool:
    """Today's dependencies often break an old release in other ways, which says nothing of the report."""
    return trial.verdict == "error" or (trial.verdict != "pass" and trial is not facts.today)


def confirmed_by_search(ruling: Ruling, finding: Finding, *, dated: bool) -> Ruling:
    """A report can be closed only if the search found the fix, and nothing after it.

    `dated`: the release that failed is no older than the one in the report.
    """
    if ruling.status != "fixed":
        return ruling
    last = finding.points[-1]
    if last.verdict in ("fail", "other"):
        why = f"{ruling.why}, but {last.version} fails again"
        return replace(ruling, status="cannot tell", why=why, can_close=False)
    if finding.conclusion != "changes" or last.verdict != "pass":
        why = f"{ruling.why}, but the search could not confirm a fix"
        return replace(ruling, status="cannot tell", why=why, can_close=False)
    if ruling.can_close and not dated:
        why = f"{ruling.why}; the report may be about a later build than the one that failed here"
        return replace(ruling, why=why, can_close=False)
    return ruling

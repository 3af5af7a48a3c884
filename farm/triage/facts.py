"""Runs a report's script where the reporter stood and on the newest release, and holds what that showed."""

import re
from dataclasses import dataclass, replace

from farm.catalog.selectors import today
from farm.model.triage import Trial
from farm.model.verdict import Pattern
from farm.oracles.same_failure import learn_symptom
from farm.oracles.values.printed import lines_of
from farm.oracles.values.reported import shows_the_expected
from farm.search.verdicts.flakiness import may_be_flaky
from farm.search.verdicts.odds import PASSES_IF_STEADY, RUNS_TO_RULE_OUT
from farm.triage.draft import FEW_RUNS, Draft
from farm.triage.environment import asked_for, lock_of, machine_differences, on_reported_python
from farm.triage.evidence import is_the_bug
from farm.triage.observing import EXACTLY, last_digits_matter
from farm.triage.reading.account import Imported
from farm.triage.reading.messages import CATCHES
from farm.triage.reading.symptom import REFUSAL

_FEW_PINS = 2  # more than these make the name of an environment hard to read
# In the output of a script that catches everything: it may never have reached the bug.
_SWALLOWED = re.compile(
    r"(?m)^.*(?:has no attribute|is not defined|No module named|cannot import name|keyword argument"
    r"|positional argument|No such file|name resolution|URL fetch failure).*"
)


@dataclass(frozen=True)
class PrintedPair:
    """What the reported release prints, and another one. A text is empty if one printed nothing."""

    reported: str  # the first line that differs. If none does, the last line
    other: str
    other_trial: Trial  # the newest release, or another that the report names if only that differs
    differ: bool
    has_values: bool
    is_steady: bool  # each side printed the same in two runs
    is_right: bool  # the newest release prints the value that the report expects
    is_partly_wrong: bool  # it prints the wrong value, but in fewer places
    was_only_right: bool  # the reported release prints the expected value, and nothing else


@dataclass(frozen=True)
class Facts:
    account: Imported
    named: bool  # the symptom is in the header or from --match, and was not learned
    reported: Trial | None  # None: the report names no version
    newest: Trial
    is_latest: bool  # False: the range ends before the latest release
    subject: str  # its title
    today: Trial | None = None  # with today's dependencies: the newest release if it fails, else the reported
    also: tuple[Trial, ...] = ()  # the other releases that the report names or may mean
    unpinned: Trial | None = None  # the reported release without the package versions that the report names
    swallowed: str | None = None  # a line that the passing script printed, about an error that it caught
    python: str | None = None  # the report's Python, if the symptom showed on it and not on the usual one
    is_gone_elsewhere: bool = False  # it fails as reported, and passes on the newest or the working release
    passes_needed: int = RUNS_TO_RULE_OUT  # on the newest release, to show a fix
    outputs: PrintedPair | None = None  # if the script may show the bug in its values
    may_be_right: bool = False  # the error, as in "eager mode rejects this, and XLA accepts it"
    # How the runs differ from the report, each as "what farm used (what the report has)":
    stand_in: tuple[str, ...] = ()  # the release
    unmatched: tuple[str, ...] = ()  # Python and packages
    machine: tuple[str, ...] = ()  # system, processor and GPU

    @property
    def differences(self) -> tuple[str, ...]:
        return *self.stand_in, *self.unmatched, *self.machine

    @property
    def the_newest(self) -> str:
        """Its label, and what it is."""
        return f"{self.newest.label}, the newest {'release' if self.is_latest else 'in the range asked for'}"

    @property
    def first(self) -> Trial:
        """The trial that stands for the report."""
        return self.reported or self.newest

    @property
    def may_need_a_gpu(self) -> bool:
        """Whether farm used the CPU although the reporter's script probably used a GPU."""
        return self.lacked_a_gpu and not self.account.only_owns_gpu

    @property
    def lacked_a_gpu(self) -> bool:
        """Whether farm used the CPU although the reporter may have used a GPU."""
        return self.account.gpu != "no" and self.first.result.run.device == "cpu"


def gather(draft: Draft) -> tuple[Draft, Facts]:
    """If the report names no symptom, the draft that comes back has learned its failure as the symptom."""
    account, named, releases = draft.account, bool(draft.rule.symptom), draft.releases
    reported, also, unmatched = _as_reported(draft)
    shown = reported if reported and reported.verdict == "fail" else None
    is_gone = bool(shown and not named and draft.passes_elsewhere())
    if shown and not named and is_the_bug(account, shown, is_gone_elsewhere=is_gone):
        signature = learn_symptom([r.judgement.signatures for r in shown.results if r.verdict != "pass"])
        rule = replace(draft.rule, learned=signature)
        is_a_crash = signature.kind == "crash"  # releases crash with other messages
        rule = replace(rule, symptom=(Pattern("crash"),), accept=(REFUSAL,)) if is_a_crash else rule
        draft = draft.with_scenario(rule=rule)

    is_steady = shown and shown.results[0].verdict == "fail" and not may_be_flaky(draft.runner.scenario)
    passes_needed = PASSES_IF_STEADY if is_steady else RUNS_TO_RULE_OUT
    unpinned, python, enough = None, None, passes_needed if shown else _enough_after(draft, reported)
    if shown and draft.has_a_symptom:
        # If the failure needs the reporter's Python or packages, a pass without them proves no fix.
        cell = asked_for(shown)
        if cell.pins and draft.first_run(draft.newest).verdict != "fail":
            unpinned = draft.trial(replace(cell, pins=()), 2 * FEW_RUNS)  # blame makes more runs
            enough = FEW_RUNS if unpinned.verdict == "pass" else enough
        if cell.python and draft.trial(replace(cell, python=None), passes_needed).verdict != "fail":
            python = cell.python
    last, only_there = _newest(draft, enough)
    as_of_today = None
    if last.verdict == "fail" and draft.has_a_symptom and releases.is_latest:  # a dependency may have a fix
        now = replace(asked_for(last), as_of=str(today()))
        then, lock = (lock_of(draft.runner.environments, each) for each in (asked_for(last), now))
        is_new = then and lock and then.packages != lock.packages
        tried = draft.trial(now, passes_needed) if is_new else None
        as_of_today = tried if tried and tried.verdict == "pass" else None
    elif named and reported and reported.verdict == "pass":
        # The reporter installed the release later than its day, and got newer dependencies with it.
        as_of_today = draft.trial(replace(asked_for(reported), as_of=str(today())), enough)

    first, title = reported or last, draft.runner.environments.settings.subject.title
    facts = Facts(account, named, reported, last, releases.is_latest, title, as_of_today, also, unpinned)
    about_values = draft.rule.wrong_values if named else first.verdict == "pass"
    has_run = {first.verdict, last.verdict}.isdisjoint(("skip", "error")) and not account.symptom.metric
    stand_in = f"{title} {first.version} (the report has {releases.missing})"
    return draft, replace(
        facts,
        swallowed=_swallowed(draft, last if first.verdict == "fail" else first),
        python=python or only_there,
        is_gone_elsewhere=is_gone,
        passes_needed=passes_needed,
        outputs=_outputs(draft, first, last) if about_values and has_run else None,
        may_be_right=account.symptom.may_be_right and draft.runner.scenario.match is None,
        stand_in=(stand_in,) if releases.missing else (),
        unmatched=unmatched,
        machine=tuple(machine_differences(account, first)),
    )


def _as_reported(draft: Draft) -> tuple[Trial | None, tuple[Trial, ...], tuple[str, ...]]:
    """The trial with the symptom (or else the likeliest), the other trials, and what did not match."""
    places = list(map(draft.as_reported, draft.releases.versions[: None if draft.rule.symptom else 1]))
    showing = next((each for each in places if draft.first_run(each.cell).verdict == "fail"), None)
    trials: list[Trial] = []
    for nearest in [showing] if showing else places:
        trial = draft.trial(nearest.cell, _enough_after(draft, trials[0]) if trials else None)
        if trial.verdict == "fail":
            is_long = len(nearest.cell.pins) > _FEW_PINS and draft.rule.symptom
            plain = draft.first_run(replace(nearest.cell, pins=())) if is_long else trial
            return plain if plain.verdict == "fail" else trial, (), nearest.unmatched
        trials.append(trial)
    unmatched = dict.fromkeys(words for each in places for words in each.unmatched)
    return next(iter(trials), None), tuple(trials[1:]), tuple(unmatched)


def _enough_after(draft: Draft, reported: Trial | None) -> int | None:
    """Few runs are enough elsewhere if no number of passes could disprove the report."""
    if reported is None or reported.verdict != "pass":
        return FEW_RUNS
    lacks_a_gpu = draft.account.gpu != "no" and reported.result.run.device == "cpu"
    return FEW_RUNS if lacks_a_gpu or draft.account.doubts or draft.releases.missing else None


def _newest(draft: Draft, enough: int | None) -> tuple[Trial, str | None]:
    """Its trial, and the report's Python if the symptom shows only there."""
    reported = on_reported_python(draft.runner.environments, draft.account, draft.newest.version).cell
    if not (draft.has_a_symptom and reported.python) or draft.first_run(draft.newest).verdict == "fail":
        return draft.trial(draft.newest, enough), None
    last = draft.trial(reported, enough)  # the many runs are made on the report's Python only
    is_the_python = last.verdict == "fail" and draft.trial(draft.newest, enough).verdict != "fail"
    return last, reported.python if is_the_python else None


def _swallowed(draft: Draft, trial: Trial) -> str | None:
    catches = CATCHES.search(draft.runner.scenario.code) if trial.verdict == "pass" else None
    found = catches and _SWALLOWED.search(draft.runner.store.with_output(trial.result.run).outcome.stdout)
    return found[0][:200] if found else None


def _outputs(draft: Draft, first: Trial, last: Trial) -> PrintedPair:
    old, new, *_ = seen = draft.behaviours(asked_for(first), asked_for(last), *draft.others)
    tolerance = EXACTLY if last_digits_matter(draft.account.words, seen) else None
    other = next((each for each in seen if old.differs_from(each) or old.distances(each, tolerance)), None)
    texts = ["".join(each.lines[-1:]) for each in (old, other or new)]
    for found in old.distances(other or new, tolerance)[:1]:
        texts = [found.before, found.after]
    then, still = (sum(map(each.times_printed, draft.rule.wrong_values)) for each in (old, new))
    expected = draft.rule.expected or ""
    return PrintedPair(
        texts[0],
        texts[1],
        (other or new).trial,
        differ=other is not None,
        has_values=bool(old.observed.values and not old.observed.values.is_empty),
        is_steady=old.is_steady and new.is_steady,
        is_right=shows_the_expected(draft.rule, new.trial.outcome, old.trial.outcome),
        is_partly_wrong=0 < still < then,
        # Among other lines, the expected value may come from a library that is there for comparison.
        was_only_right=0 < len(old.lines) <= old.times_printed(expected) * len(lines_of(expected)),
    )

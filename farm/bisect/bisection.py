"""The steps of a bisection, which `farm bisect` and triage share."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from farm.bisect.commits import CommitSearch
from farm.bisect.interrupted import marked_as_incomplete
from farm.bisect.notes import notes_on
from farm.bisect.reproduce import farm_command
from farm.bisect.suite_causes import SuiteCauses
from farm.bisect.transitions import Describer
from farm.config import values
from farm.config.options import flag_words
from farm.execution.runner import Runner
from farm.explain.explainer import Explainer
from farm.model.finding import Finding, Transition
from farm.preparation.axes import lay_out
from farm.preparation.dates import with_days_between
from farm.remedy.choice import with_remedy
from farm.search.axis import Axis, Survey
from farm.search.deprecations import with_deprecations
from farm.search.evidence import Evidence
from farm.search.judge import Judge
from farm.search.locate import search
from farm.search.measure import Measure, judge_for
from farm.search.suites.judge import SuiteJudge, goes_by_tests
from farm.system.control import Stopped
from farm.system.git import Clone

_RUNS_FOR_EACH_HALVING = 6  # for the first estimate of a search's length


@dataclass(frozen=True)
class BisectOptions:
    """The flags of bisect itself."""

    axis: str | None = None
    survey: str | None = None
    nightlies: bool = False
    blame: bool = False
    measure: Measure = field(default_factory=Measure)
    is_typed: bool = True  # False: another command chose them
    explain: bool = False
    repo: Path | None = None
    commits: str | None = None

    @property
    def flags(self) -> list[str]:
        given = {
            "axis": self.axis or None,
            "survey": self.survey or None,
            **vars(self.measure),
            "nightlies": self.nightlies,
            "blame": self.blame,
            "explain": self.explain,
            "repo": self.repo and "CLONE",  # the path is private
            "commits": self.commits,
        }
        return flag_words(given)


class StoppedSearch(Stopped):
    """A search that is a part of other work was stopped. `finding` has what it had found, and is stored."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def bisect_in(runner: Runner, options: BisectOptions, commits: CommitSearch | None = None) -> Finding:
    executed_before, made_before = runner.ledger.executed, set(runner.ledger.made)
    judge = judge_for(runner, options.measure)
    clone = Clone(options.repo) if options.repo and not commits else None
    survey = options.survey and values.named("--survey", values.one_of(*get_args(Survey)), options.survey)
    axis = (
        commits.axis if commits else lay_out(runner.environments, options.axis, nightlies=options.nightlies)
    )
    axis = replace(axis, survey=survey or None)

    def stored(finding: Finding) -> Finding:
        finding = replace(
            finding,
            command=farm_command(runner.environments.settings, runner.scenario, options.flags),
            executed=runner.ledger.executed - executed_before,
            runs=tuple(sorted(runner.ledger.made - made_before)),
        )
        runner.store.adopt(runner.scenario)
        runner.store.add_finding(runner.scenario, finding)
        return finding

    searching = SuiteJudge(runner) if goes_by_tests(judge) else judge
    evidence = None if commits else searching.evidence(axis)
    finding = None
    try:
        finding = _search(axis, judge, evidence, commits)
        while finer := with_days_between(axis, finding, runner.environments):
            axis, evidence = finer, searching.evidence(finer)
            finding = _search(axis, judge, evidence, None)
        finding = _with_causes(finding, axis, judge, options, clone)
        finding = with_remedy(finding, axis, judge).with_gaps(runner.gaps)
        finding = with_deprecations(finding, axis, judge.runner, may_run=options.is_typed)
    except (KeyboardInterrupt, Stopped) as stop:
        known = finding or (evidence.so_far() if evidence else None)
        if known and known.points:
            known = stored(marked_as_incomplete(known.with_gaps(runner.gaps)))
            if not options.is_typed:
                raise StoppedSearch(known) from stop
            runner.progress.interrupted(known)
        raise
    notes = notes_on(finding, axis, runner, asked_for_blame=options.blame and options.is_typed)
    return stored(replace(finding, notes=tuple(notes)))


def explained(
    finding: Finding, runner: Runner, options: BisectOptions, clone: Clone | None
) -> Iterator[Finding]:
    """For a search that was made without --explain: the finding after each further change is explained."""
    axis, steps = lay_out(runner.environments, options.axis), list(finding.transitions)
    explainer = Explainer(judge_for(runner, options.measure), clone)
    for place in (
        each for each in reversed(range(len(steps))) if _is_about_the_symptom(steps[each], finding)
    ):
        steps[place] = _explained(steps[place], finding, axis, explainer)
        runner.store.add_finding(runner.scenario, finding := replace(finding, transitions=tuple(steps)))
        yield finding


def _search(axis: Axis, judge: Judge, evidence: Evidence | None, commits: CommitSearch | None) -> Finding:
    runner = judge.runner
    with runner.progress.phase("searching", _RUNS_FOR_EACH_HALVING * len(axis.main).bit_length()):
        if commits:
            finding = commits.search(judge, axis.survey)
        else:
            assert evidence
            finding = evidence.finding(search(evidence))
        if not finding.suite:
            finding = judge.complete(finding, axis)
        finding = replace(finding, subject_unused=axis.is_subject and runner.subject_unused)
        if finding.conclusion == "changes":
            runner.progress.settled(finding)
    return finding


def _with_causes(
    finding: Finding, axis: Axis, judge: Judge, options: BisectOptions, clone: Clone | None
) -> Finding:
    # If the script does not use the subject, only blame can say what a change is about.
    blame = options.blame or (finding.subject_unused and not finding.metric)
    describer = Describer(finding, axis, judge.after(finding), blame, explain=options.explain)
    plain = describer if options.is_typed else replace(describer, blame=False, explain=False)
    steps = tuple(
        (describer if _is_about_the_symptom(step, finding) else plain).describe(step)
        for step in finding.transitions
    )
    if finding.suite:
        causes = SuiteCauses(finding, axis, judge.runner, blame, options.explain, clone)
        steps = tuple(map(causes.add_to, steps))
    elif options.explain:
        steps = tuple(_explained(step, finding, axis, Explainer(judge, clone)) for step in steps)
    if finding.subject_unused and not all(step.blame and step.blame.culprits for step in steps):
        finding = replace(finding, conclusion="inconclusive")
    return replace(finding, transitions=steps)


def _is_about_the_symptom(step: Transition, finding: Finding) -> bool:
    """False between a pass and another failure, whose cause a bug report does not ask for."""
    return {finding.point(each).verdict for each in (step.before, step.after)} != {"pass", "other"}


def _explained(step: Transition, finding: Finding, axis: Axis, explainer: Explainer) -> Transition:
    if not (versions := finding.good_and_bad(step)):
        return replace(step, notes=(*step.notes, "--explain needs a version that passes on one side"))
    good, bad = (explainer.judge.runner.environments.lock(axis.cell(version)) for version in versions)
    found = replace(explainer, any_failure=step.change == "changed").between(good, bad, step.blame)
    return replace(step, explain=found)

"""farm bisect: where along an axis a scenario changes."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from farm.bisect.commits import CommitSearch
from farm.bisect.reproduce import farm_command
from farm.bisect.suite_causes import SuiteCauses
from farm.bisect.transitions import Describer, run_notes
from farm.config import values
from farm.config.options import flag_words
from farm.config.settings import Settings
from farm.execution.runner import Runner, open_runner
from farm.explain.explainer import Explainer
from farm.model.errors import InputError
from farm.model.finding import Finding, Transition
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.oracles.same_failure import same_failure
from farm.oracles.signatures import signatures_of
from farm.preparation.axes import lay_out
from farm.remedy.choice import with_remedy
from farm.search.axis import Axis, Survey
from farm.search.gaps import finding_with_gaps
from farm.search.locate import locate
from farm.search.measure import Measure, judge_for
from farm.search.suites.judge import SuiteJudge, goes_by_tests
from farm.search.verdicts.absence import ruled_out_note
from farm.store.database import Store
from farm.system.control import Control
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


def run_bisect(scenario: Scenario, settings: Settings, store: Store, control: Control, **own: Any) -> Finding:
    options = BisectOptions(**own)
    if options.repo and not (options.explain or options.commits):
        raise InputError("--repo has no effect alone", "add --explain, or --commits A..B")
    if options.commits is not None and (not options.repo or options.axis or options.nightlies):
        raise InputError("--commits needs --repo PATH, and cannot be used with --axis or --nightlies")
    if settings.named_release and options.axis in (None, settings.package) and options.commits is None:
        # One release is no range, so it is where the search starts.
        scenario = replace(scenario, reported={**scenario.reported, settings.package: settings.named_release})
        select = {axis: terms for axis, terms in settings.select.items() if axis != settings.package}
        settings = replace(settings, select=select)
    with open_runner(scenario, settings, store, control) as runner, ExitStack() as builds:
        if options.commits is None or not options.repo:
            return bisect_in(runner, options)
        # A header's limit on the releases says nothing about commits.
        applies = {axis: limit for axis, limit in scenario.applies.items() if axis != settings.package}
        runner = runner.of(replace(scenario, applies=applies))
        return bisect_in(runner, options, CommitSearch(runner, Clone(options.repo), options.commits, builds))


def bisect_in(runner: Runner, options: BisectOptions, commits: CommitSearch | None = None) -> Finding:
    """Search, explain each transition, and store the finding."""
    scenario, settings, store, runner = runner.scenario, runner.environments.settings, runner.store, runner
    judge = judge_for(runner, options.measure)
    clone = Clone(options.repo) if options.repo and not commits else None
    survey = options.survey and values.named("--survey", values.one_of(*get_args(Survey)), options.survey)
    axis = (
        commits.axis if commits else lay_out(runner.environments, options.axis, nightlies=options.nightlies)
    )
    axis = replace(axis, survey=survey or None)
    executed_before, made_before = runner.ledger.executed, set(runner.ledger.made)
    progress = runner.progress
    with progress.phase("searching", _RUNS_FOR_EACH_HALVING * len(axis.main).bit_length()):
        if commits:
            finding = judge.complete(commits.search(judge, axis.survey), axis)
        elif goes_by_tests(judge):
            finding = locate(axis, SuiteJudge(runner))
        else:
            finding = judge.complete(locate(axis, judge), axis)
        # If the script does not use the subject, only blame can say what a change is about.
        finding = replace(finding, subject_unused=axis.is_subject and runner.subject_unused)
        blame = options.blame or (finding.subject_unused and not finding.metric)
        if finding.conclusion == "changes":
            progress.settled(finding)
    transitions = tuple(map(Describer(finding, axis, judge, runner, blame).describe, finding.transitions))
    if finding.suite:
        transitions = tuple(
            map(SuiteCauses(finding, axis, runner, blame, options.explain, clone).add_to, transitions)
        )
    elif options.explain:
        explainer = Explainer(judge, clone)
        transitions = tuple(_explained(step, finding, axis, explainer) for step in transitions)
    finding = replace(finding, transitions=transitions)
    if finding.subject_unused and not all(step.blame and step.blame.culprits for step in transitions):
        finding = replace(finding, conclusion="inconclusive")
    finding = finding_with_gaps(with_remedy(finding, axis, judge, runner), runner)

    notes = (
        *finding.notes,
        *([ruled_out_note(finding.ruled_out)] if finding.ruled_out else []),
        *axis.notes,
        *_notes_on_the_gpu(scenario, finding),
        *runner.notes_on_hosts(),
        *flags_without_effect(
            finding,
            settings,
            {host.runtime for host in runner.ledger.hosts},
            blame=options.blame and options.is_typed,
        ),
        *_slope(finding),
        *_other_failures(finding, store),
        *(() if transitions else run_notes(finding, finding.points, runner)[:3]),
    )
    command = farm_command(settings, scenario, options.flags)
    executed = runner.ledger.executed - executed_before
    finding = replace(finding, transitions=transitions, executed=executed, notes=notes, command=command)
    finding = replace(finding, runs=tuple(sorted(runner.ledger.made - made_before)))
    store.adopt(scenario)
    store.add_finding(scenario, finding)
    return finding


def _explained(step: Transition, finding: Finding, axis: Axis, explainer: Explainer) -> Transition:
    if not (versions := finding.good_and_bad(step)):
        return replace(step, notes=(*step.notes, "--explain needs a version that passes on one side"))
    good, bad = (explainer.judge.runner.environments.lock(axis.cell(version)) for version in versions)
    found = replace(explainer, any_failure=step.change == "changed").between(good, bad, step.blame)
    is_settled = found.conclusion == "native" or found.breaks_good
    return replace(step, explain=found, confounders=() if is_settled and not step.blame else step.confounders)


def _notes_on_the_gpu(scenario: Scenario, finding: Finding) -> Iterator[str]:
    if finding.device == "cpu" and scenario.reduction:
        yield f"With no GPU, a reduced test ran instead: {scenario.reduction.rstrip('.')}."
    elif finding.device == "cpu" and scenario.gpu == "prefer":
        yield "The scenario prefers a GPU and ran without one, so a GPU bug cannot appear."


def flags_without_effect(
    finding: Finding, settings: Settings, runtimes: set[str], *, blame: bool
) -> Iterator[str]:
    if finding.metric and settings.repeat:
        yield "--repeat had no effect: a timing search chooses its own number of runs. Use --budget for more."
    if (
        blame
        and not finding.suite
        and finding.transitions
        and not any(finding.good_and_bad(step) for step in finding.transitions)
    ):
        yield "--blame had no effect: it needs a version that passes on one side of a change."
    if settings.base and runtimes and all(runtime.startswith("local") for runtime in runtimes):
        yield "--base had no effect: the script ran as a local process. Use --runtime docker to run in it."


def _slope(finding: Finding) -> list[str]:
    growing = [point for point in finding.points if point.signature and point.signature.kind == "growth"]
    return [f"On {point.version}, {point.reason}." for point in growing[-1:]]


def _other_failures(finding: Finding, store: Store) -> Iterator[str]:
    """A search follows one symptom, so say what else the newest failing run had."""
    failing = [point for point in finding.points if point.verdict == "fail" and point.runs]
    if not failing or finding.metric or finding.values or finding.suite:
        return
    point = failing[-1]
    if point.signature and (run := store.run(point.runs[0])):
        others = [each for each in signatures_of(run.outcome) if not same_failure(each, point.signature)]
        if texts := list(dict.fromkeys(each.with_origin for each in others)):
            yield f"{point.version} has other failures too, which --match can name: {listing(texts, 2)}."

"""farm bisect: where along an axis a scenario changes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import get_args

from farm.config import values
from farm.config.settings import Settings
from farm.execution.opening import open_prober
from farm.model.finding import Finding
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.oracles.same_failure import same_failure
from farm.oracles.signatures import signatures_of
from farm.search.bisection import Survey
from farm.store.database import Store
from farm.system.control import Control
from farm.workflows.steps.axes import lay_out
from farm.workflows.steps.context import Context
from farm.workflows.steps.method import Measure, method_for
from farm.workflows.steps.printed_values import with_printed_values
from farm.workflows.steps.reproduce import farm_command
from farm.workflows.steps.transitions import Explainer, good_and_bad, run_notes


@dataclass(frozen=True)
class BisectOptions:
    """The flags of bisect itself."""

    axis: str | None = None
    survey: str | None = None
    nightlies: bool = False
    blame: bool = False
    measure: Measure = field(default_factory=Measure)
    is_typed: bool = True  # False: another command chose them

    @property
    def flags(self) -> list[str]:
        flags = ["--axis", self.axis] if self.axis else []
        flags += ["--survey", self.survey] if self.survey else []
        flags += self.measure.flags
        flags += ["--nightlies"] if self.nightlies else []
        flags += ["--blame"] if self.blame else []
        return flags


def run_bisect(
    scenario: Scenario, options: BisectOptions, settings: Settings, store: Store, control: Control
) -> Finding:
    with open_prober(settings, store, control) as (catalog, prober):
        return bisect_in(Context(scenario, settings, store, control, catalog, prober), options)


def bisect_in(context: Context, options: BisectOptions) -> Finding:
    """Search, explain each transition, and store the finding."""
    scenario, settings, store, prober = context.scenario, context.settings, context.store, context.prober
    method = method_for(context, options.measure)
    survey = options.survey and values.named("--survey", values.one_of(*get_args(Survey)), options.survey)
    axis = lay_out(context, options.axis, nightlies=options.nightlies)
    executed_before = prober.executed
    finding = method.search(axis, survey or None)

    # If the script does not use the subject, only blame can say what a change is about.
    finding = replace(finding, subject_unused=axis.is_subject and context.subject_unused)
    blame = options.blame or (finding.subject_unused and not finding.metric)
    explainer = Explainer(finding, axis, method, context, blame)
    transitions = tuple(map(explainer.explain, finding.transitions))
    finding = with_printed_values(replace(finding, transitions=transitions), axis, context)
    transitions = finding.transitions
    if finding.subject_unused and not all(step.blame and step.blame.culprits for step in transitions):
        finding = replace(finding, conclusion="inconclusive")

    notes = (
        *finding.notes,
        *axis.notes,
        *_notes_on_the_gpu(scenario, finding),
        *prober.notes_on_hosts(),
        *flags_without_effect(
            finding,
            settings,
            {host.runtime for host in prober.hosts},
            blame=options.blame and options.is_typed,
        ),
        *_slope(finding),
        *_other_failures(finding, store),
        *(() if transitions else run_notes(finding, finding.points, context)[:3]),
    )
    command = farm_command(settings, scenario, options.flags)
    executed = prober.executed - executed_before
    finding = replace(finding, transitions=transitions, executed=executed, notes=notes, command=command)
    store.adopt(scenario)
    store.add_finding(scenario, finding)
    return finding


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
    if blame and finding.transitions and not any(good_and_bad(finding, step) for step in finding.transitions):
        yield "--blame had no effect: it needs a version that passes on one side of a change."
    if settings.base and runtimes and all(runtime.startswith("local") for runtime in runtimes):
        yield "--base had no effect: the script ran as a local process. Use --runtime docker to run in it."


def _slope(finding: Finding) -> list[str]:
    growing = [point for point in finding.points if point.signature and point.signature.kind == "growth"]
    return [f"On {point.version}, {point.reason}." for point in growing[-1:]]


def _other_failures(finding: Finding, store: Store) -> Iterator[str]:
    """A search follows one symptom, so say what else the newest failing run had."""
    failing = [point for point in finding.points if point.verdict == "fail" and point.runs]
    if not failing or finding.metric or finding.values:
        return
    point = failing[-1]
    if point.signature and (run := store.run(point.runs[0])):
        others = [each for each in signatures_of(run.outcome) if not same_failure(each, point.signature)]
        if texts := list(dict.fromkeys(each.with_origin for each in others)):
            yield f"{point.version} has other failures too, which --match can name: {listing(texts, 2)}."

"""The notes of a finding that come from its runs and its flags, and not from the search."""

from collections.abc import Iterator, Sequence

from farm.config.settings import Settings
from farm.execution.runner import Runner
from farm.model.finding import Finding, Point
from farm.model.run import mixed_installations
from farm.model.units import listing
from farm.oracles.same_failure import same_failure
from farm.oracles.signatures import signatures_of
from farm.search.axis import Axis
from farm.search.verdicts.absence import ruled_out_note
from farm.store.database import Store


def notes_on(finding: Finding, axis: Axis, runner: Runner, *, asked_for_blame: bool) -> Iterator[str]:
    scenario, runtimes = runner.scenario, {host.runtime for host in runner.ledger.hosts}
    yield from finding.notes
    if finding.ruled_out:
        yield ruled_out_note(finding.ruled_out)
    yield from axis.notes
    if finding.device == "cpu" and scenario.reduction:
        yield f"With no GPU, a reduced test ran instead: {scenario.reduction.rstrip('.')}."
    elif finding.device == "cpu" and scenario.gpu == "prefer":
        yield "The scenario prefers a GPU and ran without one, so a GPU bug cannot appear."
    yield from runner.notes_on_hosts()
    yield from flags_without_effect(finding, runner.environments.settings, runtimes, blame=asked_for_blame)
    growing = [point for point in finding.points if point.signature and point.signature.kind == "growth"]
    if growing:
        yield f"On {growing[-1].version}, {growing[-1].reason}."
    yield from _other_failures(finding, runner.store)
    if not finding.transitions:
        yield from run_notes(finding, finding.points, runner)[:3]


def run_notes(finding: Finding, points: Sequence[Point], runner: Runner) -> list[str]:
    """What the runs themselves warn of, such as a mixed installation."""
    versions: dict[str, list[str]] = {}
    for point in points:
        is_too_old = point.verdict == "skip" and point.signature  # the search's own note says so
        if point.runs and not is_too_old and (run := runner.store.run(point.runs[0])):
            for note in (*mixed_installations(run.outcome.libraries), *run.outcome.notes):
                versions.setdefault(note, []).append(point.version)
    if finding.subject_unused:  # the answer starts with that
        versions.pop(runner.environments.settings.subject.unused_note, None)
    return [f"{listing(where, 3)}: {note}" for note, where in versions.items()]


def flags_without_effect(
    finding: Finding, settings: Settings, runtimes: set[str], *, blame: bool
) -> Iterator[str]:
    if finding.metric and settings.repeat:
        yield "--repeat had no effect: a timing search chooses its own number of runs. Use --budget for more."
    has_a_good_side = any(map(finding.good_and_bad, finding.transitions))
    if blame and finding.transitions and not finding.suite and not has_a_good_side:
        yield "--blame had no effect: it needs a version that passes on one side of a change."
    if settings.base and runtimes and all(runtime.startswith("local") for runtime in runtimes):
        yield "--base had no effect: the script ran as a local process. Use --runtime docker to run in it."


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

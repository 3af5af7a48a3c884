"""Where along an axis a scenario changes, and what else can be said of each change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from farm.catalog.commits import commit_of
from farm.config import values
from farm.model.cell import Lock, differences
from farm.model.errors import HostError
from farm.model.finding import Finding, Point, Transition
from farm.model.run import mixed_hosts, mixed_installations
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.model.versions import is_nightly, minor_of
from farm.oracles.matching import same_failure
from farm.oracles.signatures import signatures_of
from farm.search.bisection import Survey
from farm.store.database import Store
from farm.workflows.blame import Blamer, sides
from farm.workflows.session import Session
from farm.workflows.steps.axes import Axis, lay_out
from farm.workflows.steps.by_verdict import Method, NoComparison, Watch
from farm.workflows.steps.idle_flags import idle_flags
from farm.workflows.steps.measure import Measure, method_for
from farm.workflows.steps.mixing import on_one_python
from farm.workflows.steps.reproduce import farm_command, uv_command

# Listed first among what else changes, as the likeliest causes.
_USUAL_SUSPECTS = ("python", "numpy", "keras", "protobuf")


def run_bisect(
    session: Session,
    scenario: Scenario,
    *,
    axis: str | None = None,
    survey: str | None = None,
    nightlies: bool = False,
    blame: bool = False,
    measure: Measure | None = None,
    watch: Watch | None = None,
) -> Finding:
    """Search, explain each transition, store the finding, and bring the site up to date."""
    measure = measure or Measure()
    method = method_for(session, scenario, measure, watch)
    surveyed: Survey | None = (
        None if survey is None else values.named("--survey", values.one_of(*get_args(Survey)), survey)
    )
    store = session.store  # a database that farm must refuse is refused before any work
    laid_out = lay_out(session, scenario, axis, nightlies=nightlies)
    start = session.prober.executed
    finding = method.search(laid_out, surveyed)
    if laid_out.is_subject and session.prober.never_imported_the_subject(scenario):
        finding = replace(finding, subject_unused=True)
    # If the script does not use the subject, only blame can say what its change is about.
    needs_blame = finding.subject_unused and not finding.metric
    inquiry = _Inquiry(session, scenario, method, laid_out, finding, blame or needs_blame)
    transitions = tuple(map(inquiry.explain, finding.transitions))
    if finding.subject_unused and not all(step.blame and step.blame.culprits for step in transitions):
        finding = replace(finding, conclusion="inconclusive")
    own = [*(["--axis", axis] if axis else []), *(["--survey", survey] if survey else []), *measure.flags]
    own += [flag for flag, given in (("--nightlies", nightlies), ("--blame", blame)) if given]
    finding = replace(
        finding,
        transitions=transitions,
        executed=session.prober.executed - start,
        notes=(*finding.notes, *laid_out.notes, *inquiry.notes()),
        command=farm_command(session.settings, scenario, own),
    )
    store.adopt(scenario)
    store.add_finding(scenario, finding)
    with session.progress.doing("drawing the chart"):
        session.write_site()
    return finding


def _other_failures(store: Store, finding: Finding) -> Iterator[str]:
    """A search follows one symptom, so say what else the newest failing run had."""
    for point in [point for point in finding.points if point.verdict == "fail" and point.runs][-1:]:
        run, symptom = store.run(point.runs[0]), point.signature
        failures = signatures_of(run.outcome) if run and symptom and not finding.metric else []
        if symptom and (others := [each for each in failures if not same_failure(each, symptom)]):
            texts = tuple(dict.fromkeys(each.with_origin for each in others))
            yield f"{point.version} has other failures too, which --match can name: {listing(texts, 2)}."


@dataclass(frozen=True)
class _Inquiry:
    session: Session
    scenario: Scenario
    method: Method
    axis: Axis
    finding: Finding
    blame: bool

    def explain(self, step: Transition) -> Transition:
        before, after = self._lock(step.before), self._lock(step.after)
        commands = uv_command(before, self.scenario), uv_command(after, self.scenario)
        points = [point for point in self.finding.points if point.version in (step.before, step.after)]
        step = replace(
            step,
            confounders=self._others(before, after),
            reproduce=(commands[0], commands[1]) if commands[0] and commands[1] else None,
            notes=(*step.notes, *self._run_notes(points), *self._arrivals(before, after)),
        )
        step = self._find_cause(self._link(step, before, after))
        hosts = [{run.place for run in map(self.session.store.run, point.runs) if run} for point in points]
        if all(hosts) and not set.intersection(*hosts):
            return replace(step, confounders=(*step.confounders, "the kind of host"))
        return step

    def _find_cause(self, step: Transition) -> Transition:
        pair = sides(self.finding, step)
        if pair is None:
            return step
        good, bad = map(self._lock, pair)
        suspect = False
        # Timings take minutes to repeat, and Python alone seldom makes a threefold difference.
        if "python" in step.confounders and not self.blame and 1 / 3 < (step.ratio or 1) < 3:
            step, suspect = self._recheck(step, good, bad)
        if not (self.blame or suspect):
            return step
        blamed = Blamer(self.session, self.scenario, self.method, step.change == "changed").between(good, bad)
        if blamed.conclusion != "found":
            return replace(step, blame=blamed)
        causes = (culprit.package for culprit in blamed.culprits)
        return replace(
            step, blame=blamed, confounders=tuple(name for name in causes if not self._moves(name))
        )

    def notes(self) -> Iterator[str]:
        if self.scenario.reduction and self.finding.device == "cpu":
            reduction = self.scenario.reduction.rstrip(".")
            yield f"With no GPU, this ran a reduction of the reported case: {reduction}."
        elif self.scenario.gpu == "prefer" and self.finding.device == "cpu":
            yield "The scenario prefers a GPU and ran without one, so a fault of the GPU path cannot show."
        if hosts := mixed_hosts(self.session.prober.hosts):
            yield f"The runs were made on {hosts}, which can change a verdict."
        yield from idle_flags(
            self.session.settings, self.finding, self.session.prober.hosts, blame=self.blame
        )
        yield from _other_failures(self.session.store, self.finding)
        if not self.finding.transitions:
            yield from self._run_notes(self.finding.points)[:3]

    def _lock(self, version: str) -> Lock:
        return self.session.prober.lock(self.scenario, self.axis.cell(version))

    def _moves(self, package: str) -> bool:
        """Whether a package is the axis itself."""
        name, subject = self.axis.name, self.session.settings.subject
        if self.axis.is_subject:
            return package in (name, subject.nightly, *(subject.gpu_build or ())[:1])
        if name == "cuda":
            return package.startswith(("nvidia-", "cudatoolkit")) and "cudnn" not in package
        return package == name or (name == "cudnn" and "cudnn" in package)

    def _others(self, before: Lock, after: Lock) -> tuple[str, ...]:
        names = (name for name in differences(before.packages, after.packages) if not self._moves(name))
        return tuple(sorted(names, key=lambda name: (*_USUAL_SUSPECTS, name).index(name)))

    def _arrivals(self, before: Lock, after: Lock) -> list[str]:
        """On the date axis, what changed is the answer itself."""
        changed = differences(before.packages, after.packages) if self.axis.name == "date" else {}
        moves = tuple(
            f"{name} {old or 'absent'} -> {new or 'absent'}" for name, (old, new) in changed.items()
        )
        return [f"new on the index: {listing(moves)}"] if moves else []

    def _run_notes(self, points: Sequence[Point]) -> list[str]:
        """What the runs themselves warn of, such as a mixed installation."""
        versions: dict[str, list[str]] = {}
        said_elsewhere = [self.session.settings.subject.unused_note] if self.finding.subject_unused else []
        for point in points:
            if point.runs and (run := self.session.store.run(point.runs[0])):
                notes = (*mixed_installations(run.outcome.libraries), *run.outcome.notes)
                for note in (note for note in notes if note not in said_elsewhere):
                    versions.setdefault(note, []).append(point.version)
        return [f"{listing(tuple(where), 3)}: {note}" for note, where in versions.items()]

    def _link(self, step: Transition, before: Lock, after: Lock) -> Transition:
        repository = self.session.settings.subject.repository
        if not repository or not self.axis.is_subject or self.finding.subject_unused:
            return step
        try:
            old, new = self._commit(before), self._commit(after)
        except HostError as error:
            return replace(step, notes=(*step.notes, f"no link to the changes: {error}"))
        if not old or not new:
            return step
        # Nightlies all come from the main branch, and each minor from a branch of its own.
        branches = {"main" if is_nightly(each) else minor_of(each) for each in (step.before, step.after)}
        return replace(step, compare=f"{repository}/compare/{old}...{new}", approximate=len(branches) > 1)

    def _commit(self, lock: Lock) -> str | None:
        return commit_of(self.session.catalog, lock.having("subject")[0])

    def _recheck(self, step: Transition, good: Lock, bad: Lock) -> tuple[Transition, bool]:
        """Python changes here too, so try both on one. True if the change then goes away."""
        shared = on_one_python(self.session, self.scenario, good, bad)
        if shared is None:
            return replace(
                step, notes=(*step.notes, "Python changes here too, and the two cannot be installed on one")
            ), False
        comparison = self.method.compare(*shared, any_failure=step.change == "changed")
        python = shared[0].cell.python
        if not isinstance(comparison, NoComparison):
            note = f"Python changes here too, but is ruled out: the change also shows on {python} alone"
            return replace(step, confounders=self._others(*shared), notes=(*step.notes, note)), False
        note = f"Python changes here too. On {python} alone, {comparison.reason}"
        return replace(step, notes=(*step.notes, note)), comparison.alike

"""From bug reports to answers: import, reproduce, try the newest release, bisect and blame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from farm.catalog.selectors import today
from farm.jobs.axes import nearest
from farm.jobs.bisect import run_bisect
from farm.jobs.blame import Blamer
from farm.jobs.cells import with_match
from farm.jobs.importing import import_report, name_of
from farm.jobs.methods import Verdicts, Watch
from farm.jobs.probe import Request
from farm.jobs.session import Session
from farm.jobs.triage_rules import SWALLOWED, Facts, borne_out, is_the_bug, rule_on
from farm.model.cell import Cell
from farm.model.errors import HostError, InputError
from farm.model.finding import Finding
from farm.model.scenario import Scenario
from farm.model.tensorflow import TENSORFLOW
from farm.model.triage import Triage, Trial
from farm.model.verdict import Pattern
from farm.model.versions import minor_of, version_key
from farm.scenario.importer import Imported
from farm.scenario.importer.symptom import CATCHES, REFUSAL

RUNS_FOR_A_PASS = 5  # reproducers often draw random inputs, so one pass says little
_SUFFIXES = ("", ".md", ".markdown", ".txt", ".ipynb", ".json")


@dataclass
class _Case:
    report: str
    account: Imported
    scenario: Scenario
    named: bool
    exact: bool = True  # farm has the version that was reported, or a patch beside it
    versions: list[str] = field(default_factory=list)  # where to look for the symptom, likeliest first
    oldest: str | None = None  # a fix closes the report only if this version or a later one failed
    notes: list[str] = field(default_factory=list)


def reports_in(folder: Path) -> list[str]:
    try:
        paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    if not (reports := [str(path) for path in paths if path.suffix.lower() in _SUFFIXES]):
        raise InputError(f"{folder} holds no reports: save each as a .md, .txt or .ipynb file in it")
    return reports


def run_triage(
    session: Session, reports: Sequence[str], *, several: bool, watch: Watch | None = None
) -> Iterator[Triage]:
    """One answer for each report. Among `several`, one that cannot be imported is an answer too."""
    cases: list[_Case] = []
    for report in reports:
        try:
            cases.append(_imported(session, report, {case.scenario.name for case in cases}))
        except InputError as error:
            if not several:
                raise
            yield Triage(report, "no reproducer", str(error))
    if not cases:
        return

    axis = session.settings.package
    releases = session.catalog.candidates(axis, Cell("", axis))
    newest = session.catalog.select(axis, session.settings.select.get(axis, ("latest",)))[-1]
    for case in cases:
        _place(session, case, releases)
    # All the first runs go together, so that the reports share each image while it is built.
    first = [Request(case.scenario, Cell(v)) for case in cases for v in {*case.versions[:1], newest}]
    session.prober.probe_all(sorted(first, key=lambda request: str(request.target)))
    is_latest = version_key(newest) >= version_key(releases[-1])
    for case in cases:
        try:
            yield _answer(session, case, newest, watch, is_latest=is_latest)
        except HostError as error:
            if not several:
                raise
            yield Triage(case.report, "error", str(error))


def _imported(session: Session, report: str, taken: set[str]) -> _Case:
    name = name_of(report)
    done = import_report(report, Path(report).name.replace(".", "_") if name in taken else name)
    scenario = with_match(session.settings, done.scenario)
    return _Case(report, done.account, scenario, named=bool(scenario.rule.symptom))


def _place(session: Session, case: _Case, releases: list[str]) -> None:
    """Finds the releases that the report's versions mean."""
    named = case.account.versions
    if not (written := named.reported.get("tensorflow")):
        return
    release = _nearest(written, releases)
    case.oldest = minor_of(written)
    patches = [each for each in releases if minor_of(each) == written]  # "2.16" may mean any of them
    case.versions = [release, *patches[-1:], *(_nearest(other, releases) for other in named.also[:2])]
    if named.nightly and any(nightly.version == named.nightly for nightly in session.catalog.nightlies()):
        case.versions.insert(0, named.nightly)
        case.oldest = named.nightly
    elif named.approximate:
        # A nightly's bug is often older than the nightly, and fixed before its release.
        case.versions += [each for each in releases if Version(each) < Version(minor_of(release))][-1:]
        if minor_of(release) == minor_of(written):
            case.oldest = min(case.versions[-1], release, key=version_key)
        case.notes.append(f"It was reported on {named.nightly or 'a pre-release'}, which farm did not run.")
    elif release != written and not patches:
        case.notes.append(f"It was reported on {written}, which farm does not have, so it took {release}.")
        case.exact = minor_of(release) == minor_of(written)
    case.exact &= not named.approximate or case.versions[0] == named.nightly


def _nearest(written: str, releases: list[str]) -> str:
    later = (release for release in releases if Version(release) > Version(written))
    return nearest(written, releases) or next(later, releases[-1])


def _answer(session: Session, case: _Case, newest: str, watch: Watch | None, *, is_latest: bool) -> Triage:
    facts = _gather(session, case, newest, is_latest=is_latest)
    ruling, finding, blame = rule_on(facts), None, None
    if ruling.search and (finding := _bisect(session, case, facts, watch)):
        if facts.reported is None:
            case.versions = [point.version for point in finding.points if point.verdict == "fail"][-1:]
        # The search has made more runs, and one of them may have failed where the first ones passed.
        facts = _gather(session, case, newest, is_latest=is_latest)
        seen = facts.reported and facts.reported.result.cell.version
        dated = bool(seen and case.oldest and Version(seen) >= Version(case.oldest))
        ruling = borne_out(rule_on(facts), finding, dated=dated)
    elif ruling.status == "caused by a dependency" and facts.reported and facts.today:
        locks = (session.prober.lock(case.scenario, t.result.cell) for t in (facts.reported, facts.today))
        blame = Blamer(session, case.scenario, Verdicts(session, case.scenario)).between(*locks)
        session.store.add_blame(case.scenario, blame)

    trials = {trial.label: trial for trial in (facts.reported, facts.today, facts.newest) if trial}
    doubts = [f"{doubt[0].upper()}{doubt[1:]}." for doubt in case.account.doubts if doubt not in ruling.why]
    return Triage(
        case.report,
        ruling.status,
        ruling.why,
        ruling.can_close and finding is not None,
        case.scenario,
        facts.reported.result.cell.version if facts.reported else None,
        tuple(trials.values()),
        finding,
        blame,
        (*case.notes, *doubts),
    )


def _bisect(session: Session, case: _Case, facts: Facts, watch: Watch | None) -> Finding | None:
    """The search starts where the symptom showed, and learns for itself one that was not named."""
    failing = [trial for trial in (facts.reported, facts.newest) if trial and trial.verdict == "fail"]
    reported = {TENSORFLOW.name: failing[0].result.cell.version} if failing else {}
    scenario = replace(case.scenario, reported=reported, rule=replace(case.scenario.rule, learned=None))
    try:
        return run_bisect(session, scenario, blame=True, watch=watch)
    except InputError as error:  # such as a range of one release
        case.notes.append(f"There was no search: {error}.")
        return None


def _gather(session: Session, case: _Case, newest: str, *, is_latest: bool) -> Facts:
    reported = None
    for version in case.versions:
        trial = _try(session, case, Cell(version))
        if reported is None or trial.verdict == "fail":
            reported = trial
        if trial.verdict == "fail" or not case.named:
            break
    if reported and not case.named and is_the_bug(case.account, reported):
        _learn(case, reported)
    last, as_of_today = _try(session, case, Cell(newest)), None
    if case.named and reported and reported.verdict == "pass" and last.verdict != "fail":
        # The reporter installed the release later than its day, and got newer dependencies with it.
        as_of_today = _try(
            session, case, Cell(reported.result.cell.version, as_of=today().isoformat()), runs=1
        )
    passing = last if reported is None or reported.verdict == "fail" else reported
    swallowed = _swallowed(session, case, passing)
    return Facts(case.account, case.named, case.exact, reported, last, is_latest, as_of_today, swallowed)


def _try(session: Session, case: _Case, cell: Cell, runs: int = RUNS_FOR_A_PASS) -> Trial:
    [results] = session.prober.probe(case.scenario, [cell], session.settings.repeat or 1)
    rule = case.scenario.rule
    if Trial(tuple(results)).verdict == "pass" and (rule.symptom or rule.learned):
        [results] = session.prober.probe(case.scenario, [cell], max(runs, len(results)))
    return Trial(tuple(results))


def _learn(case: _Case, reported: Trial) -> None:
    """The report names no symptom, so the failure at its version is taken for it."""
    signature = reported.result.judgement.signature
    rule = case.scenario.rule
    if signature and signature.kind == "crash":
        rule = replace(rule, symptom=(Pattern("crash"),), accept=(REFUSAL,))
    case.scenario = replace(case.scenario, rule=replace(rule, learned=signature))


def _swallowed(session: Session, case: _Case, trial: Trial) -> str | None:
    if trial.verdict != "pass" or not CATCHES.search(case.scenario.code):
        return None
    lines = session.store.with_output(trial.result.run).outcome.stdout.splitlines()
    return next((line[:200] for line in lines if SWALLOWED.search(line)), None)

"""From bug reports to answers: import, reproduce, try the newest release, bisect and blame."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from farm.catalog.selectors import today
from farm.config.settings import data_folder
from farm.execution.probe import Request
from farm.importer import Imported
from farm.importer.github import is_address
from farm.importer.symptom import CATCHES, REFUSAL
from farm.model.cell import Cell
from farm.model.errors import HostError, InputError, SetupError
from farm.model.finding import Blame, Finding
from farm.model.scenario import SCRIPT_NAME, Scenario
from farm.model.triage import Triage, Trial
from farm.model.verdict import Pattern
from farm.model.versions import minor_of, version_key
from farm.search.odds import RUNS_TO_RULE_OUT
from farm.store.names import name_for
from farm.subjects.tensorflow import TENSORFLOW
from farm.workflows.bisect import run_bisect
from farm.workflows.blame import Blamer
from farm.workflows.importing import import_report, name_of
from farm.workflows.session import Session
from farm.workflows.steps.axes import nearest
from farm.workflows.steps.by_verdict import Verdicts, Watch
from farm.workflows.steps.selection import with_match
from farm.workflows.triage.environment import as_reported, machine_differences, on_reported_python
from farm.workflows.triage.evidence import is_the_bug
from farm.workflows.triage.rules import SWALLOWED, Facts, Ruling, about_another_package, borne_out, rule_on

_SUFFIXES = ("", ".md", ".markdown", ".txt", ".ipynb", ".json")


@dataclass
class _Case:
    report: str
    account: Imported
    scenario: Scenario
    named: bool
    missing: str | None = None  # the build that was reported, if farm does not have it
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
            case = _imported(session, report, {case.scenario.name for case in cases})
        except InputError as error:
            if not several:
                raise
            yield Triage(report, "no reproducer", str(error))
            continue
        if case.account.package == TENSORFLOW.name:
            cases.append(case)
        else:
            # The comment is for a public issue, so it holds no folder of this machine.
            shown = report if is_address(report) or report == "-" else Path(report).name
            ruling = about_another_package(case.account, shown, SCRIPT_NAME)
            yield Triage(report, ruling.status, ruling.why, scenario=case.scenario)
    if not cases:
        return

    axis = session.settings.package
    releases = session.catalog.candidates(axis, Cell("", axis))
    newest = session.catalog.select(axis, session.settings.select.get(axis, ("latest",)))[-1]
    for case in cases:
        _place(session, case, releases)
    # All the first runs go together, so that the reports share each image while it is built.
    first = [Request(case.scenario, Cell(newest)) for case in cases]
    for case in (case for case in cases if case.versions):
        with suppress(HostError):  # it comes again when this report is answered
            cell = as_reported(session, case.scenario, case.account, case.versions[0]).cell
            first.append(Request(case.scenario, cell))
    session.prober.probe_all(sorted(first, key=lambda request: str(request.target)))
    is_latest = version_key(newest) >= version_key(releases[-1])
    for case in cases:
        try:
            yield _answer(session, case, newest, watch, is_latest=is_latest)
        except SetupError as error:
            yield Triage(case.report, "cannot tell", str(error), scenario=case.scenario)
        except HostError as error:
            if not several:
                raise
            yield Triage(case.report, "error", str(error))


def _imported(session: Session, report: str, taken: set[str]) -> _Case:
    name = name_of(report)
    done = import_report(report, Path(report).name.replace(".", "_") if name in taken else name)
    scenario = with_match(session.settings, done.scenario)
    if Path(report).is_file():  # two reports with one file name are two scenarios
        scenario = replace(
            scenario, name=name_for(session.store, scenario, Path(report), data_folder("scenarios"))
        )
    return _Case(report, done.account, scenario, named=bool(scenario.rule.symptom))


def _place(session: Session, case: _Case, releases: list[str]) -> None:
    """Finds the releases that the report's versions mean."""
    named = case.account.versions
    if not (written := named.reported.get("tensorflow")):
        return
    release = _nearest(written, releases)
    case.oldest = minor_of(written)
    patches = [each for each in releases if minor_of(each) == written]  # "2.16" may mean any of them
    case.versions = [release, *reversed(patches), *(_nearest(other, releases) for other in named.also)]
    if named.nightly and any(nightly.version == named.nightly for nightly in session.catalog.nightlies()):
        case.versions.insert(0, named.nightly)
        case.oldest = named.nightly
    elif named.approximate:
        # A nightly's bug is often older than the nightly, and fixed before its release.
        case.versions += [each for each in releases if Version(each) < Version(minor_of(release))][-1:]
        if minor_of(release) == minor_of(written):
            case.oldest = min(case.versions[-1], release, key=version_key)
        case.missing = named.nightly or f"a pre-release of {written}"
    elif release != written and not patches:
        case.missing = written
    case.versions = list(dict.fromkeys(case.versions))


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
    elif ruling.status == "caused by a dependency":
        blame = _blame(session, case, facts)

    tried = (facts.reported, *facts.also, facts.unpinned, facts.today, facts.newest)
    return Triage(
        case.report,
        ruling.status,
        ruling.why,
        ruling.can_close and finding is not None,
        case.scenario,
        facts.reported.result.cell.version if facts.reported else None,
        tuple({trial.label: trial for trial in tried if trial}.values()),
        finding,
        blame,
        (*case.notes, *_notes(case, facts, ruling)),
        ruling.differences,
    )


def _notes(case: _Case, facts: Facts, ruling: Ruling) -> Iterator[str]:
    """The differences and doubts that the answer itself does not give."""
    if ruling.status != "needs a GPU":
        differences = (*facts.stand_in, *facts.unmatched, *facts.machine)
        yield from (f"farm used {each}." for each in differences if each not in ruling.why)
    yield from (f"{each[0].upper()}{each[1:]}." for each in case.account.doubts if each not in ruling.why)


def _blame(session: Session, case: _Case, facts: Facts) -> Blame:
    pair = (trial for trial in (facts.unpinned, facts.reported, facts.today) if trial)
    locks = (session.prober.lock(case.scenario, trial.result.cell) for trial in pair)
    blame = Blamer(session, case.scenario, Verdicts(session, case.scenario)).between(*locks)
    session.store.add_blame(case.scenario, blame)
    return blame


def _bisect(session: Session, case: _Case, facts: Facts, watch: Watch | None) -> Finding | None:
    """The search starts where the symptom showed, and learns for itself one that was not named."""
    failing = [trial for trial in (facts.reported, facts.newest) if trial and trial.verdict == "fail"]
    scenario = replace(
        case.scenario,
        reported={TENSORFLOW.name: failing[0].result.cell.version} if failing else {},
        select={"python": (facts.python,)} if facts.python else {},
        rule=replace(case.scenario.rule, learned=None),
    )
    try:
        finding = run_bisect(session, scenario, blame=True, watch=watch)
    except SetupError:
        raise
    except InputError as error:  # such as a range of one release
        case.notes.append(f"There was no search: {error}.")
        return None
    if not facts.python:
        return finding
    case.notes.append(f"The search ran on Python {facts.python}, as the usual one did not show the symptom.")
    return replace(finding, command=f"{finding.command} --python {facts.python}")


def _gather(session: Session, case: _Case, newest: str, *, is_latest: bool) -> Facts:
    reported, also, unmatched = _try_as_reported(session, case)
    if reported and not case.named and is_the_bug(case.account, reported):
        _learn(case, reported)
    last = _try(session, case, Cell(newest))
    python, unpinned, as_of_today = None, None, None
    has_symptom = case.named or case.scenario.rule.learned is not None
    if has_symptom and last.verdict != "fail":
        cell = on_reported_python(session, case.scenario, case.account, newest).cell
        if cell.python:
            last = _try(session, case, cell)
            python = cell.python if last.verdict == "fail" else None
    if reported and reported.verdict == "fail" and has_symptom:
        # If only the reporter's Python or packages show it, a pass without them is no fix.
        cell = _asked(reported)
        if cell.pins and last.verdict != "fail":
            unpinned = _try(session, case, replace(cell, pins=()))
        if cell.python and _try(session, case, Cell(cell.version, pins=cell.pins)).verdict != "fail":
            python = cell.python
    elif case.named and reported and reported.verdict == "pass" and last.verdict != "fail":
        # The reporter installed the release later than its day, and got newer dependencies with it.
        as_of_today = _try(session, case, replace(_asked(reported), as_of=today().isoformat()))
    first = reported or last
    used = first.result.cell.version
    return Facts(
        case.account,
        case.named,
        reported,
        last,
        is_latest,
        today=as_of_today,
        swallowed=_swallowed(session, case, last if first.verdict == "fail" else first),
        also=also,
        unpinned=unpinned,
        python=python,
        stand_in=(f"TensorFlow {used} (the report has {case.missing})",) if case.missing else (),
        unmatched=unmatched,
        machine=tuple(machine_differences(case.account, first)),
    )


def _try_as_reported(
    session: Session, case: _Case
) -> tuple[Trial | None, tuple[Trial, ...], tuple[str, ...]]:
    """The release that shows the symptom, or else the likeliest; the others tried; and what did not match."""
    trials: list[Trial] = []
    unmatched: list[str] = []
    for version in case.versions if case.named else case.versions[:1]:
        nearest_to_report = as_reported(session, case.scenario, case.account, version)
        trial = _try(session, case, nearest_to_report.cell)
        if trial.verdict == "fail":
            return trial, (), nearest_to_report.unmatched
        unmatched += nearest_to_report.unmatched
        trials.append(trial)
    return next(iter(trials), None), tuple(trials[1:]), tuple(dict.fromkeys(unmatched))


def _asked(trial: Trial) -> Cell:
    """A trial's environment, without what farm filled in."""
    cell = trial.result.cell
    return Cell(cell.version, python=None if cell.own_python else cell.python, pins=cell.pins)


def _try(session: Session, case: _Case, cell: Cell) -> Trial:
    """Runs until one does not pass, or until enough have passed to rule out a rare symptom."""
    rule, runs = case.scenario.rule, session.settings.repeat or 1
    while True:
        [results] = session.prober.probe(case.scenario, [cell], runs)
        trial = Trial(tuple(results))
        matters = (rule.symptom or rule.learned) and not trial.result.run.outcome.subject_unused
        if trial.verdict != "pass" or not matters or len(results) >= RUNS_TO_RULE_OUT:
            return trial
        runs = min(RUNS_TO_RULE_OUT, max(2 * len(results), len(results) + session.pool.width))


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

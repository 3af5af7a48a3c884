"""farm triage: import, reproduce, try the newest release, bisect and blame."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from farm.catalog.catalog import Catalog
from farm.catalog.selectors import today
from farm.config.settings import Settings, data_folder
from farm.execution.opening import open_prober
from farm.execution.prober import Prober, Request
from farm.importer import Imported
from farm.importer.github import is_address
from farm.importer.symptom import CATCHES, REFUSAL
from farm.model.cell import Cell
from farm.model.errors import HostError, InputError, SetupError
from farm.model.finding import Blame, Finding
from farm.model.scenario import Scenario
from farm.model.triage import Triage, Trial
from farm.model.verdict import Pattern
from farm.model.versions import minor_of, version_key
from farm.oracles.learning import learn_symptom
from farm.search.blame import Blamer
from farm.search.method import Watch
from farm.search.odds import RUNS_TO_RULE_OUT
from farm.store.database import Store
from farm.store.names import name_for
from farm.system.control import Control, Progress
from farm.workflows.bisect import BisectOptions, bisect_with
from farm.workflows.importing import import_report, name_of
from farm.workflows.steps.axes import nearest
from farm.workflows.steps.by_verdict import ByVerdict
from farm.workflows.steps.environments import CatalogEnvironments
from farm.workflows.steps.selection import with_match
from farm.workflows.triage.environment import as_reported, machine_differences, on_reported_python
from farm.workflows.triage.evidence import is_the_bug
from farm.workflows.triage.rules import (
    SWALLOWED,
    Facts,
    Ruling,
    about_another_package,
    confirmed_by_search,
    rule_on,
)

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
    reports: Sequence[str],
    settings: Settings,
    store: Store,
    control: Control,
    *,
    several: bool,
    watch: Watch | None = None,
) -> Iterator[Triage]:
    """One answer for each report. Among `several`, a report that cannot be imported gets an answer too."""
    cases: list[_Case] = []
    for report in reports:
        try:
            case = _imported(report, {case.scenario.name for case in cases}, settings, store)
        except InputError as error:
            if not several:
                raise
            yield Triage(report, "no reproducer", str(error))
            continue
        if case.account.package == settings.package:
            cases.append(case)
        else:
            # The comment is for a public issue, so it holds no folder of this machine.
            shown = report if is_address(report) or report == "-" else Path(report).name
            ruling = about_another_package(case.account, shown, settings.subject.title)
            yield Triage(report, ruling.status, ruling.why, scenario=case.scenario)
    if not cases:
        return

    with open_prober(settings, store, control) as (catalog, prober):
        axis = settings.package
        releases = catalog.candidates(axis, Cell("", axis))
        newest = catalog.select(axis, settings.select.get(axis, ("latest",)))[-1]
        is_latest = version_key(newest) >= version_key(releases[-1])
        for case in cases:
            _find_reported_releases(case, releases, catalog)
        triager = _Triager(settings, catalog, prober, store, control.progress, watch, newest, is_latest)
        triager.make_first_runs(cases)
        for case in cases:
            try:
                yield triager.answer(case)
            except SetupError as error:
                yield Triage(case.report, "cannot tell", str(error), scenario=case.scenario)
            except HostError as error:
                if not several:
                    raise
                yield Triage(case.report, "error", str(error))


def _imported(report: str, taken: set[str], settings: Settings, store: Store) -> _Case:
    name = name_of(report)
    done = import_report(report, Path(report).name.replace(".", "_") if name in taken else name)
    scenario = with_match(settings, done.scenario)
    if Path(report).is_file():  # two reports with one file name are two scenarios
        scenario = replace(scenario, name=name_for(store, scenario, Path(report), data_folder("scenarios")))
    return _Case(report, done.account, scenario, named=bool(scenario.rule.symptom))


def _find_reported_releases(case: _Case, releases: list[str], catalog: Catalog) -> None:
    named = case.account.versions
    if not (written := named.reported.get(catalog.subject.name)):
        return
    release = _nearest(written, releases)
    case.oldest = minor_of(written)
    patches = [each for each in releases if minor_of(each) == written]  # "2.16" may mean any of them
    case.versions = [release, *reversed(patches), *(_nearest(other, releases) for other in named.also)]
    if named.nightly and any(nightly.version == named.nightly for nightly in catalog.nightlies()):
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


@dataclass(frozen=True)
class _Triager:
    settings: Settings
    catalog: Catalog
    prober: Prober
    store: Store
    progress: Progress
    watch: Watch | None
    newest: str  # the newest release in the range
    is_latest: bool  # whether that is also the newest on the index

    def make_first_runs(self, cases: Sequence[_Case]) -> None:
        """All together, so that the reports share each image while it is in the cache."""
        requests = [Request(case.scenario, Cell(self.newest)) for case in cases]
        for case in (case for case in cases if case.versions):
            with suppress(HostError):  # it is raised again when this report is answered
                found = as_reported(self.catalog, self.prober, case.scenario, case.account, case.versions[0])
                requests.append(Request(case.scenario, found.cell))
        self.prober.probe_all(sorted(requests, key=lambda request: str(request.target)))

    def answer(self, case: _Case) -> Triage:
        facts = self._gather(case)
        ruling, finding, blame = rule_on(facts), None, None
        if ruling.search and (finding := self._bisect(case, facts)):
            if facts.reported is None:
                case.versions = [point.version for point in finding.points if point.verdict == "fail"][-1:]
            # The search has made more runs, and one of them may have failed where the first ones passed.
            facts = self._gather(case)
            seen = facts.reported and facts.reported.result.cell.version
            dated = bool(seen and case.oldest and Version(seen) >= Version(case.oldest))
            ruling = confirmed_by_search(rule_on(facts), finding, dated=dated)
        elif ruling.status == "caused by a dependency":
            blame = self._blame(case, facts)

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

    def _blame(self, case: _Case, facts: Facts) -> Blame:
        pair = (trial for trial in (facts.unpinned, facts.reported, facts.today) if trial)
        locks = (self.prober.lock(case.scenario, trial.result.cell) for trial in pair)
        environments = CatalogEnvironments(case.scenario, self.catalog, self.prober, self.settings.select)
        method = ByVerdict(case.scenario, self.prober, self.settings.repeat or 1, bool(self.settings.cluster))
        blame = Blamer(case.scenario.name, environments, method).between(*locks)
        self.store.add_blame(case.scenario, blame)
        return blame

    def _bisect(self, case: _Case, facts: Facts) -> Finding | None:
        """Start where the symptom showed. If the report named no symptom, the search learns one again."""
        failing = [trial for trial in (facts.reported, facts.newest) if trial and trial.verdict == "fail"]
        scenario = replace(
            case.scenario,
            reported={self.settings.package: failing[0].result.cell.version} if failing else {},
            select={"python": (facts.python,)} if facts.python else {},
            rule=replace(case.scenario.rule, learned=None),
        )
        try:
            options = BisectOptions(blame=True)
            finding = bisect_with(
                self.catalog,
                self.prober,
                scenario,
                options,
                self.settings,
                self.store,
                self.progress,
                self.watch,
            )
        except SetupError:
            raise
        except InputError as error:  # such as a range of one release
            case.notes.append(f"There was no search: {error}.")
            return None
        if not facts.python:
            return finding
        case.notes.append(
            f"The search ran on Python {facts.python}, as the usual one did not show the symptom."
        )
        return replace(finding, command=f"{finding.command} --python {facts.python}")

    def _gather(self, case: _Case) -> Facts:
        reported, also, unmatched = self._try_as_reported(case)
        if reported and not case.named and is_the_bug(case.account, reported):
            _learn(case, reported)
        last = self._try(case, Cell(self.newest))
        python, unpinned, as_of_today = None, None, None
        has_symptom = case.named or case.scenario.rule.learned is not None
        if has_symptom and last.verdict != "fail":
            found = on_reported_python(self.catalog, self.prober, case.scenario, case.account, self.newest)
            if found.cell.python:
                last = self._try(case, found.cell)
                python = found.cell.python if last.verdict == "fail" else None
        if reported and reported.verdict == "fail" and has_symptom:
            # If the failure needs the reporter's Python or packages, a pass without them proves no fix.
            cell = _asked(reported)
            if cell.pins and last.verdict != "fail":
                unpinned = self._try(case, replace(cell, pins=()))
            if cell.python and self._try(case, Cell(cell.version, pins=cell.pins)).verdict != "fail":
                python = cell.python
        elif case.named and reported and reported.verdict == "pass" and last.verdict != "fail":
            # The reporter installed the release later than its day, and got newer dependencies with it.
            as_of_today = self._try(case, replace(_asked(reported), as_of=today().isoformat()))
        first = reported or last
        used = f"{self.settings.subject.title} {first.result.cell.version}"
        return Facts(
            case.account,
            case.named,
            reported,
            last,
            self.is_latest,
            self.settings.subject.title,
            today=as_of_today,
            swallowed=self._swallowed(case, last if first.verdict == "fail" else first),
            also=also,
            unpinned=unpinned,
            python=python,
            stand_in=(f"{used} (the report has {case.missing})",) if case.missing else (),
            unmatched=unmatched,
            machine=tuple(machine_differences(case.account, first)),
        )

    def _try_as_reported(self, case: _Case) -> tuple[Trial | None, tuple[Trial, ...], tuple[str, ...]]:
        """The trial with the symptom (or else the likeliest), the other trials, and what did not match."""
        trials: list[Trial] = []
        unmatched: list[str] = []
        for version in case.versions if case.named else case.versions[:1]:
            nearest_to_report = as_reported(self.catalog, self.prober, case.scenario, case.account, version)
            trial = self._try(case, nearest_to_report.cell)
            if trial.verdict == "fail":
                return trial, (), nearest_to_report.unmatched
            unmatched += nearest_to_report.unmatched
            trials.append(trial)
        return next(iter(trials), None), tuple(trials[1:]), tuple(dict.fromkeys(unmatched))

    def _try(self, case: _Case, cell: Cell) -> Trial:
        """Runs until one does not pass, or until enough have passed to rule out a rare symptom."""
        rule, runs = case.scenario.rule, self.settings.repeat or 1
        while True:
            [results] = self.prober.probe(case.scenario, [cell], runs)
            trial = Trial(tuple(results))
            matters = (rule.symptom or rule.learned) and not trial.result.run.outcome.subject_unused
            if trial.verdict != "pass" or not matters or len(results) >= RUNS_TO_RULE_OUT:
                return trial
            runs = min(RUNS_TO_RULE_OUT, max(2 * len(results), len(results) + self.prober.width))

    def _swallowed(self, case: _Case, trial: Trial) -> str | None:
        if trial.verdict != "pass" or not CATCHES.search(case.scenario.code):
            return None
        lines = self.store.with_output(trial.result.run).outcome.stdout.splitlines()
        return next((line[:200] for line in lines if SWALLOWED.search(line)), None)


def _notes(case: _Case, facts: Facts, ruling: Ruling) -> Iterator[str]:
    """The differences and doubts that the answer itself does not give."""
    if ruling.status != "needs a GPU":
        differences = (*facts.stand_in, *facts.unmatched, *facts.machine)
        yield from (f"farm used {each}." for each in differences if each not in ruling.why)
    yield from (f"{each[0].upper()}{each[1:]}." for each in case.account.doubts if each not in ruling.why)


def _asked(trial: Trial) -> Cell:
    """A trial's environment, without the values that farm filled in."""
    cell = trial.result.cell
    return Cell(cell.version, python=None if cell.own_python else cell.python, pins=cell.pins)


def _learn(case: _Case, reported: Trial) -> None:
    """The report names no symptom, so use the failure at its version as the symptom."""
    signature = learn_symptom(
        [result.judgement.signatures for result in reported.results if result.verdict == "fail"]
    )
    rule = case.scenario.rule
    if signature.kind == "crash":
        rule = replace(rule, symptom=(Pattern("crash"),), accept=(REFUSAL,))
    case.scenario = replace(case.scenario, rule=replace(rule, learned=signature))

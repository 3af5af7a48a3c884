"""farm triage: import, reproduce, try the newest release, bisect and blame."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from farm.config.settings import Settings, data_folder, load_settings
from farm.execution.plans import Request
from farm.execution.runner import Runner, open_runner
from farm.execution.turns import WaitFor, in_turns
from farm.model.cell import Cell
from farm.model.errors import HostError, InputError, SetupError
from farm.model.scenario import Scenario
from farm.model.triage import Triage
from farm.model.units import listing
from farm.model.versions import version_key
from farm.preparation.selection import with_match
from farm.preparation.variables import with_variables
from farm.scenario.header import parse_scenario
from farm.store.database import Store
from farm.store.names import name_for
from farm.subjects import subject_named
from farm.subjects.packages import KNOWN_PACKAGES
from farm.system.control import Control
from farm.system.git import Clone
from farm.triage.case import Case
from farm.triage.environment import as_reported
from farm.triage.importing import Import, import_report, name_of
from farm.triage.rules import about_an_unknown_package
from farm.triage.whole_report import answer_report

_SUFFIXES = ("", ".md", ".markdown", ".txt", ".ipynb", ".json")


def reports_in(folder: Path) -> list[str]:
    try:
        paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    reports = [str(path) for path in paths if path.suffix.lower() in _SUFFIXES]
    if not reports:
        raise InputError(f"{folder} holds no reports: save each as a .md, .txt or .ipynb file in it")
    return reports


@dataclass(frozen=True)
class TriageOptions:
    """The flags that cannot be applied before the reports are read."""

    package: str | None = None  # what every report is about, if the user says so
    versions: tuple[str, ...] = ()
    explain: bool = False
    repo: Path | None = None


def triage_settings(
    flags: Mapping[str, Any], *, explain: bool = False, repo: Path | None = None
) -> tuple[Settings, TriageOptions]:
    """Each report chooses its package, whatever farm.toml names."""
    if repo and not explain:
        raise InputError("--repo has no effect alone", "add --explain")
    if repo:
        Clone(repo)  # refuse a wrong path before the first run
    options = TriageOptions(explain=explain, repo=repo)
    given = {**flags, "package": flags.get("package") or Settings.package}
    settings = load_settings(given)
    if flags.get("package") or not flags.get("versions"):
        return settings, replace(options, package=flags.get("package") and settings.package)
    versions = load_settings({**given, "tf": None}).select[settings.package]
    return load_settings({**given, "versions": None}), replace(options, versions=versions)


def run_triage(
    reports: Sequence[str],
    settings: Settings,
    store: Store,
    control: Control,
    *,
    several: bool,
    options: TriageOptions,
) -> Iterator[Triage]:
    """One answer for each report. Among `several`, a report that cannot be imported gets an answer too."""
    # A search knows only the symptom. The report's expectations decide later whether its end is a fix.
    control.progress.announces_fixes = False
    by_package: dict[str, list[tuple[str, Import]]] = {}
    names: set[str] = set()
    for report in reports:
        try:
            done = _imported(report, names, options.package, settings, store)
        except InputError as error:
            if not several:
                raise
            yield Triage(report, "no reproducer", str(error))
            continue
        names.add(done.scenario.name)
        package = done.account.package
        if package and (options.package or package in KNOWN_PACKAGES):
            by_package.setdefault(package, []).append((report, done))
        else:
            ruling = about_an_unknown_package(package)
            yield Triage(report, ruling.status, ruling.why, scenario=done.scenario, package=package)
    if options.versions and len(by_package) > 1:
        about = listing(list(by_package))
        raise InputError(f"--versions selects one package, but the reports are about {about}", "drop it")

    for package, imports in by_package.items():
        own = _settings_for(package, settings, options, control)
        # Closing a runner stops its control, so each package has a new one.
        for answer in _triage_one_package(imports, own, store, Control(control.progress), several, options):
            yield replace(answer, package=package)


def _settings_for(package: str, settings: Settings, options: TriageOptions, control: Control) -> Settings:
    select = dict(settings.select)
    if package != settings.package and settings.package in select:
        del select[settings.package]
        flag, title = settings.subject.selector, subject_named(package).title
        control.say_once(f"--{flag} has no effect on a report about {title}. Use --versions.")
    if options.versions:
        select.setdefault(package, options.versions)
    return replace(settings, package=package, select=select)


def _triage_one_package(
    imports: Sequence[tuple[str, Import]],
    settings: Settings,
    store: Store,
    control: Control,
    several: bool,
    options: TriageOptions,
) -> Iterator[Triage]:
    with open_runner(imports[0][1].scenario, settings, store, control) as runner:
        axis, catalog = settings.package, runner.environments.catalog
        releases = catalog.candidates(axis, Cell("", axis))
        newest = catalog.select(axis, settings.select.get(axis, ("latest",)))[-1]
        is_latest = version_key(newest) >= version_key(releases[-1])
        others = {report: _other_scenarios(done, settings, store) for report, done in imports}
        cases = [
            Case(
                report,
                done.account,
                runner.of(done.scenario),
                newest,
                is_latest,
                options.explain,
                options.repo,
            )
            for report, done in imports
        ]
        _make_first_runs(cases, runner)

        def answer(case: Case, wait_for: WaitFor) -> Triage:
            case.runner = case.runner.taking_turns(wait_for)
            try:
                return answer_report(case, others[case.report])
            except SetupError as error:
                return Triage(case.report, "cannot tell", str(error), scenario=case.runner.scenario)
            except HostError as error:
                if not several:
                    raise
                return Triage(case.report, "error", str(error))

        yield from in_turns([partial(answer, case) for case in cases], runner.environments.pool.has)


def _imported(report: str, taken: set[str], package: str | None, settings: Settings, store: Store) -> Import:
    name = name_of(report)
    done = import_report(report, Path(report).name.replace(".", "_") if name in taken else name, package)
    scenario = with_variables(with_match(settings, done.scenario), settings, store)
    if Path(report).is_file():  # two reports with one file name are two scenarios
        scenario = replace(scenario, name=name_for(store, scenario, Path(report), data_folder("scenarios")))
    return Import(done.account, scenario)


def _other_scenarios(done: Import, settings: Settings, store: Store) -> list[Scenario]:
    """--match replaces only the symptom of the reproducer."""
    others = enumerate(done.account.others, 2)
    parsed = (parse_scenario(each.account.code, f"{done.scenario.name}-script-{n}") for n, each in others)
    return [with_variables(replace(each, seed=settings.seed), settings, store) for each in parsed]


def _make_first_runs(cases: Sequence[Case], runner: Runner) -> None:
    """They are made together, so that the reports share each image while it is in the cache."""
    requests = [Request(case.runner.scenario, Cell(case.newest, case.package)) for case in cases]
    for case in (case for case in cases if case.releases.versions):
        with suppress(HostError):  # it is raised again when this report is answered
            found = as_reported(case.environments, case.account, case.releases.versions[0])
            requests.append(Request(case.runner.scenario, found.cell))
    runner.run(sorted(requests, key=lambda request: str(request.target)))

"""Finds a release on which a failing script passes."""

from collections.abc import Iterator
from dataclasses import replace

from farm.execution.runner import Runner
from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.versions import in_order
from farm.preparation.axes import lay_out
from farm.search.locate import locate
from farm.search.verdicts.judge import VerdictJudge

_FEW_RELEASES = 16  # up to this many are all tried, before farm says that none passes


def passing_releases(runner: Runner, bad: Cell) -> Iterator[Cell]:
    """First those that stored runs show. Only if the caller asks for more is there a search."""
    scenario, settings = runner.scenario, runner.environments.settings
    stored = runner.store.results(runner.store.name_of(scenario), scenario.digest)
    own = [each for each in stored if each.cell.package == bad.package and not each.cell.mixed]
    failing = {each.cell.version for each in own if each.verdict != "pass"}
    known = {each.cell.version for each in own if not each.cell.here} - failing
    yield from _nearest_first(known, bad)

    select = {axis: terms for axis, terms in settings.select.items() if axis != bad.package}
    scenario = replace(scenario, reported={**scenario.reported, bad.package: bad.version})
    runner = runner.of(scenario, select)
    try:
        axis = lay_out(runner.environments, bad.package)
    except InputError:  # such as a package with one release
        return
    with runner.progress.phase("searching", len(axis.main)):
        finding = locate(axis, VerdictJudge(runner))
        if len(finding.versions) <= _FEW_RELEASES and all(each.verdict != "pass" for each in finding.points):
            finding = locate(axis, VerdictJudge(runner), "all")
    passing = {each.version for each in finding.points if each.verdict == "pass"}
    yield from _nearest_first(passing - known, bad)


def _nearest_first(versions: set[str], bad: Cell) -> list[Cell]:
    """A near release has the same API, so it lets more of the script go."""
    ordered = in_order({*versions, bad.version})
    place = ordered.index(bad.version)
    nearest = sorted(ordered, key=lambda version: abs(ordered.index(version) - place))
    return [bad.at(bad.package, version) for version in nearest[1:]]

"""Finds a release on which a failing script passes."""

from collections.abc import Iterator
from dataclasses import replace

from farm.model.cell import Cell
from farm.model.errors import InputError
from farm.model.versions import in_order
from farm.preparation.axes import lay_out
from farm.search.by_verdict import ByVerdict
from farm.search.context import Context

_FEW_RELEASES = 16  # up to this many are all tried, before farm says that none passes


def passing_releases(context: Context, bad: Cell) -> Iterator[Cell]:
    """First those that stored runs show. Only if the caller asks for more is there a search."""
    scenario, settings = context.scenario, context.settings
    stored = context.store.results(context.store.name_of(scenario), scenario.digest)
    own = [each for each in stored if each.cell.package == bad.package and not each.cell.mixed]
    failing = {each.cell.version for each in own if each.verdict != "pass"}
    known = {each.cell.version for each in own if not each.cell.here} - failing
    yield from _nearest_first(known, bad)

    select = {axis: terms for axis, terms in settings.select.items() if axis != bad.package}
    scenario = replace(scenario, reported={**scenario.reported, bad.package: bad.version})
    context = replace(context, scenario=scenario, settings=replace(settings, select=select))
    try:
        axis = lay_out(context, bad.package)
    except InputError:  # such as a package with one release
        return
    with context.control.progress.phase("searching", len(axis.lines.main)):
        finding = ByVerdict(context).search(axis)
        if len(finding.versions) <= _FEW_RELEASES and all(each.verdict != "pass" for each in finding.points):
            finding = ByVerdict(context).search(axis, "all")
    yield from _nearest_first(
        {each.version for each in finding.points if each.verdict == "pass"} - known, bad
    )


def _nearest_first(versions: set[str], bad: Cell) -> list[Cell]:
    """A near release has the same API, so it lets more of the script go."""
    ordered = in_order({*versions, bad.version})
    place = ordered.index(bad.version)
    nearest = sorted(ordered, key=lambda version: abs(ordered.index(version) - place))
    return [bad.at(bad.package, version) for version in nearest[1:]]

"""What exists on an axis."""

from contextlib import suppress

from farm.catalog.pythons import pythons_for
from farm.config import values
from farm.model.cell import Cell
from farm.model.errors import Untestable
from farm.workflows.session import Session


def list_versions(session: Session, axis: str | None) -> list[dict[str, str | None]]:
    catalog, package = session.catalog, session.settings.package
    if axis and (axis := values.axis(axis)) != package:
        return [{"version": r.version, "date": r.date} for r in catalog.releases(axis) if r.final]
    rows = []
    for version in catalog.select(package, session.settings.select.get(package, [".."])):
        cell = Cell(version, package)
        release = catalog.release(cell)
        with suppress(Untestable):
            cell = catalog.cuda.fill_in(cell) if catalog.subject.cuda_table else cell
        python = next(iter(pythons_for(release)), None)
        rows.append(
            {
                "version": version,
                "date": release.date,
                "python": python,
                "cuda": cell.cuda,
                "cudnn": cell.cudnn,
            }
        )
    return rows

"""farm export"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.model.errors import InputError, suggestion

if TYPE_CHECKING:
    from farm.render.export import Format

_SUFFIXES: "dict[Format, str]" = {
    "csv": ".csv",
    "json": ".json",
    "parquet": ".parquet",
    "junit": ".xml",
    "markdown": ".md",
}


def export(
    form: Annotated[
        str | None,
        typer.Option(
            "--format", "-f", metavar="|".join(_SUFFIXES), help="Default: by --out's suffix, else csv."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Default: stdout.")] = None,
    scenarios: Annotated[
        list[str] | None, typer.Option("--scenario", "-s", metavar="NAME", help="Only these scenarios.")
    ] = None,
    last: Annotated[bool, typer.Option("--last", help="Only the results of the last matrix.")] = False,
) -> None:
    """Write the stored results for a spreadsheet, a program or a CI system.

    \b
    Examples:
      farm export --out runs.parquet
      farm export --format junit --last > junit.xml
    """
    from farm.cli.destination import destination
    from farm.config.settings import load_settings
    from farm.render.export import Export
    from farm.store.database import Store

    out = None if out is None or str(out) == "-" else out.expanduser()
    chosen = _format(form, out)
    if chosen == "parquet" and out is None and sys.stdout.isatty():
        raise InputError("Parquet is not text: name a file with --out runs.parquet")
    settings = load_settings()
    with Store(settings.results, only_read=True) as store:
        job = Export(store, scenarios or (), last=last, indexes=settings.private_addresses)
        with destination(out, settings.results) as file:
            job.write(chosen, file)


def _format(asked: str | None, out: Path | None) -> "Format":
    by_suffix = {suffix: name for name, suffix in _SUFFIXES.items()}
    if asked is None:
        return by_suffix.get(out.suffix.lower(), "csv") if out else "csv"
    for suffix, name in by_suffix.items():
        if asked.lower() in (name, suffix[1:]):
            return name
    raise InputError(f"{asked!r} is not a format: {suggestion(asked, _SUFFIXES)}")

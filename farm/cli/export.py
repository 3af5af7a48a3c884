"""farm export"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from farm.model.errors import InputError, suggestion

if TYPE_CHECKING:
    from farm.report.export import Format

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
    last: Annotated[bool, typer.Option("--last", help="Only the cells of the last matrix.")] = False,
) -> None:
    """Write the stored results for a spreadsheet, a program or a CI system.

    \b
    Examples:
      farm export --out runs.parquet
      farm export --format junit --last > junit.xml
    """
    from farm.report.export import Export
    from farm.settings import load_settings
    from farm.store.database import Store

    out = None if out is None or str(out) == "-" else out.expanduser()
    chosen = _format(form, out)
    if chosen == "parquet" and out is None and sys.stdout.isatty():
        raise InputError("Parquet is not text: name a file with --out runs.parquet")
    settings = load_settings()
    with Store(settings.results) as store:
        if out and out.resolve() == store.path.resolve():
            raise InputError(f"{out} is the store itself: name another file with --out")
        job = Export(store, scenarios or (), last=last, indexes=settings.private_addresses)
        with _destination(out) as file:
            job.write(chosen, file)


def _format(asked: str | None, out: Path | None) -> "Format":
    for name, suffix in _SUFFIXES.items():
        if asked.lower() in (name, suffix[1:]) if asked is not None else out and out.suffix.lower() == suffix:
            return name
    if asked is not None:
        raise InputError(f"{asked!r} is not a format: {suggestion(asked, _SUFFIXES)}")
    return "csv"


@contextmanager
def _destination(out: Path | None) -> Iterator[IO[bytes]]:
    """An export that fails leaves the file that was there."""
    if out is None:
        yield sys.stdout.buffer
    elif out.is_dir():
        raise InputError(f"{out} is a folder: name a file with --out")
    elif out.exists() and not out.is_file():  # a pipe or a device, which must not be replaced
        with out.open("wb") as file:
            yield file
    else:
        target = out.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".farm-export-{os.getpid()}")
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

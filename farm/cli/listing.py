"""farm scenarios and farm versions."""

from typing import Annotated

import typer

from farm.cli.options import Flags, Json, takes
from farm.cli.output import print_json, table
from farm.report.text import one_line


def scenarios(as_json: Json = False) -> None:
    """List the scenarios: the shipped ones, and those in ./scenarios.

    \b
    Example:
      farm scenarios
    """
    from farm.scenario.files import find_scenario, named_scenarios

    found = [find_scenario(name) for name in named_scenarios()]
    if as_json:
        keys = ("name", "title", "source", "reported", "gpu", "timed")
        print_json({"scenarios": [{key: getattr(one, key) for key in keys} for one in found]})
        return
    rows = [
        (one.name, "benchmark" if one.timed else "repro", "" if one.gpu == "no" else one.gpu, one.title)
        for one in found
    ]
    shown = ([one_line(text, 100) for text in row] for row in rows)
    typer.echo(table([("scenario", "kind", "GPU", "title"), *shown]))


@takes("tf", "package", "versions")
def versions(
    flags: Flags,
    axis: Annotated[
        str | None,
        typer.Option("--axis", metavar="AXIS", help="List cuda, cudnn, python or any package instead."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List releases, with the Python and CUDA that each gets.

    \b
    Examples:
      farm versions
      farm versions --tf 2.16..
      farm versions --axis cudnn
    """
    from farm.cli.common import working
    from farm.commands.versions import list_versions

    with working(flags) as (settings, control):
        rows = list_versions(axis, settings, control)
    if as_json:
        print_json({"versions": rows})
    elif rows:
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        typer.echo(table([columns, *([row[name] or "" for name in columns] for row in rows)]))

"""farm triage."""

import os
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import RUNNING, Flags, Json, takes
from farm.cli.output import exit_with, print_json, shown_path, table
from farm.model.errors import ExitCode
from farm.render.text import one_line


@takes("tf", "match", *RUNNING)
def triage(
    flags: Flags,
    report: Annotated[
        str, typer.Argument(metavar="REPORT", help="A file, a folder of them, - or a GitHub issue's URL.")
    ],
    as_json: Json = False,
) -> None:
    """Answer a bug report: import, reproduce, bisect and blame.

    Prints the comment to paste. A folder's comments are followed by a table of what is still broken
    and what can be closed. --tf sets the range to search.

    \b
    Examples:
      farm triage report.md
      farm triage https://github.com/tensorflow/tensorflow/issues/59927
      farm triage reports/ --tf 2.13.. --json
    """
    from farm.cli.common import working
    from farm.cli.strip import live_strip
    from farm.model.triage import ANSWERED
    from farm.render.triage import comment, overview, to_json
    from farm.site.update import update_site
    from farm.store.database import Store
    from farm.subjects import DEFAULT_SUBJECT
    from farm.workflows.triage.workflow import reports_in, run_triage

    several = os.path.isdir(report)
    reports = reports_in(Path(report)) if several else [report]
    triages = []
    # The importer reads only the default subject's reports, whatever farm.toml names.
    with (
        working({**flags, "package": DEFAULT_SUBJECT.name}) as (settings, control),
        Store(settings.results) as store,
    ):
        watch = live_strip(control.progress)
        for done in run_triage(reports, settings, store, control, several=several, watch=watch):
            triages.append(done)
            if several:
                control.progress.say(one_line(f"{done.report}: {done.status}"))
        page = update_site(store, settings, control.progress)
    if page:
        typer.echo(f"Charts and logs: {shown_path(page)}", err=True)
    if as_json:
        print_json({"schema": 1, "reports": [to_json(done) for done in triages]})
    elif several:
        for done in (done for done in triages if done.scenario):
            typer.echo(f"==> {one_line(done.report)}\n\n{comment(done)}")
        typer.echo(table(overview(triages)))
    else:
        typer.echo(comment(triages[0]), nl=False)
    statuses = {triage.status for triage in triages}
    if statuses == {"no reproducer"}:
        raise typer.Exit(ExitCode.BAD_INPUT)
    exit_with(host_failed="error" in statuses, inconclusive=statuses.isdisjoint(ANSWERED))

"""farm triage."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import RUNNING, Flags, Json, takes

if TYPE_CHECKING:
    from farm.model.triage import Triage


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
    and what can be closed. --tf is the range searched.

    \b
    Examples:
      farm triage report.md
      farm triage https://github.com/tensorflow/tensorflow/issues/59927
      farm triage reports/ --tf 2.13.. --json
    """
    from farm.cli.frame import open_session, print_json, shown_path
    from farm.cli.searching import live_strip
    from farm.cli.tables import table
    from farm.render.text import one_line
    from farm.render.triage import comment, overview, to_json
    from farm.workflows.triage.workflow import reports_in, run_triage

    several = os.path.isdir(report)
    reports = reports_in(Path(report)) if several else [report]
    # The importer reads TensorFlow's reports, whatever subject farm.toml names.
    with open_session({**flags, "package": "tensorflow"}) as session:
        triages = []
        for done in run_triage(session, reports, several=several, watch=live_strip(session)):
            triages.append(done)
            if several:
                session.progress.say(one_line(f"{done.report}: {done.status}"))
        page = session.write_site()
    typer.echo(f"Charts and logs: {shown_path(page)}", err=True)
    if as_json:
        print_json({"schema": 1, "reports": [to_json(done) for done in triages]})
    elif several:
        for done in (done for done in triages if done.scenario):
            typer.echo(f"==> {one_line(done.report)}\n\n{comment(done)}")
        typer.echo(table(overview(triages)))
    else:
        typer.echo(comment(triages[0]), nl=False)
    raise typer.Exit(_exit_code(triages))


def _exit_code(triages: "list[Triage]") -> int:
    from farm.model.triage import ANSWERED

    statuses = {done.status for done in triages}
    if statuses == {"no reproducer"}:
        return 2
    return 4 if "error" in statuses else 0 if statuses.intersection(ANSWERED) else 3

"""farm shell and farm doctor."""

import typer

from farm.cli.options import SANDBOX, SELECTORS, Code, Flags, Json, takes
from farm.cli.tables import paint


@takes("scenarios", *SELECTORS, "memory", "cpus", "processes", "scratch", *SANDBOX)
def shell(flags: Flags, code: Code = None) -> None:
    """Open a shell in one cell, with the scenario at hand.

    Without --tf, it is the release that the scenario was reported on, else the newest.

    \b
    Examples:
      farm shell --tf 2.14.0
      farm shell --tf 2.16.1 --scenario quantized_conv2d
    """
    from farm.cli.frame import one_scenario, open_session
    from farm.workflows.shell import open_shell

    with open_session(flags) as session:
        scenario = one_scenario(session, flags, code) if code is not None or "scenarios" in flags else None
        status = open_shell(session, scenario)
    raise typer.Exit(status)


@takes("runtime", "gpus", "base")
def doctor(flags: Flags, as_json: Json = False) -> None:
    """Check the engine, limits, sandbox, GPU, toolkit, index and disk.

    It exits 4 if a check fails. A warning only limits what farm can do.

    \b
    Examples:
      farm doctor
      farm doctor --runtime local
    """
    from farm.cli.frame import open_session, print_json
    from farm.render.text import one_line
    from farm.workflows.doctor import examine

    with open_session(flags) as session:
        checks = dict(examine(session))
    if as_json:
        print_json({"schema": 1, "checks": [{"name": name, **vars(check)} for name, check in checks.items()]})
    for name, check in () if as_json else checks.items():
        status = paint(f"{check.status:4}", {"ok": "pass", "warn": "error", "fail": "fail"}[check.status])
        typer.echo(f"{status}  {name:8} {one_line(check.detail, 400)}")
        if check.remedy:
            typer.echo(f"{'':14} remedy: {one_line(check.remedy, 400)}")
    raise typer.Exit(4 if any(check.status == "fail" for check in checks.values()) else 0)

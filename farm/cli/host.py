"""farm shell and farm doctor."""

import typer

from farm.cli.options import DATA, PROJECT, SANDBOX, SELECTORS, Code, Flags, Json, takes
from farm.cli.output import exit_with, paint, print_json
from farm.report.text import one_line


@takes("scenarios", *SELECTORS, "memory", "cpus", "processes", "scratch", *SANDBOX, *PROJECT, *DATA, "env")
def shell(flags: Flags, code: Code = None) -> None:
    """Open a shell in one environment, with the scenario in it.

    Without --tf, it is the release that the scenario was reported on, else the newest.

    \b
    Examples:
      farm shell --tf 2.14.0
      farm shell --tf 2.16.1 --scenario quantized_conv2d
      farm shell --tf 2.16.1 --project .
    """
    from farm.cli.common import working
    from farm.commands.shell import open_shell
    from farm.preparation.selection import one_scenario
    from farm.store.database import Store

    named = flags.get("scenarios", ())
    with working(flags, code) as (settings, control):
        scenario = (
            one_scenario(settings, code, named)
            if code is not None or named or settings.project or set(PROJECT) & flags.keys()
            else None
        )
        with Store(settings.results) as store:
            status = open_shell(scenario, settings, store, control)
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
    from farm.cli.common import working
    from farm.commands.doctor import examine

    with working(flags) as (settings, control):
        checks = examine(settings, control)
    if as_json:
        print_json({"checks": [{"name": name, **vars(check)} for name, check in checks.items()]})
    else:
        for name, check in checks.items():
            status = paint(f"{check.status:4}", {"ok": "pass", "warn": "error", "fail": "fail"}[check.status])
            typer.echo(f"{status}  {name:8} {one_line(check.detail, 400)}")
            if check.remedy:
                typer.echo(f"{'':14} remedy: {one_line(check.remedy, 400)}")
    exit_with(host_failed=any(check.status == "fail" for check in checks.values()))

"""The commands that run no scenario: init, shell, doctor, scenarios and versions."""

import os
from typing import Annotated

import typer

from farm.cli.flags import ENVIRONMENT, Json, takes
from farm.cli.output import exit_with, print_json, print_lines, print_table
from farm.config.option import options_of
from farm.config.options import CodeKeyword, ProjectSettings
from farm.model.units import listing
from farm.report.text import one_line

_SHELL_LIMITS = ("memory", "cpus", "processes", "scratch")
_SHELL_INPUTS = ("data", "allow_downloads", "env")
_SANDBOX = ("gpus", "runtime", "bake", "base", "no_sandbox")


@takes("package")
def init(context: typer.Context) -> None:
    """Set up the project in this folder, to be tested against upgrades.

    It writes farm.toml, and a GitHub workflow that tests upcoming releases each night. They are about
    the package that you name, or the one that stands out in the project's requirements, or else all its
    dependencies. No existing file is changed.

    \b
    Examples:
      farm init
      farm init --package numpy
    """
    from farm.cli.asking import working
    from farm.commands.init import set_up
    from farm.subjects.dependencies import ALL_DEPENDENCIES

    with working(context.obj) as (settings, control):
        done = set_up(settings, control)
    if done.old_settings:
        print_lines(f"{done.old_settings} already has farm's settings, so it stays as it is.")
    else:
        title = "all its dependencies" if done.subject is ALL_DEPENDENCIES else done.subject.title
        print_lines(f"This project is set up to be tested against {title}: {listing(done.versions)}.")
    for path, is_new in done.written.items():
        shown = os.path.relpath(path)
        print_lines(f"Wrote {shown}." if is_new else f"{shown} exists, so it stays as it is.")
    test = "`farm matrix --project .`" if settings.lists_scenarios else "`farm matrix`"
    print_lines(
        "On GitHub, set the variable FARM_REPOSITORY to the repository that holds farm.",
        f"Next: {test} runs the tests on those releases, and `farm bisect` finds where they break.",
    )


@takes("scenarios", CodeKeyword, ProjectSettings, *ENVIRONMENT, *_SHELL_INPUTS, *_SHELL_LIMITS, *_SANDBOX)
def shell(context: typer.Context) -> None:
    """Open a shell in one environment, with the scenario in it.

    Without --tf, it is the release that the scenario was reported on, else the newest. In a project's
    folder, it has that project.

    \b
    Examples:
      farm shell --tf 2.14.0
      farm shell --tf 2.16.1 --scenario quantized_conv2d
      farm shell --tf 2.16.1 --project .
    """
    from farm.cli.asking import working
    from farm.commands.shell import open_shell
    from farm.preparation.project_folder import with_what_is_meant
    from farm.preparation.selection import one_scenario
    from farm.store.database import Store

    flags, scenario = context.obj, None
    with working(flags) as (settings, control):
        settings = with_what_is_meant(settings, flags, control.progress)
        choosing = options_of(CodeKeyword, ProjectSettings).keys() & flags.keys()
        if settings.project or any(flags[name] is not None for name in ("scenarios", *choosing)):
            scenario = one_scenario(settings, flags["code"], flags["scenarios"] or ())
        with Store(settings.results) as store:
            status = open_shell(scenario, settings, store, control)
    raise typer.Exit(status)


@takes("runtime", "gpus", "base")
def doctor(context: typer.Context, as_json: Json = False) -> None:
    """Check the engine, limits, sandbox, GPU, toolkit, index and disk.

    It exits 4 if a check fails. A warning only limits what farm can do.

    \b
    Examples:
      farm doctor
      farm doctor --runtime local
    """
    from farm.cli.asking import working
    from farm.commands.doctor import examine

    with working(context.obj) as (settings, control):
        checks = examine(settings, control)
    if as_json:
        print_json({"checks": [{"name": name, **vars(check)} for name, check in checks.items()]})
    else:
        from farm.report.document import Paragraph, Span, as_terminal, in_terminal

        for name, check in checks.items():
            tone = {"ok": "pass", "warn": "error", "fail": "fail"}[check.status]
            status = Span("", tone=tone, brief=f"{check.status:4}  "), in_terminal(f"{name:8} ")
            remedy = (in_terminal(" " * 15), f"remedy: {one_line(check.remedy, 400)}") if check.remedy else ""
            typer.echo(as_terminal([Paragraph((*status, one_line(check.detail, 400)), remedy)]))
    exit_with(host_failed=any(check.status == "fail" for check in checks.values()))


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
    print_table(("scenario", "kind", "GPU", "title"), rows)


@takes("tf", "package", "versions")
def versions(
    context: typer.Context,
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
    from farm.cli.asking import working
    from farm.commands.versions import list_versions

    with working(context.obj) as (settings, control):
        rows = list_versions(axis, settings, control)
    if as_json:
        print_json({"versions": rows})
    elif rows:
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        print_table(columns, ([row[name] for name in columns] for row in rows))

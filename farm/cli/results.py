"""farm results: see and remove what is stored. None of it runs anything."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from farm.cli.flags import Json, Markdown
from farm.cli.output import check_format, minute_of, print_json, print_lines, print_table
from farm.model.errors import InputError
from farm.report.text import one_line

if TYPE_CHECKING:
    from farm.model.scenario import Scenario
    from farm.store.database import Store


def _stored_names(incomplete: str) -> list[str]:
    from farm.cli.asking import reading

    with reading() as (store, _):
        return [name for name in store.revisions() if name.startswith(incomplete)]


def _name(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, autocompletion=_stored_names)


SearchNumber = Annotated[
    int | None, typer.Option(metavar="N", help="Only this answer. `farm results list NAME` has the numbers.")
]


def results() -> None:
    """List, show and forget stored results.

    \b
    Examples:
      farm results list
      farm results show repro.py --markdown
      farm results forget repro.py
    """


def list_(
    name: Annotated[str | None, _name("[NAME]", "List its answers.")] = None, as_json: Json = False
) -> None:
    """List the stored scenarios, or the answers of one.

    \b
    Examples:
      farm results list
      farm results list repro.py
    """
    from farm.cli.asking import reading
    from farm.report.stored import in_brief
    from farm.store.overview import answers_of, listed_scenarios, stored_name

    with reading() as (store, _):
        wanted = name and stored_name(store, name)
        scenarios = [each for each in listed_scenarios(store) if wanted in (None, each.name)]
        searches: dict[str, list[dict[str, Any]]] = {each.name: [] for each in scenarios}
        for scenario, rows in searches.items():
            for each in answers_of(store, scenario):
                command, answer = in_brief(each.value)
                rows.append({"id": each.id, "created": each.created, "command": command, "answer": answer})
    if as_json:
        print_json({"scenarios": [{**asdict(each), "searches": searches[each.name]} for each in scenarios]})
    elif wanted and searches[wanted]:
        table = [(each | {"created": minute_of(each["created"])}).values() for each in searches[wanted]]
        print_table(("search", "made (UTC)", "command", "answer"), table)
    elif scenarios and not wanted:
        newest = {scenario: rows[0]["answer"] for scenario, rows in searches.items() if rows}
        print_table(
            ("scenario", "runs", "last run (UTC)", "newest answer"),
            [(each.name, each.runs, minute_of(each.last_run), newest.get(each.name)) for each in scenarios],
        )
    else:
        typer.echo(f"{wanted} has runs, and no search." if wanted else "No results are stored here.")


def show(
    name: Annotated[str, _name("NAME", "A stored name, a script or a run's id.")],
    search: SearchNumber = None,
    log: Annotated[
        str | None, typer.Option(metavar="V", help="Show the output of a run on this version instead.")
    ] = None,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Show the newest answer of a scenario again, or a run's log.

    \b
    Examples:
      farm results show repro.py
      farm results show repro.py --markdown
      farm results show repro.py --log 2.16.1
    """
    from farm.cli.asking import reading
    from farm.commands.results import result_of_run, result_on, stored_scenario
    from farm.report.document import as_terminal
    from farm.report.matrix import output_document

    check_format(as_json, as_markdown)
    with reading() as (store, settings):
        is_a_run = name not in store.revisions() and store.run(name) is not None
        if not is_a_run and log is None:
            scenario = stored_scenario(store, name)
            _show_answer(store, scenario, search, settings.private_addresses, as_json, as_markdown)
            return
        if search is not None or as_markdown:
            raise InputError("a log has no --search and no --markdown", "drop that flag")
        if is_a_run:
            result = result_of_run(store, name)
        else:
            result = result_on(store, stored_scenario(store, name), str(log))
        outcome = store.with_output(result.run).outcome
    if as_json:
        print_json({**result.to_json(), "stdout": outcome.stdout, "stderr": outcome.stderr})
    else:
        typer.echo(as_terminal(output_document(result, outcome)))


def _show_answer(
    store: "Store",
    scenario: "Scenario",
    search: int | None,
    private: list[str],
    as_json: bool,
    as_markdown: bool,
) -> None:
    """A scenario that has no answer shows the grid of its runs."""
    from farm.commands.results import plain_results, stored_answer
    from farm.report import document
    from farm.report.deprecations import deprecation_blocks
    from farm.report.matrix import runs_document
    from farm.report.public import Public
    from farm.report.stored import in_full, public_markdown
    from farm.store.deprecations import stored_deprecations

    public = Public(store, private).of(scenario.name)
    if found := stored_answer(store, scenario, search):
        answer, script = found
        if script.digest != scenario.digest:
            typer.echo("This answer is about an earlier version of the script.", err=True)
        if as_markdown:
            typer.echo(public_markdown(answer, script, store, private), nl=False)
        elif as_json:
            print_json(public.with_public_commands(answer).to_json())
        else:
            typer.echo(in_full(public.with_public_commands(answer)).rstrip())
        return
    runs = plain_results(store, scenario)
    deprecations = stored_deprecations(store, scenario, runs)
    if as_json:
        print_json({"runs": [each.to_json() for each in runs]})
    elif not runs:
        print_lines(f"{scenario.name} has no runs.")
    elif as_markdown:
        grid = runs_document([*map(public.result, runs)], [public.scenario(scenario)], public.with_output)
        typer.echo(document.as_markdown(grid + deprecation_blocks(public.value(deprecations))), nl=False)
    else:
        grid = runs_document(runs, [scenario], store.with_output)
        typer.echo(document.as_terminal(grid + deprecation_blocks(deprecations)))


def forget(
    name: Annotated[str, _name("NAME", "A stored name, or a script.")],
    search: SearchNumber = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove a scenario or one search from the store and the site.

    It asks first. The cache's copies of its project and downloads go too. Your script and the cached images
    stay. What was published changes with the next `farm publish`, and stays in the history of that branch.

    \b
    Examples:
      farm results forget repro.py
      farm results forget repro.py --search 3 --yes
    """
    from farm.cli.asking import reading
    from farm.commands.results import plan_removal, remove
    from farm.report.site import update_site
    from farm.store.database import Store
    from farm.system.control import Progress

    with reading() as (store, settings):
        removal = plan_removal(store, name, search)
    words = one_line(str(removal))
    if not yes and not sys.stdin.isatty():
        raise InputError(f"this would remove {words}, and there is no terminal to ask on", "pass --yes")
    if not yes and not typer.confirm(f"Remove {words}? This cannot be undone.", err=True):
        typer.echo("Nothing was removed.")
        return
    with Store(settings.results) as store:
        for folder in remove(store, removal, settings):
            print_lines(f"A copy is still in use in {folder}: `farm images prune` removes it.", err=True)
        update_site(store, settings, Progress(), lambda warning: print_lines(warning, err=True))
    typer.echo(f"Removed {words}.")

"""farm results: see and remove what is stored. None of it runs anything."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.flags import Json, Markdown
from farm.cli.output import check_format, print_json, table
from farm.model.errors import InputError
from farm.model.units import count, listing
from farm.report.text import one_line

if TYPE_CHECKING:
    from farm.store.database import Store


def _stored_names(incomplete: str) -> list[str]:
    from farm.config.settings import load_settings
    from farm.store.database import Store

    with Store(load_settings().results, only_read=True) as store:
        return [name for name in store.revisions() if name.startswith(incomplete)]


Name = Annotated[
    str, typer.Argument(metavar="NAME", help="A stored name, or a script.", autocompletion=_stored_names)
]
Search = Annotated[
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
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="List its answers.", autocompletion=_stored_names)
    ] = None,
    as_json: Json = False,
) -> None:
    """List the stored scenarios, or the answers of one.

    \b
    Examples:
      farm results list
      farm results list repro.py
    """
    from farm.config.settings import load_settings
    from farm.report.stored import in_brief
    from farm.store.contents import answers_of, listed_scenarios, stored_name
    from farm.store.database import Store

    with Store(load_settings().results, only_read=True) as store:
        wanted = name and stored_name(store, name)
        scenarios = [each for each in listed_scenarios(store) if wanted in (None, each.name)]
        answers = {
            each.name: [(one.id, one.created, *in_brief(one.value)) for one in answers_of(store, each.name)]
            for each in scenarios
        }
    if as_json:
        keys = ("id", "created", "command", "answer")
        searches = {
            name: [dict(zip(keys, row, strict=True)) for row in rows] for name, rows in answers.items()
        }
        print_json({"scenarios": [{**asdict(each), "searches": searches[each.name]} for each in scenarios]})
        return
    rows: list[tuple[object, ...]]
    if wanted:
        rows = [("search", "made (UTC)", "command", "answer")]
        rows += [(number, _when(time), *words) for number, time, *words in answers[wanted]]
    else:
        rows = [("scenario", "runs", "last run (UTC)", "newest answer")]
        rows += [
            (each.name, each.runs, _when(each.last_run), next((row[3] for row in answers[each.name]), ""))
            for each in scenarios
        ]
    nothing = f"{wanted} has runs, and no search." if wanted else "No results are stored here."
    typer.echo(table([[one_line(str(text), 100) for text in row] for row in rows]) if rows[1:] else nothing)


def _when(time: str | None) -> str:
    return (time or "")[:16].replace("T", " ")


def show(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="A stored name, a script or a run's id.", autocompletion=_stored_names
        ),
    ],
    search: Search = None,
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
    from farm.config.settings import load_settings
    from farm.store.contents import stored_name
    from farm.store.database import Store

    check_format(as_json, as_markdown)
    with Store(load_settings().results, only_read=True) as store:
        is_a_run = name not in store.revisions() and store.run(name) is not None
        if not is_a_run and log is None:
            _show_answer(store, stored_name(store, name), search, as_json=as_json, as_markdown=as_markdown)
        elif search is not None or as_markdown:
            raise InputError("a log has no --search and no --markdown", "drop that flag")
        else:
            _show_log(
                store, name if is_a_run else _run_on(store, stored_name(store, name), str(log)), as_json
            )


def _show_answer(store: "Store", name: str, search: int | None, *, as_json: bool, as_markdown: bool) -> None:
    from farm.report.document import Paragraph, as_terminal
    from farm.report.document import as_markdown as markdown_of
    from farm.report.matrix import runs_document
    from farm.report.public import Public
    from farm.report.stored import in_full, public_markdown
    from farm.store.contents import answer_numbered, answers_of
    from farm.store.overview import every_script

    scenario = store.scenario(name)
    assert scenario
    current = [each for each in answers_of(store, name) if each.script == scenario.digest]
    if not (
        stored := answer_numbered(store, name, search) if search is not None else next(iter(current), None)
    ):
        runs = [each for each in store.results(name, scenario.digest) if not each.cell.mixed]
        if as_json:
            print_json({"runs": [each.to_json() for each in runs]})
        else:
            whole = store.with_output
            if as_markdown:
                public = Public(store).of(name)
                runs, scenario, whole = (
                    [*map(public.result, runs)],
                    public.scenario(scenario),
                    public.with_output,
                )
            grid = runs_document(runs, [scenario], whole) if runs else [Paragraph(f"{name} has no runs.")]
            typer.echo(markdown_of(grid).rstrip() if as_markdown else as_terminal(grid))
        return
    if stored.script != scenario.digest:
        typer.echo("This answer is about an earlier version of the script.", err=True)
        scenario = next(
            each for each in every_script(store) if (each.name, each.digest) == (name, stored.script)
        )
    if as_markdown:
        typer.echo(public_markdown(stored.value, scenario, store), nl=False)
        return
    answer = Public(store).of(name).with_public_commands(stored.value)
    if as_json:
        print_json(answer.to_json())
    else:
        typer.echo(in_full(answer).rstrip())


def _run_on(store: "Store", name: str, version: str) -> str:
    """The newest that did not pass, or else the newest."""
    scenario = store.scenario(name)
    assert scenario
    plain = [each for each in store.results(name, scenario.digest) if not each.cell.mixed]
    runs = [
        each
        for each in plain
        if version in (each.cell.version, each.cell.label, *dict(each.cell.pins).values())
    ]
    if not runs:
        known = listing(list(dict.fromkeys(each.cell.label for each in plain)), 30)
        raise InputError(f"{name} has no run on {version}", f"it has runs on {known}" if plain else None)
    return min(reversed(runs), key=lambda each: each.verdict == "pass").run.id


def _show_log(store: "Store", run: str, as_json: bool) -> None:
    from farm.report.document import as_terminal
    from farm.report.matrix import output_document

    find = "SELECT scenario, script FROM results JOIN runs ON run = seq WHERE id = ?"
    result = next(each for each in store.results(*store.query(find, run)[0]) if each.run.id == run)
    outcome = store.with_output(result.run).outcome
    if as_json:
        print_json({**result.to_json(), "stdout": outcome.stdout, "stderr": outcome.stderr})
    else:
        typer.echo(as_terminal(output_document(result, outcome)))


def forget(
    name: Name,
    search: Search = None,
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
    from farm.config.settings import load_settings
    from farm.preparation.copies import remove_copies
    from farm.report.site import update_site
    from farm.store import forgetting
    from farm.store.contents import answer_numbered, answers_of, stored_name
    from farm.store.database import Store
    from farm.store.overview import every_script
    from farm.system.control import Progress

    settings = load_settings()
    with Store(settings.results, only_read=True) as store:
        name = stored_name(store, name)
        if search is not None:
            answer_numbered(store, name, search)
        what = forgetting.what_to_forget(store, name, search)
        answers = sum(each.id in what.documents for each in answers_of(store, name))
    whose = name if what.is_whole else f"search {search} of {name}"
    words = one_line(f"{whose}, with {count(len(what.runs), 'run')} and {count(answers, 'answer')}")
    if not yes and not sys.stdin.isatty():
        raise InputError(f"this would remove {words}, and there is no terminal to ask on", "pass --yes")
    if not yes and not typer.confirm(f"Remove {words}? This cannot be undone.", err=True):
        typer.echo("Nothing was removed.")
        return
    with Store(settings.results) as store:
        with store.transaction():
            if forgetting.what_to_forget(store, name, search) != what:
                raise InputError(f"{name} got new results meanwhile, so nothing was removed", "try again")
            versions = [each for each in every_script(store) if each.name == name and what.is_whole]
            forgetting.forget(store, what)
        for folder in remove_copies(versions, settings):
            typer.echo(
                one_line(f"A copy is still in use in {folder}: `farm images prune` removes it."), err=True
            )
        update_site(store, settings, Progress(), lambda warning: typer.echo(one_line(warning), err=True))
    typer.echo(f"Removed {words}.")

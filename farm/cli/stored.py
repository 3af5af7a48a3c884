"""The commands that write out the stored results: report, publish and export."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.output import print_lines, shown_path
from farm.model.errors import InputError, suggestion
from farm.model.units import count
from farm.report.text import one_line

if TYPE_CHECKING:
    from farm.store.database import Store

_SUFFIXES = {"csv": ".csv", "json": ".json", "parquet": ".parquet", "junit": ".xml", "markdown": ".md"}


def report(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write it. Default: results/site.")
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Then serve it on 127.0.0.1, until Ctrl-C.")] = False,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="The port for --serve. Default: 8000, or any free one.")
    ] = None,
) -> None:
    """Write the stored results as a static site.

    \b
    Examples:
      farm report --out public
      farm report --serve
    """
    from farm.cli.asking import reading
    from farm.report.site import write_site

    if port is not None and not (serve and 0 <= port < 65536):
        raise InputError("--port goes with --serve, and is a number from 0 to 65535")
    with reading() as (store, settings):
        folder = out.expanduser() if out else settings.results / "site"
        refresh = partial(write_site, store, folder, indexes=settings.private_addresses)
        print_lines(shown_path(refresh(repair=True)))
        if not store.revisions():
            typer.echo("No results are stored yet: run `farm matrix` first.", err=True)
        if serve:
            from farm.report.site.serve import server_for

            with server_for(folder, port, refresh) as server:
                address = f"http://127.0.0.1:{server.server_port}/"
                typer.echo(f"Serving {address} until Ctrl-C. Reload it for new runs.")
                server.serve_forever()


def publish(
    push: Annotated[bool, typer.Option("--push", help="Push the branch too. It is never forced.")] = False,
    branch: Annotated[str, typer.Option(metavar="NAME", help="The branch to commit to.")] = "gh-pages",
    folder: Annotated[
        str,
        typer.Option(
            "--dir", metavar="DIR", help="A folder on the branch. Default: its root.", show_default=False
        ),
    ] = "",
    remote: Annotated[
        str, typer.Option(metavar="NAME", help="The remote to build on and push to.")
    ] = "origin",
    repo: Annotated[Path, typer.Option(metavar="DIR", help="The git repository.")] = Path(),
    scenarios: Annotated[
        list[str] | None,
        typer.Option("--scenario", "-s", metavar="NAME", help="Only these. Others are taken off the branch."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take results that are not stored here off the branch.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be published.")] = False,
) -> None:
    """Commit the site to a gh-pages branch.

    It first lists what becomes public. The working tree stays as it is.

    \b
    Examples:
      farm publish --push
      farm publish --dry-run
      farm publish --scenario repro.py --dir results
    """
    from farm.config.settings import load_settings
    from farm.report.site import publish as job
    from farm.report.site import write_site
    from farm.store.database import Store
    from farm.store.forgetting import copy_with_only, forgotten
    from farm.store.overview import index_addresses, stored_name

    settings = load_settings()
    with ExitStack() as opened:
        store, private = opened.enter_context(Store(settings.results)), settings.private_addresses
        if not store.revisions() and not forgotten(store):
            raise InputError("there are no results to publish: run `farm matrix` first")
        if scenarios:
            private += index_addresses(store)
            store = opened.enter_context(
                copy_with_only(store, {stored_name(store, each) for each in scenarios})
            )
        typer.echo(_to_be_published(store))
        if dry_run:
            return
        site = store.path.parent / "site"
        write_site(store, site, indexes=private, repair=True)
        done = job.publish(
            site,
            repo.expanduser(),
            branch=branch,
            folder=folder,
            remote=remote,
            push=push,
            store=None if replace else store,
        )
    if done.changed:
        print_lines(f"Committed {count(done.files, 'file')} to {branch} as {done.commit[:10]}.")
    else:
        print_lines(f"{branch} already has these results, at {done.commit[:10]}.")
    if not push:
        typer.echo("Nothing was pushed: add --push to do that.")
    elif done.address:
        print_lines(f"Pushed. If GitHub Pages serves {branch}, the site is at {done.address}")
    else:
        print_lines(f"Pushed to {remote}.")


def _to_be_published(store: "Store") -> str:
    from farm.store.overview import listed_scenarios

    lines = [one_line(f"{each.name}: {count(each.runs, 'run')}") for each in listed_scenarios(store)]
    if not lines:
        return "The site has no results, so this takes the published ones off the branch."
    heading = f"This makes {count(len(lines), 'scenario')} public, with scripts, logs and package lists:"
    return "\n  ".join([heading, *lines])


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
    force: Annotated[bool, typer.Option("--force", help="Overwrite FILE, whatever it holds.")] = False,
) -> None:
    """Write the stored results for a spreadsheet, a program or a CI system.

    \b
    Examples:
      farm export --out runs.parquet
      farm export --format junit --last > junit.xml
    """
    from farm.cli.asking import reading
    from farm.cli.destination import destination
    from farm.report.export import Export

    out = None if out is None or str(out) == "-" else out.expanduser()
    chosen = _format(form, out)
    if chosen == "parquet" and out is None and sys.stdout.isatty():
        raise InputError("Parquet is not text: name a file with --out runs.parquet")
    with reading() as (store, settings):
        job = Export(store, scenarios or (), last=last, indexes=settings.private_addresses)
        with destination(out, store, force=force) as file:
            job.write(chosen, file)


def _format(asked: str | None, out: Path | None) -> str:
    by_suffix = {suffix: name for name, suffix in _SUFFIXES.items()}
    if asked is None:
        return by_suffix.get(out.suffix.lower(), "csv") if out else "csv"
    for suffix, name in by_suffix.items():
        if asked.lower() in (name, suffix[1:]):
            return name
    raise InputError(f"{asked!r} is not a format: {suggestion(asked, _SUFFIXES)}")

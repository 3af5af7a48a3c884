"""farm publish"""

from pathlib import Path
from typing import Annotated

import typer

from farm.model.errors import InputError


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
) -> None:
    """Commit the site to a gh-pages branch, leaving the working tree as it is.

    \b
    Examples:
      farm publish --push
      farm publish --dir results
    """
    from farm.config.settings import load_settings
    from farm.model.units import count
    from farm.render.text import one_line
    from farm.site import publish as job
    from farm.site import write_site
    from farm.store.database import Store

    settings = load_settings()
    site = settings.results / "site"
    with Store(settings.results) as store:
        if not store.revisions():
            raise InputError("there are no results to publish: run `farm matrix` first")
        write_site(store, site, indexes=settings.private_addresses, repair=True)
    done = job.publish(site, repo.expanduser(), branch=branch, folder=folder, remote=remote, push=push)
    if done.changed:
        typer.echo(one_line(f"Committed {count(done.files, 'file')} to {branch} as {done.commit[:10]}."))
    else:
        typer.echo(one_line(f"{branch} already has these results, at {done.commit[:10]}."))
    if not push:
        typer.echo("Nothing was pushed: add --push to do that.")
    elif done.address:
        typer.echo(
            one_line(f"Pushed. With GitHub Pages set to serve {branch}, the site is at {done.address}")
        )
    else:
        typer.echo(one_line(f"Pushed to {remote}."))

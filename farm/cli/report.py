"""farm report"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from farm.model.errors import InputError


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
    from farm.cli.common import shown_path
    from farm.config.settings import load_settings
    from farm.render.text import one_line
    from farm.site import write_site
    from farm.store.database import Store

    if port is not None and not (serve and 0 <= port < 65536):
        raise InputError("--port goes with --serve, and is a number from 0 to 65535")
    settings = load_settings()
    folder = out.expanduser() if out else settings.results / "site"
    with Store(settings.results, only_read=True) as store:
        index = write_site(store, folder, indexes=settings.private_addresses, repair=True)
        typer.echo(one_line(shown_path(index)))
        if not store.revisions():
            typer.echo("No results are stored yet: run `farm matrix` first.", err=True)
        if serve:
            _serve(folder, port, lambda: write_site(store, folder, indexes=settings.private_addresses))


def _serve(folder: Path, port: int | None, refresh: Callable[[], object]) -> None:
    from farm.site.serve import server_for

    with server_for(folder, port, refresh) as server:
        typer.echo(f"Serving http://127.0.0.1:{server.server_port}/ until Ctrl-C. Reload it for new runs.")
        server.serve_forever()

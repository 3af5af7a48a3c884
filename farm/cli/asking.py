"""Calls a command while its progress shows on stderr, and then prints its answer."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import typer

from farm.cli.output import check_format, print_json, shown_path
from farm.cli.progress import LiveProgress, PlainProgress
from farm.config.settings import Settings, load_settings
from farm.model.errors import ExitCode
from farm.store.database import Store
from farm.store.overview import Answer
from farm.system.control import Control, Progress

A = TypeVar("A", bound=Answer)
PATIENCE_SECONDS = 1.5


def ask(
    command: Callable[..., A],
    flags: Mapping[str, Any],
    as_json: bool,
    as_markdown: bool,
    *,
    link: str | None = None,
) -> A:
    """`link` introduces the scenario's page of the site."""
    from farm.report.site import scenario_page
    from farm.report.stored import in_full, public_markdown
    from farm.session import open_session

    check_format(as_json, as_markdown)
    with showing_progress() as progress, open_session(flags, progress) as session:
        [scenario], store, addresses = session.scenarios, session.store, session.settings.private_addresses

        def show(answer: A) -> None:
            progress.close()
            if as_json:
                print_json(answer.to_json())
            elif as_markdown:
                typer.echo(public_markdown(answer, scenario, store, addresses), nl=False)
            else:
                typer.echo(in_full(answer))

        progress.show_incomplete = show
        found = session.ask(command)
        try:
            site = session.update_site()
        finally:  # the answer is complete, even if Ctrl-C stops the writing of the site
            show(found)
        if site and link and not (as_json or as_markdown):
            typer.echo(f"{link}: {shown_path(scenario_page(site.parent, store.name_of(scenario)))}")
    return found


@contextmanager
def working(flags: Mapping[str, Any] | None = None) -> Iterator[tuple[Settings, Control]]:
    """For a command that needs no scenario. Print its answer after the block."""
    with showing_progress() as progress:
        yield load_settings(flags), Control(progress)


@contextmanager
def reading() -> Iterator[tuple[Store, Settings]]:
    """For a command that only reads the store."""
    settings = load_settings()
    with Store(settings.results, only_read=True) as store:
        yield store, settings


@contextmanager
def showing_progress() -> Iterator[Progress]:
    live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    with closing(LiveProgress() if live else PlainProgress()) as progress:

        def leave() -> None:
            progress.close()
            os._exit(ExitCode.INTERRUPTED)

        def interrupt(*_: object) -> None:
            # Do not wait for a stalled download. Sandboxes end with farm, and the next start cleans up.
            timer = threading.Timer(PATIENCE_SECONDS, leave)
            timer.daemon = True
            timer.start()
            raise KeyboardInterrupt

        for ending in (signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, interrupt)
        yield progress

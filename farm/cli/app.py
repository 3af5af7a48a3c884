"""The table of commands. Their modules import nothing heavy at the top, so that --help is quick."""

from collections.abc import Callable
from typing import Annotated

import typer

from farm.cli import compare, exchange, explain, host, images, listing, running, stored, triage
from farm.cli.options import Verbose, with_verbose

_PLAIN = {"rich_markup_mode": None, "pretty_exceptions_enable": False, "no_args_is_help": True}
app = typer.Typer(name="farm", context_settings={"help_option_names": ["-h", "--help"]}, **_PLAIN)  # type: ignore[arg-type]
images_app = typer.Typer(**_PLAIN)  # type: ignore[arg-type]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"farm {version('repro-farm')}")
        raise typer.Exit


@app.callback()
def farm(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show farm's version.")
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Reproduce, bisect and benchmark a script across TensorFlow and CUDA releases.

    \b
    Examples:
      farm matrix
      farm run --scenario repro.py --tf 2.16,latest
      farm bisect --scenario sobel_cudnn
    """


def _add(group: typer.Typer, *commands: Callable[..., None]) -> None:
    """A command has the name of its function, without the _ that avoids one of Python's own names."""
    for command in commands:
        group.command(command.__name__.removesuffix("_"))(with_verbose(command))


_add(app, running.matrix, running.run, running.bisect, running.blame, compare.compare, exchange.exchange)
_add(app, explain.explain, explain.shrink)
_add(app, triage.import_, triage.triage)
_add(app, stored.report, stored.publish, stored.export)
_add(app, host.shell, host.doctor)
_add(app, listing.scenarios, listing.versions)
_add(images_app, images.list_, images.build, images.push, images.dockerfile, images.prune)
images_app.callback()(images.images)
app.add_typer(images_app, name="images")

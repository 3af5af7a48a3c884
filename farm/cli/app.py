"""The table of commands. Their modules import nothing heavy at the top, so that --help is quick."""

from collections.abc import Callable
from typing import Annotated

import typer

from farm.cli import host, images, listing, running, stored, triage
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


_COMMANDS: dict[str, Callable[..., None]] = {
    "matrix": running.matrix,
    "run": running.run,
    "bisect": running.bisect,
    "blame": running.blame,
    "import": triage.import_,
    "triage": triage.triage,
    "report": stored.report,
    "publish": stored.publish,
    "export": stored.export,
    "shell": host.shell,
    "doctor": host.doctor,
    "scenarios": listing.scenarios,
    "versions": listing.versions,
}
_IMAGE_COMMANDS: dict[str, Callable[..., None]] = {
    "list": images.list_images,
    "build": images.build,
    "dockerfile": images.dockerfile,
    "prune": images.prune,
}
for group, commands in ((app, _COMMANDS), (images_app, _IMAGE_COMMANDS)):
    for name, command in commands.items():
        group.command(name)(with_verbose(command))
images_app.callback()(images.images)
app.add_typer(images_app, name="images")

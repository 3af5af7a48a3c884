"""The table of commands. Their modules import nothing heavy at the top, so that --help is quick."""

from typing import Annotated

import typer

from farm.cli import bisect, blame, export, host, images, importing, listing, matrix, publish, report, triage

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
) -> None:
    """Reproduce, bisect and benchmark a script across TensorFlow and CUDA releases.

    \b
    Examples:
      farm matrix
      farm run --scenario repro.py --tf 2.16,latest
      farm bisect --scenario sobel_cudnn
    """


app.command("matrix")(matrix.matrix)
app.command("run")(matrix.run)
app.command("bisect")(bisect.bisect)
app.command("blame")(blame.blame)
app.command("import")(importing.import_)
app.command("triage")(triage.triage)
app.command("report")(report.report)
app.command("publish")(publish.publish)
app.command("export")(export.export)
app.command("shell")(host.shell)
app.command("doctor")(host.doctor)
app.command("scenarios")(listing.scenarios)
app.command("versions")(listing.versions)

images_app.callback()(images.images)
images_app.command("list")(images.list_images)
images_app.command("build")(images.build)
images_app.command("dockerfile")(images.dockerfile)
images_app.command("prune")(images.prune)
app.add_typer(images_app, name="images")

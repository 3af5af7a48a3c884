"""farm images."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from farm.cli.flags import ENVIRONMENT, Json, takes
from farm.cli.output import exit_with, minute_of, print_json, print_table
from farm.config.values import named
from farm.model.units import count, format_size, parse_size

Headers = Annotated[bool, typer.Option("--headers", help="Include the package's C++ headers.")]


def images() -> None:
    """List, bake, push and prune images.

    \b
    Examples:
      farm images list
      farm images build --tf 2.14.0 --cuda auto
    """


def list_(as_json: Json = False) -> None:
    """List the images in the cache, and the baked ones in the engine.

    \b
    Example:
      farm images list
    """
    from farm.cli.asking import working
    from farm.commands import images as job

    with working() as (settings, control):
        found = job.list_images(settings, control)
    if as_json:
        print_json(asdict(found))
        return
    if found.images:
        rows = [(one.name, one.kind, format_size(one.size), minute_of(one.used)) for one in found.images]
        print_table(("image", "kind", "size", "last used (UTC)"), rows, most=1000)
    else:
        typer.echo("There are no images yet.")
    typer.echo(
        f"The cache holds {format_size(found.cache_bytes)} of at most {format_size(found.limit_bytes)},"
        f" in {settings.cache}."
    )


@takes("scenarios", *ENVIRONMENT, "base")
def build(context: typer.Context, headers: Headers = False, as_json: Json = False) -> None:
    """Bake self-contained Docker images, for docker run, save and push.

    \b
    Examples:
      farm images build
      farm images build --tf 2.14.0,2.21.0 --cuda auto
    """
    _bake(context.obj, None, headers=headers, as_json=as_json)


@takes("scenarios", *ENVIRONMENT, "base")
def push(
    context: typer.Context,
    repository: Annotated[
        str,
        typer.Argument(metavar="REPOSITORY", help="Where to put them, such as registry.example.com/team/tf."),
    ],
    headers: Headers = False,
    as_json: Json = False,
) -> None:
    """Bake images and push them to a registry, with the login that docker has.

    \b
    Example:
      farm images push registry.example.com/team/tf --tf 2.14.0 --cuda auto
    """
    _bake(context.obj, repository, headers=headers, as_json=as_json)


def _bake(flags: dict[str, Any], repository: str | None, *, headers: bool, as_json: bool) -> None:
    from farm.cli.asking import working
    from farm.commands.images import bake_images, push_images

    named = bool(flags["scenarios"])
    with working(flags | {"runtime": "docker"}) as (settings, control):
        if repository is None:
            baked = bake_images(settings, control, named=named, headers=headers)
        else:
            baked = push_images(settings, control, repository, named=named, headers=headers)
    if as_json:
        rows = [{"tag": tag, "cell": lock.cell.to_json(), "lock": lock.digest} for tag, lock in baked.items()]
        print_json({"images": rows})
    else:
        typer.echo("".join(f"{tag}\n" for tag in baked), nl=False)
    exit_with(inconclusive=not baked)


@takes("scenarios", *ENVIRONMENT, "base")
def dockerfile(context: typer.Context) -> None:
    """Print a pinned Dockerfile that makes the same image without farm.

    \b
    Example:
      farm images dockerfile --tf 2.14.0 --cuda auto > Dockerfile
    """
    from farm.cli.asking import working
    from farm.commands.images import dockerfile_for

    with working(context.obj) as (settings, control):
        text = dockerfile_for(settings, control, named=bool(context.obj["scenarios"]))
    typer.echo(text or "", nl=False)
    exit_with(inconclusive=text is None)


def prune(
    keep: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Keep this much of the most recently used.")
    ] = None,
    baked: Annotated[
        bool, typer.Option("--baked", help="Also remove farm's baked images from the engine.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Remove the layers that are not in use. Results and locks stay.

    \b
    Examples:
      farm images prune
      farm images prune --keep 10GiB --baked
    """
    from farm.cli.asking import working
    from farm.commands import images as job

    with working() as (settings, control):
        size = 0 if keep in (None, "0") else named("--keep", parse_size, keep)
        pruned = job.prune(settings, control, keep=size, baked=baked)
    if as_json:
        print_json(asdict(pruned))
    else:
        also = f", and removed {count(pruned.baked_removed, 'baked image')}" if baked else ""
        typer.echo(f"Freed {format_size(pruned.freed_bytes)}{also}.")

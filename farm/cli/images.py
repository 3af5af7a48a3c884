"""farm images."""

from typing import Annotated

import typer

from farm.cli.options import SELECTORS, Flags, Json, takes
from farm.cli.tables import table


def images() -> None:
    """List, bake and prune images.

    \b
    Examples:
      farm images list
      farm images build --tf 2.14.0 --cuda auto
    """


def list_images(as_json: Json = False) -> None:
    """List the images in the cache, and the baked ones in the engine.

    \b
    Example:
      farm images list
    """
    from farm.cli.frame import open_session, print_json
    from farm.model.units import format_size
    from farm.workflows import images as job

    with open_session({}) as session:
        listed, used, limit = job.list_images(session)
    if as_json:
        print_json(
            {"schema": 1, "images": list(map(vars, listed)), "cache_bytes": used, "limit_bytes": limit}
        )
        return
    rows = [
        (one.name, one.kind, format_size(one.size), (one.used or "")[:16].replace("T", " ")) for one in listed
    ]
    typer.echo(
        table([("image", "kind", "size", "last used (UTC)"), *rows]) if rows else "There are no images yet."
    )
    typer.echo(
        f"The cache holds {format_size(used)} of at most {format_size(limit)}, in {session.settings.cache}."
    )


@takes("scenarios", *SELECTORS, "base")
def build(
    flags: Flags,
    headers: Annotated[bool, typer.Option("--headers", help="Include TensorFlow's C++ headers.")] = False,
    as_json: Json = False,
) -> None:
    """Bake self-contained Docker images, for docker run, save and push.

    \b
    Examples:
      farm images build
      farm images build --tf 2.14.0,2.21.0 --cuda auto
    """
    from farm.cli.frame import open_session, print_json
    from farm.workflows.images import bake_images, selected_locks

    with open_session({**flags, "runtime": "docker"}) as session:
        baked = bake_images(session, selected_locks(session, named="scenarios" in flags), headers=headers)
    if as_json:
        rows = [{"tag": one.tag, "cell": one.lock.cell.to_json(), "lock": one.lock.digest} for one in baked]
        print_json({"schema": 1, "images": rows})
    else:
        typer.echo("".join(f"{one.tag}\n" for one in baked), nl=False)
    raise typer.Exit(0 if baked else 3)


@takes("scenarios", *SELECTORS, "base")
def dockerfile(flags: Flags) -> None:
    """Print a pinned Dockerfile that makes the same image without farm.

    \b
    Example:
      farm images dockerfile --tf 2.14.0 --cuda auto > Dockerfile
    """
    from farm.cli.frame import open_session
    from farm.images.dockerfile import dockerfile_of
    from farm.model.errors import InputError
    from farm.workflows.images import selected_locks

    with open_session(flags) as session:
        locks = selected_locks(session, named="scenarios" in flags)
    if len(locks) > 1:
        raise InputError(
            f"a Dockerfile is for one cell, and the selectors name {len(locks)}: add --tf 2.14.0, say"
        )
    if not locks:
        raise typer.Exit(3)
    typer.echo(dockerfile_of(locks[0], session.settings.base), nl=False)


def prune(
    keep: Annotated[
        str | None, typer.Option("--keep", metavar="SIZE", help="Keep this much of the most recently used.")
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
    from farm.cli.frame import open_session, print_json
    from farm.config.values import named
    from farm.model.units import count, format_size, parse_size
    from farm.workflows import images as job

    with open_session({}) as session:
        size = 0 if keep in (None, "0") else named("--keep", parse_size, keep)
        freed, removed = job.prune(session, keep=size, baked=baked)
    if as_json:
        print_json({"schema": 1, "freed_bytes": freed, "baked_removed": removed})
    else:
        also = f", and removed {count(removed, 'baked image')}" if baked else ""
        typer.echo(f"Freed {format_size(freed)}{also}.")

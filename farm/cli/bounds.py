"""farm bounds."""

from typing import Annotated

import typer

from farm.cli.flags import Json, Markdown, answer_flag, split_at_the_dashes, takes
from farm.cli.output import exit_with
from farm.config.options import NOT_FOR_BOUNDS, BoundsKeywords


@takes(BoundsKeywords, without=NOT_FOR_BOUNDS)
def bounds(
    context: typer.Context,
    check: Annotated[
        bool, answer_flag("--check", "Exit 1 if a declared bound is false, and 3 if that cannot be said.")
    ] = False,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Find the lowest and the highest release of each dependency on which a project's tests pass.

    It takes the project's folder, which is this one by default. It prints the lines to paste, and
    changes no file.

    \b
    Examples:
      farm bounds
      farm bounds path/to/project --check
      farm bounds --survey minors -- tests/unit
    """
    from farm.cli.asking import ask
    from farm.commands.bounds import flags_of_bounds, run_bounds

    folders, for_pytest = split_at_the_dashes(context.obj["pytest_args"] or ())
    flags = flags_of_bounds(context.obj | {"pytest_args": for_pytest or None}, folders)
    found = ask(run_bounds, flags, as_json, as_markdown)
    exit_with(
        check_failed=check and bool(found.false),
        inconclusive=found.is_inconclusive or (check and bool(found.gaps)),
    )

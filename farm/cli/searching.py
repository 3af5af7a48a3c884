"""What farm bisect and farm blame share."""

from collections.abc import Callable
from typing import Annotated

import typer

from farm.cli.options import RUNNING, SELECTORS, takes
from farm.model.errors import InputError

AxisName = Annotated[
    str | None,
    typer.Option(
        "--axis", metavar="AXIS", help="tensorflow (the default), cuda, cudnn, python, date or any package."
    ),
]
Markdown = Annotated[
    bool, typer.Option("--markdown", help="Print the answer as Markdown, to paste into an issue.")
]

searching: Callable[[Callable[..., None]], Callable[..., None]] = takes(
    "scenarios", *SELECTORS, "match", *RUNNING
)


def check_format(*, as_json: bool, as_markdown: bool) -> None:
    if as_json and as_markdown:
        raise InputError("--json and --markdown both print to stdout", "give only one of them")

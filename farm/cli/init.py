"""farm init."""

import typer

from farm.cli.options import Flags, takes
from farm.report.text import one_line


@takes("package")
def init(flags: Flags) -> None:
    """Set up the project in this folder, to be tested against upgrades.

    It writes farm.toml, and a GitHub workflow that tests upcoming releases each night. It finds the
    package in the project's requirements, unless you name one. No existing file is changed.

    \b
    Examples:
      farm init
      farm init --package numpy
    """
    from farm.cli.common import working
    from farm.commands.init import set_up

    with working(flags) as (settings, control):
        lines = set_up(settings, control)
    typer.echo("\n".join(map(one_line, lines)))

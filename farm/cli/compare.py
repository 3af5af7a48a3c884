"""farm compare."""

from typing import Annotated

import typer

from farm.cli.options import (
    DATA,
    PROJECT,
    RUNNING,
    SELECTORS,
    Atol,
    Code,
    Flags,
    Json,
    Markdown,
    Rtol,
    check_format,
    takes,
)
from farm.cli.output import exit_with, print_json, shown_path


@takes("scenarios", *SELECTORS, "here", *DATA, *RUNNING, *PROJECT, "keep", "yes")
def compare(
    flags: Flags,
    code: Code = None,
    rtol: Rtol = None,
    atol: Atol = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 if the values differ or are unstable, or a run fails.")
    ] = False,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Show which versions give which values.

    The values are what the script prints and logs, and the files that it writes. The script needs
    no edit. Each version runs at least twice, to tell a change from randomness.

    \b
    Examples:
      farm compare train.py --tf 2.15,2.16,latest
      farm compare train.py --tf 2.13.. --seed 0 --rtol 1e-3 --check
      farm compare train.py --tf latest --with numpy=1.26,2.4
    """
    from farm.cli.common import working_on
    from farm.commands.compare import run_compare
    from farm.report.site import scenario_page, update_site
    from farm.report.stored import public_markdown
    from farm.report.values import comparison_text
    from farm.search.measure import Measure

    check_format(as_json, as_markdown)
    measure = Measure(rtol=rtol, atol=atol)
    with working_on(flags, code, None, may_refuse=not (as_json or check)) as (
        [scenario],
        settings,
        store,
        control,
    ):
        history = run_compare(scenario, measure, settings, store, control)
        site, stored_name = update_site(store, settings, control.progress), store.name_of(scenario)
        comment = public_markdown(history, scenario, store, settings.private_addresses) if as_markdown else ""
    if as_json:
        print_json(history.to_json())
    elif as_markdown:
        typer.echo(comment, nl=False)
    else:
        typer.echo(comparison_text(history))
        if site:
            typer.echo(f"Chart and outputs: {shown_path(scenario_page(site.parent, stored_name))}")
    is_bad = history.conclusion in ("differs", "unstable") or bool(history.having("fails"))
    exit_with(check_failed=check and is_bad, inconclusive=history.conclusion in ("inconclusive", "unstable"))

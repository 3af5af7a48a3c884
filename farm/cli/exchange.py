"""farm exchange."""

from typing import Annotated

import typer

from farm.cli.options import DATA, RUNNING, SELECTORS, Atol, Flags, Json, Markdown, Rtol, check_format, takes
from farm.cli.output import exit_with, paint, print_json, shown_path, table


@takes("scenarios", *SELECTORS, *DATA, *RUNNING, "keep", "yes")
def exchange(
    flags: Flags,
    reader: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|PATH", help="The script that reads. Default: the scenario, with FARM_ROLE=read."
        ),
    ] = None,
    rtol: Rtol = None,
    atol: Atol = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 if a reader fails or gets other values.")
    ] = False,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Show which releases can read what other releases wrote, such as a saved model.

    The scenario runs on each release and writes files into its working folder. The reader then runs on
    each release, once with the files of each writer. What it prints and writes is compared.

    \b
    Examples:
      farm exchange --scenario saved_h5 --tf 2.13,2.15,latest
      farm exchange train.py --reader predict.py --tf 2.15,latest
    """
    from farm.cli.common import working_on
    from farm.commands.exchange import run_exchange
    from farm.report import exchange as words
    from farm.report.gaps import gap_lines
    from farm.report.site import scenario_page, update_site
    from farm.report.stored import public_markdown
    from farm.report.text import one_line
    from farm.search.measure import Measure

    check_format(as_json, as_markdown)
    tolerance = Measure(rtol=rtol, atol=atol).tolerance
    with working_on(flags, None, None) as ([scenario], settings, store, control):
        found = run_exchange(scenario, reader, tolerance, settings, store, control)
        site = update_site(store, settings, control.progress)
        comment = public_markdown(found, scenario, store, settings.private_addresses) if as_markdown else ""
    if as_json:
        print_json(found.to_json())
    elif as_markdown:
        typer.echo(comment, nl=False)
    else:
        rows = [
            [
                one_line(name),
                *(paint(words.mark_of(each), words.LOOKS[each.state]) for each in found.row(name)),
            ]
            for name in found.versions
        ]
        lines = [f"{pairs}: {reason}" for pairs, reason in words.exchange_reasons(found)]
        lines += [f"Note: {note}" for note in found.notes]
        lines += [f"Grid and logs: {shown_path(scenario_page(site.parent, scenario.name))}"] if site else []
        opening = [f"{found.scenario}: {words.exchange_headline(found)}", *gap_lines(found.gaps)]
        typer.echo("\n".join(map(one_line, opening)) + "\n")
        typer.echo(
            "\n".join(
                [table([[words.CORNER, *map(one_line, found.versions)], *rows]), "", *map(one_line, lines)]
            )
        )
    exit_with(
        check_failed=check and found.conclusion == "incompatible",
        inconclusive=found.conclusion == "inconclusive",
    )

"""The commands that compare values: compare and exchange."""

from typing import Annotated

import typer

from farm.cli.flags import Json, Markdown, answer_flag, takes
from farm.cli.output import exit_with
from farm.config.options import CompareKeywords, ExchangeKeywords


@takes("scenarios", CompareKeywords, without=("match",))
def compare(
    context: typer.Context,
    check: Annotated[
        bool, answer_flag("--check", "Exit 1 if the values differ or are unstable, or a run fails.")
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
    from farm.cli.asking import ask
    from farm.commands.compare import run_compare

    history = ask(run_compare, context.obj, as_json, as_markdown, link="Chart and outputs")
    is_bad = history.conclusion in ("differs", "unstable") or bool(history.having("fails"))
    exit_with(check_failed=check and is_bad, inconclusive=history.conclusion in ("inconclusive", "unstable"))


@takes("scenarios", ExchangeKeywords, without=("match", "here"))
def exchange(
    context: typer.Context,
    check: Annotated[bool, answer_flag("--check", "Exit 1 if a reader fails or gets other values.")] = False,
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
    from farm.cli.asking import ask
    from farm.commands.exchange import run_exchange

    found = ask(run_exchange, context.obj, as_json, as_markdown, link="Grid and logs")
    is_bad = found.conclusion == "incompatible"
    exit_with(check_failed=check and is_bad, inconclusive=found.conclusion == "inconclusive")

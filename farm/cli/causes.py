"""The commands that look below a release: blame, explain and shrink."""

import typer

from farm.cli.flags import Json, Markdown, takes
from farm.cli.output import exit_with, print_json, print_lines
from farm.config.options import BlameKeywords, ExplainKeywords, ShrinkKeywords
from farm.model.errors import Interrupted
from farm.model.units import count
from farm.report.text import terminal


@takes("scenarios", BlameKeywords)
def blame(context: typer.Context, as_json: Json = False, as_markdown: Markdown = False) -> None:
    """Find the package that makes the difference between two versions, or two saved environments.

    It swaps the packages that differ until it finds the cause. It checks that the script passes with
    the good version of that package, and then searches the package's releases.
    With --since, or in a project's folder with no flags, it names each release that has broken the tests.

    \b
    Examples:
      farm blame --project . --since 2022-08-01
      farm blame repro.py --good 2.20.0 --bad 2.21.0
      farm blame repro.py --good-env last-month.txt --bad-env today.txt
      farm blame -c "import tensorflow" --tf 2.8.0 --axis date --good 2022-02-03 --bad today
    """
    from farm.cli.asking import ask
    from farm.commands.blame import run_blame

    found = ask(run_blame, context.obj, as_json, as_markdown)
    exit_with(inconclusive=found.conclusion == "inconclusive")


@takes("scenarios", ExplainKeywords)
def explain(context: typer.Context, as_json: Json = False, as_markdown: Markdown = False) -> None:
    """Find the function that makes the difference between two versions.

    It gives the bad version the good one's Python code, piece by piece, until the symptom goes away.
    Then it checks the other way too, and shows the diff. With --repo, it also names the commit.

    \b
    Examples:
      farm explain repro.py --good 2.13.0 --bad 2.12.0
      farm explain repro.py --package keras --good 3.4.1 --bad 3.5.0 --repo ~/src/keras
    """
    from farm.cli.asking import ask
    from farm.commands.explain import run_explain

    found = ask(run_explain, context.obj, as_json, as_markdown)
    exit_with(inconclusive=found.conclusion == "inconclusive")


@takes("scenarios", ShrinkKeywords, without=("keep",))
def shrink(context: typer.Context, as_json: Json = False) -> None:
    """Find the smallest script that has the same symptom.

    It works on one version: the one selected, else the one reported, else the newest. FILE always holds
    the best script so far, so Ctrl-C loses nothing. The trial runs are not stored.

    \b
    Examples:
      farm shrink train.py --tf 2.12.0 --out small.py
      farm shrink train.py --tf 2.12.0 --good 2.13.0 --out small.py
    """
    from farm.cli.asking import showing_progress
    from farm.commands.shrink import run_shrink
    from farm.session import open_session

    try:
        with showing_progress() as progress, open_session(context.obj, progress) as session:
            done = session.ask(run_shrink)
    except KeyboardInterrupt:
        out = context.obj["out"]
        kept = f"The smallest script so far is in {out}." if out.exists() else "Nothing was written."
        raise Interrupted(kept) from None
    if as_json:
        print_json(done.to_json())
        return
    passes = f", and passes on {done.good.label}" if done.good else ""
    size = f"{count(done.lines_after, 'line')} of {done.lines_before}"
    lines = [
        f"Wrote {done.out}: {size}, in {count(done.executed, 'run')}.",
        f"On {done.cell.label} it still shows {done.symptom.rstrip('.')}{passes}.",
        *(gap.text for gap in done.gaps),
        *(f"Note: {note}" for note in done.notes),
    ]
    typer.echo(terminal(done.code))
    print_lines(*lines)

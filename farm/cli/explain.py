"""The commands that look below a release: explain and shrink."""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli import completion
from farm.cli.options import Atol, Code, Flags, Json, Markdown, Repo, Rtol, check_format, takes
from farm.cli.output import exit_with, print_json
from farm.cli.running import (
    SCRIPT_FLAGS,
    SEARCH_FLAGS,
    AxisName,
    Bad,
    BudgetFlag,
    Good,
    HigherIsBetter,
    MetricFlag,
    Threshold,
    ValuesFlag,
)
from farm.model.errors import Interrupted


@takes(*SEARCH_FLAGS)
def explain(
    flags: Flags,
    good: Good,
    bad: Bad,
    code: Code = None,
    repo: Repo = None,
    axis: AxisName = None,
    values: ValuesFlag = False,
    rtol: Rtol = None,
    atol: Atol = None,
    metric: MetricFlag = None,
    threshold: Threshold = None,
    higher_is_better: HigherIsBetter = False,
    budget: BudgetFlag = None,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Find the function that makes the difference between two versions.

    It gives the bad version the good one's Python code, piece by piece, until the symptom goes away.
    Then it checks the other way too, and shows the diff. With --repo, it also names the commit.

    \b
    Examples:
      farm explain repro.py --good 2.13.0 --bad 2.12.0
      farm explain repro.py --package keras --good 3.4.1 --bad 3.5.0 --repo ~/src/keras
    """
    from farm.cli.common import working_on
    from farm.explain.workflow import run_explain
    from farm.report.explanation import explanation_answer
    from farm.report.site import update_site
    from farm.report.stored import public_markdown
    from farm.search.measure import Measure

    check_format(as_json, as_markdown)
    measure = Measure(metric, threshold, higher_is_better, budget, values, rtol, atol)
    with working_on(flags, code, metric) as ([scenario], settings, store, control):
        found = run_explain(
            scenario, settings, store, control, good=good, bad=bad, axis=axis, measure=measure, repo=repo
        )
        update_site(store, settings, control.progress)
        comment = public_markdown(found, scenario, store, settings.private_addresses) if as_markdown else ""
    if as_json:
        print_json(found.to_json())
    else:
        typer.echo(comment.rstrip() or explanation_answer(found))
    exit_with(inconclusive=found.conclusion == "inconclusive")


@takes(*SCRIPT_FLAGS)
def shrink(
    flags: Flags,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The script to write.")],
    code: Code = None,
    good: Annotated[
        str | None,
        typer.Option(
            metavar="V",
            help="A version on which it must still pass. Default: farm finds one.",
            autocompletion=completion.releases,
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite FILE.")] = False,
    as_json: Json = False,
) -> None:
    """Find the smallest script that has the same symptom.

    It works on one version: the one selected, else the one reported, else the newest. FILE always holds
    the best script so far, so Ctrl-C loses nothing. The trial runs are not stored.

    \b
    Examples:
      farm shrink train.py --tf 2.12.0 --out small.py
      farm shrink train.py --tf 2.12.0 --good 2.13.0 --out small.py
    """
    from farm.cli.common import working_on
    from farm.commands.shrink import run_shrink
    from farm.model.units import count
    from farm.report.text import one_line, terminal

    try:
        with working_on(flags, code, None, may_refuse=not as_json) as ([scenario], settings, store, control):
            done = run_shrink(scenario, settings, store, control, out, good=good, force=force)
    except KeyboardInterrupt:
        raise Interrupted(
            f"The smallest script so far is in {out}." if out.exists() else "Nothing was written."
        ) from None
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
    typer.echo("\n".join([terminal(done.code), *map(one_line, lines)]))

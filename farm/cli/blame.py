"""farm blame."""

from typing import Annotated

import typer

from farm.cli import searching as shared
from farm.cli.options import Code, Flags, Json
from farm.cli.timing import BudgetFlag, HigherIsBetter, MetricFlag, Threshold


@shared.searching
def blame(
    flags: Flags,
    good: Annotated[
        str, typer.Option("--good", metavar="V", help="A version that passes. It may be the newer.")
    ],
    bad: Annotated[str, typer.Option("--bad", metavar="V", help="A version that shows the symptom.")],
    code: Code = None,
    axis: shared.AxisName = None,
    metric: MetricFlag = None,
    threshold: Threshold = None,
    higher_is_better: HigherIsBetter = False,
    budget: BudgetFlag = None,
    as_json: Json = False,
    as_markdown: shared.Markdown = False,
) -> None:
    """Find the package that makes the difference between two versions.

    It swaps what differs between them, verifies the result by reverting it, and then searches the
    culprit's own releases.

    \b
    Examples:
      farm blame --scenario repro.py --good 2.20.0 --bad 2.21.0
      farm blame -c "import tensorflow" --tf 2.8.0 --axis date --good 2022-02-03 --bad today
    """
    from farm.cli.frame import one_to_run, open_session, print_json
    from farm.render.answer import blame_answer
    from farm.render.comment import blame_markdown
    from farm.workflows.blame import run_blame
    from farm.workflows.steps.measure import Measure

    shared.check_format(as_json=as_json, as_markdown=as_markdown)
    measure = Measure(metric, threshold, higher_is_better, budget)
    with open_session(flags) as session:
        scenario, watch = one_to_run(session, flags, code, metric), shared.live_strip(session)
        found = run_blame(session, scenario, good, bad, axis=axis, measure=measure, watch=watch)
    if as_json:
        print_json(found.to_json())
    else:
        typer.echo(blame_markdown(found).rstrip() if as_markdown else blame_answer(found))
    raise typer.Exit(3 if found.conclusion == "inconclusive" else 0)

"""farm blame."""

from typing import Annotated

import typer

from farm.cli import searching as shared
from farm.cli.exit_codes import exit_with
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

    It swaps the packages that differ until it finds the cause. It checks that the script passes with
    the good version of that package, and then searches the package's releases.

    \b
    Examples:
      farm blame --scenario repro.py --good 2.20.0 --bad 2.21.0
      farm blame -c "import tensorflow" --tf 2.8.0 --axis date --good 2022-02-03 --bad today
    """
    from farm.cli.common import print_json, working
    from farm.cli.strip import live_strip
    from farm.render.answer import blame_answer
    from farm.render.comment import blame_markdown
    from farm.site.update import update_site
    from farm.workflows.blame import run_blame
    from farm.workflows.steps.method import Measure
    from farm.workflows.steps.selection import one_scenario, open_store_for

    shared.check_format(as_json=as_json, as_markdown=as_markdown)
    measure = Measure(metric, threshold, higher_is_better, budget)
    with working(flags) as (settings, control):
        chosen = one_scenario(settings, code, flags.get("scenarios", ()))
        with open_store_for([chosen], settings, control.progress, metric) as (store, [scenario]):
            found = run_blame(
                scenario,
                settings,
                store,
                control,
                good=good,
                bad=bad,
                axis=axis,
                measure=measure,
                watch=live_strip(control.progress),
            )
            update_site(store, settings, control.progress)
    if as_json:
        print_json(found.to_json())
    else:
        typer.echo(blame_markdown(found).rstrip() if as_markdown else blame_answer(found))
    exit_with(inconclusive=found.conclusion == "inconclusive")

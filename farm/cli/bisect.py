"""farm bisect."""

from typing import Annotated

import typer

from farm.cli import searching as shared
from farm.cli.exit_codes import exit_after_bisect
from farm.cli.options import Check, Code, Flags, Json
from farm.cli.timing import BudgetFlag, HigherIsBetter, MetricFlag, Threshold


@shared.searching
def bisect(
    flags: Flags,
    code: Code = None,
    axis: shared.AxisName = None,
    survey: Annotated[
        str | None, typer.Option("--survey", metavar="minors|all", help="Test every minor, or every release.")
    ] = None,
    nightlies: Annotated[
        bool, typer.Option("--nightlies", help="Also search the nightly builds, to find the day.")
    ] = False,
    blame: Annotated[bool, typer.Option("--blame", help="Find the package that causes each change.")] = False,
    metric: MetricFlag = None,
    threshold: Threshold = None,
    higher_is_better: HigherIsBetter = False,
    budget: BudgetFlag = None,
    check: Check = False,
    as_json: Json = False,
    as_markdown: shared.Markdown = False,
) -> None:
    """Find the releases that introduced a symptom, and those that fixed it.

    The selector of the axis, such as --tf, sets the range to search. If neither --match nor the header
    names a symptom, farm uses the failure at the reported version, or else the newest failure.

    \b
    Examples:
      farm bisect --scenario cudnn_factory
      farm bisect --scenario repro.py --tf 2.13.. --blame --markdown
      farm bisect --scenario repro.py --axis numpy --tf 2.20.0
      farm bisect -c "import tensorflow" --axis date --tf 2.8.0
    """
    from farm.cli.common import print_json, shown_path, working
    from farm.cli.strip import live_strip
    from farm.render.answer import answer
    from farm.render.comment import markdown
    from farm.site import scenario_page
    from farm.site.update import update_site
    from farm.workflows.bisect import BisectOptions, run_bisect
    from farm.workflows.steps.method import Measure
    from farm.workflows.steps.selection import one_scenario, open_store_for

    shared.check_format(as_json=as_json, as_markdown=as_markdown)
    options = BisectOptions(
        axis, survey, nightlies, blame, Measure(metric, threshold, higher_is_better, budget)
    )
    with working(flags) as (settings, control):
        chosen = one_scenario(settings, code, flags.get("scenarios", ()))
        with open_store_for([chosen], settings, control.progress, metric) as (store, [scenario]):
            finding = run_bisect(scenario, options, settings, store, control, live_strip(control.progress))
            site, stored_name = update_site(store, settings, control.progress), store.name_of(scenario)
    if as_json:
        print_json(finding.to_json())
    elif as_markdown:
        typer.echo(markdown(finding, scenario), nl=False)
    else:
        typer.echo(answer(finding))
        if site:
            typer.echo(f"Chart and logs: {shown_path(scenario_page(site.parent, stored_name))}")
    exit_after_bisect(finding, check=check)

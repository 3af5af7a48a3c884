"""farm bisect."""

from typing import Annotated

import typer

from farm.cli import searching as shared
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
        bool, typer.Option("--nightlies", help="Narrow to a day where nightlies exist.")
    ] = False,
    blame: Annotated[bool, typer.Option("--blame", help="Find the package behind each transition.")] = False,
    metric: MetricFlag = None,
    threshold: Threshold = None,
    higher_is_better: HigherIsBetter = False,
    budget: BudgetFlag = None,
    check: Check = False,
    as_json: Json = False,
    as_markdown: shared.Markdown = False,
) -> None:
    """Find the releases that brought a symptom, and those that fixed it.

    The selector of the axis is the range searched. With no --match and no symptom in the header, the
    symptom is the failure at the reported version, else the newest failure.

    \b
    Examples:
      farm bisect --scenario cudnn_factory
      farm bisect --scenario repro.py --tf 2.13.. --blame --markdown
      farm bisect --scenario repro.py --axis numpy --tf 2.20.0
      farm bisect -c "import tensorflow" --axis date --tf 2.8.0
    """
    from farm.cli.frame import one_to_run, open_session, print_json, shown_path
    from farm.render.answer import answer
    from farm.render.comment import markdown
    from farm.site import scenario_page
    from farm.workflows.bisect import run_bisect
    from farm.workflows.steps.measure import Measure

    shared.check_format(as_json=as_json, as_markdown=as_markdown)
    measure = Measure(metric, threshold, higher_is_better, budget)
    with open_session(flags) as session:
        scenario, watch = one_to_run(session, flags, code, metric), shared.live_strip(session)
        finding = run_bisect(
            session,
            scenario,
            axis=axis,
            survey=survey,
            nightlies=nightlies,
            blame=blame,
            measure=measure,
            watch=watch,
        )
        page = session.page and scenario_page(session.site, session.store.name_of(scenario))
    if as_json:
        print_json(finding.to_json())
    elif as_markdown:
        typer.echo(markdown(finding, scenario), nl=False)
    else:
        typer.echo(answer(finding))
        if page:
            typer.echo(f"Chart and logs: {shown_path(page)}")
    failed = not finding.metric and any(point.verdict in ("fail", "other") for point in finding.points)
    if check and (failed or any(step.change == "slower" for step in finding.transitions)):
        raise typer.Exit(1)
    raise typer.Exit(3 if finding.conclusion == "inconclusive" else 0)

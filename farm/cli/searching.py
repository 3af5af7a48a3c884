"""farm bisect and farm blame."""

from typing import Annotated

import typer

from farm.cli.options import (
    RUNNING,
    SELECTORS,
    BudgetFlag,
    Check,
    Code,
    Flags,
    HigherIsBetter,
    Json,
    MetricFlag,
    Threshold,
    takes,
)
from farm.cli.output import exit_with, print_json, shown_path
from farm.model.errors import InputError

AxisName = Annotated[
    str | None,
    typer.Option(
        "--axis", metavar="AXIS", help="tensorflow (the default), cuda, cudnn, python, date or any package."
    ),
]
Markdown = Annotated[
    bool, typer.Option("--markdown", help="Print the answer as Markdown, to paste into an issue.")
]
_FLAGS = ("scenarios", *SELECTORS, "match", *RUNNING)


def _check_format(*, as_json: bool, as_markdown: bool) -> None:
    if as_json and as_markdown:
        raise InputError("--json and --markdown both print to stdout", "give only one of them")


@takes(*_FLAGS)
def bisect(
    flags: Flags,
    code: Code = None,
    axis: AxisName = None,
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
    as_markdown: Markdown = False,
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
    from farm.cli.common import working_on
    from farm.cli.strip import live_strip
    from farm.render.answer import answer
    from farm.render.comment import markdown
    from farm.site import scenario_page
    from farm.site.update import update_site
    from farm.workflows.bisect import BisectOptions, run_bisect
    from farm.workflows.steps.method import Measure

    _check_format(as_json=as_json, as_markdown=as_markdown)
    options = BisectOptions(
        axis, survey, nightlies, blame, Measure(metric, threshold, higher_is_better, budget)
    )
    with working_on(flags, code, metric) as ([scenario], settings, store, control):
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
    failed = not finding.metric and any(point.verdict in ("fail", "other") for point in finding.points)
    slower = any(step.change == "slower" for step in finding.transitions)
    exit_with(check_failed=check and (failed or slower), inconclusive=finding.conclusion == "inconclusive")


@takes(*_FLAGS)
def blame(
    flags: Flags,
    good: Annotated[
        str, typer.Option("--good", metavar="V", help="A version that passes. It may be the newer.")
    ],
    bad: Annotated[str, typer.Option("--bad", metavar="V", help="A version that shows the symptom.")],
    code: Code = None,
    axis: AxisName = None,
    metric: MetricFlag = None,
    threshold: Threshold = None,
    higher_is_better: HigherIsBetter = False,
    budget: BudgetFlag = None,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Find the package that makes the difference between two versions.

    It swaps the packages that differ until it finds the cause. It checks that the script passes with
    the good version of that package, and then searches the package's releases.

    \b
    Examples:
      farm blame --scenario repro.py --good 2.20.0 --bad 2.21.0
      farm blame -c "import tensorflow" --tf 2.8.0 --axis date --good 2022-02-03 --bad today
    """
    from farm.cli.common import working_on
    from farm.cli.strip import live_strip
    from farm.render.answer import blame_answer
    from farm.render.comment import blame_markdown
    from farm.site.update import update_site
    from farm.workflows.blame import run_blame
    from farm.workflows.steps.method import Measure

    _check_format(as_json=as_json, as_markdown=as_markdown)
    measure = Measure(metric, threshold, higher_is_better, budget)
    with working_on(flags, code, metric) as ([scenario], settings, store, control):
        watch = live_strip(control.progress)
        found = run_blame(
            scenario, settings, store, control, good=good, bad=bad, axis=axis, measure=measure, watch=watch
        )
        update_site(store, settings, control.progress)
    if as_json:
        print_json(found.to_json())
    else:
        typer.echo(blame_markdown(found).rstrip() if as_markdown else blame_answer(found))
    exit_with(inconclusive=found.conclusion == "inconclusive")

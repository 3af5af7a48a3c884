"""farm bisect."""

import typer

from farm.cli.flags import CheckFlag, Json, Markdown, takes
from farm.cli.output import exit_with
from farm.config.options import BisectKeywords


@takes("scenarios", BisectKeywords)
def bisect(
    context: typer.Context, check: CheckFlag = False, as_json: Json = False, as_markdown: Markdown = False
) -> None:
    """Find the releases that introduced a symptom, and those that fixed it.

    The selector of the axis, such as --tf, sets the range to search. If neither --match nor the header
    names a symptom, farm uses the failure at the reported version, or else the newest failure.
    In a project's folder, it searches that project's tests. With no package, it finds which one broke them.

    \b
    Examples:
      farm bisect repro.py
      farm bisect repro.py --package numpy
      farm bisect --scenario cudnn_factory
      farm bisect repro.py --tf 2.13.. --blame --markdown
      farm bisect repro.py --values --rtol 1e-7
      farm bisect repro.py --explain
      farm bisect --project . --package numpy --blame
      farm bisect repro.py --package keras --repo ~/src/keras --commits v3.4.1..v3.5.0
      farm bisect repro.py --axis numpy --tf 2.20.0
      farm bisect -c "import tensorflow" --axis date --tf 2.8.0
    """
    from farm.cli.asking import ask
    from farm.commands.bisect import run_bisect
    from farm.model.finding import Blame

    finding = ask(run_bisect, context.obj, as_json, as_markdown, link="Chart and logs")
    if isinstance(finding, Blame):
        fails = bool(finding.since and finding.since.failing_today)
        exit_with(check_failed=check and fails, inconclusive=finding.conclusion == "inconclusive")
    failed = not finding.metric and any(point.verdict in ("fail", "other") for point in finding.points)
    is_bad = failed or any(step.change in ("slower", "changed") for step in finding.transitions)
    exit_with(check_failed=check and is_bad, inconclusive=finding.conclusion == "inconclusive")

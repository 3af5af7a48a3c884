"""The flags of timing, and the text of `matrix --baseline`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.tables import paint, table

if TYPE_CHECKING:
    from farm.workflows.baseline import Check

MetricFlag = Annotated[
    str | None,
    typer.Option(
        "--metric",
        metavar="M",
        help="wall, cpu, peak_rss, import, rest, a benchmark function, or a regex with one group.",
    ),
]
HigherIsBetter = Annotated[bool, typer.Option("--higher-is-better", help="The metric is a rate or a score.")]
Threshold = Annotated[
    str | None,
    typer.Option("--threshold", metavar="PERCENT", help="The least change that counts. Default: 10%."),
]
BudgetFlag = Annotated[
    str | None,
    typer.Option(
        "--budget",
        metavar="TIME",
        help="Time for timed runs. Default: 200s, and more until there is an answer.",
    ),
]
Baseline = Annotated[
    str | None,
    typer.Option(
        "--baseline",
        metavar="VERSION",
        help="Time each cell against this version. --check then fails if slower.",
    ),
]

_COLOURS = {"slower": "fail", "faster": "pass", "same": "pass", "inconclusive": "other"}


def precision(threshold: str | None, budget: str | None) -> tuple[float, float | None]:
    from farm.config.values import named
    from farm.model.units import parse_duration
    from farm.oracles.timing import DEFAULT_THRESHOLD, parse_threshold

    return (
        DEFAULT_THRESHOLD if threshold is None else parse_threshold(threshold),
        None if budget is None else named("--budget", parse_duration, budget),
    )


def baseline_text(checks: Sequence["Check"]) -> str:
    from farm.render.text import one_line

    rows = [
        [
            *map(one_line, (check.scenario, check.metric, check.cell.label)),
            paint(check.standing, _COLOURS.get(check.standing, check.standing)),
            one_line(check.reason),
        ]
        for check in checks
    ]
    return table([["scenario", "metric", "cell", f"against {checks[0].baseline.version}", ""], *rows])

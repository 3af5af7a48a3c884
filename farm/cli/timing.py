"""The flags of timing."""

from typing import Annotated

import typer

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
    typer.Option("--threshold", metavar="PERCENT", help="The smallest change that counts. Default: 10%."),
]
BudgetFlag = Annotated[
    str | None,
    typer.Option(
        "--budget",
        metavar="TIME",
        help="Time for timed runs. Default: 200s, and more until there is an answer.",
    ),
]
BaselineFlag = Annotated[
    str | None,
    typer.Option(
        "--baseline",
        metavar="VERSION",
        help="Time each environment against this version. --check then fails if slower.",
    ),
]

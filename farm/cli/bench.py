"""farm bench."""

from typing import Annotated

import typer

from farm.cli.flags import Json, Markdown, answer_flag, takes
from farm.cli.output import exit_with
from farm.config.options import BenchKeywords


@takes("scenarios", BenchKeywords, without=("match", "test", "command", "keep"))
def bench(
    context: typer.Context,
    check: Annotated[
        bool, answer_flag("--check", "Exit 1 if a benchmark gets slower, or begins to fail.")
    ] = False,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Find every change in a file or a folder of benchmarks, written for asv or pytest-benchmark.

    Each selected version is timed. With no selector, these are the matrix of farm.toml, or else the
    four newest minor releases.

    \b
    Examples:
      farm bench benchmarks --package numpy
      farm bench benchmarks --package pandas --versions 2.0.3,2.2.3 --bench GroupBy
      farm bench tf_bench --tf 2.15.1,2.17.0 --blame --explain
      farm bench tests/perf --package numpy --versions 1.26.4,latest --check --markdown
    """
    from farm.cli.asking import ask
    from farm.commands.bench import run_bench

    report = ask(run_bench, context.obj, as_json, as_markdown, link="Charts and logs")
    is_unchecked = check and (bool(report.gaps) or report.conclusion == "measured")
    exit_with(
        check_failed=check and bool(report.regressions),
        inconclusive=report.conclusion == "inconclusive" or is_unchecked,
    )

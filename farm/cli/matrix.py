"""farm matrix and farm run."""

from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from farm.workflows.baseline import Baseline

BaselineFlag = Annotated[
    str | None,
    typer.Option(
        "--baseline",
        metavar="VERSION",
        help="Time each environment against this version. --check then fails if slower.",
    ),
]
_FLAGS = ("scenarios", *SELECTORS, "match", "here", *RUNNING, "yes")


@takes(*_FLAGS)
def matrix(
    flags: Flags,
    code: Code = None,
    check: Check = False,
    as_json: Json = False,
    baseline: BaselineFlag = None,
    metric: MetricFlag = None,
    higher_is_better: HigherIsBetter = False,
    threshold: Threshold = None,
    budget: BudgetFlag = None,
) -> None:
    """Run scenarios on every combination of the selectors.

    What is not given comes from farm.toml. Finished runs are reused.

    \b
    Examples:
      farm matrix
      farm matrix --scenario cudnn_factory --tf 2.13..2.17
      farm matrix --scenario repro.py --tf latest --with numpy=1.26,2.4 --check
      farm matrix --scenario keras_predict --tf latest --baseline 2.17.0 --check
    """
    from farm.workflows.baseline import Baseline
    from farm.workflows.steps.method import Measure

    if baseline is None and (metric or higher_is_better or threshold or budget):
        raise InputError("--metric, --higher-is-better, --threshold and --budget need --baseline VERSION")
    measure = Measure(metric, threshold, higher_is_better, budget)
    against = None if baseline is None else Baseline(baseline, measure)
    _matrix(flags, code, against, check=check, as_json=as_json, single=False)


@takes(*_FLAGS)
def run(flags: Flags, code: Code = None, check: Check = False, as_json: Json = False) -> None:
    """Run one scenario, and show its output.

    \b
    Examples:
      farm run --scenario repro.py --tf 2.14.0
      farm run -c "import tensorflow" --tf 2.8.0 --as-of today
      farm run --scenario repro.py --here ~/project/.venv/bin/python
    """
    _matrix(flags, code, None, check=check, as_json=as_json, single=True)


def _matrix(
    flags: Flags, code: str | None, baseline: "Baseline | None", *, check: bool, as_json: bool, single: bool
) -> None:
    from farm.cli.common import working_on
    from farm.cli.results import baseline_text, contrast_text, matrix_text, output_text
    from farm.site.update import update_site
    from farm.workflows.matrix import run_matrix

    metric = (baseline.measure.metric or "") if baseline else None
    with working_on(flags, code, metric, single=single) as (scenarios, settings, store, control):
        done = run_matrix(scenarios, settings, store, control, baseline)
        page = update_site(store, settings, control.progress)
        control.progress.close()
        if as_json:
            print_json(done.to_json())
        else:
            if single:
                for result in done.results:
                    typer.echo(output_text(result, store.with_output(result.run).outcome) + "\n")
            grid = matrix_text(done.results, scenarios, store.with_output)
            typer.echo("\n\n".join([*map(contrast_text, done.contrasts), grid]))
            if done.baseline:
                typer.echo(f"\n{baseline_text(done.baseline)}\n")
            if page:
                typer.echo(f"Charts and logs: {shown_path(page)}")
    verdicts = {result.verdict for result in done.results}
    standings = {each.standing for each in done.baseline}
    exit_with(
        host_failed="error" in verdicts or "error" in standings,
        check_failed=check and ("fail" in verdicts or "other" in verdicts or "slower" in standings),
        inconclusive=verdicts <= {"skip"} or standings == {"skip"} or "inconclusive" in standings,
    )

"""farm matrix and farm run."""

from typing import TYPE_CHECKING

import typer

from farm.cli.options import RUNNING, SELECTORS, Check, Code, Flags, Json, takes
from farm.cli.timing import (
    Baseline,
    BudgetFlag,
    HigherIsBetter,
    MetricFlag,
    Threshold,
    baseline_text,
    precision,
)
from farm.model.errors import InputError

if TYPE_CHECKING:
    from farm.workflows.baseline import Against

_FLAGS = ("scenarios", *SELECTORS, "match", "here", *RUNNING, "yes")


@takes(*_FLAGS)
def matrix(
    flags: Flags,
    code: Code = None,
    check: Check = False,
    as_json: Json = False,
    baseline: Baseline = None,
    metric: MetricFlag = None,
    higher_is_better: HigherIsBetter = False,
    threshold: Threshold = None,
    budget: BudgetFlag = None,
) -> None:
    """Run scenarios on the product of the selectors.

    What is not given comes from farm.toml. Finished runs are reused.

    \b
    Examples:
      farm matrix
      farm matrix --scenario cudnn_factory --tf 2.13..2.17
      farm matrix --scenario repro.py --tf latest --with numpy=1.26,2.4 --check
      farm matrix --scenario keras_predict --tf latest --baseline 2.17.0 --check
    """
    from farm.workflows.baseline import Against

    if baseline is None and (metric or higher_is_better or threshold or budget):
        raise InputError(
            "--metric, --higher-is-better, --threshold and --budget need --baseline VERSION here"
        )
    against = (
        None
        if baseline is None
        else Against(baseline, metric, higher_is_better or None, *precision(threshold, budget))
    )
    _matrix(flags, code, check=check, as_json=as_json, single=False, against=against)


@takes(*_FLAGS)
def run(flags: Flags, code: Code = None, check: Check = False, as_json: Json = False) -> None:
    """Run one scenario, and show its output.

    \b
    Examples:
      farm run --scenario repro.py --tf 2.14.0
      farm run -c "import tensorflow" --tf 2.8.0 --as-of today
      farm run --scenario repro.py --here ~/project/.venv/bin/python
    """
    _matrix(flags, code, check=check, as_json=as_json, single=True)


def _matrix(
    flags: Flags,
    code: str | None,
    *,
    check: bool,
    as_json: bool,
    single: bool,
    against: "Against | None" = None,
) -> None:
    from dataclasses import replace

    from farm.cli.frame import exit_code, one_to_run, open_session, print_json, shown_path
    from farm.cli.results import contrast_text, matrix_text, output_text
    from farm.workflows.baseline import baseline_exit_code, check_baseline, plan_baseline
    from farm.workflows.matrix import run_matrix
    from farm.workflows.steps.selection import scenarios_to_run

    metric = (against.metric or "") if against else None
    with open_session(flags) as session:
        if single or code is not None:
            scenarios = [one_to_run(session, flags, code, metric)]
        else:
            scenarios = scenarios_to_run(session, metric=metric)
        plans = plan_baseline(session, scenarios, against) if against else []
        done = run_matrix(session, scenarios)
        checks = check_baseline(session, plans, against) if against else []
        session.progress.close()
        for result in done.results if single and not as_json else ():
            typer.echo(output_text(replace(result, run=session.store.with_output(result.run))) + "\n")
        text = "" if as_json else matrix_text(done.results, scenarios, session.store.with_output)
    if as_json:
        print_json(done.to_json() | ({"baseline": [each.to_json() for each in checks]} if checks else {}))
    else:
        typer.echo("\n\n".join([*map(contrast_text, done.contrasts), text]))
        if checks:
            typer.echo(f"\n{baseline_text(checks)}\n")
        if session.page:
            typer.echo(f"Charts and logs: {shown_path(session.page)}")
    status = exit_code((result.verdict for result in done.results), check=check)
    raise typer.Exit(baseline_exit_code(checks, status, check=check) if checks else status)

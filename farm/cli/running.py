"""The commands that run scenarios: matrix, run, bisect and blame."""

from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli import completion
from farm.cli.options import (
    DATA,
    PROJECT,
    RUNNING,
    SELECTORS,
    Atol,
    Code,
    Explain,
    Flags,
    Json,
    Markdown,
    Repo,
    Rtol,
    check_format,
    takes,
)
from farm.cli.output import exit_with, print_json, shown_path
from farm.model.errors import InputError

if TYPE_CHECKING:
    from farm.commands.baseline import Baseline

Check = Annotated[bool, typer.Option("--check", help="Exit 1 on any `fail` or `other`.")]
MetricFlag = Annotated[
    str | None,
    typer.Option(
        metavar="M",
        help="wall, cpu, peak_rss, import, rest, a benchmark function, or a regex with one group.",
    ),
]
HigherIsBetter = Annotated[bool, typer.Option("--higher-is-better", help="The metric is a rate or a score.")]
Threshold = Annotated[
    str | None,
    typer.Option(metavar="PERCENT", help="The smallest change that counts. Default: 10%."),
]
BudgetFlag = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Time for timed runs. Default: 200s, and more until there is an answer."
    ),
]
BaselineFlag = Annotated[
    str | None,
    typer.Option(
        metavar="VERSION",
        help="Time each environment against this version. --check then fails if slower.",
        autocompletion=completion.releases,
    ),
]
AxisName = Annotated[
    str | None,
    typer.Option(
        "--axis", metavar="AXIS", help="tensorflow (the default), cuda, cudnn, python, date or any package."
    ),
]
ValuesFlag = Annotated[
    bool,
    typer.Option("--values", help="Look for a change in what the script prints, logs or writes."),
]
_GOOD = typer.Option(
    metavar="V", help="A version that passes. It may be the newer.", autocompletion=completion.versions
)
_BAD = typer.Option(metavar="V", help="A version that shows the symptom.", autocompletion=completion.versions)
Good = Annotated[str, _GOOD]
Bad = Annotated[str, _BAD]
SCRIPT_FLAGS = ("scenarios", *SELECTORS, "match", *DATA, *RUNNING)
SEARCH_FLAGS = (*SCRIPT_FLAGS, *PROJECT, "keep")
_MATRIX_FLAGS = (*SEARCH_FLAGS, "here", "yes")


@takes(*_MATRIX_FLAGS)
def matrix(
    flags: Flags,
    code: Code = None,
    check: Check = False,
    check_new: Annotated[
        bool,
        typer.Option("--check-new", help="Exit 1 only on a failure that the previous matrix did not have."),
    ] = False,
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
      farm matrix repro.py --tf latest --with numpy=1.26,2.4 --check
      farm matrix --project . --tf 2.15,latest,nightly -- tests/unit
      farm matrix --scenario keras_predict --tf latest --baseline 2.17.0 --check
    """
    from farm.commands.baseline import Baseline
    from farm.search.measure import Measure

    if baseline is None and (metric or higher_is_better or threshold or budget):
        raise InputError("--metric, --higher-is-better, --threshold and --budget need --baseline VERSION")
    measure = Measure(metric, threshold, higher_is_better, budget)
    against = None if baseline is None else Baseline(baseline, measure)
    _matrix(flags, code, against, check=check, as_json=as_json, single=False, check_new=check_new)


@takes(*_MATRIX_FLAGS)
def run(flags: Flags, code: Code = None, check: Check = False, as_json: Json = False) -> None:
    """Run one scenario, and show its output.

    \b
    Examples:
      farm run repro.py --tf 2.14.0
      farm run repro.py --package numpy==1.26.4
      farm run -c "import tensorflow" --tf 2.8.0 --as-of today
      farm run repro.py --here ~/project/.venv/bin/python
    """
    _matrix(flags, code, None, check=check, as_json=as_json, single=True)


def _matrix(
    flags: Flags,
    code: str | None,
    baseline: "Baseline | None",
    *,
    check: bool,
    as_json: bool,
    single: bool,
    check_new: bool = False,
) -> None:
    from farm.cli.common import working_on
    from farm.cli.grids import baseline_text, contrast_text, matrix_text, news_text, output_text
    from farm.commands.matrix import run_matrix
    from farm.oracles.lost_tests import LOST_TESTS
    from farm.report.advice import opening_lines
    from farm.report.site import update_site
    from farm.store.news import new_failures

    metric = (baseline.measure.metric or "") if baseline else None
    may_refuse = not (as_json or check or check_new)
    with working_on(flags, code, metric, single=single, may_refuse=may_refuse) as (
        scenarios,
        settings,
        store,
        control,
    ):
        done = run_matrix(scenarios, settings, store, control, baseline, checks_new=check_new)
        page = update_site(store, settings, control.progress)
        news = new_failures(store) if check_new else None
        control.progress.close()
        if as_json:
            print_json(done.to_json())
        else:
            for line in opening_lines(done.gaps):
                typer.echo(line)
            if single:
                for result in done.results:
                    typer.echo(output_text(result, store.with_output(result.run).outcome) + "\n")
            grid = matrix_text(done.results, scenarios, store.with_output)
            typer.echo("\n\n".join([*map(contrast_text, done.contrasts), grid]))
            if done.baseline:
                typer.echo(f"\n{baseline_text(done.baseline)}\n")
            if check_new:
                typer.echo(news_text(news))
            if page:
                typer.echo(f"Charts and logs: {shown_path(page)}")
    verdicts = {result.verdict for result in done.results}
    # Like a failure, a test that stops running is new only once.
    gaps = [gap for gap in done.gaps if check or news is None or gap.kind != LOST_TESTS]
    standings = {each.standing for each in done.baseline}
    exit_with(
        host_failed="error" in verdicts or "error" in standings,
        check_failed=bool(news)
        or (check and ("fail" in verdicts or "other" in verdicts or "slower" in standings)),
        inconclusive=verdicts <= {"skip"}
        or standings == {"skip"}
        or "inconclusive" in standings
        or ((check or check_new) and bool(gaps)),
    )


@takes(*SEARCH_FLAGS)
def bisect(
    flags: Flags,
    code: Code = None,
    axis: AxisName = None,
    survey: Annotated[
        str | None, typer.Option(metavar="minors|all", help="Test every minor, or every release.")
    ] = None,
    nightlies: Annotated[
        bool, typer.Option("--nightlies", help="Also search the nightly builds, to find the day.")
    ] = False,
    blame: Annotated[bool, typer.Option("--blame", help="Find the package that causes each change.")] = False,
    explain: Explain = False,
    repo: Repo = None,
    commits: Annotated[
        str | None, typer.Option(metavar="A..B", help="Build and search these commits of --repo.")
    ] = None,
    values: ValuesFlag = False,
    rtol: Rtol = None,
    atol: Atol = None,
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
    from farm.bisect.bisection import BisectOptions, run_bisect
    from farm.cli.common import working_on
    from farm.report.answer import answer
    from farm.report.site import scenario_page, update_site
    from farm.report.stored import public_markdown
    from farm.search.measure import Measure

    check_format(as_json, as_markdown)
    measure = Measure(metric, threshold, higher_is_better, budget, values, rtol, atol)
    options = BisectOptions(
        axis, survey, nightlies, blame, measure, explain=explain, repo=repo, commits=commits
    )
    may_refuse = not (as_json or check)
    with working_on(flags, code, metric, may_refuse=may_refuse) as ([scenario], settings, store, control):
        finding = run_bisect(scenario, options, settings, store, control)
        site, stored_name = update_site(store, settings, control.progress), store.name_of(scenario)
        comment = public_markdown(finding, scenario, store, settings.private_addresses) if as_markdown else ""
    if as_json:
        print_json(finding.to_json())
    elif as_markdown:
        typer.echo(comment, nl=False)
    else:
        typer.echo(answer(finding))
        if site:
            typer.echo(f"Chart and logs: {shown_path(scenario_page(site.parent, stored_name))}")
    failed = not finding.metric and any(point.verdict in ("fail", "other") for point in finding.points)
    slower = any(step.change == "slower" for step in finding.transitions)
    is_bad = failed or slower or (values and bool(finding.transitions))
    exit_with(check_failed=check and is_bad, inconclusive=finding.conclusion == "inconclusive")


@takes(*SEARCH_FLAGS, "good_env", "bad_env")
def blame(
    flags: Flags,
    good: Annotated[str | None, _GOOD] = None,
    bad: Annotated[str | None, _BAD] = None,
    code: Code = None,
    axis: AxisName = None,
    values: ValuesFlag = False,
    rtol: Rtol = None,
    atol: Atol = None,
    metric: MetricFlag = None,
    threshold: Threshold = None,
    higher_is_better: HigherIsBetter = False,
    budget: BudgetFlag = None,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Find the package that makes the difference between two versions, or two saved environments.

    It swaps the packages that differ until it finds the cause. It checks that the script passes with
    the good version of that package, and then searches the package's releases.

    \b
    Examples:
      farm blame repro.py --good 2.20.0 --bad 2.21.0
      farm blame repro.py --good-env last-month.txt --bad-env today.txt
      farm blame -c "import tensorflow" --tf 2.8.0 --axis date --good 2022-02-03 --bad today
    """
    from farm.cli.common import working_on
    from farm.commands.blame import run_blame
    from farm.report.blame import blame_answer
    from farm.report.site import update_site
    from farm.report.stored import public_markdown
    from farm.search.measure import Measure

    check_format(as_json, as_markdown)
    measure = Measure(metric, threshold, higher_is_better, budget, values, rtol, atol)
    with working_on(flags, code, metric) as ([scenario], settings, store, control):
        found = run_blame(
            scenario,
            settings,
            store,
            control,
            good=good,
            bad=bad,
            axis=axis,
            measure=measure,
        )
        update_site(store, settings, control.progress)
        comment = public_markdown(found, scenario, store, settings.private_addresses) if as_markdown else ""
    if as_json:
        print_json(found.to_json())
    else:
        typer.echo(comment.rstrip() or blame_answer(found))
    exit_with(inconclusive=found.conclusion == "inconclusive")

"""farm matrix and farm run."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from farm.cli.flags import CheckFlag, Json, answer_flag, takes
from farm.cli.output import exit_with, print_json, shown_path
from farm.config.options import MatrixKeywords, RunKeywords


@takes("scenarios", MatrixKeywords)
def matrix(
    context: typer.Context,
    check: CheckFlag = False,
    check_new: Annotated[
        bool, answer_flag("--check-new", "Exit 1 only on a failure that the previous matrix did not have.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run scenarios on every combination of the selectors.

    What is not given comes from farm.toml. In a project's folder, it runs the tests with the oldest and
    the newest dependencies that the project allows. Finished runs are reused.

    \b
    Examples:
      farm matrix
      farm matrix --scenario cudnn_factory --tf 2.13..2.17
      farm matrix repro.py --tf latest --with numpy=1.26,2.4 --check
      farm matrix --project . --tf 2.15,latest,nightly -- tests/unit
      farm matrix --scenario keras_predict --tf latest --baseline 2.17.0 --check
    """
    _matrix(context.obj, check=check, as_json=as_json, several=True, check_new=check_new)


@takes("scenarios", RunKeywords)
def run(context: typer.Context, check: CheckFlag = False, as_json: Json = False) -> None:
    """Run one scenario, and show its output.

    \b
    Examples:
      farm run repro.py --tf 2.14.0
      farm run repro.py --package numpy==1.26.4
      farm run train.py --tf 2.14.0 -- --rows 10 data.csv
      farm run notebook.ipynb --package pandas
      farm run -c "import tensorflow" --tf 2.8.0 --as-of today
      farm run repro.py --here ~/project/.venv/bin/python
    """
    _matrix(context.obj, check=check, as_json=as_json, several=False, check_new=False)


def _matrix(flags: Mapping[str, Any], *, check: bool, as_json: bool, several: bool, check_new: bool) -> None:
    from farm.cli.asking import showing_progress
    from farm.commands.matrix import run_matrix
    from farm.oracles.lost_tests import LOST_TESTS
    from farm.report.document import as_terminal
    from farm.report.matrix import matrix_document, news_document
    from farm.session import open_session
    from farm.store.news import MatrixNews

    with showing_progress() as progress, open_session(flags, progress, several=several) as session:
        done = run_matrix(
            session.scenarios,
            session.settings,
            session.store,
            session.control,
            checks_new=check_new,
            **session.own,
        )
        page = session.update_site()
        news = MatrixNews(session.store).failures() if check_new else None
        progress.close()
        if as_json:
            print_json(done.to_json())
        else:
            document = matrix_document(done, session.scenarios, session.store.with_output, single=not several)
            typer.echo(as_terminal(document + (news_document(news) if check_new else [])))
            if page:
                typer.echo(f"Charts and logs: {shown_path(page)}")

    verdicts = {result.verdict for result in done.results}
    standings = {each.standing for each in done.baseline}
    is_bad = "fail" in verdicts or "other" in verdicts or "slower" in standings
    is_undecided = verdicts <= {"skip"} or standings == {"skip"} or "inconclusive" in standings
    # Like a failure, a test that stops running is new only once.
    has_gaps = any(check or news is None or gap.kind != LOST_TESTS for gap in done.gaps)
    exit_with(
        host_failed="error" in verdicts or "error" in standings,
        check_failed=bool(news) or (check and is_bad),
        inconclusive=is_undecided or ((check or check_new) and has_gaps),
    )

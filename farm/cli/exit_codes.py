"""The exit code of each answer. Errors carry their own."""

from typing import TYPE_CHECKING, NoReturn

import typer

from farm.model.errors import ExitCode

if TYPE_CHECKING:
    from farm.model.finding import Finding
    from farm.model.triage import Triage
    from farm.workflows.matrix import Matrix


def exit_with(
    *, host_failed: bool = False, check_failed: bool = False, inconclusive: bool = False
) -> NoReturn:
    if host_failed:
        raise typer.Exit(ExitCode.HOST_FAILED)
    if check_failed:
        raise typer.Exit(ExitCode.CHECK_FAILED)
    raise typer.Exit(ExitCode.INCONCLUSIVE if inconclusive else ExitCode.ANSWERED)


def exit_after_matrix(matrix: "Matrix", *, check: bool) -> NoReturn:
    verdicts = {result.verdict for result in matrix.results}
    standings = {each.standing for each in matrix.baseline}
    exit_with(
        host_failed="error" in verdicts or "error" in standings,
        check_failed=check and ("fail" in verdicts or "other" in verdicts or "slower" in standings),
        inconclusive=verdicts <= {"skip"} or standings == {"skip"} or "inconclusive" in standings,
    )


def exit_after_bisect(finding: "Finding", *, check: bool) -> NoReturn:
    failed = not finding.metric and any(point.verdict in ("fail", "other") for point in finding.points)
    slower = any(step.change == "slower" for step in finding.transitions)
    exit_with(check_failed=check and (failed or slower), inconclusive=finding.conclusion == "inconclusive")


def exit_after_triage(triages: "list[Triage]") -> NoReturn:
    from farm.model.triage import ANSWERED

    statuses = {triage.status for triage in triages}
    if statuses == {"no reproducer"}:
        raise typer.Exit(ExitCode.BAD_INPUT)
    exit_with(host_failed="error" in statuses, inconclusive=statuses.isdisjoint(ANSWERED))

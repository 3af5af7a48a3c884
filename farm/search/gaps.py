"""An answer that found no change has no basis if the runs could not look at everything."""

from dataclasses import replace

from farm.execution.runner import Runner
from farm.model.finding import Blame, Finding
from farm.model.gaps import distinct


def finding_with_gaps(finding: Finding, runner: Runner) -> Finding:
    of_values = finding.values.gaps if finding.values and finding.by_values else ()
    finding = replace(finding, gaps=distinct(finding.gaps, of_values, runner.gaps))
    if not finding.gaps or finding.conclusion not in ("never", "always"):
        return finding
    return replace(finding, conclusion="inconclusive", ruled_out=None)


def blame_with_gaps(blame: Blame, runner: Runner) -> Blame:
    blame = replace(blame, gaps=distinct(blame.gaps, runner.gaps))
    if blame.gaps and blame.conclusion == "no-difference":
        return replace(blame, conclusion="inconclusive")
    return blame

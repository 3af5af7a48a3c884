"""An answer that found no change has no basis if the runs could not look at everything."""

from dataclasses import replace

from farm.model.finding import Blame, Finding
from farm.model.gaps import distinct
from farm.search.absence import ruled_out_note
from farm.search.context import Context


def finding_with_gaps(finding: Finding, context: Context) -> Finding:
    of_values = finding.values.gaps if finding.values and finding.by_values else ()
    finding = replace(finding, gaps=distinct(finding.gaps, of_values, context.prober.gaps(context.scenario)))
    if not finding.gaps or finding.conclusion not in ("never", "always"):
        return finding
    rates = finding.ruled_out and ruled_out_note(finding.ruled_out)
    notes = tuple(note for note in finding.notes if note != rates)
    return replace(finding, conclusion="inconclusive", ruled_out=None, notes=notes)


def blame_with_gaps(blame: Blame, context: Context) -> Blame:
    blame = replace(blame, gaps=distinct(blame.gaps, context.prober.gaps(context.scenario)))
    if blame.gaps and blame.conclusion == "no-difference":
        return replace(blame, conclusion="inconclusive")
    return blame

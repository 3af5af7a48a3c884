"""What is known of a search that Ctrl-C has stopped."""

from dataclasses import replace

from farm.model.finding import Finding
from farm.model.gaps import INTERRUPTION, Gap

INTERRUPTED = Gap(
    INTERRUPTION,
    "This answer is incomplete, because the search was interrupted. Run the same command to continue.",
)


def marked_as_incomplete(finding: Finding) -> Finding:
    """It keeps what the runs showed, and drops all that only the finished search could say."""
    suite = finding.suite and replace(finding.suite, specifier=None, declared=None, install=())
    return replace(
        finding,
        conclusion="inconclusive",
        inferred={},
        ruled_out=None,
        suite=suite,
        gaps=(INTERRUPTED, *finding.gaps),
    )

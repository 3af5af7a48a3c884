"""Notes on the flags that made no difference to a search, so that nobody thinks that they did."""

from collections.abc import Collection, Iterator

from farm.config.settings import Settings
from farm.model.finding import Finding
from farm.model.run import Place
from farm.workflows.blame import sides


def idle_flags(
    settings: Settings, finding: Finding, hosts: Collection[Place], *, blame: bool
) -> Iterator[str]:
    if finding.metric and settings.repeat:
        yield "--repeat had no effect: a timing search chooses its own number of runs. Use --budget for more."
    if blame and finding.transitions and not any(sides(finding, step) for step in finding.transitions):
        yield "--blame had no effect: it needs a version that passes on one side of a change."
    if settings.base and hosts and all(host.runtime.startswith("local") for host in hosts):
        yield "--base had no effect: the script ran as a local process. Use --runtime docker to run in it."

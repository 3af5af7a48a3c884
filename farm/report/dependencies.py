"""The parts of a matrix that only has the oldest and the newest dependencies of a project."""

import shlex
from collections.abc import Sequence

from farm.commands.matrix import Matrix
from farm.model.requirements import name_of
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.model.versions import NEWEST, OLDEST
from farm.report.document import Blank, Block, Paragraph, Table
from farm.report.grid import Labels
from farm.report.text import one_line

_MOST_PACKAGES, _MOST_COLUMNS = 20, 8
_PURPOSES = {
    OLDEST: "To find the lowest releases that pass",
    NEWEST: "To find the release that broke it",
}


def dependency_blocks(done: Matrix, scenarios: Sequence[Scenario]) -> list[Block]:
    """The versions of the project's own requirements in each environment, and what to ask next."""
    if not done.installed:
        return []
    label, columns = Labels(done.installed), done.installed.values()
    own = map(name_of, scenarios[0].project.own if scenarios[0].project else ())
    names = [name for name in dict.fromkeys(("python", *own)) if any(name in each for each in columns)]
    rows = [[name, *(column.get(name, "-") for column in columns)] for name in names[:_MOST_PACKAGES]]
    head = ["installed", *(one_line(label(cell), 40) for cell in done.installed)]
    blocks: list[Block] = [Blank(), Table(head, rows)] if len(columns) <= _MOST_COLUMNS else []
    if blocks and len(names) > len(rows):
        blocks.append(Paragraph(f"and {len(names) - len(rows)} more, which --json lists"))
    for cell, packages in done.installed.items():
        if unmet := scenarios[0].unmet_needs_of_tests(packages):
            got = listing([f"{name} {packages[name]}" for name in unmet], 3)
            text = f"The tests ask for {listing(list(unmet.values()), 3)}, which {label(cell)} rules out."
            blocks.append(Paragraph(f"{text} It ran with {got}, which may itself make tests fail."))
    failing = {each.cell.version for each in done.results if each.verdict in ("fail", "other")}
    advice = [
        f"{_PURPOSES[end]}: `{next_command(scenarios[0], end)}`." for end in _PURPOSES if end in failing
    ]
    return [*blocks, Blank(), *map(Paragraph, advice)] if advice else blocks


def next_command(scenario: Scenario, failing: str) -> str:
    """The command that says more about a failure with the oldest dependencies, or with the newest."""
    project = scenario.project
    assert project
    flag, folder, *flags = project.words(scenario.path or ".")
    flags += [word for name in scenario.added for word in ("--with", name)]
    command = ["blame", flag, folder]
    if failing == OLDEST:
        command = ["bounds"] if folder == "." else ["bounds", folder]
    return shlex.join(["farm", *command, *flags, *project.last_words])

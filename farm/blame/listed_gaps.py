"""What a blame between two saved environments could not look at, and what that does to its answer."""

from collections.abc import Iterator
from dataclasses import replace

from farm.blame.listed_environments import InstalledList, possible_pythons
from farm.blame.listed_packages import exact
from farm.execution.environments import Environments
from farm.execution.runner import Runner
from farm.model.cell import differences
from farm.model.finding import Blame
from farm.model.gaps import Gap, distinct
from farm.model.requirements import allows_python
from farm.model.scenario import Scenario
from farm.model.units import listing
from farm.model.versions import minor_of
from farm.preparation.axes import asks_for
from farm.scenario.requirements import PackageLine


def with_what_was_left_out(runner: Runner, blame: Blame, good: InstalledList, bad: InstalledList) -> Blame:
    """A cause that the runs verified among the listed releases stays. A stand-in is never the cause."""
    if stand_ins := [each.package for each in blame.culprits if each.package in good.guessed | bad.guessed]:
        note = f"The result depends on the release that stands in for {listing(stand_ins)}."
        blame = Blame(blame.scenario, blame.good, blame.bad, "inconclusive", notes=(note,), gaps=blame.gaps)
    is_found, gaps = blame.conclusion == "found", list[Gap]()
    for side, other in ((good, bad), (bad, good)):
        gaps += _lines_left_out(runner.scenario, side, other, is_found)
    if not is_found:
        gaps += [*_other_builds(good, bad), *_other_pythons(runner.environments, good, bad)]
    if blame.conclusion == "no-difference":
        gaps += _other_systems(runner, good)
        if gaps:
            blame = replace(blame, conclusion="inconclusive")

    first, second = _not_installed(good), _not_installed(bad)
    lines = [("both", line) for line in first if line in second]
    lines += [(good.listed.file, line) for line in first if line not in second]
    lines += [(bad.listed.file, line) for line in second if line not in first]
    notes = (*blame.notes, *_notes(good), *_notes(bad))
    notes += tuple(f"Left out of {file}: {line}." for file, line in lines)
    left_out = tuple(line for _, line in lines)
    return replace(blame, gaps=distinct(blame.gaps, gaps), left_out=left_out, notes=notes)


def _lines_left_out(
    scenario: Scenario, side: InstalledList, other: InstalledList, is_found: bool
) -> Iterator[Gap]:
    """Once a cause is verified, a line that is the same on both sides hides nothing."""
    theirs = {(line.unusable, line.origin) for line in other.left_out}
    own, shared = set[str](), set[str]()
    for line in side.left_out:
        is_shared = (line.unusable, line.origin) in theirs
        if line.is_the_project and not _needs_the_project(scenario, side, line, is_shared):
            continue
        if not (is_shared and is_found):
            # The line itself may hold a private address or path. It is in the notes.
            names = shared if is_shared else own
            names.add(line.requirement.name if line.requirement else "a line without a name")
    for where, names in ((f"{side.listed.file} has", own), ("Both lists have", shared)):
        if names:
            yield Gap(
                "listed_package",
                f"{where} {listing(sorted(names))} in a form that farm cannot install from the index,"
                " so that was not tested, and no release can be accused in its place."
                " To test a release, put its version in the list.",
            )


def _needs_the_project(scenario: Scenario, side: InstalledList, line: PackageLine, is_shared: bool) -> bool:
    """Nearly every lock names the project that it is for, and most scripts run without that."""
    if scenario.project:
        return False
    name = side.listed.package(line)
    if not name:
        return not is_shared
    return name in side.lock.packages or asks_for(scenario, name)


def _other_builds(*sides: InstalledList) -> Iterator[Gap]:
    """The lists differ where the locks cannot: in conda's build of a version, or in a second version."""
    builds, overruled = [], set[str]()
    for side in sides:
        lines = (line for line in side.lines if line.origin and not line.unusable)
        builds.append({str(line.requirement): line.origin for line in lines})
        overruled ^= {f"{each.name}{each.specifier}" for each in side.overruled}
    rebuilt = [name for name, pair in differences(*builds).items() if all(pair)]
    if names := [*rebuilt, *sorted(overruled)]:
        text = f"The lists differ in {listing(names)}, but farm could test only one build of each package."
        yield Gap("listed_package", text)


def _other_pythons(environments: Environments, good: InstalledList, bad: InstalledList) -> Iterator[Gap]:
    if "python" in environments.settings.select:
        return
    pinned = [exact(side.listed.packages.python) for side in (good, bad)]
    for side, version in zip((good, bad), pinned, strict=True):
        used, stated = side.lock.packages["python"], side.listed.packages.python
        if version:
            is_another_patch = all(pinned) and pinned[0] != pinned[1] and version != used
            is_untested = is_another_patch or minor_of(version) != side.python
        else:
            is_untested = not allows_python(stated, side.python)
        if is_untested:
            text = f"{side.listed.file} has Python {version or stated}, and farm could only test {used}."
            yield Gap("listed_python", text)

    def changes(python: str) -> set[object]:
        old, new = (
            {name: str(each) for name, each in side.listed.on(python)[0].items()} for side in (good, bad)
        )
        return set(differences(old, new).items())

    tested, for_the_bad = changes(bad.python), possible_pythons(environments, bad.listed)
    for other in possible_pythons(environments, good.listed):
        if other in for_the_bad and changes(other) - tested:
            text = (
                f"On Python {other} the lists differ in other releases. If you use it, add --python {other}."
            )
            yield Gap("listed_python", text)
            return


def _other_systems(runner: Runner, good: InstalledList) -> Iterator[Gap]:
    """Both sides fail alike if the script cannot do without a package that is not for Linux."""
    needed = [name for name in _not_for_linux(good) if asks_for(runner.scenario, name)]
    if needed and runner.results([good.lock])[0][-1].judgement.verdict != "pass":
        text = f"The script uses {listing(needed)}, which the lists have only for other systems or Pythons."
        yield Gap("listed_package", text)


def _not_for_linux(side: InstalledList) -> list[str]:
    return sorted(side.listed.names - set(map(side.listed.package, side.lines)))


def _not_installed(side: InstalledList) -> list[str]:
    """Each line, with the reason."""
    as_written = [line.unusable for line in side.lines if line.unusable]
    return [
        *as_written,
        *(f"{name} (it is not for Linux with Python {side.python})" for name in _not_for_linux(side)),
        *(f"{each} (another line names another version)" for each in side.overruled),
        *(line.unusable for line in side.left_out if line.unusable not in as_written),
    ]


def _notes(side: InstalledList) -> Iterator[str]:
    versions, file, day = side.versions, side.listed.file, side.lock.cell.as_of
    fixed = {*side.releases, *side.pinned, *side.guessed}
    if stand_ins := [f"{name} {versions[name]}" for name in sorted(side.guessed & versions.keys())]:
        yield f"These stand in for what was left out of {file}: {listing(stand_ins)}."
    if chosen := [f"{name} {versions[name]}" for name in sorted(versions.keys() - fixed)]:
        yield f"{file} does not fix these versions, so they are as of {day}: {listing(chosen)}."
    if side.breaks_requirements:
        how = "so they were installed exactly as listed"
        yield f"{file}: its packages do not meet each other's requirements, {how}."

"""What a blame between two saved environments could not look at, and what that does to its answer."""

from collections.abc import Iterator
from dataclasses import replace

from farm.blame.listed_environments import Installed, possible_pythons
from farm.blame.listed_packages import exact, name_of
from farm.execution.runner import Runner
from farm.model.cell import differences
from farm.model.finding import Blame
from farm.model.gaps import Gap, distinct
from farm.model.units import listing
from farm.preparation.axes import asks_for
from farm.scenario.saved_environment import Line


def with_what_was_left_out(runner: Runner, blame: Blame, good: Installed, bad: Installed) -> Blame:
    """A cause that the runs verified among the listed releases stays. A stand-in is never the cause."""
    guessed = good.guessed | bad.guessed
    if stand_ins := [each.package for each in blame.culprits if each.package in guessed]:
        note = f"The result depends on the release that stands in for {listing(stand_ins)}."
        blame = Blame(blame.scenario, blame.good, blame.bad, "inconclusive", notes=(note,), gaps=blame.gaps)
    is_found = blame.conclusion == "found"
    gaps = [*_lines_left_out(runner, good, bad, is_found), *_lines_left_out(runner, bad, good, is_found)]
    gaps += [] if is_found else [*_other_builds(runner, good, bad), *_other_pythons(runner, good, bad)]
    gaps += _other_systems(runner, good) if blame.conclusion == "no-difference" else []
    if gaps and blame.conclusion == "no-difference":
        blame = replace(blame, conclusion="inconclusive")

    first, second = _not_installed(runner, good), _not_installed(runner, bad)
    lines = [("both", line) for line in first if line in second]
    lines += [(good.plan.listed.file, line) for line in first if line not in second]
    lines += [(bad.plan.listed.file, line) for line in second if line not in first]
    notes = (*_notes(good), *_notes(bad), *(f"Left out of {file}: {line}." for file, line in lines))
    return replace(
        blame,
        gaps=distinct(blame.gaps, gaps),
        left_out=tuple(line for _, line in lines),
        notes=(*blame.notes, *notes),
    )


def _lines_left_out(runner: Runner, side: Installed, other: Installed, is_found: bool) -> Iterator[Gap]:
    """Once a cause is verified, a line that is the same on both sides hides nothing."""
    theirs = {(line.unusable, line.origin) for line in other.plan.left_out}
    names: dict[bool, list[str]] = {False: [], True: []}  # by whether both sides have the line
    for line in side.plan.left_out:
        is_shared = (line.unusable, line.origin) in theirs
        if line.is_the_project and not _needs_the_project(runner, side, line, is_shared):
            continue
        if not (is_shared and is_found):
            # The line itself may hold a private address or path. It is in the notes.
            names[is_shared].append(line.requirement.name if line.requirement else "a line without a name")
    for is_shared, found in names.items():
        if found:
            where = "Both lists have" if is_shared else f"{side.plan.listed.file} has"
            yield Gap(
                "listed_package",
                f"{where} {listing(sorted(set(found)))} in a form that farm cannot install from the index,"
                " so that was not tested, and no release can be accused in its place."
                " To test a release, put its version in the list.",
            )


def _needs_the_project(runner: Runner, side: Installed, line: Line, is_shared: bool) -> bool:
    """Nearly every lock names the project that it is for, and most scripts run without that."""
    if runner.scenario.project:
        return False
    if not line.requirement:
        return not is_shared
    name = name_of(line.requirement, runner.environments.settings.subject)
    return name in side.lock.packages or asks_for(runner.scenario, name)


def _other_builds(runner: Runner, good: Installed, bad: Installed) -> Iterator[Gap]:
    """The lists differ where the locks cannot: in conda's build of a version, or in a second version."""
    subject, builds, overruled = runner.environments.settings.subject, [], []
    for side in (good, bad):
        listed, python = side.plan.listed, str(side.lock.cell.python)
        lines = (line for line in listed.lines_on(python) if line.origin and not line.unusable)
        builds.append({str(line.requirement): line.origin for line in lines})
        overruled.append({f"{each.name}{each.specifier}" for each in listed.overruled(python, subject)})
    rebuilt = [name for name, pair in differences(*builds).items() if all(pair)]
    if names := [*rebuilt, *sorted(overruled[0] ^ overruled[1])]:
        text = f"The lists differ in {listing(names)}, but farm could test only one build of each package."
        yield Gap("listed_package", text)


def _other_pythons(runner: Runner, good: Installed, bad: Installed) -> Iterator[Gap]:
    if "python" in runner.environments.settings.select:
        return
    lists, subject = (good.plan.listed, bad.plan.listed), runner.environments.settings.subject
    stated = [exact(each.saved.python) for each in lists]
    for side, version in zip((good, bad), stated, strict=True):
        used, listed = side.lock.packages["python"], side.plan.listed
        if version:
            is_another_patch = all(stated) and stated[0] != stated[1] and version != used
            is_untested = is_another_patch or version.split(".")[:2] != used.split(".")[:2]
        else:
            is_untested = not listed.saved.python.contains(f"{side.lock.cell.python}.99")
        if is_untested:
            text = (
                f"{listed.file} has Python {version or listed.saved.python}, and farm could only test {used}."
            )
            yield Gap("listed_python", text)

    def changes(python: str) -> set[object]:
        old, new = (
            {name: str(wanted) for name, wanted in each.on(python, subject).items()} for each in lists
        )
        return set(differences(old, new).items())

    tested = changes(str(bad.lock.cell.python))
    shared = [
        each
        for each in possible_pythons(runner.environments, lists[0])
        if each in possible_pythons(runner.environments, lists[1])
    ]
    if other := next((python for python in shared if changes(python) - tested), None):
        text = f"On Python {other} the lists differ in other releases. If you use it, add --python {other}."
        yield Gap("listed_python", text)


def _other_systems(runner: Runner, good: Installed) -> Iterator[Gap]:
    """Both sides fail alike if the script cannot do without a package that is not for Linux."""
    needed = [name for name in _not_for_linux(runner, good) if asks_for(runner.scenario, name)]
    if needed and runner.results([good.lock])[0][-1].judgement.verdict != "pass":
        text = f"The script uses {listing(needed)}, which the lists have only for other systems or Pythons."
        yield Gap("listed_package", text)


def _not_for_linux(runner: Runner, side: Installed) -> list[str]:
    listed, subject = side.plan.listed, runner.environments.settings.subject
    lines = listed.lines_on(str(side.lock.cell.python))
    here = {name_of(line.requirement, subject) for line in lines if line.requirement}
    return sorted(listed.names(subject) - here)


def _not_installed(runner: Runner, side: Installed) -> list[str]:
    """Each line, with the reason."""
    listed, python, subject = (
        side.plan.listed,
        str(side.lock.cell.python),
        runner.environments.settings.subject,
    )
    as_written = [line.unusable for line in side.plan.left_out if line in listed.saved.lines]
    return [
        *as_written,
        *(f"{name} (it is not for Linux with Python {python})" for name in _not_for_linux(runner, side)),
        *(f"{each} (another line names another version)" for each in listed.overruled(python, subject)),
        *(line.unusable for line in side.plan.left_out if line.unusable not in as_written),
    ]


def _notes(side: Installed) -> Iterator[str]:
    lock, plan, file = side.lock, side.plan, side.plan.listed.file
    versions = {each.name: each.version for each in lock.having("dependency") if each != lock.supplied}
    versions[lock.cell.package] = lock.cell.version
    fixed = {*plan.releases, *dict(plan.base.pins), *side.guessed}
    if stand_ins := [f"{name} {versions[name]}" for name in sorted(side.guessed & versions.keys())]:
        yield f"These stand in for what was left out of {file}: {listing(stand_ins)}."
    if chosen := [f"{name} {versions[name]}" for name in sorted(versions.keys() - fixed)]:
        yield f"{file} does not fix these versions, so they are as of {lock.cell.as_of}: {listing(chosen)}."
    if side.breaks_requirements:
        how = "so they were installed exactly as listed"
        yield f"{file}: its packages do not meet each other's requirements, {how}."

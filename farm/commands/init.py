"""farm init: the settings and the CI workflow for the project in the working folder."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from farm.config.settings import Settings, data_folder, settings_file
from farm.execution.opening import open_catalog
from farm.model.errors import InputError
from farm.model.requirements import name_of
from farm.model.units import listing
from farm.scenario.project_needs import needs_of
from farm.subjects import SUBJECTS, subject_named
from farm.subjects.subject import Subject
from farm.system.control import Control
from farm.system.project_files import Member, read_project, text_of

_WORKFLOW = Path(".github/workflows/farm.yml")
_SETTINGS = """\
# What `farm matrix` and `farm bisect` test in this folder. Versions go in quotes.
project = "."
package = {package}
versions = {versions}
lift_pins = true  # also test the releases that the project's requirements rule out
"""


def set_up(settings: Settings, control: Control) -> list[str]:
    """Returns what to tell the user."""
    results = settings.results.resolve()
    members = read_project(Path.cwd(), lambda path: path == results).members
    if not any(name.endswith(".py") for name in members):
        raise InputError("this folder has no Python files", "run farm init in the folder of your project")
    declared = _declared(members)
    subject = settings.subject if settings.names_a_package else _likeliest(declared, members)
    with open_catalog(settings, control) as catalog:
        releases = [each.version for each in catalog.releases(subject.name) if each.final]
        allowed = list(declared.get(subject.name, SpecifierSet()).filter(releases))
        in_use = catalog.select(subject.name, named) if (named := settings.select.get(subject.name)) else None
    versions = [*(in_use or (each for each in allowed[-1:] if each != releases[-1])), "latest", "next"]
    text = _SETTINGS.format(package=json.dumps(subject.name), versions=json.dumps(versions))
    lines = [f"This project is set up to be tested against {subject.title}: {listing(versions)}."]
    if existing := settings_file():
        lines = [f"{existing} already has farm's settings, so it stays as it is."]
    else:
        lines.append(_write(Path("farm.toml"), text))
    repository = next(
        (each for each in (Path.cwd(), *Path.cwd().parents) if (each / ".git").exists()), Path.cwd()
    )
    lines.append(_write(repository / _WORKFLOW, _workflow(subject, Path.cwd().relative_to(repository))))
    test = "`farm matrix`" if not existing else "`farm matrix --project .`"
    return [
        *lines,
        "On GitHub, set the variable FARM_REPOSITORY to the repository that holds farm.",
        f"Next: {test} runs the tests on those releases, and `farm bisect` finds where they break.",
    ]


def _declared(members: Mapping[str, Member]) -> dict[str, SpecifierSet]:
    declared: dict[str, SpecifierSet] = {}
    for each in map(Requirement, needs_of(partial(text_of, members)).requirements):
        name = name_of(each)
        name = next((subject.name for subject in SUBJECTS.values() if name in subject.aliases), name)
        declared[name] = declared.get(name, SpecifierSet()) & each.specifier
    return declared


def _likeliest(declared: Mapping[str, SpecifierSet], members: Mapping[str, Member]) -> Subject:
    """NumPy comes last, since all the others use it."""
    code = b"\n".join(each.content for name, each in members.items() if name.endswith(".py"))
    imported = {name.decode() for name in re.findall(rb"(?m)^(?:import|from) +(\w+)", code)}
    subjects = sorted(SUBJECTS.values(), key=lambda each: each.name == "numpy")
    used = [each for each in subjects if each.name in declared]
    used += [each for each in subjects if each.modules[0] in imported]
    if used or len(declared) == 1:
        return used[0] if used else subject_named(next(iter(declared)))
    choices = f": it requires {listing(sorted(declared), 8)}" if declared else ""
    raise InputError(
        f"farm cannot tell which package this project should be tested against{choices}",
        "name one, as in farm init --package numpy",
    )


def _workflow(subject: Subject, folder: Path) -> str:
    example = (data_folder("examples") / "project.yml").read_text()
    versions = f"--package {subject.name} --versions latest,next{',nightly' if subject.nightly else ''}"
    text = re.sub(r"(?m)\A(?:#.*\n)+|^ *# For another package.*\n", "", example)
    text = text.replace(
        "project --tf latest,next,nightly", f"{shlex.quote(str('project' / folder))} {versions}"
    )
    return (
        f"# Tests this project each night on the newest and the upcoming releases of {subject.title}.\n"
        "# Set the variable FARM_REPOSITORY to the repository that holds farm.\n"
        f"# The job fails only on a failure that the night before did not have.\n{text}"
    )


def _write(path: Path, text: str) -> str:
    shown = os.path.relpath(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return f"{shown} exists, so it stays as it is."
    return f"Wrote {shown}."

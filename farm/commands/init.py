"""farm init: the settings and the CI workflow for the project in the working folder."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from farm.config.settings import Settings, data_folder, settings_file
from farm.execution.opening import open_catalog
from farm.model.errors import InputError
from farm.model.requirements import name_of
from farm.preparation.project_folder import is_a_home
from farm.scenario.project_needs import ProjectNeeds, needs_of
from farm.subjects import SUBJECTS, subject_named
from farm.subjects.dependencies import ALL_DEPENDENCIES
from farm.subjects.subject import Subject
from farm.system.control import Control
from farm.system.project_files import Member, read_project, text_of

_WORKFLOW = Path(".github/workflows/farm.yml")
_FOR_A_PACKAGE = """\
# What `farm matrix` and `farm bisect` test in this folder. Versions go in quotes.
project = "."
package = {package}
versions = {versions}
lift_pins = true  # also test the releases that the project's requirements rule out
"""
_FOR_ALL_DEPENDENCIES = """\
# What `farm matrix` tests in this folder: the oldest and the newest dependencies that the project allows.
# To follow the releases of one package, add package = "NAME" and write versions = ["latest", "next"].
project = "."
versions = {versions}
"""


@dataclass(frozen=True)
class Initialised:
    subject: Subject
    versions: list[str]
    old_settings: Path | None  # the file that had farm's settings already
    written: dict[Path, bool]  # False for a file that existed, and was left as it is


def set_up(settings: Settings, control: Control) -> Initialised:
    """It only reads the project's files, and builds nothing."""
    here, old_settings, results = Path.cwd(), settings_file(), settings.results.resolve()
    members = {} if is_a_home(here) else read_project(here, lambda path: path == results).members
    if not any(name.endswith(".py") for name in members):
        cause = "this is a home folder" if is_a_home(here) else "this folder has no Python files"
        raise InputError(cause, "run farm init in the folder of your project")
    needs = needs_of(partial(text_of, members))
    subject = settings.subject if settings.names_a_package else _likeliest(needs, members)
    if subject is ALL_DEPENDENCIES:
        versions, text = list(subject.matrix), _FOR_ALL_DEPENDENCIES
    else:
        versions, text = [*_in_use(subject, needs, settings, control), "latest", "next"], _FOR_A_PACKAGE

    files = {}
    if not old_settings:
        files[here / "farm.toml"] = text.format(
            package=json.dumps(subject.name), versions=json.dumps(versions)
        )
    repository = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
    files[repository / _WORKFLOW] = _workflow(subject, here.relative_to(repository))
    written = {path: _write_if_new(path, text) for path, text in files.items()}
    return Initialised(subject, versions, old_settings, written)


def _in_use(subject: Subject, needs: ProjectNeeds, settings: Settings, control: Control) -> list[str]:
    """The newest release that the project allows, unless that is the newest of all."""
    with open_catalog(settings, control) as catalog:
        if subject.name in settings.select:
            return catalog.select(subject.name, settings.select[subject.name])
        releases = [each.version for each in catalog.releases(subject.name) if each.final]
    allowed = list(_declared(needs.requirements).get(subject.name, SpecifierSet()).filter(releases))
    return [each for each in allowed[-1:] if each != releases[-1]]


def _declared(requirements: Iterable[str]) -> dict[str, SpecifierSet]:
    declared: dict[str, SpecifierSet] = {}
    for each in map(Requirement, requirements):
        name = name_of(each)
        name = next((subject.name for subject in SUBJECTS.values() if name in subject.aliases), name)
        declared[name] = declared.get(name, SpecifierSet()) & each.specifier
    return declared


def _likeliest(needs: ProjectNeeds, members: Mapping[str, Member]) -> Subject:
    """The package that the project is most likely about. NumPy comes last, since all the others use it."""
    code = b"\n".join(each.content for name, each in members.items() if name.endswith(".py"))
    imported = {name.decode() for name in re.findall(rb"(?m)^(?:import|from) +(\w+)", code)}
    subjects = sorted(SUBJECTS.values(), key=lambda each: each.name == "numpy")
    used = [each for each in subjects if each.name in _declared(needs.requirements)]
    used += [each for each in subjects if each.modules[0] in imported]
    if used:
        return used[0]
    own = _declared(needs.own).keys() - {"pytest"}
    return subject_named(*own) if len(own) == 1 else ALL_DEPENDENCIES


def _workflow(subject: Subject, folder: Path) -> str:
    example = (data_folder("examples") / "project.yml").read_text()
    flags, what = "--versions oldest,newest", "the oldest and the newest dependencies that it allows"
    if subject is not ALL_DEPENDENCIES:
        versions = "latest,next,nightly" if subject.nightly else "latest,next"
        flags = f"--package {subject.name} --versions {versions} --as-of today --lift-pins"
        what = f"the newest and the upcoming releases of {subject.title}"
    text = re.sub(r"(?m)\A(?:#.*\n)+|^ *# For (?:another package|all).*\n", "", example)
    text = text.replace(
        "project --tf latest,next,nightly --as-of today --lift-pins",
        f"{shlex.quote(str('project' / folder))} {flags}",
    )
    return (
        f"# Tests this project each night on {what}.\n"
        "# Set the variable FARM_REPOSITORY to the repository that holds farm.\n"
        f"# The job fails only on a failure that the night before did not have.\n{text}"
    )


def _write_if_new(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True

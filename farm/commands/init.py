"""farm init: the settings and the CI workflow for the project in the working folder."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Initialised:
    subject: Subject
    versions: list[str]
    old_settings: Path | None  # the file that had farm's settings already
    written: dict[Path, bool]  # False for a file that existed, and was left as it is


def set_up(settings: Settings, control: Control) -> Initialised:
    results = settings.results.resolve()
    members = read_project(Path.cwd(), lambda path: path == results).members
    if not any(name.endswith(".py") for name in members):
        raise InputError("this folder has no Python files", "run farm init in the folder of your project")
    declared = _declared(members)
    subject = settings.subject if settings.names_a_package else _likeliest(declared, members)
    with open_catalog(settings, control) as catalog:
        releases = [each.version for each in catalog.releases(subject.name) if each.final]
        allowed = list(declared.get(subject.name, SpecifierSet()).filter(releases))
        in_use = [each for each in allowed[-1:] if each != releases[-1]]
        if subject.name in settings.select:
            in_use = catalog.select(subject.name, settings.select[subject.name])
    versions = [*in_use, "latest", "next"]

    here, old_settings, files = Path.cwd(), settings_file(), {}
    if not old_settings:
        text = _SETTINGS.format(package=json.dumps(subject.name), versions=json.dumps(versions))
        files[here / "farm.toml"] = text
    repository = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
    files[repository / _WORKFLOW] = _workflow(subject, here.relative_to(repository))
    written = {path: _write_if_new(path, text) for path, text in files.items()}
    return Initialised(subject, versions, old_settings, written)


def _declared(members: Mapping[str, Member]) -> dict[str, SpecifierSet]:
    declared: dict[str, SpecifierSet] = {}
    for each in map(Requirement, needs_of(partial(text_of, members)).requirements):
        name = name_of(each)
        name = next((subject.name for subject in SUBJECTS.values() if name in subject.aliases), name)
        declared[name] = declared.get(name, SpecifierSet()) & each.specifier
    return declared


def _likeliest(declared: Mapping[str, SpecifierSet], members: Mapping[str, Member]) -> Subject:
    """The package that the project is most likely about. NumPy comes last, since all the others use it."""
    code = b"\n".join(each.content for name, each in members.items() if name.endswith(".py"))
    imported = {name.decode() for name in re.findall(rb"(?m)^(?:import|from) +(\w+)", code)}
    subjects = sorted(SUBJECTS.values(), key=lambda each: each.name == "numpy")
    used = [each for each in subjects if each.name in declared]
    used += [each for each in subjects if each.modules[0] in imported]
    if used:
        return used[0]
    if len(declared) == 1:
        return subject_named(*declared)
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


def _write_if_new(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True

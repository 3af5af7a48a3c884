"""The private values of a scenario, from each place that they can come from."""

import os
import re
from pathlib import Path

from farm.model.scenario import Scenario
from farm.model.secret import Secret
from farm.privacy.commands import settings_in_arguments, settings_in_command, settings_in_words
from farm.privacy.settings_files import read_settings, settings_in_file
from farm.privacy.variables import secrets_in


def written_secrets(scenario: Scenario) -> list[Secret]:
    """The values in the scenario itself: its header, its files, its arguments, its command."""
    settings = list(scenario.env.items())
    if project := scenario.project:
        settings += settings_in_command(project.command or "")
        settings += settings_in_words(["pytest", *project.arguments])
    settings += settings_in_arguments(scenario.arguments)
    for name, content in scenario.files.items():
        settings += settings_in_file(name, content)
    return [*scenario.secrets, *secrets_in(settings, public_names(scenario))]


def secrets_on_the_host(
    scenario: Scenario, project: Path | None, package: str = ""
) -> tuple[list[Secret], float]:
    """The values from --env, the project's folder and --data, and when those files last changed."""
    found = [read_settings(Path(data.path), is_a_project=False) for data in scenario.data]
    found += [read_settings(project, is_a_project=True)] if project else []
    settings = [*scenario.passed_values.items(), *(one for each in found for one in each.settings)]
    names = {package, *public_names(scenario)}
    if project:  # the names of tests and tracebacks hold the project's own paths
        names |= {value.lower() for _, value in settings if _is_a_path_in(project, value)}
    return secrets_in(settings, names), max((each.changed for each in found), default=0)


def public_names(scenario: Scenario) -> set[str]:
    """The names of the scenario and of its packages, in lower case."""
    names = [scenario.name, scenario.plain_name, Path(scenario.path or "").stem, *scenario.reported]
    names.append(scenario.name_of_the_file)
    names += [re.split(r"[^\w.-]", each)[0] for each in scenario.dependencies]
    return {name.lower() for name in names}


def folders_of(scenario: Scenario, place: Path | None) -> list[str]:
    """The absolute folders that it came from. `place` is where its project or its script is."""
    paths = [Path(scenario.path)] if scenario.path and os.path.isabs(scenario.path) else []
    paths += [place.absolute(), place.resolve()] if place else []
    folders = [path if scenario.project else path.parent for path in paths]
    return [os.path.normpath(folder) for folder in folders]


def _is_a_path_in(folder: Path, value: str) -> bool:
    return bool(re.fullmatch(r"\w[\w./-]{0,200}", value)) and os.path.exists(folder / value)

"""The reporter's environment: the package under test, the versions, and what else must be installed."""

from dataclasses import dataclass

from farm.importer.machine import Machine, machine_in
from farm.importer.report import Report
from farm.importer.reproducer import Reproducer
from farm.importer.requirements import (
    PACKAGE_NAMES,
    USUALLY_WITH_TENSORFLOW,
    Requirements,
    likeliest_package,
    may_use_tensorflow,
    requirements_of,
)
from farm.importer.shell import Commands
from farm.importer.versions import Versions, versions_in
from farm.model.versions import version_key

_FIRST_WITH_KERAS = "2.6"  # older releases of TensorFlow do not install the keras package


@dataclass(frozen=True)
class Environment:
    package: str | None  # whose releases to search, or None if that is an unknown package
    dependencies: tuple[str, ...]
    requirements: Requirements
    versions: Versions
    machine: Machine
    imports: list[str]  # the lines to add before the script
    variables: dict[str, str]  # to set before those imports
    guesses: tuple[str, ...]
    unmet: tuple[str, ...]  # what the reporter installed, and farm does not


def environment_of(report: Report, reproducer: Reproducer, setup: Commands, asked: str | None) -> Environment:
    """`setup` holds the shell commands of the reproducer's post. `asked` is the user's --package."""
    modules = reproducer.all_modules
    requirements = requirements_of(setup.installs, modules)
    text = "\n".join(dict.fromkeys((report.title, report.posts[0], report.posts[reproducer.post])))
    versions = _versions(report, reproducer.post, requirements.tensorflow, modules)
    reported = versions.reported.get("tensorflow", _FIRST_WITH_KERAS)
    lacks_keras = version_key(reported) < version_key(_FIRST_WITH_KERAS)
    if lacks_keras and "keras" in modules and "keras" not in requirements.installed:
        requirements.inferred.append("keras")
    package: str | None = "tensorflow"
    dependencies = requirements.all
    if not may_use_tensorflow(reproducer, text):
        package = asked or likeliest_package(modules, requirements, text)
        versions = _without_tensorflow(versions, package)
        requirements.inferred += sorted((modules & USUALLY_WITH_TENSORFLOW) - set(requirements.installed))
        dependencies = requirements.all[1:]
    guesses = (
        *(f"set {variable}, as the report's command does" for variable in setup.env),
        *(f"added the dependency {each}, which the script imports" for each in requirements.inferred),
        *(f"left out `{word[:100]}`, which is not a package name" for word in requirements.refused[:5]),
        *versions.guesses,
    )
    return Environment(
        package=package,
        dependencies=dependencies,
        requirements=requirements,
        versions=versions,
        machine=machine_in(text),
        imports=reproducer.imports,
        variables=setup.env,
        guesses=guesses,
        unmet=tuple(word[:100] for word in requirements.unmet[:5]),
    )


def _versions(report: Report, post: int, installed: str, modules: set[str]) -> Versions:
    """The versions in the opening post come first, because comments are about other people's machines."""
    implied = bool(modules & {"tensorflow", "keras", "tf_keras"})
    versions = versions_in(f"{report.posts[0]}\n\n# {report.title}", installed, implied=implied)
    if post and "tensorflow" not in versions.reported:
        versions = versions_in(f"{report.posts[post]}\n{report.posts[0]}", installed, implied=implied)
    versions.packages = {PACKAGE_NAMES.get(word, word): value for word, value in versions.packages.items()}
    return versions


def _without_tensorflow(versions: Versions, package: str | None) -> Versions:
    reported = {package: versions.packages[package]} if package and package in versions.packages else {}
    reported |= {axis: version for axis, version in versions.reported.items() if axis != "tensorflow"}
    return Versions(reported, gpu=versions.gpu, packages=versions.packages)

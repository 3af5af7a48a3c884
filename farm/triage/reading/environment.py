"""The reporter's environment: the package under test, the versions, and what else must be installed."""

import re
from dataclasses import dataclass

from packaging.requirements import Requirement

from farm.model.versions import minor_of, version_key
from farm.subjects import subject_named
from farm.subjects.keras import BACK_ENDS, KERAS
from farm.triage.reading import back_end
from farm.triage.reading.machine import Machine, machine_in
from farm.triage.reading.package import package_of
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.requirements import Requirements, requirements_of
from farm.triage.reading.shell import Commands
from farm.triage.reading.versions import Versions, packages_in, versions_in

_FIRST_WITH_KERAS = "2.6"  # older releases of TensorFlow do not install the keras package
_MOST_COMMENTS = 20
_USE_A_GPU_UNASKED = ("tensorflow", "keras", "jax")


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
    text = "\n".join(dict.fromkeys((report.title, report.posts[0], report.posts[reproducer.post])))
    imports, variables = reproducer.imports, dict(setup.env)
    guesses = [f"set {variable}, as the report's command does" for variable in variables]
    keras_on = _back_end(reproducer, setup, text)
    if keras_on not in (None, back_end.DEFAULT):
        imports = [
            re.sub(r"tensorflow\.(?=keras)|from tensorflow (?=import keras)", "", each) for each in imports
        ]
        if not back_end.set_by_script(reproducer.body) and back_end.VARIABLE not in variables:
            variables[back_end.VARIABLE] = str(keras_on)
            guesses.append(f"set {back_end.VARIABLE} to {keras_on}, the back end that the report names")

    modules = reproducer.modules | {line.split()[1].partition(".")[0] for line in imports}
    package = asked or package_of(report, text, reproducer, requirements_of(setup.installs, ()), keras_on)
    with_tensorflow = "tensorflow" in (package, keras_on) or "tensorflow" in modules
    requirements = requirements_of(setup.installs, modules, text, with_tensorflow=with_tensorflow)
    if asked:
        requirements.unknown = [
            name for name in requirements.unknown if name not in subject_named(asked).modules
        ]
    versions = _versions(report, reproducer.post, package, requirements, modules)
    if not report.is_by_reporter(reproducer.post):
        _drop_other_pins(requirements, packages_in(report.posts[0]))
    if package not in _USE_A_GPU_UNASKED and "cuda" not in reproducer.body:
        versions.gpu = ""
    if package == "tensorflow":
        _settle_keras(text, versions, requirements, modules)
    if package:
        _free_what_must_move(package, requirements, versions)
    added = [name for name in requirements.inferred if name != package]
    guesses += [
        *(f"added the dependency {each}, which the script imports" for each in added),
        *(f"left out `{word[:100]}`, which is not a package name" for word in requirements.refused[:5]),
        *versions.guesses,
    ]
    needed = [
        *(["tensorflow"] if with_tensorflow else []),
        *(["keras", BACK_ENDS[keras_on]] if keras_on and keras_on != back_end.DEFAULT else []),
        # PyTorch does not install NumPy, and uses it if it is there.
        *(["numpy"] if package == "torch" and "numpy" in text else []),
    ]
    return Environment(
        package=package,
        dependencies=_dependencies(package, requirements, needed),
        requirements=requirements,
        versions=versions,
        machine=machine_in(text),
        imports=imports,
        variables=variables,
        guesses=tuple(guesses),
        unmet=tuple(word[:100] for word in requirements.unmet[:5]),
    )


def _back_end(reproducer: Reproducer, setup: Commands, text: str) -> str | None:
    """None if the script does not use Keras."""
    if "keras" not in reproducer.modules and not any("keras" in line for line in reproducer.imports):
        return None
    chosen = back_end.set_by_script(reproducer.body) or setup.env.get(back_end.VARIABLE)
    if not chosen and not re.search(r"\b(?:tf|tensorflow)(?:\.| import )keras", reproducer.body):
        chosen = back_end.named_in(text)
    return chosen if chosen in BACK_ENDS else back_end.DEFAULT


def _versions(
    report: Report, post: int, package: str | None, requirements: Requirements, modules: set[str]
) -> Versions:
    """The opening post comes first, then the reporter's comments, and last the comment with the script."""
    subject = subject_named(package) if package else None
    installed, implied = requirements.installed.get(package or "", ""), True
    if package == "tensorflow":
        installed, implied = requirements.tensorflow, bool(modules & {"tensorflow", "keras", "tf_keras"})
    installed = installed if "==" in installed or package == "tensorflow" else ""

    def read(number: int, text: str) -> Versions:
        return versions_in(text, subject, installed if number == post else "", implied=implied)

    versions = read(0, f"{report.posts[0]}\n\n# {report.title}")
    own = [number for number in range(1, len(report.posts)) if report.is_by_reporter(number)][:_MOST_COMMENTS]
    for number in filter(None, dict.fromkeys([*own, post])):
        later = read(number, report.posts[number])
        if report.is_by_a_stranger(number) and package in versions.reported:
            continue  # that person's Python and packages go with another machine
        versions.fill_from(later, package)
        failed = later.reported.get(package or "")
        is_about_it = number in own and (number == post or "```" not in report.posts[number])
        if failed and is_about_it and failed not in (versions.reported[str(package)], *versions.also):
            versions.also.append(failed)
    for number in range(1, len(report.posts))[:_MOST_COMMENTS]:
        if package not in versions.reported and not (number in own or report.authors[number]):
            versions.fill_from(read(number, report.posts[number]), package)  # it may be the reporter's
    if subject and not subject.cuda_table:
        versions.reported = {k: v for k, v in versions.reported.items() if k not in ("cuda", "cudnn")}
    return versions


def _drop_other_pins(requirements: Requirements, reported: dict[str, str]) -> None:
    """What someone else installs does not replace the versions that the reporter names."""
    for name in requirements.installed.keys() & reported.keys():
        requirements.installed[name] = name


def _settle_keras(text: str, versions: Versions, requirements: Requirements, modules: set[str]) -> None:
    """What a report says of Keras, when the search is along TensorFlow's releases."""
    reported = versions.reported.get("tensorflow", _FIRST_WITH_KERAS)
    if version_key(reported) < version_key(_FIRST_WITH_KERAS):
        if "keras" in modules and "keras" not in requirements.installed:
            requirements.inferred.append("keras")
        return
    keras = versions_in(text, KERAS, "", implied=False)
    if failed := keras.reported.get("keras"):
        versions.packages.setdefault("keras", failed)
    # From 2.6 to 2.15, the two have the same numbers.
    if keras.worked and version_key(_FIRST_WITH_KERAS) <= version_key(keras.worked) < version_key("3"):
        versions.worked = versions.worked or minor_of(keras.worked)


def _free_what_must_move(package: str, requirements: Requirements, versions: Versions) -> None:
    """A pin of jaxlib on every release of JAX, or of Keras on every TensorFlow, would hide the change."""
    subject = subject_named(package)
    for name in (*subject.companions, subject.partner):
        if name is None or name not in requirements.installed:
            continue
        pins = [
            each.version
            for each in Requirement(requirements.installed[name]).specifier
            if each.operator == "=="
        ]
        pin = pins[0].removesuffix(".*") if pins else None
        if pin and (name != subject.partner or version_key(pin) >= version_key(_FIRST_WITH_KERAS)):
            requirements.installed[name] = name
            versions.packages[name] = pin
            versions.guesses.append(
                f"left {name} unpinned, as it changes with {subject.title}. Triage tries {pin}"
            )


def _dependencies(package: str | None, requirements: Requirements, needed: list[str]) -> tuple[str, ...]:
    """The package first, and each name once."""
    own = requirements.installed.get(package or "", "")
    chosen = {package: own[: own.find("]") + 1] or package} if package else {}  # with its extras
    for text in (*requirements.installed.values(), *needed, *requirements.inferred):
        chosen.setdefault(Requirement(text).name, text)
    return tuple(chosen.values())

"""Turns a report into the text of a scenario, and lists what was found and what was guessed."""

import re
from dataclasses import dataclass

from farm.importer.device import Need, gpu_need
from farm.importer.doubts import doubts_about
from farm.importer.handlers import reveal
from farm.importer.machine import Machine, machine_in
from farm.importer.repairs import REINDENTED
from farm.importer.report import Report
from farm.importer.reproducer import Reproducer, find_other_script, find_reproducer
from farm.importer.requirements import (
    PACKAGE_NAMES,
    USUALLY_WITH_TENSORFLOW,
    likeliest_package,
    may_use_tensorflow,
    requirements_of,
)
from farm.importer.script import header, program
from farm.importer.snippets import read_post
from farm.importer.symptom import FROM_LOG, Symptom, symptom_of
from farm.importer.versions import Versions, versions_in
from farm.model.errors import InputError
from farm.model.units import count
from farm.model.versions import version_key

_LINK = re.compile(
    r"https?://(?:colab\.[\w.]+|gist\.github\.com|(?:www\.)?kaggle\.com|drive\.google\.com"
    r"|github\.com/[\w./%-]{1,200}\.(?:ipynb|py|zip))[\w./%#?=&-]{0,200}"
)
_READ_IN_PART = "the report is very long, so farm read only its start, its end, its code and its errors"
_FIRST_WITH_KERAS = "2.6"  # older releases of TensorFlow do not install the keras package


class NoReproducer(InputError):
    """The report was read, and holds no code to run."""


@dataclass(frozen=True)
class Imported:
    code: str  # the scenario: header and script
    title: str
    origin: str  # where the reproducer was found, in words
    dependencies: tuple[str, ...]
    versions: Versions
    symptom: Symptom
    gpu: Need
    gpu_reason: str
    only_owns_gpu: bool  # the reporter's machine has a GPU, and nothing says that the script used it
    guesses: tuple[str, ...]
    doubts: tuple[str, ...]  # why the script may not do what the reporter's did
    package: str | None  # what the script is about, or None if that is an unknown package
    machine: Machine
    unmet: tuple[str, ...]  # what the reporter installed, and farm does not
    pieced: bool  # farm joined blocks or added a call, which may itself cause a failure


def convert(report: Report, name: str) -> Imported:
    """Runs no code and uses no network. `name` is for messages."""
    posts = [read_post(text) for text in report.posts]
    reproducer = find_reproducer(posts)
    if reproducer is None and (link := _LINK.search("\n".join(report.posts))):
        raise NoReproducer(
            f"no reproducer in {name}, only a link ({link[0].rstrip('.')}), which farm does not follow",
            "download the notebook or script, and import that",
        )
    reproducer = reproducer or find_other_script(posts[0])
    if reproducer is None:
        raise NoReproducer(
            f"no reproducer in {name}, which has no Python that uses TensorFlow",
            "ask for a script, or paste one in",
        )
    if any(snippet.cut for snippet in reproducer.snippets):
        raise InputError(f"the reproducer in {name} is too long to import", "save it as a script, and run it")

    own, opening = posts[reproducer.post], posts[0]
    imports, calls, modules = reproducer.imports, reproducer.entry_points, reproducer.all_modules
    script = program(reproducer.body, imports, own.setup.env, calls)
    requirements = requirements_of(own.setup.installs, modules)
    text = "\n".join(dict.fromkeys((report.title, report.posts[0], report.posts[reproducer.post])))
    versions = _versions(report, reproducer.post, requirements.tensorflow, modules)
    reported = versions.reported.get("tensorflow", _FIRST_WITH_KERAS)
    lacks_keras = version_key(reported) < version_key(_FIRST_WITH_KERAS)
    if lacks_keras and "keras" in modules and "keras" not in requirements.installed:
        requirements.inferred.append("keras")
    package: str | None = "tensorflow"
    dependencies = requirements.all
    if not may_use_tensorflow(reproducer, text):
        package = likeliest_package(modules, requirements, text)
        versions = _without_tensorflow(versions, package)
        requirements.inferred += sorted((modules & USUALLY_WITH_TENSORFLOW) - set(requirements.installed))
        dependencies = requirements.all[1:]

    prose = "\n".join([report.title, *opening.prose, *(own.prose if reproducer.post else ())])[:30_000]
    output = [*opening.output, f"Title: {report.title}"]
    if own is not opening and symptom_of(own.output, prose, script).origin == FROM_LOG:
        output = own.output  # the comment with the reproducer has a log of its own
    symptom = symptom_of(output, prose, script)
    need = gpu_need(script, prose, output, symptom)
    gpu, gpu_reason = need or (("prefer", "the reporter's machine has one") if versions.gpu else ("no", ""))
    script, revealed, hidden = reveal(script, symptom)
    title = report.title[:200]
    top = header(title, report.source, dependencies, versions.reported, symptom.rule, gpu)
    guesses = [
        *([_READ_IN_PART] if report.thinned else []),
        *(change for change in reproducer.changes if change != REINDENTED),  # that one is a doubt
        *(f"added `{line}`" for line in imports),
        *(f"added a call of `{call.splitlines()[-1]}`" for call in calls),
        *revealed,
        *(f"set {variable}, as the report's command does" for variable in own.setup.env),
        *(f"added the dependency {each}, which the script imports" for each in requirements.inferred),
        *(f"left out `{word[:100]}`, which is not a package name" for word in requirements.refused[:5]),
        *versions.guesses,
    ]
    return Imported(
        code=f"{top}\n{script}",
        title=title,
        origin=_origin(reproducer),
        dependencies=dependencies,
        versions=versions,
        symptom=symptom,
        gpu=gpu,
        gpu_reason=gpu_reason,
        only_owns_gpu=need is None and bool(versions.gpu),
        guesses=tuple(guesses),
        doubts=(*doubts_about(reproducer, requirements, prose, script), *hidden),
        package=package,
        machine=machine_in(text),
        unmet=tuple(word[:100] for word in requirements.unmet[:5]),
        pieced=len(reproducer.snippets) > 1 or bool(calls),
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


def _origin(reproducer: Reproducer) -> str:
    first, parts = reproducer.snippets[0], len(reproducer.snippets)
    lines = len([line for line in reproducer.body.split("\n") if line.strip()])
    place = "a later comment" if reproducer.post else "the notebook" if first.cell else "the opening post"
    joined = f", joined from {parts} {'cells' if first.cell else 'blocks'}" if parts > 1 else ""
    return f"{count(lines, 'line')} in {place}{joined}"

"""From a report to a scenario's text, with an account of what was taken and what was guessed."""

import re
from dataclasses import dataclass, replace

from farm.importer.device import ONLY_OWNS_ONE, Need, gpu_need
from farm.importer.doubts import doubts_about
from farm.importer.handlers import reveal
from farm.importer.machine import Machine, machine_in
from farm.importer.repairs import REINDENTED
from farm.importer.report import Report
from farm.importer.reproducer import Reproducer, find_other_script, find_reproducer
from farm.importer.requirements import Requirements, distribution_of, module_names, requirements_of
from farm.importer.script import header, program
from farm.importer.snippets import Post, read_post
from farm.importer.subject import likeliest_package, may_use_tensorflow
from farm.importer.symptom import Symptom, symptom_of
from farm.importer.versions import Versions, versions_in
from farm.model.errors import InputError
from farm.model.versions import version_key

_LINK = re.compile(
    r"https?://(?:colab\.[\w.]+|gist\.github\.com|(?:www\.)?kaggle\.com|drive\.google\.com"
    r"|github\.com/[\w./%-]{1,200}\.(?:ipynb|py|zip))[\w./%#?=&-]{0,200}"
)
_FIRST_WITH_KERAS = "2.6"


class NoReproducer(InputError):
    """The report was read, and holds no code to run."""


@dataclass(frozen=True)
class Imported:
    code: str  # the scenario: header and script
    title: str
    origin: str  # where the reproducer stood, in words
    dependencies: tuple[str, ...]
    versions: Versions
    symptom: Symptom
    gpu: Need
    gpu_reason: str
    only_owns_gpu: bool  # the reporter's machine has a GPU, and nothing says that the script used it
    guesses: tuple[str, ...]
    doubts: tuple[str, ...]  # why the script may not do what the reporter's did
    package: str | None  # what the script is about. None: not TensorFlow, and not known
    machine: Machine
    unmet: tuple[str, ...]  # what the reporter installed, and farm does not
    pieced: bool  # farm joined blocks or added a call, so a failure may be of farm's making


def convert(report: Report, name: str) -> Imported:
    """Runs nothing and reaches nothing. `name` is for messages."""
    posts = [read_post(text) for text in report.posts]
    reproducer = find_reproducer(posts)
    if reproducer is None and not any(map(_LINK.search, report.posts)):
        reproducer = find_other_script(posts[0])
    if reproducer is None:
        raise NoReproducer(_nothing_found(report, name))
    if any(snippet.run.cut for snippet in reproducer.snippets):
        raise InputError(f"the reproducer in {name} is too long to import: save it as a script, and run that")

    own, opening = posts[reproducer.post], posts[0]
    imports, calls = reproducer.imports, reproducer.entry_points
    script = program(reproducer.body, imports, own.setup.env, calls)
    modules = reproducer.modules | {line.split()[1].partition(".")[0] for line in imports}
    requirements = requirements_of(own.setup.installs, modules)
    text = "\n".join(dict.fromkeys((report.title, report.posts[0], report.posts[reproducer.post])))
    versions = _versions(report, reproducer, requirements, modules)
    reported = versions.reported.get("tensorflow", _FIRST_WITH_KERAS)
    if "keras" in modules - set(requirements.installed) and version_key(reported) < version_key(
        _FIRST_WITH_KERAS
    ):
        requirements.inferred.append("keras")
    package: str | None = "tensorflow"
    dependencies = requirements.all
    if not may_use_tensorflow(reproducer, modules, text):
        package = likeliest_package(modules, requirements, text)
        versions = _without_tensorflow(versions, package)
        # These come with TensorFlow, which is not installed now.
        taken = {*requirements.installed, *requirements.inferred, None}
        others = {distribution_of(module, requirements) for module in modules & {"numpy", "h5py", "requests"}}
        requirements.inferred += sorted(map(str, others - taken))
        dependencies = requirements.all[1:]

    prose = "\n".join([report.title, *opening.prose, *(own.prose if reproducer.post else ())])[:30_000]
    output = _output(report.title, own, opening, prose, script)
    symptom = symptom_of(output, prose, script)
    gpu, gpu_reason = gpu_need(script, prose, output, symptom) or (None, "")
    only_owns_gpu = gpu is None and bool(versions.gpu)
    if gpu is None:
        gpu, gpu_reason = ("prefer", ONLY_OWNS_ONE) if only_owns_gpu else ("no", "")
    script, revealed, hidden = reveal(script, symptom)
    top = header(
        title=report.title[:200],
        source=report.source,
        dependencies=dependencies,
        reported=versions.reported,
        rule=symptom.rule,
        gpu=gpu,
    )
    guesses = [
        *(["the report is very long: read its ends, and around its code and errors"] * report.thinned),
        *_changes(reproducer),
        *(f"added `{line}`" for line in imports),
        *(f"added a call of `{call.splitlines()[-1]}`" for call in calls),
        *revealed,
        *(f"set {variable}, as the report's command does" for variable in own.setup.env),
        *(f"added the dependency {each}, which the script imports" for each in requirements.inferred),
        *(
            f"left `{word[:100]}` out of the dependencies: not a plain name"
            for word in requirements.refused[:5]
        ),
        *versions.guesses,
    ]
    return Imported(
        code=f"{top}\n{script}",
        title=report.title[:200],
        origin=_origin(reproducer),
        dependencies=dependencies,
        versions=versions,
        symptom=symptom,
        gpu=gpu,
        gpu_reason=gpu_reason,
        only_owns_gpu=only_owns_gpu,
        guesses=tuple(guesses),
        doubts=(*doubts_about(reproducer, requirements), *hidden),
        package=package,
        machine=machine_in(text),
        unmet=tuple(word[:100] for word in requirements.unmet[:5]),
        pieced=len(reproducer.snippets) > 1 or bool(calls),
    )


def _output(title: str, own: Post, opening: Post, prose: str, script: str) -> list[str]:
    """The log that goes with the reproducer: a comment's own if it has one, else the opening post's."""
    if own is not opening and symptom_of(own.output, prose, script).origin == "the log":
        return own.output
    return [*opening.output, f"Title: {title}"]


def _versions(
    report: Report, reproducer: Reproducer, requirements: Requirements, modules: set[str]
) -> Versions:
    """The opening post's. Other comments are about other people's machines."""
    installed, implied = requirements.tensorflow, bool(modules & {"tensorflow", "keras", "tf_keras"})
    versions = versions_in(f"{report.posts[0]}\n\n# {report.title}", installed, implied=implied)
    if reproducer.post and "tensorflow" not in versions.reported:
        text = f"{report.posts[reproducer.post]}\n{report.posts[0]}"
        versions = versions_in(text, installed, implied=implied)
    names = module_names()
    versions.packages = {names.get(word, word): version for word, version in versions.packages.items()}
    return versions


def _without_tensorflow(versions: Versions, package: str | None) -> Versions:
    """The versions of a report about another package."""
    reported = {package: versions.packages[package]} if package and package in versions.packages else {}
    reported |= {axis: version for axis, version in versions.reported.items() if axis != "tensorflow"}
    return replace(versions, reported=reported, also=[], nightly=None, approximate=False, guesses=[])


def _changes(reproducer: Reproducer) -> list[str]:
    changes = (
        c for snippet in reproducer.snippets for c in (*snippet.commands.changes, *snippet.run.changes)
    )
    return [change for change in dict.fromkeys(changes) if change != REINDENTED]


def _origin(reproducer: Reproducer) -> str:
    first, count = reproducer.snippets[0], len(reproducer.snippets)
    lines = len([line for line in reproducer.body.split("\n") if line.strip()])
    place = "a later comment" if reproducer.post else "the notebook" if first.cell else "the opening post"
    joined = f", joined from {count} {'cells' if first.cell else 'blocks'}" if count > 1 else ""
    return f"{lines} line{'s' * (lines != 1)} in {place}{joined}"


def _nothing_found(report: Report, name: str) -> str:
    if link := next(filter(None, map(_LINK.search, report.posts)), None):
        return (
            f"no reproducer in {name}, only a link ({link[0].rstrip('.')}), which farm does not follow: "
            "download the notebook or script, and import that"
        )
    return f"no reproducer in {name}: found no Python that uses TensorFlow. Ask for a script, or paste one in"

"""Turns a report into the text of a scenario, and lists what was found and what was guessed."""

import re
from dataclasses import dataclass

from farm.importer.device import Need, gpu_need
from farm.importer.doubts import doubts_about
from farm.importer.environment import Environment, environment_of
from farm.importer.machine import Machine
from farm.importer.package import subject_names
from farm.importer.preparation import prepare
from farm.importer.repairs import REINDENTED
from farm.importer.report import Report
from farm.importer.reproducer import Reproducer, find_other_script, find_reproducer
from farm.importer.script import program, with_header
from farm.importer.sentences import Reader
from farm.importer.snippets import read_post
from farm.importer.symptom import FROM_LOG, Symptom, symptom_of
from farm.importer.traced import missing_statement
from farm.importer.versions import Versions
from farm.model.errors import InputError
from farm.model.units import count
from farm.subjects import subject_named

_LINK = re.compile(
    r"https?://(?:colab\.[\w.]+|gist\.github\.com|(?:www\.)?kaggle\.com|drive\.google\.com"
    r"|github\.com/[\w./%-]{1,200}\.(?:ipynb|py|zip))[\w./%#?=&-]{0,200}"
)
_ONE_FAMILY = frozenset(("tensorflow", "keras", "tf_keras"))  # none is a reference for another
_READ_IN_PART = "the report is very long, so farm read only its start, its end, its code and its errors"
_MAY_BE_RIGHT = "took the pasted error as the symptom, although it may be the right behaviour"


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
    references: tuple[str, ...] = ()  # what was done with each library that is only used for comparison


def convert(report: Report, name: str, package: str | None = None) -> Imported:
    """Runs no code and uses no network. `name` is for messages, and `package` is the user's --package."""
    posts = [read_post(text) for text in report.posts]
    reproducer = find_reproducer(posts, subject_names(report, package), report)
    if reproducer is None and (link := _LINK.search("\n".join(report.posts))):
        raise NoReproducer(
            f"no reproducer in {name}, only a link ({link[0].rstrip('.')}), which farm does not follow",
            "download the notebook or script, and import that",
        )
    reproducer = reproducer or find_other_script(posts[0])
    if reproducer is None:
        raise NoReproducer(
            f"no reproducer in {name}, which has no Python script",
            "ask for a script, or paste one in",
        )
    if any(snippet.cut for snippet in reproducer.snippets):
        raise InputError(f"the reproducer in {name} is too long to import", "save it as a script, and run it")

    own, opening = posts[reproducer.post], posts[0]
    environment = environment_of(report, reproducer, own.setup, package)
    versions = environment.versions
    imports, calls = environment.imports, reproducer.entry_points
    script = program(reproducer.body, imports, environment.variables, calls)

    prose = "\n".join([report.title, *opening.prose, *(own.prose if reproducer.post else ())])[:30_000]
    output = [*opening.output, f"Title: {report.title}"]
    if own is not opening and symptom_of(own.output, prose, script).origin == FROM_LOG:
        has_a_log = symptom_of(output, prose, script).origin == FROM_LOG
        if not (has_a_log and report.is_by_a_stranger(reproducer.post)):
            output = own.output  # the comment with the reproducer has a log of its own
    missing = missing_statement(script, output, prose)
    if missing and missing.can_be_added:
        calls = [*calls, missing.text]
        script = program(reproducer.body, imports, environment.variables, calls)
    prepared = prepare(script, output, own.pasted, prose, _reader(environment, script))
    symptom, references = prepared.symptom, prepared.references
    dependencies = references.applied_to(environment.dependencies)
    need = gpu_need(script, prose, output, symptom)
    gpu, gpu_reason = need or (("prefer", "the reporter's machine has one") if versions.gpu else ("no", ""))
    title = report.title[:200]
    guesses = [
        *([_READ_IN_PART] if report.thinned else []),
        *(change for change in reproducer.changes if change != REINDENTED),  # that one is a doubt
        *(f"added `{line}`" for line in imports),
        *(f"added a call of `{call.splitlines()[-1]}`" for call in calls),
        *prepared.changes,
        *([_MAY_BE_RIGHT] if symptom.may_be_right else []),
        *references.sentences,
        *(
            guess
            for guess in environment.guesses
            if set(guess.replace(",", "").split()).isdisjoint(references.left_out)
        ),
    ]
    return Imported(
        code=with_header(
            prepared.script, title, report.source, dependencies, versions.reported, symptom, gpu
        ),
        title=title,
        origin=_origin(reproducer),
        dependencies=dependencies,
        versions=versions,
        symptom=symptom,
        gpu=gpu,
        gpu_reason=gpu_reason,
        only_owns_gpu=need is None and bool(versions.gpu),
        guesses=tuple(guesses),
        doubts=tuple(doubts_about(reproducer, environment.requirements, prose, script, missing)),
        package=environment.package,
        machine=environment.machine,
        unmet=environment.unmet,
        pieced=len(reproducer.snippets) > 1 or bool(calls),
        references=tuple(references.sentences),
    )


def _reader(environment: Environment, script: str) -> Reader:
    package, versions = environment.package, environment.versions
    modules = set(subject_named(package).modules if package else environment.requirements.unknown)
    if modules & _ONE_FAMILY:
        modules |= _ONE_FAMILY
    if backend := re.search(r"KERAS_BACKEND\W+(jax|torch|numpy)", script):
        modules = modules - {"tensorflow"} | {backend[1]}
    releases = [versions.reported.get(package or ""), *map(versions.packages.get, modules), *versions.also]
    return Reader(modules, list(filter(None, releases)))


def _origin(reproducer: Reproducer) -> str:
    first, parts = reproducer.snippets[0], len(reproducer.snippets)
    lines = len([line for line in reproducer.body.split("\n") if line.strip()])
    place = "a later comment" if reproducer.post else "the notebook" if first.cell else "the opening post"
    joined = f", joined from {parts} {'cells' if first.cell else 'blocks'}" if parts > 1 else ""
    return f"{count(lines, 'line')} in {place}{joined}"

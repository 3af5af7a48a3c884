"""Turns one script of a report into a scenario, and lists what was found and what was guessed."""

import re
from dataclasses import dataclass

from farm.model.units import count
from farm.subjects import subject_named
from farm.triage.reading.device import Need, gpu_need
from farm.triage.reading.doubts import doubts_about, steps_not_taken, unset_variables
from farm.triage.reading.environment import Environment, environment_of
from farm.triage.reading.expectations import Expectation, expectations_in_code
from farm.triage.reading.machine import Machine
from farm.triage.reading.preparation import prepare
from farm.triage.reading.printed import Pasted
from farm.triage.reading.repairs import REINDENTED
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.script import program, with_header
from farm.triage.reading.sentences import Reader
from farm.triage.reading.shell import Commands
from farm.triage.reading.symptom import Symptom
from farm.triage.reading.traced import missing_statement
from farm.triage.reading.versions import Versions

_ONE_FAMILY = frozenset(("tensorflow", "keras", "tf_keras"))  # none is a reference for another
_READ_IN_PART = "the report is very long, so farm read only its start, its end, its code and its errors"
_MAY_BE_RIGHT = "took the pasted error as the symptom, although it may be the right behaviour"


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
    reader: Reader  # knows the package's modules
    references: tuple[str, ...] = ()  # what was done with each library that is only used for comparison
    expectations: tuple[Expectation, ...] = ()
    damaged: tuple[str, ...] = ()  # lines that look like code, and were left out
    is_a_check: bool = False  # it is there to show the right result
    label: str = "the script"  # what an answer calls it, if the report has several
    others: tuple["OtherScript", ...] = ()


@dataclass(frozen=True)
class OtherScript:
    account: Imported
    is_said_to_fail: bool  # if not, only runs can show that it matters
    may_be_a_bug: bool  # it is neither called a workaround nor another person's
    only_shows_a_result: bool  # it repeats the reproducer, or stands under "Expected behavior"

    @property
    def label(self) -> str:
        return self.account.label


@dataclass(frozen=True)
class Words:
    """What a report says of one script."""

    output: list[str]  # all that is not code
    prose: str
    pasted: list[Pasted]


def account_of(
    report: Report, reproducer: Reproducer, setup: Commands, words: Words, package: str | None
) -> Imported:
    environment = environment_of(report, reproducer, setup, package)
    versions, output, prose = environment.versions, words.output, words.prose
    imports, calls = environment.imports, reproducer.entry_points
    script = program(reproducer.body, imports, environment.variables, calls)
    missing = missing_statement(script, output, prose)
    if missing and missing.can_be_added:
        calls = [*calls, missing.text]
        script = program(reproducer.body, imports, environment.variables, calls)
    reader = _reader(environment, script)
    prepared = prepare(script, output, words.pasted, prose, reader)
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
        doubts=(
            *doubts_about(reproducer, environment.requirements, missing),
            *steps_not_taken(report.posts[reproducer.post], script),
            *unset_variables(prose, report.posts[reproducer.post], script),
        ),
        package=environment.package,
        machine=environment.machine,
        unmet=environment.unmet,
        pieced=len(reproducer.snippets) > 1 or bool(calls),
        references=tuple(references.sentences),
        reader=reader,
        expectations=tuple(expectations_in_code(script, words.pasted, reader)),
        damaged=tuple(line for each in reproducer.snippets for line in each.damaged if line != "..."),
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

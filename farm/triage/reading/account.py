"""Turns one script of a report into a scenario, and lists what was found and what was guessed."""

import re
from contextlib import suppress
from dataclasses import dataclass

from farm.model.units import count
from farm.subjects import subject_named
from farm.triage.reading.doubts import code_list, doubts_about, missing_statement, steps_not_taken
from farm.triage.reading.edits import with_opening
from farm.triage.reading.environment import ReportedEnvironment
from farm.triage.reading.expectations import Expectation, expectations_in_code
from farm.triage.reading.machine import GpuNeed, Machine, gpu_need, machine_in
from farm.triage.reading.names import names_in
from farm.triage.reading.posts import Post
from farm.triage.reading.references import References, without_references
from farm.triage.reading.repairs import REINDENTED
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.script import program, with_errors_raised, with_header
from farm.triage.reading.sentences import ValueReader
from farm.triage.reading.symptom import NO_ERROR, Symptom, symptom_of
from farm.triage.reading.syntax import parse
from farm.triage.reading.values import WrongValue, wrong_value_in
from farm.triage.reading.versions import NamedVersions

_ONE_FAMILY = frozenset(("tensorflow", "keras", "tf_keras"))  # none is a reference for another
_READ_IN_PART = "the report is very long, so farm read only its start, its end, its code and its errors"
_MAY_BE_RIGHT = "took the pasted error as the symptom, although it may be the right behaviour"
_HIDDEN_WARNING = re.compile(r"(?:Deprecation|Resource|Import)Warning")  # Python hides them by default


@dataclass(frozen=True)
class Imported:
    code: str  # the scenario: header and script
    title: str
    origin: str  # where the reproducer was found, in words
    dependencies: tuple[str, ...]
    versions: NamedVersions
    symptom: Symptom
    gpu: GpuNeed
    gpu_reason: str
    only_owns_gpu: bool  # the reporter's machine has a GPU, and nothing says that the script used it
    guesses: tuple[str, ...]
    doubts: tuple[str, ...]  # why the script may not do what the reporter's did
    package: str | None  # what the script is about, or None if that is an unknown package
    machine: Machine
    unmet: tuple[str, ...]  # what the reporter installed, and farm does not
    pieced: bool  # farm joined blocks or added a call, which may itself cause a failure
    reader: ValueReader  # knows the package's modules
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


def account_of(report: Report, reproducer: Reproducer, post: Post, package: str | None) -> Imported:
    """`post` holds what the report says of this script. The first line of its prose is the title."""
    environment = ReportedEnvironment(report, reproducer, post.setup, package)
    versions, requirements = environment.versions, environment.requirements
    prose = "\n".join(post.prose)[:30_000]
    doubts = list(doubts_about(reproducer, requirements.unknown))

    calls = reproducer.entry_points
    script = program(reproducer.body, environment.imports, environment.variables, calls)
    if missing := missing_statement(script, post.output):
        is_defined = names_in(parse(missing) or []).needed <= names_in(parse(script) or []).defined
        if is_defined and f"`{missing}`" in prose:  # the reporter also gives it as a step
            calls.append(missing)
            script = program(reproducer.body, environment.imports, environment.variables, calls)
        else:
            doubts.append(f"the report's traceback starts at {code_list([missing])}, which the script lacks")
    doubts += steps_not_taken(report.posts[reproducer.post], prose, script)

    reader = _reader(environment, script)
    references, value = References(script), None
    with suppress(RecursionError):  # an expression may be too deep to follow
        references = without_references(script, reader.modules, "\n".join(post.output))
        value = wrong_value_in(references, post.pasted, prose, reader)
    symptom = symptom_of(post.output, prose, references.script, value)
    shown, changes = _showing(symptom, references.script, value)
    dependencies = environment.dependencies
    names = dict.fromkeys([*dependencies, *references.installed])
    packages = tuple(dependencies.get(name, name) for name in names if name not in references.left_out)
    need = gpu_need(script, prose, post.output, symptom.evidence)
    gpu, gpu_reason = need or (("prefer", "the reporter's machine has one") if versions.gpu else ("no", ""))

    inferred = [
        name for name in requirements.inferred if name not in (environment.package, *references.left_out)
    ]
    guesses = [
        *([_READ_IN_PART] if report.thinned else []),
        *(change for change in reproducer.changes if change != REINDENTED),  # that one is a doubt
        *(f"added `{line}`" for line in environment.imports),
        *(f"added a call of `{call.splitlines()[-1]}`" for call in calls),
        *changes,
        *([_MAY_BE_RIGHT] if symptom.may_be_right else []),
        *references.sentences,
        *environment.guesses,
        *(f"added the dependency {name}, which the script imports" for name in inferred),
        *(f"left out `{word[:100]}`, which is not a package name" for word in requirements.refused[:5]),
        *versions.guesses,
    ]
    settings = {
        "title": report.title[:200],
        "source": report.source,
        "imported": True,
        "reported": versions.reported,
        "symptom": symptom.rule.symptom,
        "accept": symptom.rule.accept,
        "expected": symptom.rule.expected,
        "metric": symptom.says_slow and "rest",
        "gpu": gpu,
    }
    return Imported(
        code=with_header(shown, packages, settings),
        title=report.title[:200],
        origin=_origin(reproducer),
        dependencies=packages,
        versions=versions,
        symptom=symptom,
        gpu=gpu,
        gpu_reason=gpu_reason,
        only_owns_gpu=need is None and bool(versions.gpu),
        guesses=tuple(guesses),
        doubts=tuple(doubts),
        package=environment.package,
        machine=machine_in(environment.text),
        unmet=tuple(word[:100] for word in requirements.unmet[:5]),
        pieced=len(reproducer.snippets) > 1 or bool(calls),
        references=tuple(references.sentences),
        reader=reader,
        expectations=tuple(expectations_in_code(script, post.pasted, reader)),
        damaged=tuple(line for each in reproducer.snippets for line in each.damaged if line != "..."),
    )


def _showing(symptom: Symptom, script: str, value: WrongValue | None) -> tuple[str, list[str]]:
    """The script, changed just enough for a run to show the symptom, and those changes in words."""
    if value and symptom.rule.wrong_values and value.script != script:
        return value.script, ["made the script print the values that the report shows"]
    if NO_ERROR in symptom.rule.symptom:
        script += f'\nprint("{NO_ERROR.match}")\n'
        return script, ["added a last line that prints if the script raised no error"]
    script, changes = with_errors_raised(script, symptom.rule)
    if _HIDDEN_WARNING.search(symptom.evidence):
        script = with_opening(script, 'import warnings\n\nwarnings.simplefilter("default")\n')
        changes.append("turned on the warnings that Python hides")
    return script, changes


def _reader(environment: ReportedEnvironment, script: str) -> ValueReader:
    package, versions = environment.package, environment.versions
    modules = set(subject_named(package).modules if package else environment.requirements.unknown)
    if modules & _ONE_FAMILY:
        modules |= _ONE_FAMILY
    if backend := re.search(r"KERAS_BACKEND\W+(jax|torch|numpy)", script):
        modules = modules - {"tensorflow"} | {backend[1]}
    releases = [versions.reported.get(package or ""), *map(versions.packages.get, modules), *versions.also]
    return ValueReader(modules, list(filter(None, releases)))


def _origin(reproducer: Reproducer) -> str:
    place, parts = "the opening post", "blocks"
    if reproducer.post:
        place = "a later comment"
    elif reproducer.snippets[0].cell:
        place, parts = "the notebook", "cells"
    lines = len([line for line in reproducer.body.split("\n") if line.strip()])
    joined = f", joined from {len(reproducer.snippets)} {parts}" if len(reproducer.snippets) > 1 else ""
    return f"{count(lines, 'line')} in {place}{joined}"

"""Turns one script of a report into a scenario, and lists what was found and what was guessed."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from farm.model.requirements import name_of
from farm.model.units import count, listing
from farm.search.verdicts.flakiness import SAYS_FLAKY
from farm.triage.reading.doubts import code_list, doubts_about, steps_not_taken, variables_in
from farm.triage.reading.edits import with_opening
from farm.triage.reading.environment import ReportedEnvironment
from farm.triage.reading.expectations import Expectation, expectations_in_code
from farm.triage.reading.machine import GpuNeed, Machine, gpu_need, machine_in
from farm.triage.reading.package import ONE_FAMILY, ReportedPackages
from farm.triage.reading.posts import Post
from farm.triage.reading.prints import with_values_shown, without_references
from farm.triage.reading.repairs import REINDENTED
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.script import program, setting_lines, with_errors_raised, with_header
from farm.triage.reading.sentences import ValueReader
from farm.triage.reading.shell import READ_AT_THE_START
from farm.triage.reading.symptom import NO_ERROR, Symptom, symptom_of
from farm.triage.reading.values import StatedValues, values_in
from farm.triage.reading.versions import NamedVersions

_READ_IN_PART = "the report is very long, so farm read only its start, its end, its code and its errors"
_MAY_BE_RIGHT = "took the pasted error as the symptom, although it may be the right behaviour"
_HIDDEN_WARNING = re.compile(r"(?:Deprecation|Resource|Import)Warning")  # Python hides them by default


@dataclass(frozen=True)
class Imported:
    """One reading of a report's script. Its methods give the readings that runs have asked for."""

    script: str  # without a header, and without the changes that make a run show the symptom
    report: Report
    words: str  # the opening post without its code
    origin: str  # where the reproducer was found, in words
    package: str | None  # what the script is about, or None if nothing points to a package
    candidates: tuple[str, ...]  # all that it may be about, the likeliest first
    modules: frozenset[str]  # of `package`
    dependencies: tuple[str, ...]
    versions: NamedVersions
    symptom: Symptom
    gpu: GpuNeed
    gpu_reason: str
    only_owns_gpu: bool  # the reporter's machine has a GPU, and nothing says that the script used it
    machine: Machine
    guessed: tuple[str, ...]
    doubted: tuple[str, ...]
    undefined: frozenset[str]  # names
    unset: Mapping[str, str]  # the variables that the report sets, and the script does not
    unmet: tuple[str, ...]  # what the reporter installed, and farm does not
    pieced: bool  # farm joined blocks or added a call, which may itself cause a failure
    reader: ValueReader
    references: tuple[str, ...] = ()  # says which libraries were left out, as they are only for comparison
    expectations: tuple[Expectation, ...] = ()
    damaged: tuple[str, ...] = ()  # lines that look like code, and were left out
    env: Mapping[str, str] = field(default_factory=dict)  # for the header
    repairs: tuple[str, ...] = ()  # what was changed after a run
    shows_values: bool = False  # its expressions print their values, as at Python's prompt
    is_a_check: bool = False  # it is there to show the right result
    label: str = "the script"  # what an answer calls it, if the report has several
    others: tuple["Imported", ...] = ()
    # For one of those other scripts:
    is_said_to_fail: bool = False  # if not, only runs can show that it matters
    may_be_a_bug: bool = False  # it is neither called a workaround nor another person's
    only_shows_a_result: bool = False  # it repeats the reproducer, or stands under "Expected behavior"

    @property
    def code(self) -> str:
        """The scenario: header and script."""
        settings = {
            "title": self.report.title[:200],
            "source": self.report.source,
            "imported": True,
            "reported": self.versions.reported,
            "symptom": self.symptom.rule.symptom,
            "accept": self.symptom.rule.accept,
            "expected": self.symptom.rule.expected,
            "metric": self.symptom.metric,
            "flaky": bool(SAYS_FLAKY.search(self.words)),
            "gpu": self.gpu,
            "env": dict(self.env),
        }
        return with_header(self._showing()[0], self.dependencies, settings)

    def _showing(self) -> tuple[str, list[str]]:
        """The script, changed just enough for a run to show the symptom, and those changes in words."""
        script, rule = self.script, self.symptom.rule
        if self.shows_values or rule.wrong_values:
            shown = with_values_shown(script)
            return shown, ["made the script print the values that it computes"] * (shown != script)
        if NO_ERROR in rule.symptom:
            script += f'\nprint("{NO_ERROR.match}")\n'
            return script, ["added a last line that prints if the script raised no error"]
        script, changes = with_errors_raised(script, rule)
        if _HIDDEN_WARNING.search(self.symptom.evidence):
            script = with_opening(script, 'import warnings\n\nwarnings.simplefilter("default")\n')
            changes.append("turned on the warnings that Python hides")
        return script, changes

    @property
    def guesses(self) -> tuple[str, ...]:
        return *self.guessed, *self._showing()[1], *[_MAY_BE_RIGHT] * self.symptom.may_be_right

    @property
    def doubts(self) -> tuple[str, ...]:
        """Why the script may not do what the reporter's did."""
        lacks = f"the script uses {code_list(sorted(self.undefined))}, which the report does not define"
        settings = code_list([f"{name}={value}".rstrip("=") for name, value in self.unset.items()])
        unset = f"the report sets {settings}, and the script does not: add it to `env` in the header"
        return *([lacks] if self.undefined else []), *self.doubted, *([unset] if self.unset else [])

    def seeking(self, symptom: Symptom) -> Self:
        return replace(self, symptom=symptom)

    def importing(self, lines: Mapping[str, str]) -> Self:
        """`lines` has the import of each name."""
        script = with_opening(self.script, "\n".join(lines.values()))
        repairs = (*self.repairs, f"added {code_list(list(lines.values()))}")
        return replace(self, script=script, undefined=self.undefined - {*lines}, repairs=repairs)

    def respelled(self, wrong: str, right: str) -> Self:
        repairs = (*self.repairs, f"wrote `{right}` for `{wrong}`")
        return replace(self, script=self.script.replace(f".{wrong}", f".{right}"), repairs=repairs)

    def requiring(self, requirements: Collection[str]) -> Self:
        names = list(map(name_of, requirements))
        kept = (each for each in self.dependencies if name_of(each) not in names)
        repairs = [f"installed {listing(list(requirements))}"] if requirements else []
        return replace(self, dependencies=(*kept, *requirements), repairs=(*self.repairs, *repairs))

    def setting(self, names: Collection[str]) -> Self:
        """Sets these of the variables in `unset`."""
        early = {name: self.unset[name] for name in names if READ_AT_THE_START.fullmatch(name)}
        lines = setting_lines({name: self.unset[name] for name in names if name not in early})
        return replace(
            self,
            script=with_opening(self.script, lines) if lines else self.script,
            env={**self.env, **early},
            unset={name: value for name, value in self.unset.items() if name not in names},
            repairs=(*self.repairs, *(f"set `{name}={self.unset[name]}`" for name in names)),
        )


def account_of(reproducer: Reproducer, post: Post, packages: ReportedPackages) -> Imported:
    """`post` holds what the report says of this script. The first line of its prose is the title."""
    environment, report = ReportedEnvironment(reproducer, post.setup, packages), packages.report
    versions, requirements = environment.versions, environment.requirements
    prose, whole = "\n".join(post.prose)[:30_000], report.posts[reproducer.post]
    calls = reproducer.entry_points
    script = program(reproducer.body, environment.imports, environment.variables, calls)
    doubts = list(doubts_about(reproducer, environment.unknown, post.output))

    reader, left_out, values = _reader(environment, script), list[str](), StatedValues()
    with suppress(RecursionError):  # an expression may be too deep to follow
        script, left_out = without_references(script, reader.modules, "\n".join(post.output))
        values = values_in(script, post.pasted, prose, reader)
    # The pasted output may have lines of a library that was left out, so only runs can find the wrong one.
    symptom = symptom_of(post.output, prose, script, None if left_out else values)
    need = gpu_need(script, prose, post.output, symptom.evidence)
    gpu, gpu_reason = need or (("prefer", "the reporter's machine has one") if versions.gpu else ("no", ""))
    references = [f"{name} is only there for comparison, so its lines were left out" for name in left_out]
    inferred = (name for name in environment.inferred if name not in (environment.package, *left_out))
    guesses = [
        *([_READ_IN_PART] if report.thinned else []),
        *(change for change in reproducer.changes if change != REINDENTED),  # that one is a doubt
        *(f"added `{line}`" for line in environment.imports),
        *(f"added a call of `{call.splitlines()[-1]}`" for call in calls),
        *references,
        *environment.guesses,
        *(f"added the dependency {name}, which the script imports" for name in inferred),
        *(f"left out `{word[:100]}`, which is not a package name" for word in requirements.refused[:5]),
        *versions.guesses,
    ]
    return Imported(
        script=script,
        report=report,
        words=packages.words,
        origin=_origin(reproducer),
        package=environment.package,
        candidates=tuple(environment.candidates),
        modules=frozenset(environment.modules),
        dependencies=tuple(text for name, text in environment.dependencies.items() if name not in left_out),
        versions=versions,
        symptom=replace(symptom, values=values.proposals),
        gpu=gpu,
        gpu_reason=gpu_reason,
        only_owns_gpu=need is None and bool(versions.gpu),
        machine=machine_in(environment.text),
        guessed=tuple(guesses),
        doubted=(*doubts, *steps_not_taken(whole, script)),
        undefined=frozenset(reproducer.undefined - environment.modules),
        unset=variables_in(whole, prose, script),
        unmet=tuple(word[:100] for word in requirements.unmet[:5]),
        pieced=len(reproducer.snippets) > 1 or bool(calls),
        references=tuple(references),
        reader=reader,
        expectations=tuple(expectations_in_code(script, post.pasted, reader)),
        damaged=tuple(line for each in reproducer.snippets for line in each.damaged if line != "..."),
    )


def _reader(environment: ReportedEnvironment, script: str) -> ValueReader:
    modules = {*environment.modules, *environment.unknown}
    if modules & ONE_FAMILY:  # none of these is a reference for another
        modules |= ONE_FAMILY
    if backend := re.search(r"KERAS_BACKEND\W+(jax|torch|numpy)", script):
        modules = modules - {"tensorflow"} | {backend[1]}
    return ValueReader(modules)


def _origin(reproducer: Reproducer) -> str:
    lines = len([line for line in reproducer.body.split("\n") if line.strip()])
    joined = f", joined from {len(reproducer.snippets)} blocks" if len(reproducer.snippets) > 1 else ""
    return f"{count(lines, 'line')} in {'a later comment' if reproducer.post else 'the opening post'}{joined}"

"""A script and what its header says."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from packaging.requirements import Requirement

from farm.model.benchmarks import BenchChoice, BenchSuite, benchmark_functions
from farm.model.digest import digest
from farm.model.project import Data, Project
from farm.model.requirements import applies_to, name_of, with_defaults
from farm.model.secret import Secret
from farm.model.verdict import Rule
from farm.model.versions import minor_of

SCRIPT_NAME = "repro.py"  # what an answer calls the script, in the commands that it gives to other people


@dataclass(frozen=True)
class Scenario:
    name: str
    code: str
    title: str = ""
    source: str | None = None  # the report that it was written from. Any text: not always a URL
    dependencies: tuple[str, ...] = ()  # plain requirements
    requires_python: str | None = None
    reported: dict[str, str] = field(default_factory=dict)  # axis to version
    applies: dict[str, str] = field(default_factory=dict)  # axis to specifier
    rule: Rule = field(default_factory=Rule)
    gpu: Literal["no", "prefer", "require"] = "no"
    reduction: str | None = None  # what the script does in place of the reported op when it has no GPU
    limits: dict[str, float] = field(default_factory=dict)
    axis: str | None = None
    select: dict[str, tuple[str, ...]] = field(default_factory=dict)  # axis to selector terms
    behind: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)  # put beside the script. `NAME/` is a folder
    arguments: tuple[str, ...] = ()  # as they were typed after `--`
    argv: tuple[str, ...] = ()  # the same as the script gets them, with the paths that the sandbox has
    metric: str | None = None  # what a timing search and the charts look at by default
    higher_is_better: bool = False
    flaky: bool = False  # its author says that the symptom may not show in every run
    imported: bool = False  # made from a stranger's report
    path: str | None = None  # as the user would type it. None: shipped, or given with -c
    match: str | None = None  # the --match that took the place of the header's symptom
    asked_metric: str | None = None  # set if a flag asks to measure it: --metric, or "" for --baseline alone
    seed: int | None = None  # from --seed
    added: tuple[str, ...] = ()  # the packages that --with names without a version
    keeps_values: bool = False  # its values are compared, so each run keeps the arrays that it saved
    builds_a_wheel: bool = False  # it is farm's own script, and the run keeps the wheel that it made
    keeps_files: bool = False  # each run gives back the plain files that it wrote
    project: Project | None = None  # if set, `code` only describes it, and `path` is its folder
    bench: BenchSuite | None = None  # set unless `benchmarks` says which benchmarks there are
    choice: BenchChoice = field(default_factory=BenchChoice)  # the benchmarks that a run measures. Not stored
    data: tuple[Data, ...] = ()
    downloads: Data | None = None  # the caches that a run with the network filled
    has_network: bool = False  # this is the run that fills `downloads`
    payload: dict[str, bytes] = field(default_factory=dict)  # for farm's folder in the sandbox. Not stored
    passed: dict[str, str] = field(default_factory=dict)  # from --env: each name, and a digest of its value
    passed_values: dict[str, str] = field(default_factory=dict, repr=False)  # the values. Not stored
    # From --env and from files of the host. Only those that its own text holds anyway are stored.
    secrets: tuple[Secret, ...] = ()
    is_marked: bool = False  # in all its stored runs, marks stand in place of these values

    def adding(self, packages: tuple[str, ...]) -> "Scenario":
        return replace(self, added=packages, dependencies=with_defaults(self.dependencies, packages))

    def unmet_needs_of_tests(self, installed: Mapping[str, str]) -> dict[str, str]:
        """By package, the ranges that only a project's tests ask for, and that these versions are outside."""
        own, python = self.project.own if self.project else (), minor_of(installed["python"])
        wanted = (Requirement(each) for each in self.dependencies if name_of(each) not in map(name_of, own))
        return {
            name_of(each): f"{each.name}{each.specifier}"
            for each in wanted
            if applies_to(each, python) and name_of(each) in installed and "==" not in str(each.specifier)
            if not each.specifier.contains(installed[name_of(each)], prereleases=True)
        }

    @property
    def variables(self) -> dict[str, str]:
        """The variables that the script gets from its header and from --env."""
        return self.env | self.passed_values

    @cached_property
    def digest(self) -> str:
        """Changes when the code, its files, its arguments, its variables or its data do."""
        data = [(each.names, each.digest) for each in (*self.data, self.downloads) if each]
        optional = (self.project and self.project.identity, data, self.passed, self.bench, self.argv)
        return digest(self.code, self.files, self.env, *filter(None, optional))

    @property
    def suffix(self) -> str:
        """The end of its name in the store, which keeps the results of other tests or arguments apart."""
        if self.project:
            return self.project.suffix
        return f"-{digest(self.arguments)[:6]}" if self.arguments else ""

    @property
    def last_words(self) -> list[str]:
        """They must come at the very end of a command."""
        if self.project:
            return self.project.last_words
        return ["--", *self.arguments] if self.arguments else []

    @property
    def name_of_the_file(self) -> str:
        """Its name without the ends that its arguments and a --match add."""
        return self.plain_name.removesuffix(self.suffix)

    @property
    def name_apart(self) -> str:
        """The name for the results of a --match, if the plain name has results for another symptom."""
        return self.plain_name + self._match_suffix

    @property
    def plain_name(self) -> str:
        return self.name.removesuffix(self._match_suffix)

    @property
    def _match_suffix(self) -> str:
        return "" if self.match is None else f"-match-{digest(self.match)[:6]}"

    @cached_property
    def benchmarks(self) -> list[str]:
        """The asv-style functions and methods, without parameters, if the script is a benchmark."""
        metrics = [each for each in (self.metric, self.asked_metric) if each is not None] or (None,)
        return list(dict.fromkeys(name for each in metrics for name in benchmark_functions(self.code, each)))

    @property
    def has_benchmarks(self) -> bool:
        return bool(self.bench or self.benchmarks)

    @property
    def timed(self) -> bool:
        """Whether its runs are measurements, which need the machine to themselves."""
        return bool(self.metric or self.has_benchmarks)

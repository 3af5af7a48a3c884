"""Every option, declared once.

Each class is a set of keywords of the public functions. Each keyword has its type, for the user's type
checker, and its `Option`, which gives the flag, its help, the variable and the key in farm.toml.
A value of None is the same as leaving the keyword out.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Required, TypedDict

from farm.config import values
from farm.config.option import Option, Topic, Where, flag_of, options_of
from farm.config.sandboxes import SANDBOXES
from farm.model.errors import InputError, suggestion
from farm.model.units import parse_size

_ANYWHERE = Where.FLAG | Where.VARIABLE | Where.FILE
_NO_VARIABLE = Where.FLAG | Where.FILE
_own = partial(Option, Topic.OWN)
_script = partial(Option, Topic.SCRIPT)
_releases = partial(Option, Topic.RELEASES)
_project = partial(Option, Topic.PROJECT)
_selector = partial(_releases, values.selector, where=_ANYWHERE, many=True)
_place = partial(Option, Topic.PLACE, where=_ANYWHERE)
_without_flag = partial(_own, where=Where.VARIABLE | Where.FILE)
# These stay as they were typed, since the command that repeats a search shows them.
_tolerance = partial(Option, Topic.VALUES, str)
_timing = partial(Option, Topic.TIMING, str)


def _switch(topic: Topic, text: str, *spellings: str, where: Where = Where.FLAG) -> Option:
    return Option(topic, values.boolean, None, text, where=where, spellings=spellings)


def _list(topic: Topic, check: values.Validator, metavar: str, text: str, *spellings: str) -> Option:
    return Option(topic, values.several(check), metavar, text, many=True, spellings=spellings)


def _limit(name: str, metavar: str, text: str, default: str) -> Option:
    return Option(Topic.LIMITS, values.LIMITS[name], metavar, text, default, _ANYWHERE)


def _count(most: int, text: str, *spellings: str) -> Option:
    return _place(partial(values.whole, most=most), "N", text, spellings=spellings)


_OneText = str | None
_SomeTexts = str | Sequence[str] | None
_OnePath = str | Path | None
_SomePaths = str | Path | Sequence[str | Path] | None  # also for versions, since one may be a wheel
_Amount = str | float | None
_OnOrOff = bool | None
_RUNTIMES = ("auto", *SANDBOXES)


class _RunSettings(TypedDict, total=False):
    """Every command that runs scripts takes these."""

    package: Annotated[
        _OneText,
        _releases(
            values.package,
            "NAME",
            "Whose releases are tested, such as numpy or numpy==1.26.4. A project needs none.",
            "tensorflow",
            _ANYWHERE,
        ),
    ]
    tf: Annotated[
        _SomePaths,
        _selector("VERSIONS", "2.14.0, 2.14, a list, 2.13..2.17, '>=2.13', latest, next or nightly."),
    ]
    versions: Annotated[_SomePaths, _selector("VERSIONS", "The releases of --package.")]
    match: Annotated[_OneText, _script(values.pattern, "REGEX", "The symptom, in stdout or stderr.")]
    seed: Annotated[_Amount, _script(values.seed, "N", "Seed Python, NumPy and the package under test.")]
    env: Annotated[
        _SomeTexts,
        _list(Topic.SCRIPT, values.variable, "NAME", "Pass this variable in. Its value is not published."),
    ]
    memory: Annotated[_Amount, _limit("memory", "SIZE", "Memory for each run.", "4GiB")]
    cpus: Annotated[_Amount, _limit("cpus", "N", "Cores for each run.", "2")]
    timeout: Annotated[
        _Amount, _limit("timeout", "TIME", "Time for each run, or for each test of a project.", "60s")
    ]
    processes: Annotated[_Amount, _limit("processes", "N", "Processes and threads for each run.", "1024")]
    scratch: Annotated[_Amount, _limit("scratch", "SIZE", "Writable space for each run.", "1GiB")]
    output: Annotated[_Amount, _limit("output", "SIZE", "How much to keep of stdout, and of stderr.", "1MiB")]
    gpus: Annotated[
        _Amount,
        _place(
            values.gpus,
            "WHICH",
            "auto (as the scenario asks), none, all, a count, device=0,1 or UUIDs.",
            "auto",
        ),
    ]
    gpu_type: Annotated[
        _SomeTexts, _place(values.words, "KINDS", "Kinds of GPU, such as T4,A100. Each is tested.", many=True)
    ]
    repeat: Annotated[_Amount, _count(100_000, "Run until each environment has N runs, stored or new.")]
    jobs: Annotated[_Amount, _count(4096, "Runs at once. Default: one for each core.", "--jobs", "-j")]
    runtime: Annotated[
        _OneText, _place(values.one_of(*_RUNTIMES), "|".join(_RUNTIMES), "Where scripts run.", "auto")
    ]
    base: Annotated[_OneText, _place(values.text, "IMAGE", "The base image. Default: Debian slim.")]
    cluster: Annotated[_OneText, _place(values.text, "ADDRESS", "Run on this Ray cluster.")]
    bake: Annotated[_OnOrOff, _switch(Topic.PLACE, "Run from self-contained Docker images.", where=_ANYWHERE)]
    rerun: Annotated[
        _OnOrOff, _switch(Topic.PLACE, "Run again, even if a result is stored, and look for new releases.")
    ]
    fresh: Annotated[
        _OnOrOff,
        _switch(
            Topic.PLACE, "Start every run anew, and fork none after the script's imports.", where=_ANYWHERE
        ),
    ]
    no_sandbox: Annotated[
        _OnOrOff, _switch(Topic.PLACE, "Allow an imported scenario to run with no sandbox.")
    ]
    max_cells: Annotated[
        _Amount, _without_flag(values.whole, "N", "Ask before a matrix of more environments.", "200")
    ]
    results: Annotated[
        _OnePath, _without_flag(values.path, "PATH", "The folder of the database and the site.", "results")
    ]
    cache: Annotated[
        _OnePath, _without_flag(values.path, "PATH", "The folder of downloads and images.", "~/.cache/farm")
    ]
    cache_size: Annotated[
        _Amount, _without_flag(parse_size, "SIZE", "The most disk space that the cache may use.")
    ]
    index: Annotated[
        _OneText, _without_flag(values.url, "URL", "The package index. Default: the one that uv or pip uses.")
    ]
    extra_index: Annotated[
        _SomeTexts, _without_flag(values.urls, "URLS", "More indexes, which are asked first.")
    ]
    channel: Annotated[
        _OneText, _without_flag(values.address, "URL", "conda-forge, or a mirror's address.", "conda-forge")
    ]


class _ScriptSettings(_RunSettings, total=False):
    """A bug report chooses these itself, so triage does not take them."""

    cuda: Annotated[
        _SomePaths,
        _selector("VERSIONS", "CUDA versions, none, or auto for the release's own when a GPU is used."),
    ]
    cudnn: Annotated[_SomePaths, _selector("VERSIONS", "cuDNN releases. Default: the release's own.")]
    python: Annotated[
        _SomePaths, _selector("VERSIONS", "Python versions, such as 3.11. Default: the release's own.")
    ]
    as_of: Annotated[
        str | date | Sequence[str | date] | None,
        _selector("DATE|today", "Take dependencies as of this date. Default: the day of the release."),
    ]
    with_: Annotated[
        Mapping[str, _SomePaths] | Sequence[str] | None,
        _releases(
            values.pins,
            "NAME=VERSIONS",
            "Pin a package, and test each version. NAME alone adds it.",
            where=_NO_VARIABLE,
            many=True,
        ),
    ]
    data: Annotated[
        _SomePaths,
        _list(Topic.SCRIPT, values.path, "PATH", "A file or folder to put in the working folder, read-only."),
    ]
    allow_downloads: Annotated[
        _OnOrOff,
        _switch(Topic.SCRIPT, "Give one first run the network, to fill the caches of models and data."),
    ]
    keep: Annotated[
        _OnePath, _script(values.path, "DIR", "Copy the files that each run writes into this folder.")
    ]


class ProjectSettings(TypedDict, total=False):
    project: Annotated[
        _OnePath,
        _project(
            values.path,
            "DIR",
            "A project, in place of a script. Its tests run with pytest.",
            where=_NO_VARIABLE,
        ),
    ]
    test: Annotated[
        _SomeTexts, _list(Topic.PROJECT, values.text, "NODE_ID", "Only this test of the project.")
    ]
    command: Annotated[
        _OneText,
        _project(values.text, "COMMAND", "Run this shell command in the project, in place of pytest."),
    ]
    pytest_args: Annotated[
        Sequence[str] | None,
        _list(
            Topic.PROJECT, values.argument, "SCRIPT", "What follows goes to the script, or to pytest.", "--"
        ),
    ]
    extra: Annotated[
        _SomeTexts,
        _list(Topic.PROJECT, values.text, "NAME", "The project's extra or dependency group. Default: test."),
    ]
    requirements: Annotated[
        _SomePaths, _list(Topic.PROJECT, values.path, "FILE", "A requirements file for the project's tests.")
    ]
    lift_pins: Annotated[
        _OnOrOff,
        _switch(
            Topic.PROJECT,
            "Also test the releases that the project's requirements rule out.",
            where=_NO_VARIABLE,
        ),
    ]


class _MatrixSettings(_ScriptSettings, total=False):
    here: Annotated[
        _SomePaths,
        _list(
            Topic.RELEASES,
            lambda python: str(values.path(python)),
            "PYTHON",
            "Also run in this existing environment, and show what differs.",
        ),
    ]
    yes: Annotated[_OnOrOff, _switch(Topic.OWN, "Do not ask before a large matrix.", "--yes", "-y")]


class _ListSettings(TypedDict, total=False):
    good_env: Annotated[
        _OnePath,
        _own(values.path, "FILE", "For blame, in place of --good: `pip freeze`, `pip list` or a lock."),
    ]
    bad_env: Annotated[_OnePath, _own(values.path, "FILE", "The same in place of --bad.")]


class _ScenarioSettings(TypedDict, total=False):
    """The functions take this as their first argument, and not as a keyword."""

    scenarios: Annotated[
        _SomePaths,
        _script(
            values.several(values.text),
            "NAME|PATH",
            "A scenario's name, or any script.",
            where=_NO_VARIABLE,
            many=True,
            spellings=("--scenario", "-s"),
        ),
    ]


# The options above become fields of `Settings`. Those below are arguments of one command or a few.


class _ArgsKeyword(TypedDict, total=False):
    args: Annotated[
        str | Sequence[str | Path | float] | None,
        _script(
            values.arguments, "ARGS", "What follows -- in a command.", where=Where(0), spellings=("args",)
        ),
    ]


class CodeKeyword(_ArgsKeyword, total=False):
    code: Annotated[
        _OneText, _script(str, "CODE", "A script, in place of --scenario.", spellings=("--code", "-c"))
    ]


class _ToleranceKeywords(TypedDict, total=False):
    rtol: Annotated[_Amount, _tolerance("R", "Relative tolerance. Default: 1e-5.")]
    atol: Annotated[_Amount, _tolerance("A", "Absolute tolerance. Default: 1e-14, and more in an array.")]


class _ComparisonKeywords(TypedDict, total=False):
    threshold: Annotated[_Amount, _timing("PERCENT", "The smallest change that counts. Default: 10%.")]
    higher_is_better: Annotated[_OnOrOff, _switch(Topic.TIMING, "The metric is a rate or a score.")]
    budget: Annotated[
        _Amount, _timing("TIME", "Time for timed runs. Default: 200s, and more until there is an answer.")
    ]


class _TimingKeywords(_ComparisonKeywords, total=False):
    metric: Annotated[
        _OneText,
        _timing("M", "wall, cpu, peak_rss, import, rest, a benchmark function, or a regex with one group."),
    ]


class _SearchKeywords(
    CodeKeyword, _ScriptSettings, ProjectSettings, _ToleranceKeywords, _TimingKeywords, total=False
):
    axis: Annotated[
        _OneText, _own(str, "AXIS", "tensorflow (the default), cuda, cudnn, python, date or any package.")
    ]
    values: Annotated[
        _OnOrOff, _switch(Topic.VALUES, "Look for a change in what the script prints, logs or writes.")
    ]


_GOOD = _own(values.version, "V", "A version that passes. It may be the newer.")
_BAD = _own(values.version, "V", "A version that shows the symptom.")
_SINCE = _own(values.version, "DATE", "A day on which it passed. farm names the releases that broke it.")
_EXPLAIN = _switch(Topic.OWN, "Find the function that causes each change.")
_REPO = _own(Path, "PATH", "A git clone of the package, to name the commit.")


class RunKeywords(CodeKeyword, _MatrixSettings, ProjectSettings, total=False):
    pass


class MatrixKeywords(RunKeywords, _TimingKeywords, total=False):
    baseline: Annotated[
        _OnePath,
        Option(
            Topic.TIMING,
            values.version,
            "VERSION",
            "Time each environment against this version. --check then fails if slower.",
        ),
    ]


class CompareKeywords(RunKeywords, _ToleranceKeywords, total=False):
    pass


class ExchangeKeywords(_ArgsKeyword, _MatrixSettings, _ToleranceKeywords, total=False):
    reader: Annotated[
        _OnePath, _own(str, "NAME|PATH", "The script that reads. Default: the scenario, with FARM_ROLE=read.")
    ]


class BisectKeywords(_SearchKeywords, total=False):
    survey: Annotated[_OneText, _own(str, "minors|all", "Test every minor, or every release.")]
    nightlies: Annotated[_OnOrOff, _switch(Topic.OWN, "Also search the nightly builds, to find the day.")]
    blame: Annotated[_OnOrOff, _switch(Topic.OWN, "Find the package that causes each change.")]
    explain: Annotated[_OnOrOff, _EXPLAIN]
    repo: Annotated[_OnePath, _REPO]
    commits: Annotated[_OneText, _own(str, "A..B", "Build and search these commits of --repo.")]
    since: Annotated[str | date | None, _SINCE]


class BenchKeywords(_MatrixSettings, ProjectSettings, _ComparisonKeywords, total=False):
    bench: Annotated[_OneText, _own(str, "REGEX", "Only the benchmarks with a match in their name.")]
    blame: Annotated[_OnOrOff, _switch(Topic.OWN, "Find the package that causes each slowdown.")]
    explain: Annotated[_OnOrOff, _switch(Topic.OWN, "Find the functions that take the new time.")]


class BoundsKeywords(_ScriptSettings, ProjectSettings, total=False):
    survey: Annotated[
        _OneText, _own(str, "minors|all", "Also test every minor, or every release, of each dependency.")
    ]


NOT_FOR_BOUNDS = ("package", "tf", "versions", "cuda", "cudnn", "as_of", "match", "keep", "lift_pins")


class BlameKeywords(_SearchKeywords, _ListSettings, total=False):
    good: Annotated[_OnePath, _GOOD]
    bad: Annotated[_OnePath, _BAD]
    since: Annotated[str | date | None, _SINCE]


class ExplainKeywords(_SearchKeywords, total=False):
    good: Annotated[Required[str | Path], _GOOD]
    bad: Annotated[Required[str | Path], _BAD]
    repo: Annotated[_OnePath, _REPO]


class ShrinkKeywords(CodeKeyword, _ScriptSettings, total=False):
    out: Annotated[
        Required[str | Path], _own(Path, "FILE", "The script to write.", spellings=("--out", "-o"))
    ]
    good: Annotated[
        _OnePath, _own(values.version, "V", "A version on which it must still pass. Default: farm finds one.")
    ]
    force: Annotated[_OnOrOff, _switch(Topic.OWN, "Overwrite FILE.")]


class TriageKeywords(_RunSettings, total=False):
    budget: Annotated[_Amount, _timing("TIME", "Time for each report, without downloads. Default: 20m.")]
    explain: Annotated[_OnOrOff, _EXPLAIN]
    repo: Annotated[_OnePath, _REPO]


def every_flag(options: Mapping[str, Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for each of a command's options: None or False for one that was not given.

    The command's own are checked here. `load_settings` checks the settings.
    """
    flags = dict.fromkeys(options) | {name.removesuffix("_"): value for name, value in given.items()}
    for name in flags.keys() - options.keys():
        raise InputError(f"unknown option {name!r}", suggestion(name, options))
    for name, option in options.items():
        if name in OPTIONS:
            continue
        if flags[name] is not None:
            flags[name] = values.named(option.flags[0], option.check, flags[name])
        elif option.required:
            raise InputError(f"the option {name!r} is required")
        elif option.metavar is None:
            flags[name] = False
    return flags


def flag_words(given: Mapping[str, object]) -> list[str]:
    """The words of a command line that gives these options. A list repeats its flag."""
    words = []
    for name, value in given.items():
        if value is True:
            words.append(flag_of(name))
        elif value is not None and value is not False:
            for item in values.several(str)(value):
                words += [flag_of(name), item]
    return words


OPTIONS = options_of(_ScenarioSettings, _MatrixSettings, ProjectSettings, _ListSettings)
SELECTORS = [name for name, option in OPTIONS.items() if option.check is values.selector]

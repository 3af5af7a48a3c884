"""Every option, declared once. Its flag, variable, key in farm.toml and Python keyword come from here."""

from enum import Flag, auto
from typing import NamedTuple

from farm.config import values
from farm.config.sandboxes import SANDBOXES
from farm.model.units import parse_size


class Where(Flag):
    """Where an option may be given. Each one is also a keyword of the Python functions."""

    FLAG = auto()
    VARIABLE = auto()
    FILE = auto()


ANYWHERE = Where.FLAG | Where.VARIABLE | Where.FILE
NO_FLAG = Where.VARIABLE | Where.FILE
NO_VARIABLE = Where.FLAG | Where.FILE


class Option(NamedTuple):
    name: str
    check: values.Validator
    metavar: str | None  # what the help calls its value. None: the flag takes no value
    help: str
    default: str | None = None  # as a user would type it. None: there is none, or `help` describes it
    where: Where = ANYWHERE
    many: bool = False  # the flag may be repeated
    spellings: tuple[str, ...] = ()  # of the flag, unless the only one is --name

    @property
    def flags(self) -> tuple[str, ...]:
        return self.spellings or (f"--{self.name.replace('_', '-')}",)

    @property
    def variable(self) -> str:
        return f"FARM_{self.name.upper()}"


def _selector(name: str, metavar: str, text: str) -> Option:
    return Option(name, values.selector, metavar, text, many=True)


def _limit(name: str, metavar: str, text: str, default: str) -> Option:
    return Option(name, values.LIMITS[name], metavar, text, default)


def _count(name: str, most: int, text: str, *spellings: str) -> Option:
    return Option(name, lambda value: values.whole(value, most), "N", text, spellings=spellings)


def _switch(name: str, text: str, *spellings: str, where: Where = Where.FLAG) -> Option:
    return Option(name, values.boolean, None, text, where=where, spellings=spellings)


def _flag(name: str, check: values.Validator, metavar: str, text: str, *, many: bool = False) -> Option:
    """Only the operator can give it: no file may name a path or a command."""
    return Option(name, values.several(check) if many else check, metavar, text, where=Where.FLAG, many=many)


_RUNTIMES = ("auto", *SANDBOXES)
_TABLE = (
    Option(
        "scenarios",
        values.several(values.text),
        "NAME|PATH",
        "A scenario's name, or any script.",
        where=NO_VARIABLE,
        many=True,
        spellings=("--scenario", "-s"),
    ),
    Option(
        "project",
        values.path,
        "DIR",
        "A project, in place of a script. Its tests run with pytest.",
        where=NO_VARIABLE,
    ),
    _flag("test", values.text, "NODE_ID", "Only this test of the project.", many=True),
    _flag("command", values.text, "COMMAND", "Run this shell command in the project, in place of pytest."),
    _flag("pytest_args", values.text, "[-- ARGS]", "What follows goes to pytest.", many=True)._replace(
        spellings=("--",)
    ),
    _flag("extra", values.text, "NAME", "The project's extra or dependency group. Default: test.", many=True),
    _flag("requirements", values.path, "FILE", "A requirements file for the project's tests.", many=True),
    _switch(
        "lift_pins", "Also test the releases that the project's requirements rule out.", where=NO_VARIABLE
    ),
    _flag(
        "data", values.path, "PATH", "A file or folder to put in the working folder, read-only.", many=True
    ),
    _flag("env", values.variable, "NAME", "Pass this variable in. Its value is not published.", many=True),
    _switch("allow_downloads", "Give one first run the network, to fill the caches of models and data."),
    _flag("keep", values.path, "DIR", "Copy the files that each run writes into this folder."),
    _flag(
        "good_env", values.path, "FILE", "For blame, in place of --good: `pip freeze`, `pip list` or a lock."
    ),
    _flag("bad_env", values.path, "FILE", "The same in place of --bad."),
    Option(
        "package",
        values.package,
        "NAME",
        "Whose releases are tested, such as numpy or numpy==1.26.4.",
        "tensorflow",
    ),
    _selector("tf", "VERSIONS", "2.14.0, 2.14, a list, 2.13..2.17, '>=2.13', latest, next or nightly."),
    _selector("versions", "VERSIONS", "The releases of --package."),
    _selector("cuda", "VERSIONS", "CUDA versions, none, or auto for the release's own when a GPU is used."),
    _selector("cudnn", "VERSIONS", "cuDNN releases. Default: the release's own."),
    _selector("python", "VERSIONS", "Python versions, such as 3.11. Default: the release's own."),
    _selector("as_of", "DATE|today", "Take dependencies as of this date. Default: the day of the release."),
    Option(
        "with",
        values.pins,
        "NAME=VERSIONS",
        "Pin another package. Each version is tested.",
        where=NO_VARIABLE,
        many=True,
    ),
    Option("match", values.pattern, "REGEX", "The symptom, in stdout or stderr.", where=Where.FLAG),
    Option("seed", values.seed, "N", "Seed Python, NumPy and the package under test.", where=Where.FLAG),
    Option(
        "here",
        values.several(lambda value: str(values.path(value))),
        "PYTHON",
        "Also run in this existing environment, and show what differs.",
        where=Where.FLAG,
        many=True,
    ),
    _limit("memory", "SIZE", "Memory for each run.", "4GiB"),
    _limit("cpus", "N", "Cores for each run. A timed run gets 1 unless this is set.", "2"),
    _limit("timeout", "TIME", "Time for each run, or for each test of a project.", "60s"),
    _limit("processes", "N", "Processes and threads for each run.", "1024"),
    _limit("scratch", "SIZE", "Writable space for each run.", "1GiB"),
    _limit("output", "SIZE", "How much to keep of stdout, and of stderr.", "1MiB"),
    Option(
        "gpus",
        values.gpus,
        "WHICH",
        "auto (as the scenario asks), none, all, a count, device=0,1 or UUIDs.",
        "auto",
    ),
    Option("gpu_type", values.words, "KINDS", "Kinds of GPU, such as T4,A100. Each is tested.", many=True),
    _count("repeat", 100_000, "Run until each environment has N runs, stored or new."),
    _count("jobs", 4096, "Runs at once. Default: one for each core.", "--jobs", "-j"),
    Option("runtime", values.one_of(*_RUNTIMES), "|".join(_RUNTIMES), "Where scripts run.", "auto"),
    Option("base", values.text, "IMAGE", "The base image. Default: Debian slim."),
    Option("cluster", values.text, "ADDRESS", "Run on this Ray cluster."),
    _switch("bake", "Run from self-contained Docker images.", where=ANYWHERE),
    _switch("rerun", "Run again, even if a result is stored, and look for new releases."),
    _switch("fresh", "Start every run anew, and fork none after the script's imports.", where=ANYWHERE),
    _switch("no_sandbox", "Allow an imported scenario to run with no sandbox."),
    _switch("yes", "Do not ask before a large matrix.", "--yes", "-y"),
    Option("max_cells", values.whole, "N", "Ask before a matrix of more environments.", "200", NO_FLAG),
    Option("results", values.path, "PATH", "The folder of the database and the site.", "results", NO_FLAG),
    Option("cache", values.path, "PATH", "The folder of downloads and images.", "~/.cache/farm", NO_FLAG),
    Option("cache_size", parse_size, "SIZE", "The most disk space that the cache may use.", where=NO_FLAG),
    Option(
        "index", values.url, "URL", "The package index. Default: the one that uv or pip uses.", where=NO_FLAG
    ),
    Option("extra_index", values.urls, "URLS", "More indexes, which are asked first.", where=NO_FLAG),
    Option("channel", values.address, "URL", "conda-forge, or a mirror's address.", "conda-forge", NO_FLAG),
)
OPTIONS = {option.name: option for option in _TABLE}

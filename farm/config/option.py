"""What the table in `options.py` says about each option, and how it is read."""

from enum import Flag, StrEnum, auto
from typing import Any, NamedTuple

from farm.config import values


class Where(Flag):
    """Where an option may be given. Only a flag may name a path to read or a command to run."""

    FLAG = auto()
    VARIABLE = auto()
    FILE = auto()


class Topic(StrEnum):
    """The headings of --help, in their order."""

    OWN = "Options"
    SCRIPT = "What to run"
    RELEASES = "Which releases"
    PROJECT = "A project's tests"
    VALUES = "Changed values"
    TIMING = "Speed and memory"
    ANSWER = "The answer"
    LIMITS = "Limits of each run"
    PLACE = "Where and how often it runs"
    HELP = "Help"


class Option(NamedTuple):
    topic: Topic
    check: values.Validator
    metavar: str | None  # what the help calls its value. None: the flag takes no value
    help: str
    default: str | None = None  # as a user would type it. None: there is none, or `help` describes it
    where: Where = Where.FLAG
    many: bool = False  # the flag may be repeated
    spellings: tuple[str, ...] = ()  # of the flag, unless the only one is --name
    # `options_of` fills these in.
    name: str = ""
    required: bool = False

    @property
    def flags(self) -> tuple[str, ...]:
        return self.spellings or (flag_of(self.name),)

    @property
    def variable(self) -> str:
        return f"FARM_{self.name.upper()}"


def options_of(*classes: Any) -> dict[str, Option]:
    """The options of these classes of keywords, by name. The keyword `with_` has the name `with`."""
    options = {}
    for each in classes:
        for keyword, hint in each.__annotations__.items():
            name, required = keyword.removesuffix("_"), keyword in each.__required_keys__
            options[name] = hint.__metadata__[0]._replace(name=name, required=required)
    return options


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"

"""Checks on the values of flags, variables, farm.toml and headers.

`farm --help` imports this file, so slow imports are inside the functions.
"""

import math
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from farm.model.errors import InputError, suggestion
from farm.model.units import MIB, format_size, parse_duration, parse_size

Validator = Callable[[Any], Any]  # returns the value in its proper form, or raises InputError
Selection = dict[str, tuple[str, ...]]  # from an axis to the terms of its selector
MAX_OUTPUT = 16 * MIB
MIN_MEMORY = 32 * MIB  # the supervisor needs about half of it
MAX_CPUS = 4096
MAX_PROCESSES = 1_000_000  # Linux allows about four times as many
OWN_VARIABLES = re.compile(r"FARM_.*|LD_DEBUG.*|PYTHON(PATH|HOME)|(CUDA|NVIDIA)_VISIBLE_DEVICES")


def table(checks: Mapping[str, Validator]) -> Callable[[Any], dict[str, Any]]:
    """A table with these keys, all optional. `cache-size` and `cache_size` are one key."""

    def check(value: Any) -> dict[str, Any]:
        given = mapping(lambda key: key.replace("-", "_"), lambda item: item)(value)
        for key in given:
            if key not in checks:
                raise InputError(f"unknown key {key!r}", suggestion(key, checks))
        return {key: named(key, checks[key], item) for key, item in given.items()}

    return check


def mapping(keys: Validator, values: Validator) -> Callable[[Any], dict[str, Any]]:
    def check(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise InputError(f"{value!r} is not a table", 'write it like { name = "value" }')
        spellings: dict[str, str] = {}
        for key in value:
            if spellings.setdefault(keys(key), key) != key:
                raise InputError(f"{spellings[keys(key)]!r} and {key!r} are the same key", "remove one")
        return {keys(key): named(key, values, item) for key, item in value.items()}

    return check


def named(where: str, check: Validator, value: Any) -> Any:
    """Run a check, and say where the value came from if it fails."""
    try:
        return check(value)
    except InputError as error:
        raise InputError(f"{where}: {error.cause}", error.remedy) from None


def several(check: Validator) -> Callable[[Any], tuple[Any, ...]]:
    """A list. A single item is read as a list of one."""
    return lambda value: tuple(map(check, value if isinstance(value, list | tuple) else [value]))


def one_of(*choices: str) -> Validator:
    def check(value: Any) -> str:
        if (word := str(value).strip().lower()) not in choices:
            raise InputError(f"{value!r} is not one of {', '.join(choices)}")
        return word

    return check


def text(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InputError(f"{value!r} is not text", "put it in quotes")
    return value


def argument(value: Any) -> str:
    """One for a script. A wrong one is not quoted, because it may be a secret."""
    if not isinstance(value, str | int | float | Path) or re.search("[\0\ud800-\udfff]", str(value)):
        raise InputError("an argument is not text in UTF-8")
    return str(value)


def arguments(value: Any) -> tuple[str, ...]:
    """A list, or one text that is split as a shell would."""
    try:
        return several(argument)(shlex.split(value) if isinstance(value, str) else value)
    except ValueError:
        raise InputError("a quote is not closed", "give a list of the arguments") from None


def variable(value: Any) -> str:
    """The name of a variable. A wrong one is not quoted, because it may be the secret itself."""
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z_]\w*", value, re.ASCII):
        raise InputError(
            "this takes only the name of a variable", "write it like `TOKEN=... farm ... --env TOKEN`"
        )
    if OWN_VARIABLES.fullmatch(value):
        raise InputError(f"farm sets {value} itself, so it cannot be passed in", "leave it out")
    return value


def boolean(value: Any) -> bool:
    return one_of("true", "1", "yes", "false", "0", "no")(value) in ("true", "1", "yes")


def whole(value: Any, most: int = 999_999_999) -> int:
    found = re.fullmatch(r"\s*0*([1-9][0-9]{0,8})\s*", str(value))
    if not found or int(found[1]) > most:
        raise InputError(f"{value!r} is not a whole number from 1 up to {most:,}")
    return int(found[1])


def seed(value: Any) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", str(value).strip()) or int(value) >= 2**31:
        raise InputError(f"{value!r} is not a whole number from 0 up to {2**31 - 1:,}")
    return int(value)


def tolerance(value: Any) -> float:
    with suppress(ValueError, TypeError):
        if 0 <= float(value) < math.inf:
            return float(value)
    raise InputError(f"{value!r} is not a number of 0 or more", "write it like 1e-6")


def version(value: Any) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        spelling = getattr(value, "spelling", value)
        cause = f"{spelling} is a number, and as numbers 2.10 and 2.1 are the same"
        raise InputError(cause, f'write "{spelling}"')
    if isinstance(value, date):
        return value.isoformat()[:10]
    if isinstance(value, Path):  # of a wheel
        return str(value)
    if not text(value).strip():
        raise InputError("the version is empty", "give one, such as 2.14.0")
    return text(value).strip()


def selector(value: Any) -> tuple[str, ...]:
    if not (terms := several(version)(value)):
        raise InputError("the list is empty", 'name a version, such as "2.14.0"')
    return terms


def package(value: Any) -> str:
    from packaging.utils import InvalidName, canonicalize_name

    try:
        return canonicalize_name(text(value).strip(), validate=True)
    except InvalidName:
        raise InputError(f"{value!r} is not a package name") from None


def axis(value: Any) -> str:
    from farm.subjects import short_names

    name = package(value)
    return {**short_names(), "as-of": "date"}.get(name, name)


def pins(value: Any) -> Selection:
    """A package that is named without a version has no terms."""
    from farm.model.cell import BUILT_IN_AXES

    if isinstance(value, dict):
        return mapping(axis, selector)(value)
    pinned: Selection = {}
    for item in several(text)(value):
        found = re.fullmatch(r"\s*([\w.-]+)\s*(?:(?:=(?!=)|(?=[<>~!=]))(.+))?", item)
        if not found or (not found[2] and axis(found[1]) in BUILT_IN_AXES):
            raise InputError(
                f"{item!r} is not NAME or NAME=VERSIONS", "write it like pytest, or numpy=1.26.4"
            )
        name = axis(found[1])
        pinned[name] = pinned.get(name, ()) + (selector(found[2]) if found[2] else ())
    return pinned


def pattern(value: Any) -> object:
    from farm.model.verdict import Pattern

    return Pattern(match=text(value)) if value else None


def words(value: Any) -> tuple[str, ...]:
    """A list whose items may also be separated by commas."""
    return tuple(word.strip() for word in ",".join(several(text)(value)).split(",") if word.strip())


def path(value: Any) -> Path:
    try:
        return Path(value if isinstance(value, Path) else text(value)).expanduser()
    except RuntimeError:
        raise InputError(f"{value!r} starts with an unknown home folder", "give the full path") from None


def this_folder(value: Any) -> Path:
    """farm.toml may name only its own folder as the project, since farm runs what is in it."""
    if text(value).rstrip("/") != ".":
        raise InputError(f"{value!r} is not the folder of this file", 'write ".", or use --project DIR')
    return Path()


def address(value: Any) -> str:
    try:
        urlsplit(text(value).strip()).port  # noqa: B018 - reading it checks it
    except ValueError:  # its message may quote a password
        raise InputError("the address has an invalid host or port: a port is a number up to 65535") from None
    return str(value)


def url(value: Any) -> str:
    if not re.match(r"https?://[^/\s]", text(value)):
        raise InputError("an index's address must start with http:// or https://")
    return address(value).strip()


def urls(value: Any) -> tuple[str, ...]:
    """A list, whose items may also be separated by spaces."""
    return tuple(map(url, " ".join(several(text)(value)).split()))


def gpus(value: Any) -> str:
    word = str(value).strip()
    devices = r"(device=\d{1,4}|(device=)?(GPU|MIG)-[\w-]+)(,(\d{1,4}|(GPU|MIG)-[\w-]+))*"
    if not re.fullmatch(rf"auto|none|all|\d+|{devices}", word):
        raise InputError(f"{value!r} is not auto, none, all, a count, device=0,1 or a list of GPU UUIDs")
    if word.isdigit() and word != "0":
        whole(word, 4096)
    return "none" if word == "0" else word


def _cpus(value: Any) -> float:
    if not re.fullmatch(r"\s*[0-9]*\.?[0-9]+\s*", str(value)) or float(value) < 0.01:
        raise InputError(f"{value!r} is not a number of cores", "write it like 2 or 0.5")
    if float(value) > MAX_CPUS:
        raise InputError(f"{value!r} is too many cores", f"give {MAX_CPUS} or fewer")
    return float(value)


def _memory(value: Any) -> int:
    if (size := parse_size(value)) < MIN_MEMORY:
        least = format_size(MIN_MEMORY)
        raise InputError(f"{value!r} is too little to start Python", f"give {least} or more")
    return size


def _output(value: Any) -> int:
    if (size := parse_size(value)) > MAX_OUTPUT:
        raise InputError(f"{value!r} is too much output to keep", f"give {format_size(MAX_OUTPUT)} or less")
    return size


LIMITS: dict[str, Validator] = {
    "memory": _memory,
    "cpus": _cpus,
    "timeout": parse_duration,
    "processes": partial(whole, most=MAX_PROCESSES),
    "scratch": parse_size,
    "output": _output,
}

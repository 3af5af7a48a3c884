"""Checks on the values of flags, variables, farm.toml and headers. Each returns the value or says why not."""

import re
import tomllib
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any

from packaging.utils import InvalidName, canonicalize_name

from farm.model.errors import InputError, suggestion
from farm.model.units import MIB, format_size, parse_duration, parse_size

Check = Callable[[Any], Any]
MAX_OUTPUT = 16 * MIB
MIN_MEMORY = 32 * MIB  # the supervisor needs about half of it
MAX_CPUS = 4096
MAX_PROCESSES = 1_000_000  # Linux allows about four times as many


class _Number(float):
    """A TOML float that remembers its spelling, since 2.10 is not 2.1."""

    spelling: str


def _spelled(spelling: str) -> _Number:
    value = _Number(spelling)
    value.spelling = spelling
    return value


def parse_toml(source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(source.replace("\u00a0", " "), parse_float=_spelled)
    except (ValueError, RecursionError) as error:  # also a number of thousands of digits
        at = re.search(r"at line (\d+)", str(error))
        line = source.split("\n")[int(at[1]) - 1].strip()[:80] if at else ""
        remedy = 'write key = "value", with straight quotes around text and versions'
        raise InputError(f"not valid TOML: {error}{line and f' in `{line}`'}: {remedy}") from None


def table(checks: Mapping[str, Check]) -> Callable[[Any], dict[str, Any]]:
    """A table with these keys, all optional. `cache-size` and `cache_size` are one key."""

    def check(value: Any) -> dict[str, Any]:
        given = mapping(lambda key: key.replace("-", "_"), lambda item: item)(value)
        for key in given:
            if key not in checks:
                raise InputError(f"unknown key {key!r}: {suggestion(key, checks)}")
        return {key: named(key, checks[key], item) for key, item in given.items()}

    return check


def mapping(keys: Check, values: Check) -> Callable[[Any], dict[str, Any]]:
    def check(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise InputError(f'{value!r} is not a table: write it like {{ name = "value" }}')
        spellings: dict[str, str] = {}
        for key in value:
            if spellings.setdefault(keys(key), key) != key:
                raise InputError(f"{spellings[keys(key)]!r} and {key!r} are the same key: remove one")
        return {keys(key): named(key, values, item) for key, item in value.items()}

    return check


def named(where: str, check: Check, value: Any) -> Any:
    """Run a check, and say where the value came from if it fails."""
    try:
        return check(value)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def several(check: Check) -> Callable[[Any], tuple[Any, ...]]:
    """A list, or one item standing for a list."""
    return lambda value: tuple(map(check, value if isinstance(value, list | tuple) else [value]))


def one_of(*choices: str) -> Check:
    def check(value: Any) -> str:
        if (word := str(value).strip().lower()) not in choices:
            raise InputError(f"{value!r} is not one of {', '.join(choices)}")
        return word

    return check


def text(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InputError(f"{value!r} is not text: put it in quotes")
    return value


def boolean(value: Any) -> bool:
    return one_of("true", "1", "yes", "false", "0", "no")(value) in ("true", "1", "yes")


def whole(value: Any, most: int = 999_999_999) -> int:
    found = re.fullmatch(r"\s*0*([1-9][0-9]{0,8})\s*", str(value))
    if not found or int(found[1]) > most:
        raise InputError(f"{value!r} is not a whole number from 1 up to {most:,}")
    return int(found[1])


def up_to(most: int) -> Check:
    return lambda value: whole(value, most)


def version(value: Any) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        spelling = getattr(value, "spelling", value)
        raise InputError(
            f'{spelling} is a number, and as numbers 2.10 and 2.1 are the same: write "{spelling}"'
        )
    if isinstance(value, date):
        return value.isoformat()[:10]
    if not text(value).strip():
        raise InputError("the version is empty: give one, such as 2.14.0")
    return text(value).strip()


def selector(value: Any) -> tuple[str, ...]:
    if not (terms := several(version)(value)):
        raise InputError('the list is empty: name a version, such as "2.14.0"')
    return terms


def package(value: Any) -> str:
    try:
        return canonicalize_name(text(value).strip(), validate=True)
    except InvalidName:
        raise InputError(f"{value!r} is not a package name") from None


def axis(value: Any) -> str:
    name = package(value)
    return {"tf": "tensorflow", "as-of": "date"}.get(name, name)


def _cpus(value: Any) -> float:
    if not re.fullmatch(r"\s*[0-9]*\.?[0-9]+\s*", str(value)) or float(value) < 0.01:
        raise InputError(f"{value!r} is not a number of cores: write it like 2 or 0.5")
    if float(value) > MAX_CPUS:
        raise InputError(f"{value!r} is too many cores: give {MAX_CPUS} or fewer")
    return float(value)


def _memory(value: Any) -> int:
    if (size := parse_size(value)) < MIN_MEMORY:
        raise InputError(f"{value!r} is too little to start Python: give {format_size(MIN_MEMORY)} or more")
    return size


def _output(value: Any) -> int:
    if (size := parse_size(value)) > MAX_OUTPUT:
        raise InputError(
            f"{value!r} is more than farm keeps of a stream: give {format_size(MAX_OUTPUT)} or less"
        )
    return size


LIMITS: dict[str, Check] = {
    "memory": _memory,
    "cpus": _cpus,
    "timeout": parse_duration,
    "processes": up_to(MAX_PROCESSES),
    "scratch": parse_size,
    "output": _output,
}

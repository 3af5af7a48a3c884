"""Flags, FARM_* variables and farm.toml, merged once into a frozen object."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from platformdirs import user_cache_path

from farm.config import values
from farm.model.errors import InputError
from farm.model.run import Limits
from farm.model.scenario import Scenario
from farm.model.text import decode
from farm.model.units import GIB, MIB, parse_size
from farm.model.verdict import Pattern
from farm.subjects import subject_named
from farm.subjects.subject import Subject
from farm.subjects.tensorflow import TENSORFLOW

FILE_NAME = "farm.toml"
Selection = dict[str, tuple[str, ...]]  # axis to selector terms

_CEILING: dict[str, float] = {
    "memory": 16 * GIB,
    "cpus": 8,
    "timeout": 600,
    "processes": 4096,
    "scratch": 8 * GIB,
    "output": 8 * MIB,
}


def data_folder(name: str) -> Path:
    """`images` or `scenarios`: inside the installed package, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "_data" / name if (package / "_data").is_dir() else package.parent / name


@dataclass(frozen=True)
class Settings:
    results: Path = Path("results")
    cache: Path = field(default_factory=lambda: user_cache_path("farm"))
    cache_size: int | None = None
    index: str | None = None
    channel: str = "conda-forge"
    base: str | None = None
    runtime: str = "auto"
    bake: bool = False
    rerun: bool = False
    no_sandbox: bool = False
    yes: bool = False
    jobs: int | None = None
    repeat: int | None = None
    max_cells: int = 200
    gpus: str = "auto"
    gpu_type: tuple[str, ...] = ()
    cluster: str | None = None
    here: tuple[str, ...] = ()
    package: str = TENSORFLOW.name
    scenarios: tuple[str, ...] = ()
    match: Pattern | None = None
    # A header ranks between flags and farm.toml, so the two stay apart.
    select: Selection = field(default_factory=dict)
    file_select: Selection = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)
    file_limits: dict[str, float] = field(default_factory=dict)
    ceiling: dict[str, float] = field(default_factory=dict)

    @property
    def subject(self) -> Subject:
        return subject_named(self.package)

    @property
    def private_addresses(self) -> list[str]:
        """What published results must not hold."""
        return [address for address in (self.index, self.channel, self.cluster) if address]

    def selection(self, scenario: Scenario | None, *, matrix: bool) -> Selection:
        """The selectors in force. Those of farm.toml describe its matrix, so a search leaves them out."""
        defaults = {self.package: self.subject.matrix, **self.file_select} if matrix else {}
        return {**defaults, **(scenario.select if scenario else {}), **self.select}

    def capped(self, scenario: Scenario) -> dict[str, float]:
        """The ceilings that hold this scenario's header down."""
        ceiling = {name: max(most, self.file_limits.get(name, 0)) for name, most in _CEILING.items()}
        ceiling |= self.ceiling
        return {
            name: ceiling[name]
            for name, asked in scenario.limits.items()
            if asked > ceiling[name] and name not in self.limits
        }

    def limits_for(self, scenario: Scenario, *, timed: bool = False) -> Limits:
        chosen: dict[str, Any] = {**vars(Limits()), **({"cpus": 1} if timed else {}), **self.file_limits}
        chosen |= {**scenario.limits, **self.capped(scenario), **self.limits}
        # Scratch space is memory. Kept below the limit, it fills up before it can cause an OOM kill.
        chosen["scratch"] = min(chosen["scratch"], chosen["memory"] // 2)
        # 60 and 60.0 must be one limit, or runs under them would not be reused.
        chosen |= {name: (float if name in ("cpus", "timeout") else int)(n) for name, n in chosen.items()}
        return Limits(**chosen)


def _path(value: Any) -> Path:
    try:
        return Path(value if isinstance(value, Path) else values.text(value)).expanduser()
    except RuntimeError:
        raise InputError(f"{value!r} starts with an unknown home folder: give the full path") from None


def _pins(value: Any) -> Selection:
    if isinstance(value, dict):
        return values.mapping(values.axis, values.selector)(value)
    pins: Selection = {}
    for item in values.several(values.text)(value):
        found = re.fullmatch(r"\s*([\w.-]+)\s*(?:=(?!=)|(?=[<>~!=]))(.+)", item)
        if not found:
            raise InputError(f"{item!r} is not NAME=VERSIONS: write it like numpy=1.26.4")
        name = values.axis(found[1])
        pins[name] = pins.get(name, ()) + values.selector(found[2])
    return pins


def _gpus(value: Any) -> str:
    word = str(value).strip()
    if not re.fullmatch(
        r"auto|none|all|\d+|(device=\d{1,4}|(device=)?GPU-[\w-]+)(,(\d{1,4}|GPU-[\w-]+))*", word
    ):
        raise InputError(f"{value!r} is not auto, none, all, a count, device=0,1 or a list of GPU UUIDs")
    if word.isdigit() and word != "0":
        values.whole(word, 4096)
    return "none" if word == "0" else word


def _url(value: Any) -> str:
    if not re.match(r"https?://[^/\s]", values.text(value)):
        raise InputError("an index's address must start with http:// or https://")
    return _address(value).strip()


def _address(value: Any) -> str:
    try:
        urlsplit(values.text(value).strip()).port  # noqa: B018 - reading it checks it
    except ValueError:  # its message may quote a password
        raise InputError("the address has an invalid host or port: a port is a number up to 65535") from None
    return str(value)


_SELECTORS = ("tf", "versions", "cuda", "cudnn", "python", "as_of")
_VARIABLES: dict[str, values.Check] = {
    "results": _path,
    "cache": _path,
    "cache_size": parse_size,
    "index": _url,
    "channel": _address,
    "base": values.text,
    "runtime": values.one_of("auto", "docker", "local"),
    "bake": values.boolean,
    "jobs": values.up_to(4096),
    "repeat": values.up_to(100_000),
    "max_cells": values.whole,
    "gpus": _gpus,
    "gpu_type": lambda value: tuple(
        kind.strip()
        for kinds in values.several(values.text)(value)
        for kind in kinds.split(",")
        if kind.strip()
    ),
    "cluster": values.text,
    "package": values.package,
    **dict.fromkeys(_SELECTORS, values.selector),
}
_COMMON = {**_VARIABLES, "with": _pins, "scenarios": values.several(values.text)}
_FILE = values.table(
    {**_COMMON, "limits": values.table(values.LIMITS), "ceiling": values.table(values.LIMITS)}
)
_FLAGS: dict[str, values.Check] = {
    **_COMMON,
    **values.LIMITS,
    **dict.fromkeys(("rerun", "no_sandbox", "yes"), values.boolean),
    "here": values.several(lambda value: str(_path(value))),
    "match": lambda value: Pattern(match=values.text(value)) if value else None,
}
OPTION_NAMES = frozenset(_FLAGS)


def load_settings(flags: Mapping[str, Any] | None = None) -> Settings:
    """Flags (by their names, None where not given) over variables over the farm.toml in this folder."""
    given = {
        key: values.named(name, check, os.environ[name])
        for key, check in (_VARIABLES | values.LIMITS).items()
        if os.environ.get(name := f"FARM_{key.upper()}", "").strip()
    }
    given |= {
        key: values.named(f"--{key.replace('_', '-')}", _FLAGS[key], value)
        for key, value in (flags or {}).items()
        if value is not None
    }
    file = _read_file(Path(FILE_NAME))
    package = given.get("package", file.get("package", TENSORFLOW.name))
    if package != TENSORFLOW.name and "tf" in given:
        raise InputError(f"--tf selects TensorFlow, but the subject is {package}: use --versions")
    select, file_select = _take_selection(given, package), _take_selection(file, package)
    if package != file.get("package", TENSORFLOW.name):
        file_select = {}  # that matrix is another subject's
        file.pop("scenarios", None)
    limits = {name: given.pop(name) for name in values.LIMITS if name in given}
    file_limits = file.pop("limits", {})
    merged = {"index": _ambient_index(), **file, **given}
    for name in ("results", "cache"):
        merged[name] = merged.get(name, getattr(Settings(), name)).absolute()
        if merged[name].exists() and not merged[name].is_dir():
            raise InputError(f"{merged[name]} is a file: set FARM_{name.upper()} to a folder")
    return Settings(**merged, select=select, file_select=file_select, limits=limits, file_limits=file_limits)


def _read_file(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        if path.stat().st_size > MIB:
            raise InputError(f"{path} is over 1 MiB, the limit for a settings file")
        source = decode(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return dict(values.named(str(path), lambda text: _FILE(values.parse_toml(text)), source))


def _take_selection(layer: dict[str, Any], package: str) -> Selection:
    named = {
        package if key == "versions" else values.axis(key): layer.pop(key)
        for key in _SELECTORS
        if key in layer
    }
    return {**layer.pop("with", {}), **named}


def _ambient_index() -> str | None:
    """The mirror that uv or pip is already told to use."""
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        if os.environ.get(name):
            return str(values.named(name, _url, os.environ[name]))
    return None

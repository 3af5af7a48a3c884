"""The types of the Python functions' keywords. A test checks their names against `OPTIONS`."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TypedDict

Versions = str | Path | Sequence[str | Path]


class TriageKeywords(TypedDict, total=False):
    """A value of None is the same as leaving the keyword out."""

    package: str | None
    tf: Versions | None
    versions: Versions | None
    match: str | None
    env: str | Sequence[str] | None
    seed: str | int | None
    memory: str | int | None
    cpus: str | float | None
    timeout: str | float | None
    processes: str | int | None
    scratch: str | int | None
    output: str | int | None
    gpus: str | int | None
    gpu_type: str | Sequence[str] | None
    repeat: str | int | None
    jobs: str | int | None
    runtime: str | None
    base: str | None
    cluster: str | None
    bake: bool | None
    rerun: bool | None
    fresh: bool | None
    no_sandbox: bool | None
    max_cells: str | int | None
    results: str | Path | None
    cache: str | Path | None
    cache_size: str | int | None
    index: str | None
    extra_index: str | Sequence[str] | None
    channel: str | None


class Keywords(TriageKeywords, total=False):
    cuda: Versions | None
    cudnn: Versions | None
    python: Versions | None
    as_of: str | date | Sequence[str | date] | None
    with_: Mapping[str, Versions] | Sequence[str] | None
    project: str | Path | None
    test: str | Sequence[str] | None
    command: str | None
    pytest_args: Sequence[str] | None
    extra: str | Sequence[str] | None
    requirements: str | Path | Sequence[str | Path] | None
    lift_pins: bool | None
    data: str | Path | Sequence[str | Path] | None
    allow_downloads: bool | None
    keep: str | Path | None


class MatrixKeywords(Keywords, total=False):
    here: str | Path | Sequence[str | Path] | None
    yes: bool | None


class SearchKeywords(Keywords, total=False):
    metric: str | None
    threshold: str | float | None
    higher_is_better: bool | None
    budget: str | float | None
    values: bool | None
    rtol: str | float | None
    atol: str | float | None

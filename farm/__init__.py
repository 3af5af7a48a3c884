"""Reproduce, bisect and benchmark a script across the releases of TensorFlow, CUDA or any package.

These functions and `FarmError` are the whole public API. Every submodule is internal.

Options are the command line's flags as keywords, such as `tf="2.13..2.17"`, `memory="2GiB"` or
`with_={"numpy": "1.26"}`. The answers are the objects that `--json` prints.
"""

from __future__ import annotations

from contextlib import contextmanager
from importlib import import_module

from farm.model.errors import FarmError

# Five functions have the name of a package. Python binds that name when it first imports the package,
# so the packages, which are empty, are imported before the functions are defined.
for _package in ("bisect", "blame", "explain", "shrink", "triage"):
    import_module(f"farm.{_package}")

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Mapping, Sequence
    from os import PathLike
    from pathlib import Path
    from typing import TypeVar, Unpack

    import pandas

    from farm.config.keywords import Keywords, MatrixKeywords, SearchKeywords, TriageKeywords
    from farm.config.settings import Settings
    from farm.model.answers import (
        BlameJson,
        CompareJson,
        ExchangeJson,
        ExplainJson,
        FindingJson,
        MatrixJson,
        ShrinkJson,
        TriageJson,
    )
    from farm.model.scenario import Scenario
    from farm.search.measure import Measure
    from farm.store.database import Store
    from farm.system.control import Control

    _Name = str | PathLike[str]
    _Answer = TypeVar("_Answer")

__all__ = [
    "FarmError",
    "bisect",
    "blame",
    "compare",
    "exchange",
    "explain",
    "matrix",
    "results",
    "shrink",
    "triage",
]


def matrix(
    scenario: _Name | Sequence[_Name] | None = None,
    *,
    code: str | None = None,
    **options: Unpack[MatrixKeywords],
) -> MatrixJson:
    """Run scenarios, by name or path, on the product of the selectors."""
    from farm.commands.matrix import run_matrix

    with _running(scenario, code, options, only_one=False) as (scenarios, settings, store, control):
        return _plain(run_matrix(scenarios, settings, store, control).to_json())


def bisect(
    scenario: _Name | None = None,
    *,
    code: str | None = None,
    axis: str | None = None,
    survey: str | None = None,
    nightlies: bool = False,
    blame: bool = False,
    explain: bool = False,
    repo: _Name | None = None,
    commits: str | None = None,
    **options: Unpack[SearchKeywords],
) -> FindingJson:
    """Find the releases that brought a symptom or a slowdown, and those that fixed it."""
    from farm.bisect.bisection import BisectOptions, run_bisect

    own = BisectOptions(
        axis, survey, nightlies, blame, _measure(options), explain=explain, repo=_path(repo), commits=commits
    )
    with _running(scenario, code, options, own.measure.metric) as ([one], settings, store, control):
        return _plain(run_bisect(one, own, settings, store, control).to_json())


def blame(
    scenario: _Name | None = None,
    *,
    good: _Name | None = None,
    bad: _Name | None = None,
    good_env: _Name | None = None,
    bad_env: _Name | None = None,
    code: str | None = None,
    axis: str | None = None,
    **options: Unpack[SearchKeywords],
) -> BlameJson:
    """Find the package that makes the difference between two versions, or two saved environments."""
    from farm.commands.blame import run_blame
    from farm.config.values import version

    measure, lists = _measure(options), {"good_env": _path(good_env), "bad_env": _path(bad_env)}
    with _running(scenario, code, {**options, **lists}, measure.metric) as ([one], settings, store, control):
        found = run_blame(
            one,
            settings,
            store,
            control,
            good=None if good is None else version(good),
            bad=None if bad is None else version(bad),
            axis=axis,
            measure=measure,
        )
        return _plain(found.to_json())


def explain(
    scenario: _Name | None = None,
    *,
    good: _Name,
    bad: _Name,
    code: str | None = None,
    repo: _Name | None = None,
    axis: str | None = None,
    **options: Unpack[SearchKeywords],
) -> ExplainJson:
    """Find the function that makes the difference between two versions. With `repo`, also its commit."""
    from farm.config.values import version
    from farm.explain.workflow import run_explain

    measure, ends = _measure(options), {"good": version(good), "bad": version(bad)}
    with _running(scenario, code, options, measure.metric) as ([one], settings, store, control):
        found = run_explain(
            one, settings, store, control, axis=axis, measure=measure, repo=_path(repo), **ends
        )
        return _plain(found.to_json())


def shrink(
    scenario: _Name | None = None,
    *,
    out: _Name,
    code: str | None = None,
    good: _Name | None = None,
    force: bool = False,
    **options: Unpack[Keywords],
) -> ShrinkJson:
    """Write the smallest script with the same symptom to `out`. With `good`, it must still pass there."""
    from pathlib import Path

    from farm.commands.shrink import run_shrink
    from farm.config.values import version

    with _running(scenario, code, options) as ([one], settings, store, control):
        passing = None if good is None else version(good)
        return _plain(
            run_shrink(one, settings, store, control, Path(out), good=passing, force=force).to_json()
        )


def compare(
    scenario: _Name | None = None,
    *,
    code: str | None = None,
    rtol: str | float | None = None,
    atol: str | float | None = None,
    **options: Unpack[MatrixKeywords],
) -> CompareJson:
    """Find which versions give which values: what the script prints, and the arrays that it saves."""
    from farm.commands.compare import run_compare
    from farm.search.measure import Measure

    with _running(scenario, code, options) as ([one], settings, store, control):
        return _plain(run_compare(one, Measure(rtol=rtol, atol=atol), settings, store, control).to_json())


def exchange(
    scenario: _Name,
    *,
    reader: _Name | None = None,
    rtol: str | float | None = None,
    atol: str | float | None = None,
    **options: Unpack[MatrixKeywords],
) -> ExchangeJson:
    """Find which releases can read the files that the scenario writes on each, and with which values."""
    from farm.commands.exchange import run_exchange
    from farm.search.measure import Measure

    tolerance, name = Measure(rtol=rtol, atol=atol).tolerance, None if reader is None else str(reader)
    with _running(scenario, None, options) as ([one], settings, store, control):
        return _plain(run_exchange(one, name, tolerance, settings, store, control).to_json())


def triage(
    report: _Name, *, explain: bool = False, repo: _Name | None = None, **options: Unpack[TriageKeywords]
) -> TriageJson:
    """Answer a bug report: a file, a folder of them, or a GitHub issue's URL."""
    import logging
    from pathlib import Path

    from farm.config.keywords import TriageKeywords
    from farm.report.public import Public
    from farm.report.site import update_site
    from farm.report.triage import to_json
    from farm.store.database import Store
    from farm.system.control import Control
    from farm.triage.workflow import reports_in, run_triage, triage_settings

    settings, own = triage_settings(
        _flags(options, TriageKeywords.__annotations__), explain=explain, repo=_path(repo)
    )
    several, control = Path(report).is_dir(), Control()
    reports = reports_in(Path(report)) if several else [str(report)]
    with Store(settings.results) as store:
        answers = list(run_triage(reports, settings, store, control, several=several, options=own))
        update_site(store, settings, control.progress, logging.getLogger("farm").warning)
        public = list(map(Public(store, settings.private_addresses).triage, answers))
    found: TriageJson = {"schema": 1, "reports": list(map(to_json, answers, public))}
    return _plain(found)


def results(folder: _Name | None = None, *, tests: bool = False) -> pandas.DataFrame:
    """A row for each stored result, or with `tests` for each test of a project in each result.

    `folder` is the results folder, if not the configured one.
    """
    from farm.config.settings import load_settings
    from farm.store.database import Store
    from farm.store.frames import results_frame, tests_frame

    home = load_settings({"results": None if folder is None else str(folder)}).results
    with Store(home, only_read=True) as store:
        return tests_frame(store) if tests else results_frame(store)


@contextmanager
def _running(
    scenario: _Name | Sequence[_Name] | None,
    code: str | None,
    options: Mapping[str, object],
    metric: str | None = None,
    *,
    only_one: bool = True,
) -> Iterator[tuple[list[Scenario], Settings, Store, Control]]:
    """What a workflow takes. After the block, the site is brought up to date."""
    import logging

    from farm.config.options import OPTIONS
    from farm.config.settings import load_settings
    from farm.config.values import several
    from farm.model.errors import InputError
    from farm.preparation.default_package import missing_package
    from farm.preparation.scenarios import open_store_for
    from farm.preparation.selection import chosen_scenarios
    from farm.report.site import update_site
    from farm.system.control import Control

    flags = _flags(options, OPTIONS)
    flags["scenarios"] = None if scenario is None else several(str)(scenario)
    settings = load_settings(flags, has_code=code is not None)
    if only_one and not settings.project and (scenario is None) == (code is None):
        raise InputError("give either a scenario or code, or a project")
    chosen, control = chosen_scenarios(settings, code)[: 1 if only_one else None], Control()
    for complaint in filter(None, (missing_package(each, settings) for each in chosen)):
        logging.getLogger("farm").warning("%s", complaint)
    with open_store_for(chosen, settings, control.progress, metric) as (store, scenarios):
        yield scenarios, settings, store, control
        update_site(store, settings, control.progress, logging.getLogger("farm").warning)


def _path(name: _Name | None) -> Path | None:
    from pathlib import Path

    return None if name is None else Path(name)


def _flags(options: Mapping[str, object], known: Collection[str]) -> dict[str, object]:
    from farm.model.errors import InputError, suggestion

    flags = {name.removesuffix("_"): value for name, value in options.items()}
    for name in flags.keys() - known:
        raise InputError(f"unknown option {name!r}", suggestion(name, known))
    return flags


def _measure(options: SearchKeywords) -> Measure:
    """Takes the options of timings and values out of `options`."""
    from farm.search.measure import Measure

    metric, threshold = options.pop("metric", None), options.pop("threshold", None)
    higher_is_better, budget = options.pop("higher_is_better", None), options.pop("budget", None)
    values, rtol, atol = options.pop("values", None), options.pop("rtol", None), options.pop("atol", None)
    return Measure(metric, threshold, bool(higher_is_better), budget, bool(values), rtol, atol)


def _plain(answer: _Answer) -> _Answer:
    """With lists for tuples, exactly as it would be read back from --json."""
    import json

    plain: _Answer = json.loads(json.dumps(answer))
    return plain

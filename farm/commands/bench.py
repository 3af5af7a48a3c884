"""farm bench: every change of every benchmark of a suite, across the selected versions."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from farm.bench.causes import BenchOptions, with_causes
from farm.bench.lines import default_versions, lines_of, with_one_python
from farm.bisect.reproduce import farm_command
from farm.commands.matrix import confirm_size, selected_cells
from farm.config.options import flag_words
from farm.config.settings import Settings
from farm.execution.runner import Runner, open_runner
from farm.model.bench import BenchReport, Conditions, Variant
from farm.model.benchmarks import BenchChoice
from farm.model.errors import InputError
from farm.model.gaps import Gap, distinct
from farm.model.scenario import Scenario
from farm.model.verdict import Result
from farm.model.versions import in_order
from farm.privacy.addresses import host_token
from farm.search.benchmarks.evidence import BenchEvidence
from farm.search.benchmarks.gaps import gaps_of
from farm.search.locate import search
from farm.store.database import Store
from farm.system.control import Control

_USUAL_ROUNDS = 8  # for the display of progress


def run_bench(
    scenario: Scenario, settings: Settings, store: Store, control: Control, **own: Any
) -> BenchReport:
    options = BenchOptions(**own)
    rules = options.measure.bench_rules(scenario)
    scenario = replace(scenario, choice=BenchChoice(_checked(options.bench or "")))
    with open_runner(scenario, settings, store, control) as runner:
        cells = selected_cells(runner)
        if len(cells) == 1 and (versions := default_versions(runner.environments)):
            runner = runner.of(scenario, {**settings.select, settings.package: versions})
            cells = selected_cells(runner)
        confirm_size(len(cells), settings, control.progress)
        lines = {each: with_one_python(axis, runner.environments) for each, axis in lines_of(cells).items()}
        rules = replace(rules, lines=len(lines), seconds=rules.seconds and rules.seconds / len(lines))
        searches = {variant: BenchEvidence(runner, axis, rules) for variant, axis in lines.items()}
        with runner.progress.phase("searching", _USUAL_ROUNDS * len(cells)):
            for evidence in searches.values():
                search(evidence)
        report = _report(runner, searches, rules.threshold)
        _check_found(report, searches, options)
        report = with_causes(
            report, runner, {variant.label: axis for variant, axis in lines.items()}, options
        )
        flags = {
            "bench": options.bench,
            **vars(options.measure),
            "blame": options.blame,
            "explain": options.explain,
        }
        command = farm_command(runner.environments.settings, scenario, flag_words(flags), "bench")
        timed = {each.run.id for each in _timed_results(searches)}
        runs = tuple(sorted(runner.ledger.made | timed))
        report = replace(report, command=command, executed=runner.ledger.executed, runs=runs)
        store.adopt(scenario)
        store.add_bench(scenario, report)
        return report


def _checked(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise InputError(
            f"--bench {pattern!r} is not a regular expression ({error})", r"write ( as \("
        ) from None
    return pattern


def _check_found(
    report: BenchReport, searches: Mapping[Variant, BenchEvidence], options: BenchOptions
) -> None:
    listings = [each for evidence in searches.values() for each in evidence.suite.listings.values()]
    if report.benchmarks or not any(each.result.run.outcome.wall_s and not each.broken for each in listings):
        return
    if options.bench:
        raise InputError(
            f"no benchmark's name matches --bench {options.bench!r}", "leave it out to run them all"
        )
    raise InputError(f"{report.scenario} has no benchmark", "name each time_..., or use pytest-benchmark")


def _report(runner: Runner, searches: Mapping[Variant, BenchEvidence], threshold: float) -> BenchReport:
    benchmarks, changes, gaps = [], [], list[Gap]()
    for variant, evidence in searches.items():
        line, label = evidence.axis.versions, variant.label
        benchmarks += [replace(each.benchmark(line), variant=label) for each in evidence.histories.values()]
        changes += [replace(each, variant=label) for each in evidence.changes(line)]
        own = gaps_of(evidence.histories, evidence.suite, line)
        gaps += [replace(gap, text=f"With {label}: {gap.text}") if label else gap for gap in own]
    axis = next(iter(searches.values())).axis
    if runner.subject_unused and axis.is_subject:
        gaps.append(
            Gap("subject_unused", f"The benchmarks never import {axis.name}: name theirs with --package.")
        )
    report = BenchReport(
        runner.scenario.name,
        axis.base.package,
        axis.name,
        axis.versions,
        "changes",
        tuple(benchmarks),
        tuple(sorted(changes, key=lambda each: each.rank)),
        _conditions(runner, searches),
        threshold,
        tuple(searches),
        distinct(gaps, runner.gaps),
    )
    if changes:
        return report
    counts = [sum(timing.value is not None for timing in each.timings) for each in benchmarks]
    if report.gaps or max(counts, default=0) < min(2, len(axis.versions)):
        return replace(report, conclusion="inconclusive")
    return replace(report, conclusion="never" if len(axis.versions) > 1 else "measured")


def _timed_results(searches: Mapping[Variant, BenchEvidence]) -> list[Result]:
    return [each for own in searches.values() for runs in own.suite.results.values() for each in runs]


def _conditions(runner: Runner, searches: Mapping[Variant, BenchEvidence]) -> Conditions:
    results = _timed_results(searches)
    if not results:
        return Conditions(0, runner.environments.device, None)
    run = results[-1].run
    return Conditions(
        min(math.ceil(run.limits.cpus), run.place.cores),
        run.device,
        run.place,
        run.outcome.gpu.name if run.outcome.gpu else None,
        tuple(in_order({each.cell.python for each in results if each.cell.python})),
        host=host_token(runner.store.salt()),
    )

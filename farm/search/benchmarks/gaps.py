"""What a search of benchmarks could not look at."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from farm.model.gaps import Gap
from farm.model.units import count, listing
from farm.sandbox.interface import SCRIPT
from farm.search.benchmarks.history import BenchHistory
from farm.search.benchmarks.runs import SuiteRuns
from farm.search.timings.finding import in_words
from farm.subjects.packages import DISTRIBUTIONS

_NAMED = 3


def gaps_of(histories: Mapping[str, BenchHistory], suite: SuiteRuns, line: Sequence[str]) -> list[Gap]:
    tested = [version for version in line if version in suite.listings]
    return [
        *_of_versions(suite, tested),
        *_before_any_value(histories, suite, tested),
        *_of_modules(suite, tested),
        *_without_values(histories, suite, tested),
        *_undecided(histories, line),
    ]


def _of_versions(suite: SuiteRuns, versions: Sequence[str]) -> Iterator[Gap]:
    obstacles = defaultdict[str, list[str]](list)
    for version in versions:
        idle = [each.run.outcome.idle for each in suite.results.get(version, ())]
        if obstacle := suite.listings[version].obstacle or (idle and all(idle) and idle[0]):
            obstacles[obstacle].append(version)
    for obstacle, own in obstacles.items():
        yield Gap("untestable", f"{listing(own, 6)} could not be tested: {obstacle.rstrip('.')}.")


def _before_any_value(
    histories: Mapping[str, BenchHistory], suite: SuiteRuns, versions: Sequence[str]
) -> Iterator[Gap]:
    """Where no benchmark runs yet, nothing fails anew, but nothing is compared either."""
    empty = []
    for version in (each for each in versions if not suite.listings[each].obstacle):
        timings = [history.timing(version) for history in histories.values()]
        if any(each.value is not None for each in timings):
            break
        empty += [(version, each.reason) for each in timings[:1]]
    else:
        return  # `_without_values` names those that run nowhere
    if empty:
        where = listing([version for version, _ in empty], 6)
        yield Gap("untestable", f"No benchmark has a value on {where}: {_with_advice(empty[-1][1])}")


def _of_modules(suite: SuiteRuns, versions: Sequence[str]) -> Iterator[Gap]:
    """The benchmarks of a module that no version can import are not even known by name."""
    if suite.left_out:
        names = listing(suite.left_out, _NAMED)
        yield Gap("uncalled", f"The asv benchmarks in {names} were left out: run `farm bench` on them alone.")
    listings = [suite.listings[version] for version in versions if not suite.listings[version].obstacle]
    for broken in listings[-1].broken if listings else ():
        if all(any(each.module == broken.module for each in own.broken) for own in listings):
            what = "The suite" if broken.module in ("", SCRIPT) else broken.module
            yield Gap(
                "uncalled", f"{what} could not be loaded on any version: {_with_advice(broken.problem)}"
            )


def _without_values(
    histories: Mapping[str, BenchHistory], suite: SuiteRuns, versions: Sequence[str]
) -> Iterator[Gap]:
    """A benchmark may need a recent release. But it must not go missing, or fail everywhere."""
    versions = [version for version in versions if not suite.listings[version].obstacle]
    missing = defaultdict[tuple[str, str], list[str]](list)
    for name, history in histories.items():
        timings = [history.timing(version) for version in versions if history.count(version)]
        has_run = False
        for timing in timings:
            if timing.state == "untestable" or (has_run and timing.state in ("skipped", "absent")):
                missing[f"on {timing.version}", timing.reason].append(name)
                break
            if timing.state == "measured" and timing.reason:
                missing[
                    f"on {timing.version}", timing.reason.partition(" runs: ")[2] + ", in some runs"
                ].append(name)
            has_run |= timing.state == "measured"
        failures = [timing for timing in timings if timing.state == "fails"]
        if failures and not has_run:
            missing["on any version", failures[-1].reason].append(name)
    for (where, reason), names in missing.items():
        yield Gap(
            "no_value", f"There is no value {where} for {listing(names, _NAMED)}: {_with_advice(reason)}"
        )


def _with_advice(problem: str) -> str:
    missing = re.match(r"ModuleNotFoundError: No module named '(\w+)'", problem)
    advice = (
        f" If it is a package, add `--with {DISTRIBUTIONS.get(missing[1], missing[1])}`." if missing else ""
    )
    return f"{problem.rstrip('.')}.{advice}"


def _undecided(histories: Mapping[str, BenchHistory], line: Sequence[str]) -> Iterator[Gap]:
    pairs = [(own, *each) for own in histories.values() for each in own.open_pairs(line).items()]
    pairs.sort(key=lambda each: -abs(each[2].change))
    named = [
        f"{own.metric.name} from {before} to {after} ({in_words(seen, own.metric)} so far)"
        for own, (before, after), seen in pairs
    ]
    if named:
        text = (
            f"The timings vary too much to decide {count(len(named), 'comparison')}: {listing(named, _NAMED)}"
        )
        text += ", which --json lists" if len(named) > _NAMED else ""
        yield Gap("undecided", f"{text}. Raise --budget, or choose fewer benchmarks with --bench.")
    for history in histories.values():
        for (before, after), why in history.incomparable(line):
            yield Gap("no_value", f"{history.metric.name} was not compared from {before} to {after}: {why}.")

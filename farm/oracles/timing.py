"""What `--metric M` means, and its value in a stored run."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import regex

from farm.model.benchmarks import WARMUP
from farm.model.errors import InputError, suggestion
from farm.model.run import Measured, Outcome
from farm.model.scenario import Scenario
from farm.model.units import format_size
from farm.model.verdict import compiled, matches_of
from farm.oracles.signatures import signature_of

DEFAULT_THRESHOLD = 0.1
BUILT_IN = {"wall": "s", "cpu": "s", "peak_rss": "B", "import": "s", "rest": "s"}

_JSON_NAMES = {"wall_s": "wall", "cpu_s": "cpu", "peak_rss_bytes": "peak_rss"}
_FUNCTION_UNITS = {"time": "s", "timeraw": "s", "mem": "B", "peakmem": "B"}
_NAME = re.compile(r"[\w.-]*")
_HAS_PARAMETERS = re.compile(r"\bparams\b|\bparameterize\b|\bbenchmark_name\b")
_RATE = re.compile(r"(?i)(?:/ ?|per )(?:s|sec|second|min|minute|h|hour)$|^(?:[kmgt]?(?:flops|hz)|[qf]ps)$")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_LONG_NUMBER = re.compile(rf"(?<![\d.,])(?:[\d.]+[eE][-+]?\d+|{_GROUPED.pattern}(?!,?\d))")
_PERCENT = re.compile(r"(\d{1,6}(?:\.\d*)?|\.\d+)\s*(%?)")


@dataclass(frozen=True)
class MetricValue:
    """A finite value above zero, or the reason why there is none."""

    value: float | None
    reason: str = ""


@dataclass(frozen=True)
class Metric:
    """A built-in name, a benchmark function's name, or a regular expression with one group."""

    name: str
    higher_is_better: bool = False
    benchmark_unit: str | None = None  # set for a benchmark that a run has found, whatever its name is

    @classmethod
    def of(cls, benchmark: Measured, higher_is_better: bool = False) -> "Metric":
        """As in asv, lower is better. But a rate is not, and the user can say so of any track_ function."""
        is_a_cost = benchmark.unit in ("s", "B")
        is_a_rate = bool(_RATE.search(benchmark.unit))
        return cls(benchmark.name, not is_a_cost and (higher_is_better or is_a_rate), benchmark.unit)

    @property
    def printed(self) -> bool:
        """Whether it is read from the output, which `Store.results` leaves out until asked."""
        return self.benchmark_unit is None and not _NAME.fullmatch(self.name)

    @property
    def unit(self) -> str:
        """Seconds are "s" and bytes are "B". A number that the script chose has none."""
        if self.benchmark_unit is not None or self.printed:
            return self.benchmark_unit or ""
        function = self.name.removesuffix(WARMUP).rpartition(".")[2]
        return BUILT_IN.get(self.name) or _FUNCTION_UNITS.get(function.partition("_")[0], "")

    def read(self, outcome: Outcome) -> MetricValue:
        if reason := outcome.error or outcome.skip or outcome.metric_problems.get(self.name):
            return MetricValue(None, reason)
        # A run that failed stopped early, so its time is wrong. A function that finished is still valid.
        finished = self.name in outcome.metrics and self.name not in BUILT_IN
        if not finished and (failure := signature_of(outcome)):
            if failure.kind == "timeout":
                return MetricValue(None, "timed out, and may be far slower: raise --timeout")
            return MetricValue(None, failure.text)
        if outcome.idle:
            return MetricValue(None, outcome.idle)
        if self.printed:
            return self._from_output(outcome)
        if (value := outcome.all_metrics.get(self.name)) is None:
            return MetricValue(None, f"the run did not report {self.name}")
        return _usable(value, self.name)

    def _from_output(self, outcome: Outcome) -> MetricValue:
        """The last match on stdout, else on stderr: earlier ones tend to be progress or warm-up."""
        for text in (outcome.stdout, outcome.stderr):
            matches = list(matches_of(self.name, text))
            if found := next((match for match in reversed(matches) if match[1] is not None), None):
                return _number(_whole(text, found))
        cut = f" (of which {format_size(outcome.dropped)} was cut)" if outcome.dropped else ""
        return MetricValue(None, f"nothing in the output{cut} matches {self.name}")


def _whole(text: str, found: regex.Match[str]) -> str:
    """The group, widened to the number that it is part of: `([0-9.]+)` takes only the 9 of 9e-05."""
    start, end = found.span(1)
    for number in _LONG_NUMBER.finditer(text, max(0, start - 40), end + 40):
        if number.start() <= start and end <= number.end():
            separates = "," in number[0] and "," in text[found.start() : start] + text[end : found.end()]
            return found[1] if separates else number[0]
    return found[1]


def _number(text: str) -> MetricValue:
    digits = text.strip().rstrip(".,")
    try:
        value = float(digits.replace(",", "") if _GROUPED.fullmatch(digits) else digits)
    except ValueError:
        return MetricValue(
            None, f"the script printed {text[:40] + '...' * (len(text) > 40)!r}, which is not a number"
        )
    return _usable(value, "the printed value")


def _usable(value: float, what: str) -> MetricValue:
    if math.isnan(value):
        return MetricValue(None, f"{what} is NaN")
    if not 1e-100 < value < 1e100:  # so that any two have a finite ratio
        return MetricValue(None, f"{what} is {value:g}, and a ratio needs a finite number above zero")
    return MetricValue(value)


def metrics_of(scenario: Scenario, outcomes: Iterable[Outcome]) -> list[Metric]:
    """The header's metric, and each benchmark that these runs have found."""
    found = (each for outcome in outcomes for each in outcome.benchmarks if each.name)
    own = metric_of(scenario) if scenario.metric or not scenario.has_benchmarks else None
    metrics = {each.name: Metric.of(each, scenario.higher_is_better and not own) for each in found}
    if own and not any(name.startswith(f"{own.name}(") for name in metrics):
        metrics.pop(own.name, None)
        return [own, *metrics.values()]
    return list(metrics.values())


def benchmarks_asked_for(scenario: Scenario, asked: str | None) -> str | None:
    """A pattern for their names, if only a run can list them. None if one metric is meant."""
    name = asked if asked is not None else scenario.metric
    is_open = bool(scenario.bench) or bool(_HAS_PARAMETERS.search(scenario.code))
    if not name:
        return "" if len(scenario.benchmarks) > 1 or (is_open and scenario.has_benchmarks) else None
    function = re.split(r"[(\[]", name)[0]
    is_a_test = scenario.bench and f"def {function.rpartition('::')[2]}(" in scenario.code
    if is_open and (function in scenario.benchmarks or is_a_test):
        return rf"^{re.escape(name)}(?:$|[(\[])"
    return None


def metric_of(scenario: Scenario, asked: str | None = None, higher_is_better: bool | None = None) -> Metric:
    """The metric asked for, else the header's, else the first benchmark function, else `rest`."""
    functions = scenario.benchmarks
    name = asked if asked is not None else scenario.metric or next(iter(functions), "rest")
    name = _JSON_NAMES.get(name, name)
    if higher_is_better is None:  # the header's direction is about the header's metric
        header_metric = scenario.metric or next(iter(functions), name)
        higher_is_better = scenario.higher_is_better and name == header_metric
    metric = Metric(name, higher_is_better)
    timers = [function for function in functions if Metric(function).unit == "s"]
    known = [*BUILT_IN, *functions, *(timer + WARMUP for timer in timers)]
    if metric.printed:
        if (groups := compiled(name, "the metric ").groups) != 1:
            raise InputError(
                f"the metric {name!r} has {groups} groups: put exactly one around the number, "
                "as in 'took ([0-9.]+)', and write any other as (?:...)"
            )
    elif name not in known:
        raise InputError(
            f"{scenario.name} has no metric {name!r}: {suggestion(name, known).rstrip('?')}, "
            "or give a regular expression with one group, such as 'took ([0-9.]+)'"
        )
    elif timers and name in ("wall", "cpu", "rest"):
        raise InputError(
            f"{name} would hide a slowdown of {scenario.name}, whose functions are looped for a fixed time: "
            f"use --metric {timers[0]}"
        )
    return metric


def parse_threshold(value: object) -> float:
    """A fraction, from `10%`, `0.1` or `10`. A bare 1.5 could be a ratio or 1.5%, and is refused."""
    found = _PERCENT.fullmatch(str(value).strip())
    if not found or not float(found[1]) or (1 <= float(found[1]) <= 2 and not found[2]):
        raise InputError(f"{value!r} is not a clear threshold above zero", "write it like 10%")
    number = float(found[1])
    return number / 100 if found[2] or number > 1 else number


def format_value(value: float, unit: str) -> str:
    if unit == "B" and value >= 0:
        return format_size(value)
    if unit == "s" and value > 0:
        scales = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"))
        scale, name = next((pair for pair in scales if value >= pair[0]), (1e-9, "ns"))
        return f"{_three_digits(value / scale)} {name}"
    return f"{_three_digits(value)} {unit}".rstrip()


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"

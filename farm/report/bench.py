"""The answer of `farm bench`: what got slower, and then each benchmark on each version."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from farm.model.bench import BenchChange, Benchmark, BenchReport, Timing
from farm.model.units import count, factor, listing
from farm.oracles.timing import format_value
from farm.report.blame import blame_headline
from farm.report.document import Blank, Block, Bullet, CodeBlock, Folded, Indented, Paragraph, Span, Table
from farm.report.explanation import profile_lines, swap_line
from farm.report.text import one_line
from farm.report.words import axis_name, gap_blocks, note_blocks, on_axis

# In Markdown, since GitHub refuses a comment of over 65,536 characters.
MOST_CHANGES, MOST_CELLS = 60, 900
_WITHOUT_A_VALUE = {"fails": "fails", "skipped": "skipped", "absent": "-", "untestable": "not tested"}
_Group = list[BenchChange]


def bench_headline(report: BenchReport) -> str:
    """A sentence without its full stop."""
    names = {each.name for each in report.benchmarks}
    tried = {each.name for each in report.benchmarks if not _is_always_skipped(each)}
    said = _headline_of(report, len(tried))
    if tried and (skipped := len(names - tried)):
        return f"{said}. The suite skips {skipped} more on every version"
    return said


def _is_always_skipped(benchmark: Benchmark) -> bool:
    states = {each.state for each in benchmark.timings}
    return "skipped" in states and states.isdisjoint(("measured", "fails"))


def _headline_of(report: BenchReport, total: int) -> str:
    first, last = report.versions[0], report.versions[-1]
    span = f"between {axis_name(report.axis)} {first} and {last}"
    if report.conclusion == "measured":
        where = f"{axis_name(report.axis)} {first}"
        return f"{count(total, 'benchmark')} measured on {where}, with nothing to compare"
    if not report.changes:
        if not any(timing.value is not None for each in report.benchmarks for timing in each.timings):
            return "No benchmark could be measured"
        if report.conclusion == "inconclusive":
            return f"It cannot be said whether a benchmark changed {span}"
        which = "The benchmark did not change" if total == 1 else f"None of {total} benchmarks changed"
        return f"{which} by more than {report.threshold * 100:g}% {span}"
    return _changes_in_brief(report, total, span)


def _changes_in_brief(report: BenchReport, total: int, span: str) -> str:
    """A gain that only undoes a slowdown is counted as its recovery."""
    recoveries = {
        (each.name, each.variant, each.recovered_in) for each in report.changes if each.change == "slower"
    }
    own = [each for each in report.changes if (each.name, each.variant, each.after) not in recoveries]
    slower, fail, faster = (
        {each.name for each in own if each.change == kind} for kind in ("slower", "fails", "faster")
    )
    is_timed = all(each.unit == "s" for each in report.benchmarks if each.name in slower | faster)
    worse, better = ("slower", "faster") if is_timed else ("worse", "better")
    if slower:
        said = f"{len(slower)} of {count(total, 'benchmark')} got {worse} {span}"
        still = {each.name for each in own if each.change == "slower" and not each.recovered_in}
        said += f" ({len(slower - still)} recovered later)" if slower - still else ""
    elif report.gaps:
        said = f"No slowdown was confirmed {span}"
    else:
        said = f"No benchmark got {worse} {span}"
    others = [
        f"{len(names)} {did}" for names, did in ((fail, "began to fail"), (faster, f"got {better}")) if names
    ]
    return f"{said}, {'and' if slower else 'but'} {' and '.join(others)}" if others else said


def value_in_words(timing: Timing, benchmark: Benchmark) -> str:
    if timing.value is None:
        return _WITHOUT_A_VALUE[timing.state]
    return format_value(timing.value, benchmark.unit)


def size_in_words(change: BenchChange, benchmark: Benchmark) -> str:
    """Such as "2.1 times slower"."""
    if change.change == "fails":
        return "fails"
    is_up = (change.change == "slower") != benchmark.higher_is_better
    words = {"s": ("faster", "slower"), "B": ("smaller", "larger")}.get(benchmark.unit, ("lower", "higher"))
    return f"{factor(math.exp(change.size))} times {words[is_up]}" if change.ratio else words[is_up]


def change_in_words(change: BenchChange, benchmark: Benchmark) -> str:
    """Such as "2.1 times slower (0.9 ms to 1.9 ms; 95%: 2.0 to 2.3)"."""
    return f"{size_in_words(change, benchmark)} ({_details(change, benchmark)})"


def _details(change: BenchChange, benchmark: Benchmark) -> str:
    values = {each.version: value_in_words(each, benchmark) for each in benchmark.timings}
    details = [one_line(change.reason, 200) or f"{values[change.before]} to {values[change.after]}"]
    if change.ratio and change.interval:
        low, high = sorted(factor(each if change.ratio > 1 else 1 / each) for each in change.interval)
        low, high = sorted((low, high), key=lambda text: float(text.replace(",", "")))
        details += [f"95%: {low} to {high}"] if low != high else []
    if change.recovered_in:
        details.append(f"recovered in {change.recovered_in}")
    return "; ".join(details)


def conditions_in_words(report: BenchReport) -> str:
    conditions, place = report.conditions, report.conditions.place
    if place is None:
        return ""
    device = f"a {conditions.gpu}" if conditions.gpu else "no GPU"
    python = f", Python {listing(conditions.pythons, 6)}" if conditions.pythons else ""
    cores = count(conditions.cores, "core")
    return f"Timed on {cores} of {place.cpu}, with {device}{python}, in {place.runtime}."


def cause_lines(change: BenchChange) -> list[str]:
    """What --blame and --explain found."""
    lines, blame, explanation = [], change.blame, change.explain
    if blame and blame.conclusion == "found":
        lines.append(f"package: {blame_headline(blame)}")
        lines += blame.notes[-1:] if blame.alone or "python" in blame.at_fault else ()
    elif blame:
        lines.append(" ".join(["the package was not found.", *blame.notes]))
    if explanation:
        lines += profile_lines(explanation.profile) if explanation.profile else []
        lines.append(swap_line(explanation))
    return [*lines, *change.notes]


def bench_document(report: BenchReport, *, is_brief: bool = False) -> list[Block]:
    """With `is_brief`, a large suite is cut to what fits in a pull request."""
    benchmarks = {(each.name, each.variant): each for each in report.benchmarks}
    blocks: list[Block] = [Paragraph(Span(f"{bench_headline(report)}.", "bold")), *gap_blocks(report.gaps)]
    changes = report.changes[:MOST_CHANGES] if is_brief else report.changes
    for group in _groups(changes):
        lines = [_line(each, benchmarks[each.name, each.variant], group) for each in group]
        blocks += [Blank(), Paragraph(_title(group, report)), Indented(lines)]
    if rest := len(report.changes) - len(changes):
        blocks.append(Paragraph(f"--json lists {count(rest, 'more change')}."))
    tables = list(_tables(report, is_brief))
    if is_brief and len(report.benchmarks) > MOST_CHANGES / 2:
        blocks.append(Folded("Benchmarks by version", tables))
    else:
        blocks += tables
    blocks += [Blank(), Paragraph(conditions_in_words(report)), *note_blocks(report.notes)]
    return [*blocks, Folded("Repeat it", [CodeBlock(report.command, "sh")])]


def _groups(changes: Sequence[BenchChange]) -> list[_Group]:
    """The benchmarks that changed together. Slowdowns come first, with the worst one first."""
    groups = defaultdict[object, _Group](list)
    for each in changes:
        groups[each.change, each.before, each.after, each.variant, each.is_drift].append(each)
    return sorted(groups.values(), key=lambda own: ("slower", "fails", "faster").index(own[0].change))


def _title(group: _Group, report: BenchReport) -> tuple[Span, str]:
    first = group[0]
    word = {"slower": "Worse", "fails": "Failing", "faster": "Better"}[first.change]
    names = {each.name for each in group}
    if first.change != "fails" and all(each.unit == "s" for each in report.benchmarks if each.name in names):
        word = first.change.capitalize()
    after = on_axis(first.after, report.axis, report.package)
    title = f"{word} step by step up to {after}" if first.is_drift else f"{word} from {after}"
    rest = f", against {first.before}" + (f", with {first.variant}" if first.variant else "")
    if "python" in first.confounders:
        rest += " (Python changes here too)"
    return Span(title, "bold", "pass" if first.change == "faster" else "fail"), f"{rest}:"


def _line(change: BenchChange, benchmark: Benchmark, group: _Group) -> Bullet:
    name = one_line(change.name, 200)
    width = min(80, max(len(each.name) for each in group))
    said = change_in_words(change, benchmark)
    if change.untestable:
        said += f". The change may be in {listing(change.untestable)}, where it has no value"
    below = [Bullet(line) for line in cause_lines(change)]
    return Bullet((Span(name, "code", brief=f"{name:{width}}  "), Span(": ", brief=""), said), below)


def _tables(report: BenchReport, is_brief: bool) -> Iterator[Block]:
    changed = {(each.name, each.variant, each.after): each.change for each in report.changes}
    shown = list(report.benchmarks)
    most = MOST_CELLS // (len(report.versions) + 3)
    if is_brief and len(shown) > most:
        names = {each.name for each in report.changes}
        shown = sorted(shown, key=lambda each: each.name not in names)[:most]
    for variant in report.variants:
        rows = [
            [Span(one_line(each.name, 100), "code"), *(_cell(one, each, changed) for one in each.timings)]
            for each in shown
            if each.variant == variant.label
        ]
        if rows:
            versions = next(each for each in shown if each.variant == variant.label).timings
            yield Blank()
            yield Table(
                [variant.label or "benchmark", *(each.version for each in versions)], rows, is_grid=True
            )
    if rest := len(report.benchmarks) - len(shown):
        yield Paragraph(f"--json lists {count(rest, 'more benchmark')}.")
    yield from _failures_at_first(report)


def _cell(timing: Timing, benchmark: Benchmark, changed: Mapping[tuple[str, str, str], str]) -> Span:
    text, change = (
        value_in_words(timing, benchmark),
        changed.get((benchmark.name, benchmark.variant, timing.version)),
    )
    if change in ("slower", "faster"):
        return Span(
            f"{text} {'(worse)' if change == 'slower' else '(better)'}",
            "bold",
            "fail" if change == "slower" else "pass",
        )
    if timing.state == "measured":
        return Span(text)
    return Span(text, tone="fail" if timing.state == "fails" else "skip")


def _failures_at_first(report: BenchReport) -> Iterator[Block]:
    """A benchmark that needs a recent release has no change, so the table's `fails` needs its reason."""
    reasons = defaultdict[str, set[str]](set)
    for benchmark in report.benchmarks:
        first, *later = benchmark.timings
        if first.state == "fails" and any(each.value is not None for each in later):
            reasons[first.reason].add(benchmark.name)
    for reason, names in list(reasons.items())[:5]:
        where = f"On {report.versions[0]}, {listing(sorted(names), 2)} cannot run: "
        yield Paragraph((where, Span(one_line(reason, 200), "code")))

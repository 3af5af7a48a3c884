"""The regressions of all suites, as the pages list them and as an Atom feed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from farm.model.bench import BenchChange, Benchmark
from farm.model.units import count, listing
from farm.report.bench import cause_lines, change_in_words
from farm.report.bench_records import Regression
from farm.report.blame import blame_headline
from farm.report.charts.benchmarks import size_of
from farm.report.document import Block, Paragraph, Span
from farm.report.explanation import cause_blocks
from farm.report.site.folder import benchmark_page
from farm.report.text import one_line
from farm.report.words import axis_name, capital, labelled_code

PAGE, FEED = "regressions.html", "regressions.atom"


@dataclass(frozen=True)
class ListedRegression:
    """What the top of the site keeps of a regression. All its texts are public."""

    key: str
    scenario: str
    name: str
    page: str  # from the top of the site
    is_failure: bool
    size: float | None  # None if it has no ratio
    factor: str
    words: str
    cause: str
    conditions: str
    is_open: bool
    standing: str  # such as "recovered in 2.17.0"
    found: str
    updated: str


def step_in_words(change: BenchChange, benchmark: Benchmark) -> str:
    """Such as "from 2.15.1 to 2.16.1: 2.1 times slower (...)". Whether it recovered is said elsewhere."""
    how = "step by step " if change.is_drift else ""
    words = change_in_words(replace(change, recovered_in=None), benchmark)
    return f"{how}from {change.before} to {change.after}: {words}"


def cause_of_change(change: BenchChange) -> list[Block]:
    blocks: list[Block] = [Paragraph(labelled_code(change.after, change.reason))] if change.reason else []
    if change.untestable:
        blocks.append(Paragraph(f"The exact version is unknown: {listing(change.untestable)} gave no value."))
    if change.blame:
        package = Span(f"Package: {blame_headline(change.blame)}.", "bold")
        link = change.blame.changes
        blocks.append(Paragraph(package, *change.blame.notes, Span("Its changes" if link else "", link=link)))
    elif change.confounders:
        blocks.append(Paragraph(f"These also changed: {listing(change.confounders, 8)}."))
    return [*blocks, *cause_blocks(change.explain), *map(Paragraph, map(capital, change.notes))]


def listed(regression: Regression, scenario: str, slug: str) -> ListedRegression:
    change, conditions, line = regression.change, regression.conditions, regression.line
    where = [axis_name(line.axis), line.python and f"Python {line.python}", line.cuda and f"CUDA {line.cuda}"]
    where += [count(conditions.cores, "core"), "GPU" if conditions.device == "gpu" else ""]
    where += ["Python changes here too"] if "python" in change.confounders and not change.blame else []
    standing = f"recovered in {change.recovered_in}"
    if regression.is_open:
        standing = f"open on {regression.newest}"
    return ListedRegression(
        regression.key,
        scenario,
        change.name,
        f"{slug}/{benchmark_page(regression.benchmark.function)}",
        change.change == "fails",
        change.size if change.ratio else None,
        size_of(change),
        step_in_words(change, regression.benchmark),
        " ".join(f"{capital(one_line(line)).rstrip('.')}." for line in cause_lines(change)[:2]),
        ", ".join(filter(None, where)),
        regression.is_open,
        standing,
        regression.found,
        regression.updated,
    )


def by_size(regressions: Iterable[ListedRegression]) -> list[ListedRegression]:
    """A failure has no size, so the failures come last."""
    return sorted(regressions, key=lambda each: (each.is_failure, each.size is not None, -(each.size or 0)))


def atom_feed(regressions: Sequence[ListedRegression], site: str, updated: str) -> bytes:
    """`site` is a text that differs from one store to another. `updated` is the time for an empty feed.

    The links are relative, so a reader resolves them against the address where it found the feed.
    """
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max((each.updated for each in regressions), default=updated)
    _add(feed, id=_urn(site), title="Regressions found by farm", updated=updated)
    _add(SubElement(feed, "author"), name="farm")
    SubElement(feed, "link", rel="self", type="application/atom+xml", href=FEED)
    SubElement(feed, "link", rel="alternate", type="text/html", href=PAGE)
    # Two names can be equal once their private values are hidden, and an id must not appear twice.
    entries = {_urn(site, each.page.partition("/")[0], each.key): each for each in regressions}
    for urn, each in sorted(entries.items(), key=lambda pair: pair[1].updated, reverse=True):
        entry = SubElement(feed, "entry")
        title = f"{'' if each.is_open else 'Recovered: '}{each.name}: {each.words}"
        facts = (f"In {each.scenario} ({each.conditions}): {each.words}", each.cause, each.standing)
        summary = " ".join(f"{capital(fact).rstrip('.')}." for fact in facts if fact)
        _add(entry, id=urn, title=title, published=each.found, updated=each.updated, summary=summary)
        SubElement(entry, "link", rel="alternate", type="text/html", href=each.page)
        SubElement(entry, "category", term="open" if each.is_open else "recovered")
    indent(feed)
    return bytes(tostring(feed, encoding="utf-8", xml_declaration=True)) + b"\n"


def _urn(*parts: str) -> str:
    return uuid5(NAMESPACE_URL, "/".join(("farm", *parts))).urn


def _add(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = one_line(text)

"""The grid of writers by readers, in words and in Markdown."""

from farm.model.exchange import Exchange, Reading
from farm.model.units import listing
from farm.report.comment import gap_blocks
from farm.report.grid import MARKS
from farm.report.text import code_span, escape_markdown, markdown_table
from farm.report.words import axis_title, capital

# The verdict whose mark and colour a state is shown with.
LOOKS = {
    "same": "pass",
    "reads": "pass",
    "differs": "other",
    "unstable": "other",
    "fails": "fail",
    "not written": "skip",
    "skip": "skip",
}
CORNER = "written by \\ read by"


def exchange_headline(exchange: Exchange) -> str:
    states, title = [each.state for each in exchange.readings], axis_title(exchange.package)
    good, bad = states.count("same") + states.count("reads"), states.count("fails") + states.count("differs")
    if exchange.conclusion == "inconclusive" and exchange.gaps:
        return "inconclusive: not all of the values could be compared"
    if exchange.conclusion == "inconclusive":
        return (
            "inconclusive: the values are unstable"
            if "unstable" in states
            else "inconclusive: no release read the files of another"
        )
    if bad:
        kinds = (
            f"{states.count(state)} {words}"
            for state, words in (("fails", "cannot be read"), ("differs", "with other values"))
            if state in states
        )
        return f"{good} of {good + bad} pairs of {title} releases work; {listing(list(kinds))}"
    rest = f", and {len(states) - good} could not be tried" if good < len(states) else ""
    values = "" if "reads" in states else ", with the same values"
    return f"all {good} pairs of {title} releases work{values}{rest}"


def mark_of(reading: Reading) -> str:
    return f"{MARKS[LOOKS[reading.state]]} {reading.state}"


def exchange_reasons(exchange: Exchange) -> list[tuple[str, str]]:
    """Each is the pairs, and what happened to them."""
    readers: dict[tuple[str, str], list[str]] = {}
    for each in exchange.readings:
        if each.reason:
            readers.setdefault((each.reason, each.writer), []).extend(
                [] if each.state == "not written" else [each.reader]
            )
    writers: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for (reason, writer), names in readers.items():
        writers.setdefault((reason, tuple(names)), []).append(writer)
    return [
        (
            f"written by {listing(by)}, read by {listing(read)}" if read else f"writing on {listing(by)}",
            reason,
        )
        for (reason, read), by in writers.items()
    ]


def exchange_markdown(exchange: Exchange) -> str:
    rows = [[escape_markdown(name), *map(mark_of, exchange.row(name))] for name in exchange.versions]
    blocks = [
        f"{code_span(exchange.scenario)}: **{escape_markdown(capital(exchange_headline(exchange)))}.**",
        *gap_blocks(exchange.gaps),
        markdown_table([escape_markdown(text) for text in (CORNER, *exchange.versions)], rows),
        "\n".join(
            f"- {escape_markdown(pairs)}: {code_span(reason)}" for pairs, reason in exchange_reasons(exchange)
        ),
        *(f"Note: {escape_markdown(note)}" for note in exchange.notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"

"""The grid of writers by readers."""

from collections import Counter, defaultdict

from farm.model.exchange import Exchange
from farm.model.units import listing
from farm.report.document import Blank, Block, Bullet, Paragraph, Span, Table, Tile
from farm.report.words import as_headline, axis_title, gap_blocks, labelled_code, note_blocks

# The verdict whose mark and colour a state is shown with.
_LOOKS = {
    "same": "pass",
    "reads": "pass",
    "differs": "other",
    "unstable": "other",
    "fails": "fail",
    "not written": "skip",
    "skip": "skip",
}


def exchange_headline(exchange: Exchange) -> str:
    states, title = Counter(each.state for each in exchange.readings), axis_title(exchange.package)
    if exchange.conclusion == "inconclusive":
        if exchange.gaps:
            return "inconclusive: not all of the values could be compared"
        if states["unstable"]:
            return "inconclusive: the values are unstable"
        return "inconclusive: no release read the files of another"
    good, bad = states["same"] + states["reads"], states["fails"] + states["differs"]
    if bad:
        kinds = {"cannot be read": states["fails"], "with other values": states["differs"]}
        counts = [f"{number} {words}" for words, number in kinds.items() if number]
        return f"{good} of {good + bad} pairs of {title} releases work; {listing(counts)}"
    rest = f", and {states.total() - good} could not be tried" if good < states.total() else ""
    values = "" if states["reads"] else ", with the same values"
    return f"all {good} pairs of {title} releases work{values}{rest}"


def exchange_document(exchange: Exchange) -> list[Block]:
    sentence = exchange_headline(exchange)
    rows: list[list[str | Tile]] = [
        [
            writer,
            *(Tile(_LOOKS[each.state], each.state, each.run, each.reason) for each in exchange.row(writer)),
        ]
        for writer in exchange.versions
    ]
    return [
        Paragraph((Span(exchange.scenario, "code"), ": ", as_headline(sentence, sentence))),
        *gap_blocks(exchange.gaps),
        Blank(),
        Table(["written by \\ read by", *exchange.versions], rows, is_grid=True),
        Blank(),
        *_reasons(exchange),
        *note_blocks(exchange.notes),
    ]


def _reasons(exchange: Exchange) -> list[Bullet]:
    """Writers share a line if the same readers had the same trouble with them."""
    readers = defaultdict[tuple[str, str], list[str]](list)
    for each in exchange.readings:
        if each.reason:
            readers[each.reason, each.writer] += [] if each.state == "not written" else [each.reader]
    writers = defaultdict[tuple[str, tuple[str, ...]], list[str]](list)
    for (reason, writer), names in readers.items():
        writers[reason, tuple(names)].append(writer)
    bullets = []
    for (reason, read), by in writers.items():
        pairs = f"written by {listing(by)}, read by {listing(read)}" if read else f"writing on {listing(by)}"
        bullets.append(Bullet(labelled_code(pairs, reason)))
    return bullets

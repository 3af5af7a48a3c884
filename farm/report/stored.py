"""Any answer that can be stored, as its command prints it."""

from collections.abc import Iterable

from farm.model.bench import BenchReport
from farm.model.bounds import Bounds
from farm.model.exchange import Exchange
from farm.model.explanation import Explanation
from farm.model.finding import Blame, Finding
from farm.model.scenario import Scenario
from farm.report.answer import finding_document, headline
from farm.report.bench import bench_document, bench_headline
from farm.report.blame import blame_document, blame_headline
from farm.report.bounds import bounds_document, bounds_headline
from farm.report.document import Document, as_markdown, as_terminal
from farm.report.exchange import exchange_document, exchange_headline
from farm.report.explanation import cause_of, explanation_document
from farm.report.public import Public
from farm.report.values import comparison_document, comparison_headline
from farm.store.database import Store
from farm.store.overview import Answer


def in_brief(found: Answer) -> tuple[str, str]:
    """Its command, and a few words."""
    match found:
        case BenchReport():
            return "bench", bench_headline(found)
        case Finding():
            return "bisect", headline(found)
        case Blame():
            return "blame", blame_headline(found)
        case Explanation():
            return "explain", cause_of(found)
        case Exchange():
            return "exchange", exchange_headline(found)
        case Bounds():
            return "bounds", bounds_headline(found)
    return "compare", comparison_headline(found)


def document_of(found: Answer, scenario: Scenario | None = None) -> Document:
    match found:
        case BenchReport():
            return bench_document(found, is_brief=scenario is not None)
        case Finding():
            return finding_document(found, scenario)
        case Blame():
            return blame_document(found)
        case Explanation():
            return explanation_document(found)
        case Exchange():
            return exchange_document(found)
        case Bounds():
            return bounds_document(found)
    return comparison_document(found)


def in_full(found: Answer) -> str:
    return as_terminal(document_of(found))


def public_markdown(found: Answer, scenario: Scenario, store: Store, indexes: Iterable[str] = ()) -> str:
    """What --markdown prints. It ends with a newline."""
    public = Public(store, indexes).of(store.name_of(scenario), scenario)
    return as_markdown(document_of(public.answer(found), public.scenario(scenario)))

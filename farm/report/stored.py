"""Any stored answer, as its command printed it."""

from collections.abc import Iterable

from farm.model.exchange import Exchange
from farm.model.explanation import Explanation
from farm.model.finding import Blame, Finding
from farm.model.scenario import Scenario
from farm.report.answer import answer, headline
from farm.report.blame import blame_answer, blame_headline
from farm.report.comment import blame_markdown, markdown
from farm.report.exchange import exchange_headline, exchange_markdown
from farm.report.explanation import cause_of, explanation_answer, explanation_markdown
from farm.report.public import Public
from farm.report.values import comparison_headline, comparison_markdown, comparison_text
from farm.store.contents import Answer
from farm.store.database import Store


def in_brief(found: Answer) -> tuple[str, str]:
    """Its command, and a few words."""
    match found:
        case Finding():
            return "bisect", headline(found)
        case Blame():
            return "blame", blame_headline(found)
        case Explanation():
            return "explain", cause_of(found)
        case Exchange():
            return "exchange", exchange_headline(found)
    return "compare", comparison_headline(found)


def in_full(found: Answer) -> str:
    match found:
        case Finding():
            return answer(found)
        case Blame():
            return blame_answer(found)
        case Explanation():
            return explanation_answer(found)
        case Exchange():
            return exchange_markdown(found)
    return comparison_text(found)


def public_markdown(found: Answer, scenario: Scenario, store: Store, indexes: Iterable[str] = ()) -> str:
    """What --markdown prints. It ends with a newline."""
    public = Public(store, indexes).of(store.name_of(scenario), scenario)
    match found:
        case Finding():
            text = markdown(public.finding(found), public.scenario(scenario))
        case Blame():
            text = blame_markdown(public.value(found))
        case Explanation():
            text = explanation_markdown(public.value(found))
        case Exchange():
            text = exchange_markdown(public.value(found))
        case _:
            text = comparison_markdown(public.history(found))
    return text.rstrip("\n") + "\n"

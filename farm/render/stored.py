"""Any stored answer, as its command printed it."""

from farm.model.exchange import Exchange
from farm.model.explanation import Explanation
from farm.model.finding import Blame, Finding
from farm.model.scenario import Scenario
from farm.render.answer import answer, headline
from farm.render.blame import blame_answer, blame_headline
from farm.render.comment import blame_markdown, markdown
from farm.render.exchange import exchange_headline, exchange_markdown
from farm.render.explanation import cause_of, explanation_answer, explanation_markdown
from farm.render.values import comparison_headline, comparison_markdown, comparison_text
from farm.store.contents import Answer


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


def in_full(found: Answer, scenario: Scenario, *, as_markdown: bool) -> str:
    match found:
        case Finding():
            return markdown(found, scenario) if as_markdown else answer(found)
        case Blame():
            return blame_markdown(found) if as_markdown else blame_answer(found)
        case Explanation():
            return explanation_markdown(found) if as_markdown else explanation_answer(found)
        case Exchange():
            return exchange_markdown(found)
    return comparison_markdown(found) if as_markdown else comparison_text(found)

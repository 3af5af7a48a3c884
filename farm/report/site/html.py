"""The templates. Every string that passes through one is scrubbed and escaped, unless it is `Markup`."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from farm.model.units import count, format_size
from farm.oracles.timing import format_value
from farm.report.bench import bench_headline, conditions_in_words
from farm.report.charts.benchmarks import parameters_of
from farm.report.document import MARKS, CodeBlock, HtmlWriter, Tile
from farm.report.marks import Mark
from farm.report.public import Public, to_supply
from farm.report.site.folder import benchmark_page, run_page
from farm.report.text import one_line, web_link
from farm.report.values import compared_with, comparison_headline, size_in_words
from farm.report.words import axis_title, capital

HERE = Path(__file__).parent


class Templates:
    def __init__(self, public: Public) -> None:
        short = lru_cache(maxsize=20_000)(public.text)

        def clean(text: str) -> str:
            return short(text) if len(text) < 200 else public.text(text)

        def finalize(value: Any) -> Any:
            if type(value) is str:
                return clean(value)
            return "" if value is None else value

        def tile(square: Tile, base: str) -> Markup:
            return Markup(HtmlWriter(clean, lambda run: f"{base}{run_page(run)}").line(square))

        writer = HtmlWriter(clean, run_page)
        self._jinja = Environment(
            loader=FileSystemLoader(HERE / "templates"),
            autoescape=True,
            finalize=finalize,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._jinja.globals.update(MARKS=MARKS, count=count, labelled=labelled, to_supply=to_supply)
        self._jinja.filters.update(
            url=escape,  # farm's own addresses, which scrubbing could only break
            run_page=lambda run: escape(run_page(run)),
            benchmark_page=lambda function: escape(benchmark_page(function)),
            bench_headline=bench_headline,
            conditions_in_words=conditions_in_words,
            parameters_of=parameters_of,
            web_link=web_link,
            when=_when,
            size=format_size,
            value=format_value,
            one_line=one_line,
            axis_title=axis_title,
            capital=capital,
            breakable=lambda text: escape(clean(text)).replace("_", Markup("_<wbr>")),
            emphasis=lambda text: _emphasis(clean(text)),
            document=lambda document: Markup(writer.write(document)),
            phrase=lambda phrase: Markup(writer.line(phrase)),
            tile=tile,
            compared_with=compared_with,
            comparison_headline=comparison_headline,
            size_in_words=size_in_words,
            python=lambda code: Markup(writer.code(CodeBlock(code, "python"))),
        )

    def render(self, template: str, **values: Any) -> str:
        return self._jinja.get_template(template).render(values)


def _when(time: str) -> str:
    try:
        return f"{datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    except ValueError:
        return time


def _emphasis(sentence: str) -> Markup:
    parts = re.split(r"(\b\d+\.\d+\.\d[\w.]*\b|\b\d{4}-\d\d-\d\d\b)", sentence)
    parts[1::2] = [Markup("<b>%s</b>") % version for version in parts[1::2]]
    return Markup().join(parts)


def labelled(marks: Sequence[Mark], room: int) -> set[int]:
    """Which marks of a strip get a label, when about `room` characters fit under all of it."""
    apart = len(marks) * (max(len(mark.version) for mark in marks) + 2) / room
    turns = [place for place, mark in enumerate(marks) if mark.turn]
    last = len(marks) - 1
    if apart <= 1:
        return set(range(len(marks)))
    scale = [] if turns else [place for place, mark in enumerate(marks) if mark.version.endswith(".0")]
    chosen: set[int] = set()
    for place in (*reversed(turns), last, 0, *scale):
        # A label at an end is pushed inwards, and so needs more room.
        if all(abs(place - other) >= apart * (1.5 if {place, other} & {0, last} else 1) for other in chosen):
            chosen.add(place)
    return chosen

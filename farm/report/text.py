"""Makes text from a script or a log safe for a terminal, Markdown or CSV. It is quick to import."""

import re

from farm.model.text import without_decoration

_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"  # bidi overrides too
)
_MARKUP = re.compile(r"[\\`*\[\]<|~&#$]|(?<! -)>|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\w):(?=//)|(?<=www)\.")


def terminal(text: str) -> str:
    """With control characters spelled out. Newlines and tabs stay. The result is also legal in XML."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], without_decoration(text))


def one_line(text: str, most: int | None = None) -> str:
    line = " ".join(terminal(text).split())
    return line if most is None or len(line) <= most else line[: most - 1].rstrip() + "…"


def escape_markdown(text: str) -> str:
    """One line that renders as itself, also in a table or a heading, and mentions nobody on GitHub."""
    line = _MARKUP.sub(r"\\\g<0>", one_line(text))
    line = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)
    return re.sub(r"@(?=\w)|#(?=\d)", "\\g<0>\u2060", line)  # a backslash does not stop these


def code_span(text: str, *, in_table: bool = False) -> str:
    """One line of code. A table splits its rows before it looks for code, so there `|` needs escaping."""
    line = one_line(text) or " "
    ticks = "`" * (_longest_ticks(line) + 1)
    pad = " " if "`" in (line[0], line[-1]) else ""
    line = line.replace("|", r"\|") if in_table else line
    return f"{ticks}{pad}{line}{pad}{ticks}"


def code_fence(text: str, language: str = "") -> str:
    body = terminal(text).rstrip("\n")
    ticks = "`" * max(3, _longest_ticks(body) + 1)
    return f"{ticks}{language}\n{body}\n{ticks}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def spreadsheet(text: str) -> str:
    """A CSV field that no spreadsheet will run as a formula."""
    text = terminal(text)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text.startswith("\t") else text  # noqa: RUF001


def web_link(address: str | None) -> str | None:
    """The address, if it is plain http(s) and so is safe as a link."""
    plain = re.fullmatch(r"(?i)https?://[\w.:-]+(?:[/?#][!#-;=?-\[\]-_a-~]*)?", address or "")
    return address if plain else None

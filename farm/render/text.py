"""Makes text from a script or a log safe for a terminal, Markdown or CSV, and removes private details."""

import os
import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from urllib.parse import unquote, urlsplit

from farm.model.text import without_decoration
from farm.subjects import SUBJECTS

_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"  # bidi overrides too
)
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\w):(?=//)|(?<=www)\.")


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


def markdown_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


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


_ADDRESS_VARIABLE = re.compile(
    r"(?:FARM|PIP|UV|CONDA|MAMBA)_\w*(?:INDEX|CHANNEL|MIRROR|LINKS)\w*|\w+_PROXY", re.I
)
_REST_OF_URL = r"[^\s\"'<>)]*(?<![.,:;])"
_ANY_ADDRESS = re.compile(rf"\b[a-z][a-z0-9+]{{1,15}}://{_REST_OF_URL}|(?<=host=')[^']+|(?<=with url: )\S+")
_SECRETS = (  # (a cheap test, the pattern, its replacement): logs are long, and most hold none of these
    ("://", re.compile(r"(?<=://)[^/\s\"']{1,2000}@"), ""),
    (
        "://",
        re.compile(r"(?i)([?&][\w-]{0,30}(?:token|key|secret|password|sig|signature)=)[^&\s\"']+"),
        r"\1…",
    ),
    (
        "://",
        re.compile(r"(--[a-z-]{0,20}(?:index|index-url|channel|mirror)[ =]['\"]?)\w+://[^\s'\"]+"),
        r"\1INDEX",
    ),
    ("/home/", re.compile(r"(?<![\w.~-])/home/[\w.@-]+"), "~"),
    # A library that finds no GPU logs the host name, which may be that of another machine.
    ("host", re.compile(r"(information for host: |\] hostname: |running on this host \()[\w.-]+"), r"\1HOST"),
)
# A host with such a name reveals nothing, and replacing the word would change what a page says.
_COMMON_NAMES = frozenset(
    {*SUBJECTS, "localhost", "farm", "python", "cuda", "cudnn", "cpu", "gpu", "docker", "local", "linux"}
    | {"debian", "ubuntu", "main", "test", "host", "build", "run", "pass", "fail", "other", "skip", "error"}
    | {"keras", "numpy", "nightly", "latest", "model", "data", "train", "worker", "server", "default"}
)


class Scrubber:
    """Removes the home path, the host name, credentials, and the address of each known package index."""

    def __init__(self, indexes: Iterable[str] = ()) -> None:
        configured = (value for name, value in os.environ.items() if _ADDRESS_VARIABLE.fullmatch(name))
        found = (url for value in (*indexes, *configured) for url in re.findall(r"\w+://[^\s,]+", value))
        hosts, secrets = set(), set()
        for url in found:
            with suppress(ValueError):
                parts = urlsplit(url)
                # A script may use loopback too, so only the port identifies an index there.
                local = parts.hostname in ("localhost", "127.0.0.1", "::1")
                hosts.add(parts.netloc.rpartition("@")[2] if local else parts.hostname or "")
                secret = parts.password or parts.username or ""
                secrets |= {form for form in (secret, unquote(secret)) if len(form) >= 6}
        self._rules = [(secret, re.compile(re.escape(secret)), "…") for secret in sorted(secrets)]
        for host in sorted(hosts - {"", "github.com"}, key=lambda host: (-len(host), host)):
            name = rf"{re.escape(host)}(?![\w-]|\.\w)"
            bare = rf"|(?<![\w.-]){name}" if "." in host else rf"|(?<=host='){name}"
            self._rules.append((host, re.compile(rf"\b\w{{2,9}}://{name}{_REST_OF_URL}{bare}"), "INDEX"))
        home = os.path.expanduser("~")
        for path in sorted({home, os.path.realpath(home)} - {"/", "~"}, key=len, reverse=True):
            self._rules.append((path, re.compile(rf"(?<![\w.~-]){re.escape(path)}(?![\w-])"), "~"))
        full = socket.gethostname()
        for name in dict.fromkeys((full, full.partition(".")[0])):
            if len(name) > 2 and not name.isdigit() and name.lower() not in _COMMON_NAMES:
                self._rules.append((name, re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"), "HOST"))

    def __call__(self, text: str) -> str:
        for hint, pattern, replacement in (*_SECRETS[:3], *self._rules, *_SECRETS[3:]):
            if hint in text:
                text = pattern.sub(replacement, text)
        return text

    def message(self, text: str) -> str:
        """For farm's own reasons for a `skip` or an `error`, where any address is probably an index."""
        return self(_ANY_ADDRESS.sub("INDEX", text))


@cache
def _default() -> Scrubber:
    return Scrubber()


def scrub(text: str) -> str:
    """Applies a `Scrubber` that knows only the indexes in the environment variables."""
    return _default()(text)

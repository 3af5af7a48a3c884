"""Removes private details from text and stored values before they are published."""

import os
import re
import shlex
import socket
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import is_dataclass, replace
from functools import cache
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from farm.model.finding import Finding
from farm.model.run import Run
from farm.model.scenario import Scenario
from farm.model.values import ValueHistory
from farm.model.verdict import Result
from farm.render.text import terminal
from farm.store.database import Store
from farm.store.overview import index_addresses
from farm.subjects import SUBJECTS

T = TypeVar("T")
# The fields of an outcome that hold a script's own text and go into the published records.
_SCRIPT_TEXT = ("notes", "libraries", "raised", "failures", "subject", "unmet_need", "tests")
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


_default = cache(Scrubber)


def scrub(text: str) -> str:
    """Applies a `Scrubber` that knows only the indexes in the environment variables."""
    return _default()(text)


class Public:
    """Scrubs values before they are formatted, since escaping would hide a secret from the scrubber."""

    def __init__(self, store: Store, indexes: Iterable[str] = ()) -> None:
        self._store = store
        self._scrub = Scrubber([*indexes, *index_addresses(store)])

    def text(self, text: str) -> str:
        return self._scrub(terminal(text))

    def reason(self, verdict: str, text: str) -> str:
        return self._scrub.message(terminal(text)) if verdict in ("skip", "error") else self.text(text)

    def output(self, run: Run) -> dict[str, str]:
        """The streams that are not empty."""
        outcome = self._store.with_output(run).outcome
        streams = {"stderr": outcome.stderr, "stdout": outcome.stdout}
        verdict = "error" if outcome.error else ""
        return {name: self.reason(verdict, text) for name, text in streams.items() if text.strip()}

    def value(self, value: T) -> T:
        """A copy of a model value or a container, with every string in it scrubbed."""
        copy: T = _mapped(value, self.text)
        return copy

    def result(self, result: Result) -> Result:
        """With the judgement, the failures and the notes scrubbed. For its logs, see `output`."""
        judgement, run = result.judgement, result.run
        if result.detail:
            judgement = replace(self.value(judgement), reason=self.reason(result.verdict, judgement.reason))
        texts = {name: self.value(value) for name in _SCRIPT_TEXT if (value := getattr(run.outcome, name))}
        if texts:
            run = replace(run, outcome=replace(run.outcome, **texts))
        return Result(self.text(result.scenario), result.cell, run, judgement)

    def finding(self, finding: Finding, scenario: Scenario) -> Finding:
        points = tuple(replace(p, reason=self.reason(p.verdict, p.reason)) for p in finding.points)
        values = finding.values and self.history(finding.values, scenario)
        paths = (scenario.path, finding.cell.here if finding.cell else None)
        return self._without(paths, replace(finding, points=points, values=values))

    def history(self, history: ValueHistory, scenario: Scenario) -> ValueHistory:
        versions = tuple(
            replace(each, reason=self.reason(each.state, each.reason)) for each in history.versions
        )
        return self._without([scenario.path], replace(history, versions=versions))

    def _without(self, paths: Sequence[str | None], value: T) -> T:
        """A scrubbed copy, in which these paths have lost their folders."""

        def clean(text: str) -> str:
            for path in paths:
                if path and os.path.isabs(path):
                    name = os.path.basename(path)
                    text = text.replace(shlex.quote(path), shlex.quote(name)).replace(path, name)
            return self.text(text)

        copy: T = _mapped(value, clean)
        return copy

    def scenario(self, scenario: Scenario) -> Scenario:
        """Scrubbing the code changes the digest, so take the digest from the original."""
        path = scenario.path
        path = os.path.basename(path) if path and os.path.isabs(path) else path
        return self.value(replace(scenario, path=path))


def _mapped(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, tuple | list):
        return type(value)(_mapped(item, clean) for item in value)
    if isinstance(value, dict):
        return {_mapped(key, clean): _mapped(item, clean) for key, item in value.items()}
    if is_dataclass(value):
        # Built without __init__: a scrubbed pattern is only shown, and need not still compile.
        copy = object.__new__(type(value))
        vars(copy).update((name, _mapped(getattr(value, name), clean)) for name in value.__dataclass_fields__)
        return copy
    return value

"""Writes an imported scenario. Text from the report goes into the header only as quoted values."""

import re
from collections.abc import Iterable, Mapping

from farm.model.verdict import Pattern
from farm.triage.reading.symptom import Symptom
from farm.triage.reading.syntax import python_needed

_BLOCK_MARK = re.compile(r"(?m)^([ \t]*#[ \t]*)///")
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n"}
_FUTURE = re.compile(r"(?m)^from __future__ import [\w, ]+$\n?")


def with_header(
    script: str,
    title: str,
    source: str | None,
    packages: Iterable[str],
    reported: Mapping[str, str],
    symptom: Symptom,
    gpu: str,
) -> str:
    rule, python = symptom.rule, python_needed(script)
    settings = {
        "title": title and _string(title),
        "source": source and _string(source),
        "imported": "true",
        "reported": reported and _table(reported),
        "symptom": rule.symptom and _patterns(rule.symptom),
        "accept": rule.accept and _patterns(rule.accept),
        "expected": rule.expected and _string(rule.expected),
        "metric": symptom.says_slow and _string("rest"),
        "gpu": _string(gpu),
    }
    lines = [
        "/// script",
        *([f"requires-python = {_string(python)}"] if python else []),
        f"dependencies = [{', '.join(map(_string, packages))}]",
        "",
        "[tool.farm]",
        *(f"{key} = {value}" for key, value in settings.items() if value),
        "///",
    ]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines) + f"\n{script}"


def with_symptom(code: str, old: Iterable[Pattern], new: Iterable[Pattern]) -> str:
    """The code that `with_header` wrote, with another symptom."""
    return code.replace(f"# symptom = {_patterns(old)}\n", f"# symptom = {_patterns(new)}\n", 1)


def program(body: str, imports: list[str], env: Mapping[str, str], calls: list[str]) -> str:
    """The reproducer with the missing lines added. Any header block inside it is disabled."""
    futures = [line.strip() for line in _FUTURE.findall(body)]
    variables = [f"os.environ[{name!r}] = {value!r}" for name, value in env.items()]
    parts = [
        "\n".join(dict.fromkeys(futures)),
        "\n".join(["import os", *variables] if env else []),
        "\n".join(imports),
        _BLOCK_MARK.sub(r"\1/ / /", _FUTURE.sub("", body)).strip("\n"),
        "\n".join(calls),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _patterns(patterns: Iterable[Pattern]) -> str:
    return f"[{', '.join(_table({k: v for k, v in vars(p).items() if v}) for p in patterns)}]"


def _table(values: Mapping[str, str]) -> str:
    return f"{{ {', '.join(f'{key} = {_string(value)}' for key, value in values.items())} }}"


def _string(text: str) -> str:
    if "\\" in text and "'" not in text and text.isprintable():
        return f"'{text}'"  # a literal string, in which a regular expression stays readable
    escaped = (_ESCAPES.get(c) or (c if c.isprintable() else f"\\U{ord(c):08x}") for c in text)
    return f'"{"".join(escaped)}"'

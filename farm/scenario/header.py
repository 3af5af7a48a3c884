"""A script's PEP 723 header, read into a scenario."""

import re
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from farm.config import values
from farm.config.toml import parse_toml
from farm.model.errors import InputError
from farm.model.requirements import plain_requirement
from farm.model.scenario import Scenario
from farm.model.units import MIB, format_size
from farm.model.verdict import Pattern, Rule
from farm.oracles import ORACLES

MAX_FILES = 16 * MIB
_OPENING = re.compile(r"#\s*///\s*script\s*")
_CLOSING = re.compile(r"#\s*///\s*")


def parse_scenario(code: str, name: str, folder: Path | None = None) -> Scenario:
    """`folder` is where the header's `files` are."""
    header = _HEADER(parse_toml(_block(code)))
    own = header.get("tool", {})
    rule = Rule(own.pop("symptom", ()), own.pop("accept", ()), expected=own.pop("expected", None))
    if rule.expected and not rule.wrong_values:
        raise InputError("`expected` needs a wrong value", 'add symptom = { kind = "value", match = "..." }')
    files = values.named("files", lambda names: _read_files(names, folder), own.pop("files", ()))
    return Scenario(
        name,
        code,
        dependencies=header.get("dependencies", ()),
        requires_python=header.get("requires_python"),
        rule=rule,
        files=files,
        **own,
    )


def has_a_header(code: str) -> bool:
    return any(map(_OPENING.fullmatch, code.split("\n")))


def header_lines(code: str) -> list[str]:
    """The header as it is written, after the script's `#!` line. Either may be absent."""
    lines = code.split("\n")
    start = next((number for number, line in enumerate(lines) if _OPENING.fullmatch(line)), None)
    block = [] if start is None else lines[start : _block(code).count("\n") + 2]
    return [*(line for line in lines[:1] if line.startswith("#!")), *block]


def _releases(value: Any) -> tuple[str, ...]:
    terms = values.selector(value)
    if any(".whl" in term for term in terms):
        raise InputError("a header cannot name a wheel on this machine", "give its path with a flag")
    return terms


def _block(code: str) -> str:
    """The header's TOML, on the same line numbers as in the script."""
    lines = code.split("\n")
    starts = [number for number, line in enumerate(lines) if _OPENING.fullmatch(line)]
    if not starts:
        if any(re.fullmatch(r"#\s*\[tool\.farm\]\s*", line) for line in lines):
            raise InputError("[tool.farm] is outside a header", "put it between `# /// script` and `# ///`")
        return ""
    if len(starts) > 1:
        raise InputError(f"there is a second `# /// script` header on line {starts[1] + 1}", "merge the two")
    body = [""] * (starts[0] + 1)
    for line in lines[len(body) :]:
        if _CLOSING.fullmatch(line):
            return "\n".join(body)
        if line.strip() and not line.startswith("#"):
            break
        body.append(line[1:].removeprefix(" "))
    raise InputError(f"the header that starts on line {starts[0] + 1} never ends", "close it with `# ///`")


def _requirement(value: Any) -> str:
    if requirement := plain_requirement(values.text(value)):
        return str(requirement)
    raise InputError(f"{value!r} is not a plain name and version", 'write it like "numpy==1.26.4"')


def _specifier(value: Any) -> str:
    given = values.version(value)
    try:
        return str(SpecifierSet(f"=={given.removesuffix('.*')}.*" if given[0].isdigit() else given))
    except InvalidSpecifier:
        raise InputError(f"{value!r} is not a version specifier", 'write it like ">=2.4,<2.16"') from None


def _pattern(value: Any) -> Pattern:
    check = values.table({"kind": values.one_of(*ORACLES), "match": values.text})
    pattern = Pattern(match=value) if isinstance(value, str) else Pattern(**check(value))
    if (pattern.any_exit or pattern.kind == "value") and not pattern.match:
        raise InputError("there is nothing to look for", 'add match = "..." or another kind')
    if pattern.kind == "growth":
        pattern.least_slope()  # refuses a wrong one
    return pattern


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or values.OWN_VARIABLES.fullmatch(name):
        raise InputError(f"a header cannot set {name!r}", "remove it")
    return name


def _setting(value: Any) -> str:
    return str(value) if type(value) is int else values.text(value)


def _read_files(names: tuple[str, ...], folder: Path | None) -> dict[str, bytes]:
    """The header may come from a stranger, so only visible files in the script's folder are allowed."""
    files: dict[str, bytes] = {}
    for name in names:
        if folder is None:
            raise InputError("only a script in a file can have files", "save it first")
        parts, path = Path(name).parts, folder.resolve() / name
        if name.startswith("/") or any(part.startswith(".") for part in parts) or path.resolve() != path:
            cause = f"{name!r} is hidden, a link, or outside the script's folder"
            raise InputError(cause, "copy it beside the script")
        if not path.is_file():
            raise InputError(f"there is no file {name!r} beside the script")
        if path.stat().st_size + sum(map(len, files.values())) > MAX_FILES:
            cause = f"together they are over {format_size(MAX_FILES)}"
            raise InputError(cause, "make the data in the script")
        files["/".join(parts)] = path.read_bytes()
    return files


_OWN = values.table(
    {
        "title": values.text,
        "source": values.text,
        "reported": values.mapping(values.axis, values.version),
        "applies": values.mapping(values.axis, _specifier),
        "symptom": values.several(_pattern),
        "accept": values.several(_pattern),
        "expected": values.text,
        "gpu": values.one_of("no", "prefer", "require"),
        "reduction": values.text,
        "limits": values.table(values.LIMITS),
        "axis": values.axis,
        "select": values.mapping(values.axis, _releases),
        "behind": values.table({"cudnn": values.version, "cuda": values.version}),
        "env": values.mapping(_variable, _setting),
        "files": values.several(values.text),
        "metric": values.text,
        "higher_is_better": values.boolean,
        "flaky": values.boolean,
        "imported": values.boolean,
    }
)


def _tools(value: Any) -> dict[str, Any]:
    """Only [tool.farm] is checked. The tables of other tools are ignored."""
    tables = values.mapping(str, lambda table: table)(value)
    return dict(values.named("farm", _OWN, tables.get("farm", {})))


_HEADER = values.table(
    {"dependencies": values.several(_requirement), "requires_python": _specifier, "tool": _tools}
)

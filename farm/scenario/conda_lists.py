"""Turns conda's ways to name a package into the columns of `conda list`, or into a requirement."""

import re
from collections.abc import Iterator

_EXPORTED = re.compile(r"(?:\S+::)?([\w.-]+)==?(\d[^=\s;,]*)=([^=\s]+)")
_ADDRESS = re.compile(r"\w+://\S*/([\w.-]+)-(\d[^-/]*)-([^-/]+?)\.(?:conda|tar\.bz2)(?:#\S*)?")
_SHORT = re.compile(r"([\w.-]+)(?: ?= ?| )(\d[\w.!+]*?)(\.?\*)?")
_ITEM = re.compile(r"( *)- +(.*?)(?:\s+#.*)?\s*")


def as_columns(line: str) -> str:
    """A line of `conda list --export` or `--explicit`. Any other line stays as it is."""
    found = _EXPORTED.fullmatch(line) or _ADDRESS.fullmatch(line)
    if not found:
        return line
    return " ".join(found.groups()) + (" local" if line.startswith(("file:", "local::")) else "")


def is_environment_file(text: str) -> bool:
    return bool(re.search(r"(?m)^dependencies: *(?:#.*)?$", text))


def lines_of_environment_file(text: str) -> Iterator[str]:
    """The items under `dependencies` in an environment.yml, with those under its `pip`."""
    is_inside, depth_of_pip = False, None
    for line in text.split("\n"):
        if re.match(r"\w", line):
            is_inside = line.startswith("dependencies:")
        item = _ITEM.fullmatch(line)
        if not is_inside or not item:
            continue
        depth, words = len(item[1]), item[2]
        if words[:1] in ("'", '"'):
            words = words[1:-1]
        if depth_of_pip is not None and depth > depth_of_pip:
            yield words
        elif words == "pip:":
            depth_of_pip = depth
        else:
            depth_of_pip = None
            yield _as_a_requirement(words.rpartition("::")[2])


def _as_a_requirement(words: str) -> str:
    """To conda, `numpy=1.26` means any 1.26."""
    short = _SHORT.fullmatch(words)
    if not short:
        return words
    name, version, star = short.groups()
    is_open = star or re.fullmatch(r"\d+(\.\d+)?", version)
    return f"{name}=={version}.*" if is_open else f"{name} {version}"

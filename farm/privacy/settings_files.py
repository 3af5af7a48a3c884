"""The values in the settings files of a folder, such as .env, and in its files that git does not track."""

import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from farm.model.errors import InputError
from farm.model.text import decode
from farm.model.units import MIB
from farm.privacy.variables import Setting, names_a_secret
from farm.privacy.words import looks_random
from farm.system.git import git

MOST_FILES = 50_000  # that are looked at, the nearest first
LARGEST_PRIVATE = MIB
LARGEST_OTHER = 32_000  # a larger file is data, and not settings

_FORMATS = (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".properties")
_PRIVATE = re.compile(
    r"\.?env(rc)?([._-].*)?|.*\.(env|pem|key|secrets?|token)|\.(flaskenv|netrc|pypirc|npmrc|pgpass|git-credentials)"
    r"|id_(rsa|ed25519|ecdsa)|(.*[._-])?(secrets?|credentials?|creds|passwords?|token|(api)?keys?)([._-].*)?"
)
_SETTINGS = re.compile(r"(.*[._-])?(settings|config|conf|local|private|auth|account)([._-].*)?|\..*rc")
_EXAMPLE = re.compile(r".*[._-](example|sample|template|dist)(\..*)?")
_OF_TOOLS = re.compile(
    r"pyproject\.toml|setup\.cfg|(tox|pytest|mypy)\.ini|\.?(farm|uv|ruff|pytest|pixi|poetry)\.toml|environment.*\.ya?ml"
    r"|.*lock.*|package\.json|\.(pre-commit-config|readthedocs)\..*|\.(coverage|pylint)rc"
)
_NOT_READ = frozenset(
    (".git", ".hg", ".tox", ".nox", ".cache", ".idea", ".vscode", ".github", "__pycache__", "node_modules")
)
_MARKS_OF_TOOLS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "farm.db", ".farm.json")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:[#;][ \t]*)?(?:export[ \t]+|set[ \t]+|-[ \t]+|//\S*:)?["']?(?P<label>[A-Za-z_][\w.-]*)["']?
    (?::[ ]*str[ ]*)?[ \t]*[=:][ \t]*
    (?=(?P<line>.*))  # all of the line, which is what a simple reader takes
    (?=(?P<quote>\"{3}|'{3}|["'`])(?P<quoted>(?s:\\.|[^\\])*?)(?P=quote)|)""",
    re.MULTILINE | re.VERBOSE,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\n": ""}


@dataclass
class FolderSettings:
    settings: list[Setting] = field(default_factory=list)
    changed: float = 0  # when a file that was read last changed, or any file was added or removed


def is_private_file(name: str) -> bool:
    path = PurePath(name.lower())
    is_text = path.suffix in ("", ".txt", ".py", ".sh", ".env", ".pem", ".key", *_FORMATS)
    is_named_so = _PRIVATE.fullmatch(path.name) and not _EXAMPLE.fullmatch(path.name)
    return bool(is_named_so) and (is_text or path.name.startswith((".env", "env.")) or "token" in path.suffix)


def read_settings(top: Path, *, is_a_project: bool) -> FolderSettings:
    """`top` may be one file. In a project, the files that git does not track may be private too."""
    found = FolderSettings()
    tracked = _tracked(top) if is_a_project else None
    for path in _paths(top):
        with suppress(OSError):
            status, is_untracked = path.stat(), tracked is not None and path not in tracked
            if path.is_dir():
                found.changed = max(found.changed, status.st_ctime)
            elif path.is_file() and status.st_size <= _most_to_read(path, is_untracked):
                found.changed = max(found.changed, status.st_ctime)
                is_shared = tracked is not None and not is_untracked
                name = str(path.relative_to(top.parent))
                found.settings += settings_in_file(name, path.read_bytes(), is_untracked, is_shared)
    return found


def settings_in_file(
    name: str, content: bytes, is_untracked: bool = False, is_tracked: bool = False
) -> list[Setting]:
    """All values of a file that is private. Of another file, those whose names say that they are secrets."""
    path = PurePath(name.lower())
    if len(content) > _most_to_read(path, is_untracked):
        return []
    try:
        text = decode(content, name)
    except InputError:
        return []
    is_code, is_private = path.suffix in (".py", ".sh"), is_private_file(name)
    is_whole = is_private and not (is_code and is_tracked)
    if not is_tracked and not _OF_TOOLS.fullmatch(path.name):
        is_whole |= _is_for_settings(path) or (is_untracked and path.suffix in _FORMATS)
    alone = text.strip()
    is_one_word = re.fullmatch(r"[\w+/.~-]+=*", alone) and "env" not in path.name
    settings = [] if is_one_word else list(_settings(text, path))
    if alone.startswith("-----BEGIN") and (is_private or is_untracked):
        return [(path.name, alone)]
    if not settings and (is_private or (is_untracked and looks_random(alone))):
        lines = [line.strip() for line in alone.splitlines() if not (is_code or line.startswith("#"))]
        return [(path.name, line) for line in lines if len(line.split()) == 1 or len(lines) == 1]
    return [(label, value) for label, value in settings if is_whole or _is_plainly_secret(label, value)]


def _is_plainly_secret(label: str, value: str) -> bool:
    """A bare `key` or `token` is as often a part of ordinary data."""
    is_named_so = names_a_secret(label) and (label not in ("key", "token") or looks_random(value))
    return is_named_so or bool(re.search(r"://[^/\s]*:[^/\s]*@", value))


def _is_for_settings(path: PurePath) -> bool:
    is_named_so = _SETTINGS.fullmatch(path.name) or path.parent.name in ("secrets", ".secrets", "instance")
    return bool(is_named_so) and path.suffix in ("", ".py", ".txt", *_FORMATS)


def _most_to_read(path: PurePath, is_untracked: bool) -> int:
    path = PurePath(str(path).lower())
    if path.name.startswith("test_") or _EXAMPLE.fullmatch(path.name):
        return -1
    if is_private_file(path.name):
        return LARGEST_PRIVATE if "env" in path.name else LARGEST_OTHER
    is_text = path.suffix in ("", ".txt", ".py", ".sh")
    may_hold_settings = path.suffix in _FORMATS or _is_for_settings(path) or (is_untracked and is_text)
    return LARGEST_OTHER if may_hold_settings else -1


def _settings(text: str, path: PurePath) -> Iterator[Setting]:
    if path.suffix in (".json", ".toml"):
        with suppress(ValueError, RecursionError):  # otherwise its lines are read
            yield from _leaves(path.stem, json.loads(text) if path.suffix == ".json" else tomllib.loads(text))
            return
    if path.suffix in (".yaml", ".yml"):
        for item in re.findall(r"""(?m)^\s*- +["']?([^\s"']+[^\s"':])["']?$""", text):
            yield path.stem, item
    if path.name == ".netrc":
        yield from re.findall(r"\b(login|password|account|machine)\s+(\S+)", text)
    for found in _ASSIGNMENT.finditer(text):
        label, line = found["label"], found["line"].strip()
        if found[0].lstrip()[0] in "#;" and not names_a_secret(label):
            continue
        if found["quote"]:
            quoted = found["quoted"]
            yield label, quoted
            yield label, re.sub(r"(?s)\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), quoted)
        elif path.suffix == ".py":
            texts = filter(looks_random, re.findall(r"""["']([^"']+)["']""", line))
            yield from ((label, each) for each in ([line] if line.isdigit() else texts))
        elif re.fullmatch(r"[|>][-+]?", line) or line.endswith("\\"):  # the value is in the next lines
            more = re.match(r".*\n((?:[ \t]+.*\n?)+|(?:.*\\\n)*.*)", text[found.start("line") :])
            yield label, "\n".join(each.strip(" \t\\|>") for each in more[0].splitlines()) if more else line
        elif not re.fullmatch(r"\$\{?\w+\}?|[\[{]|=+", line):
            yield label, re.split(r"\s+#", line)[0].strip("\"'")


def _leaves(label: str, value: object) -> Iterator[Setting]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(label, item)
    else:
        yield label.encode(errors="replace").decode(), str(value).encode(errors="replace").decode()


def _paths(top: Path) -> Iterator[Path]:
    """`top`, and the folders and files in it."""
    waiting = [top]
    for path in waiting:
        yield path
        if len(waiting) < MOST_FILES and (path == top or not os.path.islink(path)):
            with suppress(OSError):
                waiting += [each for each in sorted(path.iterdir()) if not _belongs_to_a_tool(each)]


def _belongs_to_a_tool(path: Path) -> bool:
    if not os.path.isdir(path):
        return False
    return path.name in _NOT_READ or any(os.path.exists(path / mark) for mark in _MARKS_OF_TOOLS)


def _tracked(folder: Path) -> set[Path] | None:
    """The files that git tracks in this folder, or None if there are none."""
    if not (shutil.which("git") and folder.is_dir()):
        return None
    listed = git(folder, "ls-files", "-z", "--recurse-submodules").stdout.split(b"\0")
    return {folder / os.fsdecode(name) for name in listed if name} or None

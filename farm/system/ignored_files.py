"""Chooses which of the files that git ignores come into the sandbox, since tests may read them."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path

from farm.model.units import MIB
from farm.system.project_files import Member, ProjectTree, is_made_by_a_tool, member_at

MOST_BYTES = 32 * MIB  # of all together. Every run gets its own copy
MOST_FILES = 5000
_MOST_SEARCHED = 64 * 1024  # the bytes at the start of a file in which a secret is looked for
_BUILD_FOLDERS = frozenset(("build", "dist", "_build", "site", "target", "wheelhouse"))
_TOOL_OUTPUT = re.compile(
    r".*(?:\.(?:py[cod]|so|o|a|egg|egg-info|dist-info|sw[op])|~)|node_modules|htmlcov|coverage\.xml|_build"
    r"|\.(?:coverage.*|.*cache|eggs|idea|vscode|DS_Store|hypothesis|benchmarks|ipynb_checkpoints|direnv|pixi)"
)
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py|\.?pytest\.(?:ini|toml)|tox\.ini|setup\.cfg")
_PRIVATE_NAME = re.compile(
    r"(?i)^\.env|^\.(?:netrc|pypirc|npmrc|pgpass|ssh|aws|gnupg|kube|docker)$|^id_(?:rsa|dsa|ecdsa|ed25519)"
    r"|\.(?:env|pem|key|p12|pfx|jks|keystore|kdbx|tfvars|tfstate)$"
    r"|(?<![a-z])(?:secrets?|credentials?|creds|passwords?|private|token|api_?keys?)(?![a-z])"
)
_SETTINGS_NAME = re.compile(
    r"(?i)(?<![a-z])(?:settings|config|conf|local|keys?|auth)(?![a-z])|\.(?:ini|cfg)$"
)
_SECRET = re.compile(
    rb"""(?i)(?:passw(?:or)?d|secret|token|(?:api|access|secret|private)[_-]?key)["']?\s*[:=]\s*["']?[^\s"']{6}"""
    rb"|PRIVATE KEY-----|://[^\s/:@]+:[^\s/@]+@"
)


def read_ignored(
    tree: ProjectTree, code: str, is_farms: Callable[[Path], bool]
) -> tuple[dict[str, Member], list[str]]:
    """The files that come in, and the names of those that stay out although a test might want them.

    `code` is all the text in which the project could name a file.
    """
    files: list[Path] = []
    left_out: list[Path] = []
    for entry in tree.ignored:
        is_at_the_top = entry.parent == tree.folder
        if _is_output(entry) or (is_at_the_top and entry.name in _BUILD_FOLDERS):
            continue
        found = list(islice(_files_in(entry, is_farms), MOST_FILES + 1))
        has_tests = not entry.name.startswith(".") or entry.name.startswith(".pytest.")
        has_tests = has_tests and any(_TEST_FILE.fullmatch(each.name) for each in found)
        is_wanted = has_tests or not is_at_the_top or _is_named(entry, code)
        is_settings = not has_tests and entry.is_file() and _SETTINGS_NAME.search(entry.name)
        if is_wanted and not is_settings and len(found) <= MOST_FILES:
            files += found
        elif found:
            left_out.append(entry)
    members = _smallest(files, tree.folder)
    left_out += [path for path in files if path not in members]
    names = {str(path.relative_to(tree.folder)): members[path] for path in sorted(members)}
    return names, [str(path.relative_to(tree.folder)) for path in left_out]


def _is_output(path: Path) -> bool:
    return bool(_TOOL_OUTPUT.fullmatch(path.name)) or is_made_by_a_tool(path)


def _files_in(path: Path, is_farms: Callable[[Path], bool]) -> Iterator[Path]:
    """The files below a path. A folder that is empty, private or closed counts as one file."""
    if _is_output(path) or is_farms(path):
        return
    is_open = path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK | os.X_OK)
    inside = sorted(path.iterdir()) if is_open and not is_private(path) else []
    if not inside:
        yield path
    for each in inside:
        yield from _files_in(each, is_farms)


def _is_named(path: Path, code: str) -> bool:
    """Whether the code has its name, the name of its module, or a pattern such as *.csv."""
    if re.search(rf"(?<![\w.]){re.escape(path.name.removesuffix('.py'))}(?!\w)", code):
        return True
    return bool(path.suffix and re.search(rf"""[*}}"']{re.escape(path.suffix)}["']""", code))


def is_private(path: Path) -> bool:
    """Whether its name says so, or it is closed to other users in a folder that is open to them."""
    if _PRIVATE_NAME.search(path.name) and not _TEST_FILE.fullmatch(path.name):
        return True
    return bool(path.parent.stat().st_mode & 0o044 and not path.lstat().st_mode & 0o044)


def _smallest(files: Collection[Path], top: Path) -> dict[Path, Member]:
    """Read as many of the files as there is room for, but none that is private."""
    members: dict[Path, Member] = {}
    room = MOST_BYTES
    for size, path in sorted((path.lstat().st_size, path) for path in files):
        if size > room or len(members) >= MOST_FILES or is_private(path) or not os.access(path, os.R_OK):
            continue
        member = member_at(path, top)
        is_a_test = _TEST_FILE.fullmatch(path.name)
        if member and (is_a_test or not _SECRET.search(member.content, 0, _MOST_SEARCHED)):
            members[path] = member
            room -= size
    return members

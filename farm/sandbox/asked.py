"""From what `guest/_farm_reads.py` told to what the run asked for as its input."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from farm.model.asked import Asked, AskedPath

MOST_PATHS = 500


@dataclass(frozen=True)
class ReadLine:
    """Paths are absolute, as the sandbox sees them."""

    read_from: str = ""  # the working folder
    read_asked: tuple[str, str, int, bool] | None = None  # path, pattern, missing parts, whether absolute
    read_made: str = ""
    read_removed: str = ""
    read_variable: str = ""
    read_set: str = ""


def asked_in(lines: Sequence[ReadLine]) -> Asked:
    work = next((line.read_from for line in lines if line.read_from), "/")
    variables = {line.read_variable for line in lines} - {line.read_set for line in lines} - {""}
    made = {part for line in lines if line.read_made for part in _with_parents(line.read_made)}
    removed = {line.read_removed for line in lines}
    paths: list[AskedPath] = []
    for path, pattern, missing, is_absolute in dict.fromkeys(filter(None, (e.read_asked for e in lines))):
        if len(paths) == MOST_PATHS:
            break
        if not path.startswith("/") or not removed.isdisjoint(_with_parents(path)):
            continue
        if _has_a_match(made, path, pattern) if pattern else path in made:
            continue
        is_inside = PurePosixPath(path).is_relative_to(work)
        paths.append(
            AskedPath(
                posixpath.relpath(path, work),
                pattern,
                missing,
                absolute=path if is_absolute and not is_inside else None,
                may_be_in_home=is_absolute and is_inside and "HOME" in variables,
            )
        )
    return Asked(tuple(paths), tuple(sorted(variables - {"HOME"})))


def _with_parents(path: str) -> Iterable[str]:
    while path.strip("/"):
        yield path
        path = posixpath.dirname(path)


def _has_a_match(made: Collection[str], folder: str, pattern: str) -> bool:
    """Whether the script looks for what it wrote itself."""
    wanted = PurePosixPath(pattern).parts
    for path in made:
        if not path.startswith(f"{folder}/") or "/." in path[len(folder) :]:
            continue
        parts = path[len(folder) + 1 :].split("/")
        if "**" in wanted and fnmatchcase(parts[-1], wanted[-1]):
            return True
        if len(parts) == len(wanted) and all(map(fnmatchcase, parts, wanted)):
            return True
    return False

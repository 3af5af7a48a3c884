"""The files of the package under test, which no other package in an image may replace or add to."""

import filecmp
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

_SHARED_PACKAGE = re.compile(rb"extend_path|declare_namespace")
_MODULE = re.compile(r"(.+?)(?:/__init__)?(?:\.py|(?:\.[\w-]+)?\.so)")


class SubjectFiles:
    def __init__(self, own: Mapping[str, str], others: Iterable[Mapping[str, str]]) -> None:
        """Each mapping is one package's files: from the path in the image to the path on disk."""
        self._own = own
        modules = set(filter(None, map(_module, own)))
        self.displaced: dict[str, str] = {}  # the other packages' files that must stay out of the image
        for files in others:
            # A second copy of a package stays out whole, or the two releases would be mixed.
            # A plugin, which only adds files to the package's folder, has no __init__.py there.
            copies = tuple(
                path.removesuffix("__init__.py")
                for path in files
                if path.endswith("/__init__.py") and path in own and not _is_namespace(own[path])
            )
            self.displaced |= {
                path: source
                for path, source in files.items()
                if path in own or path.startswith(copies) or _module(path) in modules
            }

    def first_wrong(self, root: Path) -> str | None:
        """A path in the image that is not as the package's own wheel has it."""
        for path, source in self._own.items():
            if not _same(source, f"{root}/{path}"):
                return path
        return next((p for p in self.displaced if p not in self._own and os.path.lexists(root / p)), None)


def _module(path: str) -> str | None:
    """`a.py`, `a/__init__.py` and `a.abi3.so` are one module, so each can hide the others."""
    found = _MODULE.fullmatch(path)
    return found[1] if found else None


def _is_namespace(init: str) -> bool:
    """Whether this __init__.py only holds a folder that several packages share, such as `google`."""
    code = re.sub(rb"#.*", b"", Path(init).read_bytes()).strip()
    return not code or (len(code) < 500 and bool(_SHARED_PACKAGE.search(code)))


def _same(one: str, other: str) -> bool:
    return os.path.isfile(other) and (os.path.samefile(one, other) or filecmp.cmp(one, other, shallow=False))

"""The static site. This module imports little, because it is called even when nothing has changed."""

import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from farm.model.digest import digest
from farm.site.folder import Folder, held, slug
from farm.store.database import Store
from farm.store.overview import newest_matrix


def write_site(store: Store, out: Path, *, indexes: Iterable[str] = (), repair: bool = False) -> Path:
    """Brings `out` up to date, redrawing only what changed, and returns its index.html.

    `indexes` are addresses to keep out of the pages, beyond those of the stored locks and the environment.
    With `repair`, every file is looked for, and not only each scenario's own page.
    """
    with held(out):
        # Read before the results are, so that a run stored meanwhile leaves the site marked as stale.
        revisions = {name: digest(revision, _program()) for name, revision in store.revisions().items()}
        version = digest(revisions, newest_matrix(store), _program())
        top = Folder(out)
        if not repair and top.version == version and top.is_whole():
            return out / "index.html"
        from farm.site.overview import build

        build(store, top, version, revisions, _program(), list(indexes))
    return out / "index.html"


def scenario_page(out: Path, name: str) -> Path:
    return out / slug(name) / "index.html"


def site_files(out: Path) -> list[str]:
    """The files of the site that farm wrote, relative to `out`."""
    top = Folder(out)
    folders = {"": top, **{f"{name}/": Folder(out / name) for name in top.children}}
    return sorted(
        prefix + name for prefix, folder in folders.items() for name in folder.files if folder.holds(name)
    )


@cache
def _program() -> int:
    """A checksum of the code that draws the site, so that an upgrade redraws everything."""
    farm = Path(__file__).parents[1]
    patterns = ("render/**/*.py", "site/*.py", "site/templates/*", "site/static/*")
    sources = (path for pattern in patterns for path in farm.glob(pattern))
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(sources)))

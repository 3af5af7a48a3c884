"""The static site. This module imports little, because it is called even when nothing has changed."""

import zlib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from farm.config.settings import Settings
from farm.model.digest import digest
from farm.model.errors import FarmError
from farm.report.site.folder import Folder, held, slug
from farm.store.database import Store
from farm.store.overview import newest_matrix
from farm.system.control import Progress


def write_site(store: Store, out: Path, *, indexes: Iterable[str] = (), repair: bool = False) -> Path:
    """Brings `out` up to date, redrawing only what changed, and returns its index.html.

    `indexes` are addresses to keep out of the pages, beyond those of the stored locks and the environment.
    With `repair`, every file is looked for, and not only each scenario's own page.
    """
    program = program_checksum()
    with held(out):
        # Read before the results are, so that a run stored meanwhile leaves the site marked as stale.
        revisions = {name: digest(revision, program) for name, revision in store.revisions().items()}
        version = digest(revisions, newest_matrix(store), program)
        top = Folder(out)
        if repair or top.version != version or not top.is_whole():
            from farm.report.site.overview import build

            build(store, top, version, revisions, indexes)
    return out / "index.html"


def update_site(
    store: Store, settings: Settings, progress: Progress, warn: Callable[[str], None] | None = None
) -> Path | None:
    """Return its first page. A failure is only a warning, since the answer is useful without the site."""
    try:
        with progress.doing("drawing the site"):
            return write_site(store, settings.results / "site", indexes=settings.private_addresses)
    except Exception as error:
        why = error if isinstance(error, FarmError) else f"{error!r}: `farm report` shows the details"
        (warn or progress.say)(f"The results are stored, but the site was not updated: {why}")
        return None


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
def program_checksum() -> str:
    """Of the code that draws the site, so that an upgrade redraws everything."""
    farm = Path(__file__).parents[2]
    patterns = ("privacy/*.py", "report/**/*.py", "report/site/templates/*", "report/site/static/*")
    sources = (path for pattern in patterns for path in farm.glob(pattern))
    return str(zlib.crc32(b"".join(path.read_bytes() for path in sorted(sources))))

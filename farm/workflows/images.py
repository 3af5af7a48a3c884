"""Listing, baking and pruning images."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from farm.images.image import Image
from farm.model.cell import Lock
from farm.model.errors import HostError, InputError, Untestable
from farm.workflows.session import Session
from farm.workflows.steps.selection import cells_of, chosen_scenarios


@dataclass(frozen=True)
class Listed:
    name: str
    kind: str  # mounted or baked
    size: int  # with the layers that it shares with others
    used: str | None = None


@dataclass(frozen=True)
class Baked:
    tag: str
    lock: Lock


def list_images(session: Session) -> tuple[list[Listed], int, int]:
    """The images, the size of the cache, and its limit."""
    cache = session.layers.cache
    entries = {entry.key: entry for entry in reversed(cache.entries())}
    listed = [
        Listed(
            entry.label,
            "mounted",
            sum(entries[key].size for key in (entry.key, *entry.parents) if key in entries),
            datetime.fromtimestamp(entry.used, UTC).isoformat(timespec="seconds"),
        )
        for entry in entries.values()
        if entry.parents
    ]
    with suppress(HostError):  # with no engine there are no baked images to list
        from farm.images.bake import baked_images
        from farm.sandbox.engine import Engine

        for image in baked_images(Engine.connect()):
            listed += [Listed(tag, "baked", image["Size"]) for tag in image.get("RepoTags") or ()]
    used = sum(entry.size for entry in entries.values())
    return listed, used, cache.limit(used)


def selected_locks(session: Session, *, named: bool) -> list[Lock]:
    """The locks of the selectors: plain, or with what the scenarios need if the user `named` some."""
    settings, locks = session.settings, {}
    for scenario in chosen_scenarios(settings) if named else [None]:
        for cell in cells_of(session, settings.selection(scenario, matrix=True)):
            # Here `auto` is asked for outright: an image may be meant for another host's GPU.
            stack = (
                None
                if cell.cuda == "none"
                else cell.cuda or ("auto" if scenario and scenario.behind else None)
            )
            try:
                lock = session.catalog.lock(replace(cell, cuda=stack), scenario)
                locks[lock.digest] = lock
            except Untestable as reason:
                session.progress.say(f"Skipping {cell.label}: {reason}.")
    return list(locks.values())


def bake_images(session: Session, locks: list[Lock], *, headers: bool) -> list[Baked]:
    worker = session.worker
    if not worker.runtime or not worker.baker:
        raise InputError("baking needs a Docker engine: start one, and drop --runtime local")
    baker, images = worker.baker, [Image(lock, headers) for lock in locks]
    worker.announce(image for image in images if not baker.find(image))
    threads = ThreadPoolExecutor(2)  # one builds while the other is loaded
    try:
        return [
            Baked(str(done.tag), lock)
            for done, lock in zip(threads.map(baker.bake, images), locks, strict=True)
        ]
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def prune(session: Session, *, keep: int, baked: bool) -> tuple[int, int]:
    """Evict down to `keep` bytes. Returns the bytes freed, and the number of baked images removed."""
    cache = session.layers.cache
    freed, removed = cache.trim(to=keep), 0
    if not keep:
        cache.clear_tools()
    if baked:
        from farm.images.bake import own_tags
        from farm.sandbox.engine import Engine, engine_errors

        engine = Engine.connect()
        for tag in own_tags(engine):
            with engine_errors():
                engine.api.remove_image(tag)
            removed += 1
    if foreign := cache.foreign():
        names = ", ".join(str(path.relative_to(cache.root)) for path in foreign[:3])
        more = f" and {len(foreign) - 3} more" if len(foreign) > 3 else ""
        session.progress.say(
            f"farm cannot tell that it made {names}{more} in {cache.root}, so it left them."
            " Delete them yourself if you do not need them."
        )
    return freed, removed

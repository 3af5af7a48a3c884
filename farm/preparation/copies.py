"""What the cache holds of a scenario's own files: the builds of its project, and its downloads."""

import re
from collections.abc import Sequence
from pathlib import Path

from farm.cache.entries import Cache
from farm.config.settings import Settings
from farm.model.scenario import Scenario
from farm.system.control import Control, Progress


def build_label(name: str) -> str:
    return f"the project {name}"


def downloads_label(name: str) -> str:
    return f"the downloads of {name}"


def remove_copies(versions: Sequence[Scenario], settings: Settings) -> list[Path]:
    """`versions` are all the stored forms of one scenario. Returns the folders that could not be removed."""
    if not settings.cache.is_dir() or not any(each.project or each.downloads for each in versions):
        return []
    cache = Cache(settings.cache, settings.cache_size, Control(Progress()))
    labels = set()
    for scenario in versions:
        name = scenario.name_of_the_file
        # The cache has the name without the number that the store adds if it is taken.
        names = {name, re.sub(r"-\d+$", "", name)}
        if scenario.project:
            labels |= set(map(build_label, names))
        if scenario.downloads:
            labels |= set(map(downloads_label, names))
    copies = [entry for entry in cache.entries() if entry.label in labels]
    return [cache.files(entry.key).parent for entry in copies if not cache.discard(entry)]

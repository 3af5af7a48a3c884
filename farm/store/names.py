"""The name under which a script file is stored. Two files with one name are two scenarios."""

import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from farm.model.scenario import Scenario
from farm.store.database import Store


@dataclass(frozen=True)
class _Home:
    """Where the file of a name is. It is bytes because a path need not be valid text."""

    absolute: bytes
    relative: bytes  # from the results folder, so that a project can be moved or checked out elsewhere


def name_for(store: Store, scenario: Scenario, file: Path, shipped: Path) -> str:
    """The name that this file has in the store. A new file gets its own name, with a number if that is taken.

    `shipped` is the folder of farm's own scenarios, which are the same wherever farm is installed.
    """
    file, results = file.resolve(), store.path.parent.resolve()
    if file.parent == shipped.resolve():
        home = _Home(os.fsencode(file.name), b"shipped:" + os.fsencode(file.name))
    else:
        home = _Home(os.fsencode(file), os.fsencode(os.path.relpath(file, results)))
    with store.transaction():
        homes = _homes(store)
        known = [name for name, other in homes.items() if other.absolute == home.absolute]
        known += [name for name, other in homes.items() if other.relative == home.relative]
        names = (f"{scenario.name}-{number}" if number > 1 else scenario.name for number in count(1))

        def can_take(name: str) -> bool:
            stored = store.scenario(name)
            if name in homes:  # it can be taken only by the same script, after the file has moved
                moved = os.path.isabs(old := homes[name].absolute) and not os.path.exists(old)
                return moved and (stored is None or stored.digest == scenario.digest)
            return stored is None or (name == scenario.name and _may_be(stored, file, results, shipped))

        name = known[0] if known else next(filter(can_take, names))
        if homes.get(name) != home:
            store.query("DELETE FROM documents WHERE kind = 'home' AND scenario = ?", name)
            store.insert("home", home, name)
    return name


def _homes(store: Store) -> dict[str, _Home]:
    rows = store.query("SELECT scenario, body FROM documents WHERE kind = 'home' ORDER BY id")
    return {name: store.decode(body, _Home) for name, body in rows}


def name_at(store: Store, file: Path) -> str | None:
    """The name that this file already has in the store."""
    place = os.fsencode(os.path.realpath(file))
    return next((name for name, home in _homes(store).items() if home.absolute == place), None)


def place_of(store: Store, scenario: Scenario) -> Path | None:
    """Where its script or its project is, or was when it last ran."""
    name = scenario.name_of_the_file
    for stored in store.documents("home", _Home, name):
        place = Path(os.fsdecode(stored.value.absolute))
        moved = store.path.parent / os.fsdecode(stored.value.relative)
        if place.is_absolute():
            return moved if os.path.exists(moved) and not os.path.exists(place) else place
    return None


def _may_be(stored: Scenario, file: Path, results: Path, shipped: Path) -> bool:
    """An older farm stored only the path as typed. It may be this file unless it leads to another."""
    if stored.path is None:
        places = [shipped / f"{stored.name}.py"]
    else:
        places = [Path(stored.path), results.parent / stored.path]
    found = {place.resolve() for place in places if os.path.isfile(place)}
    return not found or file in found

"""The files that `farm export --out` wrote, so that one which the user has edited can be told from them."""

from farm.model.digest import digest
from farm.store.database import Store


def was_exported(store: Store, name: bytes, checksum: str) -> bool:
    """A copy under another name is the user's."""
    find = "SELECT 1 FROM documents WHERE kind = 'export' AND script = ?"
    return bool(store.query(find, digest(name, checksum)))


def note_export(store: Store, name: bytes, checksum: str) -> None:
    if not was_exported(store, name, checksum):
        store.insert("export", None, script=digest(name, checksum))

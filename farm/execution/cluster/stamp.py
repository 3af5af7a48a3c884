"""Which farm a process has. Ray sends this module's code to the nodes, so it imports nothing of farm."""

import hashlib
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path


def stamp() -> str:
    """farm's version and a hash of its source, since a checkout changes without its version number."""
    spec = util.find_spec("farm")
    if spec is None or spec.origin is None:
        return "no farm"
    root, content, version = Path(spec.origin).parent, hashlib.sha256(), "unknown"
    for path in sorted(root.rglob("*.py")):
        if (name := path.relative_to(root)).parts[0] != "_data":  # only a wheel has it there
            content.update(f"{name}\0".encode() + path.read_bytes())
    with suppress(metadata.PackageNotFoundError):
        version = metadata.version("repro-farm")
    return f"farm {version} (source {content.hexdigest()[:8]})"

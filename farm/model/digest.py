"""Stable names for values."""

import hashlib

import msgspec


def digest(*parts: object) -> str:
    """The same in every process and on every host, for anything that JSON can hold."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:24]

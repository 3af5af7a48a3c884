"""A bug to try farm on in seconds: `packaging` stopped accepting versions in free form."""

from packaging.version import parse

print(parse("2004d"))

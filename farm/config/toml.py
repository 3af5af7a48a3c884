"""Reading the TOML of farm.toml and of a script's header."""

import re
import tomllib
from typing import Any

from farm.model.errors import InputError


class _FloatAsWritten(float):
    """A float that remembers how it was written, so that a message can say 2.10 and not 2.1."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


def parse_toml(source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(source.replace("\u00a0", " "), parse_float=_FloatAsWritten)
    except (ValueError, RecursionError) as error:  # a number with thousands of digits is a plain ValueError
        cause = f"not valid TOML: {error}"
        at = re.search(r"at line (\d+)", str(error))
        if at and (line := source.split("\n")[int(at[1]) - 1].strip()):
            cause += f" in `{line[:80]}`"
        remedy = 'write key = "value", with straight quotes around text and versions'
        raise InputError(cause, remedy) from None

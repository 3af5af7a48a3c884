"""Where a report comes from: a file, standard input or GitHub."""

import os
import sys
from contextlib import nullcontext

from farm.importer.github import fetch_issue, is_address
from farm.importer.report import MAX_BYTES, Report, check_size, report_from_text
from farm.model.errors import InputError
from farm.model.text import decode


def read_report(given: str) -> Report:
    if is_address(given):
        return fetch_issue(given, os.environ)
    name = "standard input" if given == "-" else given
    try:
        with nullcontext(sys.stdin.buffer) if given == "-" else open(given, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read {name} ({error.strerror})", "give a file, a GitHub issue's URL, or - for stdin"
        ) from None
    check_size(len(data), name)
    return report_from_text(decode(data, name), name)

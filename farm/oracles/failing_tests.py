"""Which tests fail alike."""

import re
from collections.abc import Iterable
from dataclasses import replace

from farm.model.finding import FailingTests
from farm.model.signature import Signature
from farm.oracles.same_failure import same_failure

_MOST_COMPARED = 300  # different errors. Comparing their wording takes quadratic time


def error_key(signature: Signature) -> str:
    """A key for one error, in any test and on any release. An assertion is known by its statement."""
    if signature.text.startswith("AssertionError") and signature.where:
        return f"AssertionError at {signature.where}"
    return re.sub(r"(?<![A-Za-z_\d])\d+", "", signature.text)


def fails_alike(one: Signature, other: Signature) -> bool:
    """Whether one test fails in one way, apart from the numbers and the wording of the message."""
    if (one, one.path, one.where) == (other, other.path, other.where) or same_failure(one, other):
        return True
    # A helper's assertion can check something else for each of its callers.
    is_elsewhere = one.text.startswith("AssertionError") and one.path != other.path
    return error_key(one) == error_key(other) and not is_elsewhere


def by_error(failures: Iterable[tuple[str, Signature]]) -> list[FailingTests]:
    """Groups pairs of a test and its failure. The error of the most tests comes first."""
    alike: dict[str, list[tuple[str, Signature]]] = {}
    for test, signature in failures:
        alike.setdefault(error_key(signature), []).append((test, signature))
    groups: list[list[tuple[str, Signature]]] = []
    for found in sorted(alike.values(), key=len, reverse=True):
        same = (group for group in groups[:_MOST_COMPARED] if _reworded(group[0][1], found[0][1]))
        if group := next(same, None):
            group += found
        else:
            groups.append(found)
    return [_described(group) for group in sorted(groups, key=len, reverse=True)]


def _reworded(one: Signature, other: Signature) -> bool:
    """Both come from one line of the project, and say the same."""
    if not one.where or one.path[-1:] != other.path[-1:]:
        return False
    return same_failure(*(replace(each, path=()) for each in (one, other)))


def _described(group: list[tuple[str, Signature]]) -> FailingTests:
    signature = group[0][1]
    places = list(dict.fromkeys(each.path[-1] for _, each in group if each.path))
    return FailingTests(signature.text, tuple(test for test, _ in group), tuple(places))

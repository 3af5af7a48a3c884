"""What a package warns that it will remove or change: in one run, and across versions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Deprecation:
    """A warning that a line of the user's own code caused in one run."""

    category: str
    message: str
    package: str  # the distribution that warns, or "python"
    where: str  # such as "scenario.py:12", or a place in a notebook
    path: tuple[str, ...] = ()  # as in `Raised`: the statements that led to it. Never empty
    test: str = ""  # the project's test that first caused it, or the file that pytest was importing


@dataclass(frozen=True)
class Onset:
    """The oldest version on which something was seen."""

    version: str
    not_on: str | None = None  # the newest version before it on which the line ran without that
    is_first: bool = False  # no release lies between the two


@dataclass(frozen=True)
class DeprecationHistory:
    """One deprecation of one line, in all the runs of an answer."""

    scenario: str
    category: str
    message: str  # on the newest version that warns
    package: str
    where: str
    axis: str  # the package whose versions follow. It is `package`, unless its version makes no difference
    warns: Onset
    last_warns: str
    fails: Onset | None = None
    error: str | None = None  # with which the line fails
    has_ended: bool = False  # a version after `last_warns` runs the line without the warning
    is_new: bool = False  # a pre-release or a nightly warns, and the last release before it does not

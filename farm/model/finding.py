"""The results of searches, with their remedies, and the results of timing against a baseline."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from farm.model.answers import BlameJson, BlameSinceJson, FindingJson, RemedyJson, json_of
from farm.model.cell import FIRST_PACKAGE, Cell
from farm.model.deprecations import DeprecationHistory
from farm.model.explanation import Commit, Explanation
from farm.model.gaps import Gap, distinct
from farm.model.run import Device
from farm.model.signature import Signature
from farm.model.values import ValueHistory
from farm.model.verdict import Verdict
from farm.model.versions import version_key

Change = Literal["introduced", "fixed", "changed", "slower", "faster"]
Conclusion = Literal["changes", "always", "never", "inconclusive"]
Phase = Literal["searching", "confirming", "patches", "nightlies", "blame", "explain", "remedy", "shrinking"]
Standing = Literal["slower", "faster", "same", "inconclusive", "skip", "error"]
Purpose = Literal["fix", "avoid", "earlier values", "usual values"]


@dataclass(frozen=True)
class Point:
    """What a search saw at one tested version."""

    version: str
    verdict: Verdict
    line: str = "main"  # "main", a minor such as "2.16", or "nightly"
    order: int = 0  # 1 for the first version that the search looked at
    reason: str = ""
    signature: Signature | None = None
    runs: tuple[str, ...] = ()  # ids, with one that shows the verdict first
    failures: int = 0  # how many of the runs showed the symptom
    group: int | None = None  # in a search by values: versions with the same number gave the same values
    # Of a timing search:
    values: tuple[float, ...] = ()  # one for each usable run
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    level: float | None = None  # the value that the fitted steps give this version


@dataclass(frozen=True)
class Culprit:
    package: str
    good: str | None  # None: not installed
    bad: str | None
    before: str | None = None  # the older and the newer release between which the change lies
    after: str | None = None
    tied: bool = False  # it can only change together with another culprit, so it was not tested alone


@dataclass(frozen=True)
class Remedy:
    """Requirements that farm installed with that day's dependencies, and then ran."""

    purpose: Purpose
    day: str
    install: tuple[str, ...] = ()  # for `pip install`
    python: str | None = None  # on which it was run
    needs_that_python: bool = False
    installed: tuple[tuple[str, str], ...] = ()  # the versions that the subject and the named packages got
    failure: str = ""  # if nothing worked: what was tried, and what came of it
    measured: str = ""  # for a slowdown: how it compares with the fast environment, if it is another one

    def to_json(self) -> RemedyJson | None:
        if self.failure or not self.install:
            return None
        return json_of(self, RemedyJson, installed=dict(self.installed))


def why_none(remedy: Remedy | None) -> str | None:
    return remedy.failure if remedy and remedy.failure else None


@dataclass(frozen=True)
class BadRelease:
    """The first release of a package with which a project fails."""

    package: str
    before: str
    after: str | None  # None: the project needs the package, and nothing installs it any more
    released: str | None = None  # the day of `after`
    required_by: tuple[str, ...] = ()  # such as "flask 2.2.5 (>=2.2.2)". The project itself comes first
    has_no_cap: bool = False  # none of those has an upper bound
    untested: tuple[str, ...] = ()  # releases between the two that could not be tested
    comes_with: tuple[str, ...] = ()  # what else changes with it, such as "keras 2.15.0 -> 3.0.5"
    changes: str | None = None  # a link to them


@dataclass(frozen=True)
class Break:
    releases: tuple[BadRelease, ...]  # several, if it fails only with all of them
    errors: tuple["FailingTests", ...]
    day: str | None = None  # since which pip installs these, if that is the day on which they came out
    # Releases that were held back, such as "tensorflow 2.12.1", if today's environment lacks these errors.
    beside: tuple[str, ...] = ()


@dataclass(frozen=True)
class Since:
    """What a blame between an earlier day and today found, besides the culprits."""

    day: str
    breaks: tuple[Break, ...] = ()  # the oldest first
    failing_today: tuple["FailingTests", ...] = ()
    failing_then: tuple["FailingTests", ...] = ()
    flaky: tuple[str, ...] = ()


@dataclass(frozen=True)
class Blame:
    scenario: str
    good: Cell
    bad: Cell
    conclusion: Literal["found", "no-difference", "inconclusive"]
    culprits: tuple[Culprit, ...] = ()  # see `together` if there are several
    executed: int = 0
    notes: tuple[str, ...] = ()
    symptom: str = ""
    together: bool = True  # False: there are several causes, and all must be reverted
    compared: int = 0  # how many packages differ between the two cells
    files: tuple[str, str] | None = None  # the names of --good-env and --bad-env
    left_out: tuple[str, ...] = ()  # their lines that cannot be installed, each with the reason
    error: str = ""  # what the bad environment showed, if `symptom` is only its pattern
    alone: str | None = None  # of culprits that require each other, the one that causes it by itself
    changes: str | None = None  # a link to those of the package at fault
    gaps: tuple[Gap, ...] = ()
    remedy: Remedy | None = None
    since: Since | None = None

    @property
    def at_fault(self) -> list[str]:
        return [self.alone] if self.alone else [each.package for each in self.culprits]

    @property
    def is_a_fix(self) -> bool:
        """Whether the good version of each package at fault is the newer one."""
        named = (each for each in self.culprits if each.package in self.at_fault)
        return all(
            each.good and each.bad and version_key(each.good) > version_key(each.bad) for each in named
        )

    def with_gaps(self, gaps: Iterable[Gap]) -> "Blame":
        """That no difference was seen means nothing if the runs could not look at everything."""
        blame = replace(self, gaps=distinct(self.gaps, gaps))
        if blame.gaps and blame.conclusion == "no-difference":
            return replace(blame, conclusion="inconclusive")
        return blame

    def to_json(self) -> BlameJson:
        shape = BlameSinceJson if self.since else BlameJson
        return json_of(self, shape, schema=1, no_remedy=why_none(self.remedy))


@dataclass(frozen=True)
class FailingTests:
    """Tests of a project that fail alike."""

    error: str
    tests: tuple[str, ...]
    places: tuple[str, ...] = ()  # the project's own lines that raised it, such as "pkg/layers.py:12"
    blame: Blame | None = None
    explain: Explanation | None = None
    is_another_cause: bool = False  # putting back the searched package alone does not undo the change
    is_set_apart: bool = False  # on the other side, these tests are flaky or fail in another way


@dataclass(frozen=True)
class Suite:
    """What the search of a project's tests found besides its transitions."""

    tests: int
    whole: tuple[str, ...]  # the versions on which all the tests ran
    always_failing: tuple[FailingTests, ...] = ()
    flaky: tuple[str, ...] = ()
    dependent: tuple[str, ...] = ()  # tests that give another result when they run alone
    specifier: str | None = None  # where the other tests pass, such as "numpy>=1.23.2,<2.0"
    declared: str | None = None  # the project's own, or "". None: the axis has no specifiers
    install: tuple[str, ...] = ()  # that range as it passed today, with the limits that it needs on others
    is_never_whole: bool = False  # each version leaves out a test that another one runs


@dataclass(frozen=True)
class Transition:
    line: str
    before: str
    after: str
    change: Change
    untestable: tuple[str, ...] = ()  # between the two: the change is in one of these or in `after`
    confounders: tuple[str, ...] = ()  # what else changes here and was not ruled out
    ratio: float | None = None  # the value after, divided by the value before
    interval: tuple[float, float] | None = None
    confidence: float | None = None
    compare: str | None = None  # a link to the commits in between
    approximate: bool = False  # the link crosses release branches
    reproduce: tuple[str, str] | None = None  # a command for each side, without farm
    blame: Blame | None = None
    notes: tuple[str, ...] = ()
    untried: tuple[str, ...] = ()  # between the two as well, and never run: the change may be in these too
    explain: Explanation | None = None
    reasons: tuple[FailingTests, ...] = ()  # in the search of a suite


@dataclass(frozen=True)
class RuledOut:
    """When a search concludes `never`, its runs rule out these failure rates and all higher ones.

    Nothing is said of a version that did not pass, or was not tested.
    """

    confidence: float
    on_each_version: float  # holds for every version that passed, taken alone
    by_version: dict[str, float]
    stretch: int  # a number of versions in a row, among those that passed
    on_a_stretch: float  # holds only for a failure that is in all the versions of such a stretch


@dataclass(frozen=True)
class Finding:
    scenario: str
    axis: str
    device: Device
    symptom: str
    conclusion: Conclusion  # of the tested versions only
    versions: tuple[str, ...]  # the whole range, in order
    points: tuple[Point, ...]  # in version order
    transitions: tuple[Transition, ...] = ()
    inferred: dict[str, Verdict] = field(default_factory=dict)  # untested versions. Absent: unknown
    package: str = FIRST_PACKAGE
    cell: Cell | None = None  # what stayed fixed, when the axis is not the package itself
    symptom_origin: str = ""  # such as "learned at 2.13.0, the reported version"
    metric: str | None = None
    unit: str = ""  # of the metric: "s", "B" or ""
    higher_is_better: bool = False
    executed: int = 0  # runs made for this search, not counting stored ones
    runs: tuple[str, ...] = ()  # the ids of those, with the runs of blame and of the remedy
    notes: tuple[str, ...] = ()
    command: str = ""  # the farm command that repeats the search
    ruled_out: RuledOut | None = None  # with `never`, in a search by verdicts
    subject_unused: bool = False  # the script never imported `package`, whose releases were searched
    values: ValueHistory | None = None  # if the search was about what the script prints or saves
    numbers_differ: bool = False  # with `never`: the runs that passed printed different numbers
    commits: dict[str, Commit] = field(default_factory=dict)  # by version, if the versions are commits
    suite: Suite | None = None
    deprecations: tuple[DeprecationHistory, ...] = ()
    gaps: tuple[Gap, ...] = ()
    remedy: Remedy | None = None

    def point(self, version: str) -> Point:
        """A version that was not tried counts as skipped."""
        return next((each for each in self.points if each.version == version), Point(version, "skip"))

    @property
    def main_transitions(self) -> list[Transition]:
        """Those of the main line. If it has none, those of the patches and the nightlies."""
        return [step for step in self.transitions if step.line == "main"] or list(self.transitions)

    @property
    def passes_differ(self) -> bool:
        """Whether the judge told versions apart that both pass, and not by a metric."""
        changed = (step for step in self.transitions if step.change == "changed")
        return any(self.point(s.before).verdict == self.point(s.after).verdict == "pass" for s in changed)

    def with_gaps(self, gaps: Iterable[Gap]) -> "Finding":
        """That no change was seen means nothing if the runs could not look at everything."""
        of_values = self.values.gaps if self.values and self.by_values else ()
        finding = replace(self, gaps=distinct(self.gaps, of_values, gaps))
        if finding.gaps and finding.conclusion in ("never", "always"):
            return replace(finding, conclusion="inconclusive", ruled_out=None)
        return finding

    def without_fixes(self) -> "Finding":
        """Each fix is only called a change. Its blame still says in which package that is."""
        steps = (
            replace(step, change="changed", blame=step.blame and replace(step.blame, remedy=None))
            if step.change == "fixed"
            else step
            for step in self.transitions
        )
        return replace(self, transitions=tuple(steps), remedy=None)

    def good_and_bad(self, step: Transition) -> tuple[str, str] | None:
        """A transition's good version and its bad one, or None if neither is good."""
        passing = {point.version for point in self.points if point.verdict == "pass"}
        if step.change == "slower" or (step.change != "faster" and step.before in passing):
            return step.before, step.after
        return (step.after, step.before) if step.after in passing else None

    def is_between_failures(self, step: Transition) -> bool:
        return step.change == "changed" and not self.good_and_bad(step)

    @property
    def has_a_change_with_a_good_side(self) -> bool:
        return self.conclusion == "changes" and not all(map(self.is_between_failures, self.transitions))

    @property
    def obstacle(self) -> str | None:
        """Why nothing could be tested, or None if some version was."""
        if not self.points or any(point.verdict != "skip" for point in self.points):
            return None
        newest = self.points[-1]
        reason = newest.reason.rstrip(".")
        if all(point.reason == newest.reason for point in self.points):
            return reason
        return f"on {newest.version}, for example, {reason}"

    @property
    def by_values(self) -> bool:
        """Whether it looked for any change of the values, so that `pass` says nothing about them."""
        return self.values is not None and not any(point.signature for point in self.points)

    @property
    def tested(self) -> list[str]:
        """The versions on which the script ran, including those that are too old to have its API."""
        return [point.version for point in self.points if point.verdict != "skip" or point.signature]

    def to_json(self) -> FindingJson:
        shown, subjects = self, None
        if self.commits:
            shown = self._with_full_hashes()
            changed = (self.commits[step.after] for step in self.transitions)
            subjects = {commit.sha: commit.subject for commit in changed}
        return json_of(shown, FindingJson, schema=1, subjects=subjects, no_remedy=why_none(self.remedy))

    def _with_full_hashes(self) -> "Finding":
        def full(*versions: str) -> tuple[str, ...]:
            return tuple(self.commits[each].sha for each in versions)

        steps = (
            replace(
                step,
                before=full(step.before)[0],
                after=full(step.after)[0],
                untestable=full(*step.untestable),
                untried=full(*step.untried),
            )
            for step in self.transitions
        )
        points = tuple(replace(point, version=full(point.version)[0]) for point in self.points)
        inferred = dict(zip(full(*self.inferred), self.inferred.values(), strict=True))
        return replace(self, points=points, transitions=tuple(steps), inferred=inferred)


@dataclass(frozen=True)
class BaselineResult:
    """For `matrix --baseline`: one metric in one environment, against that environment at the baseline."""

    scenario: str
    metric: str
    baseline: Cell
    cell: Cell
    standing: Standing
    reason: str
    ratio: float | None = None  # this environment's value divided by the baseline's
    interval: tuple[float, float] | None = None

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "baseline": self.baseline.to_json(), "cell": self.cell.to_json()}

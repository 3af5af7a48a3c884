"""A search along the commits of a clone: first parents first, and then into a merge."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from farm.bisect.commit_builds import CommitBuilder
from farm.execution.environments import Environments
from farm.model.errors import InputError
from farm.model.explanation import Commit
from farm.model.finding import Finding, Transition
from farm.model.gaps import Gap
from farm.oracles.same_failure import same_failure
from farm.preparation.axes import fixed_cell, selector_flag
from farm.search.axis import Axis, Survey
from farm.search.judge import Judge
from farm.search.locate import locate
from farm.system.git import Clone

_SHOWN = 10  # digits of a hash. The JSON has all of them


class CommitSearch:
    def __init__(self, environments: Environments, clone: Clone, commits: str, pins: ExitStack) -> None:
        self._environments, self._clone, settings = environments, clone, environments.settings
        if settings.cluster:
            raise InputError("--commits builds wheels on this host", "drop --cluster")
        if settings.package in settings.select:
            flag = selector_flag(settings.package, settings.subject).strip()
            raise InputError(f"{flag} selects releases, and --commits selects commits", "give one of them")
        self._names = _names(commits)
        first, base, last = _ends(clone, *self._names)
        time = datetime.fromisoformat(clone.time_of(last)).astimezone(UTC).isoformat()
        self._builder = CommitBuilder(environments, clone, time, pins)
        self._base = replace(fixed_cell(environments, settings.package), mixed=True)
        self._commits: dict[str, Commit] = {}
        line = clone.descent(base, last)
        self.axis = self._line(line)
        # If the range starts on another branch, the search starts at the merge base, as `git bisect` does.
        self._other_branch = [line[0], *clone.log("-1", first)] if base != first else None

    def _branch(self, commits: Sequence[Commit]) -> Axis:
        """These commits, after the parent of the first one."""
        parents = self._clone.parents(commits[0].sha)
        return self._line([*(self._clone.log("-1", parents[0]) if parents else ()), *commits])

    def _line(self, commits: Sequence[Commit]) -> Axis:
        line = {commit.sha[:_SHOWN]: commit for commit in commits}
        for version, commit in line.items():
            self._environments.catalog.own.add_later(
                version, partial(self._builder.build, commit.sha, version)
            )
        self._commits |= line
        return Axis.line(self._base.package, self._base, list(line))

    def search(self, judge: Judge, survey: Survey | None) -> Finding:
        start = self._other_branch and locate(self._line(self._other_branch), judge)
        if start and start.transitions:
            raise self._differs_from_the_base(start)
        finding = locate(self.axis, judge, survey)
        if start:
            finding = self._from_the_base(finding, start)
        transitions = []
        for step in finding.transitions:
            finding, step = self._into_the_merge(judge, finding, step)
            transitions.append(step)
        shown = {version: self._commits[version] for version in finding.versions}
        return replace(finding, transitions=tuple(transitions), commits=shown, cell=None)

    def _differs_from_the_base(self, start: Finding) -> InputError:
        (first, last), base = self._names, start.versions[0]
        how = "behaves differently from"
        if pair := start.good_and_bad(start.transitions[0]):
            how = "is bad, unlike" if pair[0] == base else "is good, unlike"
        return InputError(
            f"{first} is not an ancestor of {last}, and it {how} their merge base {base}."
            f" So there is a change on the branch of {first}, which is not in the history of {last}",
            f"find it with --commits {base}..{first}, and search the other branch with {base}..{last}",
        )

    def _from_the_base(self, finding: Finding, start: Finding) -> Finding:
        (first, last), base = self._names, start.versions[0]
        text = f"{first} is not an ancestor of {last}, so the search starts at their merge base {base}."
        if start.conclusion != "inconclusive" and len(start.tested) == len(start.versions):
            return replace(finding, notes=(*finding.notes, f"{text} {first} behaves like that commit."))
        gap = Gap("merge_base", f"{text} farm could not tell whether {first} behaves like that commit.")
        return replace(finding, gaps=(*finding.gaps, gap))

    def _into_the_merge(self, judge: Judge, finding: Finding, step: Transition) -> tuple[Finding, Transition]:
        merge = self._commits[step.after]
        first, parents = self._commits[step.before].sha, self._clone.parents(merge.sha)
        others = [parent for parent in parents if parent != first]
        if len(parents) < 2 or step.untestable or step.untried:
            return finding, step
        for parent in others:
            if not (branch := self._clone.log("--first-parent", f"{first}..{parent}")):
                continue
            inner = locate(self._branch(branch), judge)
            if inside := _same_change(finding, step, inner):
                finding = _joined(finding, inner, step.after)
                note = f"it came in with the merge {merge}"
                return self._into_the_merge(judge, finding, replace(inside, notes=(*inside.notes, note)))
            if inner.conclusion == "inconclusive" or inner.points[-1].verdict not in ("pass", "fail"):
                note = "this is a merge, and the cause may be in its branch, whose commits gave no answer"
                return finding, replace(step, notes=(*step.notes, note))
        note = "this is a merge, and its branch does not show the change alone"
        return finding, replace(step, notes=(*step.notes, note))


def _names(commits: str) -> tuple[str, str]:
    start, dots, end = commits.strip().partition("..")
    if not dots or not start or end.startswith("."):
        raise InputError(f"--commits {commits} is not a range", "write it like v1.2.0..main")
    return start, end or "HEAD"


def _ends(clone: Clone, start: str, end: str) -> tuple[str, str, str]:
    """The hashes of the start, of the merge base and of the end."""
    commits, found = f"{start}..{end}", {name: clone.commit(name) for name in (start, end)}
    for name in (name for name, sha in found.items() if not sha):
        raise InputError(f"the clone has no commit {name}", "check the name, or fetch it")
    first, last = str(found[start]), str(found[end])
    if first == last:
        raise InputError(f"--commits {commits} holds only one commit", "give a wider range")
    base = clone.merge_base(first, last)
    if not base:
        raise InputError(
            f"{start} is not an ancestor of {end}, and the two have no history in common",
            "give two commits of one history, or run `git fetch --unshallow` if the clone is shallow",
        )
    if base == last:
        raise InputError(f"--commits {commits} is reversed", f"write {end}..{start}")
    return first, base, last


def _same_change(outer: Finding, step: Transition, inner: Finding) -> Transition | None:
    """The branch's last transition, if it leads to what the merge shows."""
    if inner.conclusion != "changes" or not inner.transitions or inner.transitions[-1].change != step.change:
        return None
    inside = inner.transitions[-1]
    if step.change in ("slower", "faster"):
        return inside
    if inner.values and inner.values.versions[0].behaves_like(inner.values.versions[-1]):
        return None  # the branch changes the values, and changes them back
    for ours, theirs in ((step.before, inside.before), (step.after, inside.after)):
        one = outer.point(ours)
        other = inner.point(theirs)
        is_named = outer.symptom == inner.symptom and one.verdict == other.verdict == "fail"
        if one.signature and not is_named and not same_failure(one.signature, other.signature):
            return None
    return inside


def _joined(outer: Finding, inner: Finding, merge: str) -> Finding:
    """With the branch's commits placed before their merge."""
    place, new = outer.versions.index(merge), [each for each in inner.versions if each not in outer.versions]
    versions = (*outer.versions[:place], *new, *outer.versions[place:])
    points = {point.version: point for point in (*inner.points, *outer.points)}
    in_order = tuple(points[each] for each in versions if each in points)
    return replace(outer, versions=versions, points=in_order, inferred=inner.inferred | outer.inferred)

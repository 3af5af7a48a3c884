"""A search along the commits of a clone: first parents first, and then into a merge."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from farm.model.errors import InputError
from farm.model.explanation import Commit
from farm.model.finding import Finding, Transition
from farm.oracles.same_failure import same_failure
from farm.search.lines import single_line
from farm.search.method import Axis, Method
from farm.search.step import Survey
from farm.system.git import Clone
from farm.workflows.steps.axes import fixed_cell, selector_flag
from farm.workflows.steps.commit_builds import CommitBuilder
from farm.workflows.steps.context import Context

_SHOWN = 10  # digits of a hash. The JSON has all of them


class CommitSearch:
    def __init__(self, context: Context, clone: Clone, commits: str, pins: ExitStack) -> None:
        self._context, self._clone, settings = context, clone, context.settings
        if settings.cluster:
            raise InputError("--commits builds wheels on this host", "drop --cluster")
        if settings.package in settings.select:
            flag = selector_flag(settings.package, settings.subject).strip()
            raise InputError(f"{flag} selects releases, and --commits selects commits", "give one of them")
        first, last = _ends(clone, commits)
        time = datetime.fromisoformat(clone.time_of(last)).astimezone(UTC).isoformat()
        self._builder = CommitBuilder(context, clone, time, pins)
        self._base = replace(fixed_cell(context, settings.package), mixed=True)
        self._commits: dict[str, Commit] = {}
        self.axis = self._line(clone.log("--first-parent", f"{first}..{last}"))

    def _line(self, commits: Sequence[Commit]) -> Axis:
        """These commits, after the parent of the first one."""
        start = [
            each
            for parent in self._clone.parents(commits[0].sha)[:1]
            for each in self._clone.log("-1", parent)
        ]
        line = {commit.sha[:_SHOWN]: commit for commit in (*start, *commits)}
        for version, commit in line.items():
            self._context.catalog.own.add_later(version, partial(self._builder.build, commit.sha, version))
        self._commits |= line
        return Axis(self._base.package, self._base, single_line(list(line)))

    def search(self, method: Method, survey: Survey | None) -> Finding:
        finding = method.search(self.axis, survey)
        transitions = []
        for step in finding.transitions:
            finding, step = self._into_the_merge(method, finding, step)
            transitions.append(step)
        shown = {version: self._commits[version] for version in finding.versions}
        return replace(finding, transitions=tuple(transitions), commits=shown, cell=None)

    def _into_the_merge(
        self, method: Method, finding: Finding, step: Transition
    ) -> tuple[Finding, Transition]:
        merge = self._commits[step.after]
        first, *others = self._clone.parents(merge.sha) or [""]
        if not others or step.untestable or step.untried:
            return finding, step
        for parent in others:
            if not (branch := self._clone.log("--first-parent", f"{first}..{parent}")):
                continue
            inner = method.search(self._line(branch))
            if inside := _same_change(finding, step, inner):
                finding = _joined(finding, inner, step.after)
                note = f"it came in with the merge {merge}"
                return self._into_the_merge(method, finding, replace(inside, notes=(*inside.notes, note)))
            if inner.conclusion == "inconclusive" or inner.points[-1].verdict not in ("pass", "fail"):
                note = "this is a merge, and the cause may be in its branch, whose commits gave no answer"
                return finding, replace(step, notes=(*step.notes, note))
        note = "this is a merge, and its branch does not show the change alone"
        return finding, replace(step, notes=(*step.notes, note))


def _ends(clone: Clone, commits: str) -> tuple[str, str]:
    start, dots, end = commits.strip().partition("..")
    if not dots or not start or end.startswith("."):
        raise InputError(f"--commits {commits} is not a range", "write it like v1.2.0..main")
    found = {name: clone.commit(name) for name in (start, end or "HEAD")}
    for name in (name for name, sha in found.items() if not sha):
        raise InputError(f"the clone has no commit {name}", "check the name, or fetch it")
    first, last = str(found[start]), str(found[end or "HEAD"])
    if first == last:
        raise InputError(f"--commits {commits} holds only one commit", "give a wider range")
    if clone.is_ancestor(last, first):
        raise InputError(f"--commits {commits} is reversed", f"write {end or 'HEAD'}..{start}")
    return first, last


def _same_change(outer: Finding, step: Transition, inner: Finding) -> Transition | None:
    """The branch's last transition, if it leads to what the merge shows."""
    if inner.conclusion != "changes" or not inner.transitions or inner.transitions[-1].change != step.change:
        return None
    inside = inner.transitions[-1]
    if step.change in ("slower", "faster"):
        return inside
    for ours, theirs in ((step.before, inside.before), (step.after, inside.after)):
        one = next(point for point in outer.points if point.version == ours)
        other = next(point for point in inner.points if point.version == theirs)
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
    values = outer.values
    if values and inner.values:  # the transition's outputs are in the branch's comparison
        values = inner.values if len(outer.transitions) == 1 else values
    return replace(
        outer, versions=versions, points=in_order, inferred=inner.inferred | outer.inferred, values=values
    )

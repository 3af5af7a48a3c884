"""The answer about one script of a report: the facts, and the search that they ask for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from farm.bisect.bisection import BisectOptions, StoppedSearch, bisect_in
from farm.blame.blamer import Blamer
from farm.execution.runner import Runner
from farm.model.errors import InputError, SetupError
from farm.model.finding import Blame, Finding
from farm.model.gaps import distinct
from farm.model.triage import Triage, Trial
from farm.model.verdict import Rule
from farm.model.versions import version_key
from farm.remedy.choice import blame_with_remedy
from farm.search.measure import Measure
from farm.search.verdicts.judge import VerdictJudge
from farm.search.verdicts.odds import RUNS_TO_RULE_OUT
from farm.triage.draft import FEW_RUNS, Draft
from farm.triage.environment import asked_for
from farm.triage.facts import Facts, gather
from farm.triage.observing import last_digits_matter
from farm.triage.reading.symptom import Symptom
from farm.triage.releases import are_few_and_small, range_around
from farm.triage.rules import Ruling, confirmed_by_search, rule_on, with_the_reports_change
from farm.triage.slowdown import about_a_slowdown


@dataclass
class Case:
    report: str
    draft: Draft
    on_news: Callable[[Triage], None] = lambda news: None  # gets what is known, in case the work is stopped
    searched: tuple[Runner, BisectOptions] | None = None  # the search behind the answer
    python: str | None = None  # that of the search, if it did not use each release's usual one

    def answer(self) -> Triage:
        self.draft, facts = gather(self.draft)
        ruling, finding, blame = rule_on(facts), None, None
        self.on_news(self._as_an_answer(facts, ruling))
        try:
            if ruling.search and facts.account.symptom.metric and facts.first.verdict == "pass":
                finding = self._search(facts.reported, days_back=0)
                ruling = about_a_slowdown(facts, finding) if finding else ruling
            elif ruling.search and not facts.named and facts.outputs and facts.outputs.has_values:
                finding = self._search_by_values(facts)
                ruling = with_the_reports_change(ruling, facts, finding)
            elif ruling.search:
                facts, ruling, finding = self._bisect(facts, ruling)
            elif ruling.status == "caused by a dependency":
                blame, why = self._blame(facts), f"{ruling.why}, but blame did not confirm a cause"
                ruling = ruling if blame.conclusion == "found" else Ruling("cannot tell", why)
        except StoppedSearch as stop:
            self.on_news(self._as_an_answer(facts, ruling, stop.finding))
            raise
        return self._as_an_answer(facts, ruling, finding, blame)

    def _as_an_answer(
        self, facts: Facts, ruling: Ruling, finding: Finding | None = None, blame: Blame | None = None
    ) -> Triage:
        tried = (facts.reported, *facts.also, facts.unpinned, facts.today, facts.newest)
        can_close, draft = ruling.can_close and finding is not None, self.draft
        return replace(
            Triage(self.report, ruling.status, ruling.why, can_close, draft.runner.scenario),
            reported=facts.reported.version if facts.reported else None,
            trials=tuple({trial.label: trial for trial in tried if trial}.values()),
            finding=finding,
            blame=blame,
            notes=(*draft.notes, *_notes(facts, ruling)),
            differences=ruling.differences,
            package=draft.newest.package,
            gaps=distinct(*(each.gaps for each in (finding, blame) if each)),
        )

    def _note(self, note: str) -> None:
        self.draft = replace(self.draft, notes=(*self.draft.notes, note))

    def _search(
        self,
        start: Trial | None,
        measure: Measure | None = None,
        days_back: int | None = None,
        python: str = "",
    ) -> Finding | None:
        """With `days_back`, it leaves out old releases. If the report has no symptom, it learns one."""
        draft, package, environments = self.draft, self.draft.newest.package, self.draft.runner.environments
        own = draft.with_scenario(
            rule=replace(draft.rule, learned=None),
            reported={package: start.version} if start else {},
            select={"python": (python,)} if python else {},
        )
        select = environments.settings.select
        if start and days_back is not None:
            select = {package: range_around(draft.releases, environments, days_back), **select}
        runner = own.runner.of(own.runner.scenario, select)
        options = BisectOptions(blame=True, is_typed=False, measure=measure or Measure())
        if not start and are_few_and_small(environments):  # the bug may be in a single patch
            options = replace(options, survey="all")
        try:
            finding = bisect_in(runner, options)
        except SetupError:
            raise
        except InputError as error:  # such as a range of one release
            self._note(f"There was no search: {error}.")
            return None
        self.searched, self.python = (runner, options), python or None
        if python:
            self._note(f"The search ran on Python {python}, as the usual one did not show the symptom.")
        return replace(finding, command=f"{finding.command} --python {python}") if python else finding

    def _search_by_values(self, facts: Facts) -> Finding | None:
        """For every change of what the script gives, from the release that worked or one that is not old."""
        draft = self.draft
        digits = 0 if last_digits_matter(draft.account.words, draft.compared()) else None
        self.draft = draft.amended(replace(draft.account.seeking(Symptom(Rule())), shows_values=True))
        found = self._search(facts.reported, Measure(values=True, rtol=digits, atol=digits), days_back=365)
        return found and replace(found, remedy=None)  # it is not known which values the reporter wants

    def _blame(self, facts: Facts) -> Blame:
        """Between two sets of dependencies of one release."""
        trials = [each for each in (facts.unpinned, facts.today, facts.reported, facts.newest) if each]
        failing = {each.version: each for each in trials if each.verdict == "fail"}
        passing = next(each for each in trials if each.verdict == "pass" and each.version in failing)
        runner, judge = self.draft.runner, VerdictJudge(self.draft.runner)
        cells = passing.result.cell, failing[passing.version].result.cell
        good, bad = map(runner.environments.lock, cells)
        blame = blame_with_remedy(Blamer(judge).between(good, bad), good, bad, judge).with_gaps(runner.gaps)
        runner.store.add_blame(runner.scenario, blame)
        return blame

    def _bisect(self, facts: Facts, ruling: Ruling) -> tuple[Facts, Ruling, Finding | None]:
        failing = [trial for trial in (facts.reported, facts.newest) if trial and trial.verdict == "fail"]
        cell = asked_for(failing[0]) if len(failing) > 1 else None
        if cell and cell.pins and self.draft.trial(replace(cell, pins=()), FEW_RUNS).verdict == "pass":
            self._note(f"{failing.pop(0).version} fails only with the packages that the report names.")
        if not (finding := self._search(next(iter(failing), None), python=facts.python or "")):
            return facts, ruling, None
        releases = self.draft.releases
        if facts.reported is None:
            versions = [point.version for point in finding.points if point.verdict == "fail"]
            self.draft = replace(self.draft, releases=replace(releases, versions=versions[-1:]))
        if any(0 < point.failures < len(point.runs) for point in finding.points):
            self.draft = self.draft.with_scenario(flaky=True)
        self.draft, facts = gather(self.draft)  # a run of the search may have failed where the first passed
        dated = bool(releases.oldest and version_key(facts.first.version) >= version_key(releases.oldest))
        ruling = confirmed_by_search(rule_on(facts), finding, dated=dated)
        ends = [s.after for s in finding.main_transitions if finding.point(s.before).verdict == "fail"]
        if ends and ruling.status == "output changed" and facts.outputs and facts.outputs.is_steady:
            after, newest = self.draft.behaviours(replace(releases.newest, version=ends[-1]), releases.newest)
            if after.differs_from(newest):  # so the end of the wrong value may only be a new way to print it
                return facts, ruling, self._search_by_values(facts)
        return facts, replace(ruling, why=ruling.why + _onset(finding)), finding


def _notes(facts: Facts, ruling: Ruling) -> Iterator[str]:
    """The repairs, and the differences and doubts that the answer itself does not give."""
    yield from (f"To run the script as the reporter did, farm {each}." for each in facts.account.repairs)
    if ruling.status == "fixed" and len(facts.newest.results) < RUNS_TO_RULE_OUT:
        yield (
            "Nothing suggests that the symptom is flaky, so these runs rule out only one that shows every "
            f"time. To look for a rare one, add `--repeat {RUNS_TO_RULE_OUT}`."
        )
    if ruling.status != "needs a GPU":
        yield from (f"farm used {each}." for each in facts.differences if each not in ruling.why)
    remarks = (*facts.account.references, *facts.account.doubts)
    yield from (f"{each[0].upper()}{each[1:]}." for each in remarks if each not in ruling.why)


def _onset(finding: Finding) -> str:
    """Where the symptom starts, if the search names no change because the release before fails too."""
    points = [point for point in finding.points if point.line == "main"]
    before, after = next((pair for pair in pairwise(points) if pair[1].verdict == "fail"), (None, None))
    if not (before and after) or before.verdict != "other" or points[0].verdict == "fail":
        return ""
    is_told = finding.conclusion == "inconclusive" or after.version in (s.after for s in finding.transitions)
    return "" if is_told else f". It shows on {after.version}, and {before.version} fails in another way"

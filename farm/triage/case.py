"""The work on one report: the runs that give the facts, and the search that follows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from farm.bisect.bisection import BisectOptions, bisect_in
from farm.blame.blamer import Blamer
from farm.catalog.selectors import today
from farm.execution.runner import Runner
from farm.explain.explainer import Explainer
from farm.model.cell import Cell
from farm.model.errors import InputError, SetupError
from farm.model.explanation import Explanation
from farm.model.finding import Blame, Finding
from farm.model.gaps import distinct
from farm.model.scenario import Scenario
from farm.model.triage import Triage, Trial
from farm.model.units import format_size
from farm.model.verdict import Pattern
from farm.model.versions import minor_of
from farm.oracles.same_failure import learn_symptom
from farm.remedy.choice import blame_with_remedy
from farm.search.measure import Measure
from farm.search.verdicts.judge import VerdictJudge
from farm.search.verdicts.odds import RUNS_TO_RULE_OUT
from farm.system.git import Clone
from farm.triage.environment import as_reported, asked_for, machine_differences, on_reported_python
from farm.triage.evidence import is_the_bug
from farm.triage.facts import Facts, PrintedPair, outputs_of, two_ways_of
from farm.triage.partner import Partner, PartnerSearch
from farm.triage.reading import Imported
from farm.triage.reading.messages import CATCHES
from farm.triage.reading.script import with_symptom
from farm.triage.reading.symptom import REFUSAL
from farm.triage.releases import releases_meant
from farm.triage.rules import SWALLOWED, Ruling, confirmed_by_search, rule_on
from farm.triage.slowdown import about_a_slowdown, timing_range

_FEW_PINS = 2  # more than these make the name of an environment hard to read
_FEW_RUNS = 2
_SHARE_OF_THE_LEAK = 0.1  # a busy host changes its slope by much less than this


@dataclass
class Case:
    report: str
    account: Imported
    runner: Runner
    newest: str  # the newest release in the range
    is_latest: bool  # whether that is also the newest on the index
    explain: bool = False
    repo: Path | None = None

    def __post_init__(self) -> None:
        self.environments, self.package = self.runner.environments, self.runner.environments.settings.package
        self.named = bool(self.runner.scenario.rule.symptom)  # by the report or by --match, and not learned
        self.releases = releases_meant(self.environments, self.account)
        self.partner = Partner.of(self.environments, self.account)
        self.along_partner: PartnerSearch | None = None  # set if the partner alone makes the difference
        self.notes: list[str] = []

    def answer(self) -> Triage:
        is_any_leak = self.runner.scenario.rule.symptom == (Pattern("growth"),)
        if is_any_leak and (reported := self._try_as_reported()[0]):
            self.runner = self.runner.of(_with_least_slope(self.runner.scenario, reported))
        facts = self._gather()
        ruling, finding, blame, explanation = rule_on(facts), None, None, None
        if ruling.search and not self.named and facts.first.verdict == "pass":
            ruling, finding = self._search_without_a_symptom(facts, ruling)
        elif ruling.search and (finding := self._bisect(facts)):
            if facts.reported is None and not self.along_partner:
                failing = [point.version for point in finding.points if point.verdict == "fail"]
                self.releases = replace(self.releases, versions=failing[-1:])
            # The search has made more runs, and one of them may have failed where the first ones passed.
            facts = self._gather()
            seen = facts.reported and facts.reported.result.cell.version
            dated = bool(seen and self.releases.is_covered_by(seen))
            ruling = confirmed_by_search(rule_on(facts), finding, dated=dated)
            ruling = replace(ruling, why=ruling.why + _onset(finding, self.partner))
        elif ruling.status == "caused by a dependency":
            blame, explanation = self._blame(facts)

        tried = (facts.reported, *facts.also, facts.unpinned, facts.today, facts.newest)
        return Triage(
            self.report,
            ruling.status,
            ruling.why,
            ruling.can_close and finding is not None,
            self.runner.scenario,
            facts.reported.result.cell.version if facts.reported else None,
            tuple({trial.label: trial for trial in tried if trial}.values()),
            finding,
            blame,
            (*self.releases.notes, *self.notes, *_notes(facts, ruling)),
            ruling.differences,
            explanation=explanation,
            gaps=distinct(*(each.gaps for each in (finding, blame) if each)),
        )

    def _search_without_a_symptom(self, facts: Facts, ruling: Ruling) -> tuple[Ruling, Finding | None]:
        """The script passes, so the search is for a change in its time or in its values."""
        start = facts.first.result.cell
        if not self.account.symptom.says_slow:
            options = BisectOptions(blame=True, is_typed=False, measure=Measure(values=True))
            return ruling, self._search(_from(self.runner, start, f"{minor_of(start.version)}.."), options)
        selector = timing_range(facts, self.environments.releases(start.package, start))
        finding = self._search(_from(self.runner, start, selector), BisectOptions())
        return about_a_slowdown(facts, finding) if finding else ruling, finding

    def _search(self, runner: Runner, options: BisectOptions) -> Finding | None:
        try:
            return bisect_in(runner, replace(options, explain=self.explain, repo=self.repo))
        except SetupError:
            raise
        except InputError as error:  # such as a range of one release
            self.notes.append(f"There was no search: {error}.")
            return None

    def _blame(self, facts: Facts) -> tuple[Blame, Explanation | None]:
        pair = (trial for trial in (facts.unpinned, facts.reported, facts.today) if trial)
        runner, judge = self.runner, VerdictJudge(self.runner)
        good, bad = (runner.environments.lock(trial.result.cell) for trial in pair)
        blame = blame_with_remedy(Blamer(judge).between(good, bad), good, bad, judge).with_gaps(runner.gaps)
        runner.store.add_blame(runner.scenario, blame)
        if not self.explain:
            return blame, None
        explanation = Explainer(judge, Clone(self.repo) if self.repo else None).between(good, bad, blame)
        runner.store.add_explanation(runner.scenario, explanation)
        return blame, explanation

    def _bisect(self, facts: Facts) -> Finding | None:
        """Start where the symptom showed. If the report named no symptom, the search learns one again."""
        failing = [trial for trial in (facts.reported, facts.newest) if trial and trial.verdict == "fail"]
        if len(failing) > 1 and not self.along_partner and self._needs_its_pins(failing[0]):
            self.notes.append(
                f"{failing.pop(0).result.cell.version} fails only with the packages that the report names."
                " The search gives each release the dependencies of its own day."
            )
        scenario = replace(
            self.runner.scenario,
            reported={self.package: failing[0].result.cell.version} if failing else {},
            select={"python": (facts.python,)} if facts.python else {},
            rule=replace(self.runner.scenario.rule, learned=None),
        )
        runner, along = self.runner.of(scenario), self.along_partner
        if along:
            finding = self._search(along.applied_to(runner, failing), BisectOptions(along.partner.name))
            self.notes += [along.note] if finding else []
            return finding
        finding, python = self._search(runner, BisectOptions(blame=True, is_typed=False)), facts.python
        if not (finding and python):
            return finding
        self.notes.append(f"The search ran on Python {python}, as the usual one did not show the symptom.")
        return replace(finding, command=f"{finding.command} --python {python}")

    def _needs_its_pins(self, trial: Trial) -> bool:
        cell = asked_for(trial)
        return bool(cell.pins) and self.trial(replace(cell, pins=()), _FEW_RUNS).verdict == "pass"

    def _gather(self) -> Facts:
        reported, also, unmatched = self._try_as_reported()
        if reported and not self.named and is_the_bug(self.account, reported):
            self.runner = self.runner.of(_learn(self.runner.scenario, reported))
        has_symptom = self.named or self.runner.scenario.rule.learned is not None
        enough = self._enough_after(reported)
        last, python = self._try_newest(enough, has_symptom=has_symptom)
        unpinned, as_of_today = None, None
        if reported and reported.verdict == "fail" and has_symptom:
            # If the failure needs the reporter's Python or packages, a pass without them proves no fix.
            cell = asked_for(reported)
            if cell.pins and last.verdict != "fail":
                unpinned = self.trial(replace(cell, pins=()))
            if cell.python and self.trial(replace(cell, python=None)).verdict != "fail":
                python = cell.python
        elif self.named and reported and reported.verdict == "pass" and last.verdict != "fail":
            # The reporter installed the release later than its day, and got newer dependencies with it.
            as_of_today = self.trial(replace(asked_for(reported), as_of=today().isoformat()), enough)
        if self.partner and has_symptom:
            # While the newest release fails as it came out, a search along the subject sees the failure.
            pinned = [last, reported] if reported and last.verdict == "pass" else [last]
            self.along_partner = self.partner.search_for(pinned, self.trial)
            unpinned = None if self.along_partner else unpinned
        first, title = reported or last, self.environments.settings.subject.title
        used = f"{title} {first.result.cell.version}"
        return Facts(
            self.account,
            self.named,
            reported,
            last,
            self.is_latest,
            title,
            today=as_of_today,
            swallowed=self._swallowed(last if first.verdict == "fail" else first),
            also=also,
            unpinned=unpinned,
            python=python,
            outputs=self._outputs(first, last),
            two_ways=two_ways_of(self.runner, first, last) if self._error_may_be_right else None,
            stand_in=(f"{used} (the report has {self.releases.missing})",) if self.releases.missing else (),
            unmatched=unmatched,
            machine=tuple(machine_differences(self.account, first)),
        )

    @property
    def _error_may_be_right(self) -> bool:
        symptom = self.account.symptom
        return symptom.may_be_right and self.runner.scenario.rule.symptom == symptom.rule.symptom

    def _outputs(self, first: Trial, newest: Trial) -> PrintedPair | None:
        if self.named:
            about_values = bool(self.runner.scenario.rule.wrong_values)
        else:
            about_values = self.account.symptom.says_wrong_value and first.verdict == "pass"
        has_run = {first.verdict, newest.verdict}.isdisjoint(("skip", "error"))
        return outputs_of(self.runner, first, newest) if about_values and has_run else None

    def _try_newest(self, enough: int | None, *, has_symptom: bool) -> tuple[Trial, str | None]:
        """Its trial, and the report's Python if the symptom shows only there."""

        def with_partner(cell: Cell) -> Cell:
            return self.partner.as_of_today(cell) if self.partner and self.is_latest else cell

        usual = with_partner(Cell(self.newest, self.package))
        reported = on_reported_python(self.environments, self.account, self.newest).cell
        if not (has_symptom and reported.python):
            return self.trial(usual, enough), None
        # The many runs that rule out a rare symptom are made on the report's Python only.
        if (first := self.trial(usual, enough=1)).verdict == "fail":
            return first, None
        last = self.trial(with_partner(reported) if usual.pins else reported, enough)
        is_the_python = last.verdict == "fail" and self.trial(usual).verdict != "fail"
        return last, reported.python if is_the_python else None

    def _try_as_reported(self) -> tuple[Trial | None, tuple[Trial, ...], tuple[str, ...]]:
        """The trial with the symptom (or else the likeliest), the other trials, and what did not match."""
        trials: list[Trial] = []
        unmatched: list[str] = []
        for version in self.releases.versions[: None if self.named else 1]:
            nearest = as_reported(self.environments, self.account, version)
            trial = self.trial(nearest.cell, self._enough_after(next(iter(trials), None)))
            if trial.verdict == "fail":
                if len(nearest.cell.pins) > _FEW_PINS:
                    plain = self.trial(replace(nearest.cell, pins=()))
                    trial = plain if plain.verdict == "fail" and self.named else trial
                return trial, (), nearest.unmatched
            unmatched += nearest.unmatched
            trials.append(trial)
        return next(iter(trials), None), tuple(trials[1:]), tuple(dict.fromkeys(unmatched))

    def _enough_after(self, reported: Trial | None) -> int | None:
        """Few runs are enough elsewhere if no number of passes could disprove the report."""
        if reported is None or reported.verdict != "pass":
            return None
        rule = self.runner.scenario.rule
        lacks_a_gpu = self.account.gpu != "no" and reported.result.run.device == "cpu"
        lacks_the_right_value = rule.wrong_values and rule.expected is None
        is_open = lacks_a_gpu or lacks_the_right_value or self.account.doubts or self.releases.missing
        return _FEW_RUNS if is_open else None

    def trial(self, cell: Cell, enough: int | None = None) -> Trial:
        """Runs until one does not pass, or until enough have passed to rule out a rare symptom."""
        (results,) = self.runner.results([cell], self.runner.repeat)
        rule, trial = self.runner.scenario.rule, Trial(tuple(results))
        has_symptom = rule.symptom or rule.learned
        if trial.verdict != "pass" or not has_symptom or trial.result.run.outcome.subject_unused:
            return trial
        results = self.runner.until(cell, enough or RUNS_TO_RULE_OUT, lambda each: each.verdict != "pass")
        return Trial(tuple(results))

    def _swallowed(self, trial: Trial) -> str | None:
        if trial.verdict != "pass" or not CATCHES.search(self.runner.scenario.code):
            return None
        lines = self.runner.store.with_output(trial.result.run).outcome.stdout.splitlines()
        return next((line[:200] for line in lines if SWALLOWED.search(line)), None)


def _from(runner: Runner, start: Cell, selector: str) -> Runner:
    """For a search that starts at `start`, and covers `selector` unless the user gave a range."""
    scenario = replace(runner.scenario, reported={start.package: start.version})
    select = {start.package: (selector,), **runner.environments.settings.select}
    return runner.of(scenario, select)


def _notes(facts: Facts, ruling: Ruling) -> Iterator[str]:
    """The differences and doubts that the answer itself does not give."""
    if ruling.status != "needs a GPU":
        yield from (f"farm used {each}." for each in facts.differences if each not in ruling.why)
    remarks = (*facts.account.references, *facts.account.doubts)
    yield from (f"{each[0].upper()}{each[1:]}." for each in remarks if each not in ruling.why)


def _onset(finding: Finding, partner: Partner | None) -> str:
    """Where the symptom starts, if the search names no change because the release before fails too."""
    if finding.axis != finding.package or finding.conclusion == "inconclusive":
        return ""
    points = [point for point in finding.points if point.line == "main"]
    pair = next((pair for pair in pairwise(points) if pair[1].verdict == "fail"), None)
    if pair is None or pair[0].verdict != "other" or points[0].verdict == "fail":
        return ""
    before, after = (point.version for point in pair)
    between = finding.versions[finding.versions.index(before) : finding.versions.index(after)]
    is_told = any(step.after == after for step in finding.transitions)
    if is_told or set(map(minor_of, between)) != {minor_of(before)}:
        return ""
    brings = ""
    if partner:
        old, new = (partner.version_in(Cell(version, finding.package)) for version in (before, after))
        if old and new and old.split(".")[0] != new.split(".")[0]:
            brings = f", which brings {partner.subject.title} {new} in place of {old}"
    return f". The symptom shows from {after}{brings}. On {before} the script fails in another way"


def _with_least_slope(scenario: Scenario, reported: Trial) -> Scenario:
    """A far slower leak often remains after the reported one is fixed, and must not count as the symptom.

    The limit goes into the header too, so that the script in the answer repeats the same search.
    """
    growth = reported.result.run.outcome.growth
    if reported.verdict != "fail" or not growth:
        return scenario
    symptom = (Pattern("growth", f"{format_size(growth.bytes_per_s * _SHARE_OF_THE_LEAK)}/s"),)
    code = with_symptom(scenario.code, scenario.rule.symptom, symptom)
    return replace(scenario, code=code, rule=replace(scenario.rule, symptom=symptom))


def _learn(scenario: Scenario, reported: Trial) -> Scenario:
    """The report names no symptom, so use the failure at its version as the symptom."""
    signature = learn_symptom(
        [each.judgement.signatures for each in reported.results if each.verdict == "fail"]
    )
    rule = scenario.rule
    if signature.kind == "crash":
        rule = replace(rule, symptom=(Pattern("crash"),), accept=(REFUSAL,))
    return replace(scenario, rule=replace(rule, learned=signature))

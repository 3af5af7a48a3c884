"""The trial runs of shrink. They go straight to the pool, so none of them is stored."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace

from farm.execution.runner import Runner
from farm.execution.worker import Task
from farm.model.errors import SetupError, Untestable, could_not_run
from farm.model.gaps import distinct
from farm.model.run import Run
from farm.model.signature import Signature
from farm.model.verdict import Result
from farm.oracles.exact_failure import ExactFailure, exact_failure, lines_of
from farm.oracles.judge import judge
from farm.shrink.script import Script

RUNS_TO_SHOW = 12
MOST_TRIES = 12  # of each trial, if the symptom does not show in every run
_MOST_CHILDREN = 100
_SLOW_KINDS = ("timeout", "growth", "oom")


class ShrinkTrials:
    def __init__(
        self,
        runner: Runner,
        bad: Task,
        good: Task | None,
        script: Script,
        on_better: Callable[[Script], None],
    ) -> None:
        """It runs the script as it is, and raises Untestable if there is nothing to shrink."""
        self._runner, self._bad, self._good, self._on_better = runner, bad, good, on_better
        self.width, self.executed, self.tries, self._forks = runner.width, 0, 1, False
        results = self._first_runs(script)
        self.gaps = distinct(*(each.judgement.gaps for each in results))
        self.first = next(each for each in results if each.verdict == "fail")
        assert self.first.judgement.signature
        self.signature: Signature = self.first.judgement.signature
        self._exact: ExactFailure = exact_failure(self.signature, self.first.run.outcome)
        self.failing = self._statements(script, self.signature, self.first.run)
        if (shown := sum(each.verdict == "fail" for each in results)) < len(results):
            self.tries = min(MOST_TRIES, 3 * len(results) // shown)
        if (
            self.signature.kind not in _SLOW_KINDS
        ):  # a trial that lost the end of its loop should not take long
            longest = max(each.run.outcome.wall_s or 0 for each in results)
            self._bad = replace(
                bad, limits=replace(bad.limits, timeout=min(bad.limits.timeout, 3 * longest + 10))
            )

    def must_pass_on(self, good: Task, script: Script) -> bool:
        """If the script passes there, every trial must from now on. Returns whether it does."""
        self._good = good
        if not self._passes_on_good(script):
            self._good = None
        return self._good is not None

    def start_forking(self, script: Script) -> bool:
        """Fork the trials from now on, if forked runs of this script end as its fresh runs did."""
        tasks = [task for task in (self._bad, self._good) if task]
        if self.tries > 1 or not self._runner.can_fork:
            return False
        self._forks = True
        bad, *good = self._run([(task, script) for task in tasks])
        self._forks = self._same_symptom(script, bad) is not None and all(r.verdict == "pass" for r in good)
        return self._forks

    def stop_forking(self, script: Script) -> bool:
        """Whether fresh runs accept the script too."""
        self._forks = False
        bad, *good = self._run([(task, script) for task in (self._bad, self._good) if task])
        shown = (exact_failure(each, bad.run.outcome) for each in bad.judgement.signatures)
        return bad.verdict == "fail" and self._exact in shown and all(each.verdict == "pass" for each in good)

    def _first_runs(self, script: Script) -> list[Result]:
        label, first = self._bad.image.lock.cell.label, max(2, self._runner.repeat)
        results = self._run([(self._bad, script)] * first + ([(self._good, script)] if self._good else []))
        if self._good and (passing := results.pop()).verdict != "pass":
            raise Untestable(f"--good {passing.cell.label} does not pass: {passing.judgement.reason}")
        while all(each.verdict == "pass" for each in results) and len(results) < RUNS_TO_SHOW:
            results += self._run([(self._bad, script)] * self.width)
        if not (shown := [each for each in results if each.verdict == "fail"]):
            other = next((each for each in results if each.verdict != "pass"), None)
            seen = other.judgement.reason if other else f"it passed {len(results)} times"
            raise Untestable(
                f"the script does not show the symptom on {label} ({seen})",
                "select a version on which it does",
            )
        if shown[0].run.outcome.unmet_need and not self._runner.scenario.rule.symptom:
            raise SetupError.of(shown[0].run.outcome.unmet_need)
        return results

    def first_accepted(self, scripts: Sequence[Script]) -> Script | None:
        results = self._run([(self._bad, script) for script in scripts for _ in range(self.tries)])
        for place, script in enumerate(scripts):
            own = results[place * self.tries : (place + 1) * self.tries]
            failing = next(
                (found for each in own if (found := self._same_symptom(script, each)) is not None), None
            )
            if failing is not None and self._passes_on_good(script):
                self.failing = failing
                self._on_better(script)
                return script
        return None

    def output_of(self, script: Script) -> str:
        return self._run([(self._bad, script)])[0].run.outcome.stdout

    def _same_symptom(self, script: Script, result: Result) -> list[int] | None:
        """The statements that led to it, or None if this run does not show it."""
        for signature in result.judgement.signatures if result.verdict == "fail" else ():
            statements = self._statements(script, signature, result.run)
            if exact_failure(signature, result.run.outcome) == self._exact and {*self.failing[-1:]} <= {
                *statements
            }:
                return statements
        return None

    def _statements(self, script: Script, signature: Signature, run: Run) -> list[int]:
        return [each for line in lines_of(signature, run.outcome) for each in script.statements_at(line)[-1:]]

    def _passes_on_good(self, script: Script) -> bool:
        return not self._good or all(
            each.verdict == "pass" for each in self._run([(self._good, script)] * self.tries)
        )

    def _run(self, wanted: Sequence[tuple[Task, Script]]) -> list[Result]:
        results = self._run_as(wanted, forked=self._forks)
        # A script whose imports fail cannot be forked.
        again = [place for place, each in enumerate(results) if each.verdict == "error"]
        for place, result in zip(again, self._run_as([wanted[each] for each in again]), strict=True):
            results[place] = result
        return results

    def _run_as(self, wanted: Sequence[tuple[Task, Script]], *, forked: bool = False) -> list[Result]:
        runner, tasks = self._runner, {}
        for task, script in wanted:
            # The fault handler says which statement crashed.
            scenario = replace(
                task.scenario, code=script.code, env={"PYTHONFAULTHANDLER": "1", **task.scenario.env}
            )
            name = secrets.token_hex(6)
            children = _MOST_CHILDREN if forked and runner.of(scenario).can_fork else 0
            tasks[name] = replace(task, id=name, scenario=scenario, most_children=children)
        runner.progress.expect(len(tasks))
        results = {}
        for run in runner.environments.pool.run(list(tasks.values())):
            cell = tasks[run.id].image.lock.cell
            if run.outcome.error and not run.parent:
                raise could_not_run(cell.label, run.outcome.error)
            results[run.id] = Result(runner.scenario.name, cell, run, judge(run, runner.scenario.rule))
            runner.progress.finished(results[run.id])
            self.executed += 1
        return [results[name] for name in tasks]

"""Made-up release histories with known answers, in the place of a runner."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from types import SimpleNamespace

from farm.execution.runner import Runner
from farm.model.cell import Cell
from farm.model.errors import could_not_run
from farm.model.finding import Finding
from farm.model.run import Outcome, Run
from farm.model.scenario import Scenario
from farm.model.signature import Signature
from farm.model.verdict import Judgement, Pattern, Result, Rule
from farm.search.axis import Axis
from farm.search.locate import locate
from farm.search.verdicts.judge import VerdictJudge
from farm.system.control import Progress

BUG = Signature("exception", "ValueError: the shapes do not agree", "model.fit(x)")
CRASH = Signature("crash", "SIGSEGV")
NOTHING = Outcome()
FAILURES = {
    "v": Signature("exception", "KeyError: 'second'", BUG.where),
    "o": Signature("exception", "OSError: cannot open a library", "import tensorflow"),
    "a": Signature("exception", "AttributeError: module 'tensorflow' has no attribute 'fresh'", "tf.fresh()"),
}


class MadeUpRunner:
    """What a search needs of a runner, apart from the runs."""

    width, repeat, progress, until = 1, 1, Progress(), Runner.until
    scenario = Scenario("made_up", "tf.fresh()")
    environments = SimpleNamespace(device="cpu", settings=SimpleNamespace(cluster=None))

    def is_built(self, cell):
        return False

    def prefetch(self, cell):
        pass

    def spare(self, cell):
        pass


def tree(versions):
    return Axis.tree("tensorflow", Cell(""), list(versions))


def line(versions):
    return Axis.line("tensorflow", Cell(""), list(versions))


def made_up_result(run, verdict, signature=None, reason="", outcome=NOTHING):
    judgement = Judgement(verdict, reason, signature, signatures=(signature,) if signature else ())
    return Result(
        "made_up", Cell(run.partition("#")[0]), Run(run, "", "", None, "cpu", None, None, outcome), judgement
    )


@dataclass
class History(MadeUpRunner):
    """A letter for each version: . passes, F has the bug, s cannot be installed, o fails for an unrelated
    reason, v fails another way in the bug's own statement, a lacks the API, and e is the host failing."""

    letters: dict[str, str]
    rate: float | Mapping[str, float] = 1.0  # how often an F shows the bug
    bug: Signature = BUG
    named: bool = False  # the symptom was given, so that other failures arrive as `other`
    width: int = 1
    seed: int = 0
    built: set[str] = field(default_factory=set)
    stored: dict[str, list[Result]] = field(default_factory=dict)
    runs: int = 0
    turns: list[tuple[int, int]] = field(default_factory=list)  # the runs and the builds of each
    prefetched: list[str] = field(default_factory=list)
    flaky: bool = False  # the scenario says so

    @classmethod
    def of_minors(cls, letters: str, **options: object) -> "History":
        return cls({f"2.{minor}.0": letter for minor, letter in enumerate(letters)}, **options)

    def __call__(self, wanted):
        found, runs, built = {}, self.runs, len(self.built)
        for version, number in wanted.items():
            results = self.stored.setdefault(version, [])
            while len(results) < (1 if self.letters[version] == "s" else number):
                results.append(self._run(version, len(results)))
            found[version] = list(results)
        self.turns.append((self.runs - runs, len(self.built) - built))
        return found

    def sample(self, wanted):
        return list(self({cell.version: runs for cell, runs in wanted}).values())

    def _run(self, version: str, number: int) -> Result:
        letter, run = self.letters[version], f"{version}#{number}"
        if letter == "e":
            raise could_not_run(version, "the disk is full")
        if letter == "s":
            return made_up_result(run, "skip", reason="no wheel")
        self.runs += 1
        self.built.add(version)
        rate = self.rate.get(version, 1.0) if isinstance(self.rate, Mapping) else self.rate
        if letter == "F" and (rate == 1 or random.Random(f"{self.seed} {run}").random() < rate):
            return made_up_result(run, "fail", self.bug, self.bug.text)
        if failure := FAILURES.get(letter):
            return made_up_result(run, "other" if self.named else "fail", failure, failure.text)
        return made_up_result(run, "pass", reason="exit 0")

    def known(self, cell):
        return list(self.stored.get(cell.version, ()))

    def is_built(self, cell):
        return cell.version in self.built

    def prefetch(self, cell):
        self.prefetched.append(cell.version)

    def search(self, axis=None, *, reported=None, survey=None, repeat=1) -> Finding:
        rule = Rule((Pattern("exception", "the shapes"),)) if self.named else Rule()
        self.scenario, self.repeat = replace(self.scenario, rule=rule, flaky=self.flaky), repeat
        return locate(replace(axis or tree(self.letters), reported=reported), VerdictJudge(self), survey)

    def scanned(self) -> list[tuple[str, str, str]]:
        """What a linear scan that never misses finds: each change, with the versions on either side."""
        told = [(version, letter) for version, letter in self.letters.items() if letter in ".F"]
        return [
            ("introduced" if new == "F" else "fixed", before, after)
            for (before, old), (after, new) in pairwise(told)
            if old != new
        ]


@dataclass
class TwoBuilds(History):
    """`small` has the runs of the smaller build."""

    small: History | None = None

    def run(self, requests):
        return [(self.small if r.cell.mixed else self).sample([(r.cell, r.samples)])[0] for r in requests]

    def known(self, cell):
        return self.small.known(cell) if cell.mixed else super().known(cell)

    def is_built(self, cell):
        return self.small.is_built(cell) if cell.mixed else super().is_built(cell)

    def prefetch(self, cell):
        (self.small if cell.mixed else super()).prefetch(cell)

    def search(self, oldest_is_small=False, **options):
        axis = tree(self.letters)
        cells = {v: replace(axis.cell(v).with_pins({"tensorflow-cpu": v}), mixed=True) for v in axis.main}
        if oldest_is_small:
            cells[axis.main[0]] = axis.cell(axis.main[0])
        return super().search(replace(axis, smaller_builds=cells), **options)


def changes(finding: Finding) -> list[tuple[str, str, str]]:
    return [
        (step.change, step.before, step.after) for step in finding.transitions if step.change != "changed"
    ]

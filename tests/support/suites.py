"""A made-up suite of benchmarks in the place of a runner. Recorded noise can be replayed over it."""

import itertools
import random
from dataclasses import replace
from types import SimpleNamespace

from farm.model.run import Measured, Outcome
from farm.model.scenario import Scenario
from farm.search.benchmarks.evidence import BenchEvidence, BenchRules
from farm.search.benchmarks.gaps import gaps_of
from farm.search.locate import search
from tests.support.histories import MadeUpRunner, line, made_up_result

SECONDS_PER_SAMPLE = 0.025


class MadeUpSuite(MadeUpRunner):
    """`values` has a list for each benchmark, with a number, a state or a function for each version."""

    scenario = Scenario("made_up", "")
    environments = SimpleNamespace(device="cpu", settings=SimpleNamespace(rerun=True))

    def __init__(self, values, noise=(1,), start=0, unit="s"):
        self.values, self.unit = values, unit
        self.versions = [f"1.{minor}" for minor in range(len(next(iter(values.values()))))]
        self.noise = itertools.islice(itertools.cycle(noise), start, None)
        self.efforts = []
        self.asked = []  # the version and the names, for each timed run

    def run(self, requests):
        self.efforts += [each.scenario.choice.effort for each in requests if each.only]
        return [[self._run(each.cell.version, each.only)] * each.samples for each in requests]

    def _run(self, version, only):
        own = {name: values[self.versions.index(version)] for name, values in self.values.items()}
        listed = [Measured(name, "m", "listed", self.unit) for name in own if own[name] != "absent"]
        found = [self._measured(each, own[each.name]) for each in listed if each.name in only]
        self.asked += [(version, only)] if only else []
        seconds = SECONDS_PER_SAMPLE * len(only)
        outcome = Outcome(0, wall_s=seconds, benchmarks=tuple(found or listed), only=only)
        return made_up_result(f"{version}#{len(self.asked)}", "pass", outcome=outcome)

    def _measured(self, listed, value):
        value = value() if callable(value) else value
        if isinstance(value, dict):
            return replace(listed, state="measured", **value)
        if isinstance(value, str):
            return replace(listed, state=value, problem="ValueError: gone")
        return replace(listed, state="measured", value=value * next(self.noise))

    @property
    def samples(self):
        return sum(len(names) for _, names in self.asked)

    def search(self, survey="all", **rules):
        axis = replace(line(self.versions), survey=survey)
        self.evidence = BenchEvidence(self, axis, BenchRules(0.1, **rules))
        self.lines = search(self.evidence)
        self.changes = self.evidence.changes(self.versions)
        self.gaps = gaps_of(self.evidence.histories, self.evidence.suite, self.versions)
        return {(each.name, each.before, each.after, each.change) for each in self.changes}


def planted(seed, noise, steps, benchmarks=100, releases=6, size=1.25):
    """A suite, and the changes that it has."""
    chance = random.Random(seed)
    values, truth = {f"time_{number}": [1.0] * releases for number in range(benchmarks)}, set()
    for name in chance.sample(sorted(values), steps):
        first, (change, ratio) = (
            chance.randrange(1, releases),
            chance.choice([("slower", size), ("faster", 1 / size)]),
        )
        values[name][first:] = [ratio] * (releases - first)
        truth.add((name, f"1.{first - 1}", f"1.{first}", change))
    return MadeUpSuite(values, noise, chance.randrange(len(noise))), truth

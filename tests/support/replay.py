"""Replays recorded timing noise over a made-up history."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from farm.oracles.timing import DEFAULT_THRESHOLD, Metric
from farm.search.locate import search
from farm.search.timings.judge import TimingEvidence, TimingJudge
from farm.search.timings.rounds import Budget, Sample
from tests.support.histories import MadeUpRunner, line

SECONDS_PER_SAMPLE = 5  # what the budget is charged, as for a script that imports TensorFlow


class Replay:
    """Each sample gets the next reading, so bursts and shifts of load hit a search as they really came."""

    def __init__(self, history: Mapping[str, float], noise: Sequence[float], start: int = 0, stride: int = 1):
        self.history, self.noise, self.start, self.stride = history, noise, start, stride
        self.samples: dict[str, list[Sample]] = {}
        self.taken = 0

    def __call__(self, wanted: Mapping[str, int]) -> dict[str, list[Sample]]:
        for version, number in wanted.items():
            samples = self.samples.setdefault(version, [])
            while len(samples) < number:
                samples.append(self.sample(version))
                self.taken += 1
        return self.samples

    def sample(self, version: str) -> Sample:
        reading = self.noise[(self.start + self.taken * self.stride) % len(self.noise)]
        return Sample("pass", run=str(self.taken), value=self.history[version] * reading)

    @property
    def seconds(self):
        return SECONDS_PER_SAMPLE * self.taken

    def take(self, metric):
        return self

    def search(self, axis=None, budget=None, higher=False, threshold=DEFAULT_THRESHOLD, survey=None):
        judge = TimingJudge(MadeUpRunner(), Metric("rest", higher), threshold, budget or Budget())
        evidence = TimingEvidence(judge, replace(axis or line(self.history), survey=survey), self)
        return evidence.finding(search(evidence))

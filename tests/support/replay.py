"""A probe that replays recorded timing noise over a made-up history."""

from collections.abc import Mapping, Sequence

from farm.search.probe import Sample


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

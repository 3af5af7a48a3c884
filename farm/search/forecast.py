"""A probe that runs nothing. A search that is played to its end on it shows which runs are still to come."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from farm.search.axis import Lines
from farm.search.probe import Sample
from farm.search.verdicts.evidence import View
from farm.search.verdicts.forks import Order


@dataclass
class Guess:
    """Each run ends as the last one of its version did, or as that of the nearest tested version."""

    samples: dict[str, Sequence[Sample]]
    lines: Lines
    ready: Callable[[str], bool]
    width: int = 64  # so that it takes few turns

    @classmethod
    def after(cls, view: View, lines: Lines, ready: Callable[[str], bool]) -> "Guess":
        seen = view.seen.items()
        return cls(
            {each: [replace(one, parent="") for one in known.samples] for each, known in seen}, lines, ready
        )

    def __call__(
        self, wanted: Mapping[str, int], forks: Mapping[str, Order] | None = None
    ) -> Mapping[str, Sequence[Sample]]:
        models = {version: self.samples[self._nearest(version)][-1] for version in wanted}
        for version, runs in wanted.items():
            known = self.known(version)
            more = (replace(models[version], run=f"{version} {n}") for n in range(len(known), runs))
            self.samples[version] = [*known, *more]
        return self.samples

    def _nearest(self, version: str) -> str:
        if version in self.samples:
            return version
        line = self.lines.main if version in self.lines.main else self.lines.versions
        place = line.index(version)
        tested = [each for each, name in enumerate(line) if name in self.samples]
        if line is not self.lines.main:  # a patch or a nightly is like what came before it
            tested = [each for each in tested if each < place] or tested
        return line[min(tested, key=lambda each: abs(each - place))] if tested else next(iter(self.samples))

    def known(self, version: str) -> Sequence[Sample]:
        return self.samples.get(version, ())

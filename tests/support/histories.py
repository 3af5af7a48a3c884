"""Made-up release histories with known answers, behind the search's probe."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise

from farm.model.finding import Finding
from farm.model.signature import Signature
from farm.search.axis import Lines, release_tree
from farm.search.bisection import search
from farm.search.probe import Sample
from farm.search.step import Question

BUG = Signature("exception", "ValueError: the shapes do not agree", "model.fit(x)")
CRASH = Signature("crash", "SIGSEGV")
FAILURES = {
    "v": Signature("exception", "KeyError: 'second'", BUG.where),
    "o": Signature("exception", "OSError: cannot open a library", "import tensorflow"),
    "a": Signature("exception", "AttributeError: module 'tensorflow' has no attribute 'fresh'", "tf.fresh()"),
}


@dataclass
class History:
    """A letter for each version: . passes, F has the bug, s cannot be installed, o fails for an unrelated
    reason, v fails another way in the bug's own statement, a lacks the API, and e is the host failing."""

    letters: dict[str, str]
    rate: float | Mapping[str, float] = 1.0  # how often an F shows the bug
    bug: Signature = BUG
    named: bool = False  # the symptom was given, so that other failures arrive as `other`
    width: int = 1
    seed: int = 0
    built: set[str] = field(default_factory=set)
    stored: dict[str, list[Sample]] = field(default_factory=dict)
    runs: int = 0  # fresh ones
    # How often a forked run shows the bug, from its version and the rate of fresh runs. None: no forks.
    fork_rate: Callable[[str, float], float] | None = None
    luck_in_imports: bool = False  # as with a hash seed, all children of a parent end alike
    forked: dict[str, list[Sample]] = field(default_factory=dict)
    forks: int = 0
    parents: int = 0
    turns: list[tuple[int, ...]] = field(default_factory=list)  # the runs, parents, forks and builds of each

    @classmethod
    def of_minors(cls, letters: str, **options: object) -> "History":
        return cls({f"2.{minor}.0": letter for minor, letter in enumerate(letters)}, **options)  # type: ignore[arg-type]

    def __call__(self, wanted, forks=None) -> Mapping[str, Sequence[Sample]]:
        found, before = {}, (self.runs, self.parents, self.forks, len(self.built))
        for version, number in wanted.items():
            samples = self.stored.setdefault(version, [])
            while len(samples) < (1 if self.letters[version] == "s" else number):
                samples.append(self._run(version, len(samples)))
            found[version] = list(samples)
        for version, order in (forks or {}).items():
            self._fork(version, order)
            found[version] = [*found.get(version, ()), *self.forked[version]]
        after = (self.runs, self.parents, self.forks, len(self.built))
        self.turns.append(tuple(new - old for old, new in zip(before, after, strict=True)))
        return found

    def _fork(self, version, order):
        """As on a real host, runs that go side by side have different parents, which stay for later."""
        samples = self.forked.setdefault(version, [])
        while len(samples) < order.total:
            children = Counter(each.parent for each in samples)
            names = (f"{version}/{number}" for number in count(len(samples) % self.width, self.width))
            parent = next(name for name in names if children[name] < order.most_children)
            self.parents, self.forks = self.parents + (not children[parent]), self.forks + 1
            run = f"{version}#fork{len(samples)}"
            rate = self.fork_rate(version, self._rate(version))
            shows = random.Random(f"{self.seed} {parent if self.luck_in_imports else run}").random() < rate
            sample = Sample("fail", self.bug, self.bug.text, run) if shows else Sample("pass", run=run)
            samples.append(replace(sample, parent=parent))

    def _rate(self, version):
        rate = self.rate.get(version, 1.0) if isinstance(self.rate, Mapping) else self.rate
        return rate if self.letters[version] == "F" else 0

    def _run(self, version: str, number: int) -> Sample:
        letter, run = self.letters[version], f"{version}#{number}"
        if letter in "se":
            return Sample("skip" if letter == "s" else "error", reason="no wheel", run=run)
        self.runs += 1
        self.built.add(version)
        rate = self._rate(version)
        if letter == "F" and (rate == 1 or random.Random(f"{self.seed} {run}").random() < rate):
            return Sample("fail", self.bug, self.bug.text, run)
        if failure := FAILURES.get(letter):
            return Sample(
                "other" if self.named else "fail", failure, failure.text, run, lacks_api=letter == "a"
            )
        return Sample("pass", reason="exit 0", run=run)

    def known(self, version: str) -> Sequence[Sample]:
        return [*self.stored.get(version, ()), *self.forked.get(version, ())]

    def ready(self, version: str) -> bool:
        return version in self.built

    def search(self, lines: Lines | None = None, **question: object) -> Finding:
        blank = Finding("made_up", "tensorflow", "cpu", "the bug", "inconclusive", (), ())
        asked = Question(learn=not self.named, forks=bool(self.fork_rate), **question)  # type: ignore[arg-type]
        return search(blank, lines or release_tree(list(self.letters)), self, asked)

    def scanned(self) -> list[tuple[str, str, str]]:
        """What a linear scan that never misses finds: each change, with the versions on either side."""
        told = [(version, letter) for version, letter in self.letters.items() if letter in ".F"]
        return [
            ("introduced" if new == "F" else "fixed", before, after)
            for (before, old), (after, new) in pairwise(told)
            if old != new
        ]


def changes(finding: Finding) -> list[tuple[str, str, str]]:
    return [
        (step.change, step.before, step.after) for step in finding.transitions if step.change != "changed"
    ]

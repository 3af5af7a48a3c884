"""Families of seeded, made-up histories, and the score of a search on them.

Three searches see the same histories, the same reported version and the same luck. "plain" is bisection
as git does it, one run a version, from the reported version toward each end. "fixed 10" is the same with
ten runs a version. Both step over versions that cannot be installed, and take any failure for the bug.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import mean

from tests.support.histories import BUG, CRASH, History, TwoBuilds, changes

MINORS = 23
Answer = list[tuple[str, str, str]] | None  # None: inconclusive
Shape = Callable[[random.Random, int], str]  # gives the letters of a history with so many minors


def flat(rng: random.Random, minors: int) -> str:
    return rng.choice(".F") * minors


def step(rng: random.Random, minors: int) -> str:
    old, new = rng.sample(".F", 2)
    return (old * rng.randrange(1, minors)).ljust(minors, new)


def window(rng: random.Random, minors: int) -> str:
    start = rng.randrange(1, minors - 1)
    return ("." * start + "F" * min(rng.randint(1, 8), minors - 1 - start)).ljust(minors, ".")


def spoiled(letter: str) -> Shape:
    """A step or a window, with up to four versions in a row overwritten."""

    def shape(rng: random.Random, minors: int) -> str:
        letters, length = rng.choice((step, window))(rng, minors), rng.randint(1, min(4, minors - 2))
        start = rng.randrange(1, minors - length)
        return letters[:start] + letter * length + letters[start + length :]

    return shape


def mixed(rng: random.Random, minors: int) -> str:
    return rng.choice((step, step, window))(rng, minors)


@dataclass(frozen=True)
class Setup:
    first_seed: int = 0
    minors: tuple[int, ...] = (MINORS,)
    width: int = 1
    named: bool = False


USUAL = Setup()


@dataclass(frozen=True)
class Family:
    name: str
    shape: Shape
    rates: tuple[float, float] = (1, 1)
    crash: bool = False
    reported: bool = True
    gives_a_sign: bool = True  # if it is flaky

    def draw(self, seed: int, setup: Setup = USUAL) -> tuple[History, str | None]:
        rng = random.Random(f"{self.name} {seed}")
        letters = self.shape(rng, setup.minors[seed % len(setup.minors)])
        rate = rng.uniform(*self.rates)
        history = History.of_minors(
            letters, rate=rate, bug=CRASH if self.crash else BUG, seed=seed, width=setup.width
        )
        history.flaky = rate < 1 and self.gives_a_sign
        affected = [version for version, letter in history.letters.items() if letter == "F"]
        history.named = setup.named or not affected  # with no failure to learn from, it has to be given
        return history, rng.choice(affected) if affected and self.reported else None


FAMILIES = (
    Family("flat", flat),
    Family("step", step),
    Family("window", window),
    Family("window, no report", window, reported=False),
    Family("gaps", spoiled("s")),
    Family("unrelated failures", spoiled("o")),
    Family("step, crash", step, crash=True),
    Family("flaky 15-50%", mixed, (0.15, 0.5)),
    Family("flaky 15%", mixed, (0.15, 0.15)),
    Family("flaky 50%", mixed, (0.5, 0.5)),
    Family("flaky 15-50%, crash", mixed, (0.15, 0.5), crash=True),
    Family("flaky 15-50%, everywhere", lambda _, minors: "F" * minors, (0.15, 0.5)),
    Family("flaky 15-50%, no report", mixed, (0.15, 0.5), reported=False),
    Family("flaky 15-50%, no report, no sign", mixed, (0.15, 0.5), reported=False, gives_a_sign=False),
)


def farm(history: History, reported: str | None) -> Answer:
    finding = history.search(reported=reported)
    return None if finding.conclusion == "inconclusive" else changes(finding)


def with_a_smaller_build(history: History, reported: str | None) -> Answer:
    """The build has the same history, and luck of its own. The score counts only the real releases."""
    small = replace(history, stored={}, built=set(), turns=[], seed=-1 - history.seed)
    both = TwoBuilds(**vars(history), small=small)
    finding = both.search(oldest_is_small=True, reported=reported)
    history.runs = both.runs
    return None if finding.conclusion == "inconclusive" else changes(finding)


def bisection(repeats: int) -> Callable[[History, str | None], Answer]:
    def search(history: History, reported: str | None) -> Answer:
        line = [version for version, letter in history.letters.items() if letter != "s"]

        def bad(place: int) -> bool:
            return any(
                run.verdict in ("fail", "other") for run in history({line[place]: repeats})[line[place]]
            )

        def between(low: int, high: int) -> Iterator[tuple[str, str, str]]:
            if bad(low) != bad(high):
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (middle, high) if bad(middle) == bad(low) else (low, middle)
                yield "fixed" if bad(low) else "introduced", line[low], line[high]

        start = line.index(reported) if reported else 0
        return [*between(0, start), *between(start, len(line) - 1)]

    return search


SEARCHES = {"farm": farm, "plain": bisection(1), "fixed 10": bisection(10)}


@dataclass(frozen=True)
class Score:
    wrong: float
    inconclusive: float
    runs: float
    images: float


def score(
    family: Family, search: Callable[[History, str | None], Answer], histories: int, setup: Setup = USUAL
) -> Score:
    rows = []
    for seed in range(setup.first_seed, setup.first_seed + histories):
        drawn, reported = family.draw(seed, setup)
        history = replace(drawn, stored={}, built=set(), turns=[], prefetched=[])
        answer = search(history, reported)
        # With no change to place, the answer is still wrong if it missed that the bug is there at all.
        seen = any(run.verdict == "fail" for runs in history.stored.values() for run in runs)
        wrong = answer is not None and (
            answer != history.scanned() or ("F" in history.letters.values() and not seen)
        )
        rows.append((wrong, answer is None, history.runs, len(history.built)))
    return Score(*map(mean, zip(*rows, strict=True)))

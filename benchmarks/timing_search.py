"""The timing search beside asv's rule, on made-up histories under recorded real noise.

Targets: at most 1% false alarms on flat histories, at least 95% of 30% steps placed right, and a median of
at most 8 samples for each version tested. The overloaded recording, with several times more work than
cores, is held only to the first. Usage: python -m benchmarks.timing_search [HISTORIES]
"""

import random
import sys
from collections import Counter
from collections.abc import Sequence
from statistics import median

from benchmarks.timing_noise import DATA, recordings
from tests.support.replay import Replay

VERSIONS = tuple(f"2.{minor}.0" for minor in range(23))
STEP = 1.3
ASV_SAMPLES = 8


def asv_rule(probe: Replay) -> str:
    """Descend into the half with the larger rise. It has no way to say that nothing changed."""

    def level(index: int) -> float:
        samples = probe({VERSIONS[index]: ASV_SAMPLES})[VERSIONS[index]]
        return median(sample.value or 0.0 for sample in samples)

    low, high = 0, len(VERSIONS) - 1
    while high - low > 1:
        middle = (low + high) // 2
        first, second, third = level(low), level(middle), level(high)
        low, high = (low, middle) if second / first > third / second else (middle, high)
    return VERSIONS[high]


def trial(name: str, noise: Sequence[float], histories: int) -> bool:
    rng, tally = random.Random(0), Counter[str]()
    each: dict[str, list[float]] = {"flat": [], "step": []}
    for _ in range(histories):
        at = rng.randrange(1, len(VERSIONS))
        flat = dict.fromkeys(VERSIONS, 1.0)
        stepped = flat | dict.fromkeys(VERSIONS[at:], STEP)
        replay = (noise[:: rng.choice((1, -1))], rng.randrange(len(noise)), rng.randint(1, 4))
        for kind, history in (("flat", flat), ("step", stepped)):
            finding = Replay(history, *replay).search()
            each[kind].append(median(len(point.runs) for point in finding.points))
            placed = [(step.before, step.after, step.change) for step in finding.transitions]
            if kind == "flat":
                tally[finding.conclusion] += 1
            elif placed == [(VERSIONS[at - 1], VERSIONS[at], "slower")]:
                tally["right"] += 1
                low, high = finding.transitions[0].interval or (0, 0)
                tally["covered"] += low <= STEP <= high
            else:
                tally["wrong" if placed else "missed" if finding.conclusion == "never" else "unsettled"] += 1
        tally["asv"] += asv_rule(Replay(stepped, *replay)) == VERSIONS[at]

    def share(key: str) -> str:
        return f"{tally[key] / histories:.1%}"

    flat_samples, step_samples = map(median, each.values())
    print(
        f"{name}: {len(noise)} readings, {histories} histories of each kind\n"
        f"  flat: false alarm {share('changes')} (asv's rule: always), never {share('never')}, "
        f"inconclusive {share('inconclusive')}; {flat_samples:g} samples a version\n"
        f"  step: placed right {share('right')} (asv's rule: {share('asv')}), wrong {share('wrong')}, "
        f"never {share('missed')}, not settled {share('unsettled')}; {step_samples:g} samples a version\n"
        f"  the interval held the true ratio in {tally['covered']} of {tally['right']}"
    )
    sharp = tally["right"] >= 0.95 * histories and max(flat_samples, step_samples) <= 8
    return tally["changes"] <= 0.01 * histories and (sharp or "overloaded" in name)


def main(histories: int = 400) -> None:
    met = [
        trial(f"{path.stem} {column}", noise, histories)
        for path in sorted(DATA.glob("timing_*.csv"))
        for column, noise in recordings(path).items()
    ]
    if not all(met):
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

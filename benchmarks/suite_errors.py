"""How often `farm bench` is wrong under recorded noise: python -m benchmarks.suite_errors [SUITES]

Each made-up suite has 100 benchmarks on 6 releases. Targets: a false alarm in at most 1 of 20 unchanged
suites, and under 5% of the steps of 25% missed with no gap that says so.
"""

import sys

from benchmarks.timing_noise import DATA, recordings
from tests.support.suites import planted


def trial(name, noise, suites):
    alarms = unsure = samples = found = silent = 0
    for seed in range(suites):
        suite, _ = planted(seed, noise, steps=0)
        alarms += bool(suite.search())
        unsure, samples = unsure + bool(suite.gaps), samples + suite.samples
        suite, truth = planted(seed, noise, steps=20)
        missed = truth - suite.search()
        found += len(truth - missed)
        silent += sum(not suite.evidence.histories[each[0]].open_pairs(suite.versions) for each in missed)
    print(
        f"{name}: of {suites} unchanged suites, {alarms} had a false alarm and {unsure} a gap, with",
        f"{samples / suites / 600:.1f} samples of each value. Of {20 * suites} steps, {found} were found",
        f"and {silent} missed with no gap.",
        flush=True,
    )
    return alarms * 20 <= suites and silent <= suites


def main():
    suites = int(sys.argv[1]) if sys.argv[1:] else 20
    results = [
        trial(f"{path.stem} {column}", noise, suites)
        for path in sorted(DATA.glob("*.csv"))
        for column, noise in recordings(path).items()
    ]
    sys.exit(0 if all(results) else "A target was missed")


if __name__ == "__main__":
    main()

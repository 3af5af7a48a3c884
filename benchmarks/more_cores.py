"""How long simulated searches take on 2 to 64 cores: `python -m benchmarks.more_cores`.

The search is the real one, on made-up histories of 23 minors. Each of its turns is priced with costs that
were measured on TensorFlow. The goal is a quarter of the time on 2 cores.
"""

import argparse
import math
import sys
from dataclasses import replace
from statistics import mean

from tests.support.histories import changes
from tests.support.simulation import FAMILIES, Setup

RUN, FORK = 3.6, 0.3  # seconds of a core, with the sandbox
START = 1.6  # of farm, and its site
BUILD, BUILD_ALONE = 10.0, 7.0  # CPU seconds of an image, and its time when cores are free
DOWNLOAD = 5.0  # seconds of a network of 1 Gbit/s for each image
WIDTHS = (2, 16, 64)


def seconds(turn: tuple[int, ...], width: int) -> float:
    runs, parents, forks, builds = turn
    building = builds and max(BUILD_ALONE, BUILD * builds / width, DOWNLOAD * builds)
    return building + RUN * math.ceil((runs + parents) / width) + FORK * math.ceil(forks / width)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=40, help="for each row")
    seeds, worst = range(parser.parse_args().histories), 0.0
    print(f"| History | Cache | {' | '.join(f'{width} cores' for width in WIDTHS)} | Turns on 16 | Wrong |")
    print("|---|---|--:|--:|--:|--:|--:|")
    names = ("flat", "step", "window", "step, crash", "flaky 15-50%")
    for is_cached in (True, False):
        for family in (each for each in FAMILIES if each.name in names):
            times, wrong, turns = {}, 0, []
            for width in WIDTHS:
                each = []
                for seed in seeds:
                    history, reported = family.draw(seed, Setup(width=width))
                    built = set(history.letters) if is_cached else set()
                    history = replace(history, built=built, fork_rate=lambda _, rate: rate)
                    wrong += changes(history.search(reported=reported)) != history.scanned()
                    each.append(START + sum(seconds(turn, width) for turn in history.turns))
                    turns += [len(history.turns)] if width == 16 else []
                times[width] = mean(each)
            shown = (
                f"{time:.0f} s" + (f" ({time / times[2]:.2f})" if width > 2 else "")
                for width, time in times.items()
            )
            cells = (family.name, "full" if is_cached else "empty", *shown, f"{mean(turns):.1f}", str(wrong))
            print(f"| {' | '.join(cells)} |", flush=True)
            worst = max(worst, times[16] / times[2])
    return int(worst > 0.25)


if __name__ == "__main__":
    sys.exit(main())

"""Wrong answers and runs spent on seeded, made-up histories: `python -m benchmarks.search_simulation`."""

import argparse
import sys

from tests.support.simulation import FAMILIES, MINORS, SEARCHES, Setup, score, with_a_smaller_build


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=500, help="for each row")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--minors", type=int, nargs="+", default=[MINORS], help="lengths, used in turn")
    parser.add_argument("--width", type=int, default=1, help="runs at once")
    parser.add_argument("--named", action="store_true", help="give the symptom, so that it is not learned")
    parser.add_argument("--rows", default="", help="only the rows whose names hold this text")
    parser.add_argument("--smaller-build", action="store_true", help="farm has one, such as tensorflow-cpu")
    given = parser.parse_args()
    searches = SEARCHES | ({"farm": with_a_smaller_build} if given.smaller_build else {})
    setup = Setup(given.first_seed, tuple(given.minors), given.width, given.named)
    print(
        "| History | farm: wrong | inconclusive | runs | images "
        "| plain: wrong | runs | fixed 10: wrong | runs |"
    )
    print("|---|" + "--:|" * 8)
    for family in (family for family in FAMILIES if given.rows in family.name):
        ours, plain, fixed = (score(family, search, given.histories, setup) for search in searches.values())
        print(
            f"| {family.name} | {ours.wrong:.1%} | {ours.inconclusive:.1%} | {ours.runs:.1f} "
            f"| {ours.images:.1f} | {plain.wrong:.1%} | {plain.runs:.1f} "
            f"| {fixed.wrong:.1%} | {fixed.runs:.1f} |",
            flush=True,
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())

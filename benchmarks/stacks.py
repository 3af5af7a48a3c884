"""Audits each minor's own CUDA stack: `python -m benchmarks.stacks [--mounted] [VERSION...]`, as root.

Every library that the stack names must load, and TensorFlow must find the stand-in driver's GPU, in the
mounted image and in the baked one. A full pass downloads about 25 GiB.
"""

import argparse
import sys

from farm.model.versions import minor_of
from tests.support.nvidia.audit import open_auditor, problems_of


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="*")
    parser.add_argument("--mounted", action="store_true", help="leave out the baked images")
    given, failed = parser.parse_args(), 0
    with open_auditor() as auditor:
        known = auditor.catalog.select("tensorflow", ["1.13.1.."])
        firsts = reversed({minor_of(version): version for version in reversed(known)}.values())
        for version in given.versions or firsts:
            image = auditor.image_of(version)
            results = {"mounted": auditor.mounted(image)}
            results |= {} if given.mounted else {"baked": auditor.baked(image)}
            seen = ", ".join(f"{len(found['gpus'])} GPU {how}" for how, found in results.items())
            print(f"{image.lock.cell.label}: {results['mounted'].get('loaded', 0)} libraries load; {seen}")
            for found in results.values():
                problems = problems_of(found)
                print("".join(f"  {problem}\n" for problem in problems), end="", flush=True)
                failed += bool(problems)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())

"""`farm shrink` on a training script with one guilty call: `python -m benchmarks.shrink_case`.

Targets: its 100 lines become at most 10, in at most the time of 40 script runs (sandboxes left out).
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.explain_cases import Case

CASE = Case("training_run", good="2.13.0", bad="2.12.0", causes=("tile",))


def main() -> int:
    CASE.farm("matrix", "--versions", CASE.good)  # builds the image
    runs = CASE.farm("matrix", "--versions", CASE.bad, "--jobs", "1", "--repeat", "3")[0]["runs"]
    fresh, missed = statistics.median(run["wall_s"] for run in runs), False
    for flags in ((), ("--good", CASE.good)):
        with tempfile.TemporaryDirectory() as folder:
            out, start = Path(folder, "small.py"), time.monotonic()
            found, _ = CASE.farm("shrink", "--versions", CASE.bad, "--out", str(out), *flags)
            seconds, code = time.monotonic() - start, out.read_text()
        print(f"shrink {' '.join(flags)}: {found['lines_before']} lines to {found['lines_after']}")
        print(f"{found['executed']} runs in {seconds:.0f} s, the time of {seconds / fresh:.1f} script runs")
        print(f"\n{code}")
        missed |= found["lines_after"] > 10 or seconds > 40 * fresh
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""How the CPU time of `farm shrink` grows with the script: `python -m benchmarks.shrink_growth`.

Target: a script that is four times as long takes at most six times the CPU of farm's own process.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import farm

LINES = (50, 100, 200)
TARGET = 6
OPENING = "import six\n\ndef step(value, by=1):\n    return six.next(iter([value + by]))\n\nx0 = 1\n"


def chain(lines):
    """Each line needs the one before it."""
    body = "".join(f"x{n} = step(x{n - 1}, by={n})\n" for n in range(1, lines))
    return f"{OPENING}{body}six.iterkeys(x{lines - 1})\n"


def web(lines):
    """Each line needs two earlier ones, and some lines only print."""
    chosen, body = random.Random(0), ""
    for n in range(1, lines * 4 // 5):
        one, other = (chosen.randrange(max(0, n - 5), n) for _ in range(2))
        body += f"x{n} = max(step(x{one}), abs(x{other})) % 1000\n" + f"print(x{n})\n" * (n % 4 == 0)
    return f"{OPENING}{body}six.iterkeys(x{n})\n"


def objects(lines):
    """The failing value is an object, so no literal can take the place of the lines before it."""
    body = "".join(f"x{n} = Box(x{n - 1}.value + {n})\n" for n in range(1, lines))
    box = "import six\n\nclass Box:\n    def __init__(self, value):\n        self.value = value\n\n"
    return f"{box}x0 = Box(1)\n{body}six.iterkeys(x{lines - 1})\n"


def measured(code, folder):
    (script := folder / "long.py").write_text(code)
    start = time.process_time()
    options = {"package": "six", "versions": "1.16.0", "results": folder / "results", "force": True}
    found = farm.shrink(script, out=folder / "short.py", **options)
    return time.process_time() - start, found


def main():
    missed = False
    print("| Script | Lines | Lines left | Runs | Seconds of CPU |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        measured(chain(3), Path(folder))  # loads farm, and builds the image
        for shape in (chain, web, objects):
            times = []
            for lines in LINES:
                seconds, found = measured(shape(lines), Path(folder))
                times.append(seconds)
                cells = (shape.__name__, lines, found["lines_after"], found["executed"], f"{seconds:.1f}")
                print(f"| {' | '.join(map(str, cells))} |", flush=True)
            missed |= times[-1] > TARGET * times[0]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

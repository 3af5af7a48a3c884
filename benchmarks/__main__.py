"""Runs the benchmarks, each in a process of its own: `make bench`, or `make bench ARGS="peers disk"`."""

import subprocess
import sys
from pathlib import Path


def main() -> None:
    modules = sorted(Path(__file__).parent.glob("[!_]*.py"))
    known = [path.stem for path in modules if "\ndef main(" in path.read_text()]
    if unknown := [name for name in sys.argv[1:] if name not in known]:
        sys.exit(f"There is no benchmark {unknown[0]}: choose from {', '.join(known)}")
    failed = []
    for name in sys.argv[1:] or known:
        print(f"\n== {name}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]):
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

"""`farm bisect` beside a bisection by hand with `uv run --with tensorflow==X`, each from an empty cache.

The person is given each release's Python, already installed, and the day of its dependencies. They test the
two ends and then the middles, once each. The bytes are all that this machine received meanwhile.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cpu_profile import Clock, allowed, profile, stored_runs
from benchmarks.peers import ENV
from benchmarks.real_cases import SCRIPTS
from benchmarks.slow_line import slow_line
from farm.config.settings import load_settings
from farm.execution.opening import open_worker
from farm.model.cell import Cell
from farm.search.axis import first_of_each_minor
from farm.system.control import Control
from tests.support.driver import Farm

GIB = 1 << 30
# Steady symptoms with one change between the ends, which a bisection by hand can find.
CASES = {"leak_py_function": "2.7.0", "tf_op_on_keras_input": "2.16.1", "float_of_size_one_tensor": "2.21.0"}


@dataclass(frozen=True)
class Used:
    seconds: float
    received: int

    @classmethod
    def so_far(cls) -> "Used":
        rows = (line.split() for line in Path("/proc/net/dev").read_text().splitlines()[2:])
        return cls(time.monotonic(), sum(int(row[1]) for row in rows if row[0] != "lo:"))

    def since(self) -> "Used":
        now = self.so_far()
        return Used(now.seconds - self.seconds, now.received - self.received)

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.received / GIB:.2f} GiB"


def uv_commands(stack: ExitStack) -> dict[str, list[str]]:
    """For the first release of each minor. The Pythons come from farm's usual cache."""
    catalog, _ = stack.enter_context(open_worker(load_settings({}), Control()))
    commands = {}
    for version in first_of_each_minor(catalog.select("tensorflow", ["2.0.."])):
        lock = catalog.lock(Cell(version))
        python = stack.enter_context(catalog.layers.interpreter(lock.cell.python))
        commands[version] = [
            *(str(Path(sys.executable).with_name("uv")), "run", "--no-project", "--python", str(python)),
            *("--exclude-newer", lock.cutoff, "--with", f"tensorflow=={version}"),
        ]
    return commands


def by_hand(
    script: Path, commands: dict[str, list[str]], folder: Path, env: dict[str, str]
) -> tuple[Used, str]:
    versions, start = list(commands), Used.so_far()
    env = {"UV_SYSTEM_CERTS": "1", **ENV, **env, "UV_CACHE_DIR": str(folder / "uv")}

    def passes(place: int) -> bool:
        command = [*commands[versions[place]], str(script)]
        return not subprocess.run(command, cwd=folder, env=env, capture_output=True, check=False).returncode

    low, high = 0, len(versions) - 1
    oldest = passes(low)
    if oldest == passes(high):
        return start.since(), "no change"
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if passes(middle) == oldest else (low, middle)
    return start.since(), versions[high]


def with_farm(script: Path, folder: Path, env: dict[str, str]) -> tuple[Used, Used, str]:
    """What it used until the release was on the screen, and until the end."""
    farm = Farm(folder, FARM_CACHE=folder / "cache", **env)
    start, clock, named, said = Used.so_far(), Clock.now(), None, ""
    process = farm.start("bisect", script, "--json")
    for said in process.stderr:
        if said.startswith("So far, ") and not named:
            named, busy = start.since(), Clock.now().machine - clock.machine
            print(f"    until the release was named: {busy:.0f} s of CPU")
    steps = json.loads(process.communicate()[0] or sys.exit(said))["transitions"]
    whole, end = start.since(), Clock.now()
    runs = stored_runs(farm.results)
    print(f"    {profile(whole.seconds, end.machine - clock.machine, end.children - clock.children, runs)}")
    return named or whole, whole, ", ".join(step["after"] for step in steps if step["line"] == "main")


def race(name: str, commands: dict[str, list[str]], env: dict[str, str]) -> None:
    script = SCRIPTS / f"{name}.py"
    with tempfile.TemporaryDirectory(prefix="farm-by-hand-", dir="/var/tmp") as folder:
        hand, theirs = by_hand(script, commands, Path(folder), env)
    with tempfile.TemporaryDirectory(prefix="farm-by-hand-", dir="/var/tmp") as folder:
        named, whole, ours = with_farm(script, Path(folder), env)
    if {ours, theirs} != {CASES[name]}:
        sys.exit(f"{name} changes in {CASES[name]}, but farm says {ours}, and the bisection by hand {theirs}")
    print(f"{name}: by hand {hand}; {allowed(hand.seconds, 2)}")
    print(f"  to the release: {named}, {hand.seconds / named.seconds:.2f}x (target: 2x, 2.6 GiB)")
    print(f"  to the end: {whole}, {hand.seconds / whole.seconds:.2f}x (target: 0.7x, 6 GiB)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}")
    parser.add_argument("--megabits", type=float, nargs="+", default=[0, 200], help="a second. 0 is no limit")
    given = parser.parse_args()
    with ExitStack() as stack:
        commands = uv_commands(stack)
        for megabits in given.megabits:
            print(f"At {megabits:.0f} Mbit/s" if megabits else "With no limit on the line", flush=True)
            with slow_line(megabits) if megabits else nullcontext({}) as env:
                for name in given.names or CASES:
                    race(name, commands, env)


if __name__ == "__main__":
    main()

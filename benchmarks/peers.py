"""farm beside the other ways to run 4 scenarios on 3 releases: same Pythons, same pins, same verdicts.

The peers are given what farm has to get for itself: the Python, and the resolved pins.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cpu_profile import Clock, allowed, profile, stored_runs
from farm.config.settings import load_settings
from farm.execution.opening import open_worker
from farm.images.image import Image
from farm.model.cell import Cell, Lock
from farm.model.installation import PREFIX
from farm.model.run import Limits, Outcome, Run
from farm.oracles.judgement import judgement_of
from farm.scenario.files import read_scenario
from farm.system.control import Control
from tests.support.driver import Farm

ROOT = Path(__file__).parents[1]
RELEASES = ("2.14.0", "2.17.0", "2.21.0")
SCRIPTS = (
    ROOT / "scenarios/cudnn_factory.py",
    ROOT / "scenarios/quantized_conv2d.py",
    ROOT / "benchmarks/cases/keras_version_attr.py",
    ROOT / "benchmarks/cases/float_of_size_one_tensor.py",
)
PAIRS = [(script, release) for script in SCRIPTS for release in RELEASES]
MATRIX = ("matrix", *(f"--scenario={script}" for script in SCRIPTS), "--tf", ",".join(RELEASES), "--json")
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

NOXFILE = """
import nox

@nox.session(python={python!r}, venv_backend="uv")
@nox.parametrize("release", {releases!r})
def cell(session, release):
    session.install("--no-deps", "-r", f"{{release}}.txt")
    for number, script in enumerate({scripts!r}):
        log = f"{{number}}-{{release}}"
        session.run("sh", "-c", f'python "{{script}}" 2>{{log}}.err; echo $? >{{log}}.code', external=True)
"""
DOCKERFILE = """
FROM {python}
COPY {release}.txt authorities.pem /
RUN python -m ensurepip \\
    && python -m pip install -q --cert /authorities.pem --no-cache-dir --no-deps -r /{release}.txt
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float  # of the whole machine, so that the engine's counts
    own: float = 0  # the part of that in the command and its children

    def __str__(self):
        return f"{self.wall:.1f} s ({self.cpu:.0f} s of CPU)"

    @classmethod
    def median(cls, costs):
        return cls(statistics.median(c.wall for c in costs), statistics.median(c.cpu for c in costs))


def timed(work):
    os.sync()  # or this work would pay for the last one's writes
    started, before = time.monotonic(), Clock.now()
    value = work()
    wall, after = time.monotonic() - started, Clock.now()
    return Cost(wall, after.machine - before.machine, after.children - before.children), value


def quiet(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{argv[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


class Peers:
    def __init__(self, folder, catalog, worker):
        self.folder, self.catalog, self.worker = folder, catalog, worker
        self.locks = {release: catalog.lock(Cell(release)) for release in RELEASES}
        for release, lock in self.locks.items():
            pins = (f"{file.name}=={file.version}\n" for file in lock.having("dependency", "subject"))
            (folder / f"{release}.txt").write_text("".join(pins))
        self.python = self.locks[RELEASES[0]].having("python")

    def verdict(self, script, code, stderr):
        killed = -code if code < 0 else code - 128 if code > 128 else None
        outcome = Outcome(None if killed else code, killed, stderr=stderr)
        run = Run("", "", "", None, "cpu", Limits(), self.worker.runtime.place, outcome)
        return judgement_of(run, read_scenario(script).rule).verdict

    def nox(self):
        with self.catalog.layers.interpreter(self.locks[RELEASES[0]].cell.python) as python:
            source = NOXFILE.format(python=str(python), releases=RELEASES, scripts=list(map(str, SCRIPTS)))
            (self.folder / "noxfile.py").write_text(source)
            env = {"UV_SYSTEM_CERTS": "1", **ENV, "UV_CACHE_DIR": str(self.folder / "uv")}
            cost, _ = timed(lambda: quiet(sys.executable, "-m", "nox", cwd=self.folder, env=env))
        for name in ("uv", ".nox"):
            shutil.rmtree(self.folder / name)
        logs = [f"{self.folder}/{SCRIPTS.index(script)}-{release}" for script, release in PAIRS]
        return cost, [
            self.verdict(script, int(Path(f"{log}.code").read_text()), Path(f"{log}.err").read_text())
            for (script, _), log in zip(PAIRS, logs, strict=True)
        ]

    def dockerfiles(self):
        import certifi

        worker, context = self.worker, self.folder / "context"
        python = worker.runtime.baker.bake(Image(Lock(Cell("3", "python", "3.11"), self.python))).tag
        context.mkdir()
        shutil.copy(os.environ.get("SSL_CERT_FILE") or certifi.where(), context / "authorities.pem")
        images = {}

        def work():
            for release in RELEASES:
                shutil.copy(self.folder / f"{release}.txt", context)
                (context / "Dockerfile").write_text(DOCKERFILE.format(python=python, release=release))
                images[release] = quiet(
                    "docker", "build", "-q", "--no-cache", "--network=host", context
                ).strip()
            command = ["docker", "run", "--rm", "--init", "--network=none", "-v"]
            return self.two_at_a_time(lambda s, r: [*command, f"{s}:/s.py:ro", images[r], "python", "/s.py"])

        try:
            return timed(work)
        finally:
            subprocess.run(["docker", "rmi", *images.values(), python], capture_output=True)

    def bare(self):
        return self.in_farms_images(lambda script, root: [root / "bin/python", "-B", script])

    def plain_containers(self):
        """The least that any tool with a container for each run can take."""

        def command(script, root):
            mounts = ["-v", f"{root}:{PREFIX}:ro", "-v", f"{script}:/s.py:ro"]
            docker = ["docker", "run", "--rm", "--init", "--network=none", "--user=65534", *mounts]
            return [*docker, self.worker.runtime.place.base, f"{PREFIX}/bin/python", "-B", "/s.py"]

        return self.in_farms_images(command)

    def in_farms_images(self, command):
        with ExitStack() as stack:
            leases = {
                r: stack.enter_context(self.worker.lease(Image(lock))) for r, lock in self.locks.items()
            }
            return timed(lambda: self.two_at_a_time(lambda s, r: command(s, leases[r].root)))

    def two_at_a_time(self, command):
        def one(pair):
            done = subprocess.run(command(*pair), capture_output=True, text=True, cwd=self.folder)
            return self.verdict(pair[0], done.returncode, done.stderr)

        with ThreadPoolExecutor(2) as threads:
            return list(threads.map(one, PAIRS))


class Contest:
    """farm's side. Every other way must give the verdicts that farm first gave."""

    def __init__(self, folder):
        self.farm = Farm(folder, FARM_CACHE=folder / "cache", FARM_RUNTIME="docker", FARM_JOBS=2)
        self.expected = self.farm(*MATRIX).verdicts  # untimed: it warms the mirror for every side
        print(f"Verdicts: {', '.join(self.expected)}", flush=True)

    def matrix(self, *flags):
        earlier = stored_runs(self.farm.results)
        cost, verdicts = timed(lambda: self.farm(*MATRIX, *flags).verdicts)
        if "local" not in flags:
            runs = [run for run in stored_runs(self.farm.results) if run not in earlier]
            print(f"    {profile(cost.wall, cost.cpu, cost.own, runs)}")
        return cost, verdicts

    def cold(self):
        for folder in (self.farm.cache, self.farm.results):
            shutil.rmtree(folder)
        return self.matrix()

    def in_turn(self, rounds, **ways):
        costs = {name: [] for name in ways}
        for _ in range(rounds):
            for name, way in ways.items():
                cost, verdicts = way()
                if verdicts != self.expected:
                    sys.exit(f"The verdicts of {name} differ: {verdicts}")
                print(f"  {name}: {cost}", flush=True)
                costs[name].append(cost)
        return [Cost.median(each) for each in costs.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip", action="append", default=[], choices=["nox", "dockerfile", "rerun"])
    parser.add_argument("--rounds", type=int, default=3, help="of each comparison but the Dockerfile's")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="farm-peers-", dir="/var/tmp") as name:
        contest = Contest(Path(name))
        farm, rounds = contest.farm, arguments.rounds
        for label, command, target in (("Nothing changed", MATRIX, 1), ("--help", ["--help"], 0.25)):
            cost = Cost.median([timed(lambda command=command: farm(*command))[0] for _ in range(9)])
            print(f"{label}: {cost.wall:.2f} s (target: under {target} s)", flush=True)
        with open_worker(load_settings({"cache": farm.cache, "runtime": "docker"}), Control()) as (
            catalog,
            worker,
        ):
            peers = Peers(Path(name), catalog, worker)
            if "rerun" not in arguments.skip:
                *own, bare = contest.in_turn(
                    rounds,
                    docker=lambda: contest.matrix("--rerun"),
                    local=lambda: contest.matrix("--rerun", "--runtime", "local"),
                    plain=peers.plain_containers,
                    bare=peers.bare,
                )
                names = ("--rerun in docker", "--rerun in local", "Plain docker run")
                for way, cost in zip(names, own, strict=True):
                    ratio = cost.wall / bare.wall
                    print(f"{way}: {cost}, bare {bare}: {ratio:.2f}x (target: 1.15x)")
            for peer, way, turns, target in (
                ("nox", peers.nox, rounds, 2),
                ("dockerfile", peers.dockerfiles, 1, 5),
            ):
                if peer not in arguments.skip:
                    own, other = contest.in_turn(turns, **{"farm": contest.cold, peer: way})
                    ratio = other.wall / own.wall
                    print(
                        f"From empty: {own}, {peer} {other}: {ratio:.2f}x faster (target: {target}x);",
                        allowed(other.wall, target),
                        flush=True,
                    )


if __name__ == "__main__":
    main()

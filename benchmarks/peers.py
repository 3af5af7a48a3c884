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
from pathlib import Path

from farm.build.image import Image
from farm.jobs.session import Session
from farm.model.cell import Cell, Lock
from farm.model.run import Limits, Outcome, Run
from farm.model.verdict import judge
from farm.scenario.files import read_scenario
from farm.settings import load_settings
from tests.driver import Farm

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


def timed(work):
    started = time.monotonic()
    value = work()
    return time.monotonic() - started, value


def quiet(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{argv[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


class Peers:
    def __init__(self, folder, session):
        self.folder, self.session = folder, session
        self.locks = {release: session.catalog.lock(Cell(release)) for release in RELEASES}
        for release, lock in self.locks.items():
            pins = (f"{file.name}=={file.version}\n" for file in lock.having("dependency", "subject"))
            (folder / f"{release}.txt").write_text("".join(pins))
        self.python = self.locks[RELEASES[0]].having("python")

    def verdict(self, script, code, stderr):
        killed = -code if code < 0 else code - 128 if code > 128 else None
        outcome = Outcome(None if killed else code, killed, stderr=stderr)
        run = Run("", "", "", None, "cpu", Limits(), self.session.worker.runtime.place, outcome)
        return judge(run, read_scenario(script).rule).verdict

    def nox(self):
        with self.session.layers.interpreter(self.python) as python:
            source = NOXFILE.format(python=str(python), releases=RELEASES, scripts=list(map(str, SCRIPTS)))
            (self.folder / "noxfile.py").write_text(source)
            env = {"UV_SYSTEM_CERTS": "1", **ENV, "UV_CACHE_DIR": str(self.folder / "uv")}
            seconds, _ = timed(lambda: quiet(sys.executable, "-m", "nox", cwd=self.folder, env=env))
        for name in ("uv", ".nox"):
            shutil.rmtree(self.folder / name)
        logs = [f"{self.folder}/{SCRIPTS.index(script)}-{release}" for script, release in PAIRS]
        return seconds, [
            self.verdict(script, int(Path(f"{log}.code").read_text()), Path(f"{log}.err").read_text())
            for (script, _), log in zip(PAIRS, logs, strict=True)
        ]

    def dockerfiles(self):
        import certifi

        worker, context = self.session.worker, self.folder / "context"
        python = (
            worker.runtime and worker.baker.bake(Image(Lock(Cell("3", "python", "3.11"), self.python))).tag
        )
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
        with ExitStack() as stack:
            leases = {
                r: stack.enter_context(self.session.worker.lease(Image(lock)))
                for r, lock in self.locks.items()
            }
            return timed(lambda: self.two_at_a_time(lambda s, r: [leases[r].root / "bin/python", "-B", s]))

    def two_at_a_time(self, command):
        def one(pair):
            done = subprocess.run(command(*pair), capture_output=True, text=True, cwd=self.folder)
            return self.verdict(pair[0], done.returncode, done.stderr)

        with ThreadPoolExecutor(2) as threads:
            return list(threads.map(one, PAIRS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip", action="append", default=[], choices=["nox", "dockerfile", "rerun"])
    parser.add_argument("--rounds", type=int, default=3, help="of the cached comparison")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="farm-peers-", dir="/var/tmp") as name:
        folder = Path(name)
        farm = Farm(folder, FARM_CACHE=folder / "cache", FARM_RUNTIME="docker", FARM_JOBS=2)
        cold, done = timed(lambda: farm(*MATRIX))
        expected = done.verdicts
        print(f"farm, from an empty cache: {cold:.1f} s ({', '.join(expected)})", flush=True)

        def agreed(seconds, verdicts):
            if verdicts != expected:
                sys.exit(f"The verdicts differ: {verdicts}")
            return seconds

        for label, command, target in (("nothing changed", MATRIX, 1), ("--help", ["--help"], 0.25)):
            median = statistics.median(timed(lambda command=command: farm(*command))[0] for _ in range(9))
            print(f"{label}: {median:.2f} s (target: under {target} s)", flush=True)
        with Session(load_settings({"cache": farm.cache, "runtime": "docker"})) as session:
            peers = Peers(folder, session)
            if "rerun" not in arguments.skip:
                rounds = []
                for _ in range(arguments.rounds):
                    seconds, done = timed(lambda: farm(*MATRIX, "--rerun"))
                    rounds.append((agreed(seconds, done.verdicts), agreed(*peers.bare())))
                own, bare = map(statistics.median, zip(*rounds, strict=True))
                print(f"--rerun: {own:.1f} s, bare scripts {bare:.1f} s: {own / bare:.2f}x (target: 1.15x)")
            for name, peer, target in (("nox", peers.nox, 2), ("dockerfile", peers.dockerfiles, 5)):
                if name not in arguments.skip:
                    seconds = agreed(*peer())
                    print(
                        f"{name}: {seconds:.1f} s: farm is {seconds / cold:.2f}x faster (target: {target}x)",
                        flush=True,
                    )


if __name__ == "__main__":
    main()

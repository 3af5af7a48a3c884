"""Runs the farm program as a user would, in a folder of its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("farm"))
_AMBIENT = ("FARM_", "PYTHONDONTWRITEBYTECODE")


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def runs(self):
        return self.json["runs"]

    @property
    def verdicts(self):
        return [run["verdict"] for run in self.runs]

    def refused(self, code, *words):
        """Whether it ended with this code, no traceback, and one last line that holds the words."""
        last = self.err.strip().rpartition("\n")[2]
        assert (self.code, "Traceback" in self.err) == (code, False), self.out + self.err
        assert last.startswith("farm: ") and all(word in last for word in words), last
        return True


def user_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith(_AMBIENT)}


class Farm:
    preloaded = None  # an endless iterator of `Preloaded`, for a quicker start. `start` never uses it.
    prefix = ()  # a command that starts the program
    seconds = 600  # the longest that a command may take

    def __init__(self, folder, **env):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.results = self.folder / "results"
        self.env = user_environment() | {name: str(value) for name, value in env.items()}

    @property
    def cache(self):
        return Path(self.env["FARM_CACHE"])

    def __call__(self, *arguments, stdin="", **env):
        if self.preloaded and not stdin:
            argv = [PROGRAM, *map(str, arguments)]
            changed = {name: str(value) for name, value in (self.env | env).items()}
            if ended := next(self.preloaded).run(argv, self.folder, changed, seconds=self.seconds):
                return Done(*ended)
        process = self.start(*arguments, **env)
        try:
            out, err = process.communicate(stdin, timeout=self.seconds)
        finally:
            process.kill()
        return Done(process.returncode, out, err)

    def start(self, *arguments, **env):
        pipe = subprocess.PIPE
        argv = [*self.prefix, PROGRAM, *map(str, arguments)]
        return subprocess.Popen(
            argv, cwd=self.folder, env=self.env | env, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )

    def script(self, code, name="case", header=""):
        """Save a scenario, with `header` as the lines of its [tool.farm] table, and return its path."""
        lines = ["/// script", "[tool.farm]", *header.strip().splitlines(), "///"] if header else []
        path = self.folder / f"{name}.py"
        path.write_text("".join(f"# {line.strip()}\n" for line in lines) + code + "\n")
        return path

    def one(self, code, *flags, header="", tf="2.14.0"):
        """The single run of a script on one release."""
        (run,) = self(
            "run", "--scenario", self.script(code, header=header), "--tf", tf, "--json", *flags
        ).runs
        return run


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def containers_of(process):
    listing = subprocess.run(
        ["docker", "ps", "-a", "--format", '{{.ID}} {{.Label "farm.owner"}}'], capture_output=True, text=True
    )
    return [line.split()[0] for line in listing.stdout.splitlines() if f":{process.pid}:" in line]


def processes_named(token):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if token.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found

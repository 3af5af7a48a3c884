"""Unpacks and installs a project, and then runs its command or its tests.

When a test crashes or hangs, this notes that, and starts pytest again for the remaining tests.
"""

from __future__ import annotations

import json
import os
import select
import signal
import subprocess
import sys
import tarfile
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(os.path.realpath(__file__))
WORK, USER_BASE = os.path.join(os.path.dirname(FOLDER), "work"), os.path.join(FOLDER, "user")
EVENTS = os.path.join(FOLDER, "events.tests")
LEAST_SECONDS_TO_IMPORT = 60
NO_TESTS = 5  # an exit code of pytest
# As the `pytest` command starts it: `python -m pytest` would also put the working folder on sys.path.
PYTEST = [sys.executable, os.path.join(os.path.dirname(sys.executable), "pytest")]


def unpack(name: str, target: str) -> None:
    path = os.path.join(FOLDER, name)
    if os.path.exists(path):
        with tarfile.open(path) as archive:
            archive.extraction_filter = lambda member, _: member  # links are as the project has them
            archive.extractall(target)
        os.remove(path)


def move_below_parents() -> None:
    """pytest also reads the folders above a project. The working folder becomes a link to the new place."""
    note = os.path.join(FOLDER, "place")
    if not os.path.exists(note):
        return
    above = os.path.join(os.path.dirname(WORK), "above")
    with open(note, "rb") as file:
        place = os.path.join(above, os.fsdecode(file.read()))
    unpack("parents.tar.gz", above)
    os.makedirs(os.path.dirname(place), exist_ok=True)
    os.rename(WORK, place)
    os.symlink(place, WORK)
    os.chdir(place)


def install() -> None:
    """The project goes into Python's user site, so that child processes find it too."""
    move_below_parents()
    work = os.path.realpath(WORK)
    for name in ("source.tar.gz", "ignored.tar.gz", "generated.tar.gz"):
        unpack(name, work)
    unpack("installed.tar.gz", USER_BASE)
    site, note = os.path.join(USER_BASE, "site"), os.path.join(FOLDER, "built_in")
    if not os.path.isdir(site):
        return
    library = os.path.join(USER_BASE, "lib", f"python3.{sys.version_info[1]}")
    os.makedirs(library)
    os.symlink(site, os.path.join(library, "site-packages"))
    with open(note, "rb") as file:
        built_in = file.read()
    # An editable install names the folder that it was built in.
    for entry in os.scandir(site) if built_in != os.fsencode(work) else ():
        if entry.name.endswith((".pth", ".py")):
            with open(entry.path, "rb") as file:
                content = file.read()
            with open(entry.path, "wb") as target:
                target.write(content.replace(built_in, os.fsencode(work)))


def tell(**facts: object) -> None:
    with open(EVENTS, "a") as file:
        file.write(json.dumps(facts) + "\n")


def select_tests(only: list[str] | None, done: list[str]) -> None:
    with open(os.path.join(FOLDER, "selection.json"), "w") as file:
        json.dump({"only": only, "done": done}, file)


def waited_for_a_core(pid: int) -> float:
    try:
        with open(f"/proc/{pid}/schedstat") as file:
            return int(file.read().split()[1]) / 1e9
    except (OSError, IndexError):
        return 0


class PytestRuns:
    """Starts pytest as often as it takes to give each test an outcome."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.arguments: list[str] = request["arguments"]
        self.done: dict[str, str] = {}  # the outcome of each test
        self.collected: list[str] | None = None
        self.current: dict[str, Any] | None = None  # the test that runs, or the file that is imported
        self.said = b""  # the end of stderr since that started
        self.pid, self.since, self.waited = 0, 0.0, 0.0  # pytest, and its clocks at the last event
        self.unread = b""
        self.events = os.open(EVENTS, os.O_RDONLY | os.O_CREAT)

    def read_events(self) -> None:
        for chunk in iter(lambda: os.read(self.events, 1 << 20), b""):
            self.unread += chunk
        *lines, self.unread = self.unread.split(b"\n")
        for event in map(json.loads, lines):
            self.current = event if "start" in event else None
            if "start" in event:
                self.said = b""
            elif "id" in event:
                self.done[event["id"]] = event["outcome"]
            elif "collected" in event:
                self.collected = event["collected"]
        if lines:
            self.since, self.waited = time.monotonic(), waited_for_a_core(self.pid)

    def follow(self, stderr: int, wait: float) -> bool:
        """Pass on pytest's stderr, and return whether there was any. The events say whose output it is."""
        is_ready = select.select([stderr], [], [], wait)[0]
        self.read_events()
        data = os.read(stderr, 1 << 16) if is_ready else b""
        sys.stderr.buffer.write(data)
        sys.stderr.buffer.flush()
        self.said = (self.said + data)[-(1 << 16) :]
        return bool(data)

    def allowed_seconds(self) -> float:
        timeout: float = self.request["timeout"]
        is_a_test = self.current and not self.current.get("is_group")
        return timeout if is_a_test else max(timeout, LEAST_SECONDS_TO_IMPORT)

    def run_pytest(self) -> int | None:
        """Returns its exit code, or None if it was ended at the time limit."""
        self.collected, self.current, self.said = None, None, b""
        select_tests(self.request["only"], list(self.done))
        stderr, writer = os.pipe()
        argv, env = [*PYTEST, *self.arguments], {**os.environ, "FARM_RUNS_PYTEST": "1"}
        child = subprocess.Popen(argv, env=env, stderr=writer, start_new_session=True)
        self.pid, self.since, self.waited, is_late = child.pid, time.monotonic(), 0.0, False
        while child.poll() is None and not is_late:
            self.follow(stderr, 0.02)
            # Time spent waiting for a core does not count, or a busy host would make a test "hang".
            given_back = min(waited_for_a_core(child.pid) - self.waited, 2 * self.allowed_seconds())
            is_late = time.monotonic() - self.since > self.allowed_seconds() + given_back
        try:  # noqa: SIM105
            os.killpg(child.pid, signal.SIGKILL)
        except OSError:
            pass
        code, late_one = child.wait(), self.current
        for _ in range(100):  # a process that outlived its test may never stop writing
            if not self.follow(stderr, 0):
                break
        os.close(stderr)
        os.close(writer)
        if is_late and self.current != late_one:  # it ended just in time, so the next one is not at fault
            self.current = None
            return 0
        return None if is_late else code

    def has_failures(self) -> bool:
        return not {"failed", "error"}.isdisjoint(self.done.values())

    def note_ending(self, code: int | None) -> None:
        """Give an outcome to the test, or else to pytest itself, that was running when pytest ended."""
        if self.current:
            name, is_group = self.current["start"], self.current.get("is_group", False)
        elif (
            code in (0, NO_TESTS)
            or (self.done and b"found no collectors" in self.said)
            or (code is not None and code > 0 and self.has_failures())
        ):
            return
        else:
            name, is_group = (".", True) if not self.collected else ("(pytest)", False)
        outcome = "failed" if self.current and not is_group else "error"
        seconds = round(time.monotonic() - self.since, 2)
        said = self.said.partition(b"(most recent call first)")[0][-4000:].decode("utf-8", "replace")
        tell(id=name, outcome=outcome, is_group=is_group, ended={"code": code, "said": said}, seconds=seconds)
        self.read_events()

    def drop_tests_of_broken_files(self) -> bool:
        """pytest runs no test if one that it is given cannot be collected. Returns whether others remain."""
        named = [each for each in self.arguments if "::" in each]
        broken = [each for each in named if os.path.normpath(each.partition("::")[0]) in self.done]
        self.arguments = [each for each in self.arguments if each not in broken]
        return 0 < len(broken) < len(named)

    def run(self) -> int:
        remaining = float("inf")
        while True:
            before, before_remaining = len(self.done), remaining
            code = self.run_pytest()
            was_importing = bool(self.current and self.current.get("is_group"))
            self.note_ending(code)
            if not self.collected and any("::" in each for each in self.arguments):
                goes_on = self.drop_tests_of_broken_files()
            elif was_importing:
                goes_on = len(self.done) > before
            else:  # their number must fall, since tests with random ids are new in every process
                remaining = sum(test not in self.done for test in self.collected or ())
                goes_on = 0 < remaining < before_remaining
            if not goes_on:
                return int(self.has_failures())


def main() -> int:
    with open(os.path.join(FOLDER, "project.json")) as file:
        request = json.load(file)
    install()
    os.environ["PYTHONUSERBASE"] = USER_BASE
    os.environ["PATH"] = os.path.join(USER_BASE, "prefix", "bin") + ":" + os.environ.get("PATH", "")
    if sys.argv[1:]:
        os.execv(sys.argv[1], sys.argv[1:])
    if request["command"] is not None:
        select_tests(None, [])
        os.execv("/bin/sh", ["sh", "-c", request["command"]])
    return PytestRuns(request).run()


if __name__ == "__main__":
    sys.exit(main())

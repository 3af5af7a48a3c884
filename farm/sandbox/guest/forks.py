"""A part of the supervisor: it keeps a parent that has made a script's imports, and runs forks of it.

Each line on stdin is the request of one run, and gets one record. Between runs, the scratch space is put
back as the imports left it. If a run leaves anything else behind, its record says that it was the last.
"""

from __future__ import annotations

import json
import os
import select
import stat
import sys

import supervisor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ORDERS, ANSWERS = 97, 98
FORK_SECONDS = 30
MOST_WRITTEN = 8 << 20  # bytes that the imports may leave in the scratch space
KERNEL_TABLES = ("sysvipc/shm", "sysvipc/sem", "sysvipc/msg", "net/tcp", "net/tcp6")


def paths_in(folder: str) -> list[str]:
    """All paths below the folder. Each folder comes before its contents."""
    return [os.path.join(top, name) for top, folders, files in os.walk(folder) for name in folders + files]


def empty(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry.path, 0o700)
            supervisor.remove(entry.path)
        else:
            os.unlink(entry.path)
    if os.listdir(folder):
        raise OSError("cannot empty " + folder)


class Forking(supervisor.Supervisor):
    def __init__(self, request: dict[str, Any]) -> None:
        super().__init__(request)
        self.parent = 0
        self.orders = self.answers = -1
        self.written: dict[str, bytes | None] = {}  # what the imports wrote. None stands for a folder
        self.told = ""
        self.untouched: object = None
        self.is_last = False

    def start_parent(self) -> None:
        supervisor.lay_out(self.request)
        given = {*paths_in(self.scratch), self.own_folder + "/told"}
        (theirs, self.orders), (self.answers, ours) = os.pipe(), os.pipe()
        for end, number in ((theirs, ORDERS), (ours, ANSWERS)):
            os.dup2(end, number)
            os.close(end)
        record = self.run(self.request["argv"], self.request["env"], self.limits["timeout"])
        facts = record["outcome"]
        os.close(ORDERS)
        os.close(ANSWERS)
        if facts["exit_code"] != 0 or facts["limit"] or self.is_last or "{'failure'" in record["told"]:
            raise OSError("the imports did not end cleanly: " + facts["stderr"].strip().rpartition("\n")[2])
        (self.parent,) = supervisor.descendants()
        kept = ("{'subject", "{'deprecation")
        self.told = "".join(line for line in record["told"].splitlines(True) if line.startswith(kept))
        for path in (path for path in paths_in(self.scratch) if path not in given):
            self.keep(path)
        self.untouched = self.state()

    def keep(self, path: str) -> None:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            self.written[path] = None
            return
        size = status.st_size + sum(len(content or b"") for content in self.written.values())
        if not stat.S_ISREG(status.st_mode) or size > MOST_WRITTEN:
            raise OSError("the imports wrote a special or large file: " + path)
        with open(path, "rb") as file:
            self.written[path] = file.read()

    def state(self) -> object:
        """All that a run can change and that the next would see, apart from the files that are removed."""
        status = supervisor.read(f"/proc/{self.parent}/stat").rpartition(")")[2].split()
        if not status or status[0] in "TtZ":
            return None
        folders = [each for each in (self.scratch, "/dev/shm", "/dev/mqueue") if os.path.isdir(each)]
        return (
            status[15:17],  # its priority
            os.sched_getaffinity(self.parent),
            supervisor.read(f"/proc/{self.parent}/limits"),
            [supervisor.read("/proc/" + table) for table in KERNEL_TABLES],
            [os.stat(folder).st_mode for folder in folders],
            [os.listdir(folder) for folder in folders if not os.path.samefile(folder, self.scratch)],
        )

    def spawn(self, argv: list[str], env: dict[str, str]) -> tuple[int, list[int]]:
        if not self.parent:
            return super().spawn(argv, env)
        pipes = [os.path.join(self.own_folder, name) for name in "12"]
        for pipe in pipes:
            os.mkfifo(pipe)
        sources = [os.open(pipe, os.O_RDONLY | os.O_NONBLOCK) for pipe in pipes]
        os.write(self.orders, b"f")
        answer = select.select([self.answers], [], [], FORK_SECONDS)[0] and os.read(self.answers, 20)
        if not answer:
            raise OSError("the parent did not fork")
        for pipe, source in zip(pipes, sources):
            os.unlink(pipe)
            os.set_blocking(source, True)
        return int(answer), sources

    def end_leftovers(self) -> None:
        running = {pid for pid, fields in supervisor.descendants().items() if fields[0] != "Z"}
        if len(running) != 1 or self.parent not in (0, *running):
            self.is_last = True
            supervisor.end_descendants()

    def fork_record(self) -> dict[str, Any]:
        for folder in filter(os.path.isdir, (self.scratch, self.request["trace"])):
            empty(folder)
        supervisor.lay_out(self.request)
        for path, content in self.written.items():
            if content is None:
                os.makedirs(path, exist_ok=True)
            else:
                with open(path, "wb") as file:
                    file.write(content)
        record = self.run([], {}, self.limits["timeout"])
        # The cgroup's counters stay as a limit left them.
        met_a_limit = record["outcome"]["limit"] not in (None, "timeout")
        is_last = self.is_last or met_a_limit or self.state() != self.untouched
        return {**record, "told": self.told + record["told"], "is_last": is_last}


def serve(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the last record, and sends the others."""
    if os.getpid() != 1:
        raise OSError("this sandbox has no processes of its own")
    forking = Forking(request)
    forking.start_parent()
    while True:
        record = forking.fork_record()
        if record["is_last"]:
            return record
        supervisor.send(record)
        line = sys.stdin.buffer.readline()
        if not line.endswith(b"\n"):
            raise SystemExit(0)
        forking.request = json.loads(line)
        forking.limits = forking.request["limits"]

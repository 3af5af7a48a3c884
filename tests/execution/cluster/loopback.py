"""A real Ray cluster in a network namespace that has only loopback.

The namespace is not optional. Even with the dashboard and usage statistics off, Ray's head asks the clouds'
metadata addresses who it is, and whoever reaches one of its ports can run code.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.driver import PROGRAM, Farm

ADDRESS = "127.0.0.1:6379"
REPOSITORY = Path(__file__).parents[3]
_ROOT = os.geteuid() == 0

# Keeps the namespace, and hands out sockets that listen inside it.
_HOLDER = """
import fcntl, socket, struct
parent = socket.socket(fileno=0)
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up
assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
parent.send(b"up")
while port := parent.recv(16):
    with socket.create_server(("127.0.0.1", int(port))) as server:
        socket.send_fds(parent, [b"."], [server.fileno()])
"""


class NoNamespace(Exception):
    pass


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.1)
    return value


def copy_layers(source, cache, *patterns):
    """Nothing can be downloaded in the namespace, so a real Python has to be there already."""
    (cache / "layers").mkdir(parents=True, exist_ok=True)
    layers = [layer for pattern in patterns for layer in source.glob(f"layers/{pattern}")]
    for layer in layers:  # the toys' smaller Python has the same name as the whole one
        shutil.rmtree(cache / "layers" / layer.name, ignore_errors=True)
    if subprocess.run(["cp", "-al", *layers, cache / "layers"], capture_output=True).returncode:
        subprocess.run(["cp", "-a", *layers, cache / "layers"], check=True)


def copy_farm(target):
    """A folder for PYTHONPATH. Nodes refuse a farm that differs, so an edit during a test must not show."""
    for name in ("farm", "images", "scenarios"):
        shutil.copytree(REPOSITORY / name, target / name)
    return target


@dataclass
class Node:
    name: str
    cache: Path
    process: subprocess.Popen

    @property
    def images(self):
        return {path.name for path in self.cache.glob("layers/image-*")}

    def running(self, word="scenario.py"):
        """The pids of its scripts, found by descent."""
        parents, found = {}, []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                parents[int(folder.name)] = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
                if word.encode() in (folder / "cmdline").read_bytes().split(b"\0")[1:3]:
                    found.append(int(folder.name))

        def mine(pid):
            return pid == self.process.pid or (pid in parents and mine(parents[pid]))

        return list(filter(mine, found))

    def stop(self, how=signal.SIGTERM):
        """With SIGTERM it tells the head. With SIGKILL it is gone as in a power cut."""
        if self.process.poll() is None:
            if how == signal.SIGTERM:
                self.process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Cluster:
    def __init__(self, folder, python_cache):
        self.folder, self._python_cache, self._stack = Path(folder), python_cache, ExitStack()

    def __enter__(self):
        with ExitStack() as self._stack:
            self._make_namespace()
            # Short, since Ray puts sockets in it.
            self._temp = self._stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            self.source = copy_farm(self.folder / "source")
            self.env = {
                "PYTHONPATH": str(self.source),
                "RAY_TMPDIR": self._temp,
                "RAY_AUTH_MODE": "token",
                "RAY_AUTH_TOKEN": secrets.token_hex(32),
                "RAY_USAGE_STATS_ENABLED": "0",
                "RAY_worker_niceness": "0",
            }
            quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
            flags = ("--head", "--port=6379", "--include-dashboard=false", "--disable-usage-stats")
            self.head = self.add("head", 0, *flags, f"--system-config={json.dumps(quick)}")
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _make_namespace(self):
        self._line, theirs = socket.socketpair()
        self._stack.callback(self._line.close)
        user = [] if _ROOT else ["--map-current-user", "--keep-caps"]
        with theirs:
            holder = subprocess.Popen(
                ["unshare", "--net", *user, sys.executable, "-c", _HOLDER], stdin=theirs
            )
        self._stack.callback(lambda: (holder.kill(), holder.wait()))
        if self._line.recv(2) != b"up":
            raise NoNamespace("Ray is tested in a network namespace, and this user cannot make one")
        user = [] if _ROOT else ["--user", "--preserve-credentials"]
        self.inside = ["nsenter", f"--target={holder.pid}", "--net", *user]

    def listen(self, port):
        self._line.send(str(port).encode())
        return self._stack.enter_context(socket.socket(fileno=socket.recv_fds(self._line, 1, 1)[1][0]))

    def serve(self, index):
        """Make a toy index answer inside too, at the same address."""
        server = ThreadingHTTPServer(("127.0.0.1", 0), index._server.RequestHandlerClass, False)
        server.socket.close()
        server.socket = self.listen(urlsplit(index.url).port)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._stack.callback(server.shutdown)

    def add(self, name, cpus, *flags, **env):
        """Start a node with a cache of its own."""
        folder = self.folder / name
        copy_layers(self._python_cache, folder / "cache", "python-*")
        own = {"FARM_CACHE": folder / "cache", "FARM_RUNTIME": "local", **env}
        argv = [
            *(
                *self.inside,
                "setpriv",
                "--pdeathsig",
                "TERM",
                Path(PROGRAM).with_name("ray"),
                "start",
            ),
            *("--block", "--node-ip-address=127.0.0.1", f"--num-cpus={cpus}", f"--memory={(cpus * 4) << 30}"),
            *(f"--object-store-memory={80 << 20}", "--min-worker-port=0", "--max-worker-port=0"),
            *("--dashboard-agent-listen-port=0", "--include-log-monitor=false"),
            *([] if "--head" in flags else [f"--address={ADDRESS}"]),
            *flags,
        ]
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                argv,
                cwd=folder,
                env=Farm(folder, PYTHONUNBUFFERED=1, **(self.env | own)).env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        node = Node(name, folder / "cache", process)
        self._stack.callback(node.stop, signal.SIGKILL)
        # Nodes that start together on one host can pick the same socket.
        wait_for(lambda: "--block" in (folder / "log").read_text() or process.poll() is not None, 120)
        assert process.poll() is None, (folder / "log").read_text()
        return node

    def driver(self, folder, **env):
        return _Inside(self.inside, folder, FARM_CLUSTER=ADDRESS, **(self.env | env))


class _Inside(Farm):
    def __init__(self, inside, folder, **env):
        super().__init__(folder, **env)
        self.inside = inside

    def start(self, *arguments, **env):
        pipe = subprocess.PIPE
        argv = [*self.inside, PROGRAM, *map(str, arguments)]
        return subprocess.Popen(
            argv, cwd=self.folder, env=self.env | env, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )

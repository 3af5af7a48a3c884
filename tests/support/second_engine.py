"""A real Docker engine of the tests' own, which can be restarted and given a stand-in NVIDIA hook."""

import os
import select
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import uuid
from contextlib import suppress
from pathlib import Path

from tests.support.driver import wait_for
from tests.support.nvidia import build_driver, docker_hook

DOCKERD = shutil.which("dockerd", path=f"{os.environ['PATH']}:/usr/sbin") if os.geteuid() == 0 else None


class _Relay(socketserver.ThreadingTCPServer):
    """The engine's socket on a loopback port, which is a remote engine as far as farm can tell."""

    daemon_threads = True


class _Forward(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.socket(socket.AF_UNIX) as engine, suppress(OSError):
            engine.connect(self.server.target)
            other = {engine: self.request, self.request: engine}
            while True:
                for source in select.select(list(other), [], [])[0]:
                    if not (data := source.recv(1 << 20)):
                        return
                    other[source].sendall(data)


class SecondEngine:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="farm-engine-"))  # short, as a socket's path must be
        self.host = f"unix://{self.folder}/sock"
        self.hook_log = self.folder / "hook.log"
        # The folder's name can end in "_" or hold "__", and containerd refuses such a name.
        self._namespace = f"farm-{uuid.uuid4().hex}"
        self._relay = _Relay(("127.0.0.1", 0), _Forward)
        self._relay.target = f"{self.folder}/sock"
        self.tcp_host = f"tcp://127.0.0.1:{self._relay.server_address[1]}"
        threading.Thread(target=self._relay.serve_forever, daemon=True).start()
        (self.folder / "daemon.json").write_text("{}")
        self._process = None

    def start(self, *, hook, driver=None):
        """The engine looks for the hook only when it starts. The hook gives containers this driver."""
        script = self.folder / "nvidia-container-runtime-hook"
        script.unlink(missing_ok=True)
        if hook:
            script.write_text(docker_hook(driver or build_driver(self.folder), self.hook_log))
            script.chmod(0o755)
        paths = {"data-root": "data", "exec-root": "exec", "pidfile": "pid", "config-file": "daemon.json"}
        flags = [f"--{flag}={self.folder / name}" for flag, name in paths.items()]
        flags += ["--iptables=false", "--ip-forward=false", "--ip-masq=false", "--bridge=none"]
        flags += ["-H", self.host, f"--containerd-namespace={self._namespace}"]
        with (self.folder / "log").open("a") as log:
            env = {**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}:/usr/sbin"}
            # In the host's network namespace, --bridge=none would delete the first engine's docker0.
            argv = ["unshare", "--net", DOCKERD, *flags]
            self._process = subprocess.Popen(argv, env=env, stdout=log, stderr=log)
        wait_for(lambda: self.docker("info").returncode == 0 or self._process.poll() is not None)
        assert self._process.poll() is None, (self.folder / "log").read_text()

    def docker(self, *arguments, **options):
        return subprocess.run(["docker", "-H", self.host, *arguments], capture_output=True, **options)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait(60)

    def remove(self):
        self._relay.shutdown()
        self._relay.server_close()
        self.stop()
        mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
        for mount in sorted((m for m in mounts if m.startswith(f"{self.folder}/")), reverse=True):
            subprocess.run(["umount", mount], check=True)
        shutil.rmtree(self.folder)

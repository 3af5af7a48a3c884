"""Users who are not root, for tests that run as root. The host's own list of users does not change."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import farm as program
from tests.support.driver import Farm

ENGINE_SOCKET = "/var/run/docker.sock"


class User:
    """It exists only in the mount namespace of its own commands. Its umask is 077."""

    def __init__(self, uid, cache):
        self.uid = uid
        self.home = Path(tempfile.mkdtemp(prefix="farm-user-"))
        self._system = Path(tempfile.mkdtemp(prefix="farm-system-"))
        (self.home / "run").mkdir(mode=0o700)
        (self.home / "cache" / "layers").mkdir(parents=True)
        subprocess.run(["cp", "-a", *cache.glob("layers/python-*"), self.home / "cache/layers"], check=True)
        subprocess.run(["cp", "-a", cache / "catalog", self.home / "cache"], check=True)
        subprocess.run(["chown", "-hR", f"{uid}:{uid}", self.home], check=True)
        ids = f"u{uid}:{uid * 100_000 % 2**31}:65536\n"
        lines = {"passwd": f"u{uid}:x:{uid}:{uid}::{self.home}:/bin/sh\n", "group": f"u{uid}:x:{uid}:\n"}
        steps = []
        for name, line in {**lines, "subuid": ids, "subgid": ids}.items():
            (self._system / name).write_text(Path("/etc", name).read_text() + line)
            (self._system / name).chmod(0o644)
            steps.append(["mount", "--bind", self._system / name, f"/etc/{name}"])
        script = "\n".join(shlex.join(map(str, step)) for step in [*steps, *self._showing_the_program()])
        groups = (
            f"--groups={os.stat(ENGINE_SOCKET).st_gid}" if os.path.exists(ENGINE_SOCKET) else "--clear-groups"
        )
        self.prefix = ["unshare", "--mount", "sh", "-ec", f'{script}\numask 077\nexec "$@"', "sh"]
        self.prefix += ["setpriv", f"--reuid={uid}", f"--regid={uid}", groups]

    def _showing_the_program(self):
        """Python or farm may lie below a private folder. The user sees them there, and nothing else of it."""
        needed = {
            Path(path).resolve() for path in (sys.base_prefix, sys.prefix, Path(program.__file__).parents[1])
        }
        private = {up for path in needed for up in path.parents if not up.stat().st_mode & 0o001}
        hidden = sorted(path for path in needed if private.intersection(path.parents))
        held = [self._system / f"held{number}" for number in range(len(hidden))]
        for path, place in zip(hidden, held, strict=True):
            place.mkdir()
            yield ["mount", "--bind", path, place]
        for folder in sorted(folder for folder in private if private.isdisjoint(folder.parents)):
            yield ["mount", "-t", "tmpfs", "-o", "mode=755", "none", folder]
        for path, place in zip(hidden, held, strict=True):
            yield ["mkdir", "-p", path]
            yield ["mount", "--bind", place, path]

    def farm(self, like):
        """The program as this user runs it, with the index and the settings of another `Farm`."""
        farm = Farm(tempfile.mkdtemp(dir=self.home))
        os.chown(farm.folder, self.uid, self.uid)
        own = {"HOME": self.home, "FARM_CACHE": self.home / "cache", "XDG_RUNTIME_DIR": self.home / "run"}
        own |= {"XDG_DATA_HOME": self.home / "data", "USER": f"u{self.uid}"}
        farm.env, farm.prefix = like.env | {name: str(value) for name, value in own.items()}, self.prefix
        return farm

    def remove(self):
        for pause in self.home.glob("run/libpod/tmp/pause.pid"):  # the process that this user's Podman keeps
            os.kill(int(pause.read_text()), 9)
        shutil.rmtree(self.home)
        shutil.rmtree(self._system)

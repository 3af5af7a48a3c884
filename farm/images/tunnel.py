"""Reaches an engine named by an ssh:// address through the user's own ssh, with its keys and settings."""

import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path
from urllib.parse import urlsplit

from farm.model.errors import HostError
from farm.model.text import last_line

_SOCKET = "/var/run/docker.sock"


class Tunnel:
    """A local socket that leads to the engine's. It is closed with this object, or when farm ends."""

    def __init__(self, address: str) -> None:
        if not (ssh := shutil.which("ssh")):
            raise HostError(f"the engine at {address} needs the ssh command", "install OpenSSH's client")
        parts = urlsplit(address)
        folder = Path(tempfile.mkdtemp(prefix="farm-ssh-"))
        self.address = f"unix://{folder}/sock"
        flags = ["-T", "-o", "ExitOnForwardFailure=yes", "-o", "ControlPath=none", "-o", "ConnectTimeout=30"]
        flags += ["-L", f"{folder}/sock:{parts.path.rstrip('/') or _SOCKET}"]
        # `cat` ends when its input does, so ssh never outlives farm.
        command = [ssh, *flags, "--", f"ssh://{parts.netloc}", "echo ready; cat"]
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        self.close = weakref.finalize(self, _close, process, folder)
        assert process.stdout
        if b"ready\n" not in process.stdout:  # a login script may print lines before it
            cause = last_line((folder / "log").read_text(errors="replace"))
            self.close()
            raise HostError(
                f"ssh cannot reach {address} ({cause})", f"check that `ssh ssh://{parts.netloc}` works"
            )


def _close(process: subprocess.Popen[bytes], folder: Path) -> None:
    process.kill()
    process.communicate()
    shutil.rmtree(folder)

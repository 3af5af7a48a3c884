"""Copies a scenario's files as a run does, and starts a shell. Its argument is a folder that farm filled."""

from __future__ import annotations

import json
import os
import shutil
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main() -> None:
    with open(os.path.join(sys.argv[1], "request.json")) as file:
        request = json.load(file)
    env = request["env"]
    if os.getuid() == 0 and env["HOME"] == "/tmp/work":  # in a sandbox that root made
        os.setgroups([])
        os.setgid(65534)
        os.setuid(65534)
    given, scratch = os.path.join(sys.argv[1], "files"), os.path.dirname(env["HOME"])
    for name in os.listdir(given):
        shutil.copytree(os.path.join(given, name), os.path.join(scratch, name))
    if request["mounts"]:
        scope: dict[str, Any] = {}
        exec(request["mounts"]["source"], scope)
        scope[request["mounts"]["function"]](env["HOME"], **request["mounts"]["keywords"])
    os.chdir(env["HOME"])
    shell = ["/bin/bash", "--norc"] if os.path.exists("/bin/bash") else ["/bin/sh"]
    if request["starter"]:  # it installs the project first
        shell = [sys.executable, "-I", "-S", os.path.join(scratch, ".farm", request["starter"]), *shell]
    os.execve(shell[0], shell, env)


if __name__ == "__main__":
    main()

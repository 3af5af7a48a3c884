"""Copies a scenario's files as a run does, and starts a shell. Its argument is a folder that farm filled."""

import json
import os
import shutil
import sys


def main() -> None:
    with open(os.path.join(sys.argv[1], "env.json")) as file:
        env = json.load(file)
    if os.getuid() == 0 and env["HOME"] == "/tmp/work":  # in a sandbox that root made
        os.setgroups([])
        os.setgid(65534)
        os.setuid(65534)
    shutil.copytree(os.path.join(sys.argv[1], "files"), env["HOME"])
    os.chdir(env["HOME"])
    shell = ["/bin/bash", "--norc"] if os.path.exists("/bin/bash") else ["/bin/sh"]
    os.execve(shell[0], shell, env)


if __name__ == "__main__":
    main()

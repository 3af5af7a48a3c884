"""Reads a clone. No command here writes to its work tree, its index or its branches."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from farm.model.errors import HostError, InputError
from farm.model.explanation import Commit

_KEPT_VARIABLES = ("GIT_CONFIG", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL")


class Clone:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        if not shutil.which("git"):
            raise HostError("--repo needs the git program", "install git")
        if not self.path.is_dir():
            raise InputError(f"--repo {path} is not a folder", "give the folder of a git clone")
        if (done := self._run("rev-parse", "--absolute-git-dir", "--show-prefix")).returncode:
            raise InputError(f"--repo {path} is not a git clone ({_complaint(done)})")
        # The folder that was given may be one package of a larger repository.
        self._git_folder, self.subfolder = [*os.fsdecode(done.stdout).split("\n"), ""][:2]
        self.path = Path(self._git_folder)

    def commit(self, name: str) -> str | None:
        """The full hash of a tag, a branch or any other name of a commit."""
        done = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        return None if done.returncode else done.stdout.decode().strip()

    def release(self, package: str, version: str) -> str | None:
        """The commit of a release, by the usual ways to name its tag."""
        starts = ("v", "", f"{package}-v", f"{package}-", f"{package}/", "release-", "release/", "rel-")
        return next(filter(None, (self.commit(f"refs/tags/{start}{version}") for start in starts)), None)

    def log(self, *arguments: str, paths: Sequence[str] = ()) -> list[Commit]:
        """The commits that `git rev-list` gives for these arguments, oldest first."""
        options = ("--reverse", "--topo-order", "--no-commit-header", "--format=%H %s")
        lines = self._text("rev-list", *options, *arguments, "--", *paths).split("\n")
        return [Commit(line.partition(" ")[0], line.partition(" ")[2]) for line in lines if line]

    def parents(self, sha: str) -> list[str]:
        return self._text("rev-parse", f"{sha}^@").split()

    def merge_base(self, one: str, other: str) -> str | None:
        """The newest commit that both have in their history, if there is one."""
        return self._run("merge-base", one, other).stdout.decode().strip() or None

    def descent(self, ancestor: str, last: str) -> list[Commit]:
        """The commits from one to the other, each a parent of the next. First parents are preferred."""
        between = ("--ancestry-path", f"{ancestor}..{last}")
        commits = {each.sha: each for each in (*self.log("-1", ancestor), *self.log(*between))}
        rows = map(str.split, self._text("rev-list", "--parents", *between).splitlines())
        parents = {sha: rest for sha, *rest in rows}
        line = [last]
        while line[-1] != ancestor:
            line.append(next(parent for parent in parents[line[-1]] if parent in commits))
        return [commits[sha] for sha in reversed(line)]

    def time_of(self, sha: str) -> str:
        """The time of a commit in ISO form, with the committer's time zone."""
        return self._text("rev-list", "-1", "--no-commit-header", "--format=%cI", sha).strip()

    def last_tag(self, sha: str) -> str:
        """The name of the nearest tag before a commit, or "" if there is none."""
        return self._run("describe", "--tags", "--abbrev=0", sha).stdout.decode(errors="replace").strip()

    def files(self, sha: str) -> list[str]:
        return self._text("ls-tree", "-r", "-z", "--name-only", sha).split("\0")[:-1]

    def read(self, sha: str, path: str) -> bytes:
        """The content of a file, which is empty if the commit has no such file."""
        return self._run("cat-file", "blob", f"{sha}:{path}").stdout

    def archive(self, sha: str, target: Path) -> None:
        self._text("archive", "--format=tar.gz", "-1", f"--output={target}", sha)

    def _text(self, *arguments: str) -> str:
        if (done := self._run(*arguments)).returncode:
            cause = f"git {arguments[0]} failed ({_complaint(done)})"
            raise HostError(cause, "check the clone with `git fsck`")
        return done.stdout.decode(errors="replace")

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        return git(self.path, *arguments)


def git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    # Inside a git hook, variables such as GIT_DIR point to another repository.
    env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT_VARIABLES)}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    if "check-ignore" not in arguments:  # that command refuses this variable
        env["GIT_LITERAL_PATHSPECS"] = "1"
    # A clone's own settings can name a program as its file monitor.
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=false", *arguments]
    return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=env)


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")

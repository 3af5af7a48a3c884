"""An existing environment as a cell: what it holds, and what it needs of the host to run."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from farm.model.cell import Cell, File, Lock
from farm.model.errors import InputError
from farm.model.installation import Installation
from farm.subjects.subject import Subject
from farm.system.control import Control

# What decides which libraries load and how they behave. The rest of the user's environment stays out.
_KEPT = re.compile(
    r"PATH|PYTHONPATH|LD_LIBRARY_PATH|LD_PRELOAD|CUDA_(HOME|PATH|DIR)|XLA_FLAGS|TF_(?!VAR_|TOKEN_|CPP_MIN)\w+"
)


@dataclass(frozen=True)
class Existing:
    lock: Lock
    environment: Installation


def inspect_environment(python: str, subject: Subject, control: Control) -> Existing:
    """`python` is an interpreter, by path or name, or an environment's folder."""
    path = shutil.which(f"{python}/bin/python" if Path(python).is_dir() else python)
    if not path:
        raise InputError(f"--here: {python} is not a Python", "give an interpreter, such as .venv/bin/python")
    inventory = Path(__file__).with_name("inventory.py").read_text()
    with control.progress.doing(f"reading the packages of {python}"):
        done = control.command([os.path.abspath(path), "-c", inventory], cwd=Path("/"), timeout=60)
    try:
        version, executable, found, origins, paths = json.loads(done.stdout.splitlines()[-1])
    except (ValueError, IndexError):
        raise InputError(f"--here: {python} did not run as a Python", "give one of 3.7 or later") from None
    if tuple(map(int, version.split(".")[:2])) < (3, 7):
        raise InputError(f"--here: {python} is Python {version}", "give one of 3.7 or later")
    packages = {canonicalize_name(name): number for name, number in found.items()}
    own = next((name for name in subject.aliases if name in packages), None)
    files = [
        File(name, v, "subject" if name == own else "dependency", "installed") for name, v in packages.items()
    ]
    release = packages[canonicalize_name(own)] if own else "none"
    cell = Cell(release, subject.name, python=".".join(version.split(".")[:2]), here=executable)
    env = {name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)}
    if user_site := next((path for path in paths if "/.local/lib/" in path), None):
        env["PYTHONUSERBASE"] = user_site.rpartition("/lib/")[0]  # the sandbox has another HOME
    environment = Installation(
        env=env,
        python=executable,
        visible=_visible([*paths, *_library_folders(env, control)]),
        origins={path: (canonicalize_name(name), number) for path, (name, number) in origins.items()},
        notes=() if own else (f"{subject.name} is not installed in this environment",),
    )
    return Existing(Lock(cell, (File("python", version, "python", "installed"), *files)), environment)


def _library_folders(env: dict[str, str], control: Control) -> list[str]:
    named = ("LD_LIBRARY_PATH", "LD_PRELOAD", "CUDA_HOME", "CUDA_PATH", "CUDA_DIR")
    folders = [folder for name in named for folder in env.get(name, "").split(":")]
    if ldconfig := shutil.which("ldconfig", path="/sbin:/usr/sbin"):
        folders += re.findall(r"=> (/.*)/", control.command([ldconfig, "-p"]).stdout)
    return folders


def _visible(paths: list[str]) -> tuple[str, ...]:
    """The topmost of these paths and their link targets, but not the home folder or the system's."""
    closed = {Path.home(), *Path.home().parents, Path("/tmp")}
    known = {Path(form) for path in paths if path.startswith("/") for form in (path, os.path.realpath(path))}
    known = {path for path in known if path not in closed and path.exists()}
    covered = known | {Path(top) for top in ("/usr", "/lib", "/lib64", "/bin")}
    return tuple(sorted(str(path) for path in known if covered.isdisjoint(path.parents)))

"""Loaded by the script's interpreter, and by each Python that it starts, to tell what only they can see.

This file watches for the import of the package under test. `_farm_hooks` watches for failures.
Neither imports anything that Python has not loaded anyway, so the script starts as it would without farm.
"""

from __future__ import annotations

import atexit
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    from farm.sandbox.guest import _farm_failures as failures
    from farm.sandbox.guest import _farm_hooks as hooks
else:
    import _farm_failures as failures
    import _farm_hooks as hooks

tell = failures.tell


def subject_function(name: str) -> Callable[..., Any] | None:
    """A function that the subject supplies as source, if it does."""
    path = os.path.join(failures.FOLDER, name + ".src")
    if not os.path.exists(path):
        return None
    scope: dict[str, Any] = {}
    with open(path) as file:
        exec(compile(file.read(), path, "exec"), scope)
    return scope.get(name)


_synchronize = subject_function("synchronize")


def synchronize() -> None:
    """Wait for the GPU, if there is one."""
    if _synchronize:
        _synchronize()


def installed_modules(distribution: str) -> set[str]:
    """The top-level modules of a distribution, such as `sklearn` for scikit-learn."""
    wanted = distribution.replace("-", "_")
    for folder in filter(os.path.isdir, sys.path):
        for entry in os.listdir(folder):
            name = entry.partition("-")[0].lower().replace(".", "_")
            record = os.path.join(folder, entry, "RECORD")
            if name == wanted and os.path.isfile(record):
                with open(record, errors="replace") as lines:
                    paths = [line.partition(",")[0] for line in lines]
                code = [path for path in paths if path.endswith((".py", ".so"))]
                # An editable install lists only the helper that finds its modules.
                tops = {path.partition("/")[0].partition(".")[0] for path in code}
                return {top for top in tops if top and not top.startswith("__editable__")}
    return set()


def subject_modules() -> set[str]:
    """The file names the distribution, and then its module if farm knows that."""
    with open(os.path.join(failures.FOLDER, "subject")) as file:
        distribution, *known = file.read().split()
    modules = set(known) or installed_modules(distribution)
    if modules and failures.in_main_process():
        tell(subject_watched=True)
    return modules or {distribution.replace("-", "_")}


def on_subject_imported(module: ModuleType, name: str, seconds: float | None) -> None:
    attributes = getattr(module, "__dict__", {})  # not getattr, which can run code in a lazy module
    version = attributes.get("__version__")
    local = str(attributes.get("__file__")).startswith(failures.WORK + "/")
    tell(subject={"module": name, "version": version if type(version) is str else None, "local": local})
    if not failures.in_main_process():
        return
    if seconds is not None:
        tell(metrics={"import": round(seconds, 4)})
    start = subject_function("watch")
    try:
        idle = start and start(module)
    except (AttributeError, KeyError):  # a release that the watcher does not know
        return
    if idle:
        atexit.register(lambda: failures.in_main_process() and tell(idle=idle()))


class ImportWatcher:
    """Acts right after certain modules are imported, and leaves the importing to the other finders."""

    def __init__(self) -> None:
        self.subject = subject_modules()
        for name in self.subject & set(sys.modules):
            self.subject = set()
            tell(subject_sought=True)
            on_subject_imported(sys.modules[name], name, None)
        for name in set(hooks.HOOKS) & set(sys.modules):
            hooks.HOOKS[name](sys.modules[name])

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name in ("setuptools", "pkg_resources", "distutils"):
            tell(setuptools_sought=True)
        if name in self.subject:
            tell(subject_sought=True)
        elif name not in hooks.HOOKS:
            return None
        others: list[Any] = [
            each for each in sys.meta_path if each is not self and hasattr(each, "find_spec")
        ]
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec is None or not hasattr(spec.loader, "path"):
            return spec
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            del spec.loader.exec_module
            is_subject = name in self.subject
            if is_subject:
                self.subject = set()
            started = time.perf_counter()
            execute(module)
            if is_subject:
                on_subject_imported(sys.modules[name], name, time.perf_counter() - started)
            if name in hooks.HOOKS and not str(spec.origin).startswith(failures.WORK + "/"):
                hooks.HOOKS[name](sys.modules.get(name, module))  # a module may put another in its place

        spec.loader.exec_module = execute_and_act
        return spec


hooks.start()
for _optional in ("_farm_gpu", "_farm_seed", "_farm_marks", "_farm_overlay", "_farm_trace", "_farm_authors"):
    if os.path.exists(os.path.join(failures.FOLDER, _optional + ".py")):
        __import__(_optional).start()
sys.meta_path.insert(0, ImportWatcher())

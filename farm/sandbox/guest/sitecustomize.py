"""Loaded by the script's interpreter, and by each Python that it starts, to tell what only they can see.

It starts the hooks that the run's settings name, and watches for the import of the package under test.
"""

from __future__ import annotations

import atexit
import os
import sys
import time

from _farm_base import AFTER_IMPORT, LAST_CHECKS, SETTINGS, WORK, in_main_process, run_source, tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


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
    distribution = SETTINGS["subject"]
    modules = set(SETTINGS["known_modules"]) or installed_modules(distribution)
    if modules and in_main_process():
        tell(subject_watched=True)
    return modules or {distribution.replace("-", "_")}


def on_subject_imported(module: ModuleType, name: str, seconds: float | None) -> None:
    attributes = getattr(module, "__dict__", {})  # not getattr, which can run code in a lazy module
    version = attributes.get("__version__")
    local = str(attributes.get("__file__")).startswith(WORK + "/")
    tell(subject={"module": name, "version": version if type(version) is str else None, "local": local})
    if not in_main_process():
        return
    if seconds is not None:
        tell(metrics={"import": round(seconds, 4)})
    start = run_source("watch.src").get("watch")
    try:
        idle = start and start(module)
    except (AttributeError, KeyError):  # a release that the watcher does not know
        return
    if idle:
        LAST_CHECKS.append(idle)
        atexit.register(lambda: tell(idle=idle()) if in_main_process() else None)


class ImportWatcher:
    """Acts right after certain modules are imported, and leaves the importing to the other finders."""

    def __init__(self) -> None:
        self.subject = subject_modules()
        self.dependencies = {name: installed_modules(name) for name in SETTINGS.get("dependencies", ())}
        for name, modules in self.dependencies.items():
            if modules and modules.isdisjoint(sys.modules) and in_main_process():
                tell(dependency_watched=name)
        for name in self.subject & set(sys.modules):
            self.subject = set()
            tell(subject_sought=True)
            on_subject_imported(sys.modules[name], name, None)
        for name in set(AFTER_IMPORT) & set(sys.modules):
            for action in AFTER_IMPORT[name]:
                action(sys.modules[name])

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name in ("setuptools", "pkg_resources", "distutils"):
            tell(setuptools_sought=True)
        for dependency in self.dependencies:
            if name in self.dependencies[dependency]:
                tell(dependency_sought=dependency)
        if name in self.subject:
            tell(subject_sought=True)
        elif name not in AFTER_IMPORT:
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
            if not str(spec.origin).startswith(WORK + "/"):
                for action in AFTER_IMPORT.get(name, ()):
                    action(sys.modules.get(name, module))  # a module may put another in its place

        spec.loader.exec_module = execute_and_act
        return spec


for _name in SETTINGS["hooks"]:
    __import__(_name).start()
sys.meta_path.insert(0, ImportWatcher())

"""farm bounds: the releases of each dependency on which a project's suite passes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast, get_args

from farm.bisect.interrupted import INTERRUPTED
from farm.bisect.reproduce import farm_command
from farm.bounds.question import BoundsQuestion
from farm.catalog.dependency_locks import only_on
from farm.config.options import NOT_FOR_BOUNDS, flag_words
from farm.config.settings import Settings
from farm.execution.runner import Runner, open_runner
from farm.model.bounds import Bounds
from farm.model.cell import BUILT_IN_AXES, Cell
from farm.model.errors import InputError
from farm.model.requirements import allows_python, name_of
from farm.model.scenario import Scenario
from farm.model.versions import NEWEST
from farm.preparation.project_folder import mark_of_a_project
from farm.preparation.selection import one_version
from farm.search.axis import Survey
from farm.store.database import Store
from farm.system.control import Control


def flags_of_bounds(flags: Mapping[str, Any], folders: Sequence[object]) -> dict[str, Any]:
    """The flags for a session, which then is about all the dependencies of the project."""
    folders = [*folders, *filter(None, [flags["project"]])]
    if len(folders) > 1:
        raise InputError("give one project's folder", "put arguments for pytest after --")
    if not folders and not mark_of_a_project(Path.cwd()):
        raise InputError(
            "this folder does not look like a project", "name its folder, as in `farm bounds DIR`"
        )
    for name in filter(flags.get, NOT_FOR_BOUNDS):
        raise InputError(f"farm bounds has no option {name!r}")
    own = {
        "project": next(iter(folders), "."),
        "scenarios": None,
        "versions": NEWEST,
        "surveyed": flags["survey"],
    }
    return {name: value for name, value in flags.items() if name != "survey"} | own


def run_bounds(
    scenario: Scenario, settings: Settings, store: Store, control: Control, *, surveyed: str | None
) -> Bounds:
    assert scenario.project
    if surveyed not in (None, *get_args(Survey)):
        raise InputError(f"--survey {surveyed} is not known", "choose from all, minors")
    if not scenario.project.own:
        raise InputError(
            f"the project in {scenario.path} has no dependencies of its own",
            "farm reads them from pyproject.toml, setup.py, setup.cfg or requirements.txt. "
            "If you give --requirements, give it requirements.txt too",
        )
    settings = replace(
        settings, select={a: each for a, each in settings.select.items() if a != settings.package}
    )
    command = farm_command(settings, scenario, flag_words({"survey": surveyed}), "bounds")

    def stored(found: Bounds) -> Bounds:
        found = replace(found, command=command)
        store.adopt(scenario)
        store.add_bounds(scenario, found)
        return found

    with open_runner(scenario, settings, store, control) as runner:
        question = BoundsQuestion(*_as_selected(runner), cast(Survey | None, surveyed))
        try:
            return stored(question.answer())
        except KeyboardInterrupt:
            control.stop()
            control.progress.interrupted(stored(question.so_far(INTERRUPTED)))
            raise


def _as_selected(runner: Runner) -> tuple[Runner, Cell]:
    """--python limits the Pythons that farm may choose, and --with holds another package at one release."""
    environments, scenario = runner.environments, runner.scenario
    assert scenario.project
    base = Cell("mixed", environments.settings.package, mixed=True)
    for axis, terms in environments.selection.items():
        if axis == "python":
            pythons = environments.catalog.select(axis, terms)
            if not any(allows_python(scenario.requires_python, each) for each in pythons):
                raise InputError(f"the project asks for Python {scenario.requires_python}", "change --python")
            runner = runner.of(only_on(pythons, scenario))
        elif axis in BUILT_IN_AXES or axis in map(name_of, scenario.project.own):
            raise InputError(f"farm bounds chooses {axis} itself", "do not select it")
        else:
            base = base.at(axis, one_version(environments.catalog, axis, "--with", ",".join(terms)))
    return runner, base

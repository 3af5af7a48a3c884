"""Makes the chosen scenarios ready to run: their project, data, downloads and stored name."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from farm.config.settings import Settings, data_folder
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.preparation.arguments import with_arguments
from farm.preparation.data import check_names, open_data
from farm.preparation.downloads import with_downloads
from farm.preparation.projects import built_project
from farm.preparation.variables import with_variables
from farm.store.database import Store
from farm.store.names import name_for
from farm.system.control import Progress


@contextmanager
def prepared(
    scenarios: Sequence[Scenario], settings: Settings, store: Store, progress: Progress
) -> Iterator[list[Scenario]]:
    if settings.cluster and (settings.data or settings.allow_downloads):
        cause = "--data and --allow-downloads use this host's files, so they cannot go with --cluster"
        raise InputError(cause)
    if settings.keep and settings.keep.exists() and not settings.keep.is_dir():
        raise InputError(f"--keep {settings.keep} is a file", "name a folder")
    with ExitStack() as stack:
        data = tuple(open_data(path, settings, progress, stack) for path in dict.fromkeys(settings.data))
        ready = []
        for scenario in scenarios:
            scenario = replace(scenario, data=data, keeps_files=settings.keep is not None)
            scenario = with_arguments(scenario, settings, progress)
            scenario = with_variables(scenario, settings, store)
            check_names(scenario)
            if scenario.project:
                scenario = built_project(scenario, settings, progress)
            scenario = scenario.adding(settings.added)
            if settings.allow_downloads:
                scenario = with_downloads(scenario, settings, store, progress, stack)
            ready.append(scenario)
        yield ready


@contextmanager
def open_store_for(
    scenarios: Sequence[Scenario], settings: Settings, progress: Progress, metric: str | None = None
) -> Iterator[tuple[Store, list[Scenario]]]:
    """Open the store, and give each scenario its name there. `metric` is the one that a flag asks for."""
    shipped = data_folder("scenarios")
    named: dict[str, Scenario] = {}
    with Store(settings.results) as store, prepared(scenarios, settings, store, progress) as ready:
        for scenario in ready:
            file = Path(scenario.path) if scenario.path else shipped / f"{scenario.name}.py"
            is_inline = not scenario.path and not file.exists()
            if not is_inline and (name := name_for(store, scenario, file, shipped)) != scenario.name:
                progress.say(f"The results of {scenario.path or scenario.name} are stored as {name}.")
                scenario = replace(scenario, name=name, path=scenario.path or str(file))
            scenario = replace(scenario, name=scenario.name + scenario.suffix)
            named.setdefault(scenario.name, replace(scenario, asked_metric=metric))
            if (apart := store.name_of(scenario)) != scenario.name:
                progress.say(
                    f"{scenario.name} has results for another symptom, "
                    f"so those of this --match are stored as {apart}."
                )
        yield store, list(named.values())

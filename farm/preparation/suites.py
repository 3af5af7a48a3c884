"""From the path that `farm bench` is given to a scenario: which benchmarks, and which folder comes along."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import json5
from packaging.utils import canonicalize_name

from farm.config.settings import Settings, data_folder
from farm.model.benchmarks import (
    ASV_DEFINITION,
    PYTEST_DEFINITION,
    PYTEST_PLUGIN,
    BenchSuite,
    benchmark_functions,
)
from farm.model.errors import InputError
from farm.model.requirements import with_defaults
from farm.model.scenario import Scenario
from farm.model.source import Source
from farm.model.text import decode
from farm.preparation.projects import describe_project
from farm.sandbox.benchmarks import SIZES_AN_OBJECT
from farm.scenario.files import MAX_SCRIPT, find_scenario, with_pytest_benchmark
from farm.scenario.header import parse_scenario
from farm.scenario.project_needs import project_settings
from farm.subjects.packages import DISTRIBUTIONS
from farm.system.project_files import MOST_FILES, is_made_by_a_tool, reading_errors

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_CONFIGURATIONS = ("asv.conf.json", "asv.conf.jsonc")
_CALLS = re.compile(r"\bdef test|\bbenchmark(?:\.pedantic)?\(|\bpytest\b")
_MOST_LEVELS = 4  # how far above the benchmarks their project may be


def suite_at(typed: str, settings: Settings) -> tuple[Scenario, Settings]:
    """The scenario, and the settings with the folder that is its project, if it needs one."""
    path = Path(typed).expanduser()
    if not path.exists() and typed.isidentifier() and (data_folder("scenarios") / typed).is_dir():
        path, settings = data_folder("scenarios") / typed, replace(settings, project=None)
    script = None if path.is_dir() else find_scenario(typed, settings.package)
    if script and (not script.path or path.suffix.lower() == ".ipynb"):
        return _alone(script), replace(settings, project=None)
    path = Path(script.path or typed if script else path).resolve()
    with reading_errors():
        path = _configured_folder(path)
        texts = dict(_texts(path))
        suite, top = _find(path, texts, _own_modules(settings))
        everything = texts if top == path else dict(_texts(top))
        path = path if path.is_relative_to(top) else top
        imports = {name.partition(".")[0] for text in everything.values() for name in _imports(text)}
        project = settings.project.resolve() if settings.project else _project_around(top, imports, settings)
        needs_a_folder = project or settings.pytest_args or settings.requirements or top != path.parent
        if script and not needs_a_folder and not _has_neighbours(path):
            return _alone(script), settings
        folder = project or top
        if not top.is_relative_to(folder):
            raise InputError(f"{typed} is not inside --project {settings.project}")
        header_file = path if script else path / "__init__.py"
        header = parse_scenario(texts.get(header_file, ""), path.stem, header_file.parent)
        requirements = (*header.dependencies, *_configured_requirements(top, imports, settings))
    if suite.form == "asv":
        if settings.pytest_args:
            raise InputError(f"{typed} is written for asv, so it takes no arguments after --", "use --bench")
        sizes_objects = any(map(SIZES_AN_OBJECT.search, everything.values()))
        suite = replace(suite, root=str(top.relative_to(folder)), sizes_objects=sizes_objects)
    else:
        files = tuple(str((top / each).relative_to(folder)) for each in suite.modules)
        suite, requirements = replace(suite, modules=files), with_defaults(requirements, PYTEST_PLUGIN)
    suite = replace(suite, requirements=requirements, arguments=settings.pytest_args)
    place = str(path.relative_to(folder))
    settings = replace(settings, project=folder, test=() if place == "." else (place,), command=None)
    own = describe_project(settings)
    code = f"# The benchmarks in {place if place != '.' else 'this folder'}\n"
    scenario = replace(header, name=own.name, code=code, path=own.path, files={})
    return replace(scenario, project=own.project, bench=suite), settings


def _alone(script: Scenario) -> Scenario:
    script = replace(script, asked_metric="")
    if script.has_benchmarks:
        return script
    if PYTEST_DEFINITION.search(script.code):
        return with_pytest_benchmark(script)
    if ASV_DEFINITION.search(script.code) or script.files:  # the import will show which there are
        return replace(script, bench=BenchSuite("asv"))
    raise _none_in(script.path or script.name)


def _none_in(place: object) -> InputError:
    return InputError(
        f"{place} has no benchmark",
        "write asv's time_ functions or tests that use pytest-benchmark,"
        " or time a whole script with `farm bisect --metric rest`",
    )


def _texts(path: Path) -> Iterator[tuple[Path, str]]:
    """The Python files of a folder, or the one file."""
    walk = os.walk(path) if path.is_dir() else [(str(path.parent), [], [path.name])]
    for number, (parent, folders, files) in enumerate(walk):
        if number > MOST_FILES:
            raise InputError(f"{path} has over {MOST_FILES:,} folders", "name the folder of the benchmarks")
        folders[:] = sorted(
            name for name in folders if name[0] != "." and not is_made_by_a_tool(Path(parent, name))
        )
        for file in (
            Path(parent, name) for name in sorted(files) if name.endswith(".py") or not path.is_dir()
        ):
            if file.is_file() and file.stat().st_size <= MAX_SCRIPT:
                yield file, file.read_bytes().decode("utf-8-sig", "replace")


def _imports(text: str) -> Iterator[str]:
    return (name for dots, name in Source(text).imports if not dots)


def _own_modules(settings: Settings) -> set[str]:
    renamed = (module for module, name in DISTRIBUTIONS.items() if name == settings.package)
    return {settings.package.replace("-", "_"), *settings.subject.modules, *renamed}


def _find(path: Path, texts: Mapping[Path, str], own: Collection[str]) -> tuple[BenchSuite, Path]:
    """The suite, and the highest folder that it needs. That is never the package under test itself."""
    of_pytest = _files_for_pytest(texts)
    files = of_pytest or [file for file, text in texts.items() if ASV_DEFINITION.search(text)]
    if not files and path.is_dir():
        raise _none_in(path)
    top = Path(os.path.commonpath([file.parent for file in files or [path]]))
    while _has_neighbours(top) and top.parent.name not in own and not _is_a_project(top):
        if not (of_pytest or (top / "__init__.py").exists()) or (of_pytest and _is_a_project(top.parent)):
            break
        top = top.parent
    # asv does not look into a folder that is no package, and pytest does not run asv's benchmarks.
    left_out = tuple(
        str(file.relative_to(path if path.is_dir() else path.parent))
        for file, text in texts.items()
        if (of_pytest or not _is_in_the_package(file, top)) and benchmark_functions(text, "")
    )
    if of_pytest:
        modules = tuple(str(file.relative_to(top)) for file in files)
        return BenchSuite("pytest", modules=modules, left_out=left_out), top
    is_a_part = path != top and path.is_relative_to(top)
    modules = (".".join(path.relative_to(top).with_suffix("").parts),) if is_a_part else ()
    package = top.name if top.name.isidentifier() and top.name not in own else "benchmarks"
    return BenchSuite("asv", package=package, modules=modules, left_out=left_out), top


def _files_for_pytest(texts: Mapping[Path, str]) -> list[Path]:
    """Those that use the fixture, or a fixture of a conftest.py that uses it."""
    using = [file for file, text in texts.items() if PYTEST_DEFINITION.search(text) and _CALLS.search(text)]
    shared = (texts[file] for file in using if file.name == "conftest.py")
    fixtures = [name for text in shared for name in re.findall(r"def (\w+)\([^()]*\bbenchmark\b", text)]
    named = re.compile(rf"\b(?:{'|'.join(['benchmark', *fixtures])})\b")
    tests = (file for file, text in texts.items() if using and "def test" in text and named.search(text))
    return sorted(file for file in {*using, *tests} if file.name != "conftest.py")


def _is_in_the_package(file: Path, top: Path) -> bool:
    between = (folder for folder in file.parents if folder != top and folder.is_relative_to(top))
    return all((folder / "__init__.py").exists() for folder in between)


def _has_neighbours(path: Path) -> bool:
    """Whether the folder that holds it is a package, or has fixtures or requirements for it."""
    names = ("__init__.py", "conftest.py")
    return any((path.parent / name).exists() for name in names) or (
        path.is_file() and any(path.parent.glob("requirements*.txt")) and path.name.startswith("test")
    )


def _is_a_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _PROJECT_FILES)


def _project_around(top: Path, imports: Collection[str], settings: Settings) -> Path | None:
    """The project whose code the benchmarks import, unless it is the package under test."""
    folder = next((each for each in (top, *top.parents)[: _MOST_LEVELS + 1] if _is_a_project(each)), None)
    if folder is None:
        return None

    def has(module: str) -> bool:
        places = [folder / inner / module for inner in ("", "src", "lib", "python")]
        return any((each.is_dir() and each != top) or each.with_suffix(".py").is_file() for each in places)

    def read(name: str) -> str | None:
        return decode((folder / name).read_bytes(), name) if (folder / name).is_file() else None

    name = str(project_settings(read).get("project", {}).get("name", "-"))
    if canonicalize_name(name) in settings.subject.aliases or any(map(has, _own_modules(settings))):
        return None
    return folder if any(map(has, filter(None, imports))) else None


def _configuration(folder: Path) -> dict[str, object]:
    """asv's own settings, which are JSON with comments."""
    for file in (folder / name for name in _CONFIGURATIONS):
        if file.is_file():
            try:
                return dict(json5.loads(decode(file.read_bytes(), file.name)))
            except (ValueError, TypeError, RecursionError) as error:
                raise InputError(f"{file} is not valid ({error})") from None
    return {}


def _configured_folder(path: Path) -> Path:
    """For a folder that has asv's settings, or has them one level down: the benchmarks that they name."""
    for folder in (path, *sorted(each.parent for each in path.glob("*/asv.conf.json"))):
        if configuration := _configuration(folder):
            inner = (folder / str(configuration.get("benchmark_dir", "benchmarks"))).resolve()
            return inner if inner.is_dir() and inner.is_relative_to(path) else path
    return path


def _configured_requirements(top: Path, imports: Collection[str], settings: Settings) -> list[str]:
    """Those packages of asv's matrix that the benchmarks import. The others are for building the project."""
    found = next(filter(None, map(_configuration, (top, *top.parents)[:3])), {}).get("matrix")
    matrix = found.get("req", found) if isinstance(found, dict) else {}
    imported = {canonicalize_name(DISTRIBUTIONS.get(each, each)) for each in imports}
    names = (canonicalize_name(str(name).removeprefix("pip+")) for name in matrix)
    return [name for name in names if name in imported and name not in settings.subject.aliases]

"""Finding scenarios by name or path, and reading them with the modules that they import from their folder."""

import re
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from importlib.util import decode_source
from pathlib import Path

from farm.config.settings import data_folder
from farm.model.benchmarks import PYTEST_PLUGIN, BenchSuite, only_has_pytest_benchmarks
from farm.model.digest import digest
from farm.model.errors import InputError
from farm.model.requirements import name_of, with_defaults
from farm.model.scenario import Scenario
from farm.model.source import Source
from farm.model.text import decode
from farm.model.units import MIB, format_size, listing
from farm.scenario.header import MAX_FILES, parse_scenario
from farm.subjects import DEFAULT_SUBJECT, subject_named
from farm.subjects.packages import DISTRIBUTIONS

MAX_SCRIPT = 5 * MIB
_CODING = re.compile(r"\A((?:[ \t]*(?:#.*)?\n)??[ \t]*#.*?coding[:=][ \t]*)([-\w.]+)")


def named_scenarios() -> dict[str, Path]:
    """The scenarios that come with farm and those in ./scenarios, which win if a name is in both."""
    folders = (data_folder("scenarios"), Path("scenarios"))
    paths = {path.stem: path for folder in folders for path in folder.glob("[!._]*.py")}
    return dict(sorted(paths.items()))


def find_scenario(name: str, package: str = DEFAULT_SUBJECT.name) -> Scenario:
    known, path = named_scenarios(), Path(name).expanduser()
    if name in known:
        shipped = known[name].resolve().parent == data_folder("scenarios").resolve()
        return replace(read_scenario(known[name], package), path=None if shipped else str(known[name]))
    if not path.is_file():
        kind = "is a folder, not a script" if path.is_dir() else "is neither a scenario nor a file"
        raise InputError(f"{name!r} {kind}", _nearest_script(path, known))
    return read_scenario(path, package)


def _nearest_script(path: Path, known: Collection[str]) -> str:
    """Suggest a script in the same folder, or a named scenario."""
    beside = {each.stem: str(each) for each in path.parent.glob("*.py") if each.is_file()}
    names = {name: name for name in known} | beside
    if near := get_close_matches(path.stem, names, n=1):
        return f"did you mean {names[near[0]]}?"
    here = f"the scripts in that folder are {listing(sorted(beside.values()))}, and " if beside else ""
    return f"{here}`farm scenarios` lists the named ones"


def read_scenario(path: Path, package: str = DEFAULT_SUBJECT.name) -> Scenario:
    """`package` is the one under test."""
    try:
        script, needed = _script_in(path)
        # The script is run as UTF-8, whatever it was saved as.
        code = _CODING.sub(r"\1utf-8", script)
        scenario = replace(parse_scenario(code, path.stem, path.parent), path=str(path))
        scenario = replace(scenario, dependencies=with_defaults(scenario.dependencies, needed))
        if only_has_pytest_benchmarks(code) and not scenario.rule.symptom:
            scenario = with_pytest_benchmark(scenario)
        if scenario.imported:  # a stranger's script must not be able to pick files from this machine
            return scenario
        installed = {*scenario.reported, *DEFAULT_SUBJECT.modules, *subject_named(package).modules}
        installed.update(map(_module_of, (package, *scenario.dependencies)))
        return replace(scenario, files={**_local_modules(code, path, installed), **scenario.files})
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error.cause}", error.remedy) from None


def _script_in(path: Path) -> tuple[str, tuple[str, ...]]:
    """Also returns the packages that a notebook installs or imports."""
    if path.suffix == ".md":
        raise InputError("it is not a script", "turn it into one with `farm import`")
    if path.suffix.lower() == ".ipynb":
        from farm.scenario.notebooks import script_of_notebook

        code, needed = script_of_notebook(path)
        if len(code) <= MAX_SCRIPT:
            return code, needed
    elif path.stat().st_size <= MAX_SCRIPT:
        return _decode_script(path.read_bytes()), ()
    raise InputError(f"it is over {format_size(MAX_SCRIPT)}, the limit for a script")


def with_pytest_benchmark(script: Scenario) -> Scenario:
    dependencies = with_defaults(script.dependencies, PYTEST_PLUGIN)
    return replace(script, bench=BenchSuite("pytest"), dependencies=dependencies)


def _decode_script(data: bytes) -> str:
    """Decode it as Python does. What Python refuses, such as UTF-16, is read like any other text file."""
    with suppress(SyntaxError, UnicodeError, LookupError):
        data = decode_source(data).encode()
    return decode(data, "it")


def _module_of(requirement: str) -> str:
    name = name_of(requirement)
    renamed = (module for module, distribution in DISTRIBUTIONS.items() if distribution == name)
    return next(renamed, name.replace("-", "_"))


def inline_scenario(code: str) -> Scenario:
    code = decode(code.encode(errors="surrogateescape"), "-c")
    return parse_scenario(code, f"inline_{digest(code)[:6]}")


def syntax_error(scenario: Scenario) -> str | None:
    """Why the script does not compile on the Python that runs farm, if it does not."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(scenario.code, scenario.name, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (RecursionError, MemoryError):
        return "it is nested too deeply"
    return None


def _local_modules(code: str, script: Path, installed: Collection[str]) -> dict[str, bytes]:
    """Each file by its path from the script's folder, with those that they import in turn.

    A name in `installed` or in the standard library means that module, even if the folder has one too. So
    a script in a checkout of the package under test still tests the releases.
    """
    folder = script.resolve().parent
    left_out = {*installed, *sys.stdlib_module_names, script.stem, "scenario"}
    files: dict[str, bytes] = {}
    sources = [(Source(code), folder)]
    while sources:
        for module in _modules_used(*sources.pop(), folder, left_out):
            paths = [path for path in _files_of(module, folder) if str(path.relative_to(folder)) not in files]
            if sum(path.stat().st_size for path in paths) + sum(map(len, files.values())) > MAX_FILES:
                continue  # a checkout of a large library, which the script can have as a dependency
            for path in paths:
                files[str(path.relative_to(folder))] = content = path.read_bytes()
                sources.append((Source(content.decode("utf-8-sig", "replace")), path.parent))
    return files


def _modules_used(source: Source, own_folder: Path, folder: Path, left_out: Collection[str]) -> list[str]:
    """The dotted names, from the script's folder, of what a file may import or run."""
    package = own_folder.relative_to(folder).parts
    imported, relative = [], []
    for dots, module in source.imports:
        if dots:
            relative.append(".".join((*package[: len(package) + 1 - dots], module)))
        elif module.partition(".")[0] not in left_out:
            imported.append(module)
    texts = [text for text in source.strings if len(text) < 200]
    texts = [text.removeprefix("./").rstrip("/").replace("/", ".") for text in texts]
    run = [text.removesuffix(".py") for text in texts if text.endswith(".py")]
    # Any text may be a folder that the file adds to sys.path.
    added = texts[:100] if any("sys.path" in line for line in source.lines) else []
    modules = {*imported, *relative, *run, *(f"{text}.{module}" for text in added for module in imported)}
    return sorted(module for module in modules if module.partition(".")[0] not in left_out)


def _files_of(module: str, folder: Path) -> Iterator[Path]:
    """A module's file, or all of a package's. Hidden files and links are never taken."""
    place = folder
    for part in module.split("."):
        if not part.isidentifier():
            return
        place = place / part
        if (place / "__init__.py").is_file():
            found = sorted(place.rglob("*.py"))
        elif place.with_suffix(".py").is_file():
            found = [place.with_suffix(".py")]
        else:
            continue  # it may be a package with no __init__.py
        visible = (path for path in found if "/." not in f"/{path.relative_to(folder)}")
        yield from (path for path in visible if path.is_file() and path.resolve() == path)
        return

"""Finding scenarios by name or path, and reading them."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

from farm.model.digest import digest
from farm.model.errors import InputError, suggestion
from farm.model.scenario import Scenario
from farm.model.text import decode
from farm.model.units import MIB, format_size
from farm.scenario.header import parse_scenario
from farm.settings import data_folder

MAX_SCRIPT = 5 * MIB
_CODING = re.compile(r"\A((?:[ \t]*(?:#.*)?\n)??[ \t]*#.*?coding[:=][ \t]*)([-\w.]+)")


def named_scenarios() -> dict[str, Path]:
    """The shipped scenarios, and over them those in ./scenarios."""
    folders = (data_folder("scenarios"), Path("scenarios"))
    paths = {path.stem: path for folder in folders for path in folder.glob("[!._]*.py")}
    return dict(sorted(paths.items()))


def find_scenario(name: str) -> Scenario:
    known, path = named_scenarios(), Path(name).expanduser()
    if name in known:
        shipped = known[name].resolve().parent == data_folder("scenarios").resolve()
        return replace(read_scenario(known[name]), path=None if shipped else str(known[name]))
    if not path.is_file():
        kind = "is a folder, not a script" if path.is_dir() else "is neither a scenario nor a file"
        raise InputError(f"{name!r} {kind}: {suggestion(path.stem, known)}")
    return read_scenario(path)


def read_scenario(path: Path) -> Scenario:
    try:
        if path.stat().st_size > MAX_SCRIPT:
            raise InputError(f"it is over {format_size(MAX_SCRIPT)}, the limit for a script")
        if path.suffix in (".ipynb", ".md"):
            raise InputError("it is not a script: turn it into one with `farm import`")
        data = path.read_bytes()
        declared = _CODING.match(data[:1024].decode("latin-1").replace("\r\n", "\n"))
        code = decode(data, "it", declared[2] if declared else "cp1252")
        # The script is run as UTF-8, whatever it was saved as.
        code = _CODING.sub(r"\1utf-8", code)
        return replace(parse_scenario(code, path.stem, path.parent), path=str(path))
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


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

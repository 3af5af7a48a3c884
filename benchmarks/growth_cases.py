"""Made-up inputs of any size for each command, with the right answer. `growth.py` times them."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from tests.support.toy_index import ToyIndex


@dataclass(frozen=True)
class Question:
    command: str
    subject: Path | None  # the command's own argument
    options: dict[str, Any]  # as Python takes them
    is_right: Callable[[dict[str, Any]], bool]

    @property
    def words(self) -> list[str]:
        flags = (f"--{name.replace('_', '-')}={value}" for name, value in self.options.items())
        return [self.command, *map(str, filter(None, [self.subject])), *flags, "--json"]


def add_releases(index: ToyIndex, name: str, number: int, code=lambda place: "", **more) -> None:
    """1.0, 1.1 and so on, spread over two years."""
    for place in range(number):
        day = date(2023, 1, 1) + timedelta(place * 700 // number + len(index.projects) % 7)
        index.add(name, f"1.{place}", str(day), code=code(place), **more)


def written(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def changes(found: dict[str, Any]) -> list[str]:
    return [step["after"] for step in found["transitions"]]


def bisect(index, folder, releases):
    add_releases(index, "lib", releases)
    script = written(folder / "case.py", f"import lib\nassert lib.V < (1, {releases // 3})\n")
    return Question(
        "bisect", script, {"package": "lib"}, lambda found: changes(found) == [f"1.{releases // 3}"]
    )


def matrix(index, folder, releases):
    add_releases(index, "lib", releases)
    script, options = written(folder / "case.py", "import lib\n"), {"package": "lib", "versions": ".."}
    return Question("matrix", script, options, lambda found: len(found["runs"]) == releases)


def suite(index, folder, tests):
    add_releases(index, "lib", 12)
    for first in range(0, tests, 50):
        cases = (
            f"def test_{n}():\n    assert {n % 10} or lib.V < (1, 7)\n" for n in range(first, first + 50)
        )
        written(folder / f"app/tests/test_{first}.py", "import lib\n" + "".join(cases))
    written(folder / "app/requirements.txt", "lib\npytest==7.2.0\n")
    options = {"project": folder / "app", "package": "lib"}
    return Question("bisect", None, options, lambda found: changes(found) == ["1.7"])


def _project(index, folder, dependencies, check):
    names = [f"toydep{number}" for number in range(dependencies)]
    for name in names:
        add_releases(index, name, 12)
    written(folder / "app/requirements.txt", "".join(f"{name}>=1.0\n" for name in names))
    written(folder / "app/check.py", f"import {', '.join(names)}\n{check}\n")
    return folder / "app"


def since(index, folder, dependencies):
    app = _project(index, folder, dependencies, "assert toydep1.V < (1, 8)")
    options = {"project": app, "since": "2023-02-01", "command": "python check.py"}
    return Question("blame", None, options, lambda found: [c["after"] for c in found["culprits"]] == ["1.8"])


def bounds(index, folder, dependencies):
    app = _project(index, folder, dependencies, "assert toydep0.V >= (1, 4) and toydep1.V < (1, 8)")

    def is_right(found):
        specifiers = {each["package"]: each["specifier"] for each in found["bounds"]}
        return (specifiers["toydep0"], specifiers["toydep1"]) == (">=1.4", ">=1.0,<1.8")

    return Question("bounds", app, {"command": "python check.py"}, is_right)


def _compare(index, folder, code):
    add_releases(index, "lib", 4)
    script = written(folder / "case.py", f"import array, math, lib\n{code}")
    options = {"package": "lib", "versions": ".."}
    return Question("compare", script, options, lambda found: len(found["groups"]) == 2)


def _numbers(count):
    return f"numbers = [math.sin(n) for n in range({count})]\nnumbers[-5] += lib.V >= (1, 2)\n"


def saved_array(index, folder, count):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({count},), }}".ljust(117) + "\n"
    start = b"\x93NUMPY\1\0\x76\0" + header.encode()
    save = f"open('a.npy', 'wb').write({start!r} + array.array('d', numbers).tobytes())\n"
    return _compare(index, folder, _numbers(count) + save)


def printed_numbers(index, folder, count):
    lines = f"for n in range(0, {count}, 5):\n    print('step', n, numbers[n : n + 5])\n"
    return _compare(index, folder, _numbers(count) + lines)


def explain(index, folder, functions):
    """Each function is rewritten and is called, and one of them gives another result."""
    guilty = random.Random(functions).randrange(functions)
    for place in range(2):
        bodies = (f"x + {int(n == guilty)}" if place else "x" for n in range(functions))
        texts = [f"def f{n}(x):\n    return {body}\n" for n, body in enumerate(bodies)]
        files = {f"lib/m{n // 20}.py": "".join(texts[n : n + 20]) for n in range(0, functions, 20)}
        imports = "".join(f"from lib.{Path(name).stem} import *\n" for name in files)
        index.add("lib", f"1.{place}", f"2023-0{place + 1}-01", code=imports, files=files)
    check = f"import lib\nassert not sum(getattr(lib, 'f%d' % n)(0) for n in range({functions}))\n"
    options = {"package": "lib", "good": "1.0", "bad": "1.1"}

    def is_right(found):
        return [each["name"] for each in found["functions"]] == [f"f{guilty}"]

    return Question("explain", written(folder / "case.py", check), options, is_right)


def triage(index, folder, reports):
    """Report n is about a bug that was fixed in 1.(3 + n % 8)."""
    code = "def work(n):\n    if V[1] < 3 + n % 8:\n        raise ValueError('case %d is broken' % n)\n"
    add_releases(index, "lib", 12, lambda _: code)
    for n in range(reports):
        script, error = f"import lib\nlib.work({n})", f"ValueError: case {n} is broken"
        text = f"# It raises\n\nlib 1.1\n\n```python\n{script}\n```\n\n```\n{error}\n```\n"
        written(folder / f"reports/{n:03}.md", text)

    def is_right(found):
        fixes = [changes(each["finding"]) for each in found["reports"]]
        return fixes == [[f"1.{3 + n % 8}"] for n in range(reports)]

    return Question("triage", folder / "reports", {"package": "lib"}, is_right)


def bench(index, folder, benchmarks):
    add_releases(index, "lib", 3, lambda place: f"SIZE = {2000 if place < 2 else 6000}")
    sizes = ("lib.SIZE", *["2000"] * (benchmarks - 1))
    cases = (f"def time_{n}():\n    sum(range({size}))\n" for n, size in enumerate(sizes))
    path = written(folder / "speed.py", "import lib\n" + "".join(cases))

    def is_right(found):
        return any(each["name"].endswith("time_0") and each["after"] == "1.2" for each in found["changes"])

    return Question("bench", path, {"package": "lib", "versions": ".."}, is_right)


# The function, what its size counts, and the smaller size.
CASES = {
    case.__name__: (case, unit, size)
    for case, unit, size in (
        (bisect, "releases", 30),
        (matrix, "releases", 6),
        (suite, "tests", 200),
        (since, "dependencies", 5),
        (bounds, "dependencies", 2),
        (saved_array, "numbers", 150_000),
        (printed_numbers, "numbers", 4_000),
        (explain, "functions", 100),
        (triage, "reports", 2),
        (bench, "benchmarks", 5),
    )
}

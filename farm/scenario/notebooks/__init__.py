"""A notebook as a plain script that does what "Run All" does in Jupyter.

IPython itself is not installed: its dependencies would change the environment under test, and shrink, explain
and the gaps all read the script as Python. helpers.py.txt has what the script needs in its place.
"""

import ast
import json
import re
from collections.abc import Sequence
from pathlib import Path

from farm.model.errors import InputError
from farm.model.requirements import name_of, with_defaults
from farm.model.source import DEFINITIONS, IMPORTS, Source, bound_names, find_all, names_in
from farm.scenario.header import has_a_header
from farm.scenario.notebooks.cells import CellScript, refusal
from farm.scenario.notebooks.reading import code_cells
from farm.subjects.packages import DISTRIBUTIONS, PACKAGE_OF

_PLOTS = re.compile(r"matplotlib|pylab|seaborn|\.(?:plot|hist|boxplot)\b")
_BINDS = (ast.Name, *DEFINITIONS, *IMPORTS)
_EARLIER_VALUE = re.compile(r"Out|In|_\d+|__|___")


def script_of_notebook(path: Path) -> tuple[str, tuple[str, ...]]:
    """The script and its requirements. Only the code cells and two of their tags go into it."""
    cells = [CellScript(number, cell) for number, cell in enumerate(code_cells(path), start=1)]
    cells = [cell for cell in cells if cell.lines]
    if not cells:
        raise InputError("it has no cell with code to run")
    end = "\n_draw_figures()" if any(_PLOTS.search(cell.text) for cell in cells) else ""
    body = "\n\n".join(cell.text + end for cell in cells)
    source = Source(body)
    _refuse_earlier_values(cells, source)
    installed = {name_of(each): each for cell in cells for each in cell.magics.requirements}
    needed = with_defaults(
        tuple(installed.values()), _imported_packages(source, path.parent, list(installed))
    )
    header = f"# /// script\n# dependencies = {json.dumps(needed)}\n# ///"
    futures = "\n".join(dict.fromkeys(each for cell in cells for each in cell.future_imports))
    parts = [header if needed and not has_a_header(body) else "", futures, *_helpers(source), body]
    return "\n\n\n".join(filter(None, parts)) + "\n", needed


def _refuse_earlier_values(cells: Sequence[CellScript], source: Source) -> None:
    bound = {each.arg for each in find_all(ast.arg, source.tree)}
    bound = bound.union(*(bound_names(each) for each in source.nodes if isinstance(each, _BINDS)))
    for cell in cells if "*" not in [each.name for each in find_all(ast.alias, source.tree)] else ():
        for name in sorted(set(filter(_EARLIER_VALUE.fullmatch, names_in(Source(cell.text).tree))) - bound):
            raise refusal(f"cell {cell.number}", f"farm does not keep the values of cells, such as {name}")


def _imported_packages(source: Source, folder: Path, installed: Sequence[str]) -> tuple[str, ...]:
    """Notebooks seldom list their packages. A name that farm does not know may be the user's own module."""
    modules = {name.partition(".")[0] for dots, name in source.imports if not dots}
    packages = set()
    for module in modules:
        is_beside = (folder / f"{module}.py").is_file() or (folder / module / "__init__.py").is_file()
        if not is_beside and not (module == "cv2" and any(each.startswith("opencv") for each in installed)):
            packages.add(PACKAGE_OF.get(module) or DISTRIBUTIONS.get(module))
    return tuple(sorted(filter(None, packages)))


def _helpers(source: Source) -> list[str]:
    """The definitions that the script uses, with those that they use."""
    helpers = Source(Path(__file__).with_name("helpers.py.txt").read_text())
    used = set(names_in(source.tree))
    used |= set(names_in(*(each for each in helpers.tree.body if used & bound_names(each))))
    wanted = (each for each in helpers.tree.body if used & bound_names(each))
    return ["\n".join(helpers.lines[each.lineno - 1 : each.end_lineno]) for each in wanted]

"""A notebook becomes a script that does what Jupyter would."""

import json
import subprocess
import sys

import pytest

from farm.model.errors import InputError
from farm.scenario.files import read_scenario


def saved(folder, *cells, **more):
    cells = [{"cell_type": "code", **({"source": each} if isinstance(each, str) else each)} for each in cells]
    path = folder / "book.ipynb"
    path.write_text(json.dumps({"nbformat": 4, "cells": cells, **more}))
    return path


@pytest.mark.parametrize(
    ("cells", "printed"),
    [
        (["x = 'é'; x, 1", "x;", "None", "_"], "('é', 1)\n('é', 1)\n"),
        (["%matplotlib inline\n%load_ext autoreload\n%autoreload 2\nlen?\n%time x = 3\nx"], "3\n"),
        (["x = 1\n%timeit -n 5 x = 2\n%timeit x", "%%timeit\nx = 5", "%%time\nx"], "1\n"),
        (["%%capture kept\nprint('''a\n b''')\n!echo c", "kept.stdout"], "'a\\n b\\nc\\n'\n"),
        (["n = 2\nfor i in [1]:\n    x = !echo {n + i} $n '$n'\nx.s"], "'3 2 $n'\n"),
        (["s = '''\n!no\n%no'''\nprint('a=%s'\n% len(s))"], "a=8\n"),
        (
            ["%env A=b c", "%%bash\nmkdir d; echo $A", "cd d", "%%writefile m.py\ny = 4", "%run m.py\ny"],
            "b c\n4\n",
        ),
        (
            ["import asyncio\nt = asyncio.create_task(asyncio.sleep(0, 7))", "x = await t\nx", "await t"],
            "7\n7\n",
        ),
        (["from IPython.display import display\ndisplay('a')", "bool(get_ipython())"], "'a'\nTrue\n"),
        (["x = 1", "from __future__ import annotations\ny: Unknown = x\ny"], "1\n"),
        (["get_ipython().run_line_magic('env', 'A=1')\nget_ipython().system('echo $A')"], "1\n"),
        ([{"source": ["{}['k']\n"], "metadata": {"tags": ["raises-exception"]}}, "2"], "KeyError: 'k'\n2\n"),
    ],
)
def test_what_it_prints(tmp_path, cells, printed):
    scenario = read_scenario(saved(tmp_path, *cells))
    (tmp_path / "script.py").write_text(scenario.code)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr, scenario.dependencies) == (printed, "", ()), scenario.code


def test_pip_lines_and_known_imports_become_dependencies(tmp_path):
    cells = ["%pip install -q a==1 'b>=2' 2>&1 | tail -1", "!{sys.executable} -m pip install -U pip \\\n c"]
    cells += ["%%bash\npip uninstall -y a\npip3 install d", "pip install e", "import sklearn, mine"]
    scenario = read_scenario(saved(tmp_path, *cells))
    assert scenario.dependencies == ("a==1", "b>=2", "c", "d", "e", "scikit-learn")
    assert "pip" not in scenario.code and "_shell" not in scenario.code


def test_only_the_code_counts(tmp_path):
    plain = read_scenario(saved(tmp_path, "x = 1\nx"))
    cell = {"source": ["x = 1\r\n", "x"], "outputs": [{"text": "z" * 6_000_000}], "execution_count": 9}
    assert read_scenario(saved(tmp_path, {"cell_type": "markdown", "source": "!a"}, "", cell)) == plain
    old = {"worksheets": [{"cells": [{"cell_type": "code", "input": ["x = 1", "x"]}]}]}
    (tmp_path / "book.ipynb").write_text(json.dumps(old), "utf-16")
    assert read_scenario(tmp_path / "book.ipynb") == plain


@pytest.mark.parametrize(
    ("cell", "more", "words"),
    [
        ("x = 1\n%store x", {}, "cell 2, line 2: farm cannot run `%store x`"),
        ("%%cython\nx = 1", {}, "cell 2, line 1: farm cannot run `%%cython`"),
        ("%%time\n\nprint 1", {}, "cell 2, line 3: it is not valid Python 3"),
        ("Out[1]", {}, "does not keep the values of cells"),
        ("1", {"metadata": {"kernelspec": {"language": "R"}}}, "notebook for R"),
        ("1", {"cells": 3}, "not a notebook"),
    ],
)
def test_what_cannot_run_is_refused(tmp_path, cell, more, words):
    with pytest.raises(InputError, match=words):
        read_scenario(saved(tmp_path, "1", cell, **more))


def test_a_search_names_the_cell_and_keeps_the_release(farm):
    check = "%%time\nimport tensorflow as tf, extra\ndef check():\n    assert tf.V < (2, 15), 'new'"
    path = saved(farm.folder, "!pip install tensorflow==2.12.0 extra", check, "x = 1\ncheck()")
    found = farm("bisect", path, "--tf", "2.14.0,2.15.0", "--json").json
    assert [each["after"] for each in found["transitions"]] == ["2.15.0"] and not found["gaps"]
    assert found["points"][1]["reason"] == "AssertionError: new (cell 2, line 4, called from cell 3, line 2)"

    path = saved(farm.folder, "import tensorflow\n!exit 8")
    done = farm("run", path, "--tf", "2.14.0", "--check", "--json")
    assert done.code == 3 and done.json["gaps"][0]["text"].startswith("In cell 1, line 2, a shell command")

"""Reports in the forms of other projects: their package, versions and dependencies."""

import json

import pytest

from farm.triage.reading.convert import convert
from farm.triage.reading.report import report_from_posts, report_from_text
from tests.triage.reading.reading import CODE, imported

KERAS = "import keras\nkeras.ops.ones(1)"
BOTH = "import pandas as pd\nimport sklearn\nsklearn.f(pd.Series([1]))"


def fence(code):
    return f"```\n{code}\n```\n"


FORMS = {
    "torch": (
        "### \U0001f41b Describe the bug\n\nNo error with 2.5.1.\n"
        + fence("import torch\ntorch.nn.Linear(1, 1)(torch.ones(2))")
        + "### Versions\n\nPyTorch version: 2.6.0+cu124\nIs debug build: False\n"
        "CUDA used to build PyTorch: 12.4\nOS: Ubuntu 22.04.4 LTS (x86_64)\n"
        "Python version: 3.12.1 (main, Dec  4 2024, 08:55:07) [GCC 11.4.0] (64-bit runtime)\n"
        "CUDA runtime version: 12.5.82\nGPU models and configuration: GPU 0: Tesla T4\n\n"
        "Versions of relevant libraries:\n[pip3] numpy==1.26.4\n[pip3] torch==2.6.0+cu124\n"
        "[conda] pytorch-cuda   12.4   hc786d27_6   pytorch\n",
        ("2.6.0", "2.5.1"),
    ),
    "jax": (
        "### Description\n\nThis ran with jax 0.4.30.\n"
        + fence("import jax\njax.jit(jnp.sin)(1.0)")
        + "### System info (python version, jaxlib version, accelerator, etc.)\n\n"
        + fence("jax:    0.4.35\njaxlib: 0.4.34\nnumpy:  1.26.4\npython: 3.12.4 (main)\ndevice info: cpu-1"),
        ("0.4.35", "0.4.30"),
    ),
    "numpy": (
        "### Describe the issue:\n\nThe same line works with 1.25.2.\n\n### Reproduce the code example:\n\n"
        + fence("import numpy as np\nnp.f([2, 3])")
        + "### Python and NumPy Versions:\n\n1.26.4\n3.12.4 (main, Jun  8 2024, 18:29:57) [GCC 11.4.0]\n\n"
        "### Runtime Environment:\n\n[{'numpy_version': '1.26.4',\n  'uname': uname_result()},\n"
        " {'internal_api': 'openblas',\n  'version': '0.3.27'}]\n",
        ("1.26.4", "1.25.2"),
    ),
    "scikit-learn": (
        "### Describe the bug\n\nDowngrading to 1.3.2 helps.\n\n### Steps/Code to Reproduce\n\n"
        + fence(BOTH)
        + "### Versions\n\n"
        + fence(
            "System:\n    python: 3.12.7\n\nPython dependencies:\n      sklearn: 1.4.0\n"
            "        numpy: 1.26.4\n       pandas: 2.2.0"
        ),
        ("1.4.0", "1.3.2"),
    ),
    "pandas": (
        "### Pandas version checks\n\n- [X] It is in the latest version of pandas.\n\n"
        f"### Reproducible Example\n\n{fence(BOTH)}\n### Issue Description\n\n"
        "It worked with pandas 2.3.3.\n\n### Installed Versions\n\n<details>\n\n"
        "INSTALLED VERSIONS\n------------------\npython           : 3.12.2.final.0\npython-bits      : 64\n"
        "OS-release       : 5.15.0\nVersion          : #78-Ubuntu SMP\n\npandas           : 3.0.1\n"
        "numpy            : 1.26.4\npandas_datareader: 0.10.0\n\n</details>\n",
        ("3.0.1", "2.3.3"),
    ),
}


@pytest.mark.parametrize("package", FORMS)
def test_each_projects_form(package):
    text, (failed, worked) = FORMS[package]
    account = imported(text)
    assert (account.package, account.dependencies[0]) == (package, package)
    assert account.versions.reported == {package: failed, "python": "3.12"}
    assert account.versions.worked == worked
    assert (account.versions.packages | account.versions.reported)["numpy"] == "1.26.4"
    assert (account.gpu, account.doubts, account.machine.systems) == ("no", (), ())
    assert "tensorflow" not in account.dependencies


FRAME = '  File "/env/lib/python3.11/site-packages/{}/core.py", line 1, in f\n'


@pytest.mark.parametrize(
    ("asked", "repository", "more", "package"),
    [
        ("numpy", "pandas-dev/pandas", "### Steps/Code to Reproduce", "numpy"),
        (None, "pandas-dev/pandas", "### Steps/Code to Reproduce", "pandas"),
        (None, "scikit-learn/scikit-learn", "pandas " * 9, "scikit-learn"),
        (None, "me/mine", "### scikit-learn version\n1.4.0\n" + FRAME.format("pandas"), "scikit-learn"),
        (None, "me/mine", "sklearn " * 9 + "\n" + FRAME.format("pandas") + FRAME.format("sklearn"), "pandas"),
        (None, "pytorch/pytorch", "sklearn " * 9, "scikit-learn"),  # the script cannot use PyTorch
    ],
)
def test_the_order_of_the_evidence(asked, repository, more, package):
    report = report_from_posts("", fence(BOTH) + more, [], f"https://github.com/{repository}/issues/1")
    assert convert(report, "report", asked).package == package


@pytest.mark.parametrize(
    ("says", "code", "back_end"),
    [
        ("With the JAX backend. It is fine with the torch backend.", KERAS, "jax"),
        ("It works with the TensorFlow backend but fails with the PyTorch backend.", KERAS, "torch"),
        ("### Backend\n\njax", "keras.ops.ones(1)", "jax"),
        (fence("KERAS_BACKEND=torch python a.py"), KERAS, "torch"),
        (FRAME.format("keras/src/backend/jax"), KERAS, "jax"),
        (
            "Also seen with the torch backend.",
            f"import os\nos.environ['KERAS_BACKEND'] = 'jax'\n{KERAS}",
            "jax",
        ),
    ],
)
def test_keras_on_another_back_end(says, code, back_end):
    account = imported(f"Keras version: 3.4.1\n\n{fence(code)}\n{says}")
    assert (account.package, account.versions.reported["keras"]) == ("keras", "3.4.1")
    assert [each.partition("[")[0] for each in account.dependencies] == ["keras", back_end]
    assert 0 < account.code.index(f"KERAS_BACKEND'] = '{back_end}'") < account.code.index("\nimport keras")


def test_keras_on_tensorflow_is_searched_along_tensorflow():
    text = f"Keras version: 3.0.5, with the TensorFlow backend.\n{fence(KERAS)}With Keras 2.15, it was `0.3`."
    account = imported(text)
    assert (account.package, account.versions.reported) == ("tensorflow", {})
    assert (account.versions.packages["keras"], account.candidates) == ("3.0.5", ("tensorflow", "keras"))
    assert convert(report_from_text(text, "r"), "r", "keras").dependencies == ("keras", "tensorflow")


@pytest.mark.parametrize(
    ("install", "code", "dependencies", "pinned"),
    [
        ("keras==3.1.1", KERAS, ("tensorflow", "keras"), {"keras": "3.1.1"}),
        ("jax==0.4.30 jaxlib==0.4.28", "import jax\njax.f(1)", ("jax", "jaxlib"), {"jaxlib": "0.4.28"}),
        ("scipy==1.11.4", "import jax\njax.f(1)", ("jax", "scipy==1.11.4"), {}),
    ],
)
def test_a_pin_that_would_hold_the_subject_back_is_only_tried(install, code, dependencies, pinned):
    account = imported(fence(f"pip install {install}\n{code}"))
    assert account.dependencies == dependencies
    assert pinned.items() <= account.versions.packages.items()


@pytest.mark.parametrize(
    "rows",
    [
        "Package    Version\n---------- -------\neinshape   1.0\nnumpy      1.23.5\ntensorflow 2.12.0",
        "einshape==1.0\nnumpy==1.23.5\nopencv-python==3.4.2\ntensorflow==2.12.0\ntensorflow-io==0.32.0",
        "einshape      1.0   pypi_0  pypi\nnumpy    1.23.5   py310_0\ntensorflow    2.12.0  mkl_py310_0",
    ],
)
def test_a_pasted_list_of_packages(rows):
    account = imported(fence("import tensorflow as tf, einshape\ntf.ones(1)") + fence(rows))
    assert account.versions.reported == {"tensorflow": "2.12.0"}
    assert (account.versions.packages["numpy"], account.dependencies) == (
        "1.23.5",
        ("tensorflow", "einshape"),
    )


@pytest.mark.parametrize(
    ("text", "failed", "also", "worked"),
    [
        ("### TensorFlow version\n\ntf 2.9\n\nI am running tf version 2.11 here.", "2.9", ["2.11"], None),
        ("### TensorFlow version\n\ntf 2.8\n\nI use TensorFlow 1.14.", "2.8", ["1.14"], None),
        ("TF version: 2.13\n\nWhen I use tf 2.12 it works.", "2.13", [], "2.12"),
        ("I updated TensorFlow from 2.12.0 to 2.13.0.", "2.13.0", ["2.12.0"], None),
        ("This does not happen in TF 2.12, but TF 2.10 fails.", "2.10", [], "2.12"),
        ("It works in 2.9 and works in 2.11. It fails in TF 2.12.", "2.12", [], "2.11"),
        (
            f"Working:\n{fence('tensorflow==2.15.0')}Broken:\n{fence('tensorflow==2.14.0')}",
            "2.14.0",
            [],
            "2.15.0",
        ),
        ("TF version: 2.13\n\nIt works with NumPy 1.24.", "2.13", [], None),
        ("- TensorFlow library (version, if a pip package): 2.14.0-dev20230622", "2.14.0", [], None),
    ],
)
def test_the_version_that_worked_is_not_the_one_that_failed(text, failed, also, worked):
    versions = imported(f"{CODE}\n{text}").versions
    assert (versions.reported.get("tensorflow"), versions.also, versions.worked) == (failed, also, worked)


@pytest.mark.parametrize(
    ("line", "gpu"),
    [("x.cuda()", "require"), ("x.to('cuda' if torch.cuda.is_available() else 'cpu')", "prefer")],
)
def test_pytorch_needs_a_gpu_only_if_the_script_asks(line, gpu):
    assert imported(fence(f"import torch\nx = torch.ones(1)\n{line}") + "GPU 0: Tesla T4").gpu == gpu


@pytest.mark.parametrize(
    "text",
    [
        "### Versions\n\n2.1.0",
        "```\n2.1.0 sys.version_info(major=3)\nCompilers:\n  pythran:\n    version: 0.18.0\n```",
        "### Python and NumPy Versions:\n\n3.11.4\n2.1.0",
        "Warning: this will be removed in NumPy 2.5.\nI have numpy 2.1.0",
        "It was fine in 2.0.2, and is broken in 2.1.0.",
    ],
)
def test_a_version_without_a_dump(text):
    assert imported(fence("import numpy as np\nnp.f(1)") + text).versions.reported["numpy"] == "2.1.0"


def test_a_notebook_about_another_package():
    shown = {"output_type": "execute_result", "data": {"text/plain": "'2.1.4'"}}
    cells = [
        {"cell_type": "code", "source": "import pandas as pd\npd.__version__", "outputs": [shown]},
        {"cell_type": "code", "source": "pd.DataFrame().append({})", "outputs": []},
    ]
    account = imported(json.dumps({"cells": cells, "metadata": {"language_info": {"version": "3.10.2"}}}))
    assert (account.package, account.doubts) == ("pandas", ())
    assert account.versions.reported == {"pandas": "2.1.4", "python": "3.10"}


def test_a_script_that_lacks_imports_may_be_about_the_framework_of_its_title():
    account = imported(f"# keras.ops.nn.softmax is wrong\n\n{fence('knn.softmax(np.ones(2))')}")
    assert "keras" in account.candidates and account.package != "numpy"


def test_a_script_that_lacks_the_import_of_the_asked_package_is_still_the_reproducer():
    source = "if isinstance(axis, tuple):\n    return backend.reshape(x, shape)"
    test = "x = np.ones(2)\ny = 1\nknn.softmax(x)"
    text = f"# softmax is wrong\n\n{fence(source)}A test:\n{fence(test)}"
    assert "knn.softmax" in convert(report_from_text(text, "r"), "r", "keras").script


def test_a_title_that_spells_out_a_class_names_its_package():
    code = "from sklearn.cluster import MeanShiftModel\nimport pandas as pd\nMeanShiftModel(pd.NA)"
    assert imported(f"# Mean shift model gives no labels\n\n{fence(code)}").package == "scikit-learn"

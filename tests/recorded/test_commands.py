"""The commands other than a plain search."""

import pytest

from tests.recorded.recording import Recorder

REPORT = """
### TensorFlow version

2.14.0

### Standalone code to reproduce the issue

```shell
import tensorflow as tf
if {condition}:
    raise ValueError("the shape is not allowed")
```

### Relevant log output

```shell
ValueError: the shape is not allowed
```
"""
EXCHANGE = """
import os, tensorflow as tf
if os.environ["FARM_ROLE"] == "write":
    open("model", "w").write(str(tf.V[1]))
elif int(open("model").read()) > tf.V[1]:
    raise ValueError("the file is too new")
else:
    print(1.5)
"""
LONG = """
import json
import lib

items = [1, 2]
print(json.dumps(items))
assert lib.total(items) == 3
"""
FILES = {
    "fails.py": "import tensorflow, dep\nassert dep.V < (2,), 'the bug'\n",
    "passes.py": "import tensorflow\nprint('fine')\n",
    "value.py": "import tensorflow, dep\nprint([0.25, 1.0 * dep.V[0]])\n",
    "cost.py": "import tensorflow, dep\nprint('cost=%d' % (50 if dep.V >= (2,) else 1))\n",
    "total.py": "import lib\nassert lib.total([1, 2]) == 3\n",
    "sum.py": "import lib\nprint(lib.total([1, 2]))\n",
    "long.py": LONG,
    "model.py": EXCHANGE,
    "old.txt": "tensorflow==2.15.0\ndep==1.0\n",
    "new.txt": "tensorflow==2.16.1\ndep==2.1\n",
    "broken.md": REPORT.format(condition="tf.V >= (2, 14)"),
    "fixed.md": REPORT.format(condition="tf.V < (2, 16)"),
}
ENDS = "--good 2.13.0 --bad 2.18.0"
LIB_ENDS = "--package lib --good 1.0 --bad 2.0"
COST = r"cost.py --metric 'cost=(\d+)'"
ALL = "json txt md"
# For each name: the command and its formats.
COMMANDS = {
    "matrix": ("matrix fails.py passes.py --tf 2.15.0,2.16.1 --check", "json txt"),
    "matrix-with": ("matrix fails.py --tf 2.18.0 --with dep=1.1,2.0 --repeat 2", "json txt"),
    "matrix-baseline": (f"matrix {COST} --tf 2.16.1 --baseline 2.15.0 --check", "json txt"),
    "bisect-never": ("bisect passes.py --tf 2.16..", ALL),
    "bisect-always": ("bisect fails.py --tf 2.16..", ALL),
    "bisect-blame": ("bisect fails.py --tf 2.14..2.17 --blame", ALL),
    "bisect-values-blame": ("bisect value.py --tf 2.15.0,2.16.1 --values --blame", ALL),
    "bisect-explain": ("bisect total.py --package lib --explain", ALL),
    "blame": (f"blame fails.py {ENDS}", ALL),
    "blame-values": (f"blame value.py --values {ENDS}", ALL),
    "blame-timings": (f"blame {COST} {ENDS}", ALL),
    "blame-environments": ("blame fails.py --good-env old.txt --bad-env new.txt", ALL),
    "blame-no-difference": (f"blame passes.py {ENDS}", ALL),
    "compare": ("compare value.py --tf 2.14.0,2.15.0,2.16.1", ALL),
    "compare-same": ("compare value.py --tf 2.14.0,2.15.0", ALL),
    "compare-failing": ("compare fails.py --tf 2.15.0,2.16.1", ALL),
    "explain": (f"explain total.py {LIB_ENDS} --repo clone", ALL),
    "explain-values": (f"explain sum.py --values {LIB_ENDS}", ALL),
    "shrink": ("shrink long.py --package lib --versions 2.0 --good 1.0 --out small.py --force", "json txt"),
    "exchange": ("exchange model.py --tf 2.14.0,2.15.0", ALL),
    "triage-broken": ("triage broken.md --no-sandbox", "json txt"),
    "triage-fixed": ("triage fixed.md --no-sandbox", "json txt"),
}
QUICK = ("matrix", "blame", "compare", "explain", "exchange")
HELP = [
    *["", "run", "matrix", "bench", "compare", "exchange", "bounds", "init", "shell"],
    *["bisect", "blame", "explain", "shrink"],
    *["triage", "import", "report", "publish", "export", "doctor", "scenarios", "versions"],
    *["results", "results list", "results show", "results forget"],
    *["images", "images list", "images build", "images push", "images prune"],
]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow]) for name in COMMANDS]
)
def test_command(recorder, name):
    for path, text in FILES.items():
        recorder.write(path, text)
    recorder.record(*COMMANDS[name])
    recorder.check()


@pytest.mark.parametrize("command", ["bisect fails.py --tf 2.15.0,2.16.1"], ids=["results"])
def test_stored_results(recorder, command):
    recorder.write("fails.py", FILES["fails.py"])
    recorder.farm(*command.split())
    recorder.record("results list", "json txt", "-list")
    recorder.record("results show fails", ALL, "-show")
    recorder.record("results show fails --log 2.16.1", "txt", "-log")
    recorder.record("export --format markdown", "txt", "-export")
    recorder.check()


def test_help(farm):
    recorder = Recorder(farm, "help")
    recorder.compare("help.txt", "\n".join(recorder.transcript([*name.split(), "--help"]) for name in HELP))
    recorder.check()

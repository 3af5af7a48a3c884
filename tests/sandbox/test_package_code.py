"""No code of a package runs on the host, since a stranger's report can name any package."""

import io
import json
import tarfile
from pathlib import Path
from unittest.mock import Mock

import pytest

from farm.execution.cluster.pool import ClusterPool
from farm.model.run import Limits
from farm.model.scenario import Scenario
from farm.sandbox.local import bubblewrap

DAY = "2023-01-01"
BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(folder + "/{name}-{version}-py3-none-any.whl", "w") as wheel:
        for member, text in {members!r}.items():
            wheel.writestr(member, text)
    return "{name}-{version}-py3-none-any.whl"
"""


class Marking:
    """Publishes packages in which each piece of code tries to leave a file in `marks`."""

    def __init__(self, index, folder):
        self.index, self.folder, self.marks = index, folder, folder / "marks"
        self.marks.mkdir()

    @property
    def ran(self):
        return sorted(path.name for path in self.marks.iterdir())

    def line(self, what):
        marks = str(self.marks)
        return f"import os; os.path.isdir({marks!r}) and open({marks + '/' + what!r}, 'w').close()\n"

    def hooks(self, name):
        paths = (f"{name}.pth", "sitecustomize.py", "usercustomize.py", "_distutils_hack/__init__.py")
        return {path: self.line(f"{name} {Path(path).name}") for path in paths}

    def wheel(self, name, version, *requires):
        code = self.line(f"{name} import")
        self.index.add(name, version, DAY, code=code, requires=requires, files=self.hooks(name))

    def tree(self, name, version, requires=(), tools=()):
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        members = {
            **self.hooks(name),
            f"{name}/__init__.py": self.line(f"{name} import") + f"__version__ = {version!r}",
            f"{name}-{version}.dist-info/METADATA": metadata
            + "".join(f"Requires-Dist: {each}\n" for each in requires),
        }
        backend = BACKEND.format(name=name, version=version, members=members)
        system = f"requires = {json.dumps(tools)}\nbuild-backend = 'setup'\nbackend-path = ['.']"
        return {
            "setup.py": self.line(f"{name} setup.py") + backend,
            "pyproject.toml": f"[build-system]\n{system}",
        }

    def source(self, name, version, *requires, tools=()):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for member, text in self.tree(name, version, requires, tools).items():
                info = tarfile.TarInfo(f"{name}-{version}/{member}")
                info.size = len(text)
                archive.addfile(info, io.BytesIO(text.encode()))
        self.index.add_file(name, f"{name}-{version}.tar.gz", buffer.getvalue(), DAY)

    def history(self):
        """A subject and its dependencies, each as a wheel and as a source archive."""
        self.wheel("tool", "1.0")
        self.wheel("packed", "1.0")
        self.wheel("packed", "1.1")
        self.source("loose", "1.0", tools=["tool"])
        self.source("lib", "1.0", "packed", "loose")
        self.wheel("lib", "2.0", "packed", "loose")


@pytest.fixture
def marking(own_index, tmp_path):
    if not bubblewrap():
        pytest.skip("bubblewrap does not work here")
    return Marking(own_index, tmp_path)


CODE = "import lib, packed, loose\nassert lib.__version__ == '1.0'"


def test_resolving_building_and_explaining_run_nothing_on_the_host(fresh_farm, marking):
    marking.history()
    script = fresh_farm.script(CODE, header="imported = true")
    (step,) = fresh_farm("bisect", script, "--package", "lib", "--explain", "--json").json["transitions"]
    assert (step["after"], step["explain"]["package"], marking.ran) == ("2.0", "lib", [])


def test_with_no_sandbox_an_imported_script_is_refused_before_any_build(fresh_farm, marking, tmp_path):
    marking.history()
    fresh_farm.env["PATH"] = str(tmp_path / "no bubblewrap")
    script = fresh_farm.script(CODE, header="imported = true")
    report = f"lib version: 1.0\n\nIt raises an error.\n\n```python\n{CODE}\n```\n"
    one, ends = ("--versions", "1.0"), ("--good", "1.0", "--bad", "2.0")
    for command in (
        ("run", script, *one),
        ("matrix", script),
        ("compare", script, "--versions", "1.0,2.0"),
        ("bisect", script),
        ("bisect", script, *one, "--axis", "packed"),
        ("bisect", script, *one, "--axis", "date"),
        ("blame", script, *ends),
        ("explain", script, *ends),
        ("shrink", script, *one, "--out", "small.py"),
        ("shell", "--scenario", script, *one),
        ("images", "dockerfile", "--scenario", script, *one),
        ("triage", "-"),
    ):
        done = fresh_farm(*command, "--package", "lib", stdin=report)
        assert marking.ran == [] and done.refused(2, "--no-sandbox"), command
    # With consent the marks appear, so their absence means something.
    assert fresh_farm("run", script, "--package", "lib", *one, "--no-sandbox").code == 0
    assert {"lib setup.py", "loose setup.py", "packed packed.pth", "lib import"} <= set(marking.ran)


@pytest.mark.parametrize("way", ["address", "folder", "line break"])
def test_a_requirement_cannot_have_uv_build_something(fresh_farm, marking, own_index, tmp_path, way):
    marking.source("other", "1.0")
    (folder := tmp_path / "other").mkdir()
    for name, text in marking.tree("other", "1.0").items():
        (folder / name).write_text(text)
    marking.wheel("tool", "1.0")
    if way == "line break":  # the escapes in a marker's string are decoded when it is parsed
        marking.source("lib", "1.0", tools=[rf"tool; os_name != 'x\x22\n-e {folder}\n#'"])
    else:
        archive = own_index.url.replace("/simple", "/files/other-1.0.tar.gz")
        marking.wheel("lib", "1.0", f"other @ {archive if way == 'address' else folder.as_uri()}")
    one = ("--versions", "1.0", "--python", "3.11")  # or farm would try every Python
    done = fresh_farm("run", "-c", "import lib", "--package", "lib", *one, "--json")
    assert (marking.ran, done.verdicts) == ([], ["skip"])


def test_on_a_cluster_the_builds_for_an_imported_script_need_a_sandbox_too(monkeypatch):
    nodes = Mock(known={"one": Mock(place=Mock(runtime="local"))})
    monkeypatch.setattr("farm.execution.cluster.pool.Nodes", lambda *_: nodes)
    monkeypatch.setattr("farm.execution.cluster.pool.ClusterJob", Mock())
    pool = ClusterPool(Mock(gpus="none", no_sandbox=False), Mock())
    build = Scenario("the build", "", builds_a_wheel=True)
    assert not pool._demand(build, Limits()).sandbox
    pool.places(Scenario("report", "", imported=True), here=False)
    assert pool._demand(build, Limits()).sandbox

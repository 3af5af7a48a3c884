"""Releases that have only a source archive."""

import io
import shutil
import tarfile

import pytest

from farm.catalog.index import Release, Upload
from farm.catalog.source_releases import worth_searching

BACKEND = """
import os, zipfile
def build_wheel(folder, *_, **__):
    os.system("touch '{marker}'")
    assert not {is_broken}, "no way"
    with zipfile.ZipFile(folder + "/{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("{name}.py", "__version__ = '{version}'")
        wheel.writestr("{name}-{version}.dist-info/METADATA", {metadata!r})
    return "{name}-{version}-py3-none-any.whl"
"""


def add_source(index, marker, name, version, day, *requires, is_broken=False):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {each}\n" for each in requires)
    project = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
    add_archive(
        index, name, version, day, {"backend.py": BACKEND.format(**locals()), "pyproject.toml": project}
    )


def add_archive(index, name, version, day, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for member, text in files.items():
            info = tarfile.TarInfo(f"{name}-{version}/{member}")
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    index.add_file(name, f"{name}-{version}.tar.gz", buffer.getvalue(), day)


@pytest.mark.slow
def test_a_subject_and_what_it_requires_are_built_in_the_sandbox(fresh_farm, own_index, tmp_path):
    marker = tmp_path / "ran on the host"
    add_source(own_index, marker, "lib", "0.8", "2023-01-01", is_broken=True)
    add_source(own_index, marker, "lib", "0.9", "2023-02-01", "dep<2")
    own_index.add("lib", "1.0", "2023-03-01", requires=["dep"])
    own_index.add("dep", "0.5", "2022-11-01")
    add_source(own_index, marker, "dep", "1.0", "2022-12-01", "deeper")
    own_index.add("deeper", "1.0", "2022-01-01")
    add_source(own_index, marker, "dep", "2.0", "2022-12-15")
    script = ("--package", "lib", "-c", "import lib, dep; assert lib.__version__ == '0.9', dep.__version__")
    found = fresh_farm("bisect", *script, "--survey", "all", "--json").json
    assert [(each["before"], each["after"]) for each in found["transitions"]] == [("0.9", "1.0")]
    broken, _, newest = found["points"]
    assert broken["verdict"] == "skip" and "does not build: AssertionError: no way" in broken["reason"]
    assert newest["reason"] == "AssertionError: 2.0"
    (pinned,) = fresh_farm("run", *script, "--versions", "1.0", "--with", "dep=1.0", "--json").runs
    assert pinned["signature"]["text"] == "AssertionError: 1.0"
    assert "deeper==1.0 " in fresh_farm("images", "dockerfile", "--package", "lib==0.9").out

    # Like a node of a cluster, which gets a lock and has to build its wheels itself.
    fresh_farm("images", "prune")
    for wheel in fresh_farm.cache.glob("catalog/*/*.whl"):
        shutil.rmtree(wheel.parent)
    assert fresh_farm("run", *script, "--versions", "0.9", "--rerun", "--json").verdicts == ["pass"]
    assert not marker.exists()


def test_a_default_range_has_no_ancient_or_compiled_source():
    def versions(tag):
        files = {"2010": "a.tar.gz", "2014": "b.tar.gz", "2016": f"c-2016-{tag}.whl"}
        releases = [
            Release(year, (Upload(name, "", "", 0, f"{year}-01-01"),)) for year, name in files.items()
        ]
        return [each.version for each in worth_searching(releases)]

    assert versions("py3-none-any") == ["2014", "2016"]
    assert versions("cp35-cp35m-manylinux1_x86_64") == ["2016"]


SETUP = """
from setuptools import Extension, setup
setup(name="toynative", version="1.0", ext_modules=[Extension("toynative", ["toynative.cpp"])])
"""
NATIVE = """
#include <Python.h>
#include <string>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "toynative", nullptr, -1, nullptr};
PyMODINIT_FUNC PyInit_toynative() {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddStringConstant(module, "minor", std::to_string(PY_MINOR_VERSION).c_str());
    return module;
}
"""


@pytest.mark.slow
def test_one_compiler_builds_an_extension_for_each_python(fresh_farm, own_index):
    add_archive(own_index, "toynative", "1.0", "2024-01-01", {"setup.py": SETUP, "toynative.cpp": NATIVE})
    fresh_farm.env["FARM_EXTRA_INDEX"] = fresh_farm.env.pop("FARM_INDEX")
    script = fresh_farm.script("import sys, toynative\nassert toynative.minor == str(sys.version_info[1])")
    done = fresh_farm("matrix", script, "--package", "toynative==1.0", "--python", "3.8,3.11,3.13", "--json")
    assert done.verdicts == ["pass"] * 3, done.out
    assert len(list(fresh_farm.cache.glob("layers/gcc-*"))) == 1

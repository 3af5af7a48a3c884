"""What a project needs, and saved lists of packages."""

import json

import pytest

from farm.model.errors import InputError
from farm.scenario.package_lists import read_package_list
from farm.scenario.project_needs import needs_of

METADATA = b"""Metadata-Version: 2.1
Name: my_lib
Version: 1
Requires-Python: >=3.9
Requires-Dist: numpy<2
Requires-Dist: pytest>=8; extra == "test"
Requires-Dist: my-lib[plots]; extra == "test"
Requires-Dist: tomli; python_version < "3.11" and extra == 'test'
Requires-Dist: matplotlib; extra == "plots"
Requires-Dist: ruff; extra == "dev"
Provides-Extra: test
Provides-Extra: plots
Provides-Extra: dev
"""


def needs(files, metadata=b"", extras=()):
    return needs_of(files.get, metadata, extras=extras, runs_pytest=True)


def test_the_test_extra_is_taken_with_the_extras_that_it_names():
    found = needs({}, METADATA)
    assert found.requirements == ("matplotlib", "numpy<2", "pytest>=8", 'tomli; python_version < "3.11"')
    assert (found.requires_python, found.sources) == (">=3.9", ("the extra test", "the extra plots"))


def test_a_named_extra_replaces_the_usual_one():
    assert needs({}, METADATA, ["dev"]).requirements == ("numpy<2", "pytest>=7", "ruff")
    with pytest.raises(InputError, match="did you mean plots"):
        needs({}, METADATA, ["plot"])


def test_dependency_groups_include_each_other_and_plugins_follow_the_settings():
    text = """
[dependency-groups]
base = ["scipy", {include-group = "test"}]
test = [{include-group = "base"}, "hypothesis"]
[tool.pytest.ini_options]
addopts = [
  "--cov=pkg",
]
"""
    assert needs({"pyproject.toml": text}).requirements == ("hypothesis", "pytest-cov", "pytest>=7", "scipy")


@pytest.mark.parametrize("group", ['"pytest"', '["two words"]', "[{ include = 'base' }]"])
def test_a_malformed_dependency_group_is_refused(group):
    with pytest.raises(InputError, match="the dependency group test is not valid"):
        needs({"pyproject.toml": f"[dependency-groups]\ntest = {group}"})


def test_requirements_files_are_followed_and_what_cannot_be_installed_is_listed():
    files = {
        "requirements.txt": "pandas==2.1.0 \\\n  --hash=sha256:00  # why\n-c limits.txt\n-e .\n",
        "limits.txt": "pandas<3\nunused==1\n",
        "requirements/test.txt": "-r ../requirements.txt\n-r ../../outside.txt\ngit+https://me:secret@example.com/x\n",
    }
    found = needs(files)
    assert found.requirements == ("pandas<3", "pandas==2.1.0", "pytest>=7")
    assert [line.split()[:2] for line in found.unusable] == [
        ["-r", "../../outside.txt"],
        ["git+https://example.com/x", "(it"],
    ]


def test_poetrys_notation_and_packages_that_are_not_from_an_index():
    text = """
[tool.poetry.dependencies]
python = "^3.9"
pandas = "^1.5"
tiny = { version = "^0.2.3" }
near = "~1.2"
helpers = { path = "../helpers" }
utils = "*"
[tool.uv.sources]
utils = { workspace = true }
"""
    found = needs({"pyproject.toml": text})
    assert found.requirements == ("near~=1.2.0", "pandas<2,>=1.5", "pytest>=7", "tiny<0.3,>=0.2.3")
    assert [line.split()[0] for line in found.unusable] == ["helpers", "utils"]


def unusable(found):
    return [line.unusable for line in found.lines if line.unusable]


LISTS = {
    "freeze": "numpy==1.26.4\nPyYAML==6.0.1\n",
    "pasted": "(venv) me@host:~/app$ pip freeze\n```\nnumpy==1.26.4\nPyYAML==6.0.1\n```\n",
    "list": "Package Version\n------- -------\nnumpy   1.26.4\nPyYAML  6.0.1\n[notice] New pip\n",
    "conda": "# Name  Version\nnumpy  1.26.4  py311_0  conda-forge\nPyYAML  6.0.1  pypi_0  pypi\n",
    "json": json.dumps([{"name": "numpy", "version": "1.26.4"}, {"name": "PyYAML", "version": "6.0.1"}]),
    "pasted json": '$ pip list --format=json\n```json\n[{"name": "numpy", "version": "1.26.4"},'
    ' {"name": "PyYAML", "version": "6.0.1"}]\n```\n',
    "poetry": '[[package]]\nname = "numpy"\nversion = "1.26.4"\n'
    '[[package]]\nname = "PyYAML"\nversion = "6.0.1"\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", LISTS)
def test_a_saved_environment_reads_alike_in_every_form(tmp_path, kind, encoding):
    (tmp_path / "saved").write_text(LISTS[kind], encoding=encoding, newline="\r\n")
    found = read_package_list(tmp_path / "saved")
    assert ([*map(str, found.wanted)], unusable(found)) == (["numpy==1.26.4", "PyYAML==6.0.1"], [])


def test_a_lock_of_uv_keeps_its_markers_and_lists_what_is_not_from_an_index(tmp_path):
    (tmp_path / "uv.lock").write_text("""version = 1
[[package]]
name = "app"
version = "0.1.0"
source = { editable = "." }
[[package]]
name = "numpy"
version = "2.0.2"
source = { registry = "https://example.com/simple" }
resolution-markers = ["python_full_version < '3.10'"]
""")
    found = read_package_list(tmp_path / "uv.lock")
    assert [*map(str, found.wanted)] == ['numpy==2.0.2; python_full_version < "3.10"']
    assert unusable(found) == ["app 0.1.0 (it does not come from an index)"]


def test_no_line_is_dropped_in_silence(tmp_path):
    lines = [
        "six @ file:///build/six",
        "-e git+https://example.com/x#egg=x",
        "mine  1.0  /home/me/mine",
        "what is this",
    ]
    (tmp_path / "saved").write_text("\n".join(["numpy==1.0", *lines]))
    assert len(unusable(read_package_list(tmp_path / "saved"))) == len(lines)


def test_a_file_without_packages_is_refused(tmp_path):
    (tmp_path / "saved").write_text("# nothing\n")
    with pytest.raises(InputError, match="lists no package"):
        read_package_list(tmp_path / "saved")
